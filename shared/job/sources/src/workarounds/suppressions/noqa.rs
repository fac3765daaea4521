//! Asks ruff and flake8 which `noqa` comments they need. They share the comments, so both must agree.

use std::collections::{BTreeMap, BTreeSet};

use hedgerow_context::{Checker, Result};
use hedgerow_detectors::unused_noqa;
use hedgerow_formats::pattern;
use hedgerow_plan::CheckKind;

use super::{SuppressionSet, does_not_run};
use crate::workarounds::check_runs::{CheckBench, is_left_out, passing_checks};
use crate::workarounds::kind::Workaround;
use crate::workarounds::removal::edited_texts;
use crate::workarounds::snapshot::TextSnapshot;
use crate::workarounds::tooling::uses_tool;

/// These read `noqa` too, and cannot be asked.
const OTHER_READERS: [&str; 4] = ["vulture", "pylama", "prospector", "flakeheaven"];
/// Code that breaks common rules of flake8. Added to a file, it shows which of them are enforced there.
const VIOLATIONS: &str = r#"

def _violations(a, l):
    import abc
    import abc

    unused = 1
    try:
        f = lambda: a == None or a == True or type(a) == type(l) or not a in l
    except:
        return f"", f


import colorsys
"#;

pub(super) async fn judge(
    checker: &mut Checker<'_>,
    files: &TextSnapshot,
    all: &mut SuppressionSet<'_>,
) -> Result<()> {
    let runs_ruff = passing_checks(checker).iter().any(|it| it.runs("ruff"));
    let [uses_ruff, uses_flake8] = ["ruff", "flake8"].map(|tool| uses_tool(files, tool));
    let mut unknown = OTHER_READERS.into_iter().filter(|tool| uses_tool(files, tool));
    let absent =
        unknown.next().or(["ruff", "flake8"].into_iter().find(|it| is_left_out(checker, it)));
    let absent = absent.or((!runs_ruff && (uses_ruff || !uses_flake8)).then_some("ruff"));
    if let Some(tool) = absent {
        all.keep_all(&does_not_run(tool));
        return Ok(());
    }
    let mut by_ruff = BTreeSet::new();
    if runs_ruff {
        let base = checker.base.clone();
        by_ruff = unused_noqa(&checker.open_for_detectors(&base).await?).await?;
    }
    let by_ruff = |it: &Workaround| {
        by_ruff.contains(&(it.path.clone(), it.line as usize, it.subject.clone()))
    };
    if !uses_flake8 {
        all.keep_unless(by_ruff);
        all.show_rest_dead(
            "The project's ruff has these rules on, and reports the comments as unused",
        );
        return Ok(());
    }
    let reports = flake8_reports(checker, files, all).await?;
    if reports.is_empty() {
        all.keep_all(&does_not_run("flake8"));
    }
    all.keep_unless(|it| {
        let (own, last) = (
            reports.get(&it.path).map_or(&[][..], Vec::as_slice),
            files.text(&it.path).lines().count(),
        );
        let mut lines = own.iter().filter(|(_, code)| code.starts_with(&it.subject)).map(|it| it.0);
        let is_enforced = by_ruff(it) || !runs_ruff && lines.clone().any(|line| line > last);
        // A comment at the end of a string or a continued line applies to the lines before it too.
        is_enforced
            && lines.all(|line| {
                line > last || line != it.line as usize && !is_continued(files, it, line)
            })
    });
    all.show_rest_dead(match runs_ruff {
        true => "The project's ruff reports these as unused, and its flake8 reports nothing without them",
        false => "The project's flake8 enforces these rules in these files, and reports nothing without the comments",
    });
    Ok(())
}

/// Whether `line` may be an earlier part of the string or statement that the comment ends.
fn is_continued(files: &TextSnapshot, comment: &Workaround, line: usize) -> bool {
    let lines = Vec::from_iter(files.text(&comment.path).lines().take(comment.line as usize));
    let ends_string = lines.last().is_some_and(|it| it.contains("\"\"\"") || it.contains("'''"));
    line < lines.len() && (ends_string || lines[lines.len() - 2].ends_with('\\'))
}

/// Each file's reports, by line and code, without the comments and with [`VIOLATIONS`] at its end.
async fn flake8_reports(
    checker: &mut Checker<'_>,
    files: &TextSnapshot,
    all: &SuppressionSet<'_>,
) -> Result<BTreeMap<String, Vec<(usize, String)>>> {
    let texts = edited_texts(files, &Vec::from_iter(all.0.iter().map(|it| Workaround::clone(it))));
    let (base, mut reports) = (checker.base.clone(), BTreeMap::<_, Vec<_>>::new());
    let mut checks = passing_checks(checker);
    checks.retain(|it| it.runs("flake8") || it.is_of(CheckKind::Lint) && !it.runs("ruff"));
    let long_line = format!("#{}\n", " long".repeat(60));
    for check in checks {
        let Some(bench) = CheckBench::open(checker, &base, &check).await? else { continue };
        for (path, text) in &texts {
            bench.write(path, &format!("{}\n{VIOLATIONS}\n{long_line}", text.trim_end())).await?;
        }
        // The messages would crowd out other reports.
        let result =
            bench.run(&check.check.step.command, r"^[^ ]+:[0-9]+:[0-9]+: [A-Z]+[0-9]+").await?;
        // With `--exit-zero`, the check would not have failed over a report.
        let lines = result.output.lines().filter(|_| !result.passed);
        for found in lines.filter_map(|it| pattern!(r"^(.+):(\d+):\d+: (\w+)").captures(it)) {
            let report = (found[2].parse().unwrap_or(0), found[3].to_owned());
            reports.entry(check.resolve(&found[1])).or_default().push(report);
        }
    }
    Ok(reports)
}
