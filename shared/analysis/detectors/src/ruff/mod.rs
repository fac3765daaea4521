//! Ruff, as the project's checks run it.

mod fixes;
mod flake8;
mod imports;
mod invocation;
mod noqa;
mod report;
mod rules;
mod selection;
mod uses;
mod version;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use hedgerow_project::Project;
use hedgerow_sandbox::CommandSpec;

use self::invocation::RuffInvocation;
pub use self::noqa::unused_noqa;
use self::report::{RuffDiagnostic, RuffEdit};
use self::selection::RuleSelection;
use self::uses::ModuleUses;
use self::version::PythonVersion;
use crate::linter::{LintedFile, Linter, by_file, write};
use crate::{Finding, Result, files};

pub(super) struct Ruff;

#[async_trait]
impl Linter for Ruff {
    const NAME: &'static str = "ruff";
    const INSTALL: &'static str = "run `pipx install ruff` or `pip install ruff`";
    type Fix = Vec<RuffEdit>;

    fn reads(path: &Path) -> bool {
        files::is_python(path)
    }

    async fn scan(&self, project: &Project) -> Result<Vec<LintedFile<Self::Fix>>> {
        let calls = RuffInvocation::all(project)?;
        let mut runs = Vec::new();
        for call in &calls {
            let reports = call.check(project).await?;
            runs.push(valid_for_minimum_version(project, call, reports).await?);
        }
        noqa::keep_needed(project, &calls, &mut runs).await?;

        let mut selected = HashSet::new();
        for (call, reports) in calls.iter().zip(&runs) {
            let mut selections = HashMap::new();
            for report in reports {
                let selection = selections
                    .entry(report.folder())
                    .or_insert_with(|| RuleSelection::of(project.dir(), call, report.folder()));
                if selection.includes(report) {
                    selected.insert((report.filename.clone(), report.rule().to_owned()));
                }
            }
        }
        let mut sources = by_file(project, runs.into_iter().flatten().map(RuffDiagnostic::lint))?;

        // This may parse every Python file, so it runs on the blocking pool.
        let dir = project.dir().to_owned();
        let filter_lints = move || {
            let mut lints = sources.iter().flat_map(|source| &source.lints);
            let has_imports = lints.any(|lint| lint.rule == rules::UNUSED_IMPORT);
            let uses = if has_imports { ModuleUses::read(&dir) } else { ModuleUses::default() };
            sources
                .iter_mut()
                .for_each(|source| rules::filter_lints(&dir, source, &selected, &uses));
            sources.retain(|source| !source.lints.is_empty());
            sources
        };
        tokio::task::spawn_blocking(filter_lints)
            .await
            .map_err(|panic| Self::failed(panic.to_string()))
    }

    async fn apply(&self, project: &Project, file: &LintedFile<Self::Fix>) -> Result<()> {
        write(project, &file.path, &fixes::apply(file))
    }

    fn formatter(&self, project: &Project, path: &str) -> CommandSpec {
        let file = project.dir().join(path);
        let calls = RuffInvocation::all(project).unwrap_or_default();
        let call = calls.into_iter().find(|call| call.covers(project.dir(), &file));
        call.unwrap_or_default().formatter(project, &file)
    }
}

/// Ruff reads only some of the places where a project declares its minimum Python. So keep a
/// diagnostic only if ruff also reports it for that version, and its fix only if that is the same
/// too.
async fn valid_for_minimum_version(
    project: &Project,
    call: &RuffInvocation,
    mut reports: Vec<RuffDiagnostic>,
) -> Result<Vec<RuffDiagnostic>> {
    let mut minimum = HashMap::new();
    for folder in reports.iter().map(RuffDiagnostic::folder) {
        minimum
            .entry(folder.to_owned())
            .or_insert_with(|| PythonVersion::minimum(project.dir(), folder));
    }
    for version in minimum.values().flatten().collect::<BTreeSet<_>>() {
        let Some(again) = call.check_for(project, &version.target()).await? else { continue };
        let again: HashMap<_, _> = again.iter().map(|it| (it.key(), &it.fix)).collect();
        reports.retain_mut(|report| {
            if minimum[report.folder()] != Some(*version) || report.rule() == Finding::SKIPPED {
                return true;
            }
            let Some(fix) = again.get(&report.key()) else { return false };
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
    let is_kept = |path: &Path| {
        !path.ends_with(".git")
            && !path.ends_with("site-packages")
            && !files::is_build_product(path)
    };
    files::walk(dir, is_kept).map(|path| dir.join(path))
}
