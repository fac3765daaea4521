//! Removes duplicate checks. CI often runs a check in many jobs, and only the best run is kept.

use hedgerow_formats::pattern;

use crate::CheckKind;
use crate::commands::TestSelection;
use crate::draft::{CheckRole, DraftCheck, UnitDraft};
use crate::ecosystems::{DetectedProject, Ecosystem, owner};
use crate::repo::{is_within, join};

/// How many different test commands one project gets from one job, and from all of them.
const MAX_SUITES_IN_JOB: usize = 8;
const MAX_SUITES: usize = 4;
/// A job with this penalty tests something special, such as another platform or version.
pub(crate) const UNUSUAL: usize = 10;
const MAX_CHECKS: usize = 120;

/// Sorts the drafts, best first, and removes the checks that an earlier draft already has.
pub(crate) fn remove(mut drafts: Vec<UnitDraft>, projects: &[DetectedProject]) -> Vec<UnitDraft> {
    drafts.sort_by_key(|draft| (draft.is_variant, !draft.runs_tests(), draft.penalty));
    let mut suites: Vec<(TestSelection, String)> = Vec::new();
    let mut commands: Vec<(String, String)> = Vec::new();
    for draft in &mut drafts {
        let (name, is_variant, had_tests) =
            (draft.name.clone(), draft.is_variant, draft.runs_tests());
        let (is_unusual, earlier) = (draft.penalty >= UNUSUAL, suites.len());
        let is_taken = |commands: &[(String, String)], candidate: &DraftCheck| {
            // Rows of a matrix differ in versions.
            let versions = pattern!(r"(pypy-?)?\d[\d.]*t?");
            let plain = |key: &str| match is_variant {
                true => versions.replace_all(key, "").into_owned(),
                false => key.to_owned(),
            };
            let own = plain(&key(candidate));
            let same = commands.iter().find(|it| plain(&it.0) == own);
            same.map(|it| format!("it repeats a check of {}", it.1))
        };
        draft.remove_checks(|_, candidate| {
            if candidate.check.kind == CheckKind::Build {
                return None;
            }
            if commands.len() >= MAX_CHECKS {
                return Some("there are too many checks".to_owned());
            }
            let reason = is_taken(&commands, candidate).or_else(|| {
                let own = suites_of(candidate, projects);
                let reason = repeated_tests(&own, candidate, &suites, earlier, is_unusual);
                if reason.is_none() {
                    suites.extend(own.into_iter().map(|suite| (suite, name.clone())));
                }
                reason
            });
            if reason.is_none() {
                commands.push((key(candidate), name.clone()));
            }
            reason
        });
        // A build is kept if checks follow it, or if building was the job's purpose.
        let last = draft.checks.iter().rposition(|it| it.check.kind != CheckKind::Build);
        let lost_tests = had_tests && !draft.runs_tests();
        draft.remove_checks(|index, candidate| {
            if candidate.check.kind != CheckKind::Build || candidate.role != CheckRole::Check {
                return None;
            }
            let is_cargo = candidate.check.step.command.starts_with("cargo ");
            let reason = match is_taken(&commands, candidate) {
                _ if Some(index) < last && !is_cargo => None,
                Some(reason) => Some(reason),
                None if lost_tests && !is_cargo || is_unusual || is_variant && !is_cargo => {
                    Some("it builds for a run that is left out".to_owned())
                }
                None => {
                    (commands.len() >= MAX_CHECKS).then(|| "there are too many checks".to_owned())
                }
            };
            if reason.is_none() {
                commands.push((key(candidate), name.clone()));
            }
            reason
        });
        draft.remove_unused_preparations();
    }
    drafts
}

/// Equal for checks that differ only in how much they print.
fn key(candidate: &DraftCheck) -> String {
    let step = &candidate.check.step;
    format!("{} {}", step.dir, pattern!(r" (--verbose|-v+)\b").replace_all(&step.command, ""))
}

/// A check's suites, each named by its project's folder. Empty for a check that runs no tests.
pub(crate) fn suites_of(
    candidate: &DraftCheck,
    projects: &[DetectedProject],
) -> Vec<TestSelection> {
    let mut suites = candidate.suites.clone();
    if suites.is_empty() && candidate.check.runs_tests() {
        let dir = candidate.check.step.dir.clone();
        suites.push(TestSelection { ecosystem: Ecosystem::Make, dir, selection: String::new() });
    }
    for suite in &mut suites {
        // Attribute unidentified tests, run by a script or makefile, to the folder's project.
        let ecosystem = Some(suite.ecosystem).filter(|it| *it != Ecosystem::Make);
        let named = projects.iter().find(|project| {
            let path = suite.selection.split(' ').next().unwrap_or_default();
            let path = join(&suite.dir, path);
            Some(project.ecosystem) == ecosystem
                && project.dir != suite.dir
                && project.dir != crate::ROOT
                && is_within(&path, &project.dir)
        });
        if let Some(project) = named.or(owner(projects, ecosystem, &suite.dir)) {
            if named.is_none() && project.dir != suite.dir && ecosystem.is_some() {
                suite.selection = format!("{} {}", suite.dir, suite.selection);
            }
            (suite.ecosystem, suite.dir) = (project.ecosystem, project.dir.clone());
        }
    }
    suites
}

/// Why these tests are redundant, if they are. `taken[earlier..]` are this job's own suites.
fn repeated_tests(
    own: &[TestSelection],
    candidate: &DraftCheck,
    taken: &[(TestSelection, String)],
    earlier: usize,
    is_unusual: bool,
) -> Option<String> {
    let reason = |suite: &TestSelection| {
        let in_project = |it: &&(TestSelection, String)| {
            (it.0.ecosystem, &it.0.dir) == (suite.ecosystem, &suite.dir)
        };
        let first = &taken.iter().find(in_project)?.1;
        let is_first_job = !taken[..earlier].iter().any(|it| in_project(&it));
        // In these ecosystems, two commands of one job usually differ in undetected ways.
        let may_differ = is_first_job
            && matches!(
                suite.ecosystem,
                Ecosystem::Python | Ecosystem::Node | Ecosystem::Make | Ecosystem::CMake
            )
            && !candidate.check.step.command.contains("cov");
        let limit = if is_first_job { MAX_SUITES_IN_JOB } else { MAX_SUITES };
        if let Some((_, name)) = taken.iter().find(|it| it.0 == *suite && !may_differ) {
            Some(format!("it repeats the tests of {name}"))
        } else if taken.iter().filter(in_project).count() >= limit || is_unusual && !is_first_job {
            Some(format!("it is an extra test run, in addition to that of {first}"))
        } else {
            None
        }
    };
    own.iter().map(reason).collect::<Option<Vec<_>>>()?.into_iter().next()
}
