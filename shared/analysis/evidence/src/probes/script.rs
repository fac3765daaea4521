//! Probes for JavaScript and TypeScript. The helper is a hoisted function at the end of the file.

use hedgerow_syntax::tree_sitter::Node;

use super::dialect::{
    Dialect, HelperValues, NodeRole, ProbePlace, child, children, code_end, is_field, joined,
    quoted,
};

const NOTHING_TO_RUN: [&str; 12] = [
    "abstract_method_signature",
    "ambient_declaration",
    "empty_statement",
    "enum_declaration",
    "function_signature",
    "hash_bang_line",
    "import_alias",
    "import_statement",
    "index_signature",
    "interface_declaration",
    "method_signature",
    "type_alias_declaration",
];
const DECLARED_FUNCTIONS: [&str; 3] =
    ["function_declaration", "generator_function_declaration", "method_definition"];
const FUNCTION_VALUES: [&str; 3] = ["arrow_function", "function_expression", "generator_function"];
/// A function in one of these is a definition, not an argument.
const NAMING: [&str; 5] = [
    "assignment_expression",
    "export_statement",
    "field_definition",
    "public_field_definition",
    "variable_declarator",
];
const JUMPS: [&str; 4] =
    ["break_statement", "continue_statement", "return_statement", "throw_statement"];

pub struct ScriptProbes {
    pub is_typed: bool,
}

impl Dialect for ScriptProbes {
    fn role(&self, node: Node<'_>, parent: Node<'_>, source: &[u8]) -> Option<NodeRole> {
        let declared = node.child_by_field_name("declaration").unwrap_or(node);
        let body = || start_of(declared.child_by_field_name("body")?);
        Some(match node.kind() {
            "program" => NodeRole::Statement(ProbePlace::new(source.len(), "\n;", ";")),
            _ if NOTHING_TO_RUN.contains(&declared.kind()) || is_string(node) => NodeRole::Ignored,
            _ if DECLARED_FUNCTIONS.contains(&declared.kind()) => NodeRole::Function(body()?),
            "export_statement"
                if declared == node && node.child_by_field_name("value").is_none() =>
            {
                NodeRole::Ignored
            }
            "field_definition" | "public_field_definition" => {
                let Some(value) = node.child_by_field_name("value") else {
                    return Some(NodeRole::Ignored);
                };
                // These take the field's name, which they would lose beside a probe.
                let is_named = FUNCTION_VALUES.contains(&value.kind()) || value.kind() == "class";
                if is_named || child(node, "static").is_some() {
                    return None;
                }
                NodeRole::Statement(start_of(value)?)
            }
            kind if FUNCTION_VALUES.contains(&kind) => match NAMING.contains(&parent.kind()) {
                true => NodeRole::Function(body()?),
                false => NodeRole::Closure(body()?),
            },
            "catch_clause" | "finally_clause" => NodeRole::Statement(body()?),
            "else_clause" => NodeRole::Statement(branch(*children(node).first()?)?),
            // TypeScript can forbid falling out of a case that is not empty.
            "switch_case" | "switch_default"
                if self.is_typed && node.child_by_field_name("body").is_none() =>
            {
                NodeRole::Unknown
            }
            "switch_case" | "switch_default" => {
                NodeRole::Statement(ProbePlace::new(child(node, ":")?.end_byte(), " ", "; "))
            }
            kind if kind != "statement_block" && is_branch(node, parent) => {
                NodeRole::Statement(branch(node)?)
            }
            _ => NodeRole::Statement(self.before(node, parent, source)?),
        })
    }

    fn before(&self, node: Node<'_>, parent: Node<'_>, source: &[u8]) -> Option<ProbePlace> {
        let is_statement = match parent.kind() {
            "program" | "statement_block" | "switch_default" => node.is_named() && node != parent,
            "switch_case" => node.is_named() && !is_field(node, parent, "value"),
            _ => false,
        };
        // Nothing may separate a function from the signatures of its overloads.
        let declared = node.child_by_field_name("declaration").unwrap_or(node).kind();
        if !is_statement
            || NOTHING_TO_RUN.contains(&declared)
            || DECLARED_FUNCTIONS.contains(&declared)
            || must_be_first(node)
        {
            return None;
        }
        // A doc comment may give the statement a type, but a file's first comment must stay first.
        let comment = node.prev_sibling().filter(|it| {
            let starts_line =
                |earlier: Node<'_>| earlier.end_position().row < it.start_position().row;
            source[it.byte_range()].starts_with(b"/**")
                && it.prev_sibling().is_some_and(starts_line)
        });
        Some(ProbePlace::new(comment.unwrap_or(node).start_byte(), "", "; "))
    }

    fn after(&self, statement: Node<'_>, _: &[u8]) -> Option<ProbePlace> {
        (!JUMPS.contains(&statement.kind()))
            .then(|| ProbePlace::new(code_end(statement), "; ", ";"))
    }

    /// The guard is for a function that is turned into text and run elsewhere, as in a browser.
    fn call(&self, values: &HelperValues<'_>, number: u32, is_on_import: bool) -> String {
        let helper = format!("hedgerowProbe{}", values.probes.start);
        format!("typeof {helper} === \"function\" && {helper}({number}, {is_on_import})")
    }

    fn helper(&self, _: Node<'_>, source: &[u8], values: &HelperValues) -> Vec<(usize, String)> {
        let code = values.fill(&joined(include_str!("helpers/script.txt")), &quoted(values.hits));
        vec![(source.len(), format!("\n// @ts-ignore\n{code}\n"))]
    }
}

/// The start of a function's or clause's body.
fn start_of(body: Node<'_>) -> Option<ProbePlace> {
    if body.kind() != "statement_block" {
        return Some(ProbePlace::around(body, "(", ", ", ")"));
    }
    Some(match children(body).into_iter().take_while(|it| must_be_first(*it)).last() {
        Some(first) => ProbePlace::new(code_end(first), "; ", ";"),
        None => ProbePlace::new(child(body, "{")?.end_byte(), " ", "; "),
    })
}

fn branch(statement: Node<'_>) -> Option<ProbePlace> {
    match statement.kind() {
        "statement_block" => start_of(statement),
        _ => Some(ProbePlace::around(statement, "{ ", "; ", " }")),
    }
}

fn is_branch(node: Node<'_>, parent: Node<'_>) -> bool {
    match parent.kind() {
        "if_statement" => is_field(node, parent, "consequence"),
        "do_statement" | "for_in_statement" | "for_statement" | "while_statement" => {
            is_field(node, parent, "body")
        }
        _ => false,
    }
}

/// As a directive is, such as `"use strict"`.
fn is_string(statement: Node<'_>) -> bool {
    statement.kind() == "expression_statement"
        && statement.child(0).is_some_and(|it| it.kind() == "string")
}

/// A directive, or a constructor's opening `super()`.
fn must_be_first(statement: Node<'_>) -> bool {
    let callee = statement.child(0).and_then(|it| it.child_by_field_name("function"));
    let is_first = || {
        let mut earlier =
            std::iter::successors(statement.prev_named_sibling(), Node::prev_named_sibling);
        earlier.all(|it| it.is_extra() || is_string(it))
    };
    is_string(statement) || (callee.is_some_and(|it| it.kind() == "super") && is_first())
}
