use hkdf::Hkdf;
use hmac::{Hmac, KeyInit, Mac};
use purser_core::{Digest, Seal};
use sha2::Sha256;
use zeroize::Zeroizing;

use crate::{KeyError, Secret};

/// HMAC-SHA-256 under a key derived from the wallet's. It seals state and proves the operator, and
/// can sign nothing.
pub struct Sealer(Hmac<Sha256>);

impl Sealer {
    pub fn new(secret: &Secret) -> Result<Self, KeyError> {
        derive(secret, None, b"purser seal 1").map(Self)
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

/// The MAC of Connect's settings file.
pub struct ConnectSeal(Hmac<Sha256>);

impl ConnectSeal {
    pub fn new(secret: &Secret) -> Result<Self, KeyError> {
        let label = b"pearl-connect settings hmac v1";
        derive(secret, Some(label), label).map(Self)
    }

    pub fn mac(&self, message: &[u8]) -> Digest {
        Digest(self.0.clone().chain_update(message).finalize().into_bytes().into())
    }

    pub fn verify(&self, message: &[u8], mac: Digest) -> bool {
        self.0.clone().chain_update(message).verify_slice(&mac.0).is_ok()
    }
}

fn derive(secret: &Secret, salt: Option<&[u8]>, info: &[u8]) -> Result<Hmac<Sha256>, KeyError> {
    let mut key = Zeroizing::new([0; 32]);
    (Hkdf::<Sha256>::new(salt, &secret.material()).expand(info, &mut *key))
        .map_err(|_| KeyError::Derivation)?;
    Hmac::new_from_slice(&*key).map_err(|_| KeyError::Derivation)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mac_holds_for_one_key_purpose_and_split() {
        let [ours, theirs] = [(); 2]
            .map(|()| Sealer::new(&Secret::Phrase(crate::Phrase::generate().unwrap())).unwrap());
        let mac = ours.mac("head", &[b"ab", b"c"]).0;
        assert!(ours.verify("head", &[b"ab", b"c"], &mac));
        assert!(!theirs.verify("head", &[b"ab", b"c"], &mac));
        assert!(!ours.verify("record", &[b"ab", b"c"], &mac));
        assert!(!ours.verify("head", &[b"a", b"bc"], &mac));
        assert!(!ours.verify("head", &[b"ab", b"c"], &mac[..16]));
    }
}
