//! One blob, as a diff, a call to a model or plain text.

use askama::Template;
use axum::extract::{Path, State};
use axum::response::Response;
use hedgerow_views::diff::Diff;
use hedgerow_views::excerpt::Excerpt;
use hedgerow_views::transcript::{self, MOST_EXCHANGE_BYTES, Part};

use super::{Frame, render};
use crate::{Answer, Shared};

const MOST_DIFF_LINES: usize = 10_000;

#[derive(Template)]
#[template(path = "blob.html")]
struct Blob {
    frame: Frame,
    excerpt: Excerpt,
    diff: Option<Diff>,
    parts: Option<Vec<Part>>,
}

pub async fn blob(State(server): Shared, Path(hash): Path<String>) -> Answer<Response> {
    let id = server.blob_id(&hash).await?;
    let excerpt = Excerpt::read(server.store(), &id, MOST_EXCHANGE_BYTES).await?;
    let diff = excerpt.raw.starts_with("diff --git ").then(|| excerpt.diff(MOST_DIFF_LINES));
    let parts = transcript::parts(&excerpt.raw);
    let title = match (&diff, &parts) {
        (Some(_), _) => "Diff",
        (_, Some(_)) => "A call to a model",
        _ => "Text",
    };
    Ok(render(&Blob { frame: Frame::new(&server, title, "/").await?, excerpt, diff, parts }))
}
