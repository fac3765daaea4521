//! Reads what one Python file declares.

use std::collections::{BTreeMap, BTreeSet};

use hedgerow_formats::in_list;
use hedgerow_syntax::tree_sitter::Node;
use hedgerow_syntax::walk;

use super::signatures::{PyParameter, PySignature, expression_text};
use super::{is_identifier, last_name};
use crate::api::source::{ApiSource, field_parts, parts};

/// Statements whose blocks bind names in the enclosing scope.
const COMPOUND: &str = "block if_statement elif_clause else_clause try_statement except_clause \
    finally_clause with_statement";
/// What these return is the module's own business, whatever it is called.
const INTERNAL_CALLS: &str = "TypeVar ParamSpec TypeVarTuple getLogger get_logger";
/// A framework calls such a function, so its parameters are not for callers.
const COMMAND_DECORATORS: &str = "command group option argument fixture route";

/// The names of a module or a class.
#[derive(Debug, Default, PartialEq)]
pub(in crate::api) struct PyScope {
    pub(super) names: BTreeMap<String, PyBinding>,
    /// Names that are bound, but that are not offered to users.
    pub(super) internal: BTreeSet<String>,
    /// The modules of `from m import *`.
    pub(super) stars: Vec<String>,
    pub(super) all: Option<BTreeSet<String>>,
    /// Whether `__all__` also has names that are computed.
    pub(super) is_all_partial: bool,
    /// The names that a module's `__getattr__` may provide.
    pub(super) lazy: BTreeSet<String>,
    /// A class's annotated attributes, as a generated `__init__` would take them.
    pub(super) fields: Vec<PyParameter>,
}

#[derive(Debug, PartialEq)]
pub(super) enum PyBinding {
    /// It has several signatures if it is defined in several branches.
    Function(Vec<PySignature>),
    Property {
        is_writable: bool,
    },
    Class(PyClass),
    /// The assigned expression, if there is one.
    Value(String),
    Import {
        module: String,
        name: Option<String>,
        is_explicit: bool,
    },
}

#[derive(Debug, PartialEq)]
pub(super) struct PyClass {
    pub bases: Vec<String>,
    pub scope: PyScope,
    /// Whether its `__init__` is generated from its fields.
    pub is_dataclass: bool,
    pub is_decorated: bool,
}

pub(in crate::api) fn outline(source: &ApiSource<'_>) -> PyScope {
    let mut scope = PyScope::default();
    scope.read_block(source, source.root(), false);
    if scope.names.contains_key("__getattr__") {
        scope.lazy = strings(source, source.root()).filter(|it| is_identifier(it)).collect();
    }
    scope
}

impl PyScope {
    fn read_block(&mut self, source: &ApiSource<'_>, block: Node<'_>, is_branch: bool) {
        let condition = source.field(block, "condition");
        let is_not_imported = condition.split('.').all(is_identifier)
            && last_name(condition) == "TYPE_CHECKING"
            || condition.contains("__main__") && condition.contains("==");
        for node in parts(block) {
            match node.kind() {
                "block" if is_not_imported => {}
                kind if in_list(COMPOUND, kind) => self.read_block(source, node, true),
                "function_definition" | "class_definition" | "decorated_definition" => {
                    self.read_definition(source, node, is_branch);
                }
                "import_statement" | "import_from_statement" => {
                    self.read_import(source, node, is_branch);
                }
                "expression_statement" => {
                    parts(node).into_iter().for_each(|it| self.read_expression(source, it));
                }
                "assignment" | "augmented_assignment" | "call" => {
                    self.read_expression(source, node)
                }
                "type_alias_statement" => {
                    let name = head(source.field(node, "left"));
                    self.bind(name, PyBinding::Value(String::new()), is_branch);
                }
                "delete_statement" if !is_branch => {
                    for target in parts(node).into_iter().flat_map(targets) {
                        self.names.remove(source.text(target));
                    }
                }
                _ => {}
            }
        }
    }

    /// Of the branches' bindings, the first is kept. A function that is wrapped by assignment stays
    /// a function.
    fn bind(&mut self, name: &str, new: PyBinding, is_branch: bool) {
        match (self.names.get_mut(name), new) {
            (Some(PyBinding::Function(known)), PyBinding::Function(new)) => {
                let is_overload = new.iter().all(|it| it.is_overload);
                known.retain(|it| if it.is_overload { is_overload } else { is_branch });
                known.extend(new);
            }
            (Some(known @ PyBinding::Value(_)), new) => *known = new,
            (Some(_), new) if is_branch || matches!(new, PyBinding::Value(_)) => {}
            (_, new) => drop(self.names.insert(name.to_owned(), new)),
        }
    }

    fn read_definition(&mut self, source: &ApiSource<'_>, outer: Node<'_>, is_branch: bool) {
        let node = outer.child_by_field_name("definition").unwrap_or(outer);
        let written = parts(outer).into_iter().filter(|it| it.kind() == "decorator");
        let written = Vec::from_iter(written.filter_map(|it| parts(it).pop()));
        let decorators = Vec::from_iter(written.iter().map(|it| last_name(head(source.text(*it)))));
        let has = |list| decorators.iter().any(|name| in_list(list, name));
        let name = source.field(node, "name");
        let binding = if node.kind() == "class_definition" {
            let mut scope = PyScope::default();
            node.child_by_field_name("body").inspect(|it| scope.read_block(source, *it, false));
            if written.iter().any(|it| expression_text(source, *it).contains("kw_only=True")) {
                scope.fields.iter_mut().for_each(PyParameter::make_keyword_only);
            }
            let bases = field_parts(node, "superclasses").into_iter();
            let bases = bases.filter(|it| it.kind() != "keyword_argument");
            let bases = Vec::from_iter(bases.map(|it| head(source.text(it)).to_owned()));
            let is_dataclass = has("dataclass define frozen mutable")
                || bases.iter().any(|it| last_name(it) == "NamedTuple");
            let is_decorated = decorators.iter().any(|it| !in_list("final total_ordering", it));
            PyBinding::Class(PyClass { bases, scope, is_dataclass, is_decorated })
        } else if has("getter deleter") {
            return;
        } else if has("setter") || decorators.iter().any(|it| it.ends_with("property")) {
            PyBinding::Property { is_writable: has("setter cached_property") }
        } else if has(COMMAND_DECORATORS) {
            PyBinding::Value(String::new())
        } else {
            PyBinding::Function(vec![PySignature::read(source, node, &decorators)])
        };
        let is_setter = binding == PyBinding::Property { is_writable: true };
        self.internal.remove(name);
        self.bind(name, binding, is_branch && !is_setter);
        if name == "__init__" {
            self.read_attributes(source, node);
        }
    }

    /// An instance's attribute can take the place of a property or a class's attribute.
    fn read_attributes(&mut self, source: &ApiSource<'_>, function: Node<'_>) {
        for node in walk(function).filter(|it| it.kind() == "assignment") {
            let name = source.field(node, "left").strip_prefix("self.");
            if let Some(name) = name.filter(|it| is_identifier(it) && !self.names.contains_key(*it))
            {
                self.internal.insert(name.to_owned());
                self.bind(name, PyBinding::Value(String::new()), true);
            }
        }
    }

    fn read_import(&mut self, source: &ApiSource<'_>, node: Node<'_>, is_branch: bool) {
        let from = source.field(node, "module_name");
        if parts(node).iter().any(|it| it.kind() == "wildcard_import") {
            self.stars.push(from.to_owned());
        }
        for item in node.children_by_field_name("name", &mut node.walk()) {
            let alias = source.field(item, "alias");
            let name = source.text(item.child_by_field_name("name").unwrap_or(item));
            let first = name.split('.').next().unwrap_or_default();
            let (bound, name) = if alias.is_empty() { (first, first) } else { (alias, name) };
            let is_explicit = alias == name;
            let (module, name) = match from {
                "" => (name.to_owned(), None),
                _ => (from.to_owned(), Some(name.to_owned())),
            };
            self.bind(bound, PyBinding::Import { module, name, is_explicit }, is_branch);
        }
    }

    fn read_expression(&mut self, source: &ApiSource<'_>, node: Node<'_>) {
        if in_list("__all__.extend __all__.append", source.field(node, "function")) {
            return field_parts(node, "arguments").iter().for_each(|it| self.list(source, *it));
        }
        let (left, right) = (node.child_by_field_name("left"), node.child_by_field_name("right"));
        if source.field(node, "left") == "__all__" {
            return right.into_iter().for_each(|it| self.list(source, it));
        }
        let Some(left) = left.filter(|_| node.kind() == "assignment") else { return };
        right
            .filter(|it| it.kind() == "assignment")
            .inspect(|it| self.read_expression(source, *it));
        let called = right.map_or("", |it| last_name(source.field(it, "function")));
        let value = right.filter(|it| left.kind() == "identifier" && it.kind() != "assignment");
        for name in targets(left).into_iter().map(|it| source.text(it)) {
            if in_list(INTERNAL_CALLS, called) || name == "TYPE_CHECKING" {
                self.internal.insert(name.to_owned());
            }
            let text = value.map(|it| expression_text(source, it)).unwrap_or_default();
            self.bind(name, PyBinding::Value(text), false);
        }
        PyParameter::read_field(source, node, &mut self.fields);
    }

    /// Adds to `__all__`.
    fn list(&mut self, source: &ApiSource<'_>, value: Node<'_>) {
        self.is_all_partial |= walk(value).any(|it| it.kind() == "identifier");
        self.all.get_or_insert_default().extend(strings(source, value));
    }
}

/// The plain names that an assignment binds.
fn targets(left: Node<'_>) -> Vec<Node<'_>> {
    match left.kind() {
        "identifier" => vec![left],
        "pattern_list" | "tuple_pattern" | "list_pattern" | "expression_list" => {
            parts(left).into_iter().flat_map(targets).collect()
        }
        _ => Vec::new(),
    }
}

fn strings(source: &ApiSource<'_>, node: Node<'_>) -> impl Iterator<Item = String> {
    walk(node).filter(|it| it.kind() == "string_content").map(|it| source.text(it).to_owned())
}

/// An expression without its arguments or subscript.
fn head(expression: &str) -> &str {
    expression.split(['(', '[']).next().unwrap_or_default().trim()
}
