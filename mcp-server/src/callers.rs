//! Whether the client still waits for a call, and whether its result was really written. Paying
//! once depends on both, and only the transport sees them in order.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::RoleServer;
use rmcp::model::{ClientNotification, ClientRequest, JsonRpcMessage, RequestId};
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::sync::watch;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Attention {
    Waiting,
    /// It cancelled, went away, or was told to come back later.
    Left,
    Told,
}

#[derive(Clone)]
pub struct Caller(watch::Sender<Attention>);

impl Caller {
    pub fn has_left(&self) -> bool {
        *self.0.borrow() == Attention::Left
    }

    pub fn leave(&self) {
        self.conclude(Attention::Left);
    }

    /// Waits until it is known.
    pub async fn was_told(&self) -> bool {
        let mut attention = self.0.subscribe();
        let known = attention.wait_for(|&attention| attention != Attention::Waiting).await;
        known.is_ok_and(|attention| *attention == Attention::Told)
    }

    fn conclude(&self, outcome: Attention) {
        self.0.send_modify(|attention| {
            if *attention == Attention::Waiting {
                *attention = outcome;
            }
        });
    }
}

#[derive(Default)]
pub struct Callers(Mutex<HashMap<RequestId, Caller>>);

impl Callers {
    pub fn of(&self, id: &RequestId) -> Caller {
        let caller = self.0.lock().get(id).cloned();
        caller.unwrap_or_else(|| Caller(watch::Sender::new(Attention::Left)))
    }

    pub fn all_left(&self) {
        self.0.lock().drain().for_each(|(_, caller)| caller.leave());
    }
}

pub struct Watched<T> {
    transport: T,
    callers: Arc<Callers>,
}

impl<T> Watched<T> {
    pub fn new(transport: T, callers: Arc<Callers>) -> Self {
        Self { transport, callers }
    }
}

/// A result on its way. Its caller has left if this is dropped before the write is through.
pub struct Reply(Caller);

impl Reply {
    pub fn awaited() -> Self {
        Self(Caller(watch::Sender::new(Attention::Waiting)))
    }

    pub fn caller(&self) -> Caller {
        self.0.clone()
    }

    pub fn was_written(self) {
        self.0.conclude(Attention::Told);
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        self.0.leave();
    }
}

impl<T: Transport<RoleServer>> Transport<RoleServer> for Watched<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        let (id, outcome) = match &message {
            JsonRpcMessage::Response(response) => (Some(&response.id), Attention::Told),
            JsonRpcMessage::Error(error) => (error.id.as_ref(), Attention::Left),
            _ => (None, Attention::Left),
        };
        let writing = id.and_then(|id| self.callers.0.lock().remove(id)).map(Reply);
        let sent = self.transport.send(message);
        async move {
            sent.await?;
            writing.inspect(|writing| writing.0.conclude(outcome));
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        let Some(message) = self.transport.receive().await else {
            // At once: rmcp goes on writing results for a while, which nobody may be reading.
            self.callers.all_left();
            return None;
        };
        let mut callers = self.callers.0.lock();
        match &message {
            JsonRpcMessage::Request(call)
                if matches!(call.request, ClientRequest::CallToolRequest(_)) =>
            {
                let waiting = || Caller(watch::Sender::new(Attention::Waiting));
                callers.entry(call.id.clone()).or_insert_with(waiting);
            }
            JsonRpcMessage::Notification(notice) => {
                if let ClientNotification::CancelledNotification(cancel) = &notice.notification {
                    let id = cancel.params.request_id.as_ref();
                    id.and_then(|id| callers.remove(id)).inspect(Caller::leave);
                }
            }
            _ => {}
        }
        Some(message)
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.transport.close().await
    }
}
