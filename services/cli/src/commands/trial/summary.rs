//! What `trial` prints: the plan before it spends anything, and the results.

use std::path::Path;

use hedgerow_domain::{Spend, dollars, plural};
use hedgerow_forge::RepoAddress;
use hedgerow_formats::one_line;
use hedgerow_project::name_list;
use hedgerow_settings::{ModelRole, NetworkMode, Settings};
use hedgerow_trial::{AttemptOutcome, FixAttempt, PastFix, PickedFixes, SpendingCap, TrialTotals};
use hedgerow_views::next_steps::quoted;
use serde::Serialize;
use serde_json::json;

use crate::error::Result;
use crate::logging::redact;
use crate::output::print;

const MAX_TITLE_CHARS: usize = 60;
const MAX_DETAIL_CHARS: usize = 300;
const MAX_NAMED_TESTS: usize = 3;

/// A trial so far. The attempts are in the order of the fixes.
pub(super) struct TrialSummary {
    repo: String,
    models: [Option<String>; 2],
    pub is_confined: bool,
    pub cap: SpendingCap,
    pub picked: PickedFixes,
    pub attempts: Vec<FixAttempt>,
}

#[derive(Serialize)]
struct FixRow<'a> {
    #[serde(flatten)]
    fix: &'a PastFix,
    attempt: Option<&'a FixAttempt>,
}

impl TrialSummary {
    pub(super) fn new(address: &RepoAddress, settings: &Settings, picked: PickedFixes) -> Self {
        let roles = [ModelRole::Gardener, ModelRole::Reviewer];
        Self {
            repo: address.to_string(),
            models: roles.map(|role| settings.models.for_role(role).map(str::to_owned)),
            is_confined: settings.sandbox.enabled
                && settings.sandbox.network == NetworkMode::Private,
            cap: SpendingCap::of(settings, picked.fixes.len()),
            picked,
            attempts: Vec::new(),
        }
    }

    pub(super) fn plan(&self) -> String {
        let mut text = String::new();
        for fix in &self.picked.fixes {
            let report = fix.issue.map_or("its message".to_owned(), |it| format!("issue #{it}"));
            let tests = plural(fix.fixed_tests.len(), "test");
            text += &format!("{}  ({tests} to fix; from {report})\n", heading(fix));
        }
        let tokens = plural(self.cap.tokens, "token");
        let money = match self.cap.micro_usd {
            Some(most) => format!(" and {}", dollars(most)),
            None => ", at a price that is not known".to_owned(),
        };
        format!("{text}\nThe trial may spend up to {tokens}{money}. `[budget]` sets that limit.")
    }

    pub(super) fn print_plan(&self, json: bool) -> Result<()> {
        print(redact(&if json { self.json()? } else { self.plan() }))
    }

    pub(super) fn print_results(&self, json: bool, kept: Option<&Path>) -> Result<()> {
        if let Some(folder) = kept {
            std::fs::write(folder.join("trial.json"), redact(&self.json()?) + "\n")?;
        }
        print(redact(&if json { self.json()? } else { self.results(kept) }))
    }

    fn rows(&self) -> impl Iterator<Item = FixRow<'_>> {
        let fixes = self.picked.fixes.iter().enumerate();
        fixes.map(|(index, fix)| FixRow { fix, attempt: self.attempts.get(index) })
    }

    fn json(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(&json!({
            "repo": self.repo,
            "models": { "gardener": self.models[0], "reviewer": self.models[1] },
            "is_confined": self.is_confined,
            "may_spend": self.cap,
            "fixes": Vec::from_iter(self.rows()),
            "unusable": self.picked.unusable,
            "totals": TrialTotals::of(&self.attempts),
        }))?)
    }

    fn results(&self, kept: Option<&Path>) -> String {
        let mut lines = vec![String::new()];
        for FixRow { fix, attempt } in self.rows() {
            lines.push(heading(fix));
            let details = attempt.map_or(vec!["not tried".to_owned()], |attempt| {
                let turns = (attempt.gardener_turns, attempt.reviewer_turns, attempt.other_calls);
                let cost = cost(turns, attempt.spent);
                let task = kept.map(|_| format!("Task: {}", attempt.task_name));
                let first = format!("{}; {cost}", outcome_of(attempt));
                [first].into_iter().chain(explanation(attempt)).chain(task).collect()
            });
            lines.extend(details.iter().map(|it| format!("  {}", one_line(it, MAX_DETAIL_CHARS))));
        }
        let totals = TrialTotals::of(&self.attempts);
        let TrialTotals { tried, solved, wrongly_ready, wrongly_proven, asked, escalated, .. } =
            totals;
        let unfinished = match totals.unfinished {
            0 => String::new(),
            count => format!(" Unfinished: {count}."),
        };
        lines.push(format!(
            "\nSolved: {solved} of {tried}. Wrongly ready: {wrongly_ready} ({wrongly_proven} \
             proven). Asked: {asked}. Escalated: {escalated}.{unfinished}"
        ));
        let turns = (totals.gardener_turns, totals.reviewer_turns, totals.other_calls);
        lines.push(format!("In all: {}.", cost(turns, totals.spent)));
        lines.extend(kept.map(|folder| {
            let folder = quoted(&folder.to_string_lossy());
            format!("Read a transcript with: HEDGEROW_HOME={folder} hedgerow log TASK --full")
        }));
        lines.join("\n")
    }
}

fn heading(fix: &PastFix) -> String {
    format!("{}  {}", fix.commit.short(), one_line(&fix.title, MAX_TITLE_CHARS))
}

pub(super) fn outcome_of(attempt: &FixAttempt) -> String {
    let outcome = match attempt.outcome {
        AttemptOutcome::Solved => "solved",
        AttemptOutcome::WronglyReady => "wrongly ready",
        AttemptOutcome::Asked => "asked a question",
        AttemptOutcome::Escalated => "escalated",
        AttemptOutcome::Unfinished => "unfinished",
    };
    attempt.grade.map_or(outcome.to_owned(), |grade| format!("{outcome}, graded {grade}"))
}

fn cost((gardener, reviewer, other): (u32, u32, u32), spent: Spend) -> String {
    let other =
        if other > 0 { format!(", {}", plural(other, "other call")) } else { String::new() };
    let (gardener, reviewer) =
        (plural(gardener, "gardener turn"), plural(reviewer, "reviewer turn"));
    format!("{gardener}, {reviewer}{other}, {spent}")
}

fn explanation(attempt: &FixAttempt) -> Vec<String> {
    let mut lines = Vec::from_iter(attempt.reason.clone());
    let Some(tests) = &attempt.tests else { return lines };
    for (label, ids) in [("Still failing", &tests.still_failing), ("Broken", &tests.broken)] {
        if !ids.is_empty() {
            lines.push(format!("{label}: {}", name_list(ids, MAX_NAMED_TESTS)));
        }
    }
    lines.extend(tests.cause.iter().map(|cause| format!("Some tests did not run: {cause}")));
    if tests.passes() && attempt.outcome != AttemptOutcome::Solved {
        lines.push("Its last commit passes the fix's tests.".to_owned());
    }
    lines
}
