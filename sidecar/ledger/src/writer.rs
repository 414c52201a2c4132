//! The one thread that touches the books. Jobs that arrive while the disk is busy share the next
//! transaction, and so its sync.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use purser_core::{Refusal, Rule};
use tokio::sync::oneshot;

use crate::books::Books;
use crate::{Event, LedgerError};

const MOST_JOBS_AT_ONCE: usize = 256;
/// How long a record may stay unsynced, and so beyond the head.
const SYNC_WITHIN: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    /// On the disk before the caller hears of it.
    Synced,
    /// Survives the death of the process, but perhaps not a power cut. Losing it widens nothing.
    Unsynced,
}

pub struct Writer {
    jobs: Mutex<Option<mpsc::Sender<Job>>>,
    stopped: Mutex<Option<oneshot::Receiver<()>>>,
    last_failure: Arc<Mutex<Option<LedgerError>>>,
}

/// Its reply is held back until the transaction has committed, and dropped if that fails.
type Work = Box<dyn FnOnce(&mut Books) -> Result<Reply, LedgerError> + Send>;
type Reply = Box<dyn FnOnce()>;
type Job = (Durability, Work);

impl Writer {
    pub fn start(books: Books) -> Result<Self, LedgerError> {
        let (jobs, queue) = mpsc::channel();
        let (on_stop, stopped) = oneshot::channel();
        let last_failure = Arc::new(Mutex::new(None));
        let failures = last_failure.clone();
        std::thread::Builder::new().name("ledger".to_owned()).spawn(move || {
            serve(books, &queue, &failures);
            let _ = on_stop.send(());
        })?;
        Ok(Self { jobs: Mutex::new(Some(jobs)), stopped: Mutex::new(Some(stopped)), last_failure })
    }

    /// Queues `work` at once. It runs even if the future is dropped.
    pub fn run<T, F>(
        &self,
        durability: Durability,
        work: F,
    ) -> impl Future<Output = Result<T, Refusal>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Books) -> Result<T, LedgerError> + Send + 'static,
    {
        let (reply, replied) = oneshot::channel();
        let work: Work = Box::new(|books| {
            let result = work(books);
            match &result {
                Err(failure @ LedgerError::Storage(_)) => return Err(failure.clone()),
                Err(LedgerError::Damaged(damage)) if books.tally.damage.is_none() => {
                    books.record(Event::Damaged { damage: damage.clone() })?;
                }
                _ => {}
            }
            Ok(Box::new(move || drop(reply.send(result))))
        });
        if let Some(jobs) = &*self.jobs.lock() {
            let _ = jobs.send((durability, work));
        }
        let last_failure = self.last_failure.clone();
        async move {
            let result = replied.await.unwrap_or_else(|_| {
                let closed = || Rule::WalletUnavailable.because("the ledger is closed").into();
                Err(last_failure.lock().clone().unwrap_or_else(closed))
            });
            Ok(result?)
        }
    }

    pub async fn stop(&self) {
        let _ = self.run(Durability::Synced, |books| books.record(Event::Stopped)).await;
        self.jobs.lock().take();
        let stopped = self.stopped.lock().take();
        if let Some(stopped) = stopped {
            let _ = stopped.await;
        }
    }
}

fn serve(mut books: Books, queue: &mpsc::Receiver<Job>, last_failure: &Mutex<Option<LedgerError>>) {
    let mut sync_by: Option<Instant> = None;
    loop {
        let wait =
            sync_by.map_or(Duration::MAX, |time| time.saturating_duration_since(Instant::now()));
        let first = match queue.recv_timeout(wait) {
            Err(mpsc::RecvTimeoutError::Disconnected) => return,
            first => first.ok(),
        };
        let batch: Vec<_> =
            first.into_iter().chain(queue.try_iter()).take(MOST_JOBS_AT_ONCE).collect();
        let synced = sync_by.is_some_and(|time| time <= Instant::now())
            || batch.iter().any(|(durability, _)| *durability == Durability::Synced);
        // Locked first, so that a caller whose reply is dropped finds the reason for it.
        let mut last_failure = last_failure.lock();
        let replies: Result<Vec<_>, _> = books
            .transact(synced, |books| batch.into_iter().map(|(_, work)| work(books)).collect());
        *last_failure = replies.as_ref().err().cloned();
        sync_by = books
            .is_ahead_of_head()
            .then(|| sync_by.filter(|_| !synced).unwrap_or(Instant::now() + SYNC_WITHIN));
        replies.into_iter().flatten().for_each(|reply| reply());
    }
}
