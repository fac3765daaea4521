//! Finds where a file defines some names.

use std::path::Path;

use hedgerow_formats::pattern;
use hedgerow_syntax::{Language, parse, walk};

/// Lines that may define a name, in any language: after a keyword, as a constant, or as a function
/// with a body. This chooses the files to parse, and stands in for a parser where there is none.
const DEFINING_LINE: &str = r"(?mx)
      (?-u:\b)(?:def|class|fn|func|function|struct|enum|trait|interface|type|module|const|macro_rules!)
        \ +(?:\([^)\n]*\)\ *)?(?:self\.)?([[:word:]]+)
    | ^(?:(?:pub\ )?static\ )?([[:word:]]+)\ *(?::[^=\n]+)?=[^=]
    | (?-u:\b)([[:word:]]+)\([^;\n]*\)[^;\n(]*\n?[\t\x20]*\{";
const DEFINING_NODES: [&str; 8] = [
    "_definition",
    "_declaration",
    "_item",
    "_spec",
    "_declarator",
    "_signature",
    "assignment",
    "variant",
];

/// One definition. Lines count from 1.
pub(super) struct NameDefinition {
    pub name: String,
    pub first_line: usize,
    pub last_line: usize,
}

pub(super) fn find(
    path: &Path,
    text: &str,
    is_wanted: impl Fn(&str) -> bool,
) -> Vec<NameDefinition> {
    let lines = pattern!(DEFINING_LINE);
    let names = lines.captures_iter(text).filter_map(|it| it.iter().skip(1).flatten().next());
    let mut names = names.filter(|name| is_wanted(name.as_str())).peekable();
    if names.peek().is_none() {
        return Vec::new();
    }
    let Some(tree) = Language::of(path).and_then(|language| parse(language, text)) else {
        let definition = |name: regex::Match<'_>| {
            let line = text[..name.start()].matches('\n').count() + 1;
            NameDefinition { name: name.as_str().into(), first_line: line, last_line: line }
        };
        return names.take(20).map(definition).collect();
    };
    let (mut found, mut nodes) = (Vec::new(), walk(tree.root_node()));
    while let Some(node) = nodes.next() {
        let kind = node.kind();
        if !DEFINING_NODES.iter().any(|ending| kind.ends_with(ending)) {
            continue;
        }
        // What a function defines is its own.
        if kind.starts_with("function") || kind.starts_with("method") {
            nodes.skip_children();
        }
        let name = node.child_by_field_name("name").or(node.child_by_field_name("left"));
        if let Some(name) = name.and_then(|it| text.get(it.byte_range())).filter(|it| is_wanted(it))
            && !matches!(kind, "field_declaration" | "mod_item" | "parameter_declaration")
        {
            let (first_line, last_line) =
                (node.start_position().row + 1, node.end_position().row + 1);
            found.push(NameDefinition { name: name.into(), first_line, last_line });
        }
    }
    found
}
