//! What the reviewer's model is told.

use hedgerow_domain::{Note, Task, plural};
use hedgerow_formats::{code_span, fenced, shorten};
use hedgerow_git::{Diff, FileDiff};
use hedgerow_site::{Result, Site};

use crate::gates::{Gates, Subject};

/// About 30,000 tokens. Files that don't fit are named, and can be read with the tools.
const MAX_DIFF_BYTES: usize = 120_000;
const MAX_ROUND_CHARS: usize = 8000;
const MOST_FILES_NAMED: usize = 100;

pub(crate) async fn system(site: &Site) -> Result<String> {
    Ok(format!(include_str!("../prompts/system.md"), guidance = site.guidance().await?))
}

/// The first message, and a note for people on what it had to leave out.
pub(crate) async fn opening(
    site: &Site,
    subject: &Subject<'_>,
    gates: &Gates,
) -> Result<(String, Option<String>)> {
    let task = subject.task;
    let mut parts = vec![format!("<task>\n{}\n</task>", site.task_text(task).await?.trim())];
    parts.extend(scope(task));
    for note in &task.notes {
        let (source, text) = match note {
            Note::Review { review, round, .. } if !review.passed => {
                (format!("review {round}"), &review.text)
            }
            Note::Rework { rework } => (rework.summary.replace('"', "'"), &rework.text),
            _ => continue,
        };
        let text = shorten(site.store.text(text).await?.trim(), MAX_ROUND_CHARS);
        parts.push(format!("<earlier_round from=\"{source}\">\n{text}\n</earlier_round>"));
    }
    if let Some(change) = task.head_change() {
        parts.push(format!(
            "The author's summary of the latest commit:\n{}",
            fenced(&change.summary)
        ));
    }
    parts.push(gates.proof());

    // The gates have shown any protected file in the diff to be the task's own.
    let (shown, unseen) = fit(subject.diff, |file| !site.settings.is_protected(&file.path));
    parts.push(format!("The whole change, at commit {}:\n{}", subject.head, fenced(&shown)));
    parts.extend(unseen.iter().map(|note| format!("{note} Read what you need with the tools.")));
    Ok((parts.join("\n\n"), unseen))
}

fn scope(task: &Task) -> Option<String> {
    let plan: String =
        (1..).zip(&task.plan).map(|(number, step)| format!("\n{number}. {step}")).collect();
    let (step, steps) = (task.step, task.steps());
    (steps > 1).then(|| match step < steps {
        true => format!(
            "Judge step {step} of {steps} alone. Earlier steps are approved, and later ones are \
             not due yet:{plan}"
        ),
        false => format!("This is step {step} of {steps}, the last, so judge the whole change against the whole task:{plan}"),
    })
}

fn fit(diff: &Diff, matters: impl Fn(&FileDiff) -> bool) -> (String, Option<String>) {
    let (mut shown, mut unseen) = (String::new(), Vec::new());
    for file in diff.files.iter().filter(|file| matters(file)) {
        if shown.len() + file.text.len() <= MAX_DIFF_BYTES {
            shown += &file.text;
        } else {
            unseen.push(code_span(&file.path.to_string_lossy()));
        }
    }
    let count = unseen.len();
    if count > MOST_FILES_NAMED {
        unseen.truncate(MOST_FILES_NAMED);
        unseen.push(format!("and {} more", count - MOST_FILES_NAMED));
    }
    let note = (count > 0).then(|| {
        let files = plural(count, "file");
        format!(
            "The diff is too large to show whole, so the reviewer was not shown {files}: {}.",
            unseen.join(", ")
        )
    });
    (shown, note)
}
