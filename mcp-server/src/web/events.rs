//! A response that is a stream of server-sent events.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use purser_api::MOST_ANSWER_BYTES;
use sse_stream::{Sse, SseStream};

use super::End;

pub struct Events {
    events: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    /// Since the last event, so that one without end cannot fill the memory.
    unparsed: Arc<AtomicUsize>,
    /// From where, and after how many milliseconds, the server lets the stream be resumed.
    pub last_id: Option<String>,
    pub retry: Option<u64>,
}

impl Events {
    pub fn are_in(response: &reqwest::Response) -> bool {
        let kind = response.headers().get(reqwest::header::CONTENT_TYPE);
        let kind = kind.and_then(|kind| kind.to_str().ok()?.parse::<mime::Mime>().ok());
        response.status().is_success()
            && kind.is_some_and(|kind| kind.essence_str() == "text/event-stream")
    }

    pub fn new(response: reqwest::Response) -> Self {
        let unparsed = Arc::new(AtomicUsize::new(0));
        let chunks =
            stream::try_unfold((response, unparsed.clone()), async |(mut response, unparsed)| {
                let chunk: Option<Bytes> = response.chunk().await.map_err(io::Error::other)?;
                if unparsed.fetch_add(chunk.as_ref().map_or(0, Bytes::len), Ordering::Relaxed)
                    > MOST_ANSWER_BYTES
                {
                    return Err(io::Error::from(io::ErrorKind::FileTooLarge));
                }
                Ok(chunk.map(|chunk| (chunk, (response, unparsed))))
            });
        Self {
            events: SseStream::from_bytes_stream(chunks).boxed(),
            unparsed,
            last_id: None,
            retry: None,
        }
    }

    /// The next event's name and data, or else why there is none.
    pub async fn next(&mut self) -> Result<(Option<String>, String), End> {
        loop {
            let event = self.events.next().await;
            if let Some(Ok(Sse { id, retry, .. })) = &event {
                (self.last_id, self.retry) =
                    (id.clone().or(self.last_id.take()), retry.or(self.retry));
            }
            match (event, self.unparsed.swap(0, Ordering::Relaxed)) {
                (Some(Ok(Sse { event, data: Some(data), .. })), _) => return Ok((event, data)),
                (Some(Ok(_)), _) => {}
                (_, read) if read > MOST_ANSWER_BYTES => return Err(End::OverLimit),
                _ => return Err(End::BrokeOff),
            }
        }
    }
}
