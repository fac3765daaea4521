//! One version of a source file, with its syntax tree.

use std::ops::Range;

use hedgerow_syntax::tree_sitter::{Node, Tree};
use hedgerow_syntax::{Language, parse, walk};

/// Trees are read by recursion, so a deeper one is treated as a file that does not parse.
const MAX_DEPTH: usize = 300;
pub(super) const BOM: &str = "\u{feff}";

/// Bytes to put in place of a range of bytes.
pub(super) type Splice = (Range<usize>, Vec<u8>);

pub(super) struct SourceText {
    pub language: Language,
    pub bytes: Vec<u8>,
    /// The same bytes, with `_` for each that is not UTF-8.
    pub text: String,
    tree: Option<Tree>,
    /// How many syntax errors it has. Some are gaps in the grammar.
    pub faults: usize,
}

impl SourceText {
    pub fn new(language: Language, bytes: Vec<u8>) -> Self {
        let mut text = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().iter().map(|_| '_'));
        }
        let tree = parse(language, &text);
        let mut source = Self { language, bytes, text, tree, faults: usize::MAX };
        match source.count_faults() {
            Some(faults) => source.faults = faults,
            None => source.tree = None,
        }
        source
    }

    pub fn root(&self) -> Option<Node<'_>> {
        self.tree.as_ref().map(Tree::root_node)
    }

    pub fn of(&self, node: Node<'_>) -> &str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// Empty if the node has no such field.
    pub fn field(&self, node: Node<'_>, name: &str) -> &str {
        node.child_by_field_name(name).map_or("", |child| self.of(child))
    }

    pub fn is_script(&self) -> bool {
        matches!(self.language, Language::JavaScript | Language::TypeScript | Language::Tsx)
    }

    pub fn newline(&self) -> &'static str {
        if self.text.contains("\r\n") { "\r\n" } else { "\n" }
    }

    /// Where the first line starts.
    pub fn start(&self) -> usize {
        if self.text.starts_with(BOM) { BOM.len() } else { 0 }
    }

    /// The indentation before a position, if nothing else is before it on its line.
    pub fn indent_at(&self, at: usize) -> Option<&str> {
        let before = self.text.get(self.start()..at)?;
        let rest = before.trim_end_matches([' ', '\t', '\u{c}']);
        (rest.is_empty() || rest.ends_with('\n')).then(|| &before[rest.len()..])
    }

    /// Widens a range to the lines that it has to itself, and the blank lines above them.
    pub fn whole_lines(&self, range: &Range<usize>) -> Range<usize> {
        let before = self.text[..range.start].trim_end().len();
        let start = match self.text[before..range.start].find('\n') {
            _ if before <= self.start() => self.start(),
            Some(at) => before + at + 1,
            None => return range.clone(),
        };
        let rest = self.text[range.end..].split_inclusive('\n').next().unwrap_or_default();
        match rest.trim().is_empty() || rest.trim_start().starts_with("//") {
            true => start..range.end + rest.len(),
            false => range.clone(),
        }
    }

    /// The bytes with the splices made. Insertions at one position keep their order.
    pub fn spliced(&self, mut splices: Vec<Splice>) -> Vec<u8> {
        splices.sort_by_key(|(range, _)| (range.start, range.end));
        let (mut result, mut done) = (Vec::with_capacity(self.bytes.len()), 0);
        for (range, bytes) in splices {
            result.extend(&self.bytes[done..range.start.max(done)]);
            result.extend(bytes);
            done = done.max(range.end);
        }
        result.extend(&self.bytes[done..]);
        result
    }

    fn count_faults(&self) -> Option<usize> {
        let (mut nodes, mut faults) = (walk(self.root()?), 0);
        let is_python = self.language == Language::Python;
        while let Some(node) = nodes.next() {
            if nodes.depth() > MAX_DEPTH {
                return None;
            }
            let is_fault = node.is_error() || node.is_missing();
            faults += usize::from(is_fault || is_python && self.is_misshapen(node));
        }
        // Python ends a line at a lone carriage return, and the grammar does not.
        let has_lone_return = is_python && self.text.replace("\r\n", "").contains('\r');
        let has_error = self.root()?.has_error() || has_lone_return;
        Some(faults.max(usize::from(has_error)))
    }

    /// Python's grammar accepts empty blocks, uneven indentation and a `try` with no handler.
    fn is_misshapen(&self, node: Node<'_>) -> bool {
        let indent = |node: &Node<'_>| self.indent_at(node.start_byte());
        match node.kind() {
            "module" => parts(node).iter().filter_map(indent).any(|it| it.contains([' ', '\t'])),
            "block" => {
                let statements = parts(node);
                let mut indents = statements.iter().filter_map(indent);
                let first = indents.next();
                statements.is_empty() || indents.any(|other| Some(other) != first)
            }
            "try_statement" if parts(node).len() < 2 => true,
            "try_statement"
            | "if_statement"
            | "for_statement"
            | "while_statement"
            | "decorated_definition" => {
                let is_clause =
                    |it: &Node<'_>| it.kind().ends_with("_clause") || it.kind().ends_with("nition");
                parts(node).into_iter().filter(is_clause).any(|it| indent(&it) != indent(&node))
            }
            _ => false,
        }
    }
}

pub(super) fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

/// A node's children, without punctuation and comments.
pub(super) fn parts(node: Node<'_>) -> Vec<Node<'_>> {
    let is_part = |it: &Node<'_>| !is_comment(*it) && it.kind() != "line_continuation";
    node.named_children(&mut node.walk()).filter(is_part).collect()
}

pub(super) fn is_comment(node: Node<'_>) -> bool {
    matches!(node.kind(), "comment" | "line_comment" | "block_comment")
}

/// Everything in a text that could be a name.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '$').filter(|it| !it.is_empty())
}
