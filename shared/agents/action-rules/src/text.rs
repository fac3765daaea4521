//! Helpers for text that is only partly known. Private-use characters mark the unknown parts, so
//! that such text can still be joined, piped and parsed.

/// Known only at run time.
pub(crate) const UNKNOWN: &str = "\u{E000}";
/// Downloaded or decoded text, which nobody has reviewed.
pub(crate) const UNTRUSTED: &str = "\u{E001}";
/// In a path: any number of folders, as `find` searches them.
pub(crate) const ANY_DEPTH: &str = "\u{E002}";
/// The content of a file, or of a tool's own set-up script.
pub(crate) const LOCAL_CONTENT: &str = "\u{E003}";
/// A listing of the environment.
pub(crate) const ENVIRONMENT: &str = "\u{E004}";
/// Stands for the home folder, wherever it is.
pub(crate) const HOME: &str = "/home/~";

pub(crate) fn is_marker(c: char) -> bool {
    ('\u{E000}'..='\u{E004}').contains(&c)
}

pub(crate) fn is_known(text: &str) -> bool {
    !text.contains(is_marker)
}

pub(crate) fn shown(text: &str) -> String {
    text.replace(HOME, "~").replace(is_marker, "…")
}

/// Whether a space-separated table contains `name`. An entry that ends in `*` matches a prefix.
pub(crate) fn in_table(table: &str, name: &str) -> bool {
    table.split_ascii_whitespace().any(|entry| match entry.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => entry == name,
    })
}

pub(crate) fn base_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

/// Decodes backslash escapes, as `$'…'`, `printf` and string literals do.
pub(crate) fn unescape(text: &str) -> String {
    let mut plain = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        plain += before;
        let (skip, radix, most) = match after.chars().next() {
            Some('x') => (1, 16, 2),
            Some('u') => (1, 16, 4),
            Some('U') => (1, 16, 8),
            _ => (0, 8, 3),
        };
        let digits = after[skip..].chars().take(most).take_while(|c| c.is_digit(radix)).count();
        let code = u32::from_str_radix(&after[skip..skip + digits], radix).ok();
        if let Some(decoded) = code.and_then(char::from_u32) {
            plain.push(decoded);
            rest = &after[skip + digits..];
            continue;
        }
        let mut chars = after.chars();
        plain.extend(chars.next().map(|c| match c {
            'n' => '\n',
            't' => '\t',
            'r' => '\r',
            other => other,
        }));
        rest = chars.as_str();
    }
    plain + rest
}

/// Whether a shell pattern matches one name. `*` and `?` match a leading dot too.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    if !is_pattern(pattern) {
        return pattern.eq_ignore_ascii_case(name);
    }
    let (pattern, name): (Vec<_>, Vec<_>) = (pattern.chars().collect(), name.chars().collect());
    let (mut p, mut n, mut star) = (0, 0, None);
    while n < name.len() {
        if pattern.get(p) == Some(&'*') {
            p += 1;
            star = Some((p, n));
        } else if let Some(width) = match_one(&pattern[p..], name[n]) {
            (p, n) = (p + width, n + 1);
        } else if let Some((after, from)) = star {
            (p, n) = (after, from + 1);
            star = Some((p, n));
        } else {
            return false;
        }
    }
    pattern[p..].iter().all(|c| *c == '*')
}

/// If the start of the pattern matches `c`, returns the length of that part.
fn match_one(pattern: &[char], c: char) -> Option<usize> {
    let first = *pattern.first()?;
    let close = (first == '[').then(|| pattern.iter().position(|c| *c == ']')).flatten();
    let Some(close) = close else {
        return (first == '?' || first.eq_ignore_ascii_case(&c)).then_some(1);
    };
    let negated = matches!(pattern[1], '!' | '^');
    let class = &pattern[1 + usize::from(negated)..close];
    let in_range = class.windows(3).any(|r| r[1] == '-' && (r[0]..=r[2]).contains(&c));
    ((class.contains(&c) || in_range) != negated).then_some(close + 1)
}

pub(crate) fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '['])
}
