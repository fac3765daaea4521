//! Code and requirements for versions of Python below the least that the project declares.

mod branches;
mod coding_lines;
mod conditions;
pub(super) mod stdlib;

use std::path::Path;

use async_trait::async_trait;
use hedgerow_context::Result;
use hedgerow_formats::{file_name, pattern};
use hedgerow_packages::PackageEcosystem;
use hedgerow_plan::{CheckKind, ROOT};
use hedgerow_syntax::Language;

pub(super) use self::conditions::LeastPython;
use super::check_runs::{cannot_run_python, passing_checks};
use super::declarations;
use super::kind::{KindWording, Workaround, WorkaroundKind};
use super::snapshot::TextSnapshot;
use super::tooling::CiJobs;
use crate::{Experimenter, WorkKind};

pub(super) const RULE: &str = "old-version-code";

pub(super) struct OldVersions;

#[async_trait]
impl WorkaroundKind for OldVersions {
    fn wording(&self) -> KindWording {
        KindWording {
            rule: RULE,
            noun: "version workaround",
            title: "Remove code for Python versions that are no longer supported",
            benefit: "This removes what only old versions of Python need. What ran on the supported \
                      versions stays as it was.",
            work: WorkKind::Chore,
            needs_tests: true,
        }
    }

    fn find(&self, files: &TextSnapshot) -> Vec<Workaround> {
        let (mut found, support) = (Vec::new(), PythonSupport::of(files));
        let sign = pattern!(r"version_info|ImportError|ModuleNotFoundError|__future__");
        // These may be started by a Python that is too old, before anything has checked it.
        let is_early = |path| {
            pattern!(r"^(setup|bootstrap|install\w*|get[-_]\w+)\.py$").is_match(file_name(path))
        };
        let parsed = files.parsed(sign).filter(|it| it.language == Language::Python);
        for file in parsed.filter(|it| !is_for_other_pythons(it.text)) {
            if let Some(least) = support.least(file.path).filter(|_| !is_early(file.path)) {
                found.extend(branches::find(&file, least));
            }
        }
        found.extend(coding_lines::find(files, &support));
        let sets = files.dependencies().sets.iter();
        let sets = sets.filter(|set| set.ecosystem() == PackageEcosystem::Python);
        for declared in sets.flat_map(|set| &set.declared) {
            if let Some((least, marker)) =
                support.least(&declared.file).zip(declared.marker.as_ref())
                && least.rules_out(marker)
            {
                let code = format!("{}; {marker}", declared.key);
                found.extend(declarations::workaround(files, declared, &code, None));
            }
        }
        found
    }

    async fn judge(
        &self,
        experimenter: &mut Experimenter<'_>,
        files: &TextSnapshot,
        found: &mut [Workaround],
    ) -> Result<()> {
        let (support, checker) = (PythonSupport::of(files), experimenter.checker().await?);
        let passing =
            Vec::from_iter(passing_checks(checker).iter().flat_map(|it| it.check.kinds()));
        let unseen = [CheckKind::Lint, CheckKind::Format, CheckKind::Types]
            .into_iter()
            .find(|kind| cannot_run_python(checker, *kind) && !passing.contains(kind));
        for workaround in found {
            if let Some(kind) = unseen {
                workaround
                    .keep(format!("the project's {kind} check cannot run here, and may object"));
            }
            if let Some(least) = support.least(&workaround.path) {
                workaround.show_dead(format!(
                    "The project needs Python {least} or later, where these make no difference"
                ));
            }
        }
        Ok(())
    }
}

/// Whether its first lines say that it runs on more than the project's own Python, as a script does
/// that a tool starts in its user's environment.
fn is_for_other_pythons(text: &str) -> bool {
    let sign = pattern!(concat!(
        r"(?i)^#!.*python2|\b(any|all|old|older|other|target|system|user's) (python|interpreter)",
        r"|\b(must|should|needs? to|has to|keep)\b.*(compatible|python ?[23])",
    ));
    text.lines().take(30).any(|line| sign.is_match(line))
}

/// The least Python of each project in a repository, by folder. `None` if it declares none.
pub(super) struct PythonSupport(Vec<(String, Option<LeastPython>)>);

impl PythonSupport {
    /// Only a binding declaration counts, but a lower version in the classifiers or in CI lowers it.
    pub fn of(files: &TextSnapshot) -> Self {
        let tested = CiJobs::all(files).pythons().first().map(|it| LeastPython::new(it.0, it.1));
        let sets = &files.dependencies().sets;
        let is_project =
            |path: &&str| pattern!(r"(^|/)(pyproject\.toml|setup\.py|setup\.cfg)$").is_match(path);
        let projects = files.texts().map(|it| it.0).filter(is_project).map(|manifest| {
            let dir = manifest.rsplit_once('/').map_or(ROOT, |it| it.0);
            let own = sets.iter().filter(|set| {
                set.ecosystem() == PackageEcosystem::Python
                    && (set.dir == dir || set.manifests.iter().any(|it| it == manifest))
            });
            // A project with only a setup.py has no set of dependencies.
            let script = files.text(&hedgerow_plan::repo_paths::join(dir, "setup.py"));
            let scripted = pattern!(r#"python_requires\s*=\s*["']([^"'\n]+)"#).captures(script);
            let scripted = scripted.and_then(|it| PackageEcosystem::Python.bounds(&it[1]).lower);
            let bounds = own.filter_map(|set| set.least_language.clone()).chain(scripted);
            let declared = bounds.filter_map(|it| LeastPython::parse(&it)).min();
            let classifiers = pattern!(r"Python :: (\d\.\d+)").captures_iter(files.text(manifest));
            let named = classifiers.filter_map(|it| LeastPython::parse(&it[1])).chain(tested);
            (dir.to_owned(), declared.map(|least| named.fold(least, Ord::min)))
        });
        Self(projects.collect())
    }

    pub fn least(&self, path: &str) -> Option<LeastPython> {
        let depth = |dir: &str| if dir == ROOT { 0 } else { dir.len() };
        let above =
            self.0.iter().filter(|(dir, _)| dir == ROOT || Path::new(path).starts_with(dir));
        let nearest = above.clone().map(|it| depth(&it.0)).max()?;
        above.filter(|it| depth(&it.0) == nearest).map(|it| it.1).min()?
    }
}
