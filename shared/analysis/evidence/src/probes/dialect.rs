//! What each language must say about where probes can go.

use std::ops::Range;

use hedgerow_syntax::tree_sitter::Node;

/// After this many tests, a probe records that any test may reach it, and then stays silent.
const MAX_TESTS_FOR_PROBE: &str = "1000";

/// The text that goes into a file around one probe's call.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProbePlace {
    pub at: usize,
    pub prefix: String,
    pub suffix: String,
    /// Where code is wrapped together with the probe: the offset and text that end the wrapping.
    pub closing: Option<(usize, &'static str)>,
}

impl ProbePlace {
    pub fn new(at: usize, prefix: &str, suffix: &str) -> Self {
        Self { at, prefix: prefix.to_owned(), suffix: suffix.to_owned(), closing: None }
    }

    pub fn around(node: Node<'_>, prefix: &str, suffix: &str, closing: &'static str) -> Self {
        let closing = Some((code_end(node), closing));
        Self { closing, ..Self::new(node.start_byte(), prefix, suffix) }
    }
}

/// What a syntax node means for the lines that it covers.
pub enum NodeRole {
    /// It is part of the code around it.
    Part,
    /// Nothing in it runs.
    Ignored,
    /// Nothing in it runs, except the functions in it.
    Declaration,
    /// It is part of the code around it, and only the functions in it can take a probe.
    Closed,
    /// It may not run when the code around it does, and only the functions in it can take a probe.
    Unknown,
    /// A choice between branches on one line, which counts as run whichever is taken.
    OneLine,
    /// A statement or clause, which ran if this probe did.
    Statement(ProbePlace),
    /// A function, with the probe at its entry.
    Function(ProbePlace),
    /// A function that counts as part of the code around it on that code's first line.
    Closure(ProbePlace),
}

/// What fills in the helper of one file.
pub struct HelperValues<'a> {
    pub hits: &'a str,
    /// No other file's range starts at the same number.
    pub probes: Range<u32>,
}

impl HelperValues<'_> {
    /// `hits` is the path as the language writes it.
    pub fn fill(&self, template: &str, hits: &str) -> String {
        let text = template.replace("MAX_TESTS", MAX_TESTS_FOR_PROBE);
        let text = text.replace("FILE_NUMBER", &self.probes.start.to_string());
        text.replace("PROBE_COUNT", &self.probes.end.to_string()).replace("HITS_FILE", hits)
    }
}

/// The rules of one language.
pub trait Dialect: Sync + Send {
    /// `None` is [`NodeRole::Part`]. The root is its own parent.
    fn role(&self, node: Node<'_>, parent: Node<'_>, source: &[u8]) -> Option<NodeRole>;

    /// `None` unless the node is in a list of statements, and a probe may precede it.
    fn before(&self, node: Node<'_>, parent: Node<'_>, source: &[u8]) -> Option<ProbePlace>;

    /// The place after the last statement of a block, if the language allows one there.
    fn after(&self, _statement: Node<'_>, _source: &[u8]) -> Option<ProbePlace> {
        None
    }

    fn call(&self, values: &HelperValues<'_>, number: u32, is_on_import: bool) -> String;

    /// The text that the calls need, and its offsets.
    fn helper(&self, root: Node<'_>, source: &[u8], values: &HelperValues) -> Vec<(usize, String)>;
}

pub fn text<'a>(node: Node<'_>, source: &'a [u8]) -> &'a str {
    source.get(node.byte_range()).and_then(|it| str::from_utf8(it).ok()).unwrap_or_default()
}

/// The named children, without comments.
pub fn children<'tree>(node: Node<'tree>) -> Vec<Node<'tree>> {
    node.named_children(&mut node.walk()).filter(|it| !it.is_extra()).collect()
}

/// The first child of this kind, which may be a token.
pub fn child<'tree>(node: Node<'tree>, kind: &str) -> Option<Node<'tree>> {
    node.children(&mut node.walk()).find(|it| it.kind() == kind)
}

pub fn is_field(node: Node<'_>, parent: Node<'_>, field: &str) -> bool {
    parent.child_by_field_name(field) == Some(node)
}

pub fn is_one_line(node: Node<'_>) -> bool {
    node.start_position().row == node.end_position().row
}

/// Where a node ends, without the comments that the grammar may count as its last children.
pub fn code_end(mut node: Node<'_>) -> usize {
    let is_code = |it: &Node<'_>| !it.is_extra() && !it.byte_range().is_empty();
    while let Some(last) = node.children(&mut node.walk()).filter(is_code).last() {
        node = last;
    }
    node.end_byte()
}

/// The indentation of the line that has this offset.
pub fn indent_at(source: &[u8], offset: usize) -> &[u8] {
    let start = source[..offset].iter().rposition(|it| *it == b'\n').map_or(0, |it| it + 1);
    let width = source[start..].iter().take_while(|it| matches!(it, b' ' | b'\t' | 0xc)).count();
    &source[start..start + width]
}

/// A helper without its comments, on one line.
pub fn joined(template: &str) -> String {
    let lines = template.lines().map(str::trim).filter(|it| !it.starts_with("//"));
    Vec::from_iter(lines).join(" ")
}

pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
