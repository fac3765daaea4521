use super::*;
use crate::protected::BUILT_IN;
use crate::table::known_keys;

const PAGE: &str = include_str!("../../../../../docs/settings.md");

/// The key and the default of each row under "Keys".
fn rows() -> Vec<(&'static str, &'static str)> {
    let section = PAGE.split("\n## ").find(|section| section.starts_with("Keys")).unwrap();
    let rows = section.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` | "));
    rows.map(|(key, rest)| (key, rest.split(" | ").next().unwrap())).collect()
}

#[test]
fn the_page_lists_every_key_and_no_other() {
    let known = known_keys();
    let is_table = |key: &str| known.iter().any(|other| other.starts_with(&format!("{key}.")));
    let keys: Vec<_> = known.iter().map(String::as_str).filter(|key| !is_table(key)).collect();
    assert_eq!(rows().iter().map(|(key, _)| *key).collect::<Vec<_>>(), keys);
}

#[test]
fn the_page_gives_the_true_defaults() {
    let stated = rows().into_iter().filter(|(_, default)| default.starts_with('`'));
    let file: String =
        stated.map(|(key, default)| format!("{key} = {}\n", default.trim_matches('`'))).collect();
    assert!(file.contains("limits.retries"));
    assert_eq!(from_operator(&file), Settings::default());
}

#[test]
fn the_page_lists_the_protected_paths() {
    for entry in BUILT_IN.map(|path| format!("`{path}`")) {
        assert!(PAGE.contains(&entry), "{entry}");
    }
}

#[test]
fn the_page_says_which_keys_a_repository_may_set() {
    let layer = PAGE.lines().find(|line| line.starts_with("2. The repository's")).unwrap();
    for (key, _) in rows() {
        let listed = key.split_once('.').map_or(key.to_owned(), |(table, _)| format!("[{table}]"));
        let row = PAGE.lines().find(|line| line.starts_with(&format!("| `{key}` |"))).unwrap();
        let is_open = layer.contains(&format!("`{listed}`")) && !row.contains("Operator only");
        let outcome = from_repo(format!("{key} = []"));
        assert_eq!(!matches!(outcome, Err(SettingsError::OperatorOnly { .. })), is_open, "{key}");
    }
}

#[test]
fn the_examples_on_the_page_load() {
    let examples: Vec<_> =
        PAGE.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert_ne!(from_repo(examples[0]).unwrap(), Settings::default());
    assert_ne!(from_operator(examples[1]), Settings::default());
}
