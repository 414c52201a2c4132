//! Who is waiting for which payment. Kept in memory: after a restart nobody is, so a repeated call
//! resumes, which is the side that cannot pay twice.

use std::collections::HashMap;

use parking_lot::Mutex;
use purser_api::CallId;
use purser_core::{AgentId, Digest, PaymentId, Refusal, Rule};

const MOST_SESSIONS_PER_AGENT: usize = 256;
const MOST_CALLS_PER_SESSION: usize = 1024;

#[derive(Default)]
pub struct Calls(Mutex<HashMap<Digest, Session>>);

struct Session {
    agent: AgentId,
    calls: HashMap<u64, Call>,
}

struct Call {
    payment: PaymentId,
    /// Its caller still waits for the result.
    is_attended: bool,
    /// It may be talking to the seller.
    is_working: bool,
}

/// How a call came to a payment.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Interest {
    /// It made it, names it, or has been waiting for it.
    Own,
    /// It is an identical call, which takes over only one that nobody attends.
    Identical,
    /// It asks after the payment by id, so a repeat of the purchase beside it is no new purchase.
    LookingOn,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Claim {
    /// This call may work on the payment.
    Granted,
    /// This call waits for it while another works.
    Busy,
    /// It is another live call's, and was not claimed.
    Attended,
}

impl Calls {
    pub fn open(&self, agent: &AgentId, session: Digest) -> Result<(), Refusal> {
        let mut sessions = self.0.lock();
        let open = sessions.values().filter(|session| session.agent == *agent).count();
        if open >= MOST_SESSIONS_PER_AGENT || sessions.contains_key(&session) {
            return Err(
                Rule::Conflict.because("this session, or too many others, are already open")
            );
        }
        sessions.insert(session, Session { agent: agent.clone(), calls: HashMap::new() });
        Ok(())
    }

    pub fn close(&self, session: Digest) {
        self.0.lock().remove(&session);
    }

    pub fn claim(
        &self,
        agent: &AgentId,
        call: CallId,
        payment: PaymentId,
        interest: Interest,
    ) -> Result<Claim, Refusal> {
        let mut sessions = self.0.lock();
        let (mut is_attended, mut is_busy) = (false, false);
        for (&session, Session { calls, .. }) in &*sessions {
            for (&number, other) in calls.iter().filter(|(_, other)| other.payment == payment) {
                if (CallId { session, number }) != call {
                    is_attended |= other.is_attended;
                    is_busy |= other.is_working;
                }
            }
        }
        if is_attended && interest == Interest::Identical {
            return Ok(Claim::Attended);
        }
        let calls = &mut own(&mut sessions, agent, call)?.calls;
        if calls.len() >= MOST_CALLS_PER_SESSION {
            return Err(Rule::Rate.because("too many calls are in flight at once"));
        }
        let is_attended = interest != Interest::LookingOn
            && calls.get(&call.number).is_none_or(|own| own.is_attended);
        calls.insert(call.number, Call { payment, is_attended, is_working: !is_busy });
        Ok(if is_busy { Claim::Busy } else { Claim::Granted })
    }

    /// The payment that the call is waiting for.
    pub fn waited_for(&self, call: CallId) -> Option<PaymentId> {
        let sessions = self.0.lock();
        let call = sessions.get(&call.session)?.calls.get(&call.number)?;
        (!call.is_working).then_some(call.payment)
    }

    /// Whether nobody waits any more for a call that has made a claim.
    pub fn has_left(&self, call: CallId) -> bool {
        let sessions = self.0.lock();
        sessions.get(&call.session).is_none_or(|session| {
            session.calls.get(&call.number).is_some_and(|call| !call.is_attended)
        })
    }

    /// The call keeps its payment, but is not talking to the seller.
    pub fn rest(&self, call: CallId) {
        let mut sessions = self.0.lock();
        if let Some(call) =
            sessions.get_mut(&call.session).and_then(|s| s.calls.get_mut(&call.number))
        {
            call.is_working = false;
        }
    }

    /// Nobody waits for these calls of `call`'s session any more.
    pub fn abandon(&self, agent: &AgentId, call: CallId, numbers: &[u64]) -> Result<(), Refusal> {
        let mut sessions = self.0.lock();
        let calls = &mut own(&mut sessions, agent, call)?.calls;
        for number in numbers {
            calls.entry(*number).and_modify(|call| call.is_attended = false);
        }
        Ok(())
    }

    pub fn end(&self, agent: &AgentId, call: CallId) {
        if let Ok(session) = own(&mut self.0.lock(), agent, call) {
            session.calls.remove(&call.number);
        }
    }

    pub fn is_working_on(&self, agent: &AgentId, payment: PaymentId) -> bool {
        let sessions = self.0.lock();
        let own = sessions.values().filter(|session| session.agent == *agent);
        own.flat_map(|session| session.calls.values())
            .any(|call| call.payment == payment && call.is_working)
    }
}

fn own<'a>(
    sessions: &'a mut HashMap<Digest, Session>,
    agent: &AgentId,
    call: CallId,
) -> Result<&'a mut Session, Refusal> {
    let session = sessions.get_mut(&call.session).filter(|session| session.agent == *agent);
    session.ok_or_else(|| Rule::NoSession.because("the session with the sidecar has ended"))
}
