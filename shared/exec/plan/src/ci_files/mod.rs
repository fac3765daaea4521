//! Reads a repository's CI jobs into unit drafts.
//!
//! To add a CI system:
//! 1. Add a module that returns one `UnitDraft` per job. Pass each script to
//!    `UnitDraft::add_script`, and report jobs that cannot run with [`skipped`]. `gitlab.rs` is the
//!    shorter example.
//! 2. Call it from [`jobs`], and add a file of cases to `src/tests/`.
//! 3. Add its files to the protected paths, in `protected.rs` of `hedgerow-settings`.
//!
//! To support one more GitHub action, add an arm to `actions::apply`.

mod actions;
mod expression;
mod github;
mod gitlab;
mod matrix;

pub(crate) use github::setup_steps;

use crate::ROOT;
use crate::commands::Context;
use crate::draft::UnitDraft;
use crate::duplicates::UNUSUAL;
use crate::repo::RepoTree;
use crate::text::{mentions, names_non_check, names_publishing};
use crate::yaml::Yaml;

const MAX_JOBS: usize = 100;

pub(crate) fn jobs(repo: &RepoTree) -> Vec<UnitDraft> {
    let mut drafts = github::workflows(repo);
    drafts.extend(gitlab::pipeline(repo));
    drafts
}

/// A draft with no checks, which only records why something is left out.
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

/// A penalty for a job whose name suggests that it is not the main one.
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

/// Penalises a job whose tests need services, and lists the services as left out.
fn note_services(draft: &mut UnitDraft, names: &[String]) {
    if !names.is_empty() && draft.runs_tests() {
        draft.penalty += 5;
        let reason = "hedgerow starts no services, so tests that need them fail or are skipped";
        draft.leave_out(&format!("services: {}", names.join(", ")), reason);
    }
}
