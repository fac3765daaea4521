//! Interprets a script as the shell would, without running anything. Every branch is taken.
//!
//! Each step takes its standard input and returns its output, as far as they are known.

mod braces;
mod expand;
mod heredoc;
mod parse;
mod simple;
mod variables;

use std::collections::HashMap;

use brush_parser::ast::{
    Command, CompoundCommand, CompoundList, ExtendedTestExpr, ForClauseCommand, FunctionBody,
    Pipeline, RedirectList,
};

use crate::paths::PathLocator;
use crate::text::UNKNOWN;
use crate::verdict::{Harm, RuleFindings};

/// The most commands, words and paths that are analysed for one action.
const MAX_STEPS: usize = 10_000;
/// The deepest nesting of shells, blocks, wrappers and substitutions.
const MAX_DEPTH: usize = 24;

/// The state that a subshell copies.
#[derive(Clone)]
pub(crate) struct ShellScope {
    pub folder: String,
    /// Each variable has a list of values, to support arrays and `$@`.
    pub variables: HashMap<String, Vec<String>>,
}

/// The simulated shell's state while one action is analysed, and the findings so far.
pub(crate) struct ShellAnalyzer<'a> {
    pub locator: &'a PathLocator,
    pub findings: RuleFindings,
    pub scope: ShellScope,
    /// What the script has put in files so far, by absolute path.
    pub written: HashMap<String, String>,
    pub aliases: HashMap<String, String>,
    functions: HashMap<String, FunctionBody>,
    steps: usize,
    depth: usize,
}

impl<'a> ShellAnalyzer<'a> {
    pub fn new(locator: &'a PathLocator) -> Self {
        Self {
            locator,
            findings: RuleFindings::default(),
            scope: ShellScope { folder: locator.root.clone(), variables: HashMap::new() },
            written: HashMap::new(),
            aliases: HashMap::new(),
            functions: HashMap::new(),
            steps: 0,
            depth: 0,
        }
    }

    pub fn script(&mut self, script: &str, input: &str) -> String {
        self.nested(|shell| match parse::parse(script) {
            Ok(program) => program.complete_commands.iter().map(|l| shell.list(l, input)).collect(),
            Err(cause) => {
                shell.findings.block(Harm::Hidden, format!("The command can't be read: {cause}."));
                UNKNOWN.into()
            }
        })
    }

    pub fn subshell<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let scope = self.scope.clone();
        let output = inside(self);
        self.scope = scope;
        output
    }

    pub fn nested(&mut self, inside: impl FnOnce(&mut Self) -> String) -> String {
        if self.depth == MAX_DEPTH {
            self.steps = MAX_STEPS;
        }
        if !self.take_step() {
            return UNKNOWN.into();
        }
        self.depth += 1;
        let output = inside(self);
        self.depth -= 1;
        self.bounded(output)
    }

    /// Counts one step. Past the limit, it blocks the action and returns false.
    pub fn take_step(&mut self) -> bool {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            let reason = "The command calls itself, or is too involved to follow.";
            self.findings.block(Harm::Hidden, reason);
        }
        self.steps <= MAX_STEPS
    }

    /// Keeps text that doubles at each step from filling memory.
    fn bounded(&mut self, text: String) -> String {
        if text.len() <= parse::MAX_COMMAND_BYTES {
            return text;
        }
        self.steps = MAX_STEPS;
        self.take_step();
        UNKNOWN.into()
    }

    fn list(&mut self, list: &CompoundList, input: &str) -> String {
        let pipelines = list.0.iter().flat_map(|item| item.0.iter());
        pipelines.map(|(_, pipeline)| self.pipeline(pipeline, input)).collect()
    }

    fn pipeline(&mut self, pipeline: &Pipeline, input: &str) -> String {
        match pipeline.seq.as_slice() {
            [only] => self.command(only, input),
            stages => stages.iter().fold(input.into(), |piped, stage| {
                self.subshell(|shell| shell.command(stage, &piped))
            }),
        }
    }

    fn command(&mut self, command: &Command, input: &str) -> String {
        match command {
            Command::Simple(simple) => self.simple(simple, input),
            Command::Compound(block, redirects) => self.redirected(block, redirects, input),
            Command::Function(function) => {
                self.functions.insert(function.fname.value.clone(), function.body.clone());
                String::new()
            }
            Command::ExtendedTest(test) => {
                self.test(&test.expr);
                String::new()
            }
        }
    }

    fn redirected(
        &mut self,
        block: &CompoundCommand,
        redirects: &Option<RedirectList>,
        input: &str,
    ) -> String {
        let mut streams = simple::Streams::new(input);
        for redirect in redirects.iter().flat_map(|list| &list.0) {
            self.redirect(redirect, &mut streams);
        }
        let output = self.nested(|shell| shell.block(block, &streams.input));
        self.deliver(output, streams)
    }

    fn block(&mut self, block: &CompoundCommand, input: &str) -> String {
        let lists: Vec<&CompoundList> = match block {
            CompoundCommand::Subshell(inner) => {
                return self.subshell(|shell| shell.list(&inner.list, input));
            }
            CompoundCommand::ForClause(clause) => return self.each(clause, input),
            CompoundCommand::BraceGroup(group) => vec![&group.list],
            CompoundCommand::Arithmetic(sum) => {
                self.document(&sum.expr.value);
                // To a POSIX shell, this is two subshells.
                let as_commands = parse::parse(sum.expr.value.trim_start_matches(['$', ' ']))
                    .map(|program| program.complete_commands);
                for list in as_commands.iter().flatten() {
                    self.subshell(|shell| shell.list(list, input));
                }
                self.findings.note_effect();
                vec![]
            }
            CompoundCommand::ArithmeticForClause(clause) => {
                let parts = [&clause.initializer, &clause.condition, &clause.updater];
                for part in parts.into_iter().flatten() {
                    self.document(&part.value);
                }
                vec![&clause.body.list]
            }
            CompoundCommand::CaseClause(clause) => {
                let patterns = clause.cases.iter().flat_map(|case| &case.patterns);
                for word in patterns.chain([&clause.value]) {
                    self.joined(&word.value);
                }
                clause.cases.iter().filter_map(|case| case.cmd.as_ref()).collect()
            }
            CompoundCommand::IfClause(clause) => {
                let elses = clause.elses.iter().flatten();
                let elses = elses.flat_map(|other| other.condition.iter().chain([&other.body]));
                [&clause.condition, &clause.then].into_iter().chain(elses).collect()
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                // `read` takes one line at a time, so the loop is followed for each.
                let lines = input.lines().chain(input.is_empty().then_some(""));
                let pass = |line| self.list(&clause.0, line) + &self.list(&clause.1.list, line);
                return lines.map(pass).collect();
            }
        };
        lists.into_iter().map(|list| self.list(list, input)).collect()
    }

    fn each(&mut self, clause: &ForClauseCommand, input: &str) -> String {
        let mut values: Vec<_> = match &clause.values {
            Some(words) => words.iter().flat_map(|word| self.fields(&word.value)).collect(),
            None => self.fields("\"$@\""),
        };
        if values.is_empty() {
            values.push(UNKNOWN.into());
        }
        let pass = |value| {
            self.scope.variables.insert(clause.variable_name.clone(), vec![value]);
            self.nested(|shell| shell.list(&clause.body.list, input))
        };
        values.into_iter().map(pass).collect()
    }

    fn test(&mut self, test: &ExtendedTestExpr) {
        let mut pending = vec![test];
        while let Some(test) = pending.pop() {
            match test {
                ExtendedTestExpr::And(a, b) | ExtendedTestExpr::Or(a, b) => {
                    pending.extend([&**a, &**b]);
                }
                ExtendedTestExpr::Not(a) | ExtendedTestExpr::Parenthesized(a) => pending.push(a),
                ExtendedTestExpr::UnaryTest(_, word) => drop(self.joined(&word.value)),
                ExtendedTestExpr::BinaryTest(_, a, b) => {
                    self.joined(&a.value);
                    self.joined(&b.value);
                }
            }
        }
    }
}
