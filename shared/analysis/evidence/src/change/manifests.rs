//! The parts of a manifest that decide which tests run.

use std::collections::BTreeMap;

use hedgerow_formats::{file_name, in_list};
use serde_json::value::{RawValue, to_raw_value};
use toml::{Table, Value};

use super::source::{BOM, words};

const PYPROJECT_KEYS: &str = "tool.pytest tool.tox";
const CARGO_KEYS: &str = "test package.autotests lib.test lib.doctest lib.harness bin.test \
    bin.harness example.test profile.test workspace.default-members";
const PACKAGE_KEYS: &str = "jest mocha ava tap vitest";
const TEST_WORDS: &str = "test tests pretest posttest jest mocha ava tap vitest";

/// Values keep their text, as the order of keys matters in some of them.
type JsonObject = BTreeMap<String, Box<RawValue>>;

/// `host` with `guest`'s test settings. `None` if they are the same, or either does not parse.
pub(super) fn with_test_settings_of(path: &str, host: &[u8], guest: &[u8]) -> Option<Vec<u8>> {
    let [host, guest] = [host, guest].map(|it| it.strip_prefix(BOM.as_bytes()).unwrap_or(it));
    match file_name(path) {
        "pyproject.toml" => with_toml_keys(host, guest, PYPROJECT_KEYS),
        "Cargo.toml" if !host.is_empty() && !guest.is_empty() => {
            with_toml_keys(host, guest, CARGO_KEYS)
        }
        "package.json" => with_package_keys(host, guest),
        "setup.cfg" => {
            let ([rest, own], [_, other]) = (split_ini(host), split_ini(guest));
            let gap: &[u8] = if rest.ends_with(b"\n") || rest.is_empty() { b"" } else { b"\n" };
            (own.trim_ascii() != other.trim_ascii()).then(|| [&rest, gap, &other].concat())
        }
        _ => None,
    }
}

fn with_toml_keys(host: &[u8], guest: &[u8], keys: &str) -> Option<Vec<u8>> {
    let read = |bytes| str::from_utf8(bytes).ok()?.parse::<Table>().ok();
    let (host, guest) = (read(host)?, read(guest)?);
    let mut result = host.clone();
    keys.split_whitespace().for_each(|path| copy_key(&mut result, Some(&guest), path));
    (result != host).then(|| toml::to_string(&result).ok()).flatten().map(String::into_bytes)
}

fn copy_key(host: &mut Table, guest: Option<&Table>, path: &str) {
    let Some((key, rest)) = path.split_once('.') else {
        match guest.and_then(|guest| guest.get(path)) {
            Some(value) => host.insert(path.to_owned(), value.clone()),
            None => host.remove(path),
        };
        return;
    };
    let offered = guest.and_then(|guest| guest.get(key));
    match host.get_mut(key) {
        Some(Value::Table(inner)) => copy_key(inner, offered.and_then(Value::as_table), rest),
        Some(Value::Array(targets)) => {
            for target in targets.iter_mut().filter_map(Value::as_table_mut) {
                let mut others = offered.and_then(Value::as_array).into_iter().flatten();
                let same = others.find(|other| other.get("name") == target.get("name"));
                copy_key(target, same.and_then(Value::as_table), rest);
            }
        }
        Some(_) => {}
        None => {
            let mut inner = Table::new();
            copy_key(&mut inner, offered.and_then(Value::as_table), rest);
            if !inner.is_empty() {
                host.insert(key.to_owned(), inner.into());
            }
        }
    }
}

fn with_package_keys(host: &[u8], guest: &[u8]) -> Option<Vec<u8>> {
    let read = |bytes: &[u8]| serde_json::from_slice::<JsonObject>(bytes).ok();
    let scripts = |it: &JsonObject| {
        it.get("scripts").and_then(|it| read(it.get().as_bytes())).unwrap_or_default()
    };
    let (mut result, guest) = (read(host)?, read(guest)?);
    let (mut own, other) = (scripts(&result), scripts(&guest));
    let is_of_tests = |text: &str| words(text).any(|word| in_list(TEST_WORDS, word));
    // Such a script may call the tests, but is not how they are run.
    let is_release =
        |name: &str| ["publish", "release", "version"].iter().any(|it| name.contains(it));
    let names = own.iter().chain(&other).filter(|(name, command)| {
        is_of_tests(name) || is_of_tests(command.get()) && !is_release(name)
    });
    let names: Vec<_> = names.map(|(name, _)| name.clone()).collect();
    let has_other_scripts = copy_fields(&mut own, &other, names.iter().map(String::as_str));
    if has_other_scripts {
        result.insert("scripts".to_owned(), to_raw_value(&own).ok()?);
    }
    let has_other_settings = copy_fields(&mut result, &guest, PACKAGE_KEYS.split(' '));
    (has_other_scripts || has_other_settings).then(|| serde_json::to_vec_pretty(&result).ok())?
}

/// Returns whether any of them differed.
fn copy_fields<'a>(
    host: &mut JsonObject,
    guest: &JsonObject,
    names: impl Iterator<Item = &'a str>,
) -> bool {
    let value = |object: &JsonObject, name| {
        serde_json::from_str::<serde_json::Value>(object.get(name)?.get()).ok()
    };
    let different: Vec<_> =
        names.filter(|name| value(host, *name) != value(guest, *name)).collect();
    for &name in &different {
        host.remove(name);
        host.extend(guest.get(name).map(|value| (name.to_owned(), value.clone())));
    }
    !different.is_empty()
}

/// The other sections of `setup.cfg`, and those for tests. An indented `[` is part of a value.
fn split_ini(bytes: &[u8]) -> [Vec<u8>; 2] {
    let (mut halves, mut is_test) = ([Vec::new(), Vec::new()], false);
    for line in bytes.split_inclusive(|byte| *byte == b'\n') {
        if line.starts_with(b"[") {
            let starts = ["[tool:pytest]", "[pytest]", "[tox:", "[testenv", "[nosetests]"];
            is_test = starts.iter().any(|start| line.starts_with(start.as_bytes()));
        }
        halves[usize::from(is_test)].extend(line);
    }
    halves
}
