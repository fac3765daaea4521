//! Turns drafts into units, and joins those that have the same environment.

use crate::commands::Requirements;
use crate::draft::{CheckRole, DraftCheck, UnitDraft};
use crate::ecosystems::{DetectedProject, owner};
use crate::installs::program_of;
use crate::repo::{ancestors, is_within};
use crate::text::push_new;
use crate::{BuildUnit, CheckKind, Installer, PythonEnv, ROOT, SetupMode, SetupStep, ToolSpec};

/// The folder of the project that a draft checks, or the common ancestor if there are several.
pub(crate) fn folder(draft: &UnitDraft, projects: &[DetectedProject]) -> String {
    let mut dirs = Vec::new();
    for candidate in draft.checks.iter().filter(|it| it.role == CheckRole::Check) {
        let suites = candidate.suites.iter().map(|it| (Some(it.ecosystem), &it.dir));
        for (ecosystem, dir) in suites.chain([(None, &candidate.check.step.dir)]) {
            let project = owner(projects, ecosystem, dir).or(owner(projects, None, dir));
            dirs.push(project.map_or(ROOT, |it| &it.dir));
        }
    }
    let mut above = ancestors(dirs.first().copied().unwrap_or(ROOT));
    above.find(|above| dirs.iter().all(|dir| is_within(dir, above))).unwrap_or(ROOT).to_owned()
}

/// Moves the checks whose tools must be compiled to a draft of their own, away from the tests.
pub(crate) fn split(mut draft: UnitDraft) -> Vec<UnitDraft> {
    let is_compiled = |tool: &ToolSpec| matches!(tool.installer, Installer::Go | Installer::Cargo);
    let is_apart = |it: &mut DraftCheck| {
        it.check.kind == CheckKind::Lint && it.needs.tools.iter().any(is_compiled)
    };
    if !draft.runs_tests() {
        return vec![draft];
    }
    let mut apart = draft.clone();
    apart.checks = draft.checks.extract_if(.., is_apart).collect();
    apart.name += " (lint)";
    [draft, apart].into_iter().filter(|it| !it.checks.is_empty()).collect()
}

/// Moves each draft's checks to the first one that installs the same things.
pub(crate) fn merge(drafts: Vec<UnitDraft>, projects: &[DetectedProject]) -> Vec<UnitDraft> {
    let mut merged: Vec<UnitDraft> = Vec::new();
    for mut draft in drafts {
        let Some(host) = merged.iter_mut().find(|host| can_join(&draft, host, projects)) else {
            merged.push(draft);
            continue;
        };
        let pinned = needs(&draft).tools.into_iter().filter(|it| it.unless_on_path.is_none());
        for mut candidate in draft.checks {
            if host.checks.iter().any(|it| it.check.step == candidate.check.step) {
                continue;
            }
            candidate.needs.make_optional();
            for setup in candidate.needs.setup.iter_mut().filter(|it| it.step.source.is_empty()) {
                setup.step.source.clone_from(&draft.source);
            }
            host.checks.push(candidate);
        }
        host.watched.append(&mut draft.watched);
        host.installed.append(&mut draft.installed);
        push_new(&mut host.offered, pinned);
        host.base.add(Requirements { setup: Vec::new(), ..draft.base });
    }
    merged
}

fn can_join(draft: &UnitDraft, host: &UnitDraft, projects: &[DetectedProject]) -> bool {
    let (own, hosts) = (needs(draft), needs(host));
    let is_python = |needs: &Requirements| {
        needs.venv || needs.tools.iter().any(|it| it.installer == Installer::Pip)
    };
    // A tool that may fail to install must not break the host draft's checks.
    let fits = |tool: &ToolSpec| {
        hosts.tools.contains(tool)
            || tool.installer == Installer::Pip
                && hosts.tools.iter().all(|it| program_of(it) != program_of(tool))
    };
    draft.install_commands() == host.install_commands()
        && (draft.python == host.python || !own.venv)
        && is_python(&own) == is_python(&hosts)
        && own.requires.iter().all(|it| hosts.requires.contains(it))
        && own.requires.is_empty() == hosts.requires.is_empty()
        && own.tools.iter().all(fits)
        && draft.checks.iter().all(|it| it.role == CheckRole::Check)
        && draft.fallback_for == host.fallback_for
        && folder(draft, projects) == folder(host, projects)
}

fn needs(draft: &UnitDraft) -> Requirements {
    let mut needs = draft.base.clone();
    for candidate in &draft.checks {
        needs.add(candidate.needs.clone());
    }
    // A missing program should fail only its own check, unless the tests need it.
    if draft.runs_tests() {
        let tests = draft.checks.iter().filter(|it| it.check.runs_tests());
        needs.requires.clone_from(&draft.base.requires);
        push_new(&mut needs.requires, tests.flat_map(|it| it.needs.requires.clone()));
    }
    // A pinned version wins over an unpinned one.
    let pinned: Vec<_> = draft
        .offered
        .iter()
        .chain(&needs.tools)
        .filter(|it| it.unless_on_path.is_none())
        .cloned()
        .collect();
    let chosen = |tool: ToolSpec| {
        pinned.iter().find(|it| program_of(it) == program_of(&tool)).cloned().unwrap_or(tool)
    };
    let tools: Vec<_> = std::mem::take(&mut needs.tools).into_iter().map(chosen).collect();
    push_new(&mut needs.tools, tools);
    needs
}

pub(crate) fn finish(draft: UnitDraft, projects: &[DetectedProject]) -> BuildUnit {
    let needs = needs(&draft);
    let mut setup: Vec<SetupStep> = Vec::new();
    for mut next in needs.setup {
        if next.step.source.is_empty() {
            next.step.source.clone_from(&draft.source);
        }
        next.step.bash |= draft.bash;
        let is_same = |it: &&mut SetupStep| {
            (&it.step.command, &it.step.dir) == (&next.step.command, &next.step.dir)
                && (it.step.env == next.step.env || next.mode != SetupMode::WarmUp)
        };
        match setup.iter_mut().find(is_same) {
            Some(earlier) if next.mode == SetupMode::Install => earlier.mode = next.mode,
            Some(_) => {}
            None => setup.push(next),
        }
    }
    setup.sort_by_key(|it| it.mode == SetupMode::WarmUp);
    let python = needs.venv.then(|| PythonEnv {
        version: draft.python.clone(),
        with_pip: needs.pip,
        system_packages: draft.system_packages,
    });
    BuildUnit {
        dir: folder(&draft, projects),
        name: draft.name,
        independent_of: Vec::new(),
        fallback_for: draft.fallback_for,
        requires: needs.requires,
        python,
        tools: needs.tools,
        env: needs.env,
        files: needs.files,
        setup,
        checks: draft.checks.into_iter().map(|it| it.check).collect(),
    }
}
