//! Reads webhook bodies, which anyone can send, in bounded memory and time.

use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::http::StatusCode;
use futures_util::StreamExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

/// GitHub sends nothing larger.
const MAX_BYTES: usize = 25 << 20;
/// Nearly every webhook is smaller. Larger ones have their own limit, so they cannot block these.
const SMALL_BYTES: usize = 1 << 20;
const MAX_CONCURRENT: usize = 32;
const MAX_CONCURRENT_LARGE: usize = 1;
/// The forges themselves wait for ten seconds or less.
const DEADLINE: Duration = Duration::from_secs(15);

/// The response for a body that was not read.
pub type UploadRejection = (StatusCode, &'static str);

const TOO_LARGE: UploadRejection =
    (StatusCode::PAYLOAD_TOO_LARGE, "a webhook may be 25 MiB at most\n");
const BUSY: UploadRejection =
    (StatusCode::SERVICE_UNAVAILABLE, "another large webhook is arriving\n");
const LATE: UploadRejection = (StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time\n");
const BROKEN: UploadRejection = (StatusCode::BAD_REQUEST, "the body was cut off\n");

/// Limits how many bodies are in memory at once, and how long each may take to arrive.
pub struct UploadLimiter {
    all: Semaphore,
    large: Semaphore,
    deadline: Duration,
}

/// A body that has been read. It counts against the limits until it is dropped.
pub struct Upload<'a> {
    pub bytes: Vec<u8>,
    _permit: SemaphorePermit<'a>,
    large_permit: Option<SemaphorePermit<'a>>,
}

impl Default for UploadLimiter {
    fn default() -> Self {
        let (all, large) = (Semaphore::new(MAX_CONCURRENT), Semaphore::new(MAX_CONCURRENT_LARGE));
        Self { all, large, deadline: DEADLINE }
    }
}

impl UploadLimiter {
    pub async fn take(&self, body: Body) -> Result<Upload<'_>, UploadRejection> {
        let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        let (mut chunks, deadline) = (body.into_data_stream(), Instant::now() + self.deadline);
        let upload = timeout_at(deadline, self.read(&mut chunks, declared)).await.or(Err(LATE))?;
        if upload.is_err() {
            // Drain the body: a sender that is disconnected while writing never sees the response.
            let discard = async move { while let Some(Ok(_)) = chunks.next().await {} };
            tokio::spawn(timeout_at(deadline, discard));
        }
        upload
    }

    async fn read(
        &self,
        chunks: &mut BodyDataStream,
        declared: usize,
    ) -> Result<Upload<'_>, UploadRejection> {
        let permit = self.all.acquire().await.or(Err(BUSY))?;
        let mut upload = Upload { bytes: Vec::new(), _permit: permit, large_permit: None };
        self.reserve(&mut upload, declared)?;
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.or(Err(BROKEN))?;
            self.reserve(&mut upload, chunk.len())?;
            upload.bytes.extend_from_slice(&chunk);
        }
        Ok(upload)
    }

    fn reserve<'a>(&'a self, upload: &mut Upload<'a>, more: usize) -> Result<(), UploadRejection> {
        let size = upload.bytes.len().saturating_add(more);
        if size > MAX_BYTES {
            return Err(TOO_LARGE);
        }
        if size > SMALL_BYTES && upload.large_permit.is_none() {
            upload.large_permit = Some(self.large.try_acquire().or(Err(BUSY))?);
        }
        upload.bytes.reserve(more);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use futures_util::{FutureExt, stream};

    use super::*;

    /// A body with no declared length, which never ends.
    fn stalled_after(bytes: usize) -> Body {
        let start = stream::iter([Ok::<_, Infallible>(vec![0_u8; bytes])]);
        Body::from_stream(start.chain(stream::pending()))
    }

    async fn size(uploads: &UploadLimiter, body: Body) -> Result<usize, UploadRejection> {
        uploads.take(body).await.map(|upload| upload.bytes.len())
    }

    #[tokio::test]
    async fn large_uploads_are_capped_and_keep_no_small_one_out() {
        let (uploads, large) = (UploadLimiter::default(), SMALL_BYTES + 1);
        let mut slow = Box::pin(uploads.take(stalled_after(large)));
        assert!((&mut slow).now_or_never().is_none());
        for body in [stalled_after(large), vec![0; large].into()] {
            assert_eq!(size(&uploads, body).await, Err(BUSY));
        }
        assert_eq!(size(&uploads, "{}".into()).await, Ok(2));
        drop(slow);
        assert_eq!(size(&uploads, vec![0; MAX_BYTES].into()).await, Ok(MAX_BYTES));
        assert_eq!(size(&uploads, stalled_after(MAX_BYTES + 1)).await, Err(TOO_LARGE));
    }

    #[tokio::test]
    async fn an_upload_waits_for_a_place_and_loses_it_at_the_deadline() {
        let uploads = UploadLimiter {
            all: Semaphore::new(1),
            deadline: Duration::ZERO,
            ..UploadLimiter::default()
        };
        assert_eq!(size(&uploads, stalled_after(1)).await, Err(LATE));
        let held = uploads.take("{}".into()).await;
        assert_eq!((held.is_ok(), size(&uploads, "{}".into()).await), (true, Err(LATE)));
        drop(held);
        assert_eq!(size(&uploads, "{}".into()).await, Ok(2));
    }
}
