//! Runs one of the project's checks, or another command in its place, to ask a tool a question.

use std::path::Path;

use hedgerow_context::{CheckIndex, Checker, PreparedTests, Result};
use hedgerow_domain::CommitId;
use hedgerow_plan::{Check, CheckKind, Installer, ROOT};
use hedgerow_project::{CheckResult, UnitBaseline};

use super::tooling::names_tool;

/// A check that counts on the default branch, with its result there.
#[derive(Clone)]
pub(crate) struct BaseCheck {
    pub index: CheckIndex,
    pub check: Check,
    pub result: CheckResult,
}

impl BaseCheck {
    /// Whether it is known to start this tool. A task runner may start others.
    pub fn runs(&self, tool: &str) -> bool {
        self.check.linters.iter().any(|it| it.name == tool)
            || names_tool(&self.check.step.command, tool)
    }

    pub fn is_of(&self, kind: CheckKind) -> bool {
        self.check.kinds().any(|it| it == kind || it == CheckKind::Other)
    }

    /// From the repository's root, for a path that the check prints.
    pub fn resolve(&self, path: &str) -> String {
        let path = path.trim_start_matches("./");
        match self.check.step.dir.as_str() {
            dir if dir == ROOT || Path::new(path).starts_with(dir) => path.to_owned(),
            dir => format!("{dir}/{path}"),
        }
    }
}

/// With those that only fail in some tests.
pub(crate) fn base_checks(checker: &Checker<'_>) -> Vec<BaseCheck> {
    let checks = checker.checks();
    let found = checker.base_report().results.into_iter().filter_map(|result| {
        let dir = result.dir.as_deref().unwrap_or(ROOT);
        let (_, check) =
            checks.iter().find(|it| it.1.name() == result.command && it.1.step.dir == dir)?;
        Some(BaseCheck { index: checker.index_of(&result)?, check: (*check).clone(), result })
    });
    found.filter(|it| it.result.passed).collect()
}

pub(super) fn passing_checks(checker: &Checker<'_>) -> Vec<BaseCheck> {
    base_checks(checker).into_iter().filter(|it| !it.result.fails_on_base).collect()
}

/// Whether a step that names the tool is not run here, or fails here on the default branch.
pub(super) fn is_left_out(checker: &Checker<'_>, tool: &str) -> bool {
    let report = checker.base_report();
    let skipped = checker.slot.plan.left_out.iter().chain(&report.left_out).map(|it| &it.command);
    let failed = report.results.iter().filter(|it| !it.passed || it.fails_on_base);
    skipped.chain(failed.map(|it| &it.command)).any(|command| names_tool(command, tool))
}

/// Whether a Python check of this kind cannot run here, for want of a program or a package.
pub(super) fn cannot_run_python(checker: &Checker<'_>, kind: CheckKind) -> bool {
    let mut units = checker.slot.plan.units.iter().zip(&checker.baseline.units);
    units.any(|(unit, state)| {
        matches!(state, UnitBaseline::Missing(_) | UnitBaseline::SetupFailed(_))
            && (unit.python.is_some() || unit.tools.iter().any(|it| it.installer == Installer::Pip))
            && unit.checks.iter().flat_map(Check::kinds).any(|it| it == kind)
    })
}

/// A checkout with a check's environment. What is written to it is gone at the next checkout.
pub(super) struct CheckBench(pub PreparedTests);

impl CheckBench {
    /// `None` if setup fails.
    pub async fn open(
        checker: &mut Checker<'_>,
        commit: &CommitId,
        check: &BaseCheck,
    ) -> Result<Option<Self>> {
        Ok(checker.prepare_tests(commit, check.index).await?.ok().map(Self))
    }

    pub async fn write(&self, path: &str, text: &str) -> Result<()> {
        Ok(self.0.project.write_in_checkout(path, text.into()).await?)
    }

    /// Runs `line` in the check's place. Output is limited, so only the matches of `wanted`, an
    /// extended regular expression with no quote in it, are kept.
    pub async fn run(&self, line: &str, wanted: &str) -> Result<CheckResult> {
        let mut check =
            Check { kind: CheckKind::Lint, step: self.0.check.step.clone(), ..Check::default() };
        // With the options set inside the parentheses, the line's own failure ends only the line.
        let options = if check.step.bash { "set -e -o pipefail" } else { ":" };
        check.step.command = format!(
            "set +e; log=$(mktemp)\n({options}\n{line}\n) >\"$log\" 2>&1\nended=$?\n\
             sed \"s/$(printf '\\033')\\[[0-9;]*m//g\" \"$log\" | grep -aoE '{wanted}'\nexit $ended"
        );
        Ok(self.0.project.check(&self.0.unit, &check).await?)
    }
}

/// Makes text one word for the shell.
pub(super) fn shell_word(text: &str) -> String {
    shlex::try_quote(text).unwrap_or_default().into_owned()
}
