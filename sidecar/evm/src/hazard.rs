//! The permanent rules: no Safe is made to run foreign code, change itself or approve a hash. They
//! hold for any Safe, since one that the wallet's Safe owns or is owned by would do as well.

use alloy_primitives::{Address, Bytes};
use alloy_sol_types::{SolCall, sol};
use purser_core::{Refusal, Rule};

use crate::calldata::decode;
use crate::safe::execTransactionCall;

sol! {
    function approveHash(bytes32 hash);
    function execTransactionFromModule(address to, uint256 value, bytes data, uint8 operation);
    function execTransactionFromModuleReturnData(address to, uint256 value, bytes data, uint8 operation);
}

/// Follows a call through every Safe that it is wrapped in.
pub fn check(mut to: Address, mut data: Bytes) -> Result<(), Refusal> {
    while let Some((target, inner, operation)) = unwrap(&data)? {
        if operation != 0 {
            return Err(Rule::SafeDelegatecall
                .because("a delegatecall would let other code take the Safe over"));
        }
        if target == to {
            return Err(Rule::SafeSelfCall
                .because("a Safe's call to itself could change its owners, modules or guard"));
        }
        (to, data) = (target, inner);
    }
    if data.starts_with(&approveHashCall::SELECTOR) {
        return Err(Rule::SafeApproveHash
            .because("approveHash would let anyone run a Safe transaction that nobody checked"));
    }
    Ok(())
}

fn unwrap(data: &[u8]) -> Result<Option<(Address, Bytes, u8)>, Refusal> {
    if let Some(call) = decode::<execTransactionCall>(data)? {
        return Ok(Some((call.to, call.data, call.operation)));
    }
    if let Some(call) = decode::<execTransactionFromModuleCall>(data)? {
        return Ok(Some((call.to, call.data, call.operation)));
    }
    let call = decode::<execTransactionFromModuleReturnDataCall>(data)?;
    Ok(call.map(|call| (call.to, call.data, call.operation)))
}
