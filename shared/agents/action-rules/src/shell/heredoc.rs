//! Workarounds for the parser's handling of here-documents near substitutions.

use std::sync::LazyLock;

use regex::Regex;

use crate::code_warnings::pattern;

/// Stands for a `)` that the parser would take for the end of the substitution.
pub(super) const HIDDEN_PARENTHESIS: &str = "\u{E010}";

/// For text that starts at `<<`: where the terminator starts and ends, and its tag.
pub(super) fn here_document(text: &str) -> Option<(usize, usize, &str)> {
    let is_quote = |c| matches!(c, '\'' | '"' | '\\');
    let tag = text[2..].trim_start_matches(['-', ' ']);
    let tag = tag[..tag.find([' ', '\n', ';', '|', '&', '>', '<', ')'])?].trim_matches(is_quote);
    let mut start = 0;
    for line in text.split('\n') {
        if start > 0
            && !tag.is_empty()
            && line.trim_start_matches('\t').trim_matches(is_quote) == tag
        {
            return Some((start, start + line.len(), tag));
        }
        start += line.len() + 1;
    }
    None
}

/// Inside a substitution, the parser hands back a here-document's terminator with its quotes on.
pub(super) fn with_plain_terminators(script: &str) -> String {
    let (mut fixed, mut rest) = (String::new(), script);
    while let Some(at) = rest.find("<<") {
        let (start, end, tag) = here_document(&rest[at..]).unwrap_or((2, 2, ""));
        fixed = fixed + &rest[..at + start] + tag;
        rest = &rest[at + end..];
    }
    fixed + rest
}

pub(super) fn with_hidden_parentheses(script: &str) -> String {
    let (mut hidden, mut rest) = (String::new(), script);
    while let Some(at) = rest.find("<<") {
        let line = rest[..at].rsplit('\n').next().unwrap_or_default();
        let is_inside = line.rsplit_once("$(").is_some_and(|(_, after)| !after.contains(')'));
        let (terminator, ..) = here_document(&rest[at..]).unwrap_or((2, 2, ""));
        let (whole, after) = rest.split_at(at + terminator);
        let body = whole[at..].find('\n').filter(|_| is_inside).map_or(whole.len(), |end| at + end);
        hidden = hidden + &whole[..body] + &whole[body..].replace(')', HIDDEN_PARENTHESIS);
        rest = after;
    }
    hidden + rest
}

/// `cat <<TAG > "${file}"` as `cat > "${file}" <<TAG`, which means the same and parses.
pub(super) fn with_tags_last(script: &str) -> String {
    static TAG_FIRST: LazyLock<Regex> = LazyLock::new(|| {
        let path = r#"(?:"[^"'\\\n]*"|[\w/.${}-])+"#;
        pattern(&format!(r#"(?m)^([\w \t/.&;{{-]* )(<<-? ?(?:\w+|'\w+'|"\w+")) *(>>? *{path})$"#))
    });
    TAG_FIRST.replace_all(script, "$1$3 $2").into()
}
