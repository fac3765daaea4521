//! The files on each side of a change, and their syntax trees.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use hedgerow_syntax::tree_sitter::{Node, Tree};
use hedgerow_syntax::{Language, parse, walk};

/// The readers recurse, so a deeper tree is refused.
const MAX_DEPTH: usize = 400;

/// Each file's text, by path.
pub(super) type SideTexts<'a> = BTreeMap<&'a str, &'a str>;
/// What each file declares, by path.
pub(super) type SideOutlines<'a, T> = BTreeMap<&'a str, Rc<T>>;

/// The changed files and their context.
pub(super) struct ApiSides<'a> {
    pub before: SideTexts<'a>,
    pub after: SideTexts<'a>,
}

impl<'a> ApiSides<'a> {
    /// Reads the files of one language, before and after. An unchanged file is parsed once.
    pub fn outlines<T>(
        &self,
        language: Language,
        outline: fn(&ApiSource<'_>) -> T,
    ) -> [SideOutlines<'a, T>; 2] {
        let read = |path: &str, text| {
            Language::of(path).filter(|it| *it == language)?;
            Some(Rc::new(outline(&ApiSource::parse(language, text)?)))
        };
        let before = self.before.iter().filter_map(|(path, text)| Some((*path, read(path, text)?)));
        let before = SideOutlines::from_iter(before);
        let after = self.after.iter().filter_map(|(path, text)| match self.before.get(path) {
            Some(old) if old == text => Some((*path, before.get(path)?.clone())),
            _ => Some((*path, read(path, text)?)),
        });
        let after = after.collect();
        [before, after]
    }
}

/// A parsed file.
pub(super) struct ApiSource<'a> {
    text: &'a str,
    tree: Tree,
}

impl<'a> ApiSource<'a> {
    pub fn parse(language: Language, text: &'a str) -> Option<Self> {
        let tree = parse(language, text)?;
        let mut nodes = walk(tree.root_node());
        while let Some(node) = nodes.next() {
            if nodes.depth() > MAX_DEPTH {
                return None;
            } else if is_function_body(node) {
                nodes.skip_children();
            }
        }
        drop(nodes);
        Some(Self { text, tree })
    }

    pub fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub fn text(&self, node: Node<'_>) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// Empty if the node has no such field.
    pub fn field(&self, node: Node<'_>, name: &str) -> &'a str {
        node.child_by_field_name(name).map_or("", |child| self.text(child))
    }

    /// The text of each syntax error outside functions' bodies and macros.
    pub fn errors(&self) -> BTreeSet<&'a str> {
        let (mut errors, mut nodes) = (BTreeSet::new(), walk(self.root()));
        while let Some(node) = nodes.next() {
            if !node.has_error() || is_function_body(node) || node.kind().starts_with("macro_") {
                nodes.skip_children();
            } else if node.is_error() || node.is_missing() {
                errors.insert(self.text(node));
            }
        }
        errors
    }
}

fn is_function_body(node: Node<'_>) -> bool {
    let is_function = |it: Node<'_>| matches!(it.kind(), "function_item" | "function_definition");
    node.kind() == "block" && node.parent().is_some_and(is_function)
}

/// A node's children, with keywords and punctuation, and without comments.
pub(super) fn children(node: Node<'_>) -> Vec<Node<'_>> {
    let is_code =
        |it: &Node<'_>| !it.kind().ends_with("comment") && it.kind() != "line_continuation";
    node.children(&mut node.walk()).filter(is_code).collect()
}

/// A node's children, without keywords, punctuation and comments.
pub(super) fn parts(node: Node<'_>) -> Vec<Node<'_>> {
    children(node).into_iter().filter(Node::is_named).collect()
}

pub(super) fn field_parts<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.child_by_field_name(name).map(parts).unwrap_or_default()
}

/// Empty for a file at the root.
pub(super) fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The folders above a path, nearest first. The last is the root, which is empty.
pub(super) fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(at, _)| &path[..at]).chain([""])
}

/// Joins paths, and resolves `.` and `..`.
pub(super) fn joined(folder: &str, path: &str) -> String {
    let mut names = Vec::new();
    for name in folder.split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            _ => names.push(name),
        }
    }
    names.join("/")
}
