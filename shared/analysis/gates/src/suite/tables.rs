//! The cases that a table-driven or parametrised test runs through.

use std::collections::HashMap;

use hedgerow_formats::{in_list, pattern};
use hedgerow_syntax::tree_sitter::Node;
use hedgerow_syntax::walk;

use super::assertions::{callee, check};
use super::{TestCheck, TestCheckKind};
use crate::change::{FileVersion, parts};

const LISTS: &str = "array_expression token_tree list tuple dictionary array literal_value";

/// The last value assigned to each name, used to find the table that a loop iterates over.
#[derive(Default)]
pub(super) struct Bindings<'a>(HashMap<&'a str, Node<'a>>);

impl<'a> Bindings<'a> {
    /// Starts with the file's own constants, which may come after the tests that use them.
    pub fn of(file: &'a FileVersion<'a>) -> Self {
        let mut bindings = Self::default();
        file.nodes().for_each(|node| bindings.note(file, node));
        bindings
    }

    pub fn note(&mut self, file: &'a FileVersion<'a>, node: Node<'a>) {
        let (name, value) = match node.kind() {
            "let_declaration" => ("pattern", "value"),
            "const_item" | "static_item" | "variable_declarator" | "var_spec" => ("name", "value"),
            "assignment" | "short_var_declaration" => ("left", "right"),
            _ => return,
        };
        if let Some(value) = node.child_by_field_name(value) {
            self.0.insert(file.field(node, name), value);
        }
    }

    /// The cases that this loop, attribute or call supplies.
    pub fn cases(&self, file: &'a FileVersion<'a>, node: Node<'a>) -> Vec<TestCheck<'a>> {
        let argument = |at: usize| parts(node.child_by_field_name("arguments")?).get(at).copied();
        let table = match (node.kind(), callee(file, node)) {
            ("attribute_item", _)
                if pattern!(r"^#\[(test_)?case\b").is_match(file.text_of(node)) =>
            {
                return vec![check(file, TestCheckKind::Case, &[node])];
            }
            ("for_expression", _) => node.child_by_field_name("value"),
            ("for_statement" | "for_in_statement" | "range_clause", _) => {
                node.child_by_field_name("right")
            }
            (_, Some(name)) if name.ends_with("parametrize") => argument(1),
            (_, Some(name)) if name.ends_with(".each") || name.ends_with(".for") => argument(0),
            (_, Some(name)) if name.ends_with(".forEach") => node.child_by_field_name("function"),
            _ => None,
        };
        let rows = table.and_then(|table| self.list(file, table)).map(rows).unwrap_or_default();
        rows.iter().map(|row| check(file, TestCheckKind::Case, row)).collect()
    }

    fn list(&self, file: &'a FileVersion<'a>, table: Node<'a>) -> Option<Node<'a>> {
        let name = pattern!(r"^&?(?:enumerate\()?(\w+)").captures(file.text_of(table));
        let value = name.and_then(|name| self.0.get(&name[1]).copied()).unwrap_or(table);
        // A list handed to a function is that function's input, not a table.
        let mut nodes = walk(value).take_while(|it| !it.kind().starts_with("argument"));
        nodes.find(|it| in_list(LISTS, it.kind()))
    }
}

/// Split at the commas, because a macro's rows are only tokens.
fn rows(list: Node<'_>) -> Vec<Vec<Node<'_>>> {
    let is_code =
        |it: &Node<'_>| it.kind() == "," || it.is_named() && !it.kind().ends_with("comment");
    let tokens: Vec<_> = list.children(&mut list.walk()).filter(is_code).collect();
    tokens.split(|it| it.kind() == ",").filter(|row| !row.is_empty()).map(<[_]>::to_vec).collect()
}
