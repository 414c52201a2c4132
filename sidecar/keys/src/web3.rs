//! Web3 Secret Storage version 3, in which Pearl keeps the agent's key. Read, and never written.

use aes::Aes128;
use ctr::Ctr128BE;
use ctr::cipher::{KeyIvInit, StreamCipher};
use serde::Deserialize;
use sha2::Sha256;
use sha3::{Digest, Keccak256};
use zeroize::Zeroizing;

use crate::keystore::scrypt_key;
use crate::{KeyError, Password};

const MOST_ROUNDS: u32 = 10_000_000;

#[derive(Deserialize)]
struct File {
    #[serde(alias = "Crypto")]
    crypto: Crypto,
}

#[derive(Deserialize)]
struct Crypto {
    cipher: String,
    cipherparams: Cipher,
    #[serde(with = "hex")]
    ciphertext: [u8; 32],
    #[serde(flatten)]
    kdf: Kdf,
    #[serde(with = "hex")]
    mac: [u8; 32],
}

#[derive(Deserialize)]
struct Cipher {
    iv: String,
}

#[derive(Deserialize)]
#[serde(tag = "kdf", content = "kdfparams", rename_all = "lowercase")]
enum Kdf {
    Scrypt {
        n: u32,
        r: u32,
        p: u32,
        #[serde(with = "hex")]
        salt: Vec<u8>,
    },
    Pbkdf2 {
        c: u32,
        prf: String,
        #[serde(with = "hex")]
        salt: Vec<u8>,
    },
}

pub fn decrypt(file: &[u8], password: &Password) -> Result<Zeroizing<[u8; 32]>, KeyError> {
    let File { crypto: Crypto { cipher, cipherparams, ciphertext, kdf, mac } } =
        serde_json::from_slice(file).map_err(|_| KeyError::BadKeystore("it does not parse"))?;
    // As a number, because Python's eth-keyfile has written it without its leading zeros.
    let iv = u128::from_str_radix(&cipherparams.iv, 16).ok().filter(|_| cipher == "aes-128-ctr");
    let iv = iv.ok_or(KeyError::BadKeystore("unknown cipher"))?.to_be_bytes();
    let password = password.as_typed().as_bytes();
    let derived = match kdf {
        Kdf::Scrypt { n, r, p, salt } => scrypt_key(password, &salt, (n, r, p))?,
        Kdf::Pbkdf2 { c: rounds @ 1..=MOST_ROUNDS, prf, salt } if prf == "hmac-sha256" => {
            let mut key = Zeroizing::new([0; 32]);
            pbkdf2::pbkdf2_hmac::<Sha256>(password, &salt, rounds, &mut *key);
            key
        }
        Kdf::Pbkdf2 { .. } => return Err(KeyError::BadKeystore("unusable pbkdf2 parameters")),
    };
    let (cipher_key, mac_key) = derived.split_at(16);
    if Keccak256::new().chain_update(mac_key).chain_update(ciphertext).finalize()[..] != mac {
        return Err(KeyError::WrongPassword);
    }
    let mut key = Zeroizing::new(ciphertext);
    let cipher = Ctr128BE::<Aes128>::new_from_slices(cipher_key, &iv);
    cipher.map_err(|_| KeyError::Derivation)?.apply_keystream(&mut *key);
    Ok(key)
}
