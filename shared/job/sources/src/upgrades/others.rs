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
        let ranges = |set: &DependencySet, name: &str| {
            Vec::from_iter(set.declarations(name).map(|it| it.requirement.clone()))
        };
        for name in
            set.declared.iter().map(|it| &it.name).chain(set.locked.iter().map(|it| &it.name))
        {
            let [was, wanted] = [old, set].map(|set| locked_versions(set, name).pop());
            let is_moved = was != wanted || ranges(old, name) != ranges(set, name);
            let is_back = new.is_none_or(|new| match (locked_versions(new, name).pop(), &wanted) {
                (Some(version), Some(wanted)) => is_older(set.ecosystem(), &version, wanted),
                _ => {
                    ranges(new, name) == ranges(old, name) && ranges(old, name) != ranges(set, name)
                }
            });
            if is_moved && is_back && !undone.contains(name) {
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
