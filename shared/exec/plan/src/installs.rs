//! Adds the installs that a draft's checks need and that its own steps lack.

use hedgerow_formats::{file_name, pattern};

use crate::commands::{
    CommandInfo, Context, PythonPackage, Requirements, package_name, python_tool,
};
use crate::draft::UnitDraft;
use crate::ecosystems::{DetectedProject, Ecosystem, owner, pinned_requirement};
use crate::repo::RepoTree;
use crate::shell::walk;
use crate::text::{push_new, quote};
use crate::{CheckKind, Installer, ROOT, SetupMode, ToolSpec};

pub(crate) struct InstallPlanner<'a> {
    pub repo: &'a RepoTree<'a>,
    pub projects: &'a [DetectedProject],
    /// The job of `copilot-setup-steps.yml`, whose installs are preferred to the manifests'.
    pub declared: Option<UnitDraft>,
}

impl InstallPlanner<'_> {
    /// `is_ci` means that the draft's own installs were written for its checks.
    pub fn complete(&self, draft: &mut UnitDraft, is_ci: bool) {
        let has_python =
            |draft: &UnitDraft| draft.installed.iter().any(|it| it.0 == Ecosystem::Python);
        let is_complete = is_ci && has_python(draft);
        let wanted: Vec<_> = draft.checks.iter().flat_map(|it| it.needs.projects.clone()).collect();
        for (ecosystem, dir) in wanted {
            if let Some(project) = owner(self.projects, Some(ecosystem), &dir) {
                self.add_project(draft, project);
            }
        }
        if is_ci {
            draft.relax_other_installs();
        }
        if !draft.runs_tests() && !is_complete && is_ci {
            draft.base.make_optional();
        }
        for index in 0..draft.checks.len() {
            let candidate = &draft.checks[index];
            let (command, dir) = (&candidate.check.step.command, &candidate.check.step.dir);
            let mut needs = Requirements::default();
            let is_called = |tool: &&ToolSpec| {
                tool.installer == Installer::Npm || command.contains(&program_of(tool))
            };
            needs.tools.extend(draft.offered.iter().filter(is_called).cloned());
            for package in &candidate.needs.packages {
                let offered = draft.offered.iter().find(|it| program_of(it) == package.name);
                match offered {
                    Some(tool) => push_new(&mut needs.tools, [tool.clone()]),
                    None if is_complete => {}
                    None => needs.add(self.package(package, dir, draft)),
                }
            }
            if !candidate.check.runs_tests() {
                needs.make_optional();
            }
            // The packages come first, since the check's other setup may call them.
            needs.add(std::mem::take(&mut draft.checks[index].needs));
            draft.checks[index].needs = needs;
        }
    }

    pub fn add_project(&self, draft: &mut UnitDraft, project: &DetectedProject) {
        let covers = |(ecosystem, dir): &(Ecosystem, String)| {
            let installed = owner(self.projects, Some(*ecosystem), dir);
            *ecosystem == project.ecosystem
                && (*ecosystem == Ecosystem::Python
                    || installed.is_some_and(|it| it.dir == project.dir))
        };
        if draft.installed.iter().any(covers) {
            return;
        }
        if let Some(declared) = self.declared.as_ref().filter(|it| it.installed.iter().any(covers))
        {
            let mut needs = declared.base.clone();
            for setup in &mut needs.setup {
                setup.step.source.clone_from(&declared.source);
                setup.step.bash = true;
            }
            draft.base.add(needs);
            push_new(&mut draft.installed, declared.installed.clone());
            push_new(&mut draft.offered, declared.offered.clone());
            return;
        }
        let has_other_checks = draft
            .checks
            .iter()
            .flat_map(|it| it.check.kinds())
            .any(|kind| !matches!(kind, CheckKind::Test | CheckKind::Build));
        let lines = project.install_lines(self.repo, has_other_checks).join("\n");
        let found = walk(&lines, &mut Context::new(self.repo, &project.dir));
        let mut info = CommandInfo::sum(found.into_iter().map(|found| found.info));
        for setup in &mut info.needs.setup {
            setup.step.source = project.manifest.clone();
        }
        draft.system_packages |= project.ecosystem == Ecosystem::Python && lines.is_empty();
        info.needs.venv |= project.ecosystem == Ecosystem::Python;
        draft.install(&project.dir, info);
        push_new(&mut draft.installed, [(project.ecosystem, project.dir.clone())]);
    }

    /// Provides a package in case the project's own dependencies do not.
    fn package(&self, package: &PythonPackage, dir: &str, draft: &UnitDraft) -> Requirements {
        let project = owner(self.projects, Some(Ecosystem::Python), dir);
        let dir = project.map_or(ROOT, |it| &it.dir);
        let requirement = pinned_requirement(self.repo, dir, &package.name);
        let mut needs = Requirements::default();
        if package.stands_alone {
            let uses_uv = package.name == "tox"
                && ["tox.ini", "tox.toml", "pyproject.toml"]
                    .iter()
                    .any(|it| self.repo.text(dir, it).contains("uv-venv"));
            let mut tool = python_tool(&requirement, if uses_uv { &["tox-uv"] } else { &[] });
            tool.unless_on_path = tool.unless_on_path.map(|_| package.program.clone());
            needs.tools.push(tool);
            return needs;
        }
        let uses_uv = draft.base.tools.iter().any(|tool| program_of(tool) == "uv");
        let pip = if uses_uv { "uv pip" } else { "python -m pip" };
        let is_there = match package.name.as_str() {
            "pytest" => "python -c 'import pytest' 2>/dev/null".to_owned(),
            _ => format!("test -x \"$HEDGEROW_ENV/bin/{}\"", package.program),
        };
        let command = format!("{is_there} || {pip} install {}", quote(&requirement));
        needs.setup.push(Context::new(self.repo, dir).setup(command, SetupMode::Install));
        (needs.venv, needs.pip) = (true, !uses_uv);
        needs
    }
}

/// The name of the program that a tool is installed for.
pub(crate) fn program_of(tool: &ToolSpec) -> String {
    let package = tool.packages.first().map_or("", String::as_str);
    match tool.installer {
        Installer::Pip => package_name(package).trim_start_matches("rust-").to_owned(),
        _ => file_name(&pattern!(r"(/v\d+)?@[^/]*$").replace(package, "")).to_owned(),
    }
}
