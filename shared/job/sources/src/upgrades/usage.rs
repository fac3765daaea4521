//! Whether the checks that pass here say anything about an upgrade. They do not if they never
//! install the package, or if CI uses it in a step that does not run or already fails here.

use std::collections::BTreeSet;

use hedgerow_context::{Checker, CheckoutSpec, Result};
use hedgerow_domain::CommitId;
use hedgerow_formats::{one_line, pattern};
use hedgerow_packages::{DependencySet, LockedPackage, PackageEcosystem, PackageManager};
use hedgerow_plan::{BuildUnit, Check, CheckKind, ROOT};
use hedgerow_project::UnitBaseline;

use super::upgrade::Upgrade;
use crate::{Experimenter, own_files, read_texts};

const MAX_SAMPLED: usize = 20;

/// An upgrade in one set, and the versions of its package to look for.
pub(super) struct UsageQuestion<'a> {
    pub upgrade: &'a Upgrade,
    pub set: &'a DependencySet,
    pub versions: Vec<String>,
    /// Matters only where [`needs_import`] says so.
    pub is_imported: bool,
}

/// A command that is, or may be, part of CI, and that was not seen to pass.
struct UnseenStep {
    command: String,
    kinds: Vec<CheckKind>,
}

/// For each question, why the checks on `commit` would show nothing, as a clause.
pub(super) async fn reasons_to_leave(
    checker: &mut Checker<'_>,
    commit: &CommitId,
    questions: &[UsageQuestion<'_>],
) -> Result<Vec<Option<String>>> {
    let plan = checker.slot.plan.clone();
    let mut unseen = Vec::from_iter(
        plan.left_out
            .iter()
            .map(|it| UnseenStep { command: it.command.clone(), kinds: Vec::new() }),
    );
    let mut users: Vec<Vec<&Check>> = vec![Vec::new(); questions.len()];
    for (index, unit) in plan.units.iter().enumerate() {
        let state = &checker.baseline.units[index];
        if matches!(state, UnitBaseline::Unneeded) {
            continue;
        }
        let mut passing = Vec::new();
        for (number, check) in unit.checks.iter().enumerate() {
            let result = state.result(number);
            // Tests that pass still show something where others beside them fail.
            if result.is_some_and(|it| it.counts().passed > 0 || it.passed && it.tests.is_none()) {
                passing.push(check);
            }
            if result.is_none_or(|it| !it.passed) {
                let has_tested = result.is_some_and(|it| it.counts().passed > 0);
                let kinds = check.kinds().filter(|it| !has_tested || *it != CheckKind::Test);
                unseen
                    .push(UnseenStep { command: check.name().to_owned(), kinds: kinds.collect() });
            }
        }
        if passing.is_empty() || !questions.iter().any(|it| may_use(unit, it.set)) {
            continue;
        }
        let installed = installed_in(checker, commit, (index, &passing), questions).await?;
        for (checks, _) in users.iter_mut().zip(installed).filter(|(_, is_there)| *is_there) {
            checks.extend(&passing);
        }
    }
    Ok(questions.iter().zip(&users).map(|(it, users)| judge(it, users, &unseen)).collect())
}

async fn installed_in(
    checker: &mut Checker<'_>,
    commit: &CommitId,
    (index, passing): (usize, &[&Check]),
    questions: &[UsageQuestion<'_>],
) -> Result<Vec<bool>> {
    let unit = checker.slot.plan.units[index].clone();
    let project = checker.slot.prepare(&CheckoutSpec::of(commit), &[index]).await?.project;
    let asked = Vec::from_iter(questions.iter().filter(|it| may_use(&unit, it.set)));
    // Cargo compiles a package, and a person's own command may install one, only as a check runs.
    let compiles = asked.iter().any(|it| it.set.ecosystem() == PackageEcosystem::Cargo);
    for check in passing.iter().filter(|it| it.hand_written || compiles && it.may_test()) {
        project.check(&unit, check).await?;
    }
    let wanted = Vec::from_iter(questions.iter().map(|it| {
        let versions = if may_use(&unit, it.set) { it.versions.clone() } else { Vec::new() };
        (
            it.upgrade.name.clone(),
            versions,
            may_be_hidden(&unit, it.set).then(|| it.set.locked.clone()),
        )
    }));
    let look = move || {
        let has = |name: &str, version: &str| project.has_package(&unit, name, version);
        let answers = wanted.into_iter().map(|(name, versions, others)| {
            let sees_none = |all: Vec<LockedPackage>| {
                !all.iter().take(MAX_SAMPLED).any(|it| has(&it.name, &it.version))
            };
            versions.iter().any(|version| has(&name, version))
                || !versions.is_empty() && others.is_some_and(sees_none)
        });
        answers.collect()
    };
    Ok(tokio::task::spawn_blocking(look).await.unwrap_or_default())
}

/// Whether the unit installs the set, perhaps where hedgerow cannot look. If none of its packages is
/// found, they all count as installed.
fn may_be_hidden(unit: &BuildUnit, set: &DependencySet) -> bool {
    let installs = |text: &str| unit.setup.iter().any(|it| it.step.command.contains(text));
    match set.manager {
        PackageManager::YarnBerry => installs("yarn"),
        _ => {
            unit.checks.iter().any(|it| it.hand_written)
                && set.lock_file.is_none()
                && installs(set.id())
        }
    }
}

/// Another project in the repository may lock the same version, so being installed is not enough.
fn may_use(unit: &BuildUnit, set: &DependencySet) -> bool {
    let steps = unit.setup.iter().map(|it| &it.step).chain(unit.checks.iter().map(|it| &it.step));
    let is_inside = |dir: &str| std::path::Path::new(dir).starts_with(&set.dir);
    // tox and nox install a file of requirements without naming it in any command.
    set.dir == ROOT
        || set.id().ends_with(".txt")
        || steps.into_iter().any(|step| is_inside(&step.dir) || step.command.contains(&set.dir))
}

fn judge(question: &UsageQuestion<'_>, users: &[&Check], unseen: &[UnseenStep]) -> Option<String> {
    let UsageQuestion { upgrade, set, is_imported, .. } = question;
    let name = upgrade.name.rsplit('/').next().unwrap_or(&upgrade.name);
    let shows_nothing = |step: &UnseenStep| {
        format!(
            "CI may use it in `{}`, which does not run or already fails here",
            one_line(&step.command, 80)
        )
    };
    // A file of requirements often has a project's tools among the rest.
    let kinds =
        tool_kinds(&upgrade.name).filter(|_| upgrade.is_development || set.id().ends_with(".txt"));
    let named = unseen.iter().find(|step| mentions(&step.command, name));
    let step = match kinds {
        Some(kinds) => {
            named.or(unseen.iter().find(|it| it.kinds.iter().any(|it| kinds.contains(it))))
        }
        // A tool such as tox has been seen to work if it runs another check.
        None => named.filter(|_| {
            upgrade.is_development && !users.iter().any(|it| mentions(it.name(), name))
        }),
    };
    if let Some(step) = step {
        return Some(shows_nothing(step));
    }
    let seen = BTreeSet::from_iter(users.iter().flat_map(|it| it.kinds()));
    let is_used = seen.contains(&CheckKind::Other)
        || users
            .iter()
            .any(|it| it.hand_written || upgrade.is_development && mentions(it.name(), name))
        || kinds.unwrap_or(&[CheckKind::Test]).iter().any(|kind| seen.contains(kind));
    // Tools such as `twine` are installed beside the tests, which never start them.
    let is_test_tool =
        pattern!(r"pytest|^(coverage|tox.*|nose2?|mocha|ava|tap|c8|nyc)$|jest|vitest");
    let is_idle = needs_import(upgrade, set)
        && !is_imported
        && kinds.is_none()
        && !is_test_tool.is_match(&upgrade.name)
        && !users.iter().any(|it| mentions(it.name(), name));
    let is_used = is_used && !is_idle;
    // The hook is the same tool, and is run in its place.
    (!is_used && upgrade.hook.is_none()).then(|| "no check that passes here uses it".to_owned())
}

/// Whether being installed is too little: the version may break, and no compiler uses it.
pub(super) fn needs_import(upgrade: &Upgrade, set: &DependencySet) -> bool {
    let is_compiled = matches!(set.ecosystem(), PackageEcosystem::Cargo | PackageEcosystem::Go);
    upgrade.is_breaking && upgrade.is_development && !is_compiled
}

/// The top-level modules that the project's own Python and JavaScript import, as packages are named.
pub(super) async fn imported_names(experimenter: &Experimenter<'_>) -> Result<BTreeSet<String>> {
    let mut files = own_files(experimenter).await?;
    files.retain(|it| pattern!(r"\.(py|[cm]?[jt]sx?)$").is_match(&it.path.to_string_lossy()));
    let import = pattern!(
        r#"(?m)(?:\bfrom |\bimport[ (]|\brequire\()['"]((?:@[\w.-]+/)?[\w.-]+)|^\s*(?:from|import) (\w+)"#
    );
    let mut names = BTreeSet::new();
    for (_, text) in read_texts(experimenter.context, &files).await? {
        let found = import.captures_iter(&text).filter_map(|it| it.get(1).or(it.get(2)));
        names.extend(found.map(|it| it.as_str().to_lowercase().replace('_', "-")));
    }
    Ok(names)
}

fn mentions(command: &str, name: &str) -> bool {
    let words = command.split(|it: char| !it.is_alphanumeric() && !"-_".contains(it));
    words.into_iter().any(|word| word.replace('_', "-").eq_ignore_ascii_case(name))
}

/// The kinds of check that can show an upgrade of a tool that tests do not run.
fn tool_kinds(name: &str) -> Option<&'static [CheckKind]> {
    let types = pattern!(
        r"^(mypy|(based)?pyright|pyre-check|pyrefly|ty|pytype|typescript|types-.*|.*-stubs|@types/.*)$"
    );
    let style = pattern!(concat!(
        r"^(ruff|black|isort|yapf|autopep8|autoflake|pyupgrade|pyflakes|pycodestyle|pydocstyle|bandit",
        r"|codespell|vulture|pre-commit.*|prek|xo|standard|knip|@biomejs/.*|oxlint)$",
        r"|flake8|pylint|eslint|prettier|stylelint|markdownlint",
    ));
    let docs =
        pattern!(r"sphinx|mkdocs|docusaurus|^(furo|myst-.*|pdoc3?|typedoc|vitepress|docutils)$");
    if types.is_match(name) {
        Some(&[CheckKind::Types])
    } else if style.is_match(name) {
        Some(&[CheckKind::Lint, CheckKind::Format])
    } else if docs.is_match(name) {
        Some(&[CheckKind::Docs])
    } else {
        None
    }
}
