//! A build unit under construction: the commands of one CI job or project, sorted by purpose.

use std::collections::BTreeSet;

use hedgerow_formats::{pattern, single_spaced};

use crate::commands::{
    CommandInfo, Context, Requirements, TestSelection, WHEELS, refusals, step_variables,
};
use crate::ecosystems::Ecosystem;
use crate::repo::{ancestors, is_outside};
use crate::shell::{ScriptCommand, walk};
use crate::text::{SECRET, UNKNOWN, kind_of_name, push_new, quote};
use crate::{Check, CheckKind, ROOT, SetupMode, ShellStep, SkippedStep, ToolSpec};

#[derive(Clone, Debug, Default)]
pub(crate) struct UnitDraft {
    pub name: String,
    /// Where the commands were found, for display. It is copied to each step.
    pub source: String,
    pub python: Option<String>,
    pub bash: bool,
    /// The requirements of the install commands. Each check keeps its own requirements.
    pub base: Requirements,
    pub installed: Vec<(Ecosystem, String)>,
    /// Tools that it installs. Each is kept if a check uses it.
    pub offered: Vec<ToolSpec>,
    pub checks: Vec<DraftCheck>,
    pub left_out: Vec<SkippedStep>,
    /// Higher for a job that is less likely to be the project's main one.
    pub penalty: usize,
    /// A secondary matrix row, which adds only the checks that the main row lacks.
    pub is_variant: bool,
    /// The CI steps whose conditions were true, as they were written.
    pub reached: BTreeSet<String>,
    /// CI's `paths` filters.
    pub watched: Vec<String>,
    pub fallback_for: Vec<String>,
    pub system_packages: bool,
    /// What each install added to `base`.
    installers: Vec<(Ecosystem, Requirements)>,
    changed_versions: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct DraftCheck {
    pub check: Check,
    pub needs: Requirements,
    pub suites: Vec<TestSelection>,
    pub role: CheckRole,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum CheckRole {
    Check,
    /// It creates files, and is kept only if a check follows.
    Preparation,
    /// It may create files, and is kept only if tests follow.
    Unknown,
}

impl UnitDraft {
    pub fn new(name: &str, source: &str, context: &Context) -> Self {
        let (name, source) = (name.to_owned(), source.to_owned());
        Self { name, source, python: context.python.clone(), ..Self::default() }
    }

    pub fn runs_tests(&self) -> bool {
        self.checks.iter().any(|it| it.check.runs_tests())
    }

    pub fn install_commands(&self) -> Vec<(&str, &str)> {
        self.base.setup.iter().map(|it| (it.step.dir.as_str(), it.step.command.as_str())).collect()
    }

    pub fn leave_out(&mut self, command: &str, reason: &str) {
        let (command, reason) = (summary(command), reason.to_owned());
        push_new(
            &mut self.left_out,
            [SkippedStep { command, source: self.source.clone(), reason }],
        );
    }

    /// Removes each check for which there is a reason. An empty reason is not listed.
    pub fn remove_checks(&mut self, mut reason: impl FnMut(usize, &DraftCheck) -> Option<String>) {
        for (index, candidate) in std::mem::take(&mut self.checks).into_iter().enumerate() {
            match reason(index, &candidate) {
                None => self.checks.push(candidate),
                Some(reason) if reason.is_empty() || self.is_variant => {}
                Some(reason) => self.leave_out(&candidate.check.step.command, &reason),
            }
        }
    }

    /// `title` is the step's name, which can say what an unknown program is for.
    pub fn add_script(&mut self, script: &str, title: &str, context: &mut Context) {
        for found in walk(script, context) {
            self.add(found, title, context);
        }
    }

    fn add(&mut self, mut found: ScriptCommand, title: &str, context: &Context) {
        let info = &mut found.info;
        if info.is_noop() {
            push_new(&mut self.offered, std::mem::take(&mut info.needs.tools));
            self.base.venv |= info.needs.venv;
            return;
        }
        let only_installs = info.kinds.is_empty() && !info.installs.is_empty();
        let refusal = info.refusal.take();
        let refusal = refusal.filter(|it| it.is_strict || !info.verifies());
        let is_one_of_several = pattern!(r"\b(tox -e|nox -s|^make) ").is_match(&info.command);
        let shown = if is_one_of_several { &info.command } else { &found.text };
        match refusal {
            Some(refusal) if refusal.is_strict || !only_installs => {
                self.changed_versions |= refusal.reason == refusals::CHANGES_VERSIONS;
                let is_obstacle =
                    [refusals::CHANGES_VERSIONS, refusals::CONTAINERS, refusals::NETWORK];
                self.penalty += 3 * usize::from(
                    !self.runs_tests() && is_obstacle.contains(&refusal.reason.as_str()),
                );
                self.leave_out(shown, &refusal.reason);
            }
            _ if is_outside(&found.dir) => self.leave_out(shown, "it runs outside the checkout"),
            _ if !context.repo.is_dir(&found.dir)
                && (self.checks.is_empty() || found.dir.contains('*')) =>
            {
                self.leave_out(shown, "its folder is not in the repository");
            }
            _ if info.calls_pre_commit && !info.verifies() => {
                self.leave_out(shown, "pre-commit's hooks are checks of their own");
            }
            refusal if only_installs => {
                // The unknown part may be needed, so run the whole script as an optional step too.
                if info.is_unknown && refusal.is_none() {
                    let mut place = context.clone();
                    (place.dir, place.env) = (found.dir.clone(), found.env.clone());
                    self.base.setup.push(place.setup(&info.command, SetupMode::Prefetch));
                }
                self.install(&found.dir, found.info);
            }
            _ if self.changed_versions && !info.verifies() => {
                self.leave_out(shown, "it is meant for other versions of the dependencies");
            }
            _ => self.add_check(found, title, context),
        }
    }

    pub fn install(&mut self, dir: &str, mut info: CommandInfo) {
        push_new(&mut self.installed, info.installs.iter().map(|it| (*it, dir.to_owned())));
        // The downloaded wheels are needed only by a script that reinstalls during a check.
        info.needs.setup.retain(|it| !it.step.command.contains(WHEELS));
        for ecosystem in &info.installs {
            self.installers.push((*ecosystem, info.needs.clone()));
        }
        info.needs.projects.clear();
        info.needs.packages.clear();
        self.base.add(info.needs);
    }

    fn add_check(&mut self, found: ScriptCommand, title: &str, context: &Context) {
        let ScriptCommand { mut info, dir, env, preamble, .. } = found;
        if info.is_unknown && info.kinds.is_empty() {
            info.kinds.extend(kind_of_name(title).filter(|it| *it != CheckKind::Build));
        }
        let role = match (info.kinds.is_empty(), info.is_unknown) {
            (false, _) => CheckRole::Check,
            (true, true) => CheckRole::Unknown,
            (true, false) => CheckRole::Preparation,
        };
        push_new(&mut self.installed, info.installs.iter().map(|it| (*it, dir.clone())));
        // A folder that an earlier step creates does not exist yet, so start above it and `cd`.
        let start = ancestors(&dir).find(|it| context.repo.is_dir(it)).unwrap_or(ROOT);
        let enter = |target: &str| match target == start {
            true => String::new(),
            false => format!("cd \"$GITHUB_WORKSPACE\"/{} && ", quote(target)),
        };
        let fixes: Vec<_> = info
            .fixes
            .iter()
            .map(|(dir, fix)| match enter(dir) {
                enter if enter.is_empty() => fix.clone(),
                enter => format!("({enter}{fix})"),
            })
            .collect();
        let mut env = step_variables(&env);
        env.append(&mut info.env);
        let step = ShellStep {
            command: format!("{}{preamble}{}", enter(&dir), info.command),
            dir: start.to_owned(),
            env,
            bash: self.bash,
            source: self.source.clone(),
        };
        let mut check = Check::of_kinds(step, &info.kinds);
        if role != CheckRole::Check {
            check.kind = CheckKind::Build;
        }
        check.fix = (!fixes.is_empty()).then(|| format!("{preamble}{}", fixes.join(" && ")));
        check.linters = info.linters;
        if !check.runs_tests() {
            info.needs.make_optional();
        }
        self.checks.push(DraftCheck { check, needs: info.needs, suites: info.suites, role });
    }

    /// An install for another language, such as npm's for the documentation, must not stop the tests.
    pub fn relax_other_installs(&mut self) {
        let tested: Vec<_> =
            self.checks.iter().flat_map(|it| &it.suites).map(|it| it.ecosystem).collect();
        if tested.is_empty() || tested.contains(&Ecosystem::Make) {
            return;
        }
        let (used, others): (Vec<_>, Vec<_>) =
            self.installers.iter().partition(|it| tested.contains(&it.0));
        let has = |list: &[&(Ecosystem, Requirements)], step: &ShellStep| {
            list.iter().flat_map(|it| &it.1.setup).any(|it| it.step == *step)
        };
        for setup in &mut self.base.setup {
            if setup.mode == SetupMode::Install
                && has(&others, &setup.step)
                && !has(&used, &setup.step)
            {
                setup.mode = SetupMode::Prefetch;
            }
        }
        self.base.requires.retain(|name| !others.iter().any(|it| it.1.requires.contains(name)));
    }

    /// Removes preparation steps that no check follows.
    pub fn remove_unused_preparations(&mut self) {
        let last_check = self.checks.iter().rposition(|it| it.role == CheckRole::Check);
        let last_test = self.checks.iter().rposition(|it| it.check.runs_tests());
        self.remove_checks(|index, candidate| match candidate.role {
            CheckRole::Preparation if last_check < Some(index) => Some(String::new()),
            CheckRole::Unknown if last_test < Some(index) => {
                Some(refusals::VERIFIES_NOTHING.to_owned())
            }
            _ => None,
        });
    }
}

impl Check {
    /// The kind that sorts first becomes the check's main kind.
    pub(crate) fn of_kinds(step: ShellStep, kinds: &[CheckKind]) -> Self {
        let mut also = kinds.to_vec();
        also.sort_unstable();
        also.dedup();
        if also.first().is_some_and(|first| *first < CheckKind::Build) {
            also.retain(|kind| *kind < CheckKind::Build);
        } else if also.len() > 1 {
            also.remove(0);
        }
        let kind = if also.is_empty() { CheckKind::Other } else { also.remove(0) };
        Self { step, kind, also, ..Self::default() }
    }
}

/// The command on one line, shortened for display.
fn summary(command: &str) -> String {
    const MAX_CHARS: usize = 160;
    let command = command.replace(SECRET, "***").replace(UNKNOWN, "…");
    let line = single_spaced(&command.replace("\\\n", " "));
    match line.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}
