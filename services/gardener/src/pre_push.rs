//! Rules that a change must pass before it is pushed. They cannot be left to the reviewer: a pushed
//! CI file runs, and a pushed secret has leaked.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use hedgerow_context::{PendingPush, PushRefusal, RepoContext, Result};
use hedgerow_domain::CommitId;
use hedgerow_project::{CheckResult, is_source};

use crate::working_change::{WorkingChange, path_list};

pub(crate) const OWN_RULE: &str = "hedgerow's own rule";

/// Which files the secret and size gates judge.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum GateScope {
    /// Skips files that may still be excluded as the tests' own output.
    WrittenOnPurpose,
    All,
}

pub(crate) async fn first_violation(
    working: &mut WorkingChange<'_>,
    scope: GateScope,
) -> Result<Option<CheckResult>> {
    let refusal = |rule, why: String| Ok(Some(CheckResult::failed(rule, OWN_RULE, why)));
    if let Some(oversized) = &working.oversized {
        return Ok(Some(by_gates(PushRefusal::oversized(oversized))));
    }
    let context = working.context;
    let changed = context.mirror.changed_paths(&working.start.tree, &working.work).await?;
    let mut protected = changed.clone();
    protected.retain(|path| context.settings.is_protected(path));
    if !protected.is_empty() {
        let advice =
            format!("These may not be changed, so put them back: {}", path_list(&protected));
        return refusal("protected paths", advice);
    }
    let mut unresolved = working.start.conflicted.clone();
    unresolved.retain(|path| has_conflict_markers(&working.slot().workspace.dir().join(path)));
    if !unresolved.is_empty() {
        return refusal(
            "conflicts",
            format!("These still hold conflict markers: {}", path_list(&unresolved)),
        );
    }
    let content = working.content().await?;
    let before = names_like(context, &working.start.scratch, &changed).await?;
    if let Some((new, other)) = case_clash(&before, &names_like(context, &content, &changed).await?)
    {
        let (new, other) = (new.display(), other.display());
        let why = format!(
            "{new} and {other} differ only in letter case, so macOS and Windows cannot check out \
             both. Use one name."
        );
        return refusal("file names", why);
    }
    let (task, authored) = (working.job.task()?, &working.authored);
    let is_judged =
        |path: &Path| scope == GateScope::All || authored.contains(path) || is_source(path);
    let change = PendingPush {
        branch: &task.branch(),
        base: &context.base_of(&working.start.scratch).await?,
        tree: &working.work,
        task: Some(&task),
        message: "",
        is_judged: &is_judged,
    };
    Ok(context.refusal_of(&change).await?.map(by_gates))
}

/// A failed check's summary shows its last line, which here says how a task can allow the change.
fn by_gates(PushRefusal { summary, text }: PushRefusal) -> CheckResult {
    CheckResult::failed("gates", summary, text)
}

/// The commit's files and folders that, ignoring letter case, are one of `paths` or its parents.
async fn names_like(
    context: &RepoContext,
    commit: &CommitId,
    paths: &[PathBuf],
) -> Result<BTreeSet<PathBuf>> {
    let parents = paths.iter().flat_map(|path| path.ancestors().skip(1));
    let folders: HashSet<_> = parents.map(|it| it.to_string_lossy().to_lowercase()).collect();
    let files: HashSet<_> = paths.iter().filter_map(|path| folded(path)).collect();
    let (mut found, mut pending) = (BTreeSet::new(), vec![PathBuf::new()]);
    while let Some(folder) = pending.pop() {
        for name in context.mirror.names_in(commit, &folder).await? {
            let path = folder.join(name);
            let Some(key) = folded(&path) else { continue };
            pending.extend(folders.contains(&key).then(|| path.clone()));
            found.extend((folders.contains(&key) || files.contains(&key)).then_some(path));
        }
    }
    Ok(found)
}

fn folded(name: &Path) -> Option<String> {
    name.to_str().map(str::to_lowercase)
}

/// Finds a new path that differs from another only in letter case.
fn case_clash(before: &BTreeSet<PathBuf>, after: &BTreeSet<PathBuf>) -> Option<(PathBuf, PathBuf)> {
    let (old, new): (Vec<_>, Vec<_>) = after.iter().partition(|name| before.contains(*name));
    let mut seen: HashMap<_, _> =
        old.into_iter().filter_map(|it| Some((folded(it)?, it))).collect();
    new.into_iter().find_map(|name| Some((name.clone(), seen.insert(folded(name)?, name)?.clone())))
}

fn has_conflict_markers(file: &Path) -> bool {
    let is_regular = file.symlink_metadata().is_ok_and(|metadata| metadata.is_file());
    let is_marker = |line: &[u8]| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> ");
    is_regular
        && std::fs::read(file).is_ok_and(|bytes| bytes.split(|byte| *byte == b'\n').any(is_marker))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_new_name_can_clash() {
        let names = |names: &str| BTreeSet::from_iter(names.split(' ').map(PathBuf::from));
        let clash = |before, after| case_clash(&names(before), &names(after)).map(|(new, _)| new);
        assert_eq!(clash("README.md", "README.md readme.md"), Some("readme.md".into()));
        assert_eq!(clash("Docs", "Docs docs"), Some("docs".into()));
        assert_eq!(clash("a", "a É é"), Some("é".into()));
        assert_eq!(clash("README.md", "readme.md"), None, "a rename");
        assert_eq!(clash("A a", "A a b"), None);
    }
}
