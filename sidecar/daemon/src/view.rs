//! Payments as callers and operators are shown them.

use purser_api::{PaymentDetail, PaymentView, Step};
use purser_core::{Amount, Catalog, Payee, PaymentState, Terms};
use purser_ledger::Payment;

/// The amount, the asset's label, the amount in whole tokens, and the payee.
pub fn price(catalog: &Catalog, terms: &Terms) -> (Amount, String, String, Option<Payee>) {
    let shown = terms.price().map(|price| {
        let display = catalog.display(price.amount, &price.asset);
        (price.amount, catalog.label(&price.asset), display, price.payee.clone())
    });
    shown.unwrap_or_default()
}

pub fn sentence(catalog: &Catalog, terms: &Terms) -> String {
    let (_, asset, display, payee) = price(catalog, terms);
    let payee = payee.map(|payee| format!(" to {payee}")).unwrap_or_default();
    format!("{display} ({asset}){payee}")
}

pub fn payment(catalog: &Catalog, payment: &Payment) -> PaymentView {
    let (amount, asset, display, pay_to) = price(catalog, &payment.terms);
    let expires_at = payment.expires_at.filter(|_| payment.state.is_open());
    PaymentView {
        id: payment.id,
        state: payment.state,
        amount,
        asset,
        display,
        pay_to,
        expires_at: expires_at.map(|time| time.to_string()),
        transaction: payment.legs.last().and_then(|leg| leg.transaction.clone()),
    }
}

/// A payment whose signature has just been made, which the ledger is still noting.
pub fn signed(catalog: &Catalog, reserved: &Payment) -> PaymentView {
    let mut view = payment(catalog, reserved);
    if view.state == PaymentState::Reserved {
        view.state = PaymentState::Signed;
    }
    view
}

pub fn detail(catalog: &Catalog, shown: &Payment) -> PaymentDetail {
    PaymentDetail {
        payment: payment(catalog, shown),
        agent: shown.purchase.agent.clone(),
        url: shown.purchase.resource.clone(),
        reason: shown.purchase.reason.clone(),
        created_at: shown.created_at.to_string(),
        why: shown.why.clone(),
    }
}

/// What to tell the caller of a payment that waits for the operator or has ended unsigned.
pub fn unsigned_step(catalog: &Catalog, stopped: &Payment) -> Step {
    let payment = payment(catalog, stopped);
    match (stopped.state, stopped.why.clone()) {
        (PaymentState::AwaitingApproval, why) => Step::AwaitApproval { payment, why },
        (_, Some(why)) => Step::Stop { payment, why },
        (_, None) => Step::Closed { payment },
    }
}
