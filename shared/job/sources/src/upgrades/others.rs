//! Judges the repair of an upgrade that someone else made, such as a bot.

use hedgerow_context::{Checker, RepoContext, Result};
use hedgerow_domain::CommitId;
use hedgerow_packages::DependencySet;

use super::hooks::{HookRun, run_hooks};
use super::inventory::Inventory;
use super::upgrade::{is_older, locked_versions};

/// The packages and hooks that `upgraded` moves, and that `head` has at an older version again.
pub async fn undone_upgrades(
    context: &RepoContext,
    upgraded: &CommitId,
    head: &CommitId,
) -> Result<Vec<String>> {
    let before = Inventory::at(context, &context.base_of(upgraded).await?).await?;
    let (moved, now) =
        (Inventory::at(context, upgraded).await?, Inventory::at(context, head).await?);
    let mut undone = Vec::new();
    for set in &moved.sets {
        let [old, new] = [&before, &now].map(|it| it.sets.iter().find(|it| it.id() == set.id()));
        let Some(old) = old else { continue };
        for name in
            set.declared.iter().map(|it| &it.name).chain(set.locked.iter().map(|it| &it.name))
        {
            if is_undone(name, old, set, new) && !undone.contains(name) {
                undone.push(name.clone());
            }
        }
    }
    for pin in &moved.hooks.pins {
        let has = |other: &Inventory| {
            other.hooks.pins.iter().any(|it| it.url == pin.url && it.tag == pin.tag)
        };
        if !has(&before) && !has(&now) {
            undone.push(pin.name().to_owned());
        }
    }
    Ok(undone)
}

/// Whether `moved` upgrades the package from `old`, and `new` takes that back or caps it.
pub(super) fn is_undone(
    name: &str,
    old: &DependencySet,
    moved: &DependencySet,
    new: Option<&DependencySet>,
) -> bool {
    let ecosystem = moved.ecosystem();
    let ranges = |set: &DependencySet| {
        Vec::from_iter(set.declarations(name).map(|it| it.requirement.clone()))
    };
    let (before, bots) = (ranges(old), ranges(moved));
    let [was, wanted] = [old, moved].map(|set| locked_versions(set, name).pop());
    if was == wanted && before == bots {
        return false;
    }
    let Some(new) = new else { return true };
    let (version, now) = (locked_versions(new, name).pop(), ranges(new));
    if let (Some(version), Some(wanted)) = (&version, &wanted) {
        return is_older(ecosystem, version, wanted);
    }
    let holds_back = |range: &String| {
        let bounds = ecosystem.bounds(range);
        match &wanted {
            Some(wanted) => {
                ecosystem.allows(range, wanted) == Some(false)
                    && bounds.lower.is_none_or(|lower| is_older(ecosystem, &lower, wanted))
            }
            None => bounds.upper.or(version.clone()).is_some_and(|upper| {
                bots.iter().filter(|it| !before.contains(it)).any(|it| {
                    ecosystem.bounds(it).upper.is_none_or(|cap| is_older(ecosystem, &upper, &cap))
                })
            }),
        }
    };
    now == before && before != bots || now.iter().filter(|it| !bots.contains(it)).any(holds_back)
}

/// What the hooks whose pins `head` changes print, if they fail there and pass on the checker's base.
pub async fn new_hook_failure(
    checker: &mut Checker<'_>,
    head: &CommitId,
) -> Result<Option<String>> {
    let (context, base) = (checker.slot.context, checker.base.clone());
    let (old, new) =
        (Inventory::at(context, &base).await?.hooks, Inventory::at(context, head).await?.hooks);
    let moved = new
        .pins
        .iter()
        .filter(|pin| old.pins.iter().any(|it| it.url == pin.url && it.tag != pin.tag));
    let urls = Vec::from_iter(moved.map(|pin| pin.url.as_str()));
    if urls.is_empty() {
        return Ok(None);
    }
    let HookRun::Failed(output) = run_hooks(checker, head, &urls).await? else { return Ok(None) };
    Ok((run_hooks(checker, &base, &urls).await? == HookRun::Passed).then_some(output))
}
