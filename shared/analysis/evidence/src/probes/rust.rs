//! Probes for Rust. Each is a block with its own module, so it needs nothing from its crate.

use hedgerow_syntax::tree_sitter::Node;

use super::dialect::{
    Dialect, HelperValues, NodeRole, ProbePlace, child, is_field, is_one_line, joined, text,
};

const DECLARATIONS: [&str; 13] = [
    "associated_type",
    "const_item",
    "enum_item",
    "extern_crate_declaration",
    "foreign_mod_item",
    "function_signature_item",
    "impl_item",
    "mod_item",
    "static_item",
    "struct_item",
    "trait_item",
    "type_item",
    "union_item",
];
const NOT_STATEMENTS: [&str; 4] =
    ["attribute_item", "empty_statement", "inner_attribute_item", "label"];
const TEST_ATTRIBUTES: [&str; 4] = ["test", "bench", "rstest", "test_case"];

pub struct RustProbes;

impl Dialect for RustProbes {
    fn role(&self, node: Node<'_>, parent: Node<'_>, source: &[u8]) -> Option<NodeRole> {
        let is_item = matches!(parent.kind(), "source_file" | "declaration_list");
        let branch = |body| start_of(body, source).map_or(NodeRole::Unknown, NodeRole::Statement);
        Some(match node.kind() {
            "source_file" => NodeRole::Declaration,
            "attribute_item" | "inner_attribute_item" | "use_declaration" => NodeRole::Ignored,
            _ if is_item && attributes(node, source).any(is_for_tests) => NodeRole::Ignored,
            kind if DECLARATIONS.contains(&kind) => NodeRole::Declaration,
            "function_item" if may_be_const(node, source) => NodeRole::Unknown,
            "function_item" => NodeRole::Function(entry(node.child_by_field_name("body")?)?),
            "closure_expression" => match start_of(node.child_by_field_name("body")?, source) {
                Some(place) if parent.kind() == "let_declaration" => NodeRole::Function(place),
                place => place.map_or(NodeRole::Unknown, NodeRole::Closure),
            },
            "match_arm" => branch(node.child_by_field_name("value")?),
            "else_clause" if !is_choice(parent) => {
                branch(child(node, "block").or_else(|| child(node, "if_expression"))?)
            }
            "macro_definition" => NodeRole::Unknown,
            "macro_invocation" | "expression_statement" if is_item => NodeRole::Unknown,
            "token_tree" if may_be_block(node) => NodeRole::Unknown,
            "field_initializer" if text(node, source).starts_with("#[cfg(") => NodeRole::Unknown,
            _ if parent.kind() == "block" => {
                NodeRole::Statement(self.before(node, parent, source)?)
            }
            "array_type" | "type_arguments" => NodeRole::Closed,
            _ if parent.kind() == "const_block" => NodeRole::Closed,
            _ if is_choice(parent) => NodeRole::OneLine,
            _ if parent.kind() == "array_expression" && is_field(node, parent, "length") => {
                NodeRole::Closed
            }
            _ => return None,
        })
    }

    fn before(&self, node: Node<'_>, parent: Node<'_>, source: &[u8]) -> Option<ProbePlace> {
        if parent.kind() != "block" || !node.is_named() || NOT_STATEMENTS.contains(&node.kind()) {
            return None;
        }
        let first = preamble(node)
            .filter(|it| !it.is_extra() || child(*it, "outer_doc_comment_marker").is_some());
        // A statement that is compiled out must take its probe with it.
        let conditions: String =
            attributes(node, source).filter(|it| it.starts_with("#[cfg(")).collect();
        Some(ProbePlace::new(first.last().unwrap_or(node).start_byte(), &conditions, " "))
    }

    fn call(&self, values: &HelperValues<'_>, number: u32, _: bool) -> String {
        let template = joined(include_str!("helpers/rust.txt"));
        values.fill(
            &template.replace("PROBE_NUMBER", &number.to_string()),
            &format!("{:?}", values.hits),
        )
    }

    fn helper(&self, _: Node<'_>, _: &[u8], _: &HelperValues) -> Vec<(usize, String)> {
        Vec::new()
    }
}

/// The start of a block, after its inner attributes and inner doc comments.
fn entry(block: Node<'_>) -> Option<ProbePlace> {
    let is_opening = |it: &Node<'_>| {
        matches!(it.kind(), "{" | "inner_attribute_item")
            || child(*it, "inner_doc_comment_marker").is_some()
    };
    let opening = block.children(&mut block.walk()).filter(is_opening).last()?;
    Some(ProbePlace::new(opening.next_sibling()?.start_byte(), "", " "))
}

fn start_of(body: Node<'_>, source: &[u8]) -> Option<ProbePlace> {
    if body.kind() == "block" {
        return entry(body);
    }
    // In a block, `unsafe { a } + 1` would be read as two statements.
    let mut first = std::iter::successors(body.child(0), |it| it.child(0));
    let starts_with_block = first.any(|it| {
        matches!(it.kind(), "if_expression" | "match_expression" | "loop_expression")
            || it.kind().ends_with("block")
            || (it.kind() == "macro_invocation" && text(it, source).ends_with('}'))
    });
    (!starts_with_block).then(|| ProbePlace::around(body, "{ ", " ", " }"))
}

/// Whether lines of a macro's input may be statements or branches, rather than the fields of a value.
fn may_be_block(tokens: Node<'_>) -> bool {
    let has = |token| child(tokens, token).is_some();
    !is_one_line(tokens) && has("{") && (has(";") || has("=>") || !has(","))
}

fn is_choice(node: Node<'_>) -> bool {
    let has_branches = match node.kind() {
        "if_expression" => node.child_by_field_name("alternative").is_some(),
        kind => kind == "match_expression",
    };
    has_branches && is_one_line(node)
}

/// The attributes and comments before a node, nearest first.
fn preamble(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let earlier = std::iter::successors(node.prev_sibling(), Node::prev_sibling);
    earlier.take_while(|it| it.is_extra() || it.kind() == "attribute_item")
}

fn attributes<'a>(node: Node<'a>, source: &'a [u8]) -> impl Iterator<Item = &'a str> {
    preamble(node).filter(|it| !it.is_extra()).map(|it| text(it, source))
}

fn is_for_tests(attribute: &str) -> bool {
    let name = attribute.split(['(', ']']).next().and_then(|it| it.rsplit(['[', ':']).next());
    name.is_some_and(|it| TEST_ATTRIBUTES.contains(&it))
        || ["#[cfg(test)", "#[cfg(all(test,"].iter().any(|it| attribute.starts_with(it))
}

/// An attribute can add `const`, as `#[rustversion::attr(since(1.61), const)]` does.
fn may_be_const(function: Node<'_>, source: &[u8]) -> bool {
    let adds_const = |attribute: &str| {
        let mut words = attribute.split(|it: char| !it.is_alphanumeric() && it != '_');
        !attribute.starts_with("#[doc")
            && words.any(|it| matches!(it, "const" | "const_fn" | "naked"))
    };
    child(function, "function_modifiers").is_some_and(|it| child(it, "const").is_some())
        || attributes(function, source).any(adds_const)
}
