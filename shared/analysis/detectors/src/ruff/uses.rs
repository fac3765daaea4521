//! The names that a project's files use from each module, which ruff cannot see from one file.
//!
//! A module is known by the last part of its name. That needs no search path, and a mix-up between
//! two modules only leaves an import in place.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use hedgerow_formats::in_list;
use hedgerow_syntax::tree_sitter::Node;
use hedgerow_syntax::{Language, parse, python_stdlib as stdlib, walk};

use super::all_files;
use super::imports::PythonImport;
use crate::{files, text_of};

/// Stands for a module or a name that is only known when the program runs.
const ANY: &str = "*";
/// Files that name Python objects, in entry points, settings and examples.
const NAMING_EXTENSIONS: &str = "toml cfg ini yaml yml rst md";
const REFLECTING: &str = "getattr hasattr vars dir getmembers";
const IMPORTING: &str = "import_module __import__ importorskip";

#[derive(Default)]
pub(super) struct ModuleUses {
    /// The names that are taken from each module.
    taken: HashMap<String, HashSet<String>>,
    /// Submodules of the standard library that some file uses without importing them.
    assumed: HashSet<String>,
    modules: HashSet<String>,
    /// Modules outside any package, which can shadow one in the standard library.
    top_level: HashSet<String>,
}

impl ModuleUses {
    pub(super) fn read(root: &Path) -> Self {
        let mut uses = Self::default();
        for file in all_files(root) {
            let extension = file.extension().unwrap_or_default().to_string_lossy();
            if Language::of(&file) == Some(Language::Python) {
                uses.add_module(&file);
                uses.read_python(&files::text(&file));
            } else if in_list(NAMING_EXTENSIONS, &extension) {
                uses.read_text(&files::text(&file));
            }
        }
        uses
    }

    pub(super) fn takes(&self, module: &str, name: &str) -> bool {
        let has = |module, name| self.taken.get(module).is_some_and(|names| names.contains(name));
        has(module, name) || has(module, ANY) || has(ANY, name)
    }

    /// Whether importing this dotted name loads a submodule that some file counts on.
    pub(super) fn assumes(&self, path: &str) -> bool {
        let rest = |module: &String| path.strip_prefix(module.as_str());
        self.assumed.iter().filter_map(rest).any(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    pub(super) fn has_module(&self, name: &str) -> bool {
        self.modules.contains(name)
    }

    pub(super) fn has_top_level(&self, name: &str) -> bool {
        self.top_level.contains(name)
    }

    fn add_module(&mut self, file: &Path) {
        let is_package = file.file_stem().is_some_and(|stem| stem == "__init__");
        let module = file.parent().filter(|_| is_package).unwrap_or(file);
        let name = module.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        if !module.with_file_name("__init__.py").exists() {
            self.top_level.insert(name.clone());
        }
        self.modules.insert(name);
    }

    fn take(&mut self, module: &str, name: &str) {
        self.taken.entry(last_part(module).to_owned()).or_default().insert(name.to_owned());
    }

    /// Finds `util.dumps`, `util:dumps` and `from util import dumps` in text that is not parsed.
    fn read_text(&mut self, text: &str) {
        for word in text.split(|c: char| !c.is_alphanumeric() && !"_.:".contains(c)) {
            let parts = || word.split(['.', ':']);
            parts().zip(parts().skip(1)).for_each(|(module, name)| self.take(module, name));
        }
        for (before, names) in text.lines().filter_map(|line| line.split_once(" import ")) {
            let module = before.rsplit(' ').next().unwrap_or_default();
            names.split([',', ' ', '(', ')', ';']).for_each(|name| self.take(module, name));
        }
    }

    fn read_python(&mut self, source: &str) {
        let Some(tree) = parse(Language::Python, source) else { return self.read_text(source) };
        let imports: Vec<_> =
            walk(tree.root_node()).flat_map(|node| PythonImport::all_in(node, source)).collect();
        let mut pairs = Vec::new();
        pairs.extend(imports.iter().filter_map(|import| Some((import.from?, import.name))));
        for node in walk(tree.root_node()) {
            let field = |name| node.child_by_field_name(name).map(|it| text_of(it, source));
            match node.kind() {
                "attribute" => {
                    pairs.extend(field("object").zip(field("attribute")));
                    let path = text_of(node, source);
                    let is_imported =
                        |it: &PythonImport| it.from.is_none() && it.name.starts_with(path);
                    if stdlib::is_loaded_on_demand(path) && !imports.iter().any(is_imported) {
                        self.assumed.insert(path.to_owned());
                    }
                }
                "call" => pairs.extend(named_by_call(node, source).unwrap_or_default()),
                "string_content" => {
                    let text = text_of(node, source);
                    self.read_text(text);
                    // The end of `f"{MODULE}.dumps"` or of `MODULE + ".dumps"`.
                    let end = text.strip_prefix('.').and_then(|rest| rest.split('.').next());
                    pairs.extend(end.filter(|_| is_in_patch(node, source)).map(|name| (ANY, name)));
                }
                _ => {}
            }
        }
        for (module, name) in pairs {
            self.take(module, name);
            let aliases = imports.iter().filter(|import| import.alias == Some(module));
            aliases.for_each(|import| self.take(import.name, name));
        }
    }
}

/// The modules and names in `patch.object(util, "dumps")`, `patch.multiple(util, dumps=…)`,
/// `getattr(util, name)` and `import_module("util")`.
fn named_by_call<'a>(call: Node, source: &'a str) -> Option<Vec<(&'a str, &'a str)>> {
    let function = last_part(text_of(call.child_by_field_name("function")?, source));
    let list = call.child_by_field_name("arguments")?;
    let mut cursor = list.walk();
    let mut arguments = list.named_children(&mut cursor).filter(|it| !it.is_extra());
    let first = arguments.next()?;
    let module = string_in(first, source).unwrap_or_else(|| text_of(first, source));
    let name = |argument: Node| match argument.kind() {
        "keyword_argument" => Some(text_of(argument.child_by_field_name("name")?, source)),
        _ => string_in(argument, source),
    };
    let mut names: Vec<_> = arguments.filter_map(name).collect();
    if in_list(IMPORTING, function) || in_list(REFLECTING, function) && names.is_empty() {
        names.push(ANY);
    }
    Some(names.into_iter().map(|name| (module, name)).collect())
}

/// Whether a string is an argument of `patch` or the like. Elsewhere, `".json"` is an extension.
fn is_in_patch(node: Node, source: &str) -> bool {
    let mut above = std::iter::successors(node.parent(), Node::parent);
    let function = above.find_map(|it| it.child_by_field_name("function"));
    function.is_some_and(|it| in_list("patch setattr delattr", last_part(text_of(it, source))))
}

pub(super) fn last_part(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}

/// The text of a string literal that has no placeholders.
pub(super) fn string_in<'a>(node: Node, source: &'a str) -> Option<&'a str> {
    let is_plain = node.kind() == "string" && node.named_child_count() == 3;
    let content = is_plain.then(|| node.named_child(1))??;
    (content.kind() == "string_content").then(|| text_of(content, source))
}
