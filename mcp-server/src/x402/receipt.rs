use purser_core::SellerReport;
use serde_json::Value;

use super::{Challenge, from_header, text_of};
use crate::web::Response;

/// What the seller says about the payment that `response` answers.
pub fn report(response: &Response) -> SellerReport {
    let mut receipts = ["payment-response", "x-payment-response"].into_iter();
    let receipt: Value =
        receipts.find_map(|name| from_header(&response.header(name)?)).unwrap_or_default();
    let success = receipt.get("success") == Some(&Value::Bool(true));
    let reason =
        ["errorReason", "errorMessage", "error"].into_iter().find_map(|key| text_of(&receipt, key));
    let report = SellerReport {
        status: response.status,
        success,
        transaction: text_of(&receipt, "transaction").or_else(|| text_of(&receipt, "txHash")),
        network: text_of(&receipt, "network"),
        reason: reason.or_else(|| Challenge::read(response)?.error).filter(|_| !success),
    };
    report.clipped()
}
