//! One pass over a syntax tree, which feeds every rule.

use hedgerow_syntax::tree_sitter::{Node, Tree};
use hedgerow_syntax::{Language, walk};
use serde::{Deserialize, Serialize};

use crate::duplicates::{self, Mark, Statement, Window};
use crate::excuses::{self, Excuse};
use crate::functions::{self, Function, Tally};
use crate::kinds::{self, Kind};
use crate::tokens::Tokens;
use crate::{Smell, notes, todos, unwraps};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outline {
    pub(crate) smells: Vec<Smell>,
    /// In the order in which they begin.
    pub(crate) functions: Vec<Function>,
    pub(crate) windows: Vec<Window>,
    pub(crate) excuses: Vec<Excuse>,
}

/// A node that has been entered, with what must be done on leaving it.
enum Open {
    Function,
    Owner,
    Branch,
    Block(Vec<Statement>),
}

#[derive(Default)]
struct Pass<'a> {
    source: &'a str,
    outline: Outline,
    tokens: Tokens,
    last_token: &'a str,
    statements: usize,
    ancestors: Vec<Node<'a>>,
    /// Each with its depth in the tree.
    open: Vec<(usize, Open)>,
    owners: Vec<String>,
    tallies: Vec<Tally>,
}

pub(crate) fn of(language: Language, tree: &Tree, source: &str) -> Outline {
    let table = kinds::table(language);
    let mut pass = Pass { source, ..Pass::default() };
    let mut nodes = walk(tree.root_node());
    let (mut next_is_test, mut tests_from_depth) = (false, usize::MAX);
    while let Some(node) = nodes.next() {
        let depth = nodes.depth();
        if depth >= tests_from_depth {
            nodes.skip_children();
            continue;
        }
        tests_from_depth = usize::MAX;
        pass.leave_to(depth);
        match table.get(usize::from(node.kind_id())).copied().unwrap_or(Kind::Other) {
            Kind::Layout => {}
            Kind::Comment => pass.comment(node),
            Kind::Attribute => match text(node, source) {
                attribute if !marks_a_test(attribute) => pass.note(node),
                attribute if attribute.starts_with("#!") => tests_from_depth = depth,
                _ => next_is_test = true,
            },
            _ if next_is_test => next_is_test = false,
            kind => {
                pass.enter(node, kind, depth);
                if kind != Kind::Text && node.child_count() > 0 {
                    pass.ancestors.push(node);
                    continue;
                }
                pass.token(node, language);
            }
        }
        nodes.skip_children();
    }
    pass.leave_to(0);
    let Outline { smells, excuses, .. } = &mut pass.outline;
    for smell in smells.iter_mut().filter(|it| excuses::cover(excuses, it.rule, (it.line, it.last)))
    {
        smell.weight = 0;
    }
    pass.outline
}

impl<'a> Pass<'a> {
    fn enter(&mut self, node: Node<'a>, kind: Kind, depth: usize) {
        let start = self.mark();
        if let (Some((above, Open::Block(block))), Some(tally)) =
            (self.open.last_mut(), self.tallies.last_mut())
            && *above + 1 == depth
            && kind != Kind::Block
            && node.is_named()
        {
            block.push(Statement { start, first: first_line(node), last: last_line(node) });
            self.statements += 1;
            // Counting `break` would make every plain `switch` look long.
            tally.statements +=
                u32::from(kind != Kind::Function && node.kind() != "break_statement");
        }
        let open = match (kind, self.tallies.last_mut()) {
            (Kind::Function, _) => self.function(node),
            (Kind::Owner, _) => {
                self.owners.push(functions::owner_name(node, self.source));
                Open::Owner
            }
            (Kind::Label, _) => {
                return self.outline.excuses.push(Excuse::for_label(first_line(node)));
            }
            (Kind::Text, _) => return self.docstring(node),
            (Kind::Block, Some(_)) => Open::Block(Vec::new()),
            (Kind::If, Some(tally)) if self.last_token == "else" => return tally.branches += 1,
            (Kind::If | Kind::Branch, Some(tally)) => {
                tally.descend(first_line(node));
                Open::Branch
            }
            _ => return,
        };
        self.open.push((depth, open));
    }

    fn function(&mut self, node: Node<'a>) -> Open {
        let own = functions::name(node, self.ancestors.last(), self.owners.last(), self.source);
        let tally = Tally::new(self.outline.functions.len(), own.is_some());
        let name = own.unwrap_or_else(|| self.scope().to_owned());
        self.outline.functions.push(Function {
            name,
            first: first_line(node),
            last: last_line(node),
        });
        self.tallies.push(tally);
        Open::Function
    }

    fn leave_to(&mut self, depth: usize) {
        self.ancestors.truncate(depth);
        while let Some((_, open)) = self.open.pop_if(|(at, _)| *at >= depth) {
            let end = self.mark();
            match (open, self.tallies.last_mut()) {
                (Open::Owner, _) => drop(self.owners.pop()),
                (Open::Branch, Some(tally)) => tally.ascend(),
                (Open::Block(block), Some(tally)) => {
                    let windows = duplicates::windows(&block, end, &self.tokens, tally.function);
                    self.outline.windows.extend(windows);
                }
                (Open::Function, Some(tally)) => {
                    self.outline.smells.extend(tally.smells(&self.outline.functions));
                    self.tallies.pop();
                }
                (_, None) => {}
            }
        }
    }

    fn token(&mut self, node: Node<'a>, language: Language) {
        let token = text(node, self.source);
        if language == Language::Rust && token == "unwrap" && self.last_token == "." {
            let smell =
                unwraps::at(node, self.ancestors.last(), self.source, self.scope(), &self.tokens);
            self.outline.smells.extend(smell);
        }
        self.tokens.push(token);
        self.last_token = token;
    }

    fn comment(&mut self, node: Node<'a>) {
        let smells = todos::in_comment(text(node, self.source), first_line(node), self.scope());
        self.outline.smells.extend(smells);
        self.note(node);
    }

    fn note(&mut self, node: Node<'a>) {
        let reach = || notes::reach(node, self.source, self.tokens.len() == 0);
        self.outline.excuses.extend(Excuse::in_note(text(node, self.source), reach));
    }

    /// A string that is a statement of its own is about the body that it is in.
    fn docstring(&mut self, node: Node<'a>) {
        if let [.., body, statement] = self.ancestors[..]
            && statement.byte_range() == node.byte_range()
            && statement.kind() == "expression_statement"
        {
            let excuse = Excuse::in_note(text(node, self.source), || notes::lines_of(body));
            self.outline.excuses.extend(excuse);
        }
    }

    fn mark(&self) -> Mark {
        Mark { tokens: self.tokens.len(), statements: self.statements }
    }

    fn scope(&self) -> &str {
        self.tallies.last().map_or("", |tally| &self.outline.functions[tally.function].name)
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

pub(crate) fn text<'a>(node: Node<'_>, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

pub(crate) fn first_line(node: Node<'_>) -> u32 {
    node.start_position().row as u32 + 1
}

pub(crate) fn last_line(node: Node<'_>) -> u32 {
    node.end_position().row as u32 + 1
}
