//! A command's words, each with its expanded value and its original text.

use std::fmt;

use brush_parser::ParserOptions;
use brush_parser::word::{WordPiece, WordPieceWithSource};
use hedgerow_formats::{file_name, in_list, pattern};

use crate::commands::Context;
use crate::text::quote;
use crate::{ROOT, UNIT_DIR_VARIABLE};

/// Variables that are defined in terms of each other can double at every step.
const MAX_VALUE_BYTES: usize = 8 * 1024;
/// The word parser's time grows exponentially with nested substitutions.
const MAX_OPEN_BRACKETS: usize = 5;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ArgvWord {
    /// As written, with its quotes.
    pub raw: String,
    /// Without quotes, and with the variables that are known. The others stay as they were written.
    pub text: String,
    pub is_known: bool,
    /// The scripts of its command substitutions, where their output is not known.
    pub scripts: Vec<String>,
    /// Whether an expansion stood outside quotes, so that the shell splits it.
    splits: bool,
}

impl ArgvWord {
    pub fn literal(text: &str) -> Self {
        Self { raw: quote(text), text: text.to_owned(), is_known: true, ..Self::default() }
    }
}

pub(crate) fn expand(raw: &str, context: &Context) -> ArgvWord {
    let mut word = ArgvWord { raw: raw.to_owned(), is_known: true, ..ArgvWord::default() };
    if !raw.contains(['$', '`', '\'', '"', '\\', '~']) {
        word.text = raw.to_owned();
        return word;
    }
    let mut open = 0_usize;
    let is_shallow = raw.chars().all(|c| {
        open = (open + usize::from("({".contains(c))).saturating_sub(usize::from(")}".contains(c)));
        open <= MAX_OPEN_BRACKETS
    });
    let parse = || brush_parser::word::parse(raw, &ParserOptions::default()).ok();
    match is_shallow.then(|| std::panic::catch_unwind(parse).ok().flatten()).flatten() {
        Some(pieces) => add_pieces(&mut word, raw, &pieces, false, context),
        None => (word.text, word.is_known) = (raw.to_owned(), false),
    }
    word
}

fn add_pieces(
    word: &mut ArgvWord,
    raw: &str,
    pieces: &[WordPieceWithSource],
    is_quoted: bool,
    context: &Context,
) {
    for piece in pieces {
        let source = raw.get(piece.start_index..piece.end_index).unwrap_or_default();
        let value = match &piece.piece {
            WordPiece::Text(text) | WordPiece::SingleQuotedText(text) => Some(text.clone()),
            WordPiece::EscapeSequence(text) => Some(text.chars().skip(1).collect()),
            WordPiece::TildePrefix(_) => Some("$HOME".to_owned()),
            WordPiece::DoubleQuotedSequence(inner) => {
                add_pieces(word, raw, inner, true, context);
                continue;
            }
            WordPiece::ParameterExpansion(_) => {
                word.splits |= !is_quoted;
                parameter(source, context)
            }
            WordPiece::CommandSubstitution(script)
            | WordPiece::BackquotedCommandSubstitution(script) => {
                let output = output(script, context);
                word.scripts.extend(output.is_none().then(|| script.clone()));
                output
            }
            _ => None,
        };
        let value = value.filter(|value| word.text.len() + value.len() <= MAX_VALUE_BYTES);
        word.is_known &= value.is_some();
        word.text += value.as_deref().unwrap_or(source);
    }
}

fn variable(name: &str, context: &Context) -> Option<String> {
    match name {
        _ if context.env.contains_key(name) => context.env.get(name).cloned(),
        "PWD" if context.dir == ROOT => Some("$GITHUB_WORKSPACE".to_owned()),
        "PWD" => Some(format!("$GITHUB_WORKSPACE/{}", context.dir)),
        "HOME" | "PATH" | "GITHUB_WORKSPACE" | UNIT_DIR_VARIABLE => Some(format!("${name}")),
        "CI" | "GITHUB_ACTIONS" => Some("true".to_owned()),
        "RUNNER_OS" => Some("Linux".to_owned()),
        _ => None,
    }
}

fn parameter(source: &str, context: &Context) -> Option<String> {
    let form = pattern!(r"^\$\{?(\w+)(?::?[-=]([^$`]*?)|(//?)\\?([\w .+-]+)/?([\w ,.-]*))?\}?$");
    let found = form.captures(source)?;
    let value = variable(&found[1], context);
    match (found.get(2), found.get(3).map(|it| it.as_str())) {
        (Some(default), _) if !context.computed.contains_key(&found[1]) => {
            let default = default.as_str().trim_matches(['"', '\'']).to_owned();
            value.filter(|it| !it.is_empty()).or(Some(default))
        }
        (_, Some("//")) => Some(value?.replace(&found[4], &found[5])),
        (_, Some(_)) => Some(value?.replacen(&found[4], &found[5], 1)),
        _ => value,
    }
}

/// CI files often take the dot out of a version with `echo` and `tr` or `sed`.
fn output(script: &str, context: &Context) -> Option<String> {
    if script.trim() == "pwd" {
        return variable("PWD", context);
    }
    let form = pattern!(
        r#"^\s*echo ([^\s(`]+)\s*\|\s*(?:tr -d ['"]?\.['"]?|sed (?:-e )?['"]?s/\\+\.//g?['"]?)\s*$"#
    );
    let word = expand(&form.captures(script)?[1], context);
    word.is_known.then(|| word.text.replace('.', ""))
}

/// A command, program first.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Argv(pub Vec<ArgvWord>);

impl Argv {
    pub fn expand(words: &[String], context: &Context) -> Self {
        let mut args = Vec::new();
        for word in words.iter().map(|raw| expand(raw, context)) {
            let is_plain = word.is_known && !word.text.contains(['$', '*', '?']);
            if is_plain && word.splits {
                args.extend(word.text.split_whitespace().map(ArgvWord::literal));
            } else if is_plain && word.raw.contains('$') {
                args.push(ArgvWord::literal(&word.text));
            } else {
                args.push(word);
            }
        }
        Self(args)
    }

    pub fn literal(words: &[impl AsRef<str>]) -> Self {
        Self(words.iter().map(|word| ArgvWord::literal(word.as_ref())).collect())
    }

    /// The program's name, without its folder.
    pub fn program(&self) -> &str {
        file_name(self.at(0))
    }

    /// Empty past the end.
    pub fn at(&self, index: usize) -> &str {
        self.0.get(index).map_or("", |word| &word.text)
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|word| word.text.as_str())
    }

    pub fn from(&self, index: usize) -> Self {
        Self(self.0.iter().skip(index).cloned().collect())
    }

    pub fn until(&self, index: usize) -> Self {
        Self(self.0.iter().take(index).cloned().collect())
    }

    /// The words before `--`, and those from it on.
    pub fn split_at_dashes(&self) -> (Self, Self) {
        let at = self.texts().position(|text| text == "--").unwrap_or(self.0.len());
        (self.until(at), self.from(at))
    }

    /// Whether one of the listed words is there, alone or before `=`.
    pub fn has(&self, list: &str) -> bool {
        self.texts().skip(1).any(|text| in_list(list, text.split('=').next().unwrap_or(text)))
    }

    /// The values of the listed options.
    pub fn values(&self, options: &str) -> Vec<&str> {
        let value = |index: usize| match self.at(index).split_once('=') {
            Some((option, value)) if in_list(options, option) => Some(value),
            _ => in_list(options, self.at(index)).then(|| self.at(index + 1)),
        };
        (1..self.0.len()).filter_map(value).collect()
    }

    pub fn value(&self, options: &str) -> Option<&str> {
        self.values(options).pop()
    }

    /// The indexes of the words that are not options. `valued` lists the options that take a value.
    pub fn operand_indexes(&self, valued: &str) -> Vec<usize> {
        let is_operand = |&index: &usize| {
            !self.at(index).starts_with('-') && !in_list(valued, self.at(index - 1))
        };
        (1..self.0.len()).filter(is_operand).collect()
    }

    pub fn operands(&self, valued: &str) -> Vec<&str> {
        self.operand_indexes(valued).into_iter().map(|index| self.at(index)).collect()
    }

    /// The first word that is not an option, or the end.
    pub fn first_operand(&self, valued: &str) -> usize {
        self.operand_indexes(valued).first().copied().unwrap_or(self.0.len())
    }

    /// Without the listed `flags`, and without the `valued` options and their values.
    pub fn without(&self, flags: &str, valued: &str) -> Self {
        let is_kept = |&(index, word): &(usize, &ArgvWord)| {
            let name = word.text.split('=').next().unwrap_or_default();
            index == 0
                || !(in_list(flags, name)
                    || in_list(valued, name)
                    || in_list(valued, self.at(index - 1)))
        };
        Self(self.0.iter().enumerate().filter(is_kept).map(|(_, word)| word.clone()).collect())
    }

    /// With the space-separated `words` at `index`, or at the end if that comes first.
    pub fn inserting(&self, index: usize, words: &str) -> Self {
        let mut args = self.clone();
        let index = index.min(args.0.len());
        args.0.splice(index..index, words.split_whitespace().map(ArgvWord::literal));
        args
    }

    pub fn replacing(&self, index: usize, text: &str) -> Self {
        let mut args = self.clone();
        if let Some(word) = args.0.get_mut(index) {
            *word = ArgvWord::literal(text);
        }
        args
    }
}

impl fmt::Display for Argv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|word| word.raw.as_str()).collect::<Vec<_>>().join(" "))
    }
}
