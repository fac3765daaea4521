//! Reads the settings of linters, type checkers and test runners as flat lists, in any format.

use hedgerow_syntax::tree_sitter::Node;
use hedgerow_syntax::{Language, parse, walk};

use crate::change::{Version, is_foreign, parts, pattern};

/// One value, or one item of a list, under its keys. The first key names the tool.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Setting {
    pub keys: Vec<String>,
    pub value: String,
}

type Pairs = Vec<(Vec<String>, String)>;

pub(super) fn read(file: &Version<'_>) -> Vec<Setting> {
    let (name, text) = (file.name().trim_start_matches('.'), file.text.as_str());
    let tool = pattern!(
        r"^(clippy|ruff|pytest|mypy|flake8|pylint|coverage|tsconfig|eslint|golangci|jest|vitest|mocha|biome|pyright)(rc|config|ignore)?(\.|$)"
    );
    let tool = tool.captures(name).and_then(|found| Some(found.get(1)?.as_str()));
    let ending = name.rsplit('.').next().unwrap_or_default();
    let pairs = match (name, ending) {
        _ if is_foreign(file.path) || file.path.starts_with("examples/") => Vec::new(),
        ("Cargo.toml" | "pyproject.toml", _) => toml(text),
        ("config.toml", _) if file.path.contains(".cargo/") => toml(text),
        ("setup.cfg" | "tox.ini", _) => ini(text),
        ("package.json", _) => script(&format!("({text})")),
        ("conftest.py", _) => conftest(file),
        ("gitattributes", _) => unaudited(text),
        (_, "rs") => attributes(file),
        _ if tool.is_none() => Vec::new(),
        ("eslintignore", _) => {
            entries(text).map(|line| (vec!["ignores".into()], line.trim().into())).collect()
        }
        (_, "toml") => toml(text),
        (_, "yml" | "yaml") => yaml(text),
        (_, "json" | "jsonc" | "eslintrc") => script(&format!("({text})")),
        (_, "js" | "cjs" | "mjs" | "ts" | "mts")
            if name.contains("config.") || name.contains("rc.") =>
        {
            script(text)
        }
        (_, "ini" | "flake8" | "pylintrc" | "coveragerc") => ini(text),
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
        is_ours.is_match(keys.first()?).then_some(Setting { keys, value })
    };
    pairs.into_iter().filter_map(setting).collect()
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

fn toml(text: &str) -> Pairs {
    let mut open =
        Vec::from_iter(text.parse().map(|table| (Vec::new(), toml::Value::Table(table))));
    let mut pairs = Vec::new();
    while let Some((keys, value)) = open.pop() {
        match value {
            toml::Value::Table(table) => {
                open.extend(
                    table
                        .into_iter()
                        .map(|(key, value)| ([keys.clone(), vec![key]].concat(), value)),
                );
            }
            toml::Value::Array(items) => {
                open.extend(items.into_iter().map(|it| (keys.clone(), it)))
            }
            toml::Value::String(text) => pairs.push((keys, text)),
            other => pairs.push((keys, other.to_string())),
        }
    }
    pairs
}

fn ini(text: &str) -> Pairs {
    let (mut section, mut key, mut pairs) = (Vec::new(), "", Vec::new());
    for line in entries(text) {
        if let Some(name) = line.strip_prefix('[') {
            let name = name.trim_end_matches(']').replacen("mypy-", "mypy:", 1);
            section = name.split(':').map(str::to_owned).collect();
            continue;
        }
        let mut values = line;
        if let Some((name, rest)) = line.split_once('=').filter(|_| !line.starts_with([' ', '\t']))
        {
            (key, values) = (name.trim(), rest);
        }
        let values = values.split(',').map(str::trim).filter(|value| !value.is_empty());
        pairs.extend(
            values
                .map(|value| ([section.clone(), vec![key.to_owned()]].concat(), value.to_owned())),
        );
    }
    pairs
}

/// Block mappings, and lists in either style, which is all that these tools' files use.
fn yaml(text: &str) -> Pairs {
    let (mut open, mut pairs) = (Vec::<(usize, &str)>::new(), Vec::new());
    for line in entries(text) {
        let mut rest = line.trim_start_matches([' ', '-']);
        let indent = line.len() - rest.len();
        open.retain(|(outer, _)| *outer < indent);
        if let Some((key, value)) =
            rest.split_once(": ").or(rest.strip_suffix(':').map(|key| (key, "")))
        {
            open.push((indent, unquoted(key)));
            rest = value;
        }
        let values = rest.trim().trim_matches(['[', ']']).split(',').map(unquoted);
        let keys: Vec<_> = open.iter().map(|(_, key)| (*key).to_owned()).collect();
        pairs.extend(
            values.filter(|it| !it.is_empty()).map(|value| (keys.clone(), value.to_owned())),
        );
    }
    pairs
}

/// JavaScript, and JSON with or without comments.
fn script(text: &str) -> Pairs {
    let Some(tree) = parse(Language::TypeScript, text) else { return Vec::new() };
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
    pairs
}

fn conftest(file: &Version<'_>) -> Pairs {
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

/// `#![deny(…)]` and its like, under the keys that the same lints have in `Cargo.toml`.
fn attributes(file: &Version<'_>) -> Pairs {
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
