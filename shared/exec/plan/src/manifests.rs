//! The drafts that come from a project's manifests, in addition to CI's or instead of them.

use crate::commands::Context;
use crate::draft::{DraftCheck, UnitDraft};
use crate::duplicates::suites_of;
use crate::ecosystems::DetectedProject;
use crate::installs::InstallPlanner;
use crate::repo::join;
use crate::shell::follow;
use crate::text::push_new;
use crate::{Check, CheckKind, LockFile, ShellStep, StepEnv};

/// `earlier` are the drafts so far, and `hooks` those of pre-commit.
pub(crate) fn drafts(
    project: &DetectedProject,
    earlier: &[UnitDraft],
    hooks: &[UnitDraft],
    has_ci: bool,
    installs: &InstallPlanner,
) -> Vec<UnitDraft> {
    let draft = |name: &str, lines: &[String], env: &StepEnv| {
        let mut context = Context::new(installs.repo, &project.dir);
        context.env = env.clone();
        let mut draft = UnitDraft::new(name, name, &context);
        for line in lines {
            draft.add_script(line, "", &mut context.clone());
        }
        draft.remove_unused_preparations();
        draft
    };
    let tests_project = |draft: &&UnitDraft| tests(draft, project, installs);
    let mut drafts = Vec::new();
    if let Some((file, line)) = &project.runner
        && earlier.iter().find(tests_project).is_none()
    {
        let path = join(&project.dir, file);
        let mut runner = draft(&path, std::slice::from_ref(line), &StepEnv::new());
        runner.name += ": tox";
        installs.complete(&mut runner, false);
        drafts.push(runner);
    }
    let testing: Vec<_> = earlier.iter().chain(&drafts).filter(tests_project).collect();
    let mut own = draft(&project.manifest, &project.tests, &project.env);
    own.fallback_for = testing.iter().map(|it| it.name.clone()).collect();

    let lines = if has_ci { &[][..] } else { &project.lints };
    let mut lints = draft(&project.manifest, lines, &StepEnv::new());
    lints.name += ": lint";
    let others: Vec<_> = hooks.iter().chain(&drafts).flat_map(|it| &it.checks).collect();
    lints.checks.retain(|lint| !others.iter().any(|other| covers(&other.check, lint)));
    if testing.is_empty() {
        own.checks.append(&mut lints.checks);
    }
    installs.complete(&mut own, false);
    installs.complete(&mut lints, false);
    if !testing.iter().any(|other| duplicates(&own, other)) {
        drafts.push(own);
    }
    drafts.push(lints);
    drafts
}

fn tests(draft: &UnitDraft, project: &DetectedProject, installs: &InstallPlanner) -> bool {
    let mut suites = draft.checks.iter().flat_map(|it| suites_of(it, installs.projects));
    suites.any(|it| it.ecosystem == project.ecosystem && it.dir == project.dir)
}

/// Whether a hook or a tox environment already does a Python linter's work.
fn covers(other: &Check, lint: &DraftCheck) -> bool {
    let command = &other.step.command;
    let is_hook = command.starts_with("pre-commit");
    other.kinds().any(|kind| kind == lint.check.kind)
        && lint.needs.packages.iter().any(|package| !is_hook || command.contains(&package.name))
}

fn duplicates(own: &UnitDraft, other: &UnitDraft) -> bool {
    let has = |step: &ShellStep| {
        let mut steps = other.checks.iter().map(|it| &it.check.step);
        steps.any(|it| it.command == step.command && it.dir == step.dir && it.env == step.env)
    };
    own.install_commands() == other.install_commands()
        && own.checks.iter().all(|it| has(&it.check.step))
}

fn first_user<'d>(
    project: &DetectedProject,
    drafts: &'d mut [UnitDraft],
    installs: &InstallPlanner,
) -> Option<&'d mut UnitDraft> {
    let key = (project.ecosystem, project.dir.clone());
    drafts.iter_mut().find(|it| tests(it, project, installs) || it.installed.contains(&key))
}

/// Adds a lock file check to one of the first `own` drafts, unless a draft already has one.
pub(crate) fn add_lock_check(
    project: &DetectedProject,
    drafts: &mut [UnitDraft],
    own: usize,
    installs: &InstallPlanner,
) {
    let Some(lock) = &project.lock else { return };
    let Some(command) = &lock.check else { return };
    let manager = command.split(' ').next().unwrap_or_default();
    let is_checked = drafts.iter().flat_map(|it| &it.checks).any(|DraftCheck { check, .. }| {
        check.kind == CheckKind::Lock
            && check.step.dir == project.dir
            && check.step.command.contains(manager)
    });
    if !is_checked && let Some(draft) = first_user(project, &mut drafts[..own], installs) {
        let source = std::mem::replace(&mut draft.source, join(&project.dir, &lock.paths[0]));
        draft.add_script(command, "", &mut Context::new(installs.repo, &project.dir));
        draft.source = source;
    }
}

/// How a committed lock file is updated. The draft that it names gets the package manager.
pub(crate) fn lock_file(
    project: &DetectedProject,
    drafts: &mut [UnitDraft],
    installs: &InstallPlanner,
) -> Option<LockFile> {
    let lock = project.lock.as_ref()?;
    let draft = first_user(project, drafts, installs)?;
    let command = lock.check.as_ref().unwrap_or(&lock.update);
    let needs = follow(command, &Context::new(installs.repo, &project.dir)).needs;
    push_new(&mut draft.base.tools, needs.tools);
    let paths: Vec<_> = lock.paths.iter().map(|name| join(&project.dir, name)).collect();
    let (command, dir, source) = (lock.update.clone(), project.dir.clone(), paths[0].clone());
    Some(LockFile {
        paths,
        manifests: lock.manifests.clone(),
        unit: draft.name.clone(),
        update: ShellStep { command, dir, source, ..ShellStep::default() },
    })
}
