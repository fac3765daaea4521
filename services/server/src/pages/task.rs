//! A task's overview and transcript pages. Each can show the task as it was after any event.

use askama::Template;
use axum::extract::{Path, State};
use axum::response::Response;
use hedgerow_store::Store;
use hedgerow_views::diff::DiffView;
use hedgerow_views::evidence::{EvidenceTable, read_evidence};
use hedgerow_views::excerpt::BlobExcerpt;
use hedgerow_views::rounds::{ReviewRound, rounds};
use hedgerow_views::transcript;

use super::task_header::TaskHeader;
use super::{NavLink, PageFrame, render, timeline};
use crate::formatting::{FormatCount, FormatTime, ShortName, Tone};
use crate::markdown::RenderMarkdown;
use crate::queries::{QueryParams, TaskQuery};
use crate::{HttpResult, ServerState};

const MAX_ROUNDS: usize = 8;
const MAX_FAILED_CHECKS: usize = 4;
const MAX_OUTPUT_BYTES: u32 = 12 << 10;
/// Enough for the whole of any task.
const MAX_TEXT_BYTES: u32 = 64 << 10;
const MAX_PATCH_BYTES: u32 = 48 << 10;
const MAX_DIFF_LINES: usize = 400;

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage<'a> {
    frame: PageFrame,
    header: TaskHeader,
    /// Newest first.
    rounds: Vec<RoundDetails>,
    /// The last event before the rounds that are shown, if any were left out.
    earlier_rounds: Option<i64>,
    task_file: Option<BlobExcerpt>,
    timeline: Vec<timeline::TimelineEntry<'a>>,
}

struct RoundDetails {
    round: ReviewRound,
    diff: Option<DiffView>,
    evidence: Option<EvidenceTable>,
    review: Option<BlobExcerpt>,
    /// Check output and change requests, each with its colour class and heading.
    outputs: Vec<(&'static str, String, BlobExcerpt)>,
}

impl RoundDetails {
    async fn read(store: &Store, round: ReviewRound) -> HttpResult<Self> {
        let failures = round.failed_checks.iter();
        let failures = failures.skip(round.failed_checks.len().saturating_sub(MAX_FAILED_CHECKS));
        let mut named: Vec<_> =
            failures.map(|it| ("bad", it.summary.clone(), &it.output)).collect();
        named.extend(round.change.iter().filter(|change| !change.checks.is_empty()).map(
            |change| {
                (
                    "good",
                    format!("Checks passed: {}", change.checks.join(", ")),
                    &change.check_output,
                )
            },
        ));
        named.extend(round.reworks.iter().map(|it| ("warn", it.summary.clone(), &it.text)));
        let mut outputs = Vec::new();
        for (tone, heading, id) in named {
            outputs.push((tone, heading, BlobExcerpt::read(store, id, MAX_OUTPUT_BYTES).await?));
        }
        let (mut diff, mut review) = (None::<DiffView>, None);
        if let Some(head) = &round.head {
            let patch = BlobExcerpt::find(store, &head.patch, MAX_PATCH_BYTES).await?;
            diff = patch.map(|patch| patch.diff(MAX_DIFF_LINES));
        }
        if let Some(verdict) = &round.review {
            review = Some(BlobExcerpt::read(store, &verdict.text, MAX_TEXT_BYTES).await?);
        }
        let record = round.review.as_ref().and_then(|review| review.evidence.as_ref());
        let evidence = read_evidence(store, record).await?;
        if let Some((diff, evidence)) = diff.as_mut().zip(evidence.as_ref()) {
            diff.mark(&evidence.facts);
        }
        let evidence = evidence.as_ref().map(EvidenceTable::of);
        Ok(Self { round, diff, evidence, review, outputs })
    }
}

pub async fn overview(
    State(server): ServerState,
    Path(task): Path<String>,
    QueryParams(query): QueryParams<TaskQuery>,
) -> HttpResult<Response> {
    let (store, at_version) = (server.store(), server.task_at(&task, query.at).await?);
    let all = rounds(&at_version);
    let left_out = all.len().saturating_sub(MAX_ROUNDS);
    let earlier_rounds = all.get(left_out).filter(|_| left_out > 0).map(|round| round.began - 1);
    let mut rounds = Vec::new();
    for round in all.into_iter().rev().take(MAX_ROUNDS) {
        rounds.push(RoundDetails::read(store, round).await?);
    }
    let task_file = match &at_version.task.brief {
        Some(brief) => Some(BlobExcerpt::read(store, &brief.text, MAX_TEXT_BYTES).await?),
        None => None,
    };
    Ok(render(&OverviewPage {
        frame: PageFrame::new(&server, at_version.task.title(), "/tasks").await?.live(60),
        header: TaskHeader::of(store, &at_version, "").await?,
        rounds,
        earlier_rounds,
        task_file,
        timeline: timeline::of(&at_version),
    }))
}

#[derive(Template)]
#[template(path = "transcript.html")]
struct TranscriptPage {
    frame: PageFrame,
    header: TaskHeader,
    entries: Vec<transcript::TranscriptEntry>,
    pages: Vec<NavLink>,
}

pub async fn transcript(
    State(server): ServerState,
    Path(task): Path<String>,
    QueryParams(query): QueryParams<TaskQuery>,
) -> HttpResult<Response> {
    let (store, at_version) = (server.store(), server.task_at(&task, query.at).await?);
    let header = TaskHeader::of(store, &at_version, "/transcript").await?;
    let count = transcript::pages(&at_version).max(1);
    // At an earlier version, open the last page, which has the calls just before that event.
    let default = if query.at.is_some() { count } else { 1 };
    let current = query.page.unwrap_or(default).clamp(1, count);
    let choice = |page: usize| {
        NavLink::new(page, header.address("/transcript", &page.to_string()), page == current)
    };
    Ok(render(&TranscriptPage {
        frame: PageFrame::new(&server, at_version.task.title(), "/tasks").await?.live(60),
        entries: transcript::page(store, &at_version, current).await?,
        pages: (1..=count).filter(|_| count > 1).map(choice).collect(),
        header,
    }))
}
