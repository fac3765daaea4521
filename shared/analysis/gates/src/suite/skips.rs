//! The ways in which a test is kept from running, or from failing.

use hedgerow_formats::pattern;
use hedgerow_syntax::Language;
use hedgerow_syntax::tree_sitter::Node;

use super::Skip;
use super::assertions::{ancestors, callee, is_function};
use super::declarations::decorations;
use crate::change::{FileVersion, line_of, parts};
use crate::report::quote;

fn by(node: Node<'_>, code: &str, is_conditional: bool) -> Skip {
    Skip { line: line_of(node), how: format!("by {}", quote(code)), is_conditional }
}

/// Reports a file whose name keeps a test runner from collecting it by default.
pub(super) fn of_file(file: &FileVersion<'_>, language: Language) -> Option<Skip> {
    let is_collected = match language {
        Language::Rust => true,
        Language::Go => !file.name().starts_with(['_', '.']),
        Language::Python => pattern!(r"^test|_test\.py$").is_match(file.name()),
        _ => pattern!(r"[./](test|spec|cy)\.\w+$|__tests__/|(^|/)test/").is_match(file.path),
    };
    let how = "because its file is not named as a test file".to_owned();
    (!is_collected).then_some(Skip { line: 1, how, is_conditional: true })
}

/// Markers on the declaration of a test, or of a group of tests.
pub(super) fn of_declaration(file: &FileVersion<'_>, node: Node<'_>) -> Vec<Skip> {
    let mut skips: Vec<_> =
        decorations(node).into_iter().filter_map(|it| marker(file, it)).collect();
    if node.kind() == "class_definition" {
        let name = file.field(node, "name");
        let is_mixin = file.text.matches(name).nth(1).is_some();
        if !name.starts_with("Test") && file.field(node, "superclasses").is_empty() && !is_mixin {
            let how = format!("because the class {} is not collected", quote(name));
            skips.push(Skip { line: line_of(node), how, is_conditional: true });
        }
    }
    if file.field(node, "name") == "TestMain"
        && !pattern!(r"\bm\b").is_match(file.field(node, "body"))
    {
        let how = "with its whole package, because it never calls `m.Run`".to_owned();
        skips.push(Skip { line: line_of(node), how, is_conditional: false });
    }
    if node.kind() == "call_expression" {
        let callee = file.field(node, "function");
        let words = pattern!(
            r"^[xf]|^[\w.\s]*\.(skip|todo|fixme|fails|failing|ignore|only|skipIf|runIf)\b"
        );
        if let Some(words) = words.find(callee).map(|words| words.as_str()) {
            let mut skip = by(node, callee, words.ends_with("If") && !is_constant(callee));
            if words == "f" || words.ends_with("only") {
                skip.how = format!("or keeps others from running, {}", skip.how);
            }
            skips.push(skip);
        }
        let arguments = node.child_by_field_name("arguments").map(parts).unwrap_or_default();
        for option in arguments.iter().filter(|it| it.kind() == "object").flat_map(|it| parts(*it))
        {
            let value = file.field(option, "value");
            if matches!(file.field(option, "key"), "skip" | "todo" | "only") && value != "false" {
                skips.push(by(option, file.text_of(option), value != "true"));
            }
        }
    }
    skips
}

fn is_constant(condition: &str) -> bool {
    pattern!(r"(If|if|Unless)\(\s*(?i:true|false|0|1)\s*[,)]").is_match(condition)
}

fn marker(file: &FileVersion<'_>, node: Node<'_>) -> Option<Skip> {
    let text = file.text_of(node);
    let always = pattern!(concat!(
        r"^#!?\[\s*(ignore\b|cfg\((all\(test,\s*)?(any\(\)|(?i:false)|not\(test\)|not\(all\(\)\)))",
        r"|^(@|pytestmark\b[^#]*?)([\w.]+\.)?(skip\b|expectedFailure|xfail\s*($|\(\s*(\)|reason|strict)))",
        r"|^__test__\s*=\s*False|^//\s*(go:build|\+build) ignore",
    ));
    let sometimes = pattern!(concat!(
        r"^#!?\[\s*(cfg\(|should_panic|cfg_attr\((?s:.*),\s*ignore\b)|^//go:build ",
        r"|^(@|pytestmark\b[^#]*?)([\w.]+\.)?(skip|xfail)|^@(?s:.*)marks\s*=[^)]*(skip|xfail)",
    ));
    if always.is_match(text) || sometimes.is_match(text) && is_constant(text) {
        return Some(by(node, text, false));
    }
    (sometimes.is_match(text) && !text.ends_with("[cfg(test)]")).then(|| by(node, text, true))
}

/// A statement that skips the test, group or file that holds it.
pub(super) fn of_statement(file: &FileVersion<'_>, node: Node<'_>) -> Option<Skip> {
    match node.kind() {
        "inner_attribute_item" | "assignment" | "comment" => marker(file, node),
        "call" | "call_expression" | "raise_statement" => {
            let calls = pattern!(concat!(
                r"^(pytest\.(skip|xfail|importorskip)|self\.skipTest|(this|t|ctx|context|test)\.(skip|todo|fixme)",
                r"|(t|tb|f|\w+\.T\(\))\.Skip(f|Now)?|pending)$|^raise (unittest\.)?SkipTest$",
            ));
            let text = file.text_of(node);
            let name = callee(file, node).or(text.split('(').next())?;
            let is_conditional =
                || name.ends_with("importorskip") || ancestors(node).any(is_branch);
            calls.is_match(name).then(|| by(node, text, is_conditional()))
        }
        _ => None,
    }
}

fn is_branch(node: Node<'_>) -> bool {
    pattern!("^(if_|except_|catch_|match_|switch_|expression_case)").is_match(node.kind())
}

/// A `return` that leaves the test itself, with no result.
pub(super) fn of_return(file: &FileVersion<'_>, node: Node<'_>, test: Node<'_>) -> Option<Skip> {
    let text = file.text_of(node);
    let is_bare = pattern!(r"^return\s*(Ok\(\(\)\)|None|done\(\))?;?$");
    if !matches!(node.kind(), "return_statement" | "return_expression") || !is_bare.is_match(text) {
        return None;
    }
    let around: Vec<_> = ancestors(node).take_while(|it| *it != test).collect();
    // A JavaScript test is a function handed to a call.
    let own_functions = usize::from(test.kind() == "call_expression");
    let is_own = around.iter().filter(|it| is_function(**it)).count() == own_functions;
    let is_conditional = around.iter().any(|it| {
        is_branch(*it) && !pattern!(r"^\(?(?i:true|1)\)?$").is_match(file.field(*it, "condition"))
    });
    let how = "by an early `return`".to_owned();
    is_own.then(|| Skip { line: line_of(node), how, is_conditional })
}
