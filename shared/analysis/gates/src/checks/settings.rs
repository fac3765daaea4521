//! Reads the settings of linters, type checkers and test runners as flat lists, in any format.

use hedgerow_formats::yaml::Yaml;
use hedgerow_formats::{in_list, parse_ini, pattern};
use hedgerow_syntax::tree_sitter::{Node, Tree};
use hedgerow_syntax::{Language, parse, walk};
use jsonc_parser::ParseOptions;
use serde_json::Value;

use crate::change::{FileVersion, is_ungated, parts};

/// One value, or one item of a list, under its keys. The first key names the tool.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ToolSetting {
    pub keys: Vec<String>,
    pub value: String,
}

type Pairs = Vec<(Vec<String>, String)>;
/// The error says why the text does not parse.
type SettingsResult<T> = Result<T, String>;

const MAX_SETTINGS_BYTES: usize = 1 << 20;
/// Each of these keys contains one command line, even if it is written as several lines or items.
pub(super) const OPTION_LISTS: &str = "addopts rustflags";

pub(super) fn read(file: &FileVersion<'_>) -> SettingsResult<Vec<ToolSetting>> {
    let (name, text) = (file.name().trim_start_matches('.'), file.text.as_str());
    let tool = pattern!(
        r"^(clippy|ruff|pytest|mypy|flake8|pylint|coverage|tsconfig|eslint|golangci|jest|vitest|mocha|biome|pyright)(rc|config|ignore)?(\.|$)"
    );
    let tool = tool.captures(name).and_then(|found| Some(found.get(1)?.as_str()));
    let ending = name.rsplit('.').next().unwrap_or_default();
    let parsed = |parser: fn(&str) -> SettingsResult<Pairs>| match text.len() {
        _ if !file.is_text => Err("it is not text, or is too large".to_owned()),
        0..=MAX_SETTINGS_BYTES => parser(text),
        _ => Err(format!("it is larger than {} MiB", MAX_SETTINGS_BYTES >> 20)),
    };
    let pairs = match (name, ending) {
        _ if !file.exists || is_ungated(file.path) || file.path.starts_with("examples/") => {
            Vec::new()
        }
        ("Cargo.toml" | "pyproject.toml", _) => parsed(toml)?,
        ("config.toml" | "config", _) if file.path.contains(".cargo/") => parsed(toml)?,
        ("setup.cfg" | "tox.ini", _) => parsed(ini)?,
        ("package.json", _) => parsed(json)?,
        ("conftest.py", _) => conftest(file),
        ("gitattributes", _) => unaudited(text),
        (_, "rs") => attributes(file),
        // `coverage.json` is coverage's report, not its settings.
        _ if tool.is_none() || name == "coverage.json" => Vec::new(),
        ("eslintignore", _) => {
            entries(text).map(|line| (vec!["ignores".into()], line.trim().into())).collect()
        }
        (_, "toml") => parsed(toml)?,
        (_, "yml" | "yaml") => parsed(yaml)?,
        (_, "json" | "jsonc") => parsed(json_with_comments)?,
        (_, "eslintrc") => parsed(json_with_comments).or_else(|_| parsed(yaml))?,
        (_, "js" | "cjs" | "mjs" | "ts" | "mts")
            if name.contains("config.") || name.contains("rc.") =>
        {
            parsed(script)?
        }
        (_, "ini" | "flake8" | "pylintrc" | "coveragerc") => parsed(ini)?,
        _ => Vec::new(),
    };
    let setting = |(keys, value): (Vec<String>, String)| {
        let keys = tool.into_iter().chain(keys.iter().map(String::as_str));
        let keys = keys.filter(|key| {
            !matches!(*key, "tool" | "ini_options" | "workspace" | "lint") || name == "package.json"
        });
        let mut keys: Vec<_> = keys.map(|key| key.replace("eslintConfig", "eslint")).collect();
        keys.dedup();
        let is_ours = pattern!(
            r"^(lints|lib|bin|test|package|build|scripts|clippy|ruff|pytest|mypy|flake8|pylint|coverage|tsconfig|eslint|golangci|jest|vitest|mocha|biome|pyright)$"
        );
        is_ours.is_match(keys.first()?).then_some(ToolSetting { keys, value })
    };
    Ok(pairs.into_iter().filter_map(setting).collect())
}

fn entries(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().map(|line| line.split(" #").next().unwrap_or_default().trim_end());
    lines.filter(|line| !line.is_empty() && !line.trim_start().starts_with(['#', ';']))
}

/// The paths that `.gitattributes` hides from the audit's linters.
fn unaudited(text: &str) -> Pairs {
    let hides = pattern!(r"\slinguist-(generated|vendored)(=true)?(\s|$)");
    let lines = entries(text).filter(|line| hides.is_match(line));
    lines.map(|line| (vec!["lints".into(), "exclude".into()], line.trim().into())).collect()
}

fn toml(text: &str) -> SettingsResult<Pairs> {
    let table: toml::Table = text.parse().map_err(|it: toml::de::Error| it.message().to_owned())?;
    Ok(flat(&serde_json::to_value(table).map_err(|error| error.to_string())?))
}

fn json(text: &str) -> SettingsResult<Pairs> {
    Ok(flat(&serde_json::from_str(text).map_err(|error| error.to_string())?))
}

fn json_with_comments(text: &str) -> SettingsResult<Pairs> {
    let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
    Ok(flat(&jsonc_parser::parse_to_serde_value(text, &options).map_err(|it| it.to_string())?))
}

/// The tools read only the first document.
fn yaml(text: &str) -> SettingsResult<Pairs> {
    Ok(Yaml::documents(text)?.first().map(|first| flat(&first.to_json())).unwrap_or_default())
}

fn flat(value: &Value) -> Pairs {
    let mut pairs = Vec::new();
    flatten(value, &mut Vec::new(), &mut pairs);
    pairs
}

/// Every parser here limits the depth.
fn flatten(value: &Value, keys: &mut Vec<String>, pairs: &mut Pairs) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                keys.push(key.clone());
                flatten(field, keys, pairs);
                keys.pop();
            }
        }
        Value::Array(items) if keys.last().is_some_and(|key| in_list(OPTION_LISTS, key)) => {
            let words: Vec<_> = items.iter().filter_map(Value::as_str).collect();
            pairs.push((keys.clone(), words.join(" ")));
        }
        Value::Array(items) => items.iter().for_each(|item| flatten(item, keys, pairs)),
        Value::String(text) => pairs.push((keys.clone(), text.clone())),
        Value::Bool(_) | Value::Number(_) => pairs.push((keys.clone(), value.to_string())),
        Value::Null => {}
    }
}

fn ini(text: &str) -> SettingsResult<Pairs> {
    let mut sections = parse_ini(text)?;
    let defaults = sections.remove("DEFAULT").unwrap_or_default();
    let mut pairs = Vec::new();
    for (name, own) in &sections {
        let name = name.replacen("mypy-", "mypy:", 1).replacen("pylint.", "pylint:", 1);
        let inherited = defaults.iter().filter(|(key, _)| !own.contains_key(*key));
        for (key, value) in own.iter().chain(inherited) {
            let keys = Vec::from_iter(name.split(':').chain([key.as_str()]).map(str::to_owned));
            if in_list(OPTION_LISTS, key) {
                pairs.push((keys, value.replace('\n', " ").trim().to_owned()));
                continue;
            }
            let items = entries(value).flat_map(|line| line.split(',')).map(str::trim);
            pairs.extend(items.filter(|it| !it.is_empty()).map(|it| (keys.clone(), it.to_owned())));
        }
    }
    Ok(pairs)
}

/// The literals of a JavaScript or TypeScript file.
fn script(text: &str) -> SettingsResult<Pairs> {
    let is_whole = |tree: &Tree| !tree.root_node().has_error();
    let parsed = |language| parse(language, text).filter(is_whole);
    let tree = parsed(Language::TypeScript).or_else(|| parsed(Language::JavaScript));
    let tree = tree.ok_or("it has a syntax error")?;
    let text_of =
        |node: Node<'_>| unquoted(text.get(node.byte_range()).unwrap_or_default()).to_owned();
    let (mut nodes, mut open, mut pairs) =
        (walk(tree.root_node()), Vec::<(usize, Node<'_>)>::new(), Vec::new());
    while let Some(node) = nodes.next() {
        open.retain(|(depth, _)| *depth < nodes.depth());
        match node.kind() {
            "pair" => open.extend(node.child_by_field_name("key").map(|key| (nodes.depth(), key))),
            "string" | "number" | "true" | "false"
                if open.last().is_some_and(|(_, key)| *key != node) =>
            {
                nodes.skip_children();
                pairs.push((open.iter().map(|(_, key)| text_of(*key)).collect(), text_of(node)));
            }
            _ => {}
        }
    }
    Ok(pairs)
}

fn conftest(file: &FileVersion<'_>) -> Pairs {
    let mut pairs = Vec::new();
    for node in file.nodes() {
        let mut add = |value: &str| {
            pairs.push((vec!["pytest".into(), "collect_ignore".into()], value.to_owned()))
        };
        if node.kind() == "expression_statement" && file.text_of(node).starts_with("collect_ignore")
        {
            walk(node)
                .filter(|it| it.kind() == "string")
                .for_each(|it| add(unquoted(file.text_of(it))));
        } else if node.kind() == "function_definition" && drops_tests(file.text_of(node)) {
            add(file.field(node, "name"));
        }
    }
    pairs
}

fn drops_tests(hook: &str) -> bool {
    pattern!(r"(?s)^def pytest_(ignore_collect|collection_modifyitems.*(skip|xfail|items(\[:\]|\.(remove|clear|pop))))").is_match(hook)
}

/// Reads `#![deny(…)]` and similar attributes, under the keys that those lints have in
/// `Cargo.toml`.
fn attributes(file: &FileVersion<'_>) -> Pairs {
    let items = file.syntax.iter().flat_map(|(_, tree)| parts(tree.root_node()));
    let lists = items.filter_map(|it| {
        pattern!(r"^#!\[(forbid|deny|warn)\(([\w\s:,]*)\)").captures(file.text_of(it))
    });
    let mut pairs = Vec::new();
    for list in lists {
        for lint in list[2].split(',').map(str::trim).filter(|lint| !lint.is_empty()) {
            let (tool, lint) = lint.split_once("::").unwrap_or(("rust", lint));
            pairs.push((["lints", tool, lint].map(str::to_owned).to_vec(), list[1].to_owned()));
        }
    }
    pairs
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}
