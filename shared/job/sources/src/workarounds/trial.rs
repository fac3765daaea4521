//! Takes workarounds away, runs the checks, and remembers which were dead.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hedgerow_context::Result;
use hedgerow_domain::CommitId;
use hedgerow_packages::{DependencyError, apply};

use super::kind::{Workaround, WorkaroundKind, WorkaroundVerdict};
use super::removal::{Removal, edited_texts};
use super::snapshot::TextSnapshot;
use crate::{Bisection, Experimenter};

/// Ruff's rules for the order of imports, which moving one out of a `try` can upset.
const IMPORT_ORDER: &str = "I001";

/// Gives a verdict to each workaround that has none, unless the budget runs out first. Those that
/// end up dead were seen to pass the checks together.
pub(super) async fn settle(
    experimenter: &mut Experimenter<'_>,
    kind: &dyn WorkaroundKind,
    files: &TextSnapshot,
    found: &mut [Workaround],
) -> Result<()> {
    if found.iter().all(Workaround::is_kept) {
        return Ok(());
    }
    kind.look_up(experimenter, files, found).await?;
    let (memory, key) =
        (experimenter.tree_memory().await?, format!("workarounds {}", kind.wording().rule));
    let mut known: BTreeMap<String, WorkaroundVerdict> =
        memory.get(&key).await?.unwrap_or_default();
    // `look_up` may have put a new release in `code`.
    let key_of = |it: &Workaround| format!("{} {}", it.fingerprint, it.code);
    let mut open = Vec::from_iter(found.iter().filter(|it| !it.is_kept()).cloned());
    if open.iter().any(|it| !known.contains_key(&key_of(it))) && experimenter.spend() {
        open.retain(|it| !matches!(known.get(&key_of(it)), Some(WorkaroundVerdict::Kept(_))));
        kind.judge(experimenter, files, &mut open).await?;
        for workaround in confirm(experimenter, kind, files, open).await? {
            match workaround.verdict.clone() {
                Some(verdict) => known.insert(key_of(&workaround), verdict),
                None => known.remove(&key_of(&workaround)),
            };
        }
        memory.put(&key, &known).await?;
    }
    for workaround in found.iter_mut().filter(|it| !it.is_kept()) {
        workaround.verdict = known.get(&key_of(workaround)).cloned();
    }
    Ok(())
}

/// Keeps those that seemed dead, but without which the checks fail.
async fn confirm(
    experimenter: &mut Experimenter<'_>,
    kind: &dyn WorkaroundKind,
    files: &TextSnapshot,
    judged: Vec<Workaround>,
) -> Result<Vec<Workaround>> {
    let (dead, mut settled): (Vec<_>, Vec<_>) =
        judged.into_iter().partition(|it| it.proof().is_some());
    let mut bisection = Bisection::new(dead);
    while let Some(set) = bisection.next_set().filter(|_| experimenter.has_time()) {
        experimenter.progress.set_activity(format!("checking without {}s", kind.wording().noun));
        let commit = match commit_without(experimenter, files, &set).await? {
            Ok(commit) => commit,
            Err(why) => {
                bisection.failed(why);
                continue;
            }
        };
        let Some(result) = experimenter.try_commit(&commit).await? else { break };
        match result.failure {
            Some(why) => bisection.failed(format!("without it, {}", why.trim_end_matches('.'))),
            None if kind.wording().needs_tests && result.tests_passed == 0 => {
                settled.extend(
                    bisection.untried().into_iter().map(|it| it.kept_if(true, "no test ran")),
                );
                return Ok(settled);
            }
            None => bisection.passed(),
        }
    }
    settled.extend(bisection.untried().into_iter().map(|it| Workaround { verdict: None, ..it }));
    settled.extend(bisection.rejected.into_iter().map(|(it, why)| it.kept_if(true, &why)));
    settled.extend(bisection.kept);
    Ok(settled)
}

/// The default branch without these workarounds, formatted and with its lock files in step. The
/// inner error is a clause.
pub(super) async fn commit_without(
    experimenter: &mut Experimenter<'_>,
    files: &TextSnapshot,
    all: &[Workaround],
) -> Result<std::result::Result<CommitId, String>> {
    let texts = edited_texts(files, all);
    let edited = Vec::from_iter(texts.keys().map(PathBuf::from));
    let mut commit = experimenter.base().clone();
    if !texts.is_empty() {
        let writes = Vec::from_iter(texts.iter().map(|(path, text)| files.write(path, text)));
        commit = experimenter.commit(&writes).await?;
        if all
            .iter()
            .any(|it| matches!(&it.removal, Removal::Replace(_, new) if new.contains("import ")))
        {
            commit = sort_imports(experimenter, commit, &edited).await?;
        }
        commit = match experimenter.checker().await?.format(&commit, &edited).await? {
            Ok(tree) => experimenter.commit_tree(&tree).await?,
            Err(failure) => return Ok(Err(failure.summary().trim_end_matches('.').to_owned())),
        };
    }
    for set in &files.dependencies().sets {
        // From the last line up, so that the line numbers hold.
        let own = all.iter().rev().filter(|it| set.manifests.contains(&it.path));
        let edits = Vec::from_iter(own.filter_map(|it| match &it.removal {
            Removal::Dependency(edit) => Some(edit.clone()),
            _ => None,
        }));
        if edits.is_empty() {
            continue;
        }
        let project = experimenter.checker().await?.slot.prepare_tools(&commit).await?;
        let paths = match apply(&project, set, &edits, None).await {
            Ok(applied)
                if applied.moves.iter().any(|it| it.to.is_some()) && set.lock_file.is_some() =>
            {
                return Ok(Err("updating the lock file would move other packages".to_owned()));
            }
            Ok(applied) => Vec::from_iter(applied.files.iter().map(PathBuf::from)),
            Err(DependencyError::Project(error)) => return Err(error.into()),
            Err(error) => return Ok(Err(error.to_string())),
        };
        commit = with_workspace_files(experimenter, &commit, &paths).await?;
    }
    Ok(Ok(commit))
}

/// Formatters run later, but ruff sorts imports as a linter.
async fn sort_imports(
    experimenter: &mut Experimenter<'_>,
    commit: CommitId,
    edited: &[PathBuf],
) -> Result<CommitId> {
    let checker = experimenter.checker().await?;
    let runs_ruff = super::check_runs::passing_checks(checker).iter().any(|it| it.runs("ruff"));
    let ruff = hedgerow_detectors::linters().into_iter().find(|it| it.name() == "ruff");
    let Some(ruff) = ruff.filter(|_| runs_ruff) else { return Ok(commit) };
    let project = checker.open_for_detectors(&commit).await?;
    // If ruff fails here, so will the checks, which say why.
    let mut unsorted = ruff.find(&project).await.unwrap_or_default();
    unsorted.retain(|it| it.rule == IMPORT_ORDER && edited.contains(&PathBuf::from(&it.path)));
    if unsorted.is_empty() || ruff.fix(&project, &unsorted).await.is_err() {
        return Ok(commit);
    }
    with_workspace_files(experimenter, &commit, edited).await
}

async fn with_workspace_files(
    experimenter: &mut Experimenter<'_>,
    commit: &CommitId,
    paths: &[PathBuf],
) -> Result<CommitId> {
    let mirror = &experimenter.context.mirror;
    let now = experimenter.checker().await?.slot.workspace.snapshot(|_| false).await?;
    let tree = mirror.overlay(&mirror.tree_of(commit).await?, &now, paths).await?;
    experimenter.commit_tree(&tree).await
}
