//! Reads fingerprints in fixed batches. The first poll that finds its own too old reads its whole
//! batch, so each batch is read once in each interval, however many auditors there are.

use std::time::Duration;

use hedgerow_context::Result;
use hedgerow_domain::{RepoId, Stream};
use hedgerow_forge::{FINGERPRINT_BATCH, FingerprintRequest, Forge, ForgeError};
use hedgerow_runtime::ClaimedJob;
use hedgerow_store::FingerprintedRepo;

/// After this long, another worker may read a batch that one began to read.
const CLAIM_TERM: Duration = Duration::from_secs(20);

/// Does nothing if another worker is reading the batch, because that one wakes what has changed.
pub(super) async fn refresh(
    job: &ClaimedJob,
    forge: &dyn Forge,
    quota: &str,
    max_age: Duration,
) -> Result<()> {
    let (store, own) = (job.store(), job.repo());
    let repos = store.fingerprinted_repos(quota).await?;
    let mut batches = repos.chunks(FINGERPRINT_BATCH);
    let Some(batch) = batches.find(|batch| batch.iter().any(|it| it.repo == *own)) else {
        return Ok(());
    };
    let claim = store.claim_fingerprints((&batch[0].repo, CLAIM_TERM.min(max_age)), (own, max_age));
    let Some(claimed_at) = claim.await? else { return Ok(()) };
    let found = match repos.len() {
        // The query is charged, and one repository's conditional requests are few and free.
        1 => vec![None],
        _ => read_batch(forge, batch, own).await,
    };
    let read = batch.iter().zip(found);
    let read = Vec::from_iter(
        read.map(|(it, fingerprint)| FingerprintedRepo { fingerprint, ..it.clone() }),
    );
    store.save_fingerprints(&read, claimed_at).await?;
    for (before, now) in batch.iter().zip(read) {
        if before.fingerprint.is_some() && before.fingerprint != now.fingerprint && now.repo != *own
        {
            job.log().make_due(&Stream::Repo(now.repo)).await?;
        }
    }
    Ok(())
}

/// A repository with no fingerprint is polled in full. That is right for all of them if only the
/// query fails. If the whole API does, one poll reports it: the others would only fail too, and then
/// all have to be made again while real changes wait.
async fn read_batch(
    forge: &dyn Forge,
    batch: &[FingerprintedRepo],
    own: &RepoId,
) -> Vec<Option<String>> {
    let requests =
        Vec::from_iter(batch.iter().map(|it| FingerprintRequest {
            slug: it.slug.clone(),
            previous: it.fingerprint.clone(),
        }));
    match forge.fingerprints(&requests).await {
        Ok(found) => return found,
        Err(error) => tracing::debug!("cannot read fingerprints: {error}"),
    }
    let slug = batch.iter().find(|it| it.repo == *own).map_or("", |it| it.slug.as_str());
    let is_down = matches!(forge.find_repo(slug).await, Err(ForgeError::Unavailable { .. }));
    let others = batch[1..].iter().map(|it| it.fingerprint.clone().filter(|_| is_down));
    [None].into_iter().chain(others).collect()
}
