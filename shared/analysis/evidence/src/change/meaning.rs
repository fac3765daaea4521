//! Reduces a file to what can affect the program, so that two versions can be compared. Whatever
//! no rule here leaves out is kept, so an unknown construct counts as a difference.

use std::collections::{BTreeSet, HashSet};

use hedgerow_formats::in_list;
use hedgerow_syntax::tree_sitter::Node;
use hedgerow_syntax::{Language, python_stdlib, walk};

use super::equivalents::{self as rules, Strictness};
use super::imports::{ImportedName, imported, is_import, rebound};
use super::outline::decorations;
use super::source::{SourceText, children, is_comment, parts, words};

/// With these, Python can use a name that never appears in the code.
const REFLECTING: [&str; 5] = ["eval", "exec", "globals", "locals", "vars"];
/// Other modules use what these import.
const RE_EXPORTERS: [&str; 3] = ["__init__.py", "conftest.py", "compat.py"];
/// These derives turn doc comments into what the program prints.
const PRINTING_DERIVES: &str = "Parser Args Subcommand ValueEnum StructOpt FromArgs Display \
    Bpaf JsonSchema ToSchema EnumMessage";

/// Something that is not in the tokens, with its position among them.
type Placed = (usize, ImportedName);

#[derive(Default)]
pub(super) struct SourceMeaning {
    tokens: Vec<u8>,
    /// Imports that are needed, in any order.
    imports: BTreeSet<Placed>,
    /// Imports that may be removed, but not added.
    unused: BTreeSet<Placed>,
    /// Positions of `mut`, which may also be removed.
    mutables: BTreeSet<usize>,
}

impl SourceMeaning {
    /// `None` if the file cannot be read well enough.
    pub fn of(source: &SourceText, path: &str, strictness: Strictness) -> Option<Self> {
        let root = source.root().filter(|root| !root.is_error())?;
        // After an error, the tree says nothing reliable about Python's indentation.
        if source.language == Language::Python && source.faults > 0 {
            return None;
        }
        let mut reader = MeaningReader {
            source,
            strictness,
            meaning: Self::default(),
            used: HashSet::new(),
            last_token: "",
        };
        reader.read(root, root, false);
        let MeaningReader { mut meaning, used, .. } = reader;
        let uses_all = match source.language {
            Language::Python => {
                REFLECTING.iter().any(|name| used.contains(name))
                    || RE_EXPORTERS.iter().any(|name| path.ends_with(name))
            }
            // Code for another platform may need a trait or a `mut` that this one's does not.
            _ => source.text.split("cfg(").skip(1).any(|it| !it.starts_with("test)")),
        };
        if uses_all && strictness == Strictness::Behaviour {
            meaning.tokens.extend(meaning.mutables.iter().flat_map(|at| at.to_le_bytes()));
        }
        let is_used = |(_, it): &Placed| {
            let is_submodule =
                [&it.origin, &it.module].map(|it| python_stdlib::is_loaded_on_demand(it));
            let package = words(&it.module).next().unwrap_or_default();
            uses_all
                || used.contains(&*it.name)
                || is_submodule.contains(&true) && used.contains(package)
        };
        let (needed, unused): (BTreeSet<_>, _) = meaning.unused.into_iter().partition(is_used);
        meaning.imports.extend(needed);
        meaning.unused = unused;
        Some(meaning)
    }

    /// Whether the program is the same after a change from `old` to this.
    pub fn follows_from(&self, old: &Self) -> bool {
        self.tokens == old.tokens
            && self.imports == old.imports
            && self.unused.is_subset(&old.unused)
            && self.mutables.is_subset(&old.mutables)
    }

    /// For [`Strictness::Testable`]: whether a test could tell this from `other`.
    pub fn differs_from(&self, other: &Self) -> bool {
        let names = [self, other].map(|side| side.imports.iter().map(|(_, it)| it));
        self.tokens != other.tokens || !rebound(names).is_empty()
    }
}

struct MeaningReader<'a> {
    source: &'a SourceText,
    strictness: Strictness,
    meaning: SourceMeaning,
    used: HashSet<&'a str>,
    last_token: &'a str,
}

impl<'a> MeaningReader<'a> {
    fn push(&mut self, token: impl AsRef<[u8]>) {
        self.meaning.tokens.extend((token.as_ref().len() as u32).to_le_bytes());
        self.meaning.tokens.extend(token.as_ref());
    }

    fn push_text(&mut self, node: Node<'_>) {
        self.push(&self.source.bytes[node.byte_range()]);
    }

    /// `is_tail` says that the node's value is what a Rust function returns.
    fn read(&mut self, node: Node<'a>, parent: Node<'a>, is_tail: bool) {
        let (source, text) = (self.source, self.source.of(node));
        if node.has_error() && node != parent {
            self.used.extend(words(text));
            return self.push_text(node);
        }
        if let Some(inner) = rules::stands_for(source, node, parent, is_tail, self.strictness) {
            return inner.into_iter().for_each(|inner| self.read(inner, parent, is_tail));
        }
        if let Some(value) = rules::literal(source, node) {
            self.note_names_in(text);
            self.push("literal");
            return self.push(value);
        }
        if node.child_count() == 0 && node != parent || is_comment(node) {
            if !matches!(self.last_token, "." | "::") {
                self.used.insert(text);
            }
            self.last_token = text;
            return self.push_text(node);
        }
        self.push("<");
        self.push(rules::kind_of(source, node, self.strictness));
        let all = children(node);
        self.read_gaps(node, &all);
        let kept = self.without_imports(node, &all);
        let last = kept.iter().rposition(Node::is_named);
        for (index, &child) in kept.iter().enumerate() {
            if source.language == Language::Python && is_import(source, child) {
                let is_import = |it: &&Node<'_>| is_import(source, **it);
                if index == 0 || !is_import(&&kept[index - 1]) {
                    let run: Vec<_> = kept[index..].iter().take_while(is_import).copied().collect();
                    self.read_python_imports(&run, node, parent);
                }
            } else if rules::is_binding_mut(source, child, node) {
                self.meaning.mutables.insert(self.meaning.tokens.len());
            } else {
                self.read(child, node, rules::is_tail(node, child, is_tail, Some(index) == last));
            }
        }
        self.push(">");
    }

    /// Keeps the text that a node has outside its children, and the layout that has a meaning.
    fn read_gaps(&mut self, node: Node<'a>, all: &[Node<'a>]) {
        let starts = std::iter::once(node.start_byte()).chain(all.iter().map(Node::end_byte));
        let ends = all.iter().map(Node::start_byte).chain([node.end_byte()]);
        for (index, (start, end)) in starts.zip(ends).enumerate() {
            let gap = self.source.text.get(start..end).unwrap_or_default();
            let is_layout = |c: char| c.is_whitespace() || matches!(c, '\\' | '\u{feff}');
            let kept = if node.kind() == "jsx_element" { gap } else { gap.trim_matches(is_layout) };
            if !kept.is_empty() {
                self.push(format!("{index} {kept}"));
            }
        }
        let is_return = self.source.is_script() && node.kind() == "return_statement";
        if is_return
            && parts(node).iter().any(|it| it.start_position().row > node.start_position().row)
        {
            self.push("line break");
        }
    }

    /// A string can name an import: in `__all__`, a format string, an annotation or a doctest.
    fn note_names_in(&mut self, string: &'a str) {
        if string.contains(['{', '[', '>']) || !string.contains(' ') {
            self.used.extend(words(string));
        }
    }

    /// The children that count, less the imports whose position does not.
    fn without_imports(&mut self, node: Node<'a>, all: &[Node<'a>]) -> Vec<Node<'a>> {
        let (source, at) = (self.source, self.meaning.tokens.len());
        let mut kept = Vec::<Node<'a>>::new();
        for (index, &child) in all.iter().enumerate() {
            let has_attribute = kept.last().is_some_and(|it| it.kind() == "attribute_item");
            if rules::has_no_effect(source, node, all, index, self.strictness) {
                if source.language == Language::Python && source.of(child).contains(">>>") {
                    self.used.extend(words(source.of(child)));
                }
            } else if self.strictness == Strictness::Testable && is_import(source, child) {
                while kept.pop_if(|it| it.kind() == "attribute_item").is_some() {}
                self.meaning
                    .imports
                    .extend(imported(source, child).into_iter().map(|it| (0, it.0)));
            } else if child.kind() == "use_declaration" && !has_attribute && !child.has_error() {
                let visibility = child.child(0).filter(|it| it.kind() == "visibility_modifier");
                for (mut it, _) in imported(source, child) {
                    // One `use` can start from the name that another defines.
                    self.used.extend(
                        words(source.of(child))
                            .find(|it| !in_list("pub use crate", it))
                            .filter(|first| *first != it.name),
                    );
                    it.module = visibility.map_or("", |it| source.of(it)).to_owned();
                    match visibility {
                        Some(_) => self.meaning.imports.insert((at, it)),
                        None => self.meaning.unused.insert((at, it)),
                    };
                }
            } else {
                if matches!(child.kind(), "struct_item" | "enum_item") {
                    self.read_printed_docs(&all[..index], child);
                }
                kept.push(child);
            }
        }
        kept
    }

    fn read_printed_docs(&mut self, before: &[Node<'a>], item: Node<'a>) {
        let above = decorations(self.source, before, item);
        let mut attributes = above.iter().map(|it| self.source.of(*it));
        let prints = |it: &str| words(it).any(|name| in_list(PRINTING_DERIVES, name));
        if attributes.any(|it| it.starts_with("#[derive") && prints(it)) {
            for it in above.into_iter().chain(walk(item)) {
                if it.child_by_field_name("outer").is_some() {
                    self.push(self.source.of(it).trim_end());
                }
            }
        }
    }

    /// Among neighbouring imports, those of the standard library may come in any order.
    fn read_python_imports(&mut self, run: &[Node<'a>], block: Node<'a>, owner: Node<'a>) {
        let (source, at) = (self.source, self.meaning.tokens.len());
        let names: Vec<_> =
            run.iter().flat_map(|it| imported(source, *it)).map(|it| it.0).collect();
        let clashes = |it: &ImportedName| {
            names.iter().any(|other| {
                other.name == "*" || other.name == it.name && other.origin != it.origin
            })
        };
        // In a class an import defines an attribute, and in a `try` it may test for the module.
        let is_plain = block.kind() == "module" || owner.kind() == "function_definition";
        for it in &names {
            if !is_plain || clashes(it) || !python_stdlib::has_no_side_effects(&it.module) {
                self.push(format!("{it:?}"));
            } else {
                self.meaning.unused.insert((at, it.clone()));
            }
        }
        for &other in run.iter().filter(|it| imported(source, **it).is_empty()) {
            self.read(other, block, false);
        }
    }
}
