//! Probes for Python. One before a compound statement takes a line of its own.

use hedgerow_syntax::tree_sitter::Node;

use super::dialect::{
    Dialect, HelperValues, NodeRole, ProbePlace, child, children, code_end, indent_at, is_field,
    quoted, text,
};

/// With these underscores, a class does not mangle the name.
const HELPER: &str = "__hedgerow__";
const COMPOUND: [&str; 9] = [
    "class_definition",
    "decorated_definition",
    "for_statement",
    "function_definition",
    "if_statement",
    "match_statement",
    "try_statement",
    "while_statement",
    "with_statement",
];
const JUMPS: [&str; 4] =
    ["break_statement", "continue_statement", "raise_statement", "return_statement"];

pub struct PythonProbes;

impl Dialect for PythonProbes {
    fn role(&self, node: Node<'_>, parent: Node<'_>, source: &[u8]) -> Option<NodeRole> {
        let function = node.child_by_field_name("definition").unwrap_or(node);
        Some(match node.kind() {
            "module" => NodeRole::Statement(ProbePlace::new(source.len(), "\n", "\n")),
            "block" if is_stub(parent, source) || is_for_type_checkers(node, parent, source) => {
                NodeRole::Ignored
            }
            "function_definition" | "decorated_definition"
                if function.kind() == "function_definition" && !is_stub(function, source) =>
            {
                NodeRole::Function(self.entry(function, source)?)
            }
            "lambda" => {
                let place = or_else(node.child_by_field_name("body")?);
                match parent.kind() {
                    "assignment" => NodeRole::Function(place),
                    _ => NodeRole::Closure(place),
                }
            }
            "elif_clause" => NodeRole::Statement(or_else(node.child_by_field_name("condition")?)),
            "else_clause" | "except_clause" | "finally_clause" | "case_clause" => {
                NodeRole::Statement(self.entry(node, source)?)
            }
            _ if does_nothing(node) => NodeRole::Ignored,
            _ => NodeRole::Statement(self.before(node, parent, source)?),
        })
    }

    fn before(&self, node: Node<'_>, parent: Node<'_>, source: &[u8]) -> Option<ProbePlace> {
        let is_statement = matches!(parent.kind(), "module" | "block")
            && node.is_named()
            && !matches!(node.kind(), "module" | "case_clause");
        if !is_statement || does_nothing(node) {
            return None;
        }
        let separator = match COMPOUND.contains(&node.kind()) {
            true => new_line(node, source),
            false => "; ".to_owned(),
        };
        Some(ProbePlace::new(node.start_byte(), "", &separator))
    }

    fn after(&self, statement: Node<'_>, source: &[u8]) -> Option<ProbePlace> {
        let end = code_end(statement);
        if !COMPOUND.contains(&statement.kind()) {
            return (!JUMPS.contains(&statement.kind())).then(|| ProbePlace::new(end, "; ", ""));
        }
        // The next line's start, so that it follows any probe at the end of an inner block.
        let next = source[end..].iter().position(|it| *it == b'\n');
        let at = next.map_or(source.len(), |it| end + it + 1);
        Some(ProbePlace::new(at, &new_line(statement, source), "\n"))
    }

    fn call(&self, _: &HelperValues<'_>, number: u32, is_on_import: bool) -> String {
        format!("{HELPER}({number}{})", if is_on_import { ", 1" } else { "" })
    }

    fn helper(&self, root: Node<'_>, source: &[u8], values: &HelperValues) -> Vec<(usize, String)> {
        // The file may be in any encoding.
        let path: String = values.hits.bytes().map(|it| format!("\\x{it:02x}")).collect();
        let code = values.fill(include_str!("helpers/python.txt"), &format!("b'{path}'"));
        let first = children(root).into_iter().find_map(|it| self.before(it, root, source));
        let ProbePlace { at, prefix, suffix, .. } =
            first.unwrap_or(ProbePlace::new(source.len(), "\n", "\n"));
        let code = quoted(&code);
        let define = format!("{HELPER} = {{}}; exec({code}, {HELPER}); {HELPER} = {HELPER}['hit']");
        vec![(at, format!("{prefix}{define}{suffix}"))]
    }
}

impl PythonProbes {
    /// The start of a function's or clause's block, after any docstring.
    fn entry(&self, node: Node<'_>, source: &[u8]) -> Option<ProbePlace> {
        let block = child(node, "block")?;
        let statements = children(block);
        let first = statements.iter().find_map(|it| self.before(*it, block, source));
        first.or_else(|| self.after(*statements.last()?, source))
    }
}

/// A probe returns `None`.
fn or_else(expression: Node<'_>) -> ProbePlace {
    ProbePlace::around(expression, "", " or (", ")")
}

fn new_line(statement: Node<'_>, source: &[u8]) -> String {
    format!("\n{}", String::from_utf8_lossy(indent_at(source, statement.start_byte())))
}

/// A docstring, `...` or `from __future__`.
fn does_nothing(statement: Node<'_>) -> bool {
    let is_constant = |it: &Node<'_>| match it.kind() {
        "string" => child(*it, "interpolation").is_none(),
        kind => matches!(kind, "concatenated_string" | "ellipsis"),
    };
    match statement.kind() {
        "expression_statement" => children(statement).iter().all(is_constant),
        kind => kind == "future_import_statement",
    }
}

/// A function that only declares a signature, and is not meant to be called.
fn is_stub(function: Node<'_>, source: &[u8]) -> bool {
    if function.kind() != "function_definition" {
        return false;
    }
    let is_abstract = || {
        let decorated = function.parent().filter(|it| it.kind() == "decorated_definition");
        decorated.into_iter().flat_map(children).filter(|it| it.kind() == "decorator").any(|it| {
            ["abstractmethod", "overload"].iter().any(|name| text(it, source).contains(name))
        })
    };
    child(function, "block").into_iter().flat_map(children).all(|it| {
        does_nothing(it)
            || (matches!(it.kind(), "pass_statement" | "raise_statement") && is_abstract())
    })
}

fn is_for_type_checkers(block: Node<'_>, parent: Node<'_>, source: &[u8]) -> bool {
    let condition = parent.child_by_field_name("condition").map_or("", |it| text(it, source));
    is_field(block, parent, "consequence")
        && !condition.contains(' ')
        && condition.rsplit('.').next() == Some("TYPE_CHECKING")
}
