//! One blob, as a diff, a call to a model or plain text.

use askama::Template;
use axum::extract::{Path, State};
use axum::response::Response;
use hedgerow_views::diff::DiffView;
use hedgerow_views::excerpt::BlobExcerpt;
use hedgerow_views::transcript::{self, MAX_EXCHANGE_BYTES, TranscriptPart};

use super::{PageFrame, render};
use crate::formatting::Tone;
use crate::{HttpResult, ServerState};

const MAX_DIFF_LINES: usize = 10_000;

#[derive(Template)]
#[template(path = "blob.html")]
struct BlobPage {
    frame: PageFrame,
    excerpt: BlobExcerpt,
    diff: Option<DiffView>,
    parts: Option<Vec<TranscriptPart>>,
}

pub async fn blob(State(server): ServerState, Path(hash): Path<String>) -> HttpResult<Response> {
    let id = server.blob_id(&hash).await?;
    let excerpt = BlobExcerpt::read(server.store(), &id, MAX_EXCHANGE_BYTES).await?;
    let diff = excerpt.raw.starts_with("diff --git ").then(|| excerpt.diff(MAX_DIFF_LINES));
    let parts = transcript::parts(&excerpt.raw);
    let title = match (&diff, &parts) {
        (Some(_), _) => "Diff",
        (_, Some(_)) => "A call to a model",
        _ => "Text",
    };
    Ok(render(&BlobPage {
        frame: PageFrame::new(&server, title, "/").await?,
        excerpt,
        diff,
        parts,
    }))
}
