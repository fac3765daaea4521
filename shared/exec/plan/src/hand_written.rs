//! The `setup` and `checks` commands from the repository's settings. They are never rewritten.

use hedgerow_formats::pattern;

use crate::commands::{CommandInfo, Context};
use crate::draft::{CheckRole, DraftCheck, UnitDraft};
use crate::ecosystems::{DetectedProject, Ecosystem};
use crate::installs::{InstallPlanner, program_of};
use crate::shell::follow;
use crate::text::quote;
use crate::{BuildUnit, Check, CheckKind, PythonEnv, ROOT, SetupMode, SetupStep, ShellStep};

const SOURCE: &str = "hedgerow.toml";

fn step(line: &str) -> ShellStep {
    ShellStep {
        command: line.to_owned(),
        dir: ROOT.to_owned(),
        source: SOURCE.to_owned(),
        ..ShellStep::default()
    }
}

pub(crate) fn checks(lines: &[String], installs: &InstallPlanner) -> UnitDraft {
    let context = Context::new(installs.repo, ROOT);
    let mut draft = UnitDraft::new(SOURCE, SOURCE, &context);
    for line in lines {
        let mut info = follow(line, &context);
        if info.calls_pre_commit {
            info.add_kind(CheckKind::Lint);
        }
        let mut check = Check::of_kinds(step(line), &info.kinds);
        (check.hand_written, check.linters) = (true, info.linters);
        check.step.env = info.env;
        info.needs.requires.clear();
        // Downloads are optional: a failed one fails only the check that needs it.
        info.needs.make_optional();
        draft.checks.push(DraftCheck {
            check,
            needs: info.needs,
            suites: info.suites,
            role: CheckRole::Check,
        });
    }
    // A script can use anything, so whatever has a manifest at the root is installed.
    for project in installs.projects.iter().filter(|it| it.dir == ROOT && it.is_declared) {
        installs.add_project(&mut draft, project);
    }
    installs.complete(&mut draft, false);
    draft.base.requires.clear();
    let has_packages = draft.checks.iter().any(|it| !it.needs.setup.is_empty());
    if !installs.projects.iter().any(|it| it.ecosystem == Ecosystem::Python && it.is_declared) {
        draft.system_packages = true;
        let calls_python = lines.iter().any(|line| pattern!(r"\bpython\b").is_match(line));
        if !has_packages && !calls_python && draft.base.setup.is_empty() {
            draft.base.venv = false;
            draft.checks.iter_mut().for_each(|it| it.needs.venv = false);
        }
    }
    draft
}

/// Replaces the detected setup with `lines`. Tools and warm-up steps are kept.
pub(crate) fn replace_setup(unit: &mut BuildUnit, lines: &[String], installs: &InstallPlanner) {
    let context = Context::new(installs.repo, ROOT);
    let infos: Vec<_> = lines.iter().map(|line| follow(line, &context)).collect();
    let own = lines.iter().zip(&infos).map(|(line, info)| {
        let mode = if only_installs(info) { SetupMode::Install } else { SetupMode::EachCommit };
        SetupStep { step: step(line), mode, fetch: fetch(info) }
    });
    let mut setup: Vec<_> = own.collect();
    // Lines after one that runs for each commit may depend on it, so they run each time too.
    let first_again = setup.iter().position(|it| it.mode == SetupMode::EachCommit);
    for later in &mut setup[first_again.unwrap_or(lines.len())..] {
        later.mode = SetupMode::EachCommit;
    }
    setup.extend(
        unit.setup.drain(..).filter(|it| it.mode == SetupMode::WarmUp && !lines.is_empty()),
    );
    unit.setup = setup;
    let needs = CommandInfo::sum(infos).needs;
    let is_python = |it: &DetectedProject| {
        it.ecosystem == Ecosystem::Python && it.dir == ROOT && it.is_declared
    };
    if lines.is_empty() {
        // With no setup, the checks must use the machine's own programs and packages.
        unit.python =
            unit.python.take().map(|it| PythonEnv { with_pip: false, system_packages: true, ..it });
        unit.tools.clear();
    } else if needs.pip
        || unit.python.as_ref().is_some_and(|it| !it.system_packages)
        || installs.projects.iter().any(is_python)
        || needs.venv && !needs.setup.is_empty()
    {
        let version = unit.python.take().map_or(context.python, |it| it.version);
        unit.python = Some(PythonEnv { version, with_pip: true, system_packages: false });
    }
    for tool in needs.tools {
        if !unit.tools.iter().any(|it| program_of(it) == program_of(&tool)) {
            unit.tools.push(tool);
        }
    }
    unit.env.extend(needs.env);
}

/// The download-only form of a setup line. `None` unless all its downloads are known.
fn fetch(info: &CommandInfo) -> Option<String> {
    let each = info.needs.setup.iter().map(|setup| {
        let env = setup.step.env.iter();
        let env = env.map(|(name, value)| format!("export {name}={} && ", quote(value)));
        let (env, dir) = (String::from_iter(env), quote(&setup.step.dir));
        Some(format!("({env}cd {dir} && {})", setup.fetch.as_ref()?))
    });
    let is_known = !info.installs.is_empty()
        && !info.needs.setup.is_empty()
        && info.refusal.is_none()
        && !info.is_unknown;
    Some(each.collect::<Option<Vec<_>>>().filter(|_| is_known)?.join(" && "))
}

fn only_installs(info: &CommandInfo) -> bool {
    !info.installs.is_empty()
        && info.kinds.is_empty()
        && info.refusal.is_none()
        && !(info.prepares || info.is_unknown)
}
