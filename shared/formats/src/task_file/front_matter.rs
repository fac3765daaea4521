//! Splits off YAML or TOML front matter.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

static FRONT_MATTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)\A(?:---|\+\+\+)\n+([\w-]+ *[:=].*?)\n(?:---|\+\+\+|\.\.\.)\n"));
static ENTRY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([\w-]+) *[:=] *(?:[>|]-?$)?(.*)"));
static LIST_ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r#""[^"]*"|'[^']*'|[^,\s][^,]*"#));

/// The front matter, rewritten as Markdown with a heading for each key, and the rest of the file.
pub(super) fn split(text: &str) -> (String, &str) {
    let Some(found) = FRONT_MATTER.captures(text) else { return (String::new(), text) };
    let markdown = found[1].lines().map(as_markdown).collect::<Vec<_>>().join("\n");
    (markdown, &text[found.get_match().end()..])
}

fn as_markdown(line: &str) -> String {
    let Some(entry) = ENTRY.captures(line) else {
        return match line.trim().strip_prefix("- ") {
            Some(item) => format!("- {}", unquoted(item)),
            None if line.trim().starts_with('#') => String::new(),
            None => line.trim().to_owned(),
        };
    };
    let list = entry[2].strip_prefix('[').and_then(|list| list.strip_suffix(']'));
    let value = match list {
        Some(list) => LIST_ITEM
            .find_iter(list)
            .map(|item| format!("- {}\n", unquoted(item.as_str())))
            .collect(),
        None => unquoted(&entry[2]),
    };
    format!("\n## {}\n{value}", &entry[1])
}

fn unquoted(value: &str) -> String {
    let value = value.trim();
    let within = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    match (within('"'), within('\'')) {
        (Some(text), _) => text.replace("\\\"", "\""),
        (_, Some(text)) => text.replace("''", "'"),
        _ => value.to_owned(),
    }
}
