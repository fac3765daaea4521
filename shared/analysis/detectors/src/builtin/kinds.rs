//! Maps each grammar's node types to the few kinds that the rules need.

use std::sync::OnceLock;

use hedgerow_syntax::Language;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NodeKind {
    Function,
    /// A class, trait or `impl`, whose name prefixes the names of its functions.
    Owner,
    /// Its named children are statements.
    Block,
    If,
    /// Any other branch or loop.
    Branch,
    Comment,
    Attribute,
    /// A jump label.
    Label,
    /// A string, which counts as one token.
    Text,
    /// Punctuation that formatters add and remove.
    Layout,
    Other,
}

/// Indexed by node id, because comparing names would take longer than parsing.
pub(super) fn table(language: Language) -> &'static [NodeKind] {
    static TABLES: [OnceLock<Vec<NodeKind>>; 6] = [const { OnceLock::new() }; 6];
    let slot = match language {
        Language::Rust => 0,
        Language::Python => 1,
        Language::JavaScript => 2,
        Language::TypeScript => 3,
        Language::Tsx => 4,
        Language::Go => 5,
    };
    TABLES[slot].get_or_init(|| {
        let grammar = language.grammar();
        let kind_of = |id| match grammar.node_kind_for_id(id).unwrap_or_default() {
            name if grammar.node_kind_is_named(id) => named(name),
            "," | ";" | "(" | ")" | "{" | "}" | "\n" => NodeKind::Layout,
            _ => NodeKind::Other,
        };
        (0..=u16::MAX).take(grammar.node_kind_count()).map(kind_of).collect()
    })
}

fn named(name: &str) -> NodeKind {
    match name {
        "function_item"
        | "function_definition"
        | "function_declaration"
        | "function_expression"
        | "generator_function"
        | "generator_function_declaration"
        | "arrow_function"
        | "method_definition"
        | "method_declaration"
        | "func_literal" => NodeKind::Function,
        "impl_item"
        | "trait_item"
        | "class_definition"
        | "class_declaration"
        | "abstract_class_declaration" => NodeKind::Owner,
        "block" | "statement_block" | "statement_list" | "switch_case" | "switch_default" => {
            NodeKind::Block
        }
        "if_expression" | "if_statement" => NodeKind::If,
        "match_expression"
        | "match_statement"
        | "for_expression"
        | "for_statement"
        | "for_in_statement"
        | "while_expression"
        | "while_statement"
        | "loop_expression"
        | "do_statement"
        | "switch_statement"
        | "expression_switch_statement"
        | "type_switch_statement"
        | "select_statement"
        | "try_statement" => NodeKind::Branch,
        "comment" | "line_comment" | "block_comment" => NodeKind::Comment,
        "attribute_item" | "inner_attribute_item" => NodeKind::Attribute,
        "label" | "label_name" | "statement_identifier" => NodeKind::Label,
        "string"
        | "string_literal"
        | "raw_string_literal"
        | "interpreted_string_literal"
        | "template_string" => NodeKind::Text,
        "line_continuation" | "empty_statement" => NodeKind::Layout,
        _ => NodeKind::Other,
    }
}
