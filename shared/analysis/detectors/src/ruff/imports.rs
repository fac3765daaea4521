//! Decides whether an unused import is safe to remove.

use std::path::Path;

use hedgerow_formats::in_list;
use hedgerow_syntax::is_test_path;
use hedgerow_syntax::tree_sitter::Node;
use hedgerow_syntax::{python_stdlib as stdlib, walk};

use super::uses::{ModuleUses, last_part};
use crate::text_of;

/// In these, an import is there for other modules to use, perhaps in other projects.
const RE_EXPORTERS: &[&str] = &["__init__.py", "__init__.pyi", "conftest.py", "compat.py"];
/// With these functions, a file can use a name that never appears in its code.
const REFLECTING: &str = "eval exec globals locals vars";
/// Doctests and type comments use names where ruff does not look.
const UNREAD_CODE: [&str; 3] = [">>> ", "... ", "# type:"];

/// One of the names in an import statement.
pub(super) struct PythonImport<'a> {
    pub from: Option<&'a str>,
    pub name: &'a str,
    pub alias: Option<&'a str>,
    node: Node<'a>,
}

#[derive(PartialEq)]
pub(super) enum RemovalRisk {
    /// It cannot change what the program does.
    Harmless,
    /// Nothing shows that the import is needed, but loading the module may have an effect.
    Unknown,
    Harmful,
}

impl<'a> PythonImport<'a> {
    /// The names that a statement imports. Empty if the node is not an import.
    pub(super) fn all_in(statement: Node<'a>, source: &'a str) -> Vec<Self> {
        if !matches!(statement.kind(), "import_statement" | "import_from_statement") {
            return Vec::new();
        }
        let module = statement.child_by_field_name("module_name");
        let mut cursor = statement.walk();
        let names = statement.named_children(&mut cursor);
        let imports =
            names.filter(|node| Some(*node) != module && !node.is_extra()).map(|node| Self {
                from: module.map(|module| text_of(module, source)),
                name: text_of(node.child_by_field_name("name").unwrap_or(node), source),
                alias: node.child_by_field_name("alias").map(|alias| text_of(alias, source)),
                node,
            });
        imports.collect()
    }

    pub(super) fn at(root: Node<'a>, source: &'a str, byte: usize) -> Option<Self> {
        let node = root.descendant_for_byte_range(byte, byte + 1)?;
        let mut imports = ancestors(node).flat_map(|it| Self::all_in(it, source));
        imports.find(|import| import.node.byte_range().contains(&byte))
    }

    pub(super) fn is_at_top_level(&self) -> bool {
        ancestors(self.node).nth(2).is_some_and(|node| node.kind() == "module")
    }

    /// The risk of removing this import. `path` and `source` are those of its file.
    pub(super) fn removal(&self, path: &Path, source: &str, uses: &ModuleUses) -> RemovalRisk {
        let module = self.from.unwrap_or(self.name);
        let package = module.split('.').next().unwrap_or_default();
        let has_no_side_effects =
            stdlib::has_no_side_effects(module) && !uses.has_top_level(package);
        let whole = self.from.map_or(self.name.to_owned(), |from| format!("{from}.{}", self.name));
        let own_name = path.file_stem().unwrap_or_default().to_string_lossy();

        let is_taken = uses.takes(&own_name, self.binding())
            || RE_EXPORTERS.iter().any(|name| path.to_string_lossy().ends_with(name));
        let is_for_effect = stdlib::is_for_side_effects(package)
            || uses.assumes(&whole)
            || !has_no_side_effects
                && (uses.has_module(last_part(self.name)) || self.is_in_ready(source));
        if is_taken || is_for_effect || self.is_in_try() || self.is_used_outside_code(path, source)
        {
            RemovalRisk::Harmful
        } else if has_no_side_effects
            && !self.is_class_attribute()
            && !self.is_open_to_reflection(source)
        {
            RemovalRisk::Harmless
        } else {
            RemovalRisk::Unknown
        }
    }

    /// The name that it defines.
    fn binding(&self) -> &str {
        self.alias.or(self.name.split('.').next()).unwrap_or_default()
    }

    fn file(&self) -> Node<'a> {
        ancestors(self.node).last().unwrap_or(self.node)
    }

    /// An import in a `try` may only test that the module exists. Ruff allows for that under
    /// `except ImportError`, but not under a wider `except`.
    fn is_in_try(&self) -> bool {
        let is_try = |node: Node| node.kind() == "try_statement";
        ancestors(self.node).any(|it| it.kind() == "block" && it.parent().is_some_and(is_try))
    }

    /// Whether it is in `ready`, where Django apps import their signal handlers.
    fn is_in_ready(&self, source: &str) -> bool {
        let functions = ancestors(self.node).filter(|node| node.kind() == "function_definition");
        let mut names = functions.filter_map(|function| function.child_by_field_name("name"));
        names.any(|name| text_of(name, source) == "ready")
    }

    fn is_class_attribute(&self) -> bool {
        let scope = ancestors(self.node).find(|node| node.kind().ends_with("_definition"));
        scope.is_some_and(|scope| scope.kind() == "class_definition")
    }

    /// Whether it is used in a doctest or type comment, or as a pytest fixture, which ruff misses.
    fn is_used_outside_code(&self, path: &Path, source: &str) -> bool {
        let names_it = |code: &str| {
            code.split(|c: char| !c.is_alphanumeric() && c != '_').any(|it| it == self.binding())
        };
        let after_marks = |line| UNREAD_CODE.map(|mark| Some(str::split_once(line, mark)?.1));
        let mut parameters = walk(self.file()).filter(|node| node.kind() == "parameters");
        source.lines().flat_map(after_marks).flatten().any(names_it)
            || is_test_path(path) && parameters.any(|list| names_it(text_of(list, source)))
    }

    fn is_open_to_reflection(&self, source: &str) -> bool {
        let calls = walk(self.file()).filter(|node| node.kind() == "call");
        let mut functions = calls.filter_map(|call| call.child_by_field_name("function"));
        functions.any(|function| in_list(REFLECTING, text_of(function, source)))
    }
}

/// A node and those around it, nearest first.
fn ancestors(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(Some(node), Node::parent)
}
