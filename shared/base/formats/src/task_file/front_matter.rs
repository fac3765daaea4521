//! Splits off YAML or TOML front matter.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::text::{pattern, single_spaced};

static FRONT_MATTER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?s)\A(?:---|\+\+\+)\n(?:\n|#[^\n]*\n)*([\w-]+ *[:=].*?)\n(?:---|\+\+\+|\.\.\.)\n")
});
static ENTRY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([\w-]+) *[:=] *(?:[>|]-?$)?(.*)"));
/// `key: [a, b]`, on one line or several.
static LIST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?m)^([\w-]+ *[:=])\s*\[((?:"[^"\n]*"|'[^'\n]*'|[^\]])*)\] *(?:#.*)?$"#)
});
static LIST_ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r#""[^"]*"|'[^']*'|[^,\s][^,]*"#));

/// The front matter, rewritten as Markdown with a heading for each key, and the rest of the file.
pub(super) fn split(text: &str) -> (String, &str) {
    let Some(found) = FRONT_MATTER.captures(text) else { return (String::new(), text) };
    let entries = LIST.replace_all(&found[1], one_item_per_line);
    let markdown = entries.lines().map(as_markdown).collect::<Vec<_>>().join("\n");
    (markdown, &text[found.get_match().end()..])
}

fn one_item_per_line(list: &Captures) -> String {
    let items = LIST_ITEM.find_iter(&list[2]).map(|item| single_spaced(item.as_str()));
    items.fold(list[1].to_owned(), |lines, item| lines + "\n- " + &item)
}

fn as_markdown(line: &str) -> String {
    let Some(entry) = ENTRY.captures(line) else {
        return match line.trim().strip_prefix("- ") {
            Some(item) => format!("- {}", unquoted(item)),
            None if line.trim().starts_with('#') => String::new(),
            None => line.trim().to_owned(),
        };
    };
    format!("\n## {}\n{}", &entry[1], unquoted(&entry[2]))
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
