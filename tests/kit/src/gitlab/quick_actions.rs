//! Finds and runs quick actions in a description or a note.
//!
//! It finds all that any version of GitLab does. Recent ones look only in top-level paragraphs, and
//! older ones everywhere but between lines of three backticks or `>>>`.

use super::state::{DEVELOPER, GitLabState, ItemKind, USERS, User, without_draft_mark};
use crate::forge::Merge;

const NAMES: [&str; 10] = [
    "approve",
    "assign_reviewer",
    "close",
    "draft",
    "label",
    "merge",
    "ready",
    "reopen",
    "title",
    "unlabel",
];

/// A name in lower case, and its argument.
pub type QuickAction = (String, String);

/// The text as GitLab stores it, which lacks the actions' lines, and the actions.
pub fn extract(text: &str) -> (String, Vec<QuickAction>) {
    let (text, mut kept, mut actions) = (text.replace('\r', ""), Vec::new(), Vec::new());
    let lines = Vec::from_iter(text.split('\n'));
    let mut skipped_up_to = 0;
    for (index, line) in lines.iter().enumerate() {
        let fence = ["```", ">>>"].into_iter().find(|fence| line.starts_with(fence));
        if let Some(fence) = fence.filter(|_| index >= skipped_up_to) {
            let length = lines[index + 1..].iter().position(|later| *later == fence);
            skipped_up_to = length.map_or(0, |length| index + length + 2);
        }
        let command = line.strip_prefix('/').filter(|_| index >= skipped_up_to);
        let command =
            command.map(|it| it.trim_end().split_once(' ').unwrap_or((it.trim_end(), "")));
        match command.filter(|(name, _)| NAMES.contains(&name.to_lowercase().as_str())) {
            Some((name, argument)) => actions.push((name.to_lowercase(), argument.to_owned())),
            None => kept.push(*line),
        }
    }
    (kept.join("\n").trim_end().to_owned(), actions)
}

impl GitLabState {
    pub fn run_quick_actions(
        &mut self,
        by: User,
        kind: ItemKind,
        iid: u64,
        actions: Vec<QuickAction>,
    ) {
        if self.level_of(by) < DEVELOPER {
            return;
        }
        for (name, argument) in actions {
            self.quick_actions_run
                .push(format!("{}: /{name} {argument}", by.name).trim_end().to_owned());
            let item = self.item(kind, iid).clone();
            let named =
                argument.split_whitespace().map(|it| it.trim_start_matches(['~', '@']).to_owned());
            let named = Vec::from_iter(named);
            let bare_title = without_draft_mark(&item.title).unwrap_or(&item.title);
            match name.as_str() {
                "close" => self.set_state(by, kind, iid, "closed"),
                "reopen" => self.set_state(by, kind, iid, "opened"),
                "title" => self.set_title(by, kind, iid, argument),
                "label" => self.set_labels(by, kind, iid, [item.labels, named].concat()),
                "unlabel" => {
                    let kept = item
                        .labels
                        .into_iter()
                        .filter(|it| !named.is_empty() && !named.contains(it));
                    self.set_labels(by, kind, iid, kept.collect());
                }
                _ if kind == ItemKind::Issue => {}
                "draft" => self.set_title(by, kind, iid, format!("Draft: {bare_title}")),
                "ready" => self.set_title(by, kind, iid, bare_title.to_owned()),
                "approve" => self.add_system_note(by, kind, iid, "approved this merge request"),
                "assign_reviewer" => {
                    let users =
                        USERS.into_iter().filter(|user| named.iter().any(|it| it == user.name));
                    self.set_reviewers(by, iid, users.collect());
                }
                _ => {
                    self.merge(by, iid, Merge::Commit, false);
                }
            }
        }
    }
}
