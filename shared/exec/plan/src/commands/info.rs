//! The result of classifying a command: what it does, and what it needs.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::{Context, refusals};
use crate::ecosystems::Ecosystem;
use crate::text::{kind_of_name, names_non_check, names_publishing, push_new};
use crate::{CheckKind, Installer, LinterCall, SetupMode, SetupStep, StepEnv, ToolSpec};

/// What a command does. The default describes a no-op, such as `echo`.
#[derive(Clone, Debug, Default)]
pub(crate) struct CommandInfo {
    /// The command for the plan, which may differ from what was written.
    pub command: String,
    pub kinds: Vec<CheckKind>,
    pub refusal: Option<CommandRefusal>,
    /// The kinds of project whose dependencies it installs. The steps are in `needs`.
    pub installs: Vec<Ecosystem>,
    /// It changes files that a later command may use.
    pub prepares: bool,
    /// It runs a program that is not known.
    pub is_unknown: bool,
    /// It runs a formatter that rewrites files.
    pub rewrites: bool,
    pub calls_pre_commit: bool,
    /// The tests that it runs.
    pub suites: Vec<TestSelection>,
    /// The commands that apply formatting, as (folder, command).
    pub fixes: Vec<(String, String)>,
    pub linters: Vec<LinterCall>,
    /// Variables for the check only, not for its setup.
    pub env: StepEnv,
    pub needs: Requirements,
}

/// Why a command is not run.
#[derive(Clone, Debug)]
pub(crate) struct CommandRefusal {
    pub reason: String,
    /// Whether it also rules out a script that contains checks.
    pub is_strict: bool,
}

/// Identifies a set of tests. Commands with equal selections run the same tests.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TestSelection {
    pub ecosystem: Ecosystem,
    pub dir: String,
    /// The options that choose among the project's tests.
    pub selection: String,
}

/// What must be installed or set up before a command can run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Requirements {
    pub setup: Vec<SetupStep>,
    pub tools: Vec<ToolSpec>,
    pub requires: Vec<String>,
    pub venv: bool,
    pub pip: bool,
    /// The projects, by kind and folder, that some other step must have installed.
    pub projects: Vec<(Ecosystem, String)>,
    /// Python packages that some other step must have installed.
    pub packages: Vec<PythonPackage>,
    pub files: BTreeMap<String, String>,
    /// Variables for the whole unit.
    pub env: StepEnv,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PythonPackage {
    pub name: String,
    pub program: String,
    /// Whether it works from outside the project's environment.
    pub stands_alone: bool,
}

impl Requirements {
    pub fn add(&mut self, other: Self) {
        push_new(&mut self.setup, other.setup);
        push_new(&mut self.tools, other.tools);
        push_new(&mut self.requires, other.requires);
        push_new(&mut self.projects, other.projects);
        push_new(&mut self.packages, other.packages);
        self.venv |= other.venv;
        self.pip |= other.pip;
        self.files.extend(other.files);
        self.env.extend(other.env);
    }

    /// Makes the steps that must succeed into ones that may fail.
    pub fn make_optional(&mut self) {
        for setup in self.setup.iter_mut().filter(|setup| setup.mode == SetupMode::Install) {
            setup.mode = SetupMode::Prefetch;
        }
    }
}

impl ToolSpec {
    /// Any version of one package, whose program has the given name.
    pub(crate) fn any(installer: Installer, package: &str, program: &str) -> Self {
        let (packages, unless_on_path) = (vec![package.to_owned()], Some(program.to_owned()));
        Self { installer, packages, unless_on_path }
    }

    pub(crate) fn exactly(installer: Installer, packages: Vec<String>) -> Self {
        Self { installer, packages, unless_on_path: None }
    }
}

/// A command that cannot run here. A script that also contains checks still runs.
pub(crate) fn cannot_run(reason: impl Into<String>) -> CommandInfo {
    let refusal = Some(CommandRefusal { reason: reason.into(), is_strict: false });
    CommandInfo { refusal, ..CommandInfo::default() }
}

/// A command that must not run, even within a script.
pub(crate) fn forbidden(reason: &str) -> CommandInfo {
    let refusal = Some(CommandRefusal { reason: reason.into(), is_strict: true });
    CommandInfo { refusal, ..CommandInfo::default() }
}

impl CommandInfo {
    pub fn check(kind: CheckKind) -> Self {
        Self { kinds: vec![kind], ..Self::default() }
    }

    pub fn tests(ecosystem: Ecosystem, context: &Context, selection: &str) -> Self {
        let suite =
            TestSelection { ecosystem, dir: context.dir.clone(), selection: selection.to_owned() };
        Self { suites: vec![suite], ..Self::check(CheckKind::Test) }
    }

    pub fn install(ecosystem: Ecosystem, command: impl Display, context: &Context) -> Self {
        let info = Self { installs: vec![ecosystem], ..Self::default() };
        info.with_setup(context.setup(command, SetupMode::Install))
    }

    pub fn unknown() -> Self {
        Self { is_unknown: true, ..Self::default() }
    }

    pub fn preparation() -> Self {
        Self { prepares: true, ..Self::default() }
    }

    pub fn run_as(mut self, command: impl Display) -> Self {
        self.command = command.to_string();
        self
    }

    pub fn with_setup(mut self, setup: SetupStep) -> Self {
        push_new(&mut self.needs.setup, [setup]);
        self
    }

    /// Like [`Self::with_setup`], but puts the step before the existing ones.
    pub fn with_setup_first(mut self, setup: SetupStep) -> Self {
        self.needs.setup.retain(|other| *other != setup);
        self.needs.setup.insert(0, setup);
        self
    }

    pub fn with_tool(mut self, tool: ToolSpec) -> Self {
        push_new(&mut self.needs.tools, [tool]);
        self
    }

    pub fn with_package(mut self, name: &str, program: &str, stands_alone: bool) -> Self {
        let (name, program) = (name.to_owned(), program.to_owned());
        self.needs.packages.push(PythonPackage { name, program, stands_alone });
        self
    }

    pub fn requiring(mut self, program: &str) -> Self {
        push_new(&mut self.needs.requires, [program.to_owned()]);
        self
    }

    pub fn in_project(mut self, ecosystem: Ecosystem, context: &Context) -> Self {
        push_new(&mut self.needs.projects, [(ecosystem, context.dir.clone())]);
        self
    }

    pub fn with_venv(mut self) -> Self {
        self.needs.venv = true;
        self
    }

    /// Drops the Python requirements, for a command whose runner installs them itself.
    pub fn self_contained(mut self) -> Self {
        self.needs.packages.clear();
        self.needs.projects.retain(|(ecosystem, _)| *ecosystem != Ecosystem::Python);
        self
    }

    /// Classifies by a target's or script's name, where its commands were inconclusive.
    pub fn classify_as(mut self, name: &str) -> Self {
        if names_publishing(name) && !self.verifies() {
            return forbidden(refusals::PUBLISHES);
        }
        if names_non_check(name) {
            self.kinds.clear();
            self.merge(cannot_run(refusals::VERIFIES_NOTHING));
            return self;
        }
        let is_open = self.is_unknown || self.is_noop() || self.kinds == [CheckKind::Build];
        let is_vague =
            self.kinds.iter().all(|it| matches!(it, CheckKind::Build | CheckKind::Other));
        if is_open && is_vague && self.refusal.is_none() && !self.calls_pre_commit {
            self.kinds.extend(kind_of_name(name).filter(|kind| !self.kinds.contains(kind)));
        }
        self
    }

    pub fn add_kind(&mut self, kind: CheckKind) {
        push_new(&mut self.kinds, [kind]);
    }

    pub fn verifies(&self) -> bool {
        self.kinds.iter().any(|kind| *kind != CheckKind::Build)
    }

    pub fn is_noop(&self) -> bool {
        self.kinds.is_empty()
            && self.installs.is_empty()
            && self.refusal.is_none()
            && !(self.prepares || self.is_unknown || self.calls_pre_commit)
    }

    pub fn ignore_failure(&mut self) {
        self.needs.make_optional();
        if !self.kinds.is_empty() || self.is_unknown {
            self.merge(cannot_run(refusals::MAY_FAIL));
        }
        (self.is_unknown, self.rewrites) = (false, false);
        self.kinds.clear();
        self.suites.clear();
        self.linters.clear();
        self.fixes.clear();
    }

    /// Turns a script that only formats into a check, which fails if any file changes.
    pub fn check_formatter_by_diff(&mut self, context: &Context) {
        if self.rewrites && !context.is_verbatim && self.kinds == [CheckKind::Format] {
            self.fixes = vec![(context.dir.clone(), self.command.clone())];
            self.command += " && git diff --exit-code";
        }
    }

    /// Adds what another command of the same script does.
    pub fn merge(&mut self, other: Self) {
        if self.refusal.as_ref().is_none_or(|own| !own.is_strict)
            && other.refusal.as_ref().is_some_and(|it| it.is_strict || self.refusal.is_none())
        {
            self.refusal = other.refusal;
        }
        push_new(&mut self.kinds, other.kinds);
        push_new(&mut self.installs, other.installs);
        push_new(&mut self.suites, other.suites);
        push_new(&mut self.fixes, other.fixes);
        push_new(&mut self.linters, other.linters);
        self.prepares |= other.prepares;
        self.is_unknown |= other.is_unknown;
        self.rewrites |= other.rewrites;
        self.calls_pre_commit |= other.calls_pre_commit;
        self.env.extend(other.env);
        self.needs.add(other.needs);
    }

    pub fn sum(infos: impl IntoIterator<Item = Self>) -> Self {
        let mut sum = Self::default();
        for info in infos {
            sum.merge(info);
        }
        sum
    }
}
