//! Dependencies of Python and Rust projects that nothing names, and that can have no other use.

use async_trait::async_trait;
use hedgerow_context::{Checker, Result};
use hedgerow_formats::{file_name, pattern};
use hedgerow_packages::{DeclaredDependency, DependencyRole, DependencySet, PackageEcosystem};
use hedgerow_plan::is_lock_file;
use hedgerow_project::ProjectError;
use serde_json::Value;

use super::check_runs::{BaseCheck, CheckBench, base_checks, shell_word};
use super::declarations;
use super::kind::{KindWording, Workaround, WorkaroundKind};
use super::snapshot::TextSnapshot;
use crate::{Experimenter, WorkKind};

const OTHER_USE: &str = "it is not shown that no other package or tool uses it";

pub(super) struct UnusedDependencies;

#[async_trait]
impl WorkaroundKind for UnusedDependencies {
    fn wording(&self) -> KindWording {
        KindWording {
            rule: "unused-dependency",
            noun: "dependency declaration",
            title: "Remove unused dependencies",
            benefit: "These dependencies are installed and never used.",
            work: WorkKind::Dependencies,
            needs_tests: true,
        }
    }

    fn find(&self, files: &TextSnapshot) -> Vec<Workaround> {
        let sets = files.dependencies().sets.iter().filter(|_| files.is_whole);
        let declared = sets.flat_map(|set| set.declared.iter().map(move |it| (set, it)));
        let plain = Vec::from_iter(declared.filter(|(set, it)| is_plain(files, set, it)));
        let text = if plain.is_empty() { String::new() } else { searchable_text(files) };
        let unnamed = plain
            .into_iter()
            .filter(|(_, it)| !has_word(&text, &it.name) && !has_word(&text, &it.key));
        let found = unnamed.filter_map(|(_, declared)| {
            let unused = declarations::workaround(files, declared, &declared.key, None)?;
            Some(
                unused.kept_if(declarations::has_comment(files, declared), "a comment explains it"),
            )
        });
        found.collect()
    }

    async fn judge(
        &self,
        experimenter: &mut Experimenter<'_>,
        files: &TextSnapshot,
        found: &mut [Workaround],
    ) -> Result<()> {
        experimenter.progress.set_activity("looking for uses of dependencies");
        let (checker, text) = (experimenter.checker().await?, searchable_text(files));
        let mut tests = base_checks(checker);
        tests.retain(|it| it.result.counts().passed > 0);
        for set in &files.dependencies().sets {
            let own =
                Vec::from_iter(found.iter_mut().filter(|it| set.manifests.contains(&it.path)));
            let names = Vec::from_iter(own.iter().map(|it| it.subject.clone()));
            let is_cargo = set.ecosystem() == PackageEcosystem::Cargo;
            let check = tests
                .iter()
                .find(|it| it.check.step.dir == set.dir && it.runs("cargo") == is_cargo);
            let Some(check) = check.filter(|_| !own.is_empty()) else { continue };
            let Some(bench) = open(checker, check).await? else { continue };
            let unused = match is_cargo {
                true => unused_crates(&bench, &names).await?,
                false => unused_distributions(&bench, set, &names).await?,
            };
            for dependency in own {
                match unused.iter().find(|it| it.0 == dependency.subject) {
                    Some((_, modules)) if modules.iter().any(|it| has_word(&text, it)) => {
                        dependency.keep(
                            "the project names one of its modules, or of a package that it brings",
                        );
                    }
                    Some(_) => dependency.show_dead(
                        "No code, document, setting or CI file names these or their modules, no \
                         other package needs them, and the checks pass without them",
                    ),
                    None => dependency.keep(OTHER_USE),
                }
            }
        }
        found.iter_mut().filter(|it| it.verdict.is_none()).for_each(|it| it.keep(OTHER_USE));
        Ok(())
    }
}

async fn open(checker: &mut Checker<'_>, check: &BaseCheck) -> Result<Option<CheckBench>> {
    let base = checker.base.clone();
    CheckBench::open(checker, &base, check).await
}

/// Whether it is declared for every build, and with nothing that may be its real purpose, such as a
/// feature. Python's development dependencies are mostly tools that people run by hand.
fn is_plain(files: &TextSnapshot, set: &DependencySet, declared: &DeclaredDependency) -> bool {
    let entry = files.text(&declared.file).get(declared.span.clone()).unwrap_or("[");
    let is_kind = match set.ecosystem() {
        PackageEcosystem::Cargo => {
            matches!(declared.role, DependencyRole::Runtime | DependencyRole::Development)
                && declared.group != "workspace"
                && !pattern!(r"features|optional|\[").is_match(entry)
                && !declared.requirement.contains(['=', '<', '~'])
        }
        PackageEcosystem::Python => {
            declared.role == DependencyRole::Runtime
                && !file_name(&declared.file).contains("requirements")
                && !entry.contains(['[', '{'])
                && !pattern!("^(tzdata|setuptools|wheel|pip|types-)|stubs|data$|plugin|theme")
                    .is_match(&declared.name)
        }
        PackageEcosystem::Go | PackageEcosystem::Npm => false,
    };
    is_kind && declared.marker.is_none() && declared.source.is_registry()
}

/// Every file in lower case with `_` for `-`, without lock files, changelogs and the declarations of
/// dependencies themselves.
fn searchable_text(files: &TextSnapshot) -> String {
    let (sets, mut all) = (&files.dependencies().sets, Vec::new());
    for (path, text) in files.texts() {
        let is_history = pattern!(r"(?i)^(change(s|log)|history|news)(\.(md|rst|txt))?$")
            .is_match(file_name(path));
        if is_history
            || is_lock_file(path.as_ref())
            || sets.iter().any(|it| it.lock_file.as_deref() == Some(path))
        {
            continue;
        }
        let mut bytes = text.as_bytes().to_vec();
        let declared = sets.iter().flat_map(|set| set.declared.iter().map(move |it| (set, it)));
        // An extra or a feature in a declaration may name another package.
        for (_, it) in declared.filter(|(set, it)| it.file == path && is_plain(files, set, it)) {
            bytes.get_mut(it.span.clone()).unwrap_or_default().fill(b' ');
        }
        all.extend(bytes);
        all.push(b'\n');
    }
    String::from_utf8_lossy(&all).to_lowercase().replace('-', "_")
}

/// An underscore counts as a boundary, so `serde` is named by `serde_json` and `with_serde`.
fn has_word(text: &str, name: &str) -> bool {
    let name = name.to_lowercase().replace('-', "_");
    text.match_indices(&name).any(|(at, _)| {
        !text[..at].ends_with(char::is_alphanumeric)
            && !text[at + name.len()..].starts_with(char::is_alphanumeric)
    })
}

/// Each with the modules that it provides.
async fn unused_distributions(
    bench: &CheckBench,
    set: &DependencySet,
    names: &[String],
) -> Result<Vec<(String, Vec<String>)>> {
    let needed = set.declared.iter().filter(|it| it.role == DependencyRole::Runtime);
    let declared = Vec::from_iter(needed.map(|it| it.name.clone()));
    let lists = [&set.own_packages[..], &declared, names].map(|names| shell_word(&names.join(" ")));
    let words = [shell_word(include_str!("installed_uses.py")), lists.join(" ")];
    let result = bench.run(&format!("python3 -I -c {}", words.join(" ")), "^unused .*").await?;
    let lines = result.output.lines().filter_map(|line| {
        let mut words = line.strip_prefix("unused ")?.split(' ').map(str::to_owned);
        Some((words.next()?, words.collect()))
    });
    Ok(lines.collect())
}

/// Those that only the workspace depends on. One that another crate uses may be there to choose its
/// version or features, and one that links a library to bring that in. Each has its library's name.
async fn unused_crates(bench: &CheckBench, names: &[String]) -> Result<Vec<(String, Vec<String>)>> {
    let project = &bench.0.project;
    let command = project.command("cargo metadata --format-version 1 --all-features --offline");
    let command = command.dir(project.dir().join(&bench.0.check.step.dir));
    let output =
        project.runner().run(command.whole_stdout(64 << 20)).await.map_err(ProjectError::from)?;
    Ok(unused_in_metadata(&serde_json::from_slice(&output.stdout).unwrap_or_default(), names))
}

pub(super) fn unused_in_metadata(metadata: &Value, names: &[String]) -> Vec<(String, Vec<String>)> {
    fn items(value: &Value) -> impl Iterator<Item = &Value> + Clone {
        value.as_array().into_iter().flatten()
    }
    let foreign = items(&metadata["packages"]).filter(|it| !it["source"].is_null());
    let unused = names.iter().filter_map(|name| {
        let package =
            foreign.clone().find(|it| it["name"] == **name).filter(|it| it["links"].is_null())?;
        // A macro may also expand to a path in a crate that its own tests depend on.
        let mut needs = foreign.clone().flat_map(|it| items(&it["dependencies"]));
        let is_needed = needs.any(|it| it["name"] == **name && it["kind"] != "dev")
            || foreign.clone().any(|it| {
                items(&it["targets"]).any(|target| target["kind"][0] == "proc-macro")
                    && items(&it["dependencies"]).any(|it| it["name"] == **name)
            });
        let libraries = items(&package["targets"]).filter(|it| {
            items(&it["kind"]).any(|kind| {
                kind.as_str().is_some_and(|it| it.ends_with("lib") || it == "proc-macro")
            })
        });
        let libraries =
            Vec::from_iter(libraries.filter_map(|it| it["name"].as_str().map(str::to_owned)));
        (!is_needed && !name.ends_with("-sys") && !libraries.is_empty())
            .then(|| (name.clone(), libraries))
    });
    unused.collect()
}
