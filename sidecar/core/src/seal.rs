use crate::Digest;

/// A MAC under a key derived from the wallet's, so that state can be sealed by crates that never
/// see a secret.
pub trait Seal: Send + Sync {
    /// `purpose` keeps a MAC made for one kind of data from passing for another.
    fn mac(&self, purpose: &str, parts: &[&[u8]]) -> Digest;

    /// Compares in constant time.
    fn verify(&self, purpose: &str, parts: &[&[u8]], mac: &[u8]) -> bool;
}
