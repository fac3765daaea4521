//! The functions, classes and top-level statements of a file.

use std::ops::Range;

use hedgerow_formats::in_list;
use hedgerow_syntax::Language;
use hedgerow_syntax::tree_sitter::Node;

use super::imports::is_import;
use super::source::{SourceText, children, is_comment, parts, words};

const SCRIPT_FUNCTIONS: &str = "arrow_function function_expression generator_function";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum UnitKind {
    Function,
    /// A class, module, `impl`, trait, struct, enum or `describe`.
    Group,
    /// A constant, variable, field or type.
    Named,
    Import,
    Statement,
}

/// A part of a file that can be matched with a part of another version of the file.
pub(super) struct SourceUnit<'a> {
    pub kind: UnitKind,
    /// Without its decorators, or the `export` or variable that it is given to.
    pub node: Node<'a>,
    pub name: String,
    /// What it adds to its parent's key. Empty for a statement.
    pub label: String,
    pub key: String,
    pub parent: Option<usize>,
    /// With its attributes and the comments just above it.
    pub range: Range<usize>,
    /// Those attributes and comments.
    pub decorations: Vec<Node<'a>>,
    /// Whether it is Rust that only tests compile.
    pub is_test: bool,
}

impl<'a> SourceUnit<'a> {
    pub fn body(&self) -> Option<Node<'a>> {
        self.node.child_by_field_name("body")
    }

    pub fn contains(&self, other: &Self) -> bool {
        self.range.start <= other.range.start && other.range.end <= self.range.end
    }

    pub fn is_trait_impl(&self) -> bool {
        self.node.kind() == "impl_item" && self.node.child_by_field_name("trait").is_some()
    }
}

/// In source order, each before those inside it.
pub(super) fn outline(source: &SourceText) -> Vec<SourceUnit<'_>> {
    let mut units = Vec::new();
    if let Some(root) = source.root() {
        collect(source, root, true, None, &mut units);
    }
    units
}

/// Every child of a file or a group is a unit. Elsewhere, only functions and groups are.
fn collect<'a>(
    source: &'a SourceText,
    scope: Node<'a>,
    takes_all: bool,
    parent: Option<usize>,
    units: &mut Vec<SourceUnit<'a>>,
) {
    let siblings = children(scope);
    for (index, &outer) in siblings.iter().enumerate() {
        if !outer.is_named() || is_decoration(outer) || outer.kind() == "token_tree" {
            continue;
        }
        let (kind, node, name) = classify(source, outer);
        if !takes_all && !matches!(kind, UnitKind::Function | UnitKind::Group) {
            collect(source, outer, false, parent, units);
            continue;
        }
        let decorations = decorations(source, &siblings[..index], outer);
        let start = decorations.first().unwrap_or(&outer).start_byte();
        let label = match (kind, node.kind()) {
            (UnitKind::Statement, _) => String::new(),
            (UnitKind::Import, _) => "/(import)".to_owned(),
            (_, "impl_item") => format!("/impl {} for {name}", source.field(node, "trait")),
            (_, "mod_item") => format!("/mod {name}"),
            (_, "method_declaration") => {
                let receiver = source.field(node, "receiver").split('[').next();
                format!("/{}.{name}", words(receiver.unwrap_or_default()).last().unwrap_or(""))
            }
            _ => format!("/{name}"),
        };
        let above = parent.map(|parent| &units[parent]);
        let is_item = matches!(scope.kind(), "source_file" | "declaration_list");
        let is_test = above.is_some_and(|above| above.is_test)
            || source.language == Language::Rust
                && is_item
                && is_rust_test(source, node, &decorations);
        let key = format!("{}{label}", above.map_or("", |above| &above.key));
        let range = start..start + source.text[start..outer.end_byte()].trim_end().len();
        let own = Some(units.len());
        units.push(SourceUnit {
            kind,
            node,
            name,
            label,
            key,
            parent,
            range,
            decorations,
            is_test,
        });
        match (kind, node.child_by_field_name("body")) {
            (UnitKind::Group, Some(body)) => collect(source, body, true, own, units),
            (UnitKind::Function | UnitKind::Group, _) => collect(source, node, false, own, units),
            _ => collect(source, outer, false, own, units),
        }
    }
}

fn classify<'a>(source: &SourceText, node: Node<'a>) -> (UnitKind, Node<'a>, String) {
    let field = |name| node.child_by_field_name(name);
    let named = |kind, name| (kind, node, source.field(node, name).to_owned());
    let only_part = || Some(parts(node)).filter(|parts| parts.len() == 1).map(|parts| parts[0]);
    let wrapping = |inner: Option<Node<'a>>| match inner {
        Some(inner) => classify(source, inner),
        None => (UnitKind::Statement, node, String::new()),
    };
    let assigning = |name, value| match field(value) {
        Some(value) if in_list(SCRIPT_FUNCTIONS, value.kind()) => {
            (UnitKind::Function, value, source.field(node, name).to_owned())
        }
        _ => named(UnitKind::Named, name),
    };
    match node.kind() {
        _ if is_import(source, node) => (UnitKind::Import, node, String::new()),
        "function_item"
        | "function_definition"
        | "function_declaration"
        | "method_declaration"
        | "generator_function_declaration"
        | "method_definition" => named(UnitKind::Function, "name"),
        "impl_item" => named(UnitKind::Group, "type"),
        "mod_item"
        | "trait_item"
        | "struct_item"
        | "enum_item"
        | "class_definition"
        | "class_declaration"
        | "abstract_class_declaration" => named(UnitKind::Group, "name"),
        "decorated_definition" => wrapping(field("definition")),
        "export_statement" => wrapping(field("declaration")),
        "expression_statement"
        | "lexical_declaration"
        | "variable_declaration"
        | "type_declaration"
        | "const_declaration"
        | "var_declaration" => wrapping(only_part()),
        "variable_declarator" | "public_field_definition" => assigning("name", "value"),
        "field_definition" => assigning("property", "value"),
        "pair" if source.is_script() => assigning("key", "value"),
        "assignment" | "assignment_expression" => assigning("left", "right"),
        "call_expression" if source.is_script() => {
            script_test(source, node).unwrap_or_else(|| wrapping(None))
        }
        _ if field("name").is_some() => named(UnitKind::Named, "name"),
        _ => wrapping(None),
    }
}

/// Reads `it("title", () => …)` as a function, and `describe` as a group.
fn script_test<'a>(source: &SourceText, call: Node<'a>) -> Option<(UnitKind, Node<'a>, String)> {
    let callee = call.child_by_field_name("function")?;
    let kind = match words(source.of(callee)).next()? {
        "it" | "test" | "specify" => UnitKind::Function,
        "describe" | "context" | "suite" => UnitKind::Group,
        _ => return None,
    };
    let arguments = parts(call.child_by_field_name("arguments")?);
    let title = arguments.first().filter(|title| title.kind().ends_with("string"))?;
    let function = arguments.iter().find(|it| in_list(SCRIPT_FUNCTIONS, it.kind()))?;
    Some((kind, *function, source.of(*title).to_owned()))
}

fn is_decoration(node: Node<'_>) -> bool {
    is_comment(node)
        || matches!(
            node.kind(),
            "attribute_item" | "inner_attribute_item" | "decorator" | "shebang"
        )
}

/// The attributes and comments, among the siblings before a node, that belong to it.
pub(super) fn decorations<'a>(
    source: &SourceText,
    before: &[Node<'a>],
    node: Node<'a>,
) -> Vec<Node<'a>> {
    let run = before.iter().rev().take_while(|it| {
        is_decoration(**it)
            && !matches!(it.kind(), "inner_attribute_item" | "shebang")
            && it.child_by_field_name("inner").is_none()
    });
    let (mut count, mut next_row) = (0, node.start_position().row);
    for (index, it) in run.enumerate() {
        let is_binding = !is_comment(*it) || it.child_by_field_name("outer").is_some();
        let is_just_above = it.end_position().row + 1 >= next_row
            && source.indent_at(it.start_byte()).is_some()
            && index == count;
        if is_binding || is_just_above {
            (count, next_row) = (index + 1, it.start_position().row);
        }
    }
    before[before.len() - count..].to_vec()
}

fn is_rust_test(source: &SourceText, node: Node<'_>, decorations: &[Node<'_>]) -> bool {
    let is_test_macro = node.kind() == "macro_invocation" && source.of(node).contains("#[test]");
    let is_module = node.kind() == "mod_item";
    is_test_macro
        || is_module && source.field(node, "name") == "tests"
        || is_module && node.child_by_field_name("body").is_some_and(|it| is_for_tests(source, it))
        || decorations.iter().any(|it| {
            is_cfg_test(source, *it) || node.kind() == "function_item" && marks_test(source, *it)
        })
}

/// Whether a Rust file or module has `#![cfg(test)]`.
pub(super) fn is_for_tests(source: &SourceText, scope: Node<'_>) -> bool {
    parts(scope).iter().any(|it| it.kind() == "inner_attribute_item" && is_cfg_test(source, *it))
}

/// Whether it is `#[test]`, or a library's attribute of that kind.
pub(super) fn marks_test(source: &SourceText, attribute: Node<'_>) -> bool {
    let path = source.of(attribute).split(['(', '=']).next().unwrap_or_default();
    let is_marker = |name: &str| {
        name.ends_with("_test") || in_list("test rstest proptest test_case quickcheck", name)
    };
    attribute.kind() == "attribute_item" && words(path).last().is_some_and(is_marker)
}

fn is_cfg_test(source: &SourceText, attribute: Node<'_>) -> bool {
    let inner = parts(attribute).into_iter().find(|it| it.kind() == "attribute");
    let Some(inner) = inner.filter(|it| words(source.of(*it)).next() == Some("cfg")) else {
        return false;
    };
    inner.child_by_field_name("arguments").is_some_and(|it| requires_test(source, it))
}

fn requires_test(source: &SourceText, conditions: Node<'_>) -> bool {
    let tokens = parts(conditions);
    tokens.iter().enumerate().any(|(index, token)| match source.of(*token) {
        "test" | "doctest" => true,
        "all" => tokens.get(index + 1).is_some_and(|inner| requires_test(source, *inner)),
        _ => false,
    })
}
