//! Tests in Rust's doc comments, and Python's in docstrings and prose.

use std::collections::{BTreeMap, HashMap};

use hedgerow_formats::in_list;
use hedgerow_syntax::Language;
use hedgerow_syntax::tree_sitter::Node;

use super::equivalents::bare_string;
use super::outline::{UnitKind, outline};
use super::source::{SourceText, Splice, children, parts};

/// A fenced block with any other word is not run.
const RUST_FENCE_WORDS: &str =
    "rust should_panic no_run compile_fail test_harness standalone_crate";

/// The documentation of one item, which may be empty.
struct ItemDocs<'a> {
    nodes: Vec<Node<'a>>,
    /// Where documentation would go.
    at: usize,
    test_lines: Vec<String>,
}

#[derive(Clone, Copy)]
pub(super) struct DocTestChange {
    /// A line of the base's doc tests was edited or removed.
    pub has_edit: bool,
    /// The head's doc tests have a line that the base's do not.
    pub has_new: bool,
}

impl DocTestChange {
    pub fn of(base: &SourceText, head: &SourceText) -> Self {
        let (base, head) = (all_docs(base), all_docs(head));
        let has_more = |one: &BTreeMap<_, ItemDocs<'_>>, other: &BTreeMap<_, ItemDocs<'_>>| {
            one.iter().any(|(key, docs)| {
                !is_within(&docs.test_lines, other.get(key).map_or(&[], |it| &it.test_lines))
            })
        };
        Self { has_edit: has_more(&base, &head), has_new: has_more(&head, &base) }
    }

    /// For a file such as a README, which pytest can run.
    pub fn of_prose(sides: [&[u8]; 2]) -> Self {
        let [base, head] = sides.map(|bytes| prompt_lines(&String::from_utf8_lossy(bytes)));
        Self { has_edit: !is_within(&base, &head), has_new: !is_within(&head, &base) }
    }
}

/// Whether all the lines are among the others, in order.
pub(super) fn is_within(lines: &[String], others: &[String]) -> bool {
    let mut others = others.iter();
    lines.iter().all(|line| others.any(|other| other == line))
}

/// `host` with `guest`'s documentation, for the items where `is_wanted(host's test lines, guest's)`.
pub(super) fn with_doc_tests_of(
    host: &SourceText,
    guest: &SourceText,
    is_wanted: impl Fn(&[String], &[String]) -> bool,
) -> Vec<u8> {
    let (offered, mut splices) = (all_docs(guest), Vec::<Splice>::new());
    for (key, own) in all_docs(host) {
        let other = offered.get(&key).filter(|it| is_wanted(&own.test_lines, &it.test_lines));
        let Some(other) = other else { continue };
        let mut texts = other.nodes.iter().map(|it| guest.bytes[it.byte_range()].trim_ascii_end());
        let at = own.nodes.first().map_or(own.at, Node::start_byte);
        let separator = match (host.indent_at(at), host.language) {
            (None, Language::Python) => "; ".to_owned(),
            (indent, _) => format!("{}{}", host.newline(), indent.unwrap_or_default()),
        };
        if let ([docstring], Language::Python) = (&own.nodes[..], host.language) {
            splices.push((docstring.byte_range(), texts.next().unwrap_or(b"''").to_vec()));
            continue;
        }
        splices
            .push((at..at, texts.flat_map(|text| [text, separator.as_bytes()].concat()).collect()));
        for node in own.nodes {
            let rest = &host.text[node.end_byte()..];
            let end = host.text.len() - rest.trim_start_matches([' ', '\t']).len();
            splices.push((node.start_byte()..end, Vec::new()));
        }
    }
    host.spliced(splices)
}

/// By the item's key, and its place among the items with that key.
fn all_docs<'a>(source: &'a SourceText) -> BTreeMap<(String, usize), ItemDocs<'a>> {
    let (mut found, mut counts) = (BTreeMap::new(), HashMap::<String, usize>::new());
    let is_documented = matches!(source.language, Language::Rust | Language::Python);
    let Some(root) = source.root().filter(|_| is_documented) else { return found };
    let mut add = |key: String, nodes: Vec<Node<'a>>, at| {
        let count = counts.entry(key.clone()).or_default();
        *count += 1;
        let test_lines = match source.language {
            Language::Rust => rust_test_lines(source, &nodes),
            _ => nodes.iter().flat_map(|it| python_test_lines(source.of(*it))).collect(),
        };
        found.insert((key, *count), ItemDocs { nodes, at, test_lines });
    };
    let units = outline(source);
    let units = units.iter().filter(|unit| !unit.is_test);
    let has_inner_docs = |kind, node: Node<'_>| match source.language {
        Language::Rust => node.kind() == "mod_item",
        _ => matches!(kind, UnitKind::Function | UnitKind::Group),
    };
    let scopes = units.clone().filter(|unit| has_inner_docs(unit.kind, unit.node));
    for (key, scope) in scopes.filter_map(|it| Some((&*it.key, it.body()?))).chain([("", root)]) {
        if source.language == Language::Rust {
            let docs =
                children(scope).into_iter().filter(|it| it.child_by_field_name("inner").is_some());
            let at = if scope == root { source.start() } else { scope.start_byte() + 1 };
            add(format!("{key}!"), docs.collect(), at);
        } else {
            let first = parts(scope).first().copied();
            let docstring = first.and_then(|first| bare_string(source, first));
            add(key.to_owned(), Vec::from_iter(docstring), first.unwrap_or(scope).start_byte());
        }
    }
    for unit in units.filter(|it| source.language == Language::Rust && it.kind != UnitKind::Import)
    {
        let docs = unit.decorations.iter().filter(|it| it.child_by_field_name("outer").is_some());
        add(unit.key.clone(), docs.copied().collect(), unit.range.start);
    }
    found
}

fn python_test_lines(docstring: &str) -> Vec<String> {
    let quotes = &docstring[docstring.find(['"', '\'']).unwrap_or_default()..];
    let width = if quotes.starts_with("\"\"\"") || quotes.starts_with("'''") { 3 } else { 1 };
    prompt_lines(quotes.get(width..quotes.len().saturating_sub(width)).unwrap_or_default())
}

/// Each example that starts with `>>>`, with its expected output.
fn prompt_lines(text: &str) -> Vec<String> {
    let (mut lines, mut indent) = (Vec::new(), None);
    for line in text.lines() {
        if line.trim_start().starts_with(">>>") {
            indent = Some(line.len() - line.trim_start().len());
        }
        indent = indent.filter(|_| !line.trim().is_empty());
        lines.extend(indent.map(|indent| line.get(indent..).unwrap_or(line).to_owned()));
    }
    lines
}

fn rust_test_lines(source: &SourceText, comments: &[Node<'_>]) -> Vec<String> {
    let texts = comments.iter().map(|it| (it.kind() == "block_comment", source.field(*it, "doc")));
    let lines = texts.flat_map(|(is_block, text)| {
        text.trim_end().split('\n').map(move |line| match is_block {
            true => line.trim_start().strip_prefix('*').unwrap_or(line),
            false => line,
        })
    });
    let (mut found, mut fence, mut may_be_indented) = (Vec::new(), None, true);
    for line in lines {
        let text = line.trim();
        let is_fence = text.starts_with("```") || text.starts_with("~~~");
        let is_test = match fence {
            Some(is_test) => {
                fence = fence.filter(|_| !is_fence);
                is_test
            }
            None if is_fence => {
                let mut tags =
                    text.split(['`', '~', ',', ' ', '{', '}', '.']).filter(|it| !it.is_empty());
                let is_code = |tag: &str| {
                    in_list(RUST_FENCE_WORDS, tag)
                        || ["edition", "E0", "ignore-"].iter().any(|it| tag.starts_with(it))
                };
                *fence.insert(tags.all(is_code))
            }
            None => {
                let is_indented = may_be_indented && line.starts_with("     ");
                may_be_indented = is_indented || text.is_empty();
                is_indented
            }
        };
        if is_test && !text.is_empty() && !text.starts_with("//") {
            found.push(text.to_owned());
        }
    }
    found
}
