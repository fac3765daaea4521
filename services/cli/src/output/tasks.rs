//! Prints tasks on a terminal: many in a table, or one in detail.

use std::collections::BTreeMap;

use console::{StyledObject, style};
use hedgerow_domain::{Priority, Status, plural};
use hedgerow_formats::{one_line, strip_control};
use hedgerow_views::evidence_text;
use hedgerow_views::view::TaskView;

use super::print;
use crate::error::Result;

const STATE_WIDTH: usize = 9;
const MAX_TITLE_CHARS: usize = 70;

pub fn coloured(status: Status, width: usize) -> StyledObject<String> {
    let word = style(format!("{status:width$}"));
    match status {
        Status::Ready => word.green().bold(),
        Status::Escalated | Status::Invalid => word.red().bold(),
        Status::Waiting | Status::Revising => word.yellow(),
        Status::Working | Status::Reviewing | Status::Merged => word.cyan(),
        Status::Queued | Status::Done | Status::Closed | Status::Cancelled | Status::Stale => {
            word.dim()
        }
    }
}

/// The sort key: tasks that need a person come first.
fn urgency(status: Status) -> u8 {
    match status {
        Status::Escalated | Status::Invalid => 0,
        Status::Ready => 1,
        Status::Waiting => 2,
        Status::Working | Status::Reviewing | Status::Revising | Status::Merged => 3,
        Status::Queued => 4,
        Status::Done | Status::Closed | Status::Cancelled | Status::Stale => 5,
    }
}

pub fn table(views: &[TaskView]) -> Result<()> {
    let mut by_repo = BTreeMap::<_, Vec<_>>::new();
    for view in views {
        by_repo.entry(&view.repo).or_default().push(view);
    }
    for (index, (repo, mut views)) in by_repo.into_iter().enumerate() {
        views.sort_by_key(|view| (urgency(view.state), view.priority));
        let width = views.iter().map(|view| view.name.chars().count()).max().unwrap_or(0);
        print(format!(
            "{}{}",
            if index > 0 { "\n" } else { "" },
            style(strip_control(repo.as_str())).bold()
        ))?;
        for view in views {
            let number =
                view.pr.as_ref().map(|pull| format!("#{}", pull.number)).unwrap_or_default();
            let (state, title) =
                (coloured(view.state, STATE_WIDTH), one_line(&view.title, MAX_TITLE_CHARS));
            let grade = view.grade.filter(|_| view.state == Status::Ready).map(|it| it.to_string());
            let priority = unusual_priority(view).map(|it| format!("{it} priority"));
            let progress = Some(progress(view)).filter(|it| !it.is_empty());
            let facts = [priority, grade, progress].into_iter().flatten();
            let progress = facts.reduce(|first, rest| format!("{first}, {rest}"));
            let progress =
                style(progress.map(|facts| format!("  ({facts})")).unwrap_or_default()).dim();
            print(format!("  {state}  {number:>4}  {:width$}  {title}{progress}", view.name))?;
            if let Some(reason) = &view.reason {
                print(format!(
                    "  {:STATE_WIDTH$}        {}",
                    "",
                    style(one_line(reason, 400)).dim()
                ))?;
            }
        }
    }
    Ok(())
}

fn unusual_priority(view: &TaskView) -> Option<Priority> {
    Some(view.priority).filter(|priority| *priority != Priority::Normal)
}

fn progress(view: &TaskView) -> String {
    let facts = [
        (view.steps > 1).then(|| format!("step {} of {}", view.step, view.steps)),
        (view.retries > 0).then(|| plural(view.retries, "revision")),
        (view.tokens > 0).then(|| plural(view.tokens, "token")),
        view.cost(),
    ];
    facts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// `next` says how to answer the task's question, if it has one.
pub fn page(view: &TaskView, next: &[String]) -> Result<()> {
    print(format!("{}  {}\n", style(&view.title).bold(), coloured(view.state, 0)))?;
    let head = view.head.as_ref().map(|head| format!("{} at {}", view.branch, head.short()));
    let origin = view.origin.as_ref().filter(|_| view.path.is_empty()).map(|origin| {
        origin.url().map_or_else(|| origin.to_string(), |url| format!("{origin}: {url}"))
    });
    let rows = [
        ("Reason", view.reason.clone()),
        ("Task", Some(format!("{} ({})", view.name, view.id))),
        ("Repository", Some(view.repo.to_string())),
        ("File", Some(view.path.clone())),
        ("Origin", origin),
        ("Priority", unusual_priority(view).map(|priority| priority.to_string())),
        ("Branch", head),
        ("So far", Some(progress(view))),
    ];
    for (label, value) in rows {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            let label = style(format!("{label:10}")).dim().to_string();
            let labels = [label].into_iter().chain(std::iter::repeat(" ".repeat(10)));
            for (label, line) in labels.zip(strip_control(&value).lines()) {
                print(format!("{label}  {line}").trim_end())?;
            }
        }
    }
    if !next.is_empty() {
        print(format!("\n{}", strip_control(&next.join("\n"))))?;
    }
    if let Some(Some(evidence)) = &view.evidence {
        if view.head.as_ref() != Some(&evidence.facts.commit) {
            let earlier = evidence.facts.commit.short();
            let head = match view.grade {
                Some(_) => "The head has the same change, on a newer base",
                None => "The head is not reviewed yet",
            };
            print(format!("\n{head}. This is for the earlier {earlier}:"))?;
        } else if view.grade != Some(evidence.grade) {
            print("\nIts merge with the default branch now fails. This is from before that:")?;
        }
        print(format!("\n{}", evidence_text(evidence)))?;
    }
    let Some(pull) = &view.pr else { return Ok(()) };
    let mut facts = vec![if pull.draft && pull.state == "open" { "draft" } else { pull.state }];
    facts.extend(pull.labels.iter().chain(&pull.url).map(String::as_str));
    let heading = style(format!("Pull request #{}", pull.number)).bold();
    print(format!("\n{heading}  {}", strip_control(&facts.join(" · "))))?;
    for (index, text) in pull.body.iter().chain(pull.comments.iter().flatten()).enumerate() {
        if index > 0 {
            print(format!("\n{}", style(format!("Comment {index}")).bold()))?;
        }
        print("")?;
        strip_control(text)
            .trim_end()
            .lines()
            .try_for_each(|line| print(format!("  {line}").trim_end()))?;
    }
    Ok(())
}
