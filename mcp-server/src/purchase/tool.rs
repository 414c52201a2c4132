//! The purchase's conversation with a seller that is an MCP server.

use std::time::Duration;

use purser_api::Delivery;
use purser_core::{Refusal, Rule};

use super::Order;
use super::Run;
use super::seller::Notes;
use crate::answer::Answer;
use crate::remote::{Heard, Remote, Tender, ToolCall, message};
use crate::web::{End, Reach};
use crate::x402::{self, Challenge};

impl Run {
    /// Calls the tool unpaid. A free one just runs.
    pub(super) async fn ask_tool(
        &self,
        reach: &Reach,
        order: &Order,
        tool: &ToolCall,
    ) -> Result<Result<Challenge, Answer>, Refusal> {
        let remote = self.remote(reach, order, tool, self.context.call_limit);
        let gone = async {
            self.caller.was_told().await;
        };
        let heard = remote.call(tool, None, self.work.progress.clone(), gone).await?;
        let challenge = match Challenge::in_answer(&heard) {
            None if x402::speaks_of_payment(&heard.message) => {
                // Listed afresh, since these terms would be signed.
                let tools = remote.tools().await.unwrap_or_default();
                tools
                    .iter()
                    .find(|listed| listed.get("name").is_some_and(|name| *name == *tool.name))
                    .and_then(Challenge::in_description)
            }
            challenge => challenge,
        };
        if heard.response.end == End::BrokeOff && challenge.is_none() {
            return Err(Rule::SellerUnreachable
                .because("the MCP server's answer broke off, or did not come in time"));
        }
        Ok(challenge.ok_or_else(|| Answer::of_tool(heard.response, &tool.name)))
    }

    /// Once it is paid for, a call is never cancelled: its answer is kept for whoever asks next.
    pub(super) async fn call_paid(
        &self,
        reach: &Reach,
        notes: &Notes,
        tool: &ToolCall,
        tender: Tender,
        patience: Duration,
    ) -> Result<Answer, Refusal> {
        let remote = self.remote(reach, &notes.order, tool, patience);
        let heard = remote
            .call(tool, Some(tender), self.work.progress.clone(), std::future::pending())
            .await?;
        let report = x402::report_of_tool(&heard);
        let Heard { response, message } = heard;
        if response.end == End::BrokeOff && !report.success {
            return Err(Rule::SellerUnreachable
                .because("the MCP server's answer broke off, or did not come in time"));
        }
        let has_goods = message::has_succeeded(&message);
        let is_final = (has_goods || report.success || response.end == End::OverLimit)
            && response.end != End::BrokeOff;
        let mut answer = Answer::of_tool(response, &tool.name);
        answer.delivery = Some(Delivery { is_final, report });
        Ok(answer)
    }

    fn remote<'a>(
        &'a self,
        reach: &Reach,
        order: &'a Order,
        tool: &ToolCall,
        patience: Duration,
    ) -> Remote<'a> {
        let (web, links, server) = (&self.context.web, &self.context.links, &order.request);
        Remote {
            web,
            links,
            reach: reach.of_server(&server.url, Some(&tool.name)),
            server,
            transport: tool.transport,
            patience,
        }
    }
}
