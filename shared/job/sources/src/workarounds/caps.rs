//! Upper limits on Python packages whose newest release works. A package that is locked or pinned
//! belongs to the `upgrades` source.

use async_trait::async_trait;
use hedgerow_context::Result;
use hedgerow_formats::{code_span, pattern};
use hedgerow_packages::{
    DeclaredDependency, DependencyRole, DependencySet, PackageEcosystem, PackageRelease,
    RegistryClient,
};
use hedgerow_syntax::Language;
use jiff::{SignedDuration, Timestamp};

use super::check_runs::{base_checks, is_left_out};
use super::declarations;
use super::kind::{KindWording, Workaround, WorkaroundKind};
use super::snapshot::TextSnapshot;
use super::trial::commit_without;
use crate::{Experimenter, WorkKind};

const PYTHON: PackageEcosystem = PackageEcosystem::Python;
const LEAST_AGE: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Between a cap and the release that it keeps out, in a workaround's `code`.
const EXCLUDES: &str = ", which kept out ";

pub(super) struct Caps;

#[async_trait]
impl WorkaroundKind for Caps {
    fn wording(&self) -> KindWording {
        KindWording {
            rule: "needless-cap",
            noun: "version cap",
            title: "Allow newer releases of capped dependencies",
            benefit: "These upper limits keep out releases with which the project works. No lower \
                      limit changes.",
            work: WorkKind::Dependencies,
            needs_tests: true,
        }
    }

    fn find(&self, files: &TextSnapshot) -> Vec<Workaround> {
        let found = capped(files).filter_map(|(_, declared)| {
            let code = format!("{}{}", declared.key, declared.requirement);
            let is_for_old = pattern!(r"(?i)min|old|low|legacy|compat|\d")
                .is_match(&declared.group)
                || pattern!(r"(?i)min|old|low|legacy|compat|constraint|example|docs?\b")
                    .is_match(&declared.file);
            let cap = declarations::workaround(files, declared, &code, Some(String::new()))?;
            Some(
                cap.kept_if(declarations::has_comment(files, declared), "a comment explains it")
                    .kept_if(
                        declared.marker.is_some() || is_for_old,
                        "it is only for some environments",
                    ),
            )
        });
        found.collect()
    }

    async fn look_up(
        &self,
        experimenter: &mut Experimenter<'_>,
        files: &TextSnapshot,
        found: &mut [Workaround],
    ) -> Result<()> {
        let context = experimenter.context;
        let registry = RegistryClient::new(context.egress(&experimenter.plan().await?.plan).await?);
        let all = Vec::from_iter(capped(files));
        for cap in found {
            let own = all.iter().find(|(_, it)| {
                (&it.file, it.line, &it.name) == (&cap.path, cap.line, &cap.subject)
            });
            let Some((set, declared)) = own.filter(|_| !cap.is_kept()) else { continue };
            let releases = registry.releases(set, &declared.name).await;
            let releases = releases.map_err(|_| "its registry did not answer");
            match releases.and_then(|all| lifted(set, &declared.requirement, all)) {
                Ok((version, requirement)) => {
                    cap.code += &format!("{EXCLUDES}{version}");
                    cap.removal = declarations::edit(declared, Some(requirement));
                }
                Err(why) => cap.keep(why),
            }
        }
        Ok(())
    }

    async fn judge(
        &self,
        experimenter: &mut Experimenter<'_>,
        files: &TextSnapshot,
        found: &mut [Workaround],
    ) -> Result<()> {
        // A package may be capped in several files, and all must go for the release to be installed.
        found.sort_by(|a, b| a.subject.cmp(&b.subject));
        let groups = Vec::from_iter(found.chunk_by_mut(|a, b| a.subject == b.subject));
        for caps in groups {
            match try_release(experimenter, files, caps).await? {
                Some(Ok(proof)) => caps.iter_mut().for_each(|cap| cap.show_dead(&proof)),
                Some(Err(why)) => caps.iter_mut().for_each(|cap| cap.keep(&why)),
                None => {}
            }
        }
        found.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
        Ok(())
    }
}

/// The proof, or why there is none. `None` if the budget is spent.
async fn try_release(
    experimenter: &mut Experimenter<'_>,
    files: &TextSnapshot,
    caps: &[Workaround],
) -> Result<Option<std::result::Result<String, String>>> {
    let (name, version) =
        (&caps[0].subject, caps[0].code.rsplit(EXCLUDES).next().unwrap_or_default());
    let checker = experimenter.checker().await?;
    let is_imported = is_imported(files, name);
    let mut users = base_checks(checker);
    users.retain(|it| it.runs(name) || is_imported && it.result.counts().passed > 0);
    if users.is_empty() || is_left_out(checker, name) {
        return Ok(Some(Err(
            "the checks that run here would not show that a release works".to_owned()
        )));
    }
    let commit = match commit_without(experimenter, files, caps).await? {
        Ok(commit) => commit,
        Err(why) => return Ok(Some(Err(why))),
    };
    let Some(result) = experimenter.try_commit(&commit).await? else { return Ok(None) };
    if let Some(why) = result.failure {
        return Ok(Some(Err(format!("without it, {}", why.trim_end_matches('.')))));
    }
    for user in users {
        let prepared = experimenter.checker().await?.prepare_tests(&commit, user.index).await?;
        if prepared.is_ok_and(|it| it.project.has_package(&it.unit, name, version)) {
            let release = code_span(&format!("{name} {version}"));
            return Ok(Some(Ok(format!(
                "{} passed with {release} installed",
                code_span(&user.result.command)
            ))));
        }
    }
    Ok(Some(Err("the newest release is not installed without it either".to_owned())))
}

fn capped(files: &TextSnapshot) -> impl Iterator<Item = (&DependencySet, &DeclaredDependency)> {
    let sets = &files.dependencies().sets;
    let python = sets.iter().filter(|set| set.ecosystem() == PYTHON);
    let declared = python.flat_map(|set| set.declared.iter().map(move |it| (set, it)));
    declared.filter(|(set, it)| {
        it.requirement.contains('<')
            && it.source.is_registry()
            && !matches!(it.role, DependencyRole::Build | DependencyRole::Constraint)
            && set.lock_file.is_none()
            && sets.iter().flat_map(|set| &set.locked).all(|locked| locked.name != it.name)
    })
}

/// The newest release, and the requirement that allows it. A limit at the next major version is a
/// policy, so it moves up. Any other goes.
pub(super) fn lifted(
    set: &DependencySet,
    requirement: &str,
    mut releases: Vec<PackageRelease>,
) -> std::result::Result<(String, String), &'static str> {
    releases.retain(|it| !it.is_yanked && !PYTHON.is_prerelease(&it.version));
    let newest = releases.pop().filter(|it| PYTHON.allows(requirement, &it.version) == Some(false));
    let newest = newest.ok_or("it keeps out no release yet")?;
    if newest.published.is_none_or(|at| Timestamp::now().duration_since(at) < LEAST_AGE) {
        return Err("the newest release is not known to be a week old");
    } else if !newest.supports(set) {
        return Err("the newest release does not support the project's oldest Python");
    }
    let lifted = without_cap(requirement, &newest.version);
    let lifted =
        lifted.filter(|it| it.is_empty() || PYTHON.allows(it, &newest.version) == Some(true));
    Ok((newest.version, lifted.ok_or("the rest of its range keeps the newest release out too")?))
}

pub(super) fn without_cap(requirement: &str, version: &str) -> Option<String> {
    if requirement.contains('>') && pattern!(r"<\s*[1-9]\d*(\.0)*\s*(,|$)").is_match(requirement) {
        return PYTHON.requirement_for(requirement, version, true);
    }
    let rest = Vec::from_iter(requirement.split(',').filter(|clause| !clause.contains('<')));
    Some(rest.join(",").trim().to_owned())
}

/// Only under a module's usual names, so a package with another is not counted.
fn is_imported(files: &TextSnapshot, name: &str) -> bool {
    let name = name.replace('-', "_");
    let names = [&name, name.trim_start_matches("python_"), name.trim_start_matches("py")];
    let sources = files.texts().filter(|it| Language::of(it.0) == Some(Language::Python));
    let imports = pattern!(r"(?m)^\s*(?:from\s+(\w+)|import\s+([\w., ]+))");
    let lists = sources.flat_map(|it| imports.captures_iter(it.1));
    let mut modules =
        lists.filter_map(|it| it.get(1).or(it.get(2))).flat_map(|it| it.as_str().split(','));
    modules.any(|it| {
        it.trim().split(['.', ' ']).next().is_some_and(|it| names.contains(&&*it.to_lowercase()))
    })
}
