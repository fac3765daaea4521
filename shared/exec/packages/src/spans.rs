//! TOML and JSON documents with the position of each value, and edits that keep their layout.

use std::ops::{Index, Range};

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use toml::de::{DeTable, DeValue};

static MISSING: SpannedNode = SpannedNode::new(0..0);

/// A value of a document. Indexing gives an empty node for a key that is missing.
#[derive(Debug)]
pub(crate) struct SpannedNode {
    /// Empty for an item of a list.
    pub key: String,
    /// The key and the value. For a TOML table with a header, the header and its values.
    pub span: Range<usize>,
    /// In the order of the text.
    pub children: Vec<SpannedNode>,
    value: Range<usize>,
    /// A string, with the position of its first character.
    string: Option<(String, usize)>,
    boolean: Option<bool>,
    has_header: bool,
}

impl SpannedNode {
    const fn new(span: Range<usize>) -> Self {
        let value = span.start..span.end;
        Self {
            key: String::new(),
            span,
            children: Vec::new(),
            value,
            string: None,
            boolean: None,
            has_header: false,
        }
    }

    pub fn toml(text: &str) -> Result<Self, String> {
        let table = DeTable::parse(text).map_err(|error| error.message().to_owned())?;
        Ok(Self::of_toml(text, 0..0, &DeValue::Table(table.into_inner())))
    }

    pub fn json(text: &str) -> Result<Self, String> {
        // This also refuses a document that is nested too deeply to walk.
        serde_json::from_str::<serde_json::Value>(text).map_err(|error| error.to_string())?;
        let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default());
        Ok(Self::of_json(&parsed.map_err(|error| error.to_string())?.value.ok_or("it is empty")?))
    }

    fn of_toml(text: &str, span: Range<usize>, value: &DeValue) -> Self {
        let (mut node, written) = (Self::new(span.clone()), &text[span.clone()]);
        match value {
            DeValue::String(string) => {
                let is_long = written.starts_with("'''") || written.starts_with("\"\"\"");
                node.string = Some((string.to_string(), span.start + if is_long { 3 } else { 1 }));
            }
            DeValue::Boolean(boolean) => node.boolean = Some(*boolean),
            DeValue::Array(items) => {
                let items = items.iter().map(|it| Self::of_toml(text, it.span(), it.get_ref()));
                node.children = items.collect();
                node.has_header = written.starts_with("[[")
                    && node.children.first().is_some_and(|it| it.has_header);
            }
            DeValue::Table(table) => {
                node.has_header = written.starts_with('[');
                for (key, value) in table.iter() {
                    let mut child = Self::of_toml(text, value.span(), value.get_ref());
                    child.key = key.get_ref().to_string();
                    child.span.start = child.span.start.min(key.span().start);
                    node.children.push(child);
                }
                node.children.sort_by_key(|it| it.span.start);
                let ends = node.values().map(|it| it.span.end);
                node.span.end = ends.fold(span.end, usize::max);
            }
            _ => {}
        }
        node
    }

    fn of_json(value: &ast::Value) -> Self {
        let mut node = Self::new(value.start()..value.end());
        match value {
            ast::Value::StringLit(it) => node.string = Some((it.value.to_string(), it.start() + 1)),
            ast::Value::BooleanLit(it) => node.boolean = Some(it.value),
            ast::Value::Array(it) => {
                node.children = it.elements.iter().map(Self::of_json).collect()
            }
            ast::Value::Object(it) => node.children.extend(it.properties.iter().map(|property| {
                let (key, span) = (property.name.as_str().to_owned(), property.range());
                Self { key, span: span.start..span.end, ..Self::of_json(&property.value) }
            })),
            _ => {}
        }
        node
    }

    pub fn exists(&self) -> bool {
        !self.span.is_empty()
    }

    pub fn text(&self) -> Option<&str> {
        self.located().map(|(text, _)| text)
    }

    /// A string, and where its first character is.
    pub fn located(&self) -> Option<(&str, usize)> {
        self.string.as_ref().map(|(text, start)| (text.as_str(), *start))
    }

    pub fn owned(&self) -> Option<String> {
        self.text().map(str::to_owned)
    }

    pub fn texts(&self) -> Vec<String> {
        self.children.iter().filter_map(Self::owned).collect()
    }

    pub fn is(&self, boolean: bool) -> bool {
        self.boolean == Some(boolean)
    }

    /// The children that are written as `key = value`, and not under a header of their own.
    fn values(&self) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(|it| !it.has_header && it.has_own_text())
    }

    /// False for a table that only the headers of its children imply.
    fn has_own_text(&self) -> bool {
        self.children.is_empty()
            || self.children.iter().any(|it| !it.has_header && it.has_own_text())
    }

    /// Adds an entry to this list, object or table, in alphabetical order if the others are so.
    /// `None` if the text has no brackets or header for it.
    pub fn with_entry(&self, text: &str, name: &str, entry: &str) -> Option<String> {
        let has_brackets = !self.has_header && text[self.value.clone()].starts_with(['[', '{']);
        if !has_brackets && !self.has_header {
            return None;
        }
        let siblings = self.values().map(|it| {
            let name = if it.key.is_empty() { it.text().unwrap_or_default() } else { &it.key };
            (name, it.span.clone())
        });
        let siblings = Vec::from_iter(siblings);
        if !siblings.is_empty() {
            return insert_among(text, &siblings, (name, entry), has_brackets);
        }
        let (at, entry) = match has_brackets {
            true => (self.value.start + 1, entry.to_owned()),
            false => (line_end(text, self.span.end), format!("\n{entry}")),
        };
        Some(format!("{}{entry}{}", &text[..at], &text[at..]))
    }
}

impl Index<&str> for SpannedNode {
    type Output = Self;

    fn index(&self, key: &str) -> &Self {
        self.children.iter().find(|it| it.key == key).unwrap_or(&MISSING)
    }
}

/// Adds an entry to the table at this dotted path, and starts the table at the end if need be.
pub(crate) fn with_toml_entry(
    (text, document): (&str, &SpannedNode),
    path: &str,
    (name, entry): (&str, &str),
) -> String {
    let table = path.split('.').fold(document, |node, key| &node[key]);
    let added = table.with_entry(text, name, entry);
    added.unwrap_or_else(|| format!("{}\n\n[{path}]\n{entry}\n", text.trim_end()))
}

/// Puts an entry among others, with their indentation. An empty `name` puts it last.
pub(crate) fn insert_among(
    text: &str,
    siblings: &[(&str, Range<usize>)],
    (name, entry): (&str, &str),
    has_commas: bool,
) -> Option<String> {
    let key = |it: &str| {
        let end = it.find(|c| " <>=!~[;".contains(c)).unwrap_or(it.len());
        it[..end].to_lowercase()
    };
    let is_sorted = !name.is_empty() && siblings.is_sorted_by_key(|it| key(it.0));
    let next = siblings.iter().position(|it| is_sorted && key(it.0) > key(name));
    let (_, span) = siblings.get(next.unwrap_or(siblings.len()).saturating_sub(1))?;
    let indent = &text[line_start(text, span.start)..span.start];
    let is_on_own_line = indent.trim().is_empty();
    let comma = if has_commas { "," } else { "" };
    let gap = if is_on_own_line || !has_commas {
        format!("\n{}", &indent[..indent.len() - indent.trim_start().len()])
    } else {
        " ".to_owned()
    };
    let (mut edited, end) = (text.to_owned(), line_end(text, span.end));
    let rest = text[span.end..end].trim();
    let ends_line = |rest: &str| rest.is_empty() || rest.starts_with('#');
    if next == Some(0) {
        edited.insert_str(span.start, &format!("{entry}{comma}{gap}"));
    } else if !has_commas
        || is_on_own_line && rest.strip_prefix(',').is_some_and(|it| ends_line(it.trim()))
    {
        edited.insert_str(end, &format!("{gap}{entry}{comma}"));
    } else if is_on_own_line && ends_line(rest) {
        edited.insert_str(end, &format!("{gap}{entry}"));
        edited.insert(span.end, ',');
    } else {
        edited.insert_str(span.end, &format!(",{gap}{entry}"));
    }
    Some(edited)
}

/// Takes an entry away with its comma, and with its line if only a comment is left there.
pub(crate) fn without_entry(text: &str, span: Range<usize>) -> String {
    let after = text[span.end..].trim_start_matches([' ', '\t']);
    let rest = after.strip_prefix(',').map_or(after, |it| it.trim_start_matches([' ', '\t']));
    let (start, end) = (line_start(text, span.start), text.len() - rest.len());
    let is_alone = text[start..span.start].trim().is_empty()
        && (rest.is_empty() || rest.starts_with(['\n', '#']) || rest.starts_with("//"));
    let (mut before, mut rest) = match is_alone {
        true => (text[..start].to_owned(), text.get(line_end(text, end) + 1..).unwrap_or_default()),
        false => (text[..span.start].to_owned(), rest),
    };
    let kept = before.trim_end().len();
    // JSON allows no comma after its last entry. In TOML, a comment may end with one.
    let is_comment = before[line_start(&before, kept)..].contains(" #");
    if !after.starts_with(',')
        && before[..kept].ends_with(',')
        && !is_comment
        && rest.trim_start().starts_with([']', '}'])
    {
        before.replace_range(kept - 1..if is_alone { kept } else { before.len() }, "");
    }
    if before.ends_with("\n\n") && text[span].starts_with('[') {
        rest = rest.strip_prefix('\n').unwrap_or(rest);
        before.truncate(before.len() - usize::from(rest.is_empty()));
    }
    before + rest
}

pub(crate) fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |it| it + 1)
}

fn line_end(text: &str, at: usize) -> usize {
    text[at..].find('\n').map_or(text.len(), |it| at + it)
}

/// Each line without its end, and where it starts.
pub(crate) fn located_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |next, line| {
        let start = std::mem::replace(next, *next + line.len());
        Some((start, line.trim_end_matches('\n')))
    })
}
