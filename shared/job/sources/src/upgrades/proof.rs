//! Whether a change has really made its upgrades. A model that cannot repair the code could
//! otherwise pass the checks by putting the old version back.

use std::path::PathBuf;

use hedgerow_context::{Checker, Result, WatchedFiles};
use hedgerow_domain::{ChangePurpose, plural};
use hedgerow_formats::{code_span, one_line};
use hedgerow_git::CommitIdentity;
use hedgerow_packages::DependencySet;

use super::hooks::run_hooks;
use super::inventory::Inventory;
use super::upgrade::{Upgrade, is_forked, locked_versions};
use crate::{ChangeToVerify, SourceProof};

const MAX_NAMED: usize = 3;

pub(super) async fn verify(
    checker: &mut Checker<'_>,
    change: &ChangeToVerify<'_>,
) -> Result<SourceProof> {
    let context = checker.slot.context;
    let before = Inventory::at(context, &checker.base).await?;
    let after = Inventory::at(context, change.head).await?;
    let mut wanted = Upgrade::all_of(change.findings);
    wanted.retain(|it| before.lacks(it));
    // On a newer base, some of several upgrades may have had to be left out.
    let (missing, made): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|it| {
        after.lacks(it) || it.hook.as_ref().is_some_and(|hook| !after.hooks.has(hook))
    });
    let mut proof = SourceProof::default();
    if made.is_empty() {
        let lines =
            missing.iter().map(|it| format!("The project does not use {}", code_span(&it.label())));
        proof.failures.extend(lines);
        return Ok(proof);
    }
    for (old, new) in
        before.sets.iter().flat_map(|old| after.sets.iter().map(move |new| (old, new)))
    {
        if old.id() == new.id() && old.least_language != new.least_language {
            proof.failures.push(format!(
                "{} no longer supports the same versions of its language",
                code_span(old.id())
            ));
        }
    }
    let urls = Vec::from_iter(made.iter().filter_map(|it| Some(it.hook.as_ref()?.url.as_str())));
    if !urls.is_empty()
        && let Some(why) = run_hooks(checker, change.head, &urls).await?.failure()
    {
        proof.failures.push(format!("With pre-commit's new pins, {}", code_span(&why)));
    }
    let mut with_old = String::new();
    if let [upgrade] = &made[..] {
        match check_old_version(checker, change, upgrade, (&before, &after)).await? {
            Some(Ok(old)) => with_old = format!(", and still with {old}"),
            Some(Err(failure)) => proof.failures.push(failure),
            None => {}
        }
    }
    // A security fix is made even where no check is known to use the package.
    let is_unseen = |it: &&Upgrade| match &change.facts.purpose {
        ChangePurpose::Upgrade { .. } => false,
        _ => it.is_security() && !it.is_breaking,
    };
    proof.gaps.extend(
        made.iter()
            .filter(is_unseen)
            .map(|it| format!("Whether a check uses {} is not known", code_span(&it.label()))),
    );
    let names = made.iter().take(MAX_NAMED).map(|it| as_checked(&after, it));
    let names = Vec::from_iter(names).join(", ");
    let more = Some(made.len().saturating_sub(MAX_NAMED)).filter(|it| *it > 0);
    let more = more.map(|it| format!(" and {it} more")).unwrap_or_default();
    let tests = plural(change.facts.tests.passed, "test");
    proof.shown = format!("The checks pass with {names}{more} ({tests}){with_old}");
    proof.suffices =
        !change.checks.succeeded().is_empty() || made.iter().all(|it| it.sets.is_empty());
    Ok(proof)
}

/// What the checks had of an upgrade. Unless it is the only locked version, they may have installed
/// another.
pub(super) fn as_checked(after: &Inventory, upgrade: &Upgrade) -> String {
    let label = code_span(&upgrade.label());
    if after.is_unlocked(upgrade) {
        format!("a range that allows {label}")
    } else if after.sets_of(upgrade).iter().any(|set| is_forked(set, &upgrade.name)) {
        format!("a lock file that has {label}")
    } else {
        label
    }
}

/// A library's users may keep the old version for as long as its manifest allows that, so the
/// adapted code has to pass with the base's dependencies too. Returns the version that passed, or
/// the failure.
async fn check_old_version(
    checker: &mut Checker<'_>,
    change: &ChangeToVerify<'_>,
    upgrade: &Upgrade,
    (before, after): (&Inventory, &Inventory),
) -> Result<Option<std::result::Result<String, String>>> {
    let allows_old = |set: &&DependencySet| {
        let mut declarations = set.declarations(&upgrade.name).peekable();
        set.is_library
            && declarations.peek().is_some()
            && declarations
                .all(|it| set.ecosystem().allows(&it.requirement, &upgrade.from) == Some(true))
    };
    if upgrade.is_development || !after.sets_of(upgrade).iter().any(allows_old) {
        return Ok(None);
    }
    let (mirror, sets) = (&checker.slot.context.mirror, before.sets_of(upgrade));
    let paths = Vec::from_iter(sets.iter().flat_map(|set| set.files()).map(PathBuf::from));
    let (base, head) = (mirror.tree_of(&checker.base).await?, mirror.tree_of(change.head).await?);
    let tree = mirror.overlay(&head, &base, &paths).await?;
    if tree == base {
        return Ok(None);
    }
    let commit = mirror
        .commit(
            &tree,
            std::slice::from_ref(&checker.base),
            "Old version",
            &CommitIdentity::default(),
        )
        .await?;
    let report = checker.check(&commit, &mut WatchedFiles::default()).await?;
    let report = checker.slot.context.masked_checks(report).await?;
    let old = sets
        .iter()
        .find_map(|set| locked_versions(set, &upgrade.name).pop())
        .unwrap_or(upgrade.from.clone());
    let old = code_span(&format!("{} {old}", upgrade.name));
    Ok(Some(match report.passed() {
        true => Ok(old),
        false => Err(format!(
            "The manifest still allows {old}, with which the checks now fail: {}. Support both versions, or \
             raise the lower bound",
            code_span(&one_line(&report.summary(), 300))
        )),
    }))
}
