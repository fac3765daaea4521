//! Splits off YAML or TOML front matter.

use regex::Captures;

use crate::text::single_spaced;
use crate::{Priority, Schedule, ScheduleError, pattern};

const FRONT_MATTER: &str =
    r"(?s)\A(?:---|\+\+\+)\n(?:\n|#[^\n]*\n)*([\w-]+ *[:=].*?)\n(?:---|\+\+\+|\.\.\.)\n";
const ENTRY: &str = r"^([\w-]+) *[:=] *(?:[>|]-?$)?(.*)";
/// `key: [a, b]`, on one line or several.
const LIST: &str = r#"(?m)^([\w-]+ *[:=])\s*\[((?:"[^"\n]*"|'[^'\n]*'|[^\]])*)\] *(?:#.*)?$"#;
const LIST_ITEM: &str = r#""[^"]*"|'[^']*'|[^,\s][^,]*"#;

/// The front matter, rewritten as Markdown with a heading for each key, and the rest of the file.
pub(super) fn split(text: &str) -> (String, &str) {
    let Some(found) = pattern!(FRONT_MATTER).captures(text) else { return (String::new(), text) };
    let entries = pattern!(LIST).replace_all(&found[1], one_item_per_line);
    let markdown = entries.lines().map(as_markdown).collect::<Vec<_>>().join("\n");
    (markdown, &text[found.get_match().end()..])
}

/// Reads what [`split`] made of the front matter. Files that were written for other tools have
/// other scales, so an unknown value is not an error.
pub(super) fn priority(markdown: &str) -> Priority {
    let found = pattern!(r#"(?im)^## priority\n["']?(\w+)"#).captures(markdown);
    found.and_then(|found| found[1].parse().ok()).unwrap_or_default()
}

/// Reads what [`split`] made of the front matter. An empty value is no schedule.
pub(super) fn schedule(markdown: &str) -> Result<Option<Schedule>, ScheduleError> {
    let found = pattern!(r"(?im)^## schedule\n(.+?)(?: +#.*)?$").captures(markdown);
    found.map(|found| unquoted(&found[1]).parse()).transpose()
}

fn one_item_per_line(list: &Captures) -> String {
    let items = pattern!(LIST_ITEM).find_iter(&list[2]).map(|item| single_spaced(item.as_str()));
    items.fold(list[1].to_owned(), |lines, item| lines + "\n- " + &item)
}

fn as_markdown(line: &str) -> String {
    let Some(entry) = pattern!(ENTRY).captures(line) else {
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
