//! One pass over a syntax tree, which feeds every rule.

use hedgerow_syntax::tree_sitter::{Node, Tree};
use hedgerow_syntax::{Language, walk};
use serde::{Deserialize, Serialize};

use crate::builtin::duplicates::{self, StatementSpan, StatementWindow, TokenOffset};
use crate::builtin::functions::{self, FunctionMetrics, FunctionSpan};
use crate::builtin::kinds::{self, NodeKind};
use crate::builtin::suppressions::{self, SmellSuppression};
use crate::builtin::tokens::TokenHashes;
use crate::builtin::{Smell, todos, unwraps};
use crate::text_of;

/// What the rules keep of one parsed file: its own smells, and the hashes for finding duplicates.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FileSummary {
    pub(super) smells: Vec<Smell>,
    /// In the order in which they begin.
    pub(super) functions: Vec<FunctionSpan>,
    pub(super) windows: Vec<StatementWindow>,
    pub(super) suppressions: Vec<SmellSuppression>,
}

/// A node that has been entered, with what must be done on leaving it.
enum OpenNode {
    Function,
    Owner,
    Branch,
    Block(Vec<StatementSpan>),
}

#[derive(Default)]
struct SummaryBuilder<'a> {
    source: &'a str,
    summary: FileSummary,
    tokens: TokenHashes,
    last_token: &'a str,
    statements: usize,
    ancestors: Vec<Node<'a>>,
    /// Each with its depth in the tree.
    open: Vec<(usize, OpenNode)>,
    owners: Vec<String>,
    metrics_stack: Vec<FunctionMetrics>,
}

pub(super) fn of(language: Language, tree: &Tree, source: &str) -> FileSummary {
    let table = kinds::table(language);
    let mut builder = SummaryBuilder { source, ..SummaryBuilder::default() };
    let mut nodes = walk(tree.root_node());
    let (mut next_is_test, mut tests_from_depth) = (false, usize::MAX);
    while let Some(node) = nodes.next() {
        let depth = nodes.depth();
        if depth >= tests_from_depth {
            nodes.skip_children();
            continue;
        }
        tests_from_depth = usize::MAX;
        builder.leave_to(depth);
        match table.get(usize::from(node.kind_id())).copied().unwrap_or(NodeKind::Other) {
            NodeKind::Layout => {}
            NodeKind::Comment => builder.comment(node),
            NodeKind::Attribute => match text_of(node, source) {
                attribute if !marks_a_test(attribute) => builder.read_suppression(node),
                attribute if attribute.starts_with("#!") => tests_from_depth = depth,
                _ => next_is_test = true,
            },
            _ if next_is_test => next_is_test = false,
            kind => {
                builder.enter(node, kind, depth);
                if kind != NodeKind::Text && node.child_count() > 0 {
                    builder.ancestors.push(node);
                    continue;
                }
                builder.token(node, language);
            }
        }
        nodes.skip_children();
    }
    builder.leave_to(0);
    let FileSummary { smells, suppressions, .. } = &mut builder.summary;
    for smell in smells
        .iter_mut()
        .filter(|it| suppressions::cover(suppressions, it.rule, (it.line, it.last)))
    {
        smell.weight = 0;
    }
    builder.summary
}

impl<'a> SummaryBuilder<'a> {
    fn enter(&mut self, node: Node<'a>, kind: NodeKind, depth: usize) {
        let start = self.offset();
        if let (Some((above, OpenNode::Block(block))), Some(metrics)) =
            (self.open.last_mut(), self.metrics_stack.last_mut())
            && *above + 1 == depth
            && kind != NodeKind::Block
            && node.is_named()
        {
            block.push(StatementSpan { start, first: first_line(node), last: last_line(node) });
            self.statements += 1;
            // Counting `break` would make every plain `switch` look long.
            metrics.statements +=
                u32::from(kind != NodeKind::Function && node.kind() != "break_statement");
        }
        let open = match (kind, self.metrics_stack.last_mut()) {
            (NodeKind::Function, _) => self.function(node),
            (NodeKind::Owner, _) => {
                self.owners.push(functions::owner_name(node, self.source));
                OpenNode::Owner
            }
            (NodeKind::Label, _) => {
                return self
                    .summary
                    .suppressions
                    .push(SmellSuppression::for_label(first_line(node)));
            }
            (NodeKind::Text, _) => return self.docstring(node),
            (NodeKind::Block, Some(_)) => OpenNode::Block(Vec::new()),
            (NodeKind::If, Some(metrics)) if self.last_token == "else" => {
                return metrics.branches += 1;
            }
            (NodeKind::If | NodeKind::Branch, Some(metrics)) => {
                metrics.descend(first_line(node));
                OpenNode::Branch
            }
            _ => return,
        };
        self.open.push((depth, open));
    }

    fn function(&mut self, node: Node<'a>) -> OpenNode {
        let own = functions::name(node, self.ancestors.last(), self.owners.last(), self.source);
        let metrics = FunctionMetrics::new(self.summary.functions.len(), own.is_some());
        let name = own.unwrap_or_else(|| self.scope().to_owned());
        self.summary.functions.push(FunctionSpan {
            name,
            first: first_line(node),
            last: last_line(node),
        });
        self.metrics_stack.push(metrics);
        OpenNode::Function
    }

    fn leave_to(&mut self, depth: usize) {
        self.ancestors.truncate(depth);
        while let Some((_, open)) = self.open.pop_if(|(at, _)| *at >= depth) {
            let end = self.offset();
            match (open, self.metrics_stack.last_mut()) {
                (OpenNode::Owner, _) => drop(self.owners.pop()),
                (OpenNode::Branch, Some(metrics)) => metrics.ascend(),
                (OpenNode::Block(block), Some(metrics)) => {
                    let windows = duplicates::windows(&block, end, &self.tokens, metrics.function);
                    self.summary.windows.extend(windows);
                }
                (OpenNode::Function, Some(metrics)) => {
                    self.summary.smells.extend(metrics.smells(&self.summary.functions));
                    self.metrics_stack.pop();
                }
                (_, None) => {}
            }
        }
    }

    fn token(&mut self, node: Node<'a>, language: Language) {
        let token = text_of(node, self.source);
        if language == Language::Rust && token == "unwrap" && self.last_token == "." {
            let smell =
                unwraps::at(node, self.ancestors.last(), self.source, self.scope(), &self.tokens);
            self.summary.smells.extend(smell);
        }
        self.tokens.push(token);
        self.last_token = token;
    }

    fn comment(&mut self, node: Node<'a>) {
        let smells = todos::in_comment(text_of(node, self.source), first_line(node), self.scope());
        self.summary.smells.extend(smells);
        self.read_suppression(node);
    }

    fn read_suppression(&mut self, node: Node<'a>) {
        let extent = || suppressions::extent(node, self.source, self.tokens.len() == 0);
        self.summary
            .suppressions
            .extend(SmellSuppression::in_comment(text_of(node, self.source), extent));
    }

    /// A string that is a whole statement is a docstring, and applies to the enclosing body.
    fn docstring(&mut self, node: Node<'a>) {
        if let [.., body, statement] = self.ancestors[..]
            && statement.byte_range() == node.byte_range()
            && statement.kind() == "expression_statement"
        {
            let suppression = SmellSuppression::in_comment(text_of(node, self.source), || {
                suppressions::lines_of(body)
            });
            self.summary.suppressions.extend(suppression);
        }
    }

    fn offset(&self) -> TokenOffset {
        TokenOffset { tokens: self.tokens.len(), statements: self.statements }
    }

    fn scope(&self) -> &str {
        self.metrics_stack
            .last()
            .map_or("", |metrics| &self.summary.functions[metrics.function].name)
    }
}

fn marks_a_test(attribute: &str) -> bool {
    let attribute: String = attribute.split_whitespace().collect();
    let inner = attribute.trim_start_matches(['#', '!', '[']).trim_end_matches(']');
    match inner.split_once('(').unwrap_or((inner, "")) {
        ("cfg", condition) => {
            !condition.contains("not(test")
                && condition.split(['(', ')', ',']).any(|word| word == "test")
        }
        (name, _) => {
            !name.contains('=')
                && (name.ends_with("test") || ["bench", "test_case"].contains(&name))
        }
    }
}

pub(super) fn first_line(node: Node<'_>) -> u32 {
    node.start_position().row as u32 + 1
}

pub(super) fn last_line(node: Node<'_>) -> u32 {
    node.end_position().row as u32 + 1
}
