//! The spellings, in each language, that make no difference to the program.

use hedgerow_formats::in_list;
use hedgerow_syntax::Language;
use hedgerow_syntax::tree_sitter::Node;

use super::source::{SourceText, children, is_comment, parts, words};

const LINT_ATTRIBUTES: &str = "allow warn deny forbid expect must_use rustfmt";
const UNTESTABLE_ATTRIBUTES: &str = "derive inline cold deprecated non_exhaustive doc track_caller";
const SCRIPT_DIRECTIVES: &str =
    "@jsx @flow -environment webpack @vite- __PURE__ NO_SIDE_EFFECTS <reference <amd- @ngInject";
const TYPE_DECLARATIONS: &str = "interface_declaration type_alias_declaration function_signature";
const SCRIPT_TYPES: &str = "type_annotation type_parameters type_arguments implements_clause \
    type_predicate_annotation asserts_annotation";
/// A trailing comma after the only item of anything else may make a tuple.
const LISTS: &str = "argument_list arguments parameters formal_parameters parameter_list list set \
    dictionary array object array_expression field_initializer_list field_declaration_list \
    enum_variant_list enum_body named_imports export_clause literal_value where_clause";
const LIST_MACROS: &str = "vec format print println eprint eprintln write writeln panic assert \
    assert_eq assert_ne debug_assert debug_assert_eq matches";
/// These take a whole expression, so no precedence is involved.
const TAKING_EXPRESSIONS: &str = "argument_list arguments assignment augmented_assignment pair list \
    keyword_argument variable_declarator array expression_list tuple block match_arm if_expression \
    while_expression match_expression for_expression return_expression assignment_expression \
    field_initializer let_declaration const_item";
const OPERATIONS: &str = "binary_operator boolean_operator comparison_operator binary_expression";
/// The grammars are not trusted with the precedence of the others. Python's has `^` wrong.
const COMMON_OPERATORS: &str = "+ - * / % and or && || == != === !== <= >=";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Strictness {
    /// Everything counts that could change behaviour.
    Behaviour,
    /// Imports, type annotations and derives do not count, as no test is expected for them.
    Testable,
}

/// Whether a comment is an instruction to a compiler or another tool that runs the code.
pub(super) fn is_directive(source: &SourceText, comment: Node<'_>) -> bool {
    let (text, row) = (source.of(comment), comment.start_position().row);
    let starts = |marks: &[&str]| marks.iter().any(|mark| text.starts_with(mark));
    match source.language {
        Language::Rust => false,
        Language::Python => {
            row == 0 && starts(&["#!"])
                || row < 2 && (text.contains("coding:") || text.contains("coding="))
                || starts(&["# cython:", "# distutils:"])
                || row < 100 && source.text.contains("# /// script")
        }
        Language::Go => {
            let is_output = |it: Node<'_>| source.of(it).to_lowercase().contains("output:");
            let earlier = std::iter::successors(Some(comment), Node::prev_named_sibling);
            starts(&["//go:", "// +build", "//+build", "//export ", "//line ", "/*line "])
                || source.text.contains("import \"C\"")
                || earlier.take_while(|it| is_comment(*it)).any(is_output)
                    && source.text.contains("func Example")
        }
        _ => SCRIPT_DIRECTIVES.split(' ').any(|mark| text.contains(mark)),
    }
}

/// The string, if a Python statement is nothing but a constant one.
pub(super) fn bare_string<'a>(source: &SourceText, statement: Node<'a>) -> Option<Node<'a>> {
    let is_alone = statement.kind() == "expression_statement" && statement.child_count() == 1;
    let string = statement.child(0).filter(|it| is_alone && it.kind() == "string")?;
    let is_constant = parts(string).iter().all(|it| it.kind() != "interpolation");
    (source.language == Language::Python && is_constant).then_some(string)
}

/// Whether the program reads the docstring of a module, or of a block's function or class.
fn reads_docstring(source: &SourceText, scope: Node<'_>) -> bool {
    let readers = source.text.match_indices("__doc__").map(|(at, _)| &source.text[..at]);
    let mut readers = readers.map(|before| words(before.strip_suffix('.')?).last());
    let Some(owner) = scope.parent() else { return readers.any(|it| it.is_none()) };
    let (name, is_class) = (source.field(owner, "name"), owner.kind() == "class_definition");
    let above = std::iter::successors(owner.prev_named_sibling(), Node::prev_named_sibling);
    let mut decorators = above.take_while(|it| it.kind() == "decorator");
    decorators
        .any(|it| words(source.of(it)).any(|word| in_list("command group callback tool", word)))
        || readers.flatten().any(|it| it == name || is_class && in_list("self cls", it))
        || (name.starts_with("p_") || name.starts_with("t_")) && source.text.contains("ply")
}

/// Whether the child of `parent` at `index` can be left out.
pub(super) fn has_no_effect(
    source: &SourceText,
    parent: Node<'_>,
    siblings: &[Node<'_>],
    index: usize,
    strictness: Strictness,
) -> bool {
    let (node, within) = (siblings[index], parent.kind());
    let (text, is_lax) = (source.of(node), strictness == Strictness::Testable);
    let mut before = siblings[..index].iter().rev().filter(|it| !is_comment(**it));
    match (source.language, node.kind()) {
        _ if node.has_error() => false,
        _ if is_comment(node) => !is_directive(source, node),
        (Language::Python, "(" | ")" | ",") if matches!(within, "tuple" | "expression_list") => {
            true
        }
        (_, ",") if within == "match_arm" => true,
        (_, ",") => {
            let next = siblings[index + 1..].iter().find(|it| !is_comment(**it));
            let is_last = next.is_none_or(|it| matches!(it.kind(), ")" | "]" | "}"));
            let is_hole = before.next().is_some_and(|it| matches!(it.kind(), "," | "["));
            let is_list = || match within {
                "token_tree" => parent
                    .parent()
                    .is_some_and(|it| in_list(LIST_MACROS, source.field(it, "macro"))),
                _ => {
                    in_list(LISTS, within)
                        || !within.starts_with("token_") && before.any(|it| it.kind() == ",")
                }
            };
            is_last && !is_hole && { is_list }()
        }
        (Language::Rust, "attribute_item" | "inner_attribute_item") => {
            let name = words(text).next().unwrap_or_default();
            let is_untestable = in_list(UNTESTABLE_ATTRIBUTES, name)
                || name == "cfg_attr" && (text.contains("derive(") || text.contains("doc("));
            in_list(LINT_ATTRIBUTES, name) || is_lax && is_untestable
        }
        (Language::Rust, "empty_statement") => before
            .next()
            .is_some_and(|it| source.of(*it).ends_with(';') || it.kind().ends_with("_item")),
        (Language::Rust, _) if within == "field_initializer" => {
            is_shorthand(source, parent) && index + 1 < siblings.len()
        }
        (Language::Rust, "lifetime") if text == "'static" && within == "reference_type" => {
            let mut above = std::iter::successors(Some(parent), Node::parent);
            let item = above.find(|it| !in_list("reference_type array_type tuple_type", it.kind()));
            item.is_some_and(|it| in_list("const_item static_item", it.kind()))
        }
        (Language::Rust, _) => false,
        (_, ";" | "\n") => !matches!(within, "for_statement" | "for_clause"),
        (_, "empty_statement") => {
            matches!(within, "program" | "statement_block" | "statement_list")
        }
        (Language::Go, _) => false,
        (Language::Python, "pass_statement" | "line_continuation") => true,
        (Language::Python, "expression_statement") => {
            text == "..."
                || bare_string(source, node).is_some()
                    && (before.next().is_some() || !reads_docstring(source, parent))
        }
        (Language::Python, "if_statement") => {
            in_list(
                "TYPE_CHECKING typing.TYPE_CHECKING t.TYPE_CHECKING",
                source.field(node, "condition"),
            ) && within == "module"
                && node.child_by_field_name("alternative").is_none()
                && !source.text.contains("TYPE_CHECKING = ")
        }
        (Language::Python, _) if !is_lax => false,
        (Language::Python, "type" | "->" | "type_parameter") => true,
        (Language::Python, ":") if within == "assignment" => {
            // In a class, an annotation may declare a field.
            let mut above = std::iter::successors(Some(parent), Node::parent);
            above.nth(3).is_none_or(|it| it.kind() != "class_definition")
        }
        (Language::Python, ":") => within.starts_with("typed_"),
        (Language::Python, "decorated_definition") => parts(node)
            .iter()
            .any(|it| in_list("@overload @typing.overload @t.overload", source.of(*it))),
        (Language::Python | Language::JavaScript, _) => false,
        (_, "import_statement" | "export_statement") => {
            let is_type =
                |it: &Node<'_>| it.kind() == "type" || in_list(TYPE_DECLARATIONS, it.kind());
            children(node).iter().any(is_type)
        }
        (_, "ambient_declaration") => !words(text).any(|word| word == "enum"),
        (_, "?") => is_lax && within == "optional_parameter",
        (_, kind) => in_list(TYPE_DECLARATIONS, kind) || is_lax && in_list(SCRIPT_TYPES, kind),
    }
}

fn is_shorthand(source: &SourceText, initializer: Node<'_>) -> bool {
    let value = initializer.child_by_field_name("value").filter(|it| it.kind() == "identifier");
    value.is_some_and(|value| source.of(value) == source.field(initializer, "field"))
}

/// One name for the kinds of node that mean the same.
pub(super) fn kind_of<'a>(source: &SourceText, node: Node<'a>, strictness: Strictness) -> &'a str {
    match node.kind() {
        "expression_list" if source.language == Language::Python => "tuple",
        "field_initializer" if is_shorthand(source, node) => "shorthand_field_initializer",
        "typed_default_parameter" if strictness == Strictness::Testable => "default_parameter",
        "optional_parameter" if strictness == Strictness::Testable => "required_parameter",
        kind => kind,
    }
}

/// What to read instead of a node that adds nothing to it.
pub(super) fn stands_for<'a>(
    source: &SourceText,
    node: Node<'a>,
    parent: Node<'a>,
    is_tail: bool,
    strictness: Strictness,
) -> Option<Option<Node<'a>>> {
    let first = || parts(node).first().copied();
    let is_transparent = match node.kind() {
        "parenthesized_expression" => {
            let has_directive =
                children(node).iter().any(|it| is_comment(*it) && is_directive(source, *it));
            parts(node).len() == 1 && !has_directive && is_redundant(source, first()?, parent)
        }
        "return_expression" => is_tail,
        "expression_statement" => {
            is_tail && (!source.of(node).ends_with(';') || first()?.kind() == "return_expression")
        }
        "typed_parameter" | "as_expression" | "satisfies_expression" | "non_null_expression" => {
            strictness == Strictness::Testable
        }
        _ => false,
    };
    is_transparent.then(first)
}

/// Whether the tree alone shows that parentheses around `inner` are not needed.
fn is_redundant(source: &SourceText, inner: Node<'_>, parent: Node<'_>) -> bool {
    let is_common = |it: Node<'_>| {
        let operator = source.field(it, "operator");
        in_list(OPERATIONS, it.kind())
            && (operator.is_empty() || in_list(COMMON_OPERATORS, operator))
    };
    match (inner.kind(), parent.kind()) {
        ("identifier" | "parenthesized_expression", _) => true,
        // Without them, it could become a directive or a docstring.
        ("string", "expression_statement") => false,
        ("named_expression", within) => matches!(within, "if_statement" | "while_statement"),
        (_, within) => {
            within.ends_with("_statement")
                || within == "elif_clause"
                || in_list(TAKING_EXPRESSIONS, within)
                || is_common(inner) && is_common(parent)
        }
    }
}

/// Whether the value of a child is what a Rust function returns.
pub(super) fn is_tail(node: Node<'_>, child: Node<'_>, is_tail: bool, is_last: bool) -> bool {
    match node.kind() {
        "function_item" => child.kind() == "block",
        "block" | "else_clause" | "match_expression" | "match_arm" => is_tail && is_last,
        "if_expression" => is_tail && node.child_by_field_name("condition") != Some(child),
        "match_block" => is_tail,
        _ => false,
    }
}

/// Whether it is the `mut` of a variable, and not of a reference.
pub(super) fn is_binding_mut(source: &SourceText, child: Node<'_>, node: Node<'_>) -> bool {
    child.kind() == "mutable_specifier"
        && match node.kind() {
            "let_declaration" | "parameter" => true,
            "self_parameter" => !source.of(node).starts_with('&'),
            _ => false,
        }
}

/// The value of a node whose text counts in full, white space included.
pub(super) fn literal(source: &SourceText, node: Node<'_>) -> Option<Vec<u8>> {
    let bytes = &source.bytes[node.byte_range()];
    let (prefix, body) = match node.kind() {
        "string" if source.language == Language::Python => {
            let (open, close) = (node.child(0)?, *children(node).last()?);
            let body = source.bytes.get(open.end_byte()..close.start_byte())?;
            let has_braces = body.iter().any(|byte| b"{}".contains(byte));
            let mut prefix = source.of(open).trim_end_matches(['"', '\'']).to_lowercase();
            prefix.retain(|letter| letter != 'u' && (letter != 'f' || has_braces));
            (prefix, body)
        }
        "string" if node.is_named() && bytes.len() >= 2 => {
            // JSX has no escapes.
            let is_raw = bytes.contains(&b'\\') && node.parent()?.kind() == "jsx_attribute";
            (if is_raw { "r" } else { "" }.to_owned(), &bytes[1..bytes.len() - 1])
        }
        "macro_invocation" if source.field(node, "macro") == "stringify" => {
            ("r!".to_owned(), bytes)
        }
        "string_literal"
        | "raw_string_literal"
        | "interpreted_string_literal"
        | "char_literal"
        | "template_string"
        | "regex"
        | "jsx_text"
        | "template_literal_type" => (format!("r{}", node.kind()), bytes),
        _ => return None,
    };
    let has_escapes = !prefix.contains(['r', 'f', 't']);
    let (mut value, mut rest) = (format!("{prefix}:").into_bytes(), body);
    while let [first, others @ ..] = rest {
        rest = match (first, others) {
            (b'\r', [b'\n', ..]) => others,
            (b'\\', [quote @ (b'"' | b'\''), others @ ..]) if has_escapes => {
                value.push(*quote);
                others
            }
            (b'\\', [b'\\', others @ ..]) => {
                value.extend(b"\\\\");
                others
            }
            _ => {
                value.push(*first);
                others
            }
        };
    }
    Some(value)
}
