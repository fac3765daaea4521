//! The jobs of a repository's CI files, as drafts.

mod actions;
mod expression;
mod github;
mod gitlab;
mod matrix;

pub(crate) use github::setup_steps;

use crate::ROOT;
use crate::commands::Context;
use crate::draft::UnitDraft;
use crate::repeats::UNUSUAL;
use crate::repo::RepoTree;
use crate::text::{mentions, names_non_check, names_publishing};
use crate::yaml::Yaml;

const MAX_JOBS: usize = 100;

pub(crate) fn jobs(repo: &RepoTree) -> Vec<UnitDraft> {
    let mut drafts = github::workflows(repo);
    drafts.extend(gitlab::pipeline(repo));
    drafts
}

/// A draft that only says why something is left out.
fn skipped(repo: &RepoTree, source: &str, what: &str, reason: &str) -> UnitDraft {
    let mut draft = UnitDraft::new(source, source, &Context::new(repo, ROOT));
    draft.leave_out(what, reason);
    draft
}

fn read_yaml(repo: &RepoTree, path: &str) -> Result<Yaml, String> {
    if !repo.has(ROOT, path) {
        return Err(format!("{path} is not in the repository"));
    }
    Yaml::parse(&repo.text(ROOT, path)).map_err(|cause| format!("it is not valid YAML: {cause}"))
}

/// How far a job's name says that it is not the main one.
fn name_penalty(name: &str) -> usize {
    let unusual = "nightly beta miri minimal minimum min lowest oldest downstream upstream external \
        third ecosystem compat old msrv pypy prerelease unstable canary sanitizer sanitizers asan \
        valgrind wasm cross examples example smoke multiple published dist playwright cypress";
    UNUSUAL
        * usize::from(
            mentions(name, unusual)
                || name.contains("e2e")
                || names_publishing(name)
                || names_non_check(name),
        )
        + 4 * usize::from(mentions(name, "coverage cov codecov coveralls sonar integration docs"))
        + usize::from(!mentions(name, "test tests ci unit build main"))
}

/// Names the services that a job's tests expect.
fn note_services(draft: &mut UnitDraft, names: &[String]) {
    if !names.is_empty() && draft.runs_tests() {
        draft.penalty += 5;
        let reason = "hedgerow starts no services, so tests that need them fail or are skipped";
        draft.leave_out(&format!("services: {}", names.join(", ")), reason);
    }
}
