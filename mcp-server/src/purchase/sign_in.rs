//! `sign-in-with-x`: what was bought before is not bought again.

use purser_core::Refusal;
use reqwest::header::HeaderName;
use serde_json::Value;

use super::Run;
use super::seller::Notes;
use crate::answer::Answer;
use crate::web::Reach;
use crate::x402;

/// The ways in which a seller says that signing in is not enough.
const TURNED_DOWN: [u16; 4] = [400, 401, 402, 403];
const MOST_ACCOUNTS: usize = 3;

impl Run {
    /// The seller's answer, if it takes a sign-in in place of a payment. Another account may pay on
    /// each of its chains, and any of them may be the one that it remembers.
    pub(super) async fn sign_in(
        &self,
        reach: &Reach,
        notes: &Notes,
    ) -> Result<Option<Answer>, Refusal> {
        let wanted =
            notes.challenge.sign_in(&notes.priced().url).filter(|_| notes.order.tool.is_none());
        let Some(mut wanted) = wanted else { return Ok(None) };
        for _ in 0..MOST_ACCOUNTS {
            let proof = match self.context.session.sidecar.sign_in(&wanted).await {
                Ok(proof) => proof,
                // It may have been bought already, so an obstacle that will pass is no reason to pay.
                Err(why) if why.rule.is_retryable() => return Err(why),
                Err(_) => break,
            };
            if let Some(answer) = self.present(reach, notes, &proof).await? {
                return Ok(Some(answer));
            }
            wanted
                .tried
                .extend(proof.get("address").and_then(|address| address.as_str()?.parse().ok()));
        }
        Ok(None)
    }

    async fn present(
        &self,
        reach: &Reach,
        notes: &Notes,
        proof: &Value,
    ) -> Result<Option<Answer>, Refusal> {
        let (request, web, patience) = (notes.priced(), &self.context.web, self.context.call_limit);
        let header = x402::to_header(&proof.to_string())
            .map(|proof| (HeaderName::from_static("sign-in-with-x"), proof));
        let (mut last, mut response) =
            (notes.redirected.clone(), web.send(reach, request, header, patience).await?);
        if let Some(Ok(next)) =
            response.redirect().map(|to| request.redirected(response.status, to.clone()))
        {
            (last, response) = web
                .follow(reach, next, patience)
                .await
                .map(|(last, response)| (Some(last), response))?;
        }
        let mut answer = Answer::new(response, last.as_ref());
        answer.head.signed_in = (answer.head.status < 400).then_some(true);
        Ok(Some(answer).filter(|answer| !TURNED_DOWN.contains(&answer.head.status)))
    }
}
