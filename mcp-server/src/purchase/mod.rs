//! One purchase, from the call to the answer.

mod seller;
mod steps;

use std::time::Duration;

use purser_api::{CallId, PaymentView, Subject};
use purser_core::{Digest, Refusal, RequestId};
use rmcp::model::CallToolResult;
use serde::{Deserialize, Serialize};

use crate::answer::Answer;
use crate::results::{self, Shown};
use crate::run::{Outcome, Steps};
use crate::web::Request;

type Run = crate::run::Run<Purchase>;

/// What the agent asked for.
#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    pub request: Request,
    pub fingerprint: Digest,
    pub request_id: Option<RequestId>,
    pub reason: String,
}

pub struct Purchase {
    pub subject: Subject,
    /// Absent when a payment is resumed by its id.
    pub order: Option<Order>,
    pub max_price: Option<String>,
    pub approval_wait: Duration,
}

impl Steps for Run {
    async fn follow_steps(&self, call: CallId) -> Result<Outcome, Refusal> {
        self.buy(call).await
    }

    fn failure(&self, why: &Refusal) -> CallToolResult {
        let is_named = matches!(
            self.work.subject,
            Subject::Payment(_) | Subject::Request { request_id: Some(_), .. }
        );
        match &*self.payment.lock() {
            None if is_named => results::failure_to_look_up(why),
            known => results::failure(why, known.as_ref().and_then(Option::as_ref)),
        }
    }
}

impl Run {
    fn show(
        &self,
        answer: &Answer,
        payment: Option<&PaymentView>,
        replayed: bool,
    ) -> CallToolResult {
        results::answer(answer, Shown { payment, replayed, offset: 0 }, &self.context.files)
    }
}
