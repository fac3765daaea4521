//! How each language's frameworks declare tests, and groups of them.

use hedgerow_formats::pattern;
use hedgerow_syntax::tree_sitter::Node;
use hedgerow_syntax::{Language, is_test_path};

use super::TestItemRole;
use crate::change::{FileVersion, parts};

pub(super) enum Declared<'a> {
    Item(TestItemRole, &'a str),
    Group(&'a str),
}

pub(super) fn may_hold_tests(file: &FileVersion<'_>, language: Language) -> bool {
    match language {
        Language::Rust => true,
        Language::Go => file.path.ends_with("_test.go"),
        _ => is_test_path(file.path),
    }
}

pub(super) fn declared<'a>(
    file: &'a FileVersion<'a>,
    language: Language,
    node: Node<'a>,
    in_test_code: bool,
) -> Option<Declared<'a>> {
    let name = || file.field(node, "name");
    let function = |is_test: bool| match is_test {
        true => Some(Declared::Item(TestItemRole::Test, name())),
        false => in_test_code.then(|| Declared::Item(TestItemRole::Helper, name())),
    };
    let has = |pattern: &regex::Regex| {
        decorations(node).iter().any(|it| pattern.is_match(file.text_of(*it)))
    };
    match (language, node.kind()) {
        (Language::Rust, "function_item") => {
            function(has(pattern!(r"^#\[\s*(\w+::)*(\w*test|test_case|quickcheck)\b")))
        }
        (Language::Rust, "mod_item") if node.child_by_field_name("body").is_some() => {
            Some(Declared::Group(name()))
        }
        (Language::Rust, "mod_item") => {
            (in_test_code || name().ends_with("tests") || is_cfg_test(file, node))
                .then(|| Declared::Item(TestItemRole::Module, name()))
        }
        (Language::Rust, "macro_invocation") => {
            let (name, body) = (file.field(node, "macro"), *parts(node).last()?);
            let is_test =
                in_test_code && name.contains("test") || file.text_of(body).contains("#[test]");
            let first = parts(body).into_iter().find(|part| part.kind() == "identifier");
            is_test.then(|| {
                Declared::Item(TestItemRole::Test, first.map_or(name, |it| file.text_of(it)))
            })
        }
        (Language::Python, "function_definition") => {
            function(name().starts_with("test") && !has(pattern!(r"^@[\w.]*fixture")))
        }
        (Language::Python, "class_definition") => Some(Declared::Group(name())),
        (Language::Go, "function_declaration" | "method_declaration") => function(
            pattern!(r"^(Test|Fuzz|Example)($|[^a-z])").is_match(name()) && name() != "TestMain",
        ),
        (_, "function_declaration") => function(false),
        (_, "variable_declarator") => {
            let value = node.child_by_field_name("value")?;
            matches!(value.kind(), "arrow_function" | "function_expression")
                .then(|| function(false))?
        }
        (Language::JavaScript | Language::TypeScript | Language::Tsx, "call_expression") => {
            let callee = pattern!(concat!(
                r"^(?:Deno\.)?[xf]?(it|test|specify|describe|context|suite)",
                r"(\s*\.(describe|skip|only|todo|fixme|fails|failing|ignore|concurrent|serial|sequential))*",
                r"(?s:\s*\.(each|for|skipIf|runIf)\b.*[)`])?$",
            ));
            let words = callee.captures(file.field(node, "function"))?;
            let title = *parts(node.child_by_field_name("arguments")?).first()?;
            let title = file.text_of(title).trim_matches(['"', '\'', '`']);
            Some(
                match matches!(&words[1], "it" | "test" | "specify")
                    && !words[0].starts_with("test.describe")
                {
                    true => Declared::Item(TestItemRole::Test, title),
                    false => Declared::Group(title),
                },
            )
        }
        _ => None,
    }
}

pub(super) fn is_cfg_test(file: &FileVersion<'_>, node: Node<'_>) -> bool {
    let is_test = |it: &Node<'_>| pattern!(r"^#\[cfg\((all\()?test\b").is_match(file.text_of(*it));
    decorations(node).iter().any(is_test)
}

/// The attributes or decorators in front of a declaration.
pub(super) fn decorations(node: Node<'_>) -> Vec<Node<'_>> {
    let is_decoration = |it: &Node<'_>| matches!(it.kind(), "attribute_item" | "decorator");
    std::iter::successors(node.prev_named_sibling(), Node::prev_named_sibling)
        .filter(|it| !it.kind().ends_with("comment"))
        .take_while(is_decoration)
        .collect()
}
