//! Ruff, as the project's checks run it.

mod call;
mod choice;
mod fixes;
mod flake8;
mod imports;
mod noqa;
mod report;
mod rules;
mod stdlib;
mod uses;
mod version;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use hedgerow_sandbox::CommandSpec;

use self::call::RuffInvocation;
use self::choice::RuleSelection;
use self::report::{RuffDiagnostic, RuffEdit};
use self::uses::ModuleUses;
use self::version::PythonVersion;
use crate::DetectorError;
use crate::linter::{LintedFile, Linter, by_file, write};
use crate::{Finding, files};
use hedgerow_project::Project;

pub(super) struct Ruff;

#[async_trait]
impl Linter for Ruff {
    const NAME: &'static str = "ruff";
    const INSTALL: &'static str = "run `pipx install ruff` or `pip install ruff`";
    type Fix = Vec<RuffEdit>;

    fn reads(path: &Path) -> bool {
        files::is_python(path)
    }

    async fn scan(&self, project: &Project) -> Result<Vec<LintedFile<Self::Fix>>, DetectorError> {
        let calls = RuffInvocation::all(project)?;
        let mut runs = Vec::new();
        for call in &calls {
            let reports = call.check(project).await?;
            runs.push(valid_for_least_version(project, call, reports).await?);
        }
        noqa::keep_needed(project, &calls, &mut runs).await?;

        let mut chosen = HashSet::new();
        for (call, reports) in calls.iter().zip(&runs) {
            let mut choices = HashMap::new();
            for report in reports {
                let choice = choices
                    .entry(report.folder())
                    .or_insert_with(|| RuleSelection::of(project.dir(), call, report.folder()));
                if choice.includes(report) {
                    chosen.insert((report.filename.clone(), report.rule().to_owned()));
                }
            }
        }
        let mut sources = by_file(project, runs.into_iter().flatten().map(RuffDiagnostic::lint))?;

        // It may parse every Python file.
        let dir = project.dir().to_owned();
        let sift = move || {
            let mut lints = sources.iter().flat_map(|source| &source.lints);
            let has_imports = lints.any(|lint| lint.rule == rules::UNUSED_IMPORT);
            let uses = if has_imports { ModuleUses::read(&dir) } else { ModuleUses::default() };
            sources.iter_mut().for_each(|source| rules::sift(&dir, source, &chosen, &uses));
            sources.retain(|source| !source.lints.is_empty());
            sources
        };
        tokio::task::spawn_blocking(sift).await.map_err(|crash| Self::failed(crash.to_string()))
    }

    async fn apply(
        &self,
        project: &Project,
        file: &LintedFile<Self::Fix>,
    ) -> Result<(), DetectorError> {
        write(project, &file.path, &fixes::apply(file))
    }

    fn formatter(&self, project: &Project, path: &str) -> CommandSpec {
        let file = project.dir().join(path);
        let calls = RuffInvocation::all(project).unwrap_or_default();
        let call = calls.into_iter().find(|call| call.covers(project.dir(), &file));
        call.unwrap_or_default().formatter(project, &file)
    }
}

/// Ruff reads only some of the places where a project declares its least Python. So a report stands
/// only if ruff also makes it for that version, and its fix only if that is the same too.
async fn valid_for_least_version(
    project: &Project,
    call: &RuffInvocation,
    mut reports: Vec<RuffDiagnostic>,
) -> Result<Vec<RuffDiagnostic>, DetectorError> {
    let mut least = HashMap::new();
    for folder in reports.iter().map(RuffDiagnostic::folder) {
        least
            .entry(folder.to_owned())
            .or_insert_with(|| PythonVersion::least(project.dir(), folder));
    }
    for version in least.values().flatten().collect::<BTreeSet<_>>() {
        let Some(again) = call.check_for(project, &version.target()).await? else { continue };
        let again: HashMap<_, _> = again.iter().map(|it| (it.place(), &it.fix)).collect();
        reports.retain_mut(|report| {
            if least[report.folder()] != Some(*version) || report.rule() == Finding::SKIPPED {
                return true;
            }
            let Some(fix) = again.get(&report.place()) else { return false };
            if **fix != report.fix || !version.can_take_fix(report.rule()) {
                report.fix = None;
            }
            version.can_follow(report.rule())
        });
    }
    Ok(reports)
}

/// Every file that is not a build product. Hidden, vendored and generated ones can depend on the
/// project's own code too.
fn all_files(dir: &Path) -> impl Iterator<Item = PathBuf> {
    let root = dir.to_owned();
    let is_kept = move |entry: &ignore::DirEntry| {
        entry.file_name() != ".git"
            && entry.file_name() != "site-packages"
            && entry.path().strip_prefix(&root).is_ok_and(|path| !files::is_build_product(path))
    };
    let entries =
        ignore::WalkBuilder::new(dir).standard_filters(false).filter_entry(is_kept).build();
    let is_file = |entry: &ignore::DirEntry| entry.file_type().is_some_and(|kind| kind.is_file());
    entries.flatten().filter(is_file).map(ignore::DirEntry::into_path)
}

/// A file in the form of Python's `configparser`. It is empty if it is missing or broken.
fn ini(path: &Path) -> configparser::ini::Ini {
    let mut ini = configparser::ini::Ini::new();
    ini.set_multiline(true);
    let _ = ini.read(files::text(path));
    ini
}

/// Whether a word is in a list that is separated by white space.
fn listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|entry| entry == word)
}
