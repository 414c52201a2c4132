use hkdf::Hkdf;
use hmac::{Hmac, KeyInit, Mac};
use purser_core::{Digest, Seal};
use sha2::Sha256;
use zeroize::Zeroizing;

use crate::{KeyError, Phrase};

/// HMAC-SHA-256 under a key derived from the wallet's. It seals state and proves the operator, and
/// can sign nothing.
pub struct Sealer(Hmac<Sha256>);

impl Sealer {
    pub fn new(phrase: &Phrase) -> Result<Self, KeyError> {
        let mut key = Zeroizing::new([0; 32]);
        (Hkdf::<Sha256>::new(None, &*phrase.seed()).expand(b"purser seal 1", &mut *key))
            .map_err(|_| KeyError::Derivation)?;
        Hmac::new_from_slice(&*key).map(Self).map_err(|_| KeyError::Derivation)
    }

    fn over(&self, purpose: &str, parts: &[&[u8]]) -> Hmac<Sha256> {
        let mut mac = self.0.clone();
        for part in [purpose.as_bytes()].iter().chain(parts) {
            // With its length, so that no two lists of parts give the same bytes.
            mac.update(&(part.len() as u64).to_be_bytes());
            mac.update(part);
        }
        mac
    }
}

impl Seal for Sealer {
    fn mac(&self, purpose: &str, parts: &[&[u8]]) -> Digest {
        Digest(self.over(purpose, parts).finalize().into_bytes().into())
    }

    fn verify(&self, purpose: &str, parts: &[&[u8]], mac: &[u8]) -> bool {
        self.over(purpose, parts).verify_slice(mac).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mac_holds_for_one_key_purpose_and_split() {
        let [ours, theirs] = [(); 2].map(|()| Sealer::new(&Phrase::generate().unwrap()).unwrap());
        let mac = ours.mac("head", &[b"ab", b"c"]).0;
        assert!(ours.verify("head", &[b"ab", b"c"], &mac));
        assert!(!theirs.verify("head", &[b"ab", b"c"], &mac));
        assert!(!ours.verify("record", &[b"ab", b"c"], &mac));
        assert!(!ours.verify("head", &[b"a", b"bc"], &mac));
        assert!(!ours.verify("head", &[b"ab", b"c"], &mac[..16]));
    }
}
