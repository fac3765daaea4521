//! Recognises assertions. One counts only if it can fail, and its failure fails the test.

use hedgerow_formats::pattern;
use hedgerow_syntax::tree_sitter::Node;
use hedgerow_syntax::walk;

use super::{TestCheck, TestCheckKind};
use crate::change::{FileVersion, parts};

fn is_literal(node: Node<'_>) -> bool {
    let kind = node.kind();
    let is_scalar = kind.ends_with("_literal")
        && !matches!(kind, "boolean_literal" | "composite_literal" | "func_literal");
    node.is_named()
        && (is_scalar
            || matches!(
                kind,
                "string" | "template_string" | "regex" | "integer" | "float" | "number"
            ))
}

pub(super) fn ancestors(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(node.parent(), Node::parent)
}

pub(super) fn is_function(node: Node<'_>) -> bool {
    node.kind().contains("function")
        || matches!(node.kind(), "closure_expression" | "func_literal" | "method_definition")
}

pub(super) fn callee<'a>(file: &'a FileVersion<'a>, node: Node<'_>) -> Option<&'a str> {
    let is_call = matches!(node.kind(), "call" | "call_expression");
    is_call.then(|| file.field(node, "function"))
}

/// The literals and the names under a node.
pub(super) fn words<'a>(
    file: &'a FileVersion<'a>,
    node: Node<'_>,
) -> Vec<(WordKind, usize, &'a str)> {
    let (mut nodes, mut found) = (walk(node), Vec::new());
    while let Some(node) = nodes.next() {
        let text = file.text_of(node);
        if is_literal(node) {
            nodes.skip_children();
            found.push((WordKind::Literal, node.start_byte(), text.trim_matches(['"', '\'', '`'])));
        } else if callee(file, node).is_some_and(is_go_report) {
            nodes.skip_children();
        } else if node.kind().ends_with("identifier") && !is_vocabulary(text) {
            found.push((WordKind::Name, node.start_byte(), text));
        }
    }
    found
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum WordKind {
    Literal,
    Name,
}

fn is_go_report(callee: &str) -> bool {
    pattern!(r"^(t|tb|b|f)\.(Error|Fatal|Fail)(f|Now)?$").is_match(callee)
}

/// Whether a name belongs to a test framework, and so says nothing about what is tested.
fn is_vocabulary(name: &str) -> bool {
    pattern!(concat!(
        r"^((debug_|prop_)?assert\w*|expect|require|should|to([A-Z]\w*)?|be|not|t|T|testing|it|test",
        r"|(deep|strict|deepStrict)?[eE]qual|ok|is|True|False|Errorf|Fatalf?)$"
    ))
    .is_match(name)
}

pub(super) fn check<'a>(
    file: &'a FileVersion<'a>,
    kind: TestCheckKind<'a>,
    nodes: &[Node<'_>],
) -> TestCheck<'a> {
    let span = nodes.first().zip(nodes.last()).map(|(a, z)| a.start_byte()..z.end_byte());
    let source = span.and_then(|span| file.text.get(span)).unwrap_or_default();
    let key = source.replace('\'', "\"").replace([' ', '\t', '\r', '\n', ',', ';'], "");
    let words: Vec<_> = nodes.iter().flat_map(|node| words(file, *node)).collect();
    let only = |kind| words.iter().filter(|word| word.0 == kind).map(|word| word.2).collect();
    TestCheck {
        kind,
        weight: 1,
        source,
        key,
        literals: only(WordKind::Literal),
        names: only(WordKind::Name),
    }
}

/// The assertion at this node, or a call to a helper that may assert.
pub(super) fn at<'a>(file: &'a FileVersion<'a>, node: Node<'a>) -> Option<TestCheck<'a>> {
    let asserts = |nodes: &[Node<'_>]| Some(check(file, TestCheckKind::Assertion, nodes));
    let found = match node.kind() {
        "assert_statement" => {
            asserts(&[node]).filter(|_| can_fail(file, parts(node).get(..1).unwrap_or_default()))
        }
        "identifier" => rust_macro(file, node),
        "call" | "call_expression" => call(file, node),
        "member_expression" if file.field(node, "property") == "should" => asserts(&[chain(node)]),
        "comment" if pattern!(r"^// (Unordered o|O)utput:").is_match(file.text_of(node)) => {
            asserts(&[node])
        }
        _ => None,
    };
    found.filter(|_| !is_silenced(file, node))
}

/// Matches a macro by its name and `!`, because inside another macro it is only tokens.
fn rust_macro<'a>(file: &'a FileVersion<'a>, name: Node<'a>) -> Option<TestCheck<'a>> {
    let rest = file.text.get(name.end_byte()..)?;
    let text = file.text_of(name);
    if !rest.starts_with('!')
        || !pattern!("assert|^(panic|ensure|check|eqnice|expect)").is_match(text)
    {
        return None;
    }
    let path = name.parent().filter(|it| it.kind() == "scoped_identifier").unwrap_or(name);
    let arguments = path.next_named_sibling().filter(|it| it.kind() == "token_tree")?;
    let tokens: Vec<_> = arguments.children(&mut arguments.walk()).collect();
    let operands = tokens.get(1..tokens.len().checked_sub(1)?)?.split(|token| token.kind() == ",");
    let operands = operands.take(if text.ends_with("_eq") { 2 } else { 1 });
    let operands: Vec<String> =
        operands.map(|tokens| tokens.iter().map(|it| file.text_of(*it)).collect()).collect();
    (text == "panic" || !is_trivial(&operands))
        .then(|| check(file, TestCheckKind::Assertion, &[name, arguments]))
}

fn call<'a>(file: &'a FileVersion<'a>, node: Node<'a>) -> Option<TestCheck<'a>> {
    let callee = callee(file, node)?;
    let name = callee.rsplit(['.', ':']).next()?.trim();
    let list = node.child_by_field_name("arguments")?;
    let mut arguments = parts(list);
    let asserts = |nodes: &[Node<'_>]| Some(check(file, TestCheckKind::Assertion, nodes));
    if is_go_report(callee) {
        // Go's assertion is the condition under which the test reports a failure.
        let mut around = ancestors(node).take_while(|it| !is_function(*it));
        let Some(branch) = around.find(|it| it.kind() == "if_statement") else {
            return asserts(&[node]);
        };
        let header = ["initializer", "condition"].map(|name| branch.child_by_field_name(name));
        return asserts(&header.into_iter().flatten().collect::<Vec<_>>());
    }
    if pattern!(r"^(expect(\.soft|TypeOf)?|Expect)$").is_match(callee) {
        let whole = chain(node);
        arguments.extend(whole.child_by_field_name("arguments").map(parts).unwrap_or_default());
        let is_trivial = !callee.ends_with("Of") && !can_fail(file, &arguments);
        let is_negated = file.text_of(whole).contains(".not.");
        return asserts(&[whole]).filter(|_| whole != node && (is_negated || !is_trivial));
    }
    let families = pattern!(concat!(
        r"^((assert|require)(\.\w+)*|self\.assert\w+|pytest\.(raises|warns|deprecated_call)",
        r"|t\.(is|not|true|false|truthy|falsy|ok|equal|same|like|regex|snapshot|deepEqual|throws\w*)",
        r"|(s|suite)\.(Require\(\)\.)?(Equal|True|False|Nil|NotNil|NoError|Error|Len|Contains))$",
    ));
    if families.is_match(callee) && callee != "require" && callee != "require.resolve" {
        arguments.retain(|it| file.text_of(*it) != "t");
        arguments.truncate(if pattern!("(?i)equal|is$|same|in$|contains|match").is_match(name) {
            2
        } else {
            1
        });
        return asserts(&[node]).filter(|_| name.contains("ail") || can_fail(file, &arguments));
    }
    let is_named_so = match name {
        // Rust's `expect` unwraps; JavaScript's, in a chain of calls, asserts.
        "expect" => !file.path.ends_with(".rs"),
        _ => pattern!(r"^_?((?i:assert)|(check|verify|expect|ensure)([A-Z_]|$)|fail$)")
            .is_match(name),
    };
    let function = node.child_by_field_name("function")?;
    let last = parts(function).last().copied().unwrap_or(function);
    let is_own = pattern!(r"^(\w+(\.|::))?\w+$").is_match(callee);
    let weight = usize::from(is_named_so);
    (is_named_so || is_own)
        .then(|| TestCheck { weight, ..check(file, TestCheckKind::Call(name), &[last, list]) })
}

/// `expect(a)` with all that follows it: `expect(a).not.toBe(b)`.
fn chain(start: Node<'_>) -> Node<'_> {
    let continues = |it: &Node<'_>| {
        it.start_byte() == start.start_byte()
            && matches!(it.kind(), "member_expression" | "selector_expression" | "call_expression")
    };
    ancestors(start).take_while(continues).last().unwrap_or(start)
}

fn can_fail(file: &FileVersion<'_>, operands: &[Node<'_>]) -> bool {
    !is_trivial(&operands.iter().map(|it| file.text_of(*it).to_owned()).collect::<Vec<_>>())
}

fn is_trivial(operands: &[String]) -> bool {
    let constant = pattern!(r#"^([\d\s()=!<>+*-]|true|True|not False|!false|"[^"]*"|'[^']*')+$"#);
    let or_true = pattern!(r"(\|\||\bor)\s*(?i:true)\)?$|^(?i:true)\s*(\|\||or\b)");
    match operands {
        [] => false,
        [only] => {
            let sides = only.split_once("===").or(only.split_once("=="));
            constant.is_match(only) && only != "0"
                || or_true.is_match(only)
                || sides.is_some_and(|(left, right)| left.trim() == right.trim())
        }
        [first, second, ..] => first == second || operands.iter().all(|it| constant.is_match(it)),
    }
}

/// Whether the node is never reached, or its failure is caught and dropped.
fn is_silenced(file: &FileVersion<'_>, node: Node<'_>) -> bool {
    let never =
        pattern!(r"^\(?((?i:false)|0)\)?$|^\(?(?i:false)\s*(&&|and\b)|(&&|\band)\s*(?i:false)\)?$");
    let holds = |outer: Node<'_>, field| {
        outer
            .child_by_field_name(field)
            .is_some_and(|it| it.byte_range().contains(&node.start_byte()))
    };
    ancestors(node).any(|outer| match outer.kind() {
        "if_statement" | "if_expression" | "while_statement" => {
            let condition = file.field(outer, "condition");
            let is_same = condition.split_once("!=").is_some_and(|(a, b)| a.trim() == b.trim());
            (never.is_match(condition) || is_same) && !holds(outer, "alternative")
        }
        "try_statement" => {
            holds(outer, "body") && parts(outer).iter().any(|it| swallows(file.text_of(*it)))
        }
        "with_statement" => {
            pattern!(r"^with (contextlib\.)?suppress\([^)]*\b(AssertionError|(Base)?Exception)")
                .is_match(file.text_of(outer))
        }
        "let_declaration" | "expression_statement" => {
            pattern!(r"^(let _ = )?(\w+::)*catch_unwind\(").is_match(file.text_of(outer))
        }
        _ => false,
    })
}

fn swallows(handler: &str) -> bool {
    let catches =
        pattern!(r"^catch\b|^except\s*:|^except[^:]*\b(AssertionError|(Base)?Exception)\b");
    let reports = pattern!(r"\b(raise|throw|assert\w*|expect|fail|reject)\b|\b(done|cb|next)\(\w");
    catches.is_match(handler) && !reports.is_match(handler)
}
