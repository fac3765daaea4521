//! Splits a script into statements that can each be run alone.

use brush_parser::ast::{self, AndOr, CommandPrefixOrSuffixItem as Item, CompoundCommand};
use brush_parser::{ParserOptions, SourceInfo, Token, parse_tokens, uncached_tokenize_str};
use hedgerow_formats::{in_list, pattern};

const MAX_SCRIPT_BYTES: usize = 64 * 1024;
/// The parser recurses on each of these, so their numbers bound its stack.
const MAX_SUBSTITUTIONS: usize = 128;
const MAX_OPEN_BLOCKS: usize = 12;
/// The parser's time grows exponentially with unclosed parentheses.
const MAX_OPEN_PARENTHESES: usize = 5;

/// A simple command. Its words are as they were written.
#[derive(Clone, Debug, Default)]
pub(super) struct ParsedCommand {
    pub assignments: Vec<(String, String)>,
    pub words: Vec<String>,
    /// With a space before each.
    pub redirects: String,
    /// The file that it writes to.
    pub output: Option<String>,
    /// A here-document, with its operator.
    pub document: String,
}

#[derive(Clone, Debug)]
pub(super) enum ScriptStatement {
    Simple(ParsedCommand),
    Subshell(Vec<ScriptStatement>),
    If {
        text: String,
        condition: Vec<ScriptStatement>,
        then: Vec<ScriptStatement>,
        otherwise: Vec<ScriptStatement>,
    },
    /// A pipeline, a loop or the like, which is run whole or not at all.
    Compound {
        text: String,
        parts: Vec<ScriptStatement>,
    },
    /// As in `lint || true`.
    MayFail {
        text: String,
        parts: Vec<ScriptStatement>,
    },
}

pub(super) fn parse(script: &str) -> Result<Vec<ScriptStatement>, String> {
    let substitutions: usize = ["$(", "${", "$["].map(|s| script.matches(s).count()).iter().sum();
    if script.len() > MAX_SCRIPT_BYTES || substitutions > MAX_SUBSTITUTIONS {
        return Err("it is too long".to_owned());
    }
    if pattern!(r#"<<-?\s*(''|"")"#).is_match(script) {
        return Err("a here-document has an empty tag".to_owned());
    }
    // The parser panics on some input, such as a descriptor too large for a number.
    let program = std::panic::catch_unwind(|| parse_within_limits(script))
        .unwrap_or_else(|_| Err("the parser failed".to_owned()))?;
    Ok(program.complete_commands.iter().flat_map(list).collect())
}

fn parse_within_limits(script: &str) -> Result<ast::Program, String> {
    let options = ParserOptions::default();
    let tokens = uncached_tokenize_str(&format!("{script}\n\n\n"), &options.tokenizer_options())
        .map_err(|error| error.to_string())?;
    let (mut open, mut blocks) = (0_usize, 0_usize);
    for token in &tokens {
        match token {
            Token::Operator(operator, _) if operator == "(" => open += 1,
            Token::Operator(operator, _) if operator == ")" => open = open.saturating_sub(1),
            Token::Word(word, _) if in_list("{ if do case", word) => blocks += 1,
            Token::Word(word, _) if in_list("} fi done esac", word) => {
                blocks = blocks.saturating_sub(1);
            }
            _ => {}
        }
        if open > MAX_OPEN_PARENTHESES || blocks > MAX_OPEN_BLOCKS {
            return Err("it is too deeply nested".to_owned());
        }
    }
    parse_tokens(&tokens, &options, &SourceInfo::default()).map_err(|error| error.to_string())
}

fn list(list: &ast::CompoundList) -> Vec<ScriptStatement> {
    let item = |ast::CompoundListItem(chain, separator): &ast::CompoundListItem| match separator {
        ast::SeparatorOperator::Sequence => and_or(chain),
        ast::SeparatorOperator::Async => {
            vec![ScriptStatement::MayFail { text: chain_text(chain) + " &", parts: and_or(chain) }]
        }
    };
    list.0.iter().flat_map(item).collect()
}

fn and_or(chain: &ast::AndOrList) -> Vec<ScriptStatement> {
    let text = chain_text(chain);
    let rest = || {
        let pipelines = chain.additional.iter().map(|(AndOr::And(it) | AndOr::Or(it))| it);
        pipelines.flat_map(pipeline).collect::<Vec<_>>()
    };
    let first = pipeline(&chain.first);
    let is_test = pattern!(r"^(\[|test |command -v|which )").is_match(&text);
    let has_or = chain.additional.iter().any(|it| matches!(it, AndOr::Or(_)));
    match chain.additional.last() {
        None => first,
        _ if is_test && !has_or => {
            vec![ScriptStatement::If {
                text,
                condition: first,
                then: rest(),
                otherwise: Vec::new(),
            }]
        }
        _ if !has_or => [first, rest()].concat(),
        Some(AndOr::Or(last))
            if pattern!(r"^(true|:|exit 0|echo .*)$").is_match(&pipe_text(last)) =>
        {
            vec![ScriptStatement::MayFail { text, parts: [first, rest()].concat() }]
        }
        Some(AndOr::Or(last)) if !is_test && pipe_text(last).starts_with("exit") => {
            [first, rest()].concat()
        }
        _ => vec![ScriptStatement::Compound { text, parts: [first, rest()].concat() }],
    }
}

fn pipeline(pipeline: &ast::Pipeline) -> Vec<ScriptStatement> {
    let parts = pipeline.seq.iter().flat_map(command).collect();
    if pipeline.bang || pipeline.seq.len() > 1 {
        return vec![ScriptStatement::Compound { text: pipe_text(pipeline), parts }];
    }
    parts
}

fn command(command: &ast::Command) -> Vec<ScriptStatement> {
    let text = command_text(command);
    match command {
        ast::Command::Simple(command) => vec![ScriptStatement::Simple(simple(command))],
        ast::Command::Compound(CompoundCommand::Subshell(inner), None) => {
            vec![ScriptStatement::Subshell(list(&inner.list))]
        }
        ast::Command::Compound(CompoundCommand::BraceGroup(inner), None) => list(&inner.list),
        ast::Command::Compound(CompoundCommand::IfClause(clause), None) => {
            let mut otherwise = Vec::new();
            for branch in clause.elses.iter().flatten().rev() {
                let then = list(&branch.body);
                otherwise = match &branch.condition {
                    Some(condition) => {
                        let (text, condition) = (text.clone(), list(condition));
                        vec![ScriptStatement::If { text, condition, then, otherwise }]
                    }
                    None => then,
                };
            }
            let (condition, then) = (list(&clause.condition), list(&clause.then));
            vec![ScriptStatement::If { text, condition, then, otherwise }]
        }
        ast::Command::Compound(inner, _) => {
            vec![ScriptStatement::Compound { text, parts: parts(inner) }]
        }
        ast::Command::Function(function) => {
            vec![ScriptStatement::Compound { text, parts: parts(&function.body.0) }]
        }
        ast::Command::ExtendedTest(test) => {
            let words = [vec!["[[".to_owned()], test_words(&test.expr), vec!["]]".into()]].concat();
            vec![ScriptStatement::Simple(ParsedCommand { words, ..ParsedCommand::default() })]
        }
    }
}

fn test_words(test: &ast::ExtendedTestExpr) -> Vec<String> {
    use ast::ExtendedTestExpr::{And, BinaryTest, Not, Or, Parenthesized, UnaryTest};
    let word = |text: &str| vec![text.to_owned()];
    match test {
        And(left, right) => [test_words(left), word("&&"), test_words(right)].concat(),
        Or(left, right) => [test_words(left), word("||"), test_words(right)].concat(),
        Not(inner) => [word("!"), test_words(inner)].concat(),
        Parenthesized(inner) => [word("("), test_words(inner), word(")")].concat(),
        UnaryTest(test, operand) => vec![test.to_string(), operand.to_string()],
        BinaryTest(test, left, right) => {
            vec![left.to_string(), test.to_string(), right.to_string()]
        }
    }
}

fn parts(command: &CompoundCommand) -> Vec<ScriptStatement> {
    match command {
        CompoundCommand::Arithmetic(_) => Vec::new(),
        CompoundCommand::ArithmeticForClause(it) => list(&it.body.list),
        CompoundCommand::BraceGroup(it) => list(&it.list),
        CompoundCommand::Subshell(it) => vec![ScriptStatement::Subshell(list(&it.list))],
        CompoundCommand::ForClause(it) => list(&it.body.list),
        CompoundCommand::CaseClause(it) => {
            it.cases.iter().flat_map(|case| &case.cmd).flat_map(list).collect()
        }
        CompoundCommand::IfClause(it) => {
            let others = it.elses.iter().flatten().map(|branch| &branch.body);
            [&it.condition, &it.then].into_iter().chain(others).flat_map(list).collect()
        }
        CompoundCommand::WhileClause(it) | CompoundCommand::UntilClause(it) => {
            [list(&it.0), list(&it.1.list)].concat()
        }
    }
}

fn simple(simple: &ast::SimpleCommand) -> ParsedCommand {
    let mut command = ParsedCommand::default();
    let prefix = simple.prefix.iter().flat_map(|it| &it.0).map(|item| (item, true));
    let suffix = simple.suffix.iter().flat_map(|it| &it.0).map(|item| (item, false));
    command.words.extend(simple.word_or_name.iter().map(|word| word.value.clone()));
    for (item, is_prefix) in prefix.chain(suffix) {
        match item {
            Item::AssignmentWord(_, word) if is_prefix => {
                let pair = word.value.split_once('=');
                command.assignments.extend(pair.map(|(k, v)| (k.to_owned(), v.to_owned())));
            }
            Item::Word(word) | Item::AssignmentWord(_, word) => {
                command.words.push(word.value.clone());
            }
            Item::ProcessSubstitution(kind, inner) => {
                command.words.push(format!("{kind}({})", list_text(&inner.list)));
            }
            Item::IoRedirect(ast::IoRedirect::HereDocument(_, here)) => {
                let tag = &here.here_end.value;
                let end = tag.trim_matches(['\'', '"', '\\']);
                command.document = format!(" <<{tag}\n{}{end}\n", here.doc.value);
            }
            Item::IoRedirect(redirect) => {
                use ast::{IoFileRedirectKind as Kind, IoFileRedirectTarget as Target};
                if let ast::IoRedirect::File(
                    _,
                    Kind::Write | Kind::Append,
                    Target::Filename(file),
                ) = redirect
                {
                    command.output = Some(file.value.clone());
                }
                command.redirects += &format!(" {}", redirect.to_string().replace(">& ", ">&"));
            }
        }
    }
    command
}

impl ParsedCommand {
    /// `text` with this command's assignments before it, and its redirections after.
    pub fn around(&self, text: &str) -> String {
        let assignments = self.assignments.iter().map(|(name, value)| format!("{name}={value} "));
        format!("{}{text}{}{}", String::from_iter(assignments), self.redirects, self.document)
    }
}

// The parser's own `Display` leaves out spaces that matter, as after `!`.

fn list_text(list: &ast::CompoundList) -> String {
    let item = |item: &ast::CompoundListItem| match item.1 {
        ast::SeparatorOperator::Sequence => chain_text(&item.0) + ";",
        ast::SeparatorOperator::Async => chain_text(&item.0) + " &",
    };
    list.0.iter().map(item).collect::<Vec<_>>().join(" ").replace("\n;", "\n")
}

fn chain_text(chain: &ast::AndOrList) -> String {
    let rest = chain.additional.iter().map(|next| match next {
        AndOr::And(next) => format!(" && {}", pipe_text(next)),
        AndOr::Or(next) => format!(" || {}", pipe_text(next)),
    });
    pipe_text(&chain.first) + &String::from_iter(rest)
}

fn pipe_text(pipeline: &ast::Pipeline) -> String {
    let text = pipeline.seq.iter().map(command_text).collect::<Vec<_>>().join(" | ");
    if pipeline.bang { format!("! {text}") } else { text }
}

fn command_text(command: &ast::Command) -> String {
    match command {
        ast::Command::Simple(command) => {
            let command = simple(command);
            command.around(&command.words.join(" "))
        }
        ast::Command::Compound(inner, redirects) => {
            let redirects = redirects.iter().flat_map(|it| &it.0).map(|it| format!(" {it}"));
            compound_text(inner) + &String::from_iter(redirects)
        }
        ast::Command::Function(it) => format!("{}() {}", it.fname, compound_text(&it.body.0)),
        ast::Command::ExtendedTest(test) => format!("[[ {} ]]", test.expr),
    }
}

fn compound_text(command: &CompoundCommand) -> String {
    match command {
        CompoundCommand::BraceGroup(it) => format!("{{ {} }}", list_text(&it.list)),
        CompoundCommand::Subshell(it) => format!("( {} )", list_text(&it.list)),
        CompoundCommand::ForClause(it) => {
            let values = it.values.iter().flatten().map(|word| format!(" {word}"));
            let (values, body) = (String::from_iter(values), list_text(&it.body.list));
            format!("for {} in{values}; do {body} done", it.variable_name)
        }
        CompoundCommand::IfClause(it) => {
            let others = it.elses.iter().flatten().map(|branch| match &branch.condition {
                Some(test) => format!(" elif {} then {}", list_text(test), list_text(&branch.body)),
                None => format!(" else {}", list_text(&branch.body)),
            });
            let others = String::from_iter(others);
            format!("if {} then {}{others} fi", list_text(&it.condition), list_text(&it.then))
        }
        CompoundCommand::WhileClause(it) => {
            format!("while {} do {} done", list_text(&it.0), list_text(&it.1.list))
        }
        CompoundCommand::UntilClause(it) => {
            format!("until {} do {} done", list_text(&it.0), list_text(&it.1.list))
        }
        other => other.to_string(),
    }
}
