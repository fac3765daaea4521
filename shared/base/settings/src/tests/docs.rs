//! Checks the reference page and the JSON Schema against the parser.

use std::collections::BTreeSet;

use serde_json::Value;

use super::*;
use crate::protected::{BUILT_IN, CI_FILES};
use crate::reference::{self, Documented, leaves};
use crate::table::{dotted, known_keys};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../docs/reference");
const MARKER: &str = "<!-- Everything below is generated from the crate hedgerow-settings. \
    To update it, run that crate's tests with HEDGEROW_UPDATE_DOCS=1. -->\n";
const REPOSITORY: &str = "";
const OPERATOR: &str = "/$defs/operator";

/// The hand-written part of the page. It is read once, before any test rewrites the file.
static PROSE: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
    let page = std::fs::read_to_string(format!("{FOLDER}/settings.md")).unwrap();
    page.split_once(MARKER).expect("the page has its marker").0.to_owned()
});

/// Validates with the few keywords that the schema uses.
fn is_valid(root: &Value, schema: &Value, value: &Value) -> bool {
    let valid = |schema, value| is_valid(root, schema, value);
    let Some(keywords) = schema.as_object() else { return schema == true };
    let has_type = |name: &Value| match name.as_str().unwrap() {
        "object" => value.is_object(),
        "array" => value.is_array(),
        "string" => value.is_string(),
        "boolean" => value.is_boolean(),
        "integer" => value.is_i64(),
        name => name == "number" && value.is_number(),
    };
    keywords.iter().all(|(keyword, rule)| match keyword.as_str() {
        "$ref" => valid(root.pointer(&rule.as_str().unwrap()[1..]).unwrap(), value),
        "type" => rule.as_array().map_or_else(|| has_type(rule), |any| any.iter().any(has_type)),
        "enum" => rule.as_array().unwrap().contains(value),
        "anyOf" => rule.as_array().unwrap().iter().any(|schema| valid(schema, value)),
        "minimum" => value.as_f64() >= rule.as_f64(),
        "maximum" => value.as_f64() <= rule.as_f64(),
        "items" => value.as_array().into_iter().flatten().all(|item| valid(rule, item)),
        "additionalProperties" => value
            .as_object()
            .into_iter()
            .flatten()
            .all(|(key, value)| valid(schema["properties"].get(key).unwrap_or(rule), value)),
        "properties" | "title" | "description" | "default" | "$schema" | "$defs" => true,
        _ => panic!("the schema uses `{keyword}`, which this test does not check"),
    })
}

fn schema_accepts(pointer: &str, text: &str) -> bool {
    let root = reference::schema();
    is_valid(&root, root.pointer(pointer).unwrap(), &toml::from_str(text).unwrap())
}

/// Every table and key that `schema` names, dotted.
fn keys_in(root: &Value, schema: &Value, table: &str) -> BTreeSet<String> {
    if let Some(target) = schema["$ref"].as_str() {
        return keys_in(root, root.pointer(&target[1..]).unwrap(), table);
    }
    let each = schema["properties"].as_object().into_iter().flatten().flat_map(|(name, schema)| {
        let key = dotted(table, name);
        keys_in(root, schema, &key).into_iter().chain([key])
    });
    each.collect()
}

#[test]
fn the_page_and_the_schema_are_up_to_date() {
    for (name, text) in [
        ("settings.md", format!("{}{MARKER}{}", *PROSE, reference::markdown())),
        ("hedgerow.schema.json", format!("{:#}\n", reference::schema())),
    ] {
        let path = format!("{FOLDER}/{name}");
        if std::env::var("HEDGEROW_UPDATE_DOCS").as_deref() == Ok("1") {
            std::fs::write(&path, &text).unwrap();
        }
        let is_current = std::fs::read_to_string(&path).unwrap() == text;
        assert!(is_current, "{path} is out of date: run this test with HEDGEROW_UPDATE_DOCS=1");
    }
}

#[test]
fn the_schema_names_exactly_the_keys_that_the_parser_accepts() {
    let root = reference::schema();
    let keys_at = |pointer: &str| keys_in(&root, root.pointer(pointer).unwrap(), "");
    let mut known = BTreeSet::from_iter(known_keys());
    assert_eq!(keys_at(&format!("{OPERATOR}/properties/repos/additionalProperties")), known);
    known.insert("repos".to_owned());
    assert_eq!(keys_at(OPERATOR), known);
    known.retain(|key| {
        !matches!(from_repo(format!("{key} = []")), Err(SettingsError::OperatorOnly { .. }))
    });
    assert_eq!(keys_at(REPOSITORY), known);
}

#[test]
fn the_parser_and_the_schema_accept_the_examples() {
    let examples: Vec<_> =
        PROSE.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    let [of_repo, of_operator] = examples[..] else { panic!("the page has two examples") };
    assert_ne!(from_repo(of_repo).unwrap(), Settings::default());
    assert_ne!(from_operator(of_operator), Settings::default());
    assert!(schema_accepts(REPOSITORY, of_repo) && schema_accepts(OPERATOR, of_repo));
    assert!(schema_accepts(OPERATOR, of_operator) && !schema_accepts(REPOSITORY, of_operator));
}

#[test]
fn the_parser_and_the_schema_both_refuse_wrong_keys_and_values() {
    for text in [
        "limits.retrys = 1",
        "limits.turns = 0",
        "limits.work_timeout = 60",
        "audit.detectors = ['lint']",
        "prices.'openai/a'.inputs = 1",
        "repos.'a/b'.sandbox.enabled = 1",
    ] {
        assert!(operator(text).is_err() && !schema_accepts(OPERATOR, text), "{text}");
    }
}

#[test]
fn the_stated_defaults_are_the_true_ones() {
    let keys = Settings::keys();
    let stated = leaves("", &keys).into_iter().filter(|(_, key)| !key.default.is_null());
    let file: String = stated.map(|(name, key)| format!("{name} = {}\n", key.default)).collect();
    assert!(file.contains("limits.retries") && schema_accepts(OPERATOR, &file));
    let settings = from_operator(&file);
    assert_eq!(settings.prices.of("openai/NAME"), Some(Price::default()));
    assert_eq!(Settings { prices: Prices::default(), ..settings }, Settings::default());
}

#[test]
fn the_page_lists_the_protected_paths() {
    for entry in BUILT_IN.iter().chain(&CI_FILES).map(|path| format!("`{path}`")) {
        assert!(PROSE.contains(&entry), "{entry}");
    }
}
