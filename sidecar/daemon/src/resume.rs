//! Pay once: a call that repeats an earlier one carries on from where that stopped.

use std::time::Duration;

use axum::body::Bytes;
use purser_api::{Begin, Begun, Delivery, EndCall, PaymentView, Step, Subject, frame, unframe};
use purser_core::{AgentId, PaymentId, PaymentState, Refusal, Rule};
use purser_ledger::{Answer, Payment};
use tokio::time::{Instant, timeout_at};

use crate::calls::Claim;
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
        let (mut earlier, is_named) = match &begin.subject {
            Subject::Quote => (Vec::new(), false),
            Subject::Payment(id) => {
                (vec![self.ledger.payment(*id, Some(agent.clone())).await?], true)
            }
            Subject::Request { fingerprint, request_id } => {
                let earlier = self.ledger.earlier(agent.clone(), request_id.clone(), *fingerprint);
                (earlier.await?, request_id.is_some())
            }
        };
        earlier.sort_by_key(|payment| payment.state == PaymentState::AwaitingApproval);
        for Payment { id, .. } in earlier {
            // Identical calls that are live side by side are separate purchases.
            let claim = self.calls.claim(agent, begin.call, id, !is_named)?;
            if claim == Claim::Attended {
                continue;
            }
            // Read again now that it is claimed: its last caller may have just finished.
            let payment = self.ledger.payment(id, Some(agent.clone())).await?;
            if is_named || payment.awaits_its_caller() {
                let step = self.step_for(begin, &payment, claim).await;
                if !matches!(step, Ok(Step::AskSeller { .. } | Step::Send { .. })) {
                    self.calls.rest(begin.call);
                }
                return step;
            }
            self.calls.end(agent, begin.call);
        }
        Ok(Step::AskSeller { payment: None, context: None })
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
        let context = || {
            let context = self.kept.get(payment.id, payment.purchase.context);
            context.and_then(|context| String::from_utf8(context).ok())
        };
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
            _ => Ok(Step::AskSeller { payment: Some(payment.id), context: None }),
        }
    }

    pub async fn end(&self, agent: &AgentId, end: &EndCall) -> Result<(), Refusal> {
        if end.still_working {
            return self.calls.abandon(agent, end.call, &[end.call.number]);
        }
        // Before the claim goes, or the next identical call would take this answer for its own.
        let handed_over = match end.handed_over {
            Some(id) => self.ledger.hand_over(agent.clone(), id).await,
            None => Ok(()),
        };
        self.calls.end(agent, end.call);
        self.changed.notify_waiters();
        handed_over
    }

    /// Keeps an answer, unread. The file is written first, so the ledger never names a missing one.
    pub async fn deliver(
        &self,
        agent: &AgentId,
        id: PaymentId,
        framed: &Bytes,
    ) -> Result<PaymentView, Refusal> {
        let (Delivery { is_final, report }, answer) = unframe(framed)?;
        // Nothing is stored for a payment that this agent did not make.
        if !self.calls.is_working_on(agent, id) {
            self.ledger.payment(id, Some(agent.clone())).await?;
        }
        let answer =
            Answer { digest: self.kept.put(id, &answer)?, is_final, report: report.clipped() };
        let (payment, unused) = self.ledger.answer(agent.clone(), id, answer).await?;
        unused.into_iter().for_each(|unused| self.kept.remove(id, unused));
        Ok(view::payment(self.in_force().catalog(), &payment))
    }

    pub async fn answer(&self, agent: &AgentId, id: PaymentId) -> Result<Bytes, Refusal> {
        let payment = self.ledger.payment(id, Some(agent.clone())).await?;
        let Some(Answer { digest, .. }) = payment.answer else {
            let detail = format!("payment {id} is {} and has no answer", payment.state);
            return Err(Rule::AnswerGone.because(detail));
        };
        let answer = self.kept.get(id, digest).ok_or_else(|| {
            Rule::AnswerGone.because(format!("the answer to payment {id} is no longer stored"))
        })?;
        frame(&view::payment(self.in_force().catalog(), &payment), &answer)
    }
}
