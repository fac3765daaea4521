//! Puts the sources of a plan together, in their order of authority.

use crate::commands::{Context, Reading};
use crate::draft::Draft;
use crate::ecosystems::{self, Project};
use crate::installs::Installs;
use crate::repo::{Repo, join};
use crate::runners::pre_commit;
use crate::shell::follow;
use crate::text::push_new;
use crate::{
    BuildPlan, CheckKind, Files, HandWritten, LockFile, Machine, Step, ci_files, hand_written,
    independence, repeats, units,
};

pub fn learn(files: &dyn Files, settings: &HandWritten, machine: &Machine) -> BuildPlan {
    let repo = Repo::new(files, machine);
    let projects = ecosystems::projects(&repo);
    let installs =
        Installs { repo: &repo, projects: &projects, declared: ci_files::setup_steps(&repo) };
    let mut plan = BuildPlan { format: settings.format.clone(), ..BuildPlan::default() };
    let (mut drafts, mut hooks) = match &settings.checks {
        Some(lines) => (vec![hand_written::checks(lines, &installs)], Vec::new()),
        None => detect(&installs, &mut plan),
    };
    if settings.setup.is_some() {
        // All of them get the same setup, so what they would have installed no longer parts them.
        drafts.iter_mut().for_each(|draft| draft.base.setup.clear());
    }
    let mut drafts = units::merge(drafts, &projects);
    let own_units = drafts.len();
    drafts.append(&mut hooks);
    name_uniquely(&mut drafts);
    for project in &projects {
        add_lock_file(
            project,
            &mut drafts,
            own_units,
            &installs,
            &mut plan,
            settings.checks.is_none(),
        );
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

/// The drafts of CI and of the manifests, and those of pre-commit's hooks.
fn detect(installs: &Installs, plan: &mut BuildPlan) -> (Vec<Draft>, Vec<Draft>) {
    let mut keep = |mut drafts: Vec<Draft>| {
        for draft in &mut drafts {
            push_new(&mut plan.left_out, std::mem::take(&mut draft.left_out));
        }
        drafts.retain(|draft| !draft.checks.is_empty());
        drafts
    };
    let mut drafts = keep(repeats::remove(ci_files::jobs(installs.repo), installs.projects));
    drafts.iter_mut().for_each(|draft| installs.complete(draft, true));
    let drafts = drafts.into_iter().flat_map(units::split).collect();
    let mut drafts = units::merge(drafts, installs.projects);
    name_uniquely(&mut drafts);
    let hooks = keep(pre_commit::drafts(installs));
    let has_ci =
        drafts.iter().flat_map(|it| &it.checks).any(|it| it.check.kind != CheckKind::Build);
    for project in installs.projects {
        let own = from_manifest(project, &drafts, &hooks, has_ci, installs);
        drafts.extend(keep(own).into_iter().flat_map(units::split));
    }
    drafts.sort_by_key(|draft| !draft.runs_tests());
    (drafts, hooks)
}

fn from_manifest(
    project: &Project,
    earlier: &[Draft],
    hooks: &[Draft],
    has_ci: bool,
    installs: &Installs,
) -> Vec<Draft> {
    let tests_project = |draft: &&Draft| {
        let mut suites =
            draft.checks.iter().flat_map(|it| repeats::suites_of(it, installs.projects));
        suites.any(|it| it.ecosystem == project.ecosystem && it.dir == project.dir)
    };
    let draft = |name: &str, lines: &[String], env: &crate::Variables| {
        let mut context = Context::new(installs.repo, &project.dir);
        context.env = env.clone();
        let mut draft = Draft::new(name, name, &context);
        for line in lines {
            draft.add_script(line, "", &mut context.clone());
        }
        draft.remove_unused_preparations();
        draft
    };
    let mut drafts = Vec::new();
    if let Some((file, line)) =
        project.runner.as_ref().filter(|_| !earlier.iter().any(|it| tests_project(&it)))
    {
        let mut runner =
            draft(&join(&project.dir, file), std::slice::from_ref(line), &Default::default());
        runner.name += ": tox";
        installs.complete(&mut runner, false);
        drafts.push(runner);
    }
    let testing: Vec<_> = earlier.iter().chain(&drafts).filter(tests_project).collect();
    let mut own = draft(&project.manifest, &project.tests, &project.env);
    own.fallback_for = testing.iter().map(|it| it.name.clone()).collect();
    let mut lints =
        draft(&project.manifest, if has_ci { &[] } else { &project.lints }, &Default::default());
    let others = || hooks.iter().chain(&drafts).flat_map(|it| &it.checks);
    lints.checks.retain(|lint| {
        !others().any(|it| {
            it.check.kinds().any(|kind| kind == lint.check.kind)
                && lint.needs.packages.iter().any(|package| {
                    it.check.step.command.contains(&package.name)
                        || !it.check.step.command.contains("pre-commit")
                })
        })
    });
    if testing.is_empty() {
        own.checks.append(&mut lints.checks);
    }
    lints.name += ": lint";
    installs.complete(&mut own, false);
    installs.complete(&mut lints, false);
    let commands = |draft: &Draft| -> Vec<_> {
        draft.base.setup.iter().map(|it| it.step.command.clone()).collect()
    };
    let is_same = |other: &&Draft| {
        let has = |step: &Step| {
            other.checks.iter().any(|it| {
                (&it.check.step.command, &it.check.step.dir, &it.check.step.env)
                    == (&step.command, &step.dir, &step.env)
            })
        };
        commands(other) == commands(&own) && own.checks.iter().all(|it| has(&it.check.step))
    };
    if !testing.iter().any(is_same) {
        drafts.push(own);
    }
    drafts.push(lints);
    drafts
}

fn name_uniquely(drafts: &mut [Draft]) {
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

/// Gives a committed lock file its update command, and its check if no other unit has one.
fn add_lock_file(
    project: &Project,
    drafts: &mut [Draft],
    own_units: usize,
    installs: &Installs,
    plan: &mut BuildPlan,
    with_check: bool,
) {
    let Some(lock) = &project.lock else { return };
    let is_checked = drafts.iter().flat_map(|it| &it.checks).any(|it| {
        it.check.kind == CheckKind::Lock
            && it.check.step.dir == project.dir
            && it.check.step.command.contains(lock.update.split(' ').next().unwrap_or_default())
    });
    let uses_project = |draft: &Draft| {
        let mut suites =
            draft.checks.iter().flat_map(|it| repeats::suites_of(it, installs.projects));
        suites.any(|it| it.ecosystem == project.ecosystem && it.dir == project.dir)
            || draft.installed.contains(&(project.ecosystem, project.dir.clone()))
    };
    let Some(draft) = drafts[..own_units].iter_mut().find(|it| uses_project(it)) else { return };
    let mut context = Context::new(installs.repo, &project.dir);
    let source = join(&project.dir, &lock.paths[0]);
    let Reading { needs, .. } = follow(&lock.tool, &context);
    push_new(&mut draft.base.tools, needs.tools);
    if let Some(check) = lock.check.as_ref().filter(|_| with_check && !is_checked) {
        let own_source = std::mem::replace(&mut draft.source, source.clone());
        draft.add_script(check, "", &mut context);
        draft.source = own_source;
    }
    plan.lock_files.push(LockFile {
        paths: lock.paths.iter().map(|name| join(&project.dir, name)).collect(),
        manifests: lock.manifests.clone(),
        unit: draft.name.clone(),
        update: Step {
            command: lock.update.clone(),
            dir: project.dir.clone(),
            source,
            ..Step::default()
        },
    });
}
