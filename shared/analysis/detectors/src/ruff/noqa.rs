//! Lints about `noqa` comments. Another tool may need a comment that this ruff does not.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use hedgerow_formats::{in_list, pattern};
use hedgerow_project::Project;

use super::flake8;
use super::invocation::RuffInvocation;
use super::report::RuffDiagnostic;
use crate::{Result, files};

const REMOVING: &str = "RUF100 RUF102";
/// The gates treat a rewritten suppression as a new one.
const REWRITING: &str = "RUF101 RUF103 RUF105 RUF106 PGH004";

/// Drops each diagnostic for an unused `noqa`, unless every tool that reads the comment agrees.
/// `runs` has the diagnostics of each invocation.
pub(super) async fn keep_needed(
    project: &Project,
    calls: &[RuffInvocation],
    runs: &mut [Vec<RuffDiagnostic>],
) -> Result<()> {
    let removes = |report: &RuffDiagnostic| in_list(REMOVING, report.rule());
    let keys = |run: &Vec<RuffDiagnostic>| -> HashSet<_> {
        run.iter().filter(|report| removes(report)).map(RuffDiagnostic::key).collect()
    };
    let removals: Vec<_> = runs.iter().map(keys).collect();
    let can_tell = removals.iter().any(|keys| !keys.is_empty())
        && are_the_only_readers(project, calls).await?;
    let is_agreed = |report: &RuffDiagnostic| {
        calls.iter().zip(&removals).all(|(call, keys)| {
            keys.contains(&report.key()) || !call.covers(project.dir(), &report.filename)
        })
    };
    for run in runs {
        run.retain(|it| {
            !in_list(REWRITING, it.rule()) && (!removes(it) || can_tell && is_agreed(it))
        });
    }
    Ok(())
}

/// The path, line and code of each `noqa` that silences nothing in any check that runs ruff, though
/// its rule is enabled. A `noqa` for every rule has an empty code. Other linters may still need them.
pub async fn unused_noqa(project: &Project) -> Result<BTreeSet<(String, usize, String)>> {
    let calls = RuffInvocation::all(project)?.into_iter().map(|call| call.selecting("RUF100"));
    let (calls, mut runs) = (Vec::from_iter(calls), Vec::new());
    if !are_the_projects_ruff(project, &calls).await? {
        return Ok(BTreeSet::new());
    }
    for call in &calls {
        let mut unused = HashSet::new();
        for report in call.check(project).await?.iter().filter(|it| it.rule() == "RUF100") {
            let listed = pattern!(r"\bunused: ([^;)]*)").captures(&report.message);
            let codes = listed.iter().flat_map(|it| it[1].split(',')).map(str::trim);
            let codes = codes.chain(report.message.contains("blanket").then_some(""));
            unused.extend(codes.map(|code| {
                (report.filename.clone(), report.location.row, code.trim_matches('`').to_owned())
            }));
        }
        runs.push(unused);
    }
    let agreed = runs.iter().flatten().filter(|it| {
        let mut runs = calls.iter().zip(&runs);
        runs.all(|(call, run)| run.contains(it) || !call.covers(project.dir(), &it.0))
    });
    Ok(BTreeSet::from_iter(agreed.filter_map(|(file, line, code)| {
        Some((file.strip_prefix(project.dir()).ok()?.to_str()?.to_owned(), *line, code.clone()))
    })))
}

async fn are_the_only_readers(project: &Project, calls: &[RuffInvocation]) -> Result<bool> {
    Ok(!flake8::is_used(project.dir()) && are_the_projects_ruff(project, calls).await?)
}

async fn are_the_projects_ruff(project: &Project, calls: &[RuffInvocation]) -> Result<bool> {
    // With no check, the ruff that ran is not the project's own version.
    if !calls.iter().all(RuffInvocation::is_from_check) {
        return Ok(false);
    }
    let Some(hooks) = ruff_hooks(project.dir()) else { return Ok(true) };
    let is_number = |c: char| c.is_ascii_digit() || c == '.';
    for call in calls {
        let version = call.version(project).await?;
        if !version.is_empty() && hooks.split(|c| !is_number(c)).any(|word| word == version) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// pre-commit's settings, if they pin a ruff. Contributors run it even where no check does. This is
/// the raw text, because a frozen `rev` has its version only in a comment.
fn ruff_hooks(dir: &Path) -> Option<String> {
    Some(files::text(&dir.join(".pre-commit-config.yaml")))
        .filter(|text| text.contains("ruff-pre-commit"))
}
