//! The first page: the tasks that need a person, each with its whole reason and its forms.

use askama::Template;
use axum::extract::{RawQuery, State};
use axum::response::{IntoResponse, Redirect, Response};
use hedgerow_domain::{Organisation, PersonNeed, RepoId, Status};
use hedgerow_store::queries::TaskRowFilter;
use hedgerow_views::inbox::{self, INBOX_STATES, InboxEntry, InboxView};
use hedgerow_views::repos::{self, RepoView};

use super::controls::TaskControls;
use super::{PageFrame, link, render};
use crate::formatting::{FormatCount, FormatTime, ShortName, Tone};
use crate::markdown::RenderMarkdown;
use crate::queries::INBOX_SIZE;
use crate::{HttpResult, ServerState};

/// The fleet page has the rest.
const MAX_TROUBLES: usize = 5;

#[derive(Template)]
#[template(path = "inbox.html")]
struct InboxPage {
    frame: PageFrame,
    cards: Vec<InboxCard>,
    /// How many tasks need a person, shown or not.
    total: usize,
    counts: Vec<(Status, u64)>,
    repos: Vec<RepoView>,
    organisations: Vec<Organisation>,
}

struct InboxCard {
    entry: InboxEntry,
    view: InboxView,
}

pub async fn inbox(State(server): ServerState, RawQuery(query): RawQuery) -> HttpResult<Response> {
    // The task list's filters also work at this address.
    if let Some(query) = query.filter(|query| !query.is_empty()) {
        return Ok(Redirect::to(&format!("/tasks?{query}")).into_response());
    }
    let store = server.store();
    let mut entries = inbox::entries(store, None).await?;
    let total = entries.len();
    entries.truncate(INBOX_SIZE);
    let views = InboxView::of_all(store, &entries).await?.into_iter();
    let cards = views.zip(entries).map(|(view, entry)| InboxCard { entry, view }).collect();
    let title = if total == 0 { "Inbox".to_owned() } else { format!("Inbox ({total})") };
    Ok(render(&InboxPage {
        frame: PageFrame::new(&server, &title, "/").await?.live(60),
        cards,
        total,
        counts: store.count_by_state(TaskRowFilter::default()).await?,
        repos: repos::maintained(store).await?,
        organisations: store.organisations().await?,
    }))
}

impl InboxPage {
    fn troubles(&self) -> Vec<(&RepoId, &str)> {
        let organisations = self.organisations.iter();
        let listings = organisations.filter_map(|it| Some((&it.id, &*it.trouble.as_ref()?.reason)));
        let repos = self.repos.iter().filter_map(|it| Some((&it.address, it.trouble.as_deref()?)));
        listings.chain(repos).collect()
    }

    fn is_blank(&self) -> bool {
        self.counts.iter().all(|(_, count)| *count == 0)
    }

    /// The unfinished tasks that are not in the inbox, by state.
    fn others(&self) -> Vec<(Status, u64)> {
        use Status::{Queued, Reviewing, Revising, Waiting, Working};
        let is_shown = |state| matches!(state, Waiting | Revising | Reviewing | Working | Queued);
        self.counts.iter().copied().filter(|&(state, count)| count > 0 && is_shown(state)).collect()
    }

    fn whole_list(&self) -> String {
        link("/tasks", &[("state", &INBOX_STATES.map(|state| state.to_string()).join(","))])
    }
}

impl InboxCard {
    fn controls(&self) -> TaskControls<'_> {
        TaskControls { task: &self.entry.task }
    }

    /// Its label, and its colour class.
    fn need(&self) -> (&'static str, &'static str) {
        match self.entry.need {
            PersonNeed::Question if self.view.task.question.is_none() => ("no change", "warn"),
            PersonNeed::Question => ("question", "warn"),
            PersonNeed::Escalation => ("escalated", "bad"),
            PersonNeed::Invalid => ("invalid", "bad"),
            PersonNeed::Ready => ("ready", "good"),
        }
    }

    /// What a ready change does, in the gardener's words.
    fn change(&self) -> Option<&str> {
        let change = self.entry.task.changes.last()?;
        (self.entry.need == PersonNeed::Ready).then_some(&change.summary)
    }

    /// The commands to run, if no form or link here does the same.
    fn commands(&self) -> Option<String> {
        let is_needed = match self.entry.need {
            PersonNeed::Invalid => true,
            PersonNeed::Ready => self.controls().pull_url().is_none(),
            PersonNeed::Question | PersonNeed::Escalation => false,
        };
        is_needed.then(|| self.view.next.join("\n"))
    }
}
