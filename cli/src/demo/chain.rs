//! A play chain in memory: one token that honours EIP-3009, and as much JSON-RPC as a sidecar asks.

use std::collections::HashMap;

use alloy_primitives::{Address, B256, Bytes, U64, U256, address, keccak256};
use alloy_sol_types::{
    Eip712Domain, SolEvent, SolInterface, SolStruct, SolValue, eip712_domain, sol,
};
use k256::ecdsa::{RecoveryId, Signature, VerifyingKey};
use purser_core::{Clock, SystemClock};
use serde::Deserialize;
use serde_json::{Value, json};

pub const CHAIN_ID: u64 = 31337;
pub const TOKEN: Address = address!("0000000000000000000000000000000000000402");
pub const TOKEN_NAME: &str = "Play Money";
const DOMAIN: Eip712Domain = eip712_domain!(name: "Play Money", version: "1", chain_id: CHAIN_ID, verifying_contract: TOKEN,);

sol! {
    #[derive(Deserialize)]
    struct TransferWithAuthorization {
        address from;
        address to;
        uint256 value;
        uint256 validAfter;
        uint256 validBefore;
        bytes32 nonce;
    }

    event AuthorizationUsed(address indexed authorizer, bytes32 indexed nonce);

    interface Token {
        function DOMAIN_SEPARATOR() returns (bytes32);
        function decimals() returns (uint8);
        function balanceOf(address owner) returns (uint256);
        function authorizationState(address authorizer, bytes32 nonce) returns (bool);
    }
}

/// Each transfer is a block of its own, and final at once.
#[derive(Default)]
pub struct PlayChain {
    pub balances: HashMap<Address, U256>,
    used: HashMap<(Address, B256), B256>,
}

impl PlayChain {
    /// Checks what the real token would, and returns a transaction hash.
    pub fn transfer(
        &mut self,
        transfer: &TransferWithAuthorization,
        signature: &[u8],
    ) -> Result<B256, &'static str> {
        let (digest, now) =
            (transfer.eip712_signing_hash(&DOMAIN), U256::from(SystemClock.now().seconds()));
        if signer_of(digest, signature) != Some(transfer.from) {
            return Err("invalid_signature");
        }
        if now <= transfer.validAfter || transfer.validBefore <= now {
            return Err("outside_its_time");
        }
        if self.used.contains_key(&(transfer.from, transfer.nonce)) {
            return Err("nonce_already_used");
        }
        let from = self.balances.entry(transfer.from).or_default();
        *from = from.checked_sub(transfer.value).ok_or("insufficient_funds")?;
        *self.balances.entry(transfer.to).or_default() += transfer.value;
        self.used.insert((transfer.from, transfer.nonce), keccak256(signature));
        Ok(keccak256(signature))
    }

    pub fn answer(&self, request: &Value) -> Value {
        let id = request.get("id");
        match self.result(request) {
            Some(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
            None if request.get("method") == Some(&json!("eth_call")) => {
                json!({ "jsonrpc": "2.0", "id": id, "error": { "code": 3, "message": "execution reverted" } })
            }
            None => {
                json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32601, "message": "not on the play chain" } })
            }
        }
    }

    fn result(&self, request: &Value) -> Option<Value> {
        let word = |pointer| B256::deserialize(request.pointer(pointer)?).ok();
        Some(match request.get("method")?.as_str()? {
            "eth_chainId" => json!(U64::from(CHAIN_ID)),
            "eth_getBlockByNumber" => {
                json!({ "number": U64::from(self.used.len()), "timestamp": U64::from(SystemClock.now().seconds()) })
            }
            "eth_call" => {
                json!(self.call(&Bytes::deserialize(request.pointer("/params/0/data")?).ok()?)?)
            }
            "eth_getLogs" => {
                let (payer, nonce) = (word("/params/0/topics/1")?, word("/params/0/topics/2")?);
                let hash = self.used.get(&(Address::from_word(payer), nonce))?;
                json!([{ "topics": [AuthorizationUsed::SIGNATURE_HASH, payer, nonce], "transactionHash": hash }])
            }
            _ => return None,
        })
    }

    fn call(&self, data: &[u8]) -> Option<Bytes> {
        use Token::TokenCalls as Call;
        let returned = match Call::abi_decode(data).ok()? {
            Call::DOMAIN_SEPARATOR(_) => DOMAIN.separator().abi_encode(),
            Call::decimals(_) => U256::from(6).abi_encode(),
            Call::balanceOf(call) => {
                self.balances.get(&call.owner).copied().unwrap_or_default().abi_encode()
            }
            Call::authorizationState(call) => {
                self.used.contains_key(&(call.authorizer, call.nonce)).abi_encode()
            }
        };
        Some(returned.into())
    }
}

fn signer_of(digest: B256, signature: &[u8]) -> Option<Address> {
    let (v, signature) = signature.split_last()?;
    let (signature, recovery) =
        (Signature::from_slice(signature).ok()?, RecoveryId::from_byte(v.checked_sub(27)?)?);
    let key = VerifyingKey::recover_from_prehash(&*digest, &signature, recovery).ok()?;
    Some(Address::from_raw_public_key(key.to_sec1_point(false).as_bytes().get(1..)?))
}

#[cfg(test)]
mod tests {
    use k256::ecdsa::SigningKey;

    use super::*;

    #[test]
    fn only_the_payers_own_signature_moves_money_and_only_once() {
        let key = SigningKey::from_slice(&[7; 32]).unwrap();
        let from =
            Address::from_raw_public_key(&key.verifying_key().to_sec1_point(false).as_bytes()[1..]);
        let (value, nonce) = (U256::from(5), B256::ZERO);
        let signed = TransferWithAuthorization {
            from,
            to: TOKEN,
            value,
            validAfter: U256::ZERO,
            validBefore: U256::MAX,
            nonce,
        };
        let (signature, recovery) =
            key.sign_prehash_recoverable(&*signed.eip712_signing_hash(&DOMAIN));
        let signature = [&*signature.to_bytes(), &[27 + recovery.to_byte()]].concat();
        let mut chain = PlayChain::default();
        chain.balances.insert(from, U256::from(100));

        let altered = TransferWithAuthorization { value: U256::from(6), ..signed.clone() };
        assert_eq!(chain.transfer(&altered, &signature), Err("invalid_signature"));
        assert!(chain.transfer(&signed, &signature).is_ok());
        assert_eq!(chain.transfer(&signed, &signature), Err("nonce_already_used"));
        assert_eq!(chain.balances[&from], U256::from(95));
    }
}
