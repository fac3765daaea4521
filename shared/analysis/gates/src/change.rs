//! The files of a change, as the caller gives them and as the gates parse them.

use std::collections::HashMap;
use std::hash::Hash;

use hedgerow_formats::{decode, file_name, in_list};
use hedgerow_syntax::tree_sitter::{Node, Tree};
use hedgerow_syntax::{Language, parse, walk};

/// The largest file that the gates read.
pub const MAX_FILE_BYTES: usize = 8 * 1024 * 1024;
/// Analysing a test walks up and down the tree, which is too slow in a deeper one.
const MAX_DEPTH: usize = 1000;
/// Tests, suppressions and settings in these are not judged, so the list is kept short.
const UNGATED_FOLDERS: &str = "vendor third_party node_modules testdata fixtures __fixtures__";

/// One file of a change, with its content before and after, and its changed line counts.
#[derive(Clone, Debug)]
pub struct ChangedFile {
    /// Relative to the repository's root: the new name, or the last name of a deleted file.
    pub path: String,
    pub old_path: Option<String>,
    pub before: FileContent,
    pub after: FileContent,
    pub added: usize,
    pub removed: usize,
}

/// The content of a file on one side of a change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileContent {
    Absent,
    Bytes(Vec<u8>),
    /// Over [`MAX_FILE_BYTES`], or over the caller's memory limit.
    TooLarge,
}

pub(crate) struct FileEdit<'a> {
    pub file: &'a ChangedFile,
    pub before: FileVersion<'a>,
    pub after: FileVersion<'a>,
}

/// One side of an edit. Its text is empty if the file is absent or is not text.
pub(crate) struct FileVersion<'a> {
    pub path: &'a str,
    pub exists: bool,
    pub is_text: bool,
    pub text: String,
    /// `None` unless this is one of the project's own source files, and it could be parsed.
    pub syntax: Option<(Language, Tree)>,
}

impl<'a> FileEdit<'a> {
    pub fn of(file: &'a ChangedFile) -> Self {
        let before = FileVersion::of(file.old_path.as_ref().unwrap_or(&file.path), &file.before);
        Self { file, before, after: FileVersion::of(&file.path, &file.after) }
    }

    pub fn has_new_name(&self) -> bool {
        self.after.exists && (!self.before.exists || self.file.old_path.is_some())
    }
}

impl<'a> FileVersion<'a> {
    pub fn of(path: &'a str, content: &FileContent) -> Self {
        let text = match content {
            FileContent::Bytes(bytes) => decode(bytes).ok(),
            FileContent::Absent | FileContent::TooLarge => None,
        };
        let language = Language::of(path).filter(|_| !is_ungated(path));
        let syntax = language.zip(text.as_ref()).and_then(|(language, text)| {
            Some((language, parse(language, text).filter(is_shallow)?))
        });
        let exists = *content != FileContent::Absent;
        Self { path, exists, is_text: text.is_some(), text: text.unwrap_or_default(), syntax }
    }

    pub fn name(&self) -> &'a str {
        file_name(self.path)
    }

    pub fn is_unreadable_source(&self) -> bool {
        let is_source = Language::of(self.path).is_some() && !is_ungated(self.path);
        self.exists && is_source && self.syntax.is_none()
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        self.syntax.iter().flat_map(|(_, tree)| walk(tree.root_node()))
    }

    pub fn text_of(&self, node: Node<'_>) -> &str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// Empty if the node has no such field.
    pub fn field(&self, node: Node<'_>, name: &str) -> &str {
        node.child_by_field_name(name).map_or("", |child| self.text_of(child))
    }
}

fn is_shallow(tree: &Tree) -> bool {
    let mut nodes = walk(tree.root_node());
    while nodes.next().is_some() {
        if nodes.depth() > MAX_DEPTH {
            return false;
        }
    }
    true
}

/// Whether the path is vendored code or test data, which most gates skip.
pub(crate) fn is_ungated(path: &str) -> bool {
    path.split('/').any(|folder| in_list(UNGATED_FOLDERS, folder))
}

pub(crate) fn line_of(node: Node<'_>) -> usize {
    node.start_position().row + 1
}

/// A node's children, without punctuation and comments.
pub(crate) fn parts(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|part| !part.kind().ends_with("comment")).collect()
}

/// Multiset difference: each of `others` cancels one item with the same key.
pub(crate) fn surplus<T, K: Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    others: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<T> {
    let mut counts = HashMap::<K, usize>::new();
    others.into_iter().for_each(|other| *counts.entry(key(&other)).or_default() += 1);
    let is_left = |item: &T| match counts.get_mut(&key(item)) {
        Some(count) if *count > 0 => {
            *count -= 1;
            false
        }
        _ => true,
    };
    items.into_iter().filter(is_left).collect()
}
