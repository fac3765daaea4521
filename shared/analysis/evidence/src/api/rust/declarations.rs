//! Reads what one Rust file declares.

use hedgerow_syntax::tree_sitter::Node;
use hedgerow_syntax::{Language, walk};

use super::types::{RustGenerics, WrittenType, segments};
use crate::api::source::{ApiSource, children, field_parts, parts};

/// How many macro calls, one inside another, are read for the items that they wrap.
const MAX_MACRO_DEPTH: usize = 3;

/// An item, a field, a variant or an import.
#[derive(Debug, Default, PartialEq)]
pub(in crate::api) struct RustItem {
    pub(super) kind: RustKind,
    pub(super) name: String,
    pub(super) reach: RustReach,
    pub(super) generics: RustGenerics,
    /// The type of a field, constant or `impl`, the target of an alias, or a function's result.
    pub(super) output: Option<WrittenType>,
    /// A function's parameters, or the trait of an `impl`.
    pub(super) inputs: Vec<WrittenType>,
    /// Such as `unsafe`, `async`, `self` and `non_exhaustive`, and the bracket around the body.
    pub(super) marks: Vec<String>,
    pub(super) derives: Vec<String>,
    /// What is imported, or the `path` attribute of a module.
    pub(super) path: Vec<String>,
    pub(super) members: Vec<RustItem>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RustKind {
    #[default]
    Module,
    Import,
    Glob,
    Impl,
    MacroCall,
    Macro,
    Function,
    Constant,
    Static,
    Struct,
    Union,
    Enum,
    Trait,
    Alias,
    Field,
    Variant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RustReach {
    #[default]
    Private,
    /// `pub(crate)` and the like, or hidden from the documentation.
    Internal,
    Public,
}

pub(in crate::api) fn outline(source: &ApiSource<'_>) -> RustItem {
    let mut file = RustItem { reach: RustReach::Public, ..RustItem::default() };
    file.read_members(source, source.root(), RustReach::Private, 0);
    file
}

impl RustItem {
    pub(super) fn has(&self, mark: &str) -> bool {
        self.marks.iter().any(|it| it == mark)
    }

    /// Whether users can name all its fields or variants, so that another one breaks their code.
    pub(super) fn is_exhaustive(&self) -> bool {
        matches!(self.kind, RustKind::Struct | RustKind::Enum | RustKind::Variant)
            && !self.has("non_exhaustive")
            && self.members.iter().all(|it| it.reach == RustReach::Public)
    }

    /// `implied` is the reach of a member that states none.
    fn read_members(
        &mut self,
        source: &ApiSource<'_>,
        body: Node<'_>,
        implied: RustReach,
        depth: usize,
    ) {
        let (mut attributes, mut stated) = (Vec::new(), None);
        for node in parts(body) {
            // In a tuple struct, a field's visibility stands beside its type.
            match node.kind() {
                "attribute_item" => attributes.push(attribute_text(source, node)),
                "visibility_modifier" => stated = Some(node),
                "inner_attribute_item" => self.apply(&attribute_text(source, node)),
                _ => {
                    let own = parts(node).into_iter().find(|it| it.kind() == "visibility_modifier");
                    let reach = match stated.take().or(own).map(|it| source.text(it)) {
                        Some("pub") => RustReach::Public,
                        Some(_) => RustReach::Internal,
                        None => implied,
                    };
                    let mut item = Self { reach, ..Self::default() };
                    attributes.drain(..).for_each(|attribute| item.apply(&attribute));
                    if body.kind() == "ordered_field_declaration_list" {
                        (item.kind, item.name) = (RustKind::Field, self.members.len().to_string());
                        item.output = Some(WrittenType::read(source, node));
                        self.members.push(item);
                    } else if !item.has("test") {
                        item.read(source, node, &mut self.members, depth);
                    }
                }
            }
        }
    }

    fn apply(&mut self, attribute: &str) {
        let (name, rest) = attribute.split_once(['(', '=']).unwrap_or((attribute, ""));
        let is_for_tests = name == "cfg"
            && (rest == "test)" || rest.starts_with("all(test,") || rest == "doctest)");
        match name {
            "test" | "cfg" if is_for_tests || name == "test" => self.marks.push("test".to_owned()),
            "doc" if rest == "hidden)" => {
                self.reach = self.reach.min(RustReach::Internal);
                self.marks.push("hidden".to_owned());
            }
            "path" => self.path = vec![rest.trim_matches('"').to_owned()],
            "non_exhaustive" | "macro_export" => self.marks.push(name.to_owned()),
            "proc_macro" | "proc_macro_attribute" | "proc_macro_derive" => {
                self.kind = RustKind::Macro;
                rest.split([',', ')']).next().unwrap_or_default().clone_into(&mut self.name);
            }
            "derive" | "cfg_attr" if !rest.starts_with("test,") => {
                let lists =
                    attribute.split("derive(").skip(1).filter_map(|it| it.split(')').next());
                let names =
                    lists.flat_map(|list| list.split(',')).filter_map(|it| segments(it).pop());
                self.derives.extend(names);
            }
            _ => {}
        }
    }

    /// Fills the item in, and adds it to `items`.
    fn read(mut self, source: &ApiSource<'_>, node: Node<'_>, items: &mut Vec<Self>, depth: usize) {
        let field = |name| node.child_by_field_name(name);
        if self.name.is_empty() {
            source.field(node, "name").clone_into(&mut self.name);
        }
        if self.kind == RustKind::Macro {
            return items.push(self);
        }
        self.kind = match node.kind() {
            "use_declaration" => {
                let tree = field("argument").into_iter();
                return tree.for_each(|it| self.read_import(source, it, &[], items));
            }
            "extern_crate_declaration" => {
                let name = field("alias").map_or(self.name.clone(), |it| source.text(it).into());
                let (kind, path) = (RustKind::Import, vec![self.name]);
                return items.push(Self { kind, name, path, reach: self.reach, ..Self::default() });
            }
            "foreign_mod_item" | "expression_statement" => {
                self.read_members(source, field("body").unwrap_or(node), RustReach::Private, depth);
                return items.append(&mut self.members);
            }
            "macro_invocation" => return Self::read_macro_call(source, node, items, depth),
            "macro_definition" if self.has("macro_export") => {
                self.reach =
                    if self.has("hidden") { RustReach::Internal } else { RustReach::Public };
                self.kind = RustKind::Macro;
                return items.push(self);
            }
            "mod_item" => RustKind::Module,
            "impl_item" => RustKind::Impl,
            "function_item" | "function_signature_item" => RustKind::Function,
            "const_item" => RustKind::Constant,
            "static_item" => RustKind::Static,
            "struct_item" => RustKind::Struct,
            "union_item" => RustKind::Union,
            "enum_item" => RustKind::Enum,
            "trait_item" => RustKind::Trait,
            "type_item" | "associated_type" => RustKind::Alias,
            "field_declaration" => RustKind::Field,
            "enum_variant" => RustKind::Variant,
            _ => return,
        };
        let written = |node| WrittenType::read(source, node);
        let parameters = field_parts(node, "parameters").into_iter();
        let parameters = Vec::from_iter(parameters.filter(|it| it.kind() != "attribute_item"));
        self.generics = RustGenerics::read(source, node);
        self.output = field("return_type").or(field("type")).map(written);
        self.inputs = parameters.iter().copied().chain(field("trait")).map(written).collect();
        let words = children(node).into_iter().flat_map(|it| match it.kind() {
            "function_modifiers" => children(it),
            _ => vec![it],
        });
        let is_mark = |it: &&str| ["unsafe", "async", "const", "mut", "!"].contains(it);
        self.marks.extend(words.map(|it| source.text(it)).filter(is_mark).map(str::to_owned));
        if parameters.first().is_some_and(|it| children(*it).iter().any(|it| it.kind() == "self")) {
            self.marks.push("self".to_owned());
        }
        if let Some(body) = field("body") {
            self.marks.extend(source.text(body).get(..1).map(str::to_owned));
            let is_open = matches!(self.kind, RustKind::Enum | RustKind::Variant | RustKind::Trait);
            let implied = if is_open { RustReach::Public } else { RustReach::Private };
            if self.kind != RustKind::Function {
                self.read_members(source, body, implied, depth);
            }
        } else if field("value").is_some() || node.kind() == "type_item" {
            self.marks.push("=".to_owned());
        }
        items.push(self);
    }

    fn read_import(
        &self,
        source: &ApiSource<'_>,
        node: Node<'_>,
        prefix: &[String],
        items: &mut Vec<Self>,
    ) {
        let own = match node.kind() {
            "use_list" => "",
            "scoped_use_list" | "use_as_clause" => source.field(node, "path"),
            _ => source.text(node).trim_end_matches('*'),
        };
        let mut path = [prefix, &segments(own)].concat();
        if node.kind().ends_with("use_list") {
            let list = parts(node.child_by_field_name("list").unwrap_or(node));
            return list.into_iter().for_each(|it| self.read_import(source, it, &path, items));
        }
        if path.len() > 1 {
            path.pop_if(|last| last == "self");
        }
        let alias = node.child_by_field_name("alias").map(|it| source.text(it).to_owned());
        let name = alias.or(path.last().cloned()).unwrap_or_default();
        let kind = if node.kind() == "use_wildcard" { RustKind::Glob } else { RustKind::Import };
        items.push(Self { kind, name, path, reach: self.reach, ..Self::default() });
    }

    /// Many macros only wrap items, to put them under a `cfg`. Those items are read.
    fn read_macro_call(
        source: &ApiSource<'_>,
        node: Node<'_>,
        items: &mut Vec<Self>,
        depth: usize,
    ) {
        let tree = parts(node).pop().filter(|_| depth < MAX_MACRO_DEPTH);
        let blocks = match source.field(node, "macro").ends_with("cfg_if") {
            true => tree.map(parts).unwrap_or_default(),
            false => Vec::from_iter(tree),
        };
        let mut wrapped = Self::default();
        for block in blocks {
            let text = source.text(block).strip_prefix('{').and_then(|it| it.strip_suffix('}'));
            let inner = text.and_then(|text| ApiSource::parse(Language::Rust, text));
            if let Some(inner) = inner.filter(|it| it.errors().is_empty()) {
                wrapped.read_members(&inner, inner.root(), RustReach::Private, depth + 1);
            }
        }
        if wrapped.members.is_empty() {
            let name = source.text(node).split_whitespace().collect();
            items.push(Self { kind: RustKind::MacroCall, name, ..Self::default() });
        }
        items.append(&mut wrapped.members);
    }
}

/// What is between the brackets, without layout and comments.
fn attribute_text(source: &ApiSource<'_>, node: Node<'_>) -> String {
    let (mut text, mut nodes) = (String::new(), walk(parts(node).pop().unwrap_or(node)));
    while let Some(node) = nodes.next() {
        if node.kind().ends_with("comment") {
            nodes.skip_children();
        } else if node.child_count() == 0 {
            text += source.text(node);
        }
    }
    text
}
