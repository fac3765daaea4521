//! Calls the shell parser, with limits that keep it fast and within its stack.

use brush_parser::ast::Program;
use brush_parser::{ParserOptions, SourceInfo, Token, parse_tokens, uncached_tokenize_str};

use super::heredoc::{HIDDEN_PARENTHESIS, with_hidden_parentheses, with_tags_last};
use crate::text::in_table;

/// Linux's limit on the length of one argument.
pub(super) const MAX_COMMAND_BYTES: usize = 128 * 1024;
/// The parser recurses on each of these, so their numbers bound its stack.
const MAX_SUBSTITUTIONS: usize = 128;
const MAX_BLOCKS: usize = 48;
/// The parser's time grows exponentially with unclosed parentheses.
const MAX_OPEN_PARENTHESES: usize = 5;

pub(super) fn parse(script: &str) -> Result<Program, String> {
    if script.len() > MAX_COMMAND_BYTES {
        return Err(format!("it is longer than {MAX_COMMAND_BYTES} bytes"));
    }
    let substitutions: usize = ["$(", "${", "$["].map(|s| script.matches(s).count()).iter().sum();
    if substitutions > MAX_SUBSTITUTIONS {
        return Err(format!("it has more than {MAX_SUBSTITUTIONS} substitutions"));
    }
    // The parser panics on some input, such as a descriptor too large for a number.
    std::panic::catch_unwind(|| parse_within_limits(script))
        .unwrap_or_else(|_| Err("the parser failed".into()))
}

fn parse_within_limits(script: &str) -> Result<Program, String> {
    let options = ParserOptions::default();
    // The tokenizer never ends if the text stops on the line of a here-document with an empty tag.
    let text = with_hidden_parentheses(script) + "\n\n\n";
    let mut tokens = uncached_tokenize_str(&text, &options.tokenizer_options())
        .map_err(|error| error.to_string())?;
    // It also empties a substitution that follows `<<` on the same line.
    let empties =
        |text: &str| ["$()", "${}", "$(())"].map(|s| text.matches(s).count()).iter().sum();
    if tokens.iter().map(|token| -> usize { empties(token.to_str()) }).sum::<usize>()
        > empties(script)
    {
        let reordered = with_tags_last(script);
        if reordered != script {
            return parse_within_limits(&reordered);
        }
        return Err("a substitution follows `<<` on its line; put the `<<` last".into());
    }
    for token in &mut tokens {
        if let Token::Word(word, _) = token {
            *word = word.replace(HIDDEN_PARENTHESIS, ")");
        }
    }
    let (mut open, mut blocks) = (0_usize, 0);
    for token in &tokens {
        match token {
            Token::Operator(operator, _) if operator == "(" => open += 1,
            Token::Operator(operator, _) if operator == ")" => open = open.saturating_sub(1),
            Token::Word(word, _) if in_table("{ if for while until case !", word) => blocks += 1,
            _ => {}
        }
        if open > MAX_OPEN_PARENTHESES || blocks > MAX_BLOCKS {
            return Err("it has too many blocks or nested parentheses".into());
        }
    }
    parse_tokens(&tokens, &options, &SourceInfo::default()).map_err(|error| error.to_string())
}
