//! Classifies the tokens in a diff's lines, for syntax highlighting.
//!
//! A patch has only parts of a file, so each side of each hunk is parsed alone. A hunk that begins
//! inside a string or a comment can be classified wrongly.

use hedgerow_formats::in_list;
use hedgerow_syntax::tree_sitter::Node;
use hedgerow_syntax::{Language, parse, walk};

use super::DiffViewLine;

/// The parser is slow on long fragments that it cannot make sense of.
const MAX_HUNK_BYTES: usize = 16 << 10;

const KEYWORDS: &str = "mutable_specifier self this super crate";
const TYPES: &str = "type_identifier primitive_type predefined_type";
const STRINGS: &str = "string string_literal raw_string_literal interpreted_string_literal \
                       template_string char_literal rune_literal regex";
const CONSTANTS: &str = "integer float number integer_literal float_literal int_literal \
                         boolean_literal true false none null nil undefined";

pub(super) fn classify(language: Language, lines: &mut [DiffViewLine]) {
    for hunk in lines.split_mut(|line| line.kind == "hunk") {
        // Unchanged lines are on both sides, and keep the classes of the new one.
        for side in ["removed", "added"] {
            if hunk.iter().any(|line| line.kind == side) {
                let shown = hunk.iter_mut().filter(|line| line.kind == side || line.kind == "same");
                classify_side(language, shown.collect());
            }
        }
    }
}

fn classify_side(language: Language, lines: Vec<&mut DiffViewLine>) {
    let source = String::from_iter(lines.iter().flat_map(|line| [code_of(line), "\n"]));
    let tree = (source.len() <= MAX_HUNK_BYTES).then(|| parse(language, &source));
    let Some(tree) = tree.flatten() else { return };
    let (mut classes, mut nodes) = (vec![""; source.len()], walk(tree.root_node()));
    while let Some(node) = nodes.next() {
        if let Some((class, bytes)) = class_of(node).zip(classes.get_mut(node.byte_range())) {
            bytes.fill(class);
            nodes.skip_children();
        }
    }
    let mut start = 0;
    for line in lines {
        let code = code_of(line);
        let mut tokens = vec![("", line.text[..line.text.len() - code.len()].to_owned())];
        for (index, c) in code.char_indices() {
            match tokens.last_mut() {
                Some((class, text)) if *class == classes[start + index] => text.push(c),
                _ => tokens.push((classes[start + index], c.into())),
            }
        }
        start += code.len() + 1;
        line.tokens = tokens;
    }
}

/// The line without its leading `+`, `-` or space.
pub(super) fn code_of(line: &DiffViewLine) -> &str {
    line.text.get(1..).unwrap_or_default()
}

fn class_of(node: Node<'_>) -> Option<&'static str> {
    let kind = node.kind();
    if !node.is_named() {
        return kind.bytes().all(|byte| byte.is_ascii_lowercase()).then_some("keyword");
    }
    let classes = [
        ("comment line_comment block_comment", "comment"),
        (KEYWORDS, "keyword"),
        (TYPES, "type"),
        (STRINGS, "string"),
        (CONSTANTS, "constant"),
    ];
    classes.into_iter().find(|(kinds, _)| in_list(kinds, kind)).map(|(_, class)| class)
}
