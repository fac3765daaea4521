//! The names that import statements define.

use std::collections::{BTreeMap, BTreeSet};

use hedgerow_syntax::tree_sitter::Node;
use hedgerow_syntax::{Language, walk};

use super::source::{SourceText, Splice, parts, words};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ImportedName {
    pub name: String,
    /// What the name stands for.
    pub origin: String,
    /// The module that is loaded for it.
    pub module: String,
}

/// Also true of what only passes names on: `mod a;`, `export { a }` and `__all__`.
pub(super) fn is_import(source: &SourceText, node: Node<'_>) -> bool {
    let has = |field| node.child_by_field_name(field).is_some();
    match node.kind() {
        "import_statement"
        | "import_from_statement"
        | "future_import_statement"
        | "use_declaration"
        | "extern_crate_declaration"
        | "import_declaration"
        | "package_clause" => true,
        "mod_item" => !has("body"),
        "export_statement" => {
            has("source") || parts(node).iter().any(|it| it.kind() == "export_clause")
        }
        "lexical_declaration" | "variable_declaration" => {
            parts(node).iter().all(|it| required_module(source, *it).is_some())
        }
        "expression_statement" if source.language == Language::Python => {
            let text = source.of(node);
            text.starts_with("__all__") && words(text).next() == Some("__all__")
        }
        _ => false,
    }
}

fn required_module<'a>(source: &'a SourceText, declarator: Node<'_>) -> Option<&'a str> {
    let call = declarator.child_by_field_name("value")?;
    (source.field(call, "function") == "require").then(|| source.field(call, "arguments"))
}

/// The names that one statement imports, each with the node that spells it.
pub(super) fn imported<'a>(source: &SourceText, node: Node<'a>) -> Vec<(ImportedName, Node<'a>)> {
    let mut found = Vec::new();
    let mut add = |name: &str, origin: &str, module: &str, at| {
        let (name, origin, module) = (name.to_owned(), origin.to_owned(), module.to_owned());
        found.push((ImportedName { name, origin, module }, at));
    };
    let name_of = |it: Node<'_>| source.of(it.child_by_field_name("name").unwrap_or(it));
    let alias_of = |it: Node<'_>| it.child_by_field_name("alias").map(|alias| source.of(alias));
    let unquoted = |text: &str| text.trim_matches(['"', '\'', '`', '(', ')']).to_owned();
    match (source.language, node.kind()) {
        (Language::Python, "import_statement") => {
            for it in parts(node) {
                let (module, alias) = (name_of(it), alias_of(it));
                let package = module.split('.').next().unwrap_or(module);
                add(alias.unwrap_or(package), alias.map_or(package, |_| module), module, it);
            }
        }
        (Language::Python, "import_from_statement") => {
            let module = source.field(node, "module_name");
            for it in parts(node).into_iter().skip(1) {
                let origin = format!("{module}.{}", name_of(it));
                add(alias_of(it).unwrap_or(name_of(it)), &origin, module, it);
            }
        }
        (Language::Rust, "use_declaration") => {
            let tree = node.child_by_field_name("argument");
            let mut open = Vec::from_iter(tree.map(|tree| (String::new(), tree)));
            while let Some((prefix, it)) = open.pop() {
                let path = format!("{prefix}{}", source.field(it, "path"));
                match (it.kind(), it.child_by_field_name("list")) {
                    (_, Some(list)) => open.push((format!("{path}::"), list)),
                    ("use_list", _) => {
                        open.extend(parts(it).iter().map(|it| (prefix.clone(), *it)))
                    }
                    ("use_as_clause", _) => add(source.field(it, "alias"), &path, "", it),
                    _ => {
                        let path = format!("{prefix}{}", source.of(it));
                        let path = path.trim_end_matches("::self");
                        add(path.rsplit("::").next().unwrap_or(path).trim(), path, "", it);
                    }
                }
            }
        }
        (Language::Go, _) => {
            for it in walk(node).filter(|it| it.kind() == "import_spec") {
                let (path, alias) = (unquoted(source.field(it, "path")), source.field(it, "name"));
                let last = path.rsplit('/').next().unwrap_or_default();
                add(if alias.is_empty() { last } else { alias }, &path, &path, it);
            }
        }
        (Language::Python | Language::Rust, _) => {}
        (_, "import_statement" | "export_statement") => {
            let (module, mut nodes) = (unquoted(source.field(node, "source")), walk(node));
            while let Some(it) = nodes.next() {
                if it.kind().ends_with("_specifier") {
                    nodes.skip_children();
                    let origin = format!("{module}.{}", name_of(it));
                    let name = alias_of(it).unwrap_or(name_of(it));
                    let mark = if it.kind() == "export_specifier" { "export " } else { "" };
                    add(&format!("{mark}{name}"), &origin, &module, it);
                } else if it.kind() == "identifier" {
                    add(source.of(it), &module, &module, it);
                }
            }
        }
        _ => {
            for declarator in parts(node) {
                let module = unquoted(required_module(source, declarator).unwrap_or_default());
                for it in declarator.child_by_field_name("name").into_iter().flat_map(walk) {
                    if it.kind() == "pair_pattern" {
                        let origin = format!("{module}.{}", source.field(it, "key"));
                        add(source.field(it, "value"), &origin, &module, it);
                    } else if matches!(
                        it.kind(),
                        "identifier" | "shorthand_property_identifier_pattern"
                    ) {
                        add(source.of(it), &module, &module, it);
                    }
                }
            }
        }
    }
    found
}

pub(super) fn all_imported(source: &SourceText) -> Vec<(ImportedName, Node<'_>)> {
    let statements = source.root().into_iter().flat_map(walk).filter(|it| is_import(source, *it));
    statements.flat_map(|statement| imported(source, statement)).collect()
}

/// The names that both sides import, from different places.
pub(super) fn rebound<'a>(
    sides: [impl IntoIterator<Item = &'a ImportedName>; 2],
) -> BTreeSet<String> {
    let mut origins = BTreeMap::<&str, [BTreeSet<&str>; 2]>::new();
    for (side, names) in sides.into_iter().enumerate() {
        for it in names.into_iter().filter(|it| !matches!(&*it.name, "*" | "_" | ".")) {
            origins.entry(&it.name).or_default()[side].insert(&it.origin);
        }
    }
    origins.retain(|_, [old, new]| !old.is_empty() && !new.is_empty() && old != new);
    origins.into_keys().map(str::to_owned).collect()
}

/// Go refuses an unused import, so those that only `head` uses are renamed to `_`.
pub(super) fn unused_go_imports(variant: &SourceText, head: &SourceText) -> Vec<Splice> {
    let packages = |source: &SourceText| -> BTreeSet<String> {
        let qualifier = |it: Node<'_>| match it.kind() {
            "selector_expression" => Some(source.field(it, "operand").to_owned()),
            "qualified_type" => Some(source.field(it, "package").to_owned()),
            _ => None,
        };
        source.root().into_iter().flat_map(walk).filter_map(qualifier).collect()
    };
    let unused = &packages(head) - &packages(variant);
    let specs = all_imported(variant).into_iter().filter(|(it, _)| unused.contains(&it.name));
    specs.map(|(it, spec)| (spec.byte_range(), format!("_ \"{}\"", it.module).into())).collect()
}
