//! Node.js packages and workspaces, with npm, pnpm, Yarn or Bun.

use super::{DetectedProject, Ecosystem, LockSpec, is_member, owner};
use crate::repo::{RepoTree, ancestors, join, parent, strings};
use crate::text::quote;
use crate::yaml::Yaml;
use crate::{Installer, ToolSpec};

const MAX_MEMBERS: usize = 64;
const LOCK_FILES: &[(&str, &str)] = &[
    ("pnpm", "pnpm-lock.yaml"),
    ("yarn", "yarn.lock"),
    ("bun", "bun.lock bun.lockb"),
    ("npm", "package-lock.json npm-shrinkwrap.json"),
];
const LINT_SCRIPTS: &str = "lint typecheck type-check check-types check:types types format:check \
    check:format fmt:check prettier:check";

pub(super) fn find(
    repo: &RepoTree,
    dir: &str,
    found: &[DetectedProject],
) -> Option<DetectedProject> {
    repo.first(dir, "package.json")?;
    if owner(found, Some(Ecosystem::Node), dir)
        .is_some_and(|it| is_member(&it.dir, &workspaces(repo, &it.dir), dir))
    {
        return None;
    }
    let manifest = repo.data(dir, "package.json");
    let declared = manifest["packageManager"].as_str().and_then(|it| it.split('@').next());
    let by_name = LOCK_FILES.iter().find(|it| Some(it.0) == declared);
    let by_lock = LOCK_FILES.iter().find(|it| repo.first(dir, it.1).is_some());
    let &(manager, locks) = by_name.or(by_lock).unwrap_or(&LOCK_FILES[3]);
    let lock = repo.first(dir, locks);
    let is_new_yarn = is_new_yarn(repo, dir);
    let (install, update) = match (manager, lock) {
        ("npm", Some(_)) => {
            ("ci", "install --package-lock-only --ignore-scripts --no-audit --no-fund")
        }
        (_, None) => ("install", ""),
        ("pnpm", _) => (
            "install --frozen-lockfile",
            "install --lockfile-only --no-frozen-lockfile --ignore-scripts",
        ),
        ("yarn", _) if is_new_yarn => {
            ("install --immutable", "install --no-immutable --mode=update-lockfile")
        }
        ("yarn", _) => ("install --frozen-lockfile", "install --ignore-scripts"),
        _ => ("install --frozen-lockfile", "install --lockfile-only --ignore-scripts"),
    };
    let mut project = DetectedProject::new(Ecosystem::Node, dir, "package.json");
    project.install = vec![format!("{manager} {install}")];
    project.lock = lock.map(|name| {
        LockSpec::new(name, "package.json pnpm-workspace.yaml", &format!("{manager} {update}"))
    });
    let has = |name: &str| manifest["scripts"][name].is_string();
    let run = |name: &str| format!("{manager} run {}", quote(name));
    let tests = if has_tests(repo, dir) {
        Some(if manager == "npm" { "npm test".to_owned() } else { run("test") })
    } else if members(repo, dir).iter().any(|member| has_tests(repo, member)) {
        Some(
            match manager {
                "npm" => "npm run test --workspaces --if-present",
                "pnpm" => "pnpm --recursive run test",
                "yarn" if is_new_yarn => "yarn workspaces foreach --all run test",
                "yarn" => "yarn workspaces run test",
                _ => "bun run --filter '*' test",
            }
            .to_owned(),
        )
    } else {
        None
    };
    if let Some(tests) = tests {
        let builds =
            |name: &&str| has(name) && !manifest["scripts"][*name].to_string().contains("husky");
        project.tests.extend(["build", "prepare"].into_iter().find(builds).map(run));
        project.tests.push(tests);
    }
    project.lints = LINT_SCRIPTS.split_whitespace().filter(|it| has(it)).map(run).collect();
    // A package without checks, such as a docs site, is installed only if a check needs it.
    project.is_declared = !project.tests.is_empty()
        || !project.lints.is_empty()
        || found.is_empty()
            && repo.first(dir, "pyproject.toml setup.py requirements.txt").is_none();
    Some(project)
}

/// `npm init` writes a test script that always fails.
fn has_tests(repo: &RepoTree, dir: &str) -> bool {
    let manifest = repo.data(dir, "package.json");
    manifest["scripts"]["test"].as_str().is_some_and(|it| !it.contains("no test specified"))
}

fn workspaces(repo: &RepoTree, dir: &str) -> Vec<String> {
    let listed = &repo.data(dir, "package.json")["workspaces"];
    let pnpm = Yaml::parse(&repo.text(dir, "pnpm-workspace.yaml")).unwrap_or_default();
    [strings(listed), strings(&listed["packages"]), pnpm["packages"].texts()].concat()
}

/// The folders of the workspace's packages.
pub(crate) fn members(repo: &RepoTree, dir: &str) -> Vec<String> {
    let patterns = workspaces(repo, dir);
    let manifests = repo.below(dir).filter(|file| file.ends_with("/package.json"));
    let dirs = manifests.map(|file| join(dir, parent(file)));
    dirs.filter(|member| is_member(dir, &patterns, member)).take(MAX_MEMBERS).collect()
}

pub(crate) fn is_new_yarn(repo: &RepoTree, dir: &str) -> bool {
    let manifest = repo.data(dir, "package.json");
    let declared = manifest["packageManager"].as_str().and_then(|it| it.strip_prefix("yarn@"));
    declared.map_or(repo.has(dir, ".yarnrc.yml"), |version| !version.starts_with("1."))
}

/// npm comes with Node.js. The others come from npm, in the version that the project declares.
pub(crate) fn manager_tool(repo: &RepoTree, dir: &str, manager: &str) -> Option<ToolSpec> {
    let declared = ancestors(dir).find_map(|dir| {
        let manifest = repo.data(dir, "package.json");
        let version =
            manifest["packageManager"].as_str()?.strip_prefix(manager)?.strip_prefix('@')?;
        Some(version.split('+').next()?.to_owned())
    });
    let package = match (manager, declared) {
        ("npm", _) => return None,
        ("yarn", Some(version)) if !version.starts_with("1.") => {
            format!("@yarnpkg/cli-dist@{version}")
        }
        (_, Some(version)) => format!("{manager}@{version}"),
        (_, None) => return Some(ToolSpec::any(Installer::Npm, manager, manager)),
    };
    Some(ToolSpec::exactly(Installer::Npm, vec![package]))
}
