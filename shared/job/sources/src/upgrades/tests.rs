//! The parts of the policy that need only a repository's text.

use hedgerow_git::LoggedCommit;
use hedgerow_plan::RepoFiles;

use super::holds::reason_to_hold;
use super::hooks::{HookConfig, HookUpgrade};
use super::inventory::Inventory;
use super::others::is_undone;
use super::proof::as_checked;
use super::upgrade::Upgrade;

struct TextFiles(Vec<String>, Vec<String>);

impl RepoFiles for TextFiles {
    fn paths(&self) -> &[String] {
        &self.0
    }

    fn read(&self, path: &str) -> Option<String> {
        Some(self.1[self.0.iter().position(|it| it == path)?].clone())
    }
}

fn inventory(files: &[(&str, &str)]) -> Inventory {
    let mut files = files.to_vec();
    files.sort_unstable();
    let (paths, texts) =
        files.into_iter().map(|(path, text)| (path.to_owned(), text.to_owned())).unzip();
    Inventory::read(&TextFiles(paths, texts))
}

fn held(path: &str, text: &str) -> Vec<String> {
    let set = inventory(&[(path, text)]).sets.remove(0);
    let held = set.declared.iter().filter(|it| reason_to_hold(set.ecosystem(), it, text).is_some());
    held.map(|it| it.name.clone()).collect()
}

#[test]
fn a_limit_is_deliberate_if_it_is_explained_or_tighter_than_a_tool_would_write() {
    let text = "# Testing\npinned==1.0\nusual>=1.2,<2\nloose~=1.4\nnoted==1.0  # slow\n\
                # 2.0 drops Windows\nabove==1.0\ncapped<2\ntight>=1,<1.5\npatch~=1.4.2\n";
    assert_eq!(held("requirements.txt", text), ["noted", "above", "capped", "tight", "patch"]);
    let text =
        "[package]\nname = 'a'\n[dependencies]\nexact = '=1.0.0'\ntilde = '~1.2'\nusual = '0.8'\n";
    assert_eq!(held("Cargo.toml", text), ["exact", "tilde"]);
}

#[test]
fn a_bot_covers_only_what_its_configuration_says() {
    const DEPENDABOT: &str = ".github/dependabot.yml";
    let project = [
        ("pyproject.toml", "[project]\nname = 'a'\ndependencies = ['b']\n"),
        (
            "uv.lock",
            "version = 1\n[[package]]\nname = 'a'\nversion = '1'\nsource = { editable = '.' }\n",
        ),
        ("tools/x/Cargo.toml", "[package]\nname = 'x'\n[dependencies]\ny = '1'\n"),
    ];
    for (path, text, expected) in [
        (DEPENDABOT, "updates: [{package-ecosystem: github-actions, directory: /}]", ""),
        (DEPENDABOT, "updates: [{package-ecosystem: pip, directory: /}]", ""),
        (DEPENDABOT, "updates: [{package-ecosystem: uv, directory: /}]", "uv"),
        (DEPENDABOT, "updates: [{package-ecosystem: cargo, directory: /}]", ""),
        (DEPENDABOT, "updates: [{package-ecosystem: cargo, directories: ['/tools/*']}]", "cargo"),
        (DEPENDABOT, "updates: [", "cargo hooks uv"),
        ("renovate.json5", "{extends: ['config:recommended',], // Ours.\n}", "cargo uv"),
        ("renovate.json", r#"{"extends": ["github>us/config"]}"#, "cargo hooks uv"),
        ("renovate.json", r#"{"enabledManagers": ["pre-commit"]}"#, "hooks"),
        ("renovate.json", r#"{"cargo": {"enabled": false}}"#, "uv"),
        (".pre-commit-config.yaml", "ci: {autoupdate_schedule: monthly}\nrepos: []", "hooks"),
    ] {
        let Inventory { sets, bots, .. } = inventory(&[&project[..], &[(path, text)]].concat());
        let covered = sets.iter().filter(|set| bots.for_set(set).is_some());
        let mut covered = Vec::from_iter(covered.map(|set| set.manager.program()));
        covered.extend(bots.for_hooks().map(|_| "hooks"));
        covered.sort_unstable();
        assert_eq!(covered.join(" "), expected, "{text}");
    }
    let mut bots = inventory(&project).bots;
    bots.learn_from(&[LoggedCommit {
        author: "pre-commit-ci[bot]".into(),
        message: String::new(),
        paths: Vec::new(),
    }]);
    assert_eq!(bots.for_hooks(), Some("pre-commit.ci"));
}

#[test]
fn ci_gives_the_least_python_only_where_no_manifest_does() {
    let ci = (
        ".github/workflows/a.yml",
        "jobs: {a: {strategy: {matrix: {python-version: [3.10, '3.9', pypy3.11]}}}}",
    );
    let least = |file| inventory(&[ci, file]).sets.remove(0).least_language;
    assert_eq!(least(("requirements.txt", "a==1\n")).as_deref(), Some("3.9"));
    let project = "[project]\nname = 'a'\nrequires-python = '>=3.8'\ndependencies = ['b']\n";
    assert_eq!(least(("pyproject.toml", project)).as_deref(), Some("3.8"));
}

#[test]
fn a_hooks_pin_moves_with_its_comment_and_nothing_else_changes() {
    let (old, new) = ("a".repeat(40), "b".repeat(40));
    let text = format!(
        "\u{feff}repos:\r\n- repo: one\r\n  rev: {old}  # frozen: v1.0.0\r\n- repo: local\r\n\
         - rev: \"1.0.0\"\r\n  repo: two\r\n- repo: noted\r\n  rev: v1.0.0 # 2 is broken\r\n\
         - repo: moving\r\n  rev: main\r\n"
    );
    let config = HookConfig::parse(&text);
    let moved = |url: &str, tag: &str| {
        config.with(&HookUpgrade { url: url.into(), tag: tag.into(), commit: new.clone() })
    };
    assert_eq!(
        moved("one", "v1.10.0"),
        text.replace(&old, &new).replace(": v1.0.0\r", ": v1.10.0\r")
    );
    assert_eq!(moved("two", "2.0.0"), text.replace("\"1.0.0\"", "\"2.0.0\""));
    for (url, tag) in [("two", "0.9.0"), ("noted", "v2.0.0"), ("moving", "v2.0.0")] {
        assert_eq!(moved(url, tag), text);
    }
}

#[test]
fn a_hook_that_is_put_back_or_removed_is_not_upgraded_whatever_its_comment() {
    let upgrade = HookUpgrade { url: "one".into(), tag: "v2.0.0".into(), commit: String::new() };
    for (url, rev, expected) in [
        ("one", "v2.0.0", true),
        ("one", "v2.1.0 # 3 is broken", true),
        ("one", "v1.0.0 # 2 is broken", false),
        ("one", "main", false),
        ("two", "v2.0.0", false),
    ] {
        let config = HookConfig::parse(&format!("repos:\n- repo: {url}\n  rev: {rev}\n"));
        assert_eq!(config.has(&upgrade), expected, "{url} {rev}");
    }
}

#[test]
fn a_cap_undoes_a_bots_upgrade_where_there_is_no_lock_file() {
    let set = |range: &str| {
        let text = format!("other==1.0\nfoo{range}\n");
        inventory(&[("requirements.txt", text.as_str())]).sets.remove(0)
    };
    for (old, bots, new, expected) in [
        ("==1.0", "==2.0", "<2", true),
        ("==1.0", "==2.0", "==1.5", true),
        ("==1.0", "==2.0", "==2.0", false),
        ("==1.0", "==2.0", ">=2.1", false),
        (">=1,<2", ">=1,<3", ">=1.1,<2", true),
        (">=1,<2", ">=1,<3", "==1.5", true),
        (">=1,<2", ">=1,<3", ">=2,<3", false),
        (">=1", ">=2", "<2", true),
        ("==1.0", "==1.0", "<1", false),
    ] {
        let found = is_undone("foo", &set(old), &set(bots), Some(&set(new)));
        assert_eq!(found, expected, "{old} {bots} {new}");
    }
}

#[test]
fn the_checks_are_not_said_to_pass_with_one_of_several_locked_versions() {
    let said = |versions: &[&str]| {
        let entries = versions.iter().map(|version| {
            format!("[[package]]\nname = 'b'\nversion = '{version}'\nsource = {{ registry = 'https://pypi.org/simple' }}\n")
        });
        let own =
            "version = 1\n[[package]]\nname = 'a'\nversion = '1'\nsource = { editable = '.' }\n";
        let after = inventory(&[
            ("pyproject.toml", "[project]\nname = 'a'\ndependencies = ['b']\n"),
            ("uv.lock", &format!("{own}{}", String::from_iter(entries))),
        ]);
        let (name, to, sets) = ("b".to_owned(), "6.1".to_owned(), vec!["uv.lock".to_owned()]);
        as_checked(&after, &Upgrade { name, to, sets, ..Upgrade::default() })
    };
    assert_eq!(said(&["6.1"]), "`b 6.1`");
    assert_eq!(said(&["5.2", "6.1"]), "a lock file that has `b 6.1`");
}
