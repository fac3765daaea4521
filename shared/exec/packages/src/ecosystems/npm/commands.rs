//! Makes npm, pnpm or Yarn change a lock file, without running any package's scripts.

use std::collections::BTreeMap;

use super::{NPM, locks, operators_settings, with_pair};
use crate::lock_run::{LockGoal, LockRun};
use crate::spans::SpannedNode;
use crate::{DependencyError, DependencyRole, PackageManager, PackageSource};

pub(super) async fn lock(run: &mut LockRun<'_>, goals: &[LockGoal]) -> Result<(), DependencyError> {
    let (install, update): (&[&str], &[&str]) = match run.set.manager {
        PackageManager::Pnpm => (
            &["pnpm", "install", "--lockfile-only", "--no-frozen-lockfile", "--ignore-scripts"],
            &["pnpm", "update", "--recursive", "--lockfile-only", "--no-save", "--ignore-scripts"],
        ),
        // Yarn 1 cannot lock without installing.
        PackageManager::Yarn => {
            (&["yarn", "install", "--ignore-scripts", "--non-interactive"], &[])
        }
        PackageManager::YarnBerry => (
            &["yarn", "install", "--no-immutable", "--mode=update-lockfile"],
            &["yarn", "up", "--recursive", "--mode=update-lockfile"],
        ),
        _ => (
            &["npm", "install", "--package-lock-only", "--ignore-scripts"],
            &["npm", "update", "--package-lock-only", "--ignore-scripts"],
        ),
    };
    run.set_variable("YARN_ENABLE_SCRIPTS", "false");
    run.set_variable("YARN_ENABLE_IMMUTABLE_INSTALLS", "false");
    // npm would otherwise convert the first version of the format.
    if run.before.text(run.lock_file()).contains("\"lockfileVersion\": 1") {
        run.set_variable("NPM_CONFIG_LOCKFILE_VERSION", "1");
    }
    let (bounded, newest): (Vec<_>, Vec<_>) = goals.iter().partition(|it| it.target().is_some());
    let newest = Vec::from_iter(newest.into_iter().map(|it| it.name.clone()));
    if !newest.is_empty() && update.is_empty() {
        let lock = without_yarn_entries(&run.text(run.lock_file())?, &newest);
        run.write(run.lock_file(), &lock).await?;
    } else if !newest.is_empty() {
        run.run_with(update, &newest).await?;
    }
    if run.set.manager == PackageManager::YarnBerry {
        run.run(install).await?;
        set_resolutions(run, &bounded).await?;
    } else if !bounded.is_empty() {
        // None of them takes a version without saving it. Each keeps a locked one that still fits.
        let mut manifests = BTreeMap::new();
        for file in &run.set.manifests {
            manifests.insert(file, run.text(file)?);
        }
        pin(run, &bounded).await?;
        run.run(install).await?;
        for (file, text) in manifests {
            run.write(file, &text).await?;
        }
    }
    run.run(install).await?;
    restore_addresses(run).await
}

/// Makes the manifests demand each goal's version.
async fn pin(run: &LockRun<'_>, goals: &[&LockGoal]) -> Result<(), DependencyError> {
    let (root, is_yarn) = (&run.set.manifests[0], run.set.manager == PackageManager::Yarn);
    for goal in goals {
        let (to, now) = (goal.target().unwrap_or_default(), run.current()?);
        let mut direct = Vec::from_iter(now.declarations(&goal.name).filter(|it| {
            it.role != DependencyRole::Peer
                && NPM.allows(&it.requirement, to) == Some(true)
                && !is_yarn
        }));
        direct.sort_by_key(|it| std::cmp::Reverse(it.span.start));
        for (file, span) in direct
            .iter()
            .filter_map(|it| Some((&it.file, it.requirement_span.clone()?)))
            .collect::<Vec<_>>()
        {
            let mut text = run.text(file)?;
            text.replace_range(span, to);
            run.write(file, &text).await?;
        }
        let (table, key) = match run.set.manager {
            PackageManager::Yarn => ("resolutions", goal.name.clone()),
            _ if !direct.is_empty() => continue,
            // An override applies to the ranges that overlap this one.
            PackageManager::Pnpm => ("resolutions", format!("{}@^{to}", goal.name)),
            _ => ("overrides", format!("{}@^{to}", goal.name)),
        };
        let text = run.text(root)?;
        if SpannedNode::json(&text).is_ok_and(|it| !it[table][&key].exists()) {
            let text = with_pair(&text, table, &key, to).map_err(DependencyError::Invalid)?;
            run.write(root, &text).await?;
        }
    }
    Ok(())
}

async fn set_resolutions(
    run: &mut LockRun<'_>,
    goals: &[&LockGoal],
) -> Result<(), DependencyError> {
    let packages = locks::of_yarn(&run.text(run.lock_file())?).map_err(DependencyError::Invalid)?;
    for goal in goals {
        let to = goal.target().unwrap_or_default();
        let others = packages.iter().filter(|(it, _)| it.name == goal.name && it.version != to);
        let mut requests = Vec::from_iter(others.flat_map(|(_, requests)| requests));
        requests
            .retain(|it| it.split_once("@npm:").and_then(|it| NPM.allows(it.1, to)) == Some(true));
        for request in requests {
            run.run(&["yarn", "set", "resolution", request, &format!("npm:{to}")]).await?;
        }
    }
    Ok(())
}

/// `yarn upgrade` moves only direct dependencies. Yarn resolves anew what its lock file lacks.
fn without_yarn_entries(lock: &str, names: &[String]) -> String {
    let is_named = |entry: &&str| {
        let name = locks::split_name(entry.trim_start_matches(['\n', '"']));
        name.is_some_and(|(name, _)| names.iter().any(|it| it == name))
    };
    String::from_iter(lock.split_inclusive("\n\n").filter(|it| !is_named(it)))
}

/// New entries name the operator's mirror. They get the registry that the other entries have.
async fn restore_addresses(run: &LockRun<'_>) -> Result<(), DependencyError> {
    let (file, egress) = (run.lock_file(), run.project.egress());
    let mirror = operators_settings(egress.registries())
        .default
        .filter(|_| run.set.indexes.default.is_none());
    let Some(mirror) = mirror.map(|it| format!("{}/", it.trim_end_matches('/'))) else {
        return Ok(());
    };
    if run.before.text(file).contains(&mirror) {
        return Ok(());
    }
    let unscoped = run.set.locked.iter().filter(|it| !it.name.starts_with('@'));
    let mut known = unscoped.filter_map(|it| match &it.source {
        PackageSource::Registry(url) => Some(url.clone()),
        _ => None,
    });
    let known = known.next();
    let public = egress.public_registries("npm").await;
    match known.or(public.first().map(ToString::to_string)) {
        Some(registry) => run.write(file, &run.text(file)?.replace(&mirror, &registry)).await,
        None => Ok(()),
    }
}
