//! Pay once: a call that repeats an earlier one carries on from where that stopped.

use std::time::Duration;

use purser_api::{Begin, Begun, EndCall, PaymentView, Step, Subject};
use purser_core::{AgentId, PaymentId, PaymentState, Refusal, Rule};
use purser_ledger::Payment;
use tokio::time::{Instant, timeout_at};

use crate::calls::{Claim, Interest};
use crate::kept::KEPT_FOR;
use crate::offers::check_max_price;
use crate::view;
use crate::wallet::Wallet;

const LONGEST_WAIT: Duration = Duration::from_secs(600);

impl Wallet {
    pub async fn begin(&self, agent: &AgentId, begin: &Begin) -> Result<Begun, Refusal> {
        self.calls.abandon(agent, begin.call, &begin.abandoned)?;
        self.in_force().rules.policy.limits_of(agent)?;
        let deadline = Instant::now() + Duration::from_millis(begin.wait_ms).min(LONGEST_WAIT);
        let step = loop {
            let changed = self.changed.notified();
            let step = self.next_step(agent, begin).await?;
            if !matches!(step, Step::AwaitApproval { .. } | Step::Busy { .. })
                || Instant::now() >= deadline
            {
                break step;
            }
            // An approval's expiry wakes nobody.
            let _ =
                timeout_at(deadline.min(Instant::now() + Duration::from_secs(1)), changed).await;
        };
        let named = self.in_force().rules.policy.limits_of(agent)?.resources.named.clone();
        Ok(Begun { named, step })
    }

    async fn next_step(&self, agent: &AgentId, begin: &Begin) -> Result<Step, Refusal> {
        let waited_for = self.calls.waited_for(begin.call);
        let (earlier, interest) = self.earlier(agent, begin, waited_for).await?;
        for Payment { id, .. } in earlier {
            // Identical calls that are live side by side are separate purchases.
            let claim = self.calls.claim(agent, begin.call, id, interest)?;
            if claim == Claim::Attended {
                continue;
            }
            // Read again now that it is claimed: its last caller may have just finished.
            let payment = self.ledger.payment(id, Some(agent.clone())).await?;
            if waited_for == Some(id)
                && matches!(payment.state, PaymentState::Denied | PaymentState::Expired)
            {
                // Whoever else has been told, a call that waited for this does not ask anew.
                self.calls.rest(begin.call);
                return Ok(view::unsigned_step(self.in_force().catalog(), &payment));
            }
            if interest != Interest::Identical || payment.awaits_its_caller() {
                let step = self.step_for(begin, &payment, claim).await;
                match step {
                    // The caller takes this for a fresh start, and would never end the claim.
                    Ok(Step::AskSeller { payment: None, .. }) => self.calls.end(agent, begin.call),
                    Ok(Step::AskSeller { .. } | Step::Send { .. }) => {}
                    _ => self.calls.rest(begin.call),
                }
                return step;
            }
            self.calls.end(agent, begin.call);
        }
        Ok(Step::AskSeller { payment: None, context: None })
    }

    /// The payments that this call may be a repeat of, best first.
    async fn earlier(
        &self,
        agent: &AgentId,
        begin: &Begin,
        waited_for: Option<PaymentId>,
    ) -> Result<(Vec<Payment>, Interest), Refusal> {
        let by_id = async |id| {
            self.ledger.payment(id, Some(agent.clone())).await.map(|payment| vec![payment])
        };
        let (fingerprint, request_id) = match &begin.subject {
            Subject::Quote => return Ok((Vec::new(), Interest::Own)),
            Subject::Payment(id) => return Ok((by_id(*id).await?, Interest::LookingOn)),
            Subject::Request { fingerprint, request_id } => (*fingerprint, request_id),
        };
        // What it has waited for stays its own, even if another call has collected it meanwhile.
        if let (None, Some(id)) = (request_id, waited_for) {
            return Ok((by_id(id).await?, Interest::Own));
        }
        let mut earlier =
            self.ledger.earlier(agent.clone(), request_id.clone(), fingerprint).await?;
        if request_id.is_some() {
            return Ok((earlier, Interest::Own));
        }
        // One whose answer can no longer be stored must not block its URL for good.
        earlier.retain(|payment| {
            payment.state.is_open() || self.now() < payment.created_at + KEPT_FOR
        });
        earlier.sort_by_key(|payment| payment.state == PaymentState::AwaitingApproval);
        Ok((earlier, Interest::Identical))
    }

    async fn step_for(
        &self,
        begin: &Begin,
        payment: &Payment,
        claim: Claim,
    ) -> Result<Step, Refusal> {
        let in_force = self.in_force();
        let shown = view::payment(in_force.catalog(), payment);
        let is_by_id = matches!(begin.subject, Subject::Payment(_));
        if claim == Claim::Busy && !payment.handed_over {
            return Ok(Step::Busy { payment: shown });
        }
        if is_by_id && !payment.awaits_its_caller() {
            return Ok(Step::Closed { payment: shown });
        }
        if payment.final_answer().is_some() {
            return Ok(Step::Replay { payment: shown });
        }
        let context = || String::from_utf8(self.kept.get(payment.purchase.context?)?).ok();
        let stop = |why| Ok(Step::Stop { payment: shown.clone(), why });
        match payment.state {
            PaymentState::Approved => {
                Ok(Step::AskSeller { payment: Some(payment.id), context: context() })
            }
            PaymentState::Reserved | PaymentState::Signed | PaymentState::Settled => {
                let Some(context) = context() else {
                    return stop(Rule::AnswerGone.because(
                        "this payment was signed, and the notes needed to send it again are gone",
                    ));
                };
                let (catalog, agent) = (in_force.catalog(), payment.purchase.agent.clone());
                if let Err(why) =
                    check_max_price(catalog, begin.max_price.as_deref(), &payment.terms)
                {
                    return stop(why);
                }
                let reserved =
                    match self.ledger.reissue(in_force.rules.clone(), agent, payment.id).await {
                        Ok(reserved) => reserved,
                        Err(why) if why.rule == Rule::Conflict => return Err(why),
                        Err(why) => return stop(why),
                    };
                // A call that waited may find the payment dead and signed anew, with other notes.
                if reserved.payment().purchase != payment.purchase {
                    return Err(Rule::Conflict.because("the payment changed meanwhile; try again"));
                }
                let (payload, offer) = (self.sign(&in_force, reserved)?, payment.purchase.offer);
                let payment = view::signed(catalog, payment);
                Ok(Step::Send { payment, offer, payload, context: Some(context) })
            }
            _ if payment.awaits_its_caller() => {
                Ok(view::unsigned_step(in_force.catalog(), payment))
            }
            _ if claim == Claim::Busy => Ok(Step::Busy { payment: shown }),
            _ => {
                let payment = Some(payment.id).filter(|_| !payment.has_asked);
                Ok(Step::AskSeller { payment, context: None })
            }
        }
    }

    pub async fn end(&self, agent: &AgentId, end: &EndCall) -> Result<(), Refusal> {
        if end.still_working {
            return self.calls.abandon(agent, end.call, &[end.call.number]);
        }
        // Before the claim goes, or the next identical call would take this answer for its own.
        let handed_over = match end.handed_over {
            Some(id) => self.ledger.hand_over(agent.clone(), id).await.map(Some),
            None => Ok(None),
        };
        self.calls.end(agent, end.call);
        self.changed.notify_waiters();
        handed_over?.inspect(|payment| self.drop_notes_if_done(payment));
        Ok(())
    }

    pub async fn cancel(&self, agent: AgentId, id: PaymentId) -> Result<PaymentView, Refusal> {
        let payment = self.ledger.cancel(agent, id).await?;
        self.drop_notes_if_done(&payment);
        self.changed.notify_waiters();
        Ok(view::payment(self.in_force().catalog(), &payment))
    }

    /// The notes hold the request's headers, which may be secrets.
    fn drop_notes_if_done(&self, payment: &Payment) {
        let is_done = payment.final_answer().is_some() || payment.may_be_tried_again();
        self.kept.erase(payment.purchase.context.filter(|_| is_done));
    }
}
