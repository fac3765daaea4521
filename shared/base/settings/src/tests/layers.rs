use std::path::Path;

use super::*;

#[test]
fn later_layers_win_key_by_key() {
    let operator =
        operator("[limits]\nturns = 2\nopen_prs = 2\n[Repos.\"Acme/App\".limits]\nopen_prs = 3")
            .unwrap();
    let limits = |repo| {
        let file = b"[limits]\nretries = 1\nturns = 1\nopen_prs = 1";
        let limits = operator.settings(&[repo], Some(file)).unwrap().limits;
        (limits.change_requests, limits.retries, limits.turns, limits.open_prs)
    };
    assert_eq!(limits("Acme/App"), (5, 1, 2, 3));
    assert_eq!(limits("acme/app"), (5, 1, 2, 3));
    assert_eq!(limits("acme/other"), (5, 1, 2, 2));
}

#[test]
fn a_table_that_names_a_forge_applies_only_there() {
    let text = "[repos.'a/b']\nformat = 'any'\n[repos.'one:a/b.git']\nformat = 'own'";
    let format =
        |address| operator(text).unwrap().settings(&["a/b", address], None).unwrap().format;
    assert_eq!([format("one:a/b"), format("other:a/b")], [["own"], ["any"]]);
}

#[test]
fn a_plain_repository_is_named_by_path_or_url() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().to_str().unwrap();
    let text = format!(
        "[repos.'{path}/.']\nformat = 'a'\n[repos.'https://example.com/a.git']\nformat = 'b'"
    );
    let operator = operator(&text).unwrap();
    assert_eq!(operator.settings(&[path], None).unwrap().format, ["a"]);
    assert_eq!(operator.settings(&["https://example.com/a/"], None).unwrap().format, ["b"]);
}

#[test]
fn the_flag_beats_the_variable_which_beats_the_file() {
    let text = "[repos.'a/b'.models]\ndefault = 'openai/file'\ngardener = 'Anthropic/Own'";
    let environment = environment(&[("HEDGEROW_MODEL", "openai-responses/variable")]).unwrap();
    let models =
        |flag| load(text, &environment, flag).unwrap().settings(&["a/b"], None).unwrap().models;
    assert_eq!(models(None).for_role(ModelRole::Reviewer), Some("openai-responses/variable"));
    assert_eq!(
        models(Some("openai/org/flag")).for_role(ModelRole::Reviewer),
        Some("openai/org/flag")
    );
    assert_eq!(models(Some("openai/flag")).for_role(ModelRole::Planner), Some("anthropic/Own"));
    assert_eq!(Settings::default().models.for_role(ModelRole::Gardener), None);
    assert_refused(load("", &environment, Some("gpt")), "--model must be anthropic/NAME");
}

#[test]
fn a_repository_cannot_set_operator_tables() {
    for text in [
        "[Models]\ndefault = 'openai/a'",
        "sandbox.env = ['A']",
        "[repos.'a/b']",
        "[git]",
        "[fleet]",
        "[budget]",
    ] {
        assert_refused(from_repo(text), "hedgerow.toml: a repository can't set");
    }
}

#[test]
fn a_new_key_is_the_operators_unless_it_says_otherwise() {
    use crate::table::{KeyLocation, SetBy, Setting, table};
    table! {
        Later {
            unmarked: bool = false;
            marked: bool = false, by Repository;
        }
    }
    let marks = <Later as crate::reference::Documented>::keys().into_iter();
    assert_eq!(Vec::from_iter(marks.map(|key| key.by_repository)), [false, true]);
    let set = |key: &str, author| {
        let layer = toml::Value::Table(format!("{key} = true").parse().unwrap());
        Later::default().apply(&layer, &KeyLocation::top("a.toml", author))
    };
    assert_refused(set("Unmarked", SetBy::Repository), "a repository can't set `unmarked`");
    assert!(set("unmarked", SetBy::Operator).is_ok() && set("marked", SetBy::Repository).is_ok());
}

#[test]
fn an_unknown_key_names_the_file_and_the_nearest_key() {
    assert_refused(
        from_repo("[limits]\nretrys = 1"),
        "hedgerow.toml: unknown key `limits.retrys`; the nearest known one is `limits.retries`",
    );
    assert_refused(from_repo("[audit]\nchecks = []"), "nearest known one is `checks`");
    assert_refused(from_repo("[limit]"), "nearest known one is `limits`");
    assert_refused(
        operator("[repos.'a/b']\nchekcs = []"),
        "config.toml: unknown key `repos.\"a/b\".chekcs`",
    );
}

#[test]
fn unreadable_files_are_refused_with_the_cause() {
    assert_refused(from_repo("\r\n\r\nchecks = [oops"), "hedgerow.toml, line 3");
    assert_refused(from_repo("checks = “a”"), "curly quotes");
    assert_refused(from_repo(r"{\rtf1\ansi checks = []}"), "rich text");
    assert_refused(from_repo(r#"checks = "C:\Users\a""#), "within single quotes");
    assert_refused(from_repo("<<<<<<< HEAD\nchecks = []"), "merge conflict");
    assert_refused(from_repo([0; 9]), "binary");
    assert_refused(operator(&"#".repeat(MAX_FILE_BYTES + 1)), "256 KiB");
    let environment = environment(&[("HEDGEROW_CONFIG", "no-such-file.toml")]).unwrap();
    assert_refused(
        OperatorSettings::load(&environment, SettingsFlags::default()),
        "no-such-file.toml",
    );
}

#[test]
fn every_layer_adds_to_the_protected_paths() {
    let operator = operator("protected = ['*.lock', 'vendor/']").unwrap();
    let settings = operator.settings(&[], Some(b"protected = '/docs/*.md'")).unwrap();
    for path in [
        ".github/workflows/ci.yml",
        "sub/.GIT/hooks/x",
        "./src/../hedgerow.toml",
        "tasks/gardener-done/a.md",
        "tasks/gardener-backlog",
        "../x",
        "/etc/x",
        "a/Cargo.lock",
        "vendor/a/b",
        "docs/a.md",
    ] {
        assert!(settings.is_protected(Path::new(path)), "{path}");
    }
    for path in [".gitignore", "src/../README.md", "docs/a/b.md", "tasks/mod.rs"] {
        assert!(!settings.is_protected(Path::new(path)), "{path}");
    }
}

#[test]
fn a_signing_key_is_found_from_the_file_that_names_it() {
    let key = from_operator("git.signing_key_file = 'keys/id'").git.signing_key_file.unwrap();
    assert!(key.starts_with(std::env::temp_dir()) && key.ends_with("keys/id"));
}

#[test]
fn the_flags_can_be_given_again_and_the_environment_is_left_out() {
    let environment = environment(&[("HEDGEROW_MODEL", "openai/variable")]).unwrap();
    let arguments =
        |flags| OperatorSettings::load(&environment, flags).unwrap().arguments().join(" ");
    assert_eq!(arguments(SettingsFlags::default()), "");
    let flags = SettingsFlags {
        model: Some("openai/a".into()),
        no_sandbox: true,
        ..SettingsFlags::default()
    };
    assert_eq!(arguments(flags), "--model openai/a --no-sandbox");
}
