//! INI files as Python's tools read them: `=` or `:`, continuation lines, and no inline comments.

use std::collections::BTreeMap;

/// A parsed INI file: its values by section and key.
pub type Ini = BTreeMap<String, BTreeMap<String, String>>;

/// The library reads any line that starts with `[` as a section, even inside a multi-line value.
/// This character is inserted before such a bracket during parsing, and removed afterwards.
const IN_VALUE: char = '\0';
const NO_SECTION: &str = "\0";

pub fn parse_ini(text: &str) -> Result<Ini, String> {
    let mut parser = configparser::ini::Ini::new_cs();
    parser.set_multiline(true);
    parser.set_inline_comment_symbols(Some(&[]));
    parser.set_default_section(NO_SECTION);
    let mut ini = Ini::new();
    let (marked, entries) = mark_values(text);
    for (section, keys) in parser.read(marked)? {
        if section == NO_SECTION {
            return Err("it has text before its first section".to_owned());
        }
        let values = ini.entry(section).or_default();
        for (key, value) in keys {
            let value = value.ok_or_else(|| format!("the line `{key}` has no `=` or `:`"))?;
            values.insert(key, value.replace(IN_VALUE, ""));
        }
    }
    // Reject duplicates: the library keeps the last one, but Python's tools fail or ignore the
    // file.
    match ini.values().map(|values| 1 + values.len()).sum::<usize>() == entries {
        true => Ok(ini),
        false => Err("a section or a key occurs twice".to_owned()),
    }
}

/// The text with the brackets in its values marked, and how many sections and keys it has.
fn mark_values(text: &str) -> (String, usize) {
    let (mut marked, mut key_indent, mut entries) = (String::with_capacity(text.len()), None, 0);
    for line in text.trim_start_matches('\u{feff}').lines() {
        let words = line.trim_start();
        let indent = line.len() - words.len();
        let is_in_value = key_indent.is_some_and(|key_indent| indent > key_indent);
        marked += &line[..indent];
        match words.chars().next() {
            None | Some('#' | ';') => {}
            Some('[') if is_in_value => marked.push(IN_VALUE),
            Some(_) if is_in_value => {}
            Some(first) => (key_indent, entries) = ((first != '[').then_some(indent), entries + 1),
        }
        marked += words;
        marked.push('\n');
    }
    (marked, entries)
}
