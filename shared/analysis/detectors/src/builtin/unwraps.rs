//! Rust's `unwrap`, except in the idioms where a panic is correct.

use hedgerow_formats::in_list;
use hedgerow_syntax::tree_sitter::Node;

use crate::builtin::summary::first_line;
use crate::builtin::tokens::TokenHashes;
use crate::builtin::{Smell, SmellRule};
use crate::text_of;

/// These fail only after another thread has panicked.
const PROPAGATES_PANIC: [&str; 4] = [".lock()", ".read()", ".write()", ".join()"];
/// Calls whose outcome depends on input or on the machine, and not on the code's own invariants.
const FALLIBLE: &str = "parse from_str from_slice from_reader from_utf8 to_str var open create \
    read read_to_string read_to_end read_line read_dir create_dir_all remove_file metadata \
    canonicalize current_dir connect bind output spawn";
const IDENTIFYING_TOKENS: usize = 4;

/// `name` is the word `unwrap` after a dot. In a macro's arguments, `parent` has no structure.
pub(super) fn at(
    name: Node<'_>,
    parent: Option<&Node<'_>>,
    source: &str,
    scope: &str,
    tokens: &TokenHashes,
) -> Option<Smell> {
    let before = source.get(..name.start_byte())?.trim_end().strip_suffix('.')?.trim_end();
    let receiver = parent.and_then(|parent| parent.child_by_field_name("value"));
    if !source.get(name.end_byte()..)?.starts_with("()")
        || PROPAGATES_PANIC.iter().any(|call| before.ends_with(call))
        || receiver.is_some_and(|receiver| cannot_fail(receiver, source))
    {
        return None;
    }
    let called = receiver.and_then(|receiver| called(receiver, source));
    let is_fallible = called.is_some_and(|name| in_list(FALLIBLE, name));
    let within = if scope.is_empty() { String::new() } else { format!(" in `{scope}`") };
    let code = tokens.hash_of(tokens.len().saturating_sub(IDENTIFYING_TOKENS), tokens.len());
    Some(Smell {
        rule: SmellRule::Unwrap,
        line: first_line(name),
        last: first_line(name),
        size: 0,
        scope: scope.to_owned(),
        message: match called {
            Some(called) => format!("`unwrap`{within} panics if `{called}` fails"),
            None => format!("`unwrap`{within} panics without saying why"),
        },
        weight: if is_fallible { 12 } else { 1 },
        identity: format!("{scope}\0{code}"),
        original: None,
    })
}

/// Whether the receiver is a `write!`, or is built from a literal and so fails always or never.
fn cannot_fail(receiver: Node<'_>, source: &str) -> bool {
    let is_literal =
        |node: Option<Node<'_>>| node.is_some_and(|it| it.kind().ends_with("_literal"));
    if let Some(name) = receiver.child_by_field_name("macro") {
        return ["write", "writeln"].contains(&text_of(name, source));
    }
    let argument = receiver.child_by_field_name("arguments").and_then(|list| list.named_child(0));
    is_literal(callee(receiver).and_then(|callee| callee.child_by_field_name("value")))
        || is_literal(argument)
            && called(receiver, source).is_some_and(|it| ["new", "parse", "from_str"].contains(&it))
}

fn called<'a>(call: Node<'_>, source: &'a str) -> Option<&'a str> {
    let callee = callee(call)?;
    let name = ["field", "name"].into_iter().find_map(|field| callee.child_by_field_name(field));
    Some(text_of(name.or((callee.kind() == "identifier").then_some(callee))?, source))
}

fn callee(call: Node<'_>) -> Option<Node<'_>> {
    let function = call.child_by_field_name("function")?;
    match function.kind() {
        "generic_function" => function.child_by_field_name("function"),
        _ => Some(function),
    }
}
