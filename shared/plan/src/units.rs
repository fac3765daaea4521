//! Turns drafts into units, and joins those that have the same environment.

use crate::commands::Needs;
use crate::draft::{Candidate, Draft, Role};
use crate::ecosystems::{Project, owner};
use crate::installs::program_of;
use crate::repo::{ancestors, is_within};
use crate::text::push_new;
use crate::{CheckKind, Installer, PythonEnv, ROOT, SetupMode, SetupStep, Tool, Unit};

/// The folder of the project that a draft checks, or the one above them if there are several.
pub(crate) fn folder(draft: &Draft, projects: &[Project]) -> String {
    let mut dirs = Vec::new();
    for candidate in draft.checks.iter().filter(|it| it.role == Role::Check) {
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
pub(crate) fn split(mut draft: Draft) -> Vec<Draft> {
    let is_compiled = |tool: &Tool| matches!(tool.installer, Installer::Go | Installer::Cargo);
    let is_apart = |it: &mut Candidate| {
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
pub(crate) fn merge(drafts: Vec<Draft>, projects: &[Project]) -> Vec<Draft> {
    let mut merged: Vec<Draft> = Vec::new();
    for mut draft in drafts {
        let is_alike = |other: &&mut Draft| {
            let (own, others) = (needs(&draft), needs(other));
            let commands = |draft: &Draft| -> Vec<_> {
                draft
                    .base
                    .setup
                    .iter()
                    .map(|it| (it.step.dir.clone(), it.step.command.clone()))
                    .collect()
            };
            let conflicts = |tool: &Tool| {
                others.tools.iter().any(|it| program_of(it) == program_of(tool) && it != tool)
            };
            let is_python = |needs: &Needs| {
                needs.venv || needs.tools.iter().any(|it| it.installer == Installer::Pip)
            };
            commands(&draft) == commands(other)
                && (draft.python == other.python || !own.venv)
                && is_python(&own) == is_python(&others)
                && own.requires.iter().all(|it| others.requires.contains(it))
                && own.requires.is_empty() == others.requires.is_empty()
                && !own.tools.iter().any(conflicts)
                // A tool that cannot be installed must not take the tests with it.
                && own.tools.iter().all(|it| it.installer == Installer::Pip || others.tools.contains(it))
                && draft.checks.iter().all(|it| it.role == Role::Check)
                && draft.fallback_for == other.fallback_for
                && folder(&draft, projects) == folder(other, projects)
        };
        match merged.iter_mut().find(is_alike) {
            Some(other) => {
                for mut candidate in draft.checks {
                    if other.checks.iter().any(|it| it.check.step == candidate.check.step) {
                        continue;
                    }
                    candidate.needs.make_optional();
                    candidate
                        .needs
                        .setup
                        .iter_mut()
                        .filter(|it| it.step.source.is_empty())
                        .for_each(|it| it.step.source.clone_from(&draft.source));
                    other.checks.push(candidate);
                }
                other.watched.append(&mut draft.watched);
            }
            None => merged.push(draft),
        }
    }
    merged
}

fn needs(draft: &Draft) -> Needs {
    let mut needs = draft.base.clone();
    for candidate in &draft.checks {
        needs.add(candidate.needs.clone());
    }
    // A missing program should cost only its own check, unless the tests need it.
    if draft.runs_tests() {
        let tests = draft.checks.iter().filter(|it| it.check.runs_tests());
        needs.requires.clone_from(&draft.base.requires);
        push_new(&mut needs.requires, tests.flat_map(|it| it.needs.requires.clone()));
    }
    // A version that the project names wins over any version.
    let pinned: Vec<_> = draft
        .offered
        .iter()
        .chain(&needs.tools)
        .filter(|it| it.unless_on_path.is_none())
        .cloned()
        .collect();
    let chosen = |tool: Tool| {
        pinned.iter().find(|it| program_of(it) == program_of(&tool)).cloned().unwrap_or(tool)
    };
    let tools: Vec<_> = std::mem::take(&mut needs.tools).into_iter().map(chosen).collect();
    push_new(&mut needs.tools, tools);
    needs
}

pub(crate) fn finish(draft: Draft, projects: &[Project]) -> Unit {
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
    Unit {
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
