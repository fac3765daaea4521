//! Asks ESLint and golangci-lint for their own reports of unused directives.

use hedgerow_context::{Checker, Result};
use hedgerow_formats::pattern;
use hedgerow_plan::CheckKind;

use super::{SuppressionSet, does_not_run};
use crate::workarounds::check_runs::{BaseCheck, CheckBench, is_left_out, passing_checks};
use crate::workarounds::kind::Workaround;
use crate::workarounds::snapshot::TextSnapshot;
use crate::workarounds::tooling::{CiJobs, uses_tool};

/// A linter with an option that makes it report the directives that it does not need.
#[derive(Clone, Copy)]
pub(super) struct DirectiveLinter {
    name: &'static str,
    /// What the option follows in a command.
    call: &'static str,
    option: &'static str,
    /// Another tool that reads the same directives.
    other_reader: &'static str,
}

pub(super) const ESLINT: DirectiveLinter = DirectiveLinter {
    name: "eslint",
    call: "eslint",
    option: "--report-unused-disable-directives",
    other_reader: "oxlint",
};
pub(super) const GOLANGCI: DirectiveLinter = DirectiveLinter {
    name: "golangci-lint",
    call: "golangci-lint run",
    option: "--enable=nolintlint",
    other_reader: "gometalinter",
};
/// ESLint prints a file's name on a line of its own, above its reports.
const WANTED: &str = r"^/.*\.[cm]?[jt]sx?$|^.*(Unused eslint-disable|is unused for linter).*";

pub(super) async fn judge(
    checker: &mut Checker<'_>,
    files: &TextSnapshot,
    all: &mut SuppressionSet<'_>,
    linter: DirectiveLinter,
) -> Result<()> {
    let mut checks = passing_checks(checker);
    checks.retain(|it| it.runs(linter.name) || it.is_of(CheckKind::Lint));
    let sources = Vec::from_iter(checks.iter().map(|it| it.check.step.source.as_str()));
    if checks.is_empty()
        || is_left_out(checker, linter.name)
        || uses_tool(files, linter.other_reader)
    {
        all.keep_all(&does_not_run(linter.name));
    } else if !CiJobs::all(files).running(linter.name, &sources).other_platforms().is_empty() {
        all.keep_all("CI also runs its tool on another platform");
    }
    // ESLint calls a directive unused even if its rule is off, so the rule must be named in the settings.
    if linter.name == ESLINT.name {
        all.keep_unless(|it| is_turned_on(files, &it.subject));
    }
    let (base, mut unused) = (checker.base.clone(), Vec::new());
    for check in &checks {
        if all.are_all_kept() {
            return Ok(());
        }
        let Some(bench) = CheckBench::open(checker, &base, check).await? else { continue };
        for path in ["package.json", "Makefile"].map(|name| check.resolve(name)) {
            let text = linter.asking(files.text(&path));
            if text != files.text(&path) {
                bench.write(&path, &text).await?;
            }
        }
        let result = bench.run(&linter.asking(&check.check.step.command), WANTED).await?;
        unused.extend(reports(check, &result.output));
    }
    all.keep_unless(|it: &Workaround| {
        let quoted = [format!("'{}'", it.subject), format!("linter \"{}\"", it.subject)];
        unused.iter().any(|(place, message)| {
            *place == it.place() && quoted.iter().any(|it| message.contains(it))
        })
    });
    all.show_rest_dead(&format!(
        "The project's {} has these rules on, and reports the comments as unused",
        linter.name
    ));
    Ok(())
}

impl DirectiveLinter {
    /// Adds the option wherever a command calls the linter.
    fn asking(self, text: &str) -> String {
        let call = pattern(&format!(r#"(?m)((?:^|[\s"/]){})(\s|$)"#, self.call));
        call.replace_all(text, format!("$1 {}$2", self.option)).into_owned()
    }
}

fn is_turned_on(files: &TextSnapshot, rule: &str) -> bool {
    let level =
        pattern(&format!(r#"(?:^|[\s"'{{]){}["']?\s*:\s*[\[\s-]*["']?(\w+)"#, regex::escape(rule)));
    let settings =
        files.texts().filter(|it| it.0.contains("eslint") || it.0.ends_with("package.json"));
    let levels = Vec::from_iter(
        settings.flat_map(|it| level.captures_iter(it.1)).map(|it| it[1].to_owned()),
    );
    !levels.is_empty() && levels.iter().all(|it| it == "error" || it == "2")
}

/// The place and message of each report.
fn reports(check: &BaseCheck, output: &str) -> Vec<(String, String)> {
    let (mut found, mut file) = (Vec::new(), "");
    for line in output.lines() {
        match pattern!(r"^(?:(\S+):|\s+)(\d+):\d+:?\s(.*)").captures(line) {
            Some(report) => {
                let path = check.resolve(report.get(1).map_or(file, |it| it.as_str()));
                found.push((format!("{path}:{}", &report[2]), report[3].to_owned()));
            }
            None => file = line,
        }
    }
    found
}
