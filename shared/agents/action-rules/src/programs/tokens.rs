//! A rough tokeniser for inline code in the common scripting languages.

use std::collections::HashMap;

use crate::text::{HOME, UNKNOWN, in_table, is_marker, unescape};

/// Modules whose functions touch files or run programs. Elsewhere, `remove` or `run` is harmless.
pub(super) const MODULES: &str = "os shutil subprocess sp pty fs fsp promises child_process cp File FileUtils \
    Dir IO Kernel Deno requests request https";
/// The most tokens that are read as one argument list.
pub(super) const MAX_CALL_TOKENS: usize = 64;
/// The value of a variable that is another name for one of those modules.
pub(super) const MODULE: &str = "\0module";
const MAX_VALUE_BYTES: usize = 4096;

#[derive(PartialEq)]
pub(super) enum Token<'a> {
    Name(&'a str),
    Text(String),
    /// In backticks.
    Command(String),
    Mark(char),
}
use Token::{Command, Mark, Name, Text};

/// The value that a method is called on. `None` for a plain function, or one of a known module.
pub(super) fn receiver(before: &[Token], variables: &HashMap<&str, String>) -> Option<String> {
    let [before @ .., Mark('.')] = before else { return None };
    match before {
        [.., Name(module)] if in_table(MODULES, module) => None,
        [.., Name("require" | "__import__"), Mark('('), Text(_), Mark(')')] => None,
        [.., Name(name)] if variables.get(name).is_some_and(|value| value == MODULE) => None,
        [.., Name(name)] => Some(variables.get(name).map_or(UNKNOWN, |value| value).into()),
        [.., Mark(')')] => {
            let near = &before[before.len().saturating_sub(MAX_CALL_TOKENS)..];
            let statement = near.rsplit(|token| matches!(token, Mark(';' | '\n' | '='))).next()?;
            let start = statement.iter().rposition(|token| *token == Name("Path"));
            let path = start.map(|at| arguments(&statement[at..], variables, false).swap_remove(0));
            Some(path.unwrap_or(UNKNOWN.into()))
        }
        _ => Some(UNKNOWN.into()),
    }
}

/// Evaluates an argument list to at least one value. Lists are flattened, and path parts are
/// joined.
pub(super) fn arguments(
    tokens: &[Token],
    variables: &HashMap<&str, String>,
    enclosed: bool,
) -> Vec<String> {
    let mut values = vec![String::new()];
    let mut joining = Vec::new();
    for (at, token) in tokens.iter().enumerate().take(MAX_CALL_TOKENS) {
        let next = tokens.get(at + 1);
        let piece = match token {
            Mark('(') => {
                joining.push(at > 0 && matches!(tokens[at - 1], Name("join" | "Path" | "resolve")));
                continue;
            }
            Mark(')') if joining.pop().is_none() => break,
            Mark(';') => break,
            Mark('\n') if !enclosed => break,
            Mark(',') if joining.last() == Some(&true) => "/",
            Mark(',') => {
                values.push(String::new());
                continue;
            }
            Mark('/') => "/",
            Name("home" | "homedir" | "HOME") => HOME,
            Text(_) if at > 1 && tokens[at - 2] == Name("require") => "",
            Text(text) if text == "HOME" => HOME,
            Name("gettempdir" | "tmpdir" | "mkdtemp") => "/tmp/scratch",
            Name("getcwd" | "cwd") => ".",
            Text(text) | Command(text) => text,
            Name("mode") | Mark(_) => "",
            Name(_) if matches!(next, Some(Mark('.' | '(' | '[' | '{') | Text(_))) => "",
            Name(number) if number.starts_with(|c: char| c.is_ascii_digit()) => number,
            Name(name) => variables.get(name).map_or(UNKNOWN, |value| value),
        };
        let value = values.last_mut().into_iter().filter(|value| value.len() < MAX_VALUE_BYTES);
        value.for_each(|value| value.push_str(piece));
    }
    let finish = |value: String| match value.strip_prefix('~') {
        Some(rest) => format!("{HOME}{rest}"),
        None if value.is_empty() => UNKNOWN.into(),
        None => value,
    };
    values.into_iter().map(finish).collect()
}

pub(super) fn tokens(code: &str) -> Vec<Token<'_>> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_' || is_marker(c);
    let (mut tokens, mut rest) = (Vec::new(), code);
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        if is_name(first) {
            length = rest.find(|c| !is_name(c)).unwrap_or(rest.len());
            tokens.push(Name(&rest[..length]));
        } else if matches!(first, '"' | '\'' | '`') {
            let triple = rest.starts_with("\"\"\"") || rest.starts_with("'''");
            let (quote, body) = rest.split_at(if triple { 3 } else { 1 });
            let escaped =
                |at: usize| body[..at].bytes().rev().take_while(|b| *b == b'\\').count() % 2 == 1;
            let end = body.match_indices(quote).map(|(at, _)| at).find(|at| !escaped(*at));
            let text = unescape(&body[..end.unwrap_or(body.len())]).replace("$ENV{HOME}", HOME);
            tokens.push(if first == '`' { Command(text) } else { Text(text) });
            length = end.map_or(rest.len(), |end| end + 2 * quote.len());
        } else if rest.starts_with("# ") || rest.starts_with("// ") {
            length = rest.find('\n').unwrap_or(rest.len());
        } else if !matches!(first, ' ' | '\t' | '$') {
            tokens.push(Mark(first));
        }
        rest = &rest[length..];
    }
    tokens
}
