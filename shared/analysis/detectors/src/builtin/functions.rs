//! Functions that are too long or too deep. Length is in statements, which no formatter changes.

use hedgerow_syntax::tree_sitter::Node;
use serde::{Deserialize, Serialize};

use crate::builtin::{Smell, SmellRule};
use crate::text_of;

pub(super) const MAX_STATEMENTS: u32 = 60;
pub(super) const MAX_LEVELS: u32 = 4;
/// With fewer branches than one in this many statements, a function reads as a list.
const STATEMENTS_PER_BRANCH: u32 = 8;
const MAX_WEIGHTED_STATEMENTS: u32 = 100;
/// Reshaping a longer function makes a change that takes too long to review.
const REVIEWABLE_LINES: u32 = 150;
const MAX_NAME_CHARS: usize = 60;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct FunctionSpan {
    /// A closure has the name of the function that it is in.
    pub name: String,
    pub first: u32,
    pub last: u32,
}

/// The running counts for one function, without the functions nested in it.
#[derive(Default)]
pub(super) struct FunctionMetrics {
    pub function: usize,
    pub statements: u32,
    pub branches: u32,
    is_named: bool,
    level: u32,
    deepest: u32,
    deepest_line: u32,
}

impl FunctionMetrics {
    pub(super) fn new(function: usize, is_named: bool) -> Self {
        Self { function, is_named, ..Self::default() }
    }

    pub(super) fn descend(&mut self, line: u32) {
        self.branches += 1;
        self.level += 1;
        if self.level > self.deepest {
            (self.deepest, self.deepest_line) = (self.level, line);
        }
    }

    pub(super) fn ascend(&mut self) {
        self.level -= 1;
    }

    pub(super) fn smells(&self, functions: &[FunctionSpan]) -> Vec<Smell> {
        let Self { statements, branches, deepest, deepest_line, .. } = *self;
        let FunctionSpan { name, first, last } = &functions[self.function];
        let lines = last - first + 1;
        let smell = |rule, size, weight, problem| Smell {
            rule,
            line: *first,
            last: *last,
            size,
            scope: name.clone(),
            message: match name.as_str() {
                "" => format!("An unnamed function {problem}"),
                _ if self.is_named => format!("`{name}` {problem}"),
                _ => format!("A closure in `{name}` {problem}"),
            },
            weight: if lines > REVIEWABLE_LINES { 0 } else { weight },
            identity: name.clone(),
            original: None,
        };
        let mut smells = Vec::new();
        if statements > MAX_STATEMENTS {
            let is_list = branches * STATEMENTS_PER_BRANCH < statements;
            let weight = statements.min(MAX_WEIGHTED_STATEMENTS) / if is_list { 15 } else { 5 };
            let problem = format!(
                "has {statements} statements in {lines} lines; the limit is {MAX_STATEMENTS} statements"
            );
            smells.push(smell(SmellRule::LongFunction, statements, weight, problem));
        }
        if deepest > MAX_LEVELS {
            // One level too many is a matter of taste, so it weighs little.
            let weight = match deepest - MAX_LEVELS {
                1 => 3,
                excess => 4 + 3 * excess.min(4),
            };
            let problem = format!(
                "nests {deepest} levels deep at line {deepest_line}; the limit is {MAX_LEVELS}"
            );
            smells.push(smell(SmellRule::DeepNesting, deepest, weight, problem));
        }
        smells
    }
}

/// The function's own name or the name that it is assigned to, prefixed with its type's name.
pub(super) fn name(
    function: Node<'_>,
    parent: Option<&Node<'_>>,
    owner: Option<&String>,
    source: &str,
) -> Option<String> {
    let target = || {
        let fields = ["name", "left", "key", "property"];
        fields.into_iter().find_map(|field| parent?.child_by_field_name(field))
    };
    let name = compact(text_of(function.child_by_field_name("name").or_else(target)?, source));
    let receiver = function.child_by_field_name("receiver").and_then(|list| list.named_child(0));
    let owner = receiver.map(|receiver| owner_name(receiver, source)).or_else(|| owner.cloned());
    let separator = if function.kind() == "function_item" { "::" } else { "." };
    Some(owner.map_or_else(|| name.clone(), |owner| format!("{owner}{separator}{name}")))
}

pub(super) fn owner_name(owner: Node<'_>, source: &str) -> String {
    let name = owner.child_by_field_name("type").or_else(|| owner.child_by_field_name("name"));
    let name = name.map_or("", |name| text_of(name, source)).trim_start_matches(['*', '&', '[']);
    compact(name.split(['<', '[', ']']).next().unwrap_or_default())
}

fn compact(name: &str) -> String {
    let kept = name.chars().filter(|c| !c.is_whitespace() && !"'\"`".contains(*c));
    kept.take(MAX_NAME_CHARS).collect()
}
