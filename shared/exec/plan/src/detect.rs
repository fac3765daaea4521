//! Combines the sources of a plan, in order of precedence: the settings, CI, then manifests.

use crate::draft::UnitDraft;
use crate::installs::InstallPlanner;
use crate::repo::RepoTree;
use crate::runners::pre_commit;
use crate::text::push_new;
use crate::{
    BuildPlan, CheckKind, ConfiguredCommands, InstalledToolchains, RepoFiles, ci_files, duplicates,
    ecosystems, hand_written, independence, manifests, units,
};

/// Detects how to set up and check one commit. Commands in `settings` replace the detected ones.
pub fn detect_plan(
    files: &dyn RepoFiles,
    settings: &ConfiguredCommands,
    machine: &InstalledToolchains,
) -> BuildPlan {
    let repo = RepoTree::new(files, machine);
    let projects = ecosystems::projects(&repo);
    let installs =
        InstallPlanner { repo: &repo, projects: &projects, declared: ci_files::setup_steps(&repo) };
    let mut plan = BuildPlan { format: settings.format.clone(), ..BuildPlan::default() };
    let (mut drafts, mut hooks) = match &settings.checks {
        Some(lines) => (vec![hand_written::checks(lines, &installs)], Vec::new()),
        None => detect(&installs, &mut plan),
    };
    if settings.setup.is_some() {
        // Every draft gets the configured setup, so detected installs must not keep them separate.
        drafts.iter_mut().for_each(|draft| draft.base.setup.clear());
    }
    let mut drafts = units::merge(drafts, &projects);
    let own_units = drafts.len();
    drafts.append(&mut hooks);
    name_uniquely(&mut drafts);
    for project in &projects {
        if settings.checks.is_none() {
            manifests::add_lock_check(project, &mut drafts, own_units, &installs);
        }
        plan.lock_files.extend(manifests::lock_file(project, &mut drafts[..own_units], &installs));
    }
    let names: Vec<_> = drafts.iter().map(|draft| draft.name.clone()).collect();
    for (index, mut draft) in drafts.into_iter().enumerate() {
        draft.fallback_for.retain(|name| names.contains(name));
        let (watched, is_hook) = (draft.watched.clone(), index >= own_units);
        let uses_project = !is_hook || !draft.installed.is_empty();
        let mut unit = units::finish(draft, &projects);
        if settings.checks.is_some() {
            unit.dir = crate::ROOT.to_owned();
        }
        if let Some(lines) = settings.setup.as_ref().filter(|_| uses_project) {
            let tools = if is_hook { unit.tools.clone() } else { Vec::new() };
            hand_written::replace_setup(&mut unit, lines, &installs);
            push_new(&mut unit.tools, tools);
        } else {
            unit.independent_of = independence::of(&unit, &watched, &projects, &repo);
        }
        if let Some(python) = &mut unit.python {
            python.version.take_if(|version| machine.pythons.first() == Some(version));
        }
        plan.units.push(unit);
    }
    // The settings' setup runs even where there is nothing to check: the agent works in it.
    if let Some(lines) = settings.setup.as_ref().filter(|it| own_units == 0 && !it.is_empty()) {
        let mut unit = units::finish(hand_written::checks(&[], &installs), &projects);
        hand_written::replace_setup(&mut unit, lines, &installs);
        plan.units.insert(0, unit);
    }
    plan
}

/// Returns the drafts from CI and manifests, and separately those from pre-commit's hooks.
fn detect(installs: &InstallPlanner, plan: &mut BuildPlan) -> (Vec<UnitDraft>, Vec<UnitDraft>) {
    let mut keep = |mut drafts: Vec<UnitDraft>| {
        for draft in &mut drafts {
            push_new(&mut plan.left_out, std::mem::take(&mut draft.left_out));
        }
        drafts.retain(|draft| !draft.checks.is_empty());
        drafts
    };
    let mut drafts = keep(duplicates::remove(ci_files::jobs(installs.repo), installs.projects));
    installs.repo.restart_count();
    drafts.iter_mut().for_each(|draft| installs.complete(draft, true));
    let drafts = drafts.into_iter().flat_map(units::split).collect();
    let mut drafts = units::merge(drafts, installs.projects);
    name_uniquely(&mut drafts);
    let hooks = keep(pre_commit::drafts(installs));
    let has_ci =
        drafts.iter().flat_map(|it| &it.checks).any(|it| it.check.kind != CheckKind::Build);
    for project in installs.projects {
        let own = manifests::drafts(project, &drafts, &hooks, has_ci, installs);
        drafts.extend(keep(own).into_iter().flat_map(units::split));
    }
    drafts.sort_by_key(|draft| !draft.runs_tests());
    (drafts, hooks)
}

fn name_uniquely(drafts: &mut [UnitDraft]) {
    for index in 0..drafts.len() {
        let (earlier, rest) = drafts.split_at_mut(index);
        let base = rest[0].name.clone();
        for number in 2.. {
            if earlier.iter().all(|it| it.name != rest[0].name) {
                break;
            }
            rest[0].name = format!("{base} ({number})");
        }
    }
}
