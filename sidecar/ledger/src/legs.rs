//! What becomes of a reservation. Its budget returns on chain evidence, or by the operator's hand.

use std::ops::Bound;

use purser_core::{Evidence, PaymentId, PaymentState, Refusal, Rule, Unsigned};

use crate::books::Books;
use crate::record::Refund;
use crate::writer::Durability::{Synced, Unsynced};
use crate::{Event, Ledger, Leg, Payment};

impl Ledger {
    /// Does not wait: a reserved leg is already treated as signed.
    pub fn mark_signed(&self, id: PaymentId) {
        let work = move |books: &mut Books| {
            let mut payment = books.get(id, None)?;
            if payment.state != PaymentState::Reserved {
                return Ok(());
            }
            payment.move_leg(PaymentState::Signed);
            books.update(&mut payment, Event::Signed)
        };
        drop(self.writer.run(Unsynced, work));
    }

    /// Up to `most` open payments, in the order of their ids, starting after `after`.
    pub async fn open_payments(
        &self,
        after: Option<PaymentId>,
        most: usize,
    ) -> Result<Vec<Payment>, Refusal> {
        let work = move |books: &mut Books| {
            books.expire_approvals()?;
            let from = after.map_or(Bound::Unbounded, Bound::Excluded);
            let ids = books.tally.open.range((from, Bound::Unbounded)).take(most);
            ids.map(|(&id, _)| books.get(id, None)).collect()
        };
        self.writer.run(Unsynced, work).await
    }

    /// Applies what the chain showed about `unsigned`, if that is still the payment's live leg.
    pub async fn resolve(
        &self,
        id: PaymentId,
        unsigned: Unsigned,
        evidence: Evidence,
    ) -> Result<Payment, Refusal> {
        let work = move |books: &mut Books| {
            let mut payment = books.get(id, None)?;
            let is_live = |leg: &&mut Leg| leg.state.is_live() && leg.unsigned == unsigned;
            let Some(leg) = payment.legs.last_mut().filter(is_live) else {
                return Ok(payment);
            };
            let (state, event) = match &evidence {
                Evidence::Settled { transaction, .. } => {
                    leg.transaction.clone_from(transaction);
                    (PaymentState::Settled, Event::Settled { evidence })
                }
                Evidence::Dead { .. } => {
                    (PaymentState::Released, Event::Released { evidence, refund: refund(leg) })
                }
            };
            payment.move_leg(state);
            books.update(&mut payment, event)?;
            Ok(payment)
        };
        self.writer.run(Unsynced, work).await
    }

    /// The operator gives a leg's budget back with no evidence, say for a chain that is gone.
    pub async fn write_off(&self, id: PaymentId) -> Result<Payment, Refusal> {
        let work = move |books: &mut Books| {
            let mut payment = books.get(id, None)?;
            let refused = |detail: String| Err(Rule::BadRequest.because(detail).into());
            let refund = match payment.live_leg() {
                None => return refused(format!("payment {id} is {}, not signed", payment.state)),
                Some(Leg { unsigned: Unsigned { expires_at, .. }, .. })
                    if books.now() < *expires_at =>
                {
                    return refused(format!("payment {id} can be cashed until {expires_at}; wait"));
                }
                Some(leg) => refund(leg),
            };
            payment.move_leg(PaymentState::Released);
            books.update(&mut payment, Event::WrittenOff { refund })?;
            Ok(payment)
        };
        self.writer.run(Synced, work).await
    }
}

fn refund(leg: &Leg) -> Refund {
    Refund { effects: leg.effects.clone(), charged_at: leg.charged_at }
}
