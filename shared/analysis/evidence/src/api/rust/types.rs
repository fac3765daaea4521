//! Reads Rust's types and generics, without layout, parameters' names or named lifetimes.

use hedgerow_formats::single_spaced;
use hedgerow_syntax::tree_sitter::Node;

use crate::api::source::{ApiSource, children, field_parts, parts};

pub(super) const STATIC: &str = "'static";

#[derive(Clone, Debug, PartialEq)]
pub(super) enum RustType {
    /// A path to resolve, and its generic arguments.
    Path(Vec<String>, Vec<RustType>),
    Word(String),
    Group(Vec<RustType>),
}

/// A type, with its text for a message.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct WrittenType {
    pub text: String,
    pub tree: RustType,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct RustGenerics {
    /// Each type or constant, and its default.
    pub parameters: Vec<(String, Option<RustType>)>,
    /// Each type, and one of its bounds, whether that is inline or in a `where` clause.
    pub bounds: Vec<(WrittenType, WrittenType)>,
}

impl RustType {
    pub fn named(name: &str) -> Self {
        Self::Path(vec![name.to_owned()], Vec::new())
    }

    fn read(source: &ApiSource<'_>, node: Node<'_>) -> Self {
        let text = source.text(node);
        let field = |name| node.child_by_field_name(name).map(|it| Self::read(source, it));
        let nothing = Self::Group(Vec::new());
        match node.kind() {
            "type_identifier" | "identifier" | "scoped_type_identifier" | "scoped_identifier"
                if !text.contains('<') =>
            {
                Self::Path(segments(text), Vec::new())
            }
            "generic_type" => {
                let arguments = field_parts(node, "type_arguments").into_iter();
                let arguments = arguments.map(|it| Self::read(source, it));
                let arguments = arguments.filter(|it| *it != nothing).collect();
                Self::Path(segments(source.field(node, "type")), arguments)
            }
            "self" => Self::named("Self"),
            "self_parameter" if !text.starts_with('&') => Self::named("Self"),
            "parameter" | "higher_ranked_trait_bound" => field("type").unwrap_or(nothing),
            "lifetime" if text == STATIC => Self::Word(text.to_owned()),
            "lifetime" | "for_lifetimes" | "," | "+" | "dyn" => nothing,
            _ if node.child_count() == 0 => Self::Word(text.to_owned()),
            _ => Self::Group(children(node).into_iter().map(|it| Self::read(source, it)).collect()),
        }
    }
}

impl WrittenType {
    pub fn read(source: &ApiSource<'_>, node: Node<'_>) -> Self {
        let shown = node.child_by_field_name("type").filter(|_| node.kind() == "parameter");
        let text = single_spaced(source.text(shown.unwrap_or(node)));
        Self { text, tree: RustType::read(source, node) }
    }

    fn named(name: &str) -> Self {
        Self { text: name.to_owned(), tree: RustType::named(name) }
    }
}

impl RustGenerics {
    pub fn read(source: &ApiSource<'_>, item: Node<'_>) -> Self {
        let mut generics = Self::default();
        generics.add_bounds(source, WrittenType::named("Self"), item);
        for node in field_parts(item, "type_parameters") {
            if matches!(node.kind(), "type_parameter" | "const_parameter") {
                let name = source.field(node, "name");
                let default = node.child_by_field_name("default_type");
                let default = default.or(node.child_by_field_name("value"));
                let default = default.map(|it| RustType::read(source, it));
                generics.parameters.push((name.to_owned(), default));
                generics.add_bounds(source, WrittenType::named(name), node);
            }
        }
        for node in parts(item).into_iter().filter(|it| it.kind() == "where_clause").flat_map(parts)
        {
            if let Some(left) =
                node.child_by_field_name("left").filter(|it| it.kind() != "lifetime")
            {
                generics.add_bounds(source, WrittenType::read(source, left), node);
            }
        }
        generics
    }

    fn add_bounds(&mut self, source: &ApiSource<'_>, left: WrittenType, node: Node<'_>) {
        let bounds =
            field_parts(node, "bounds").into_iter().map(|it| WrittenType::read(source, it));
        let bounds = bounds.filter(|it| it.tree != RustType::Group(Vec::new()));
        self.bounds.extend(bounds.map(|bound| (left.clone(), bound)));
    }
}

pub(super) fn segments(path: &str) -> Vec<String> {
    path.split("::").map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned).collect()
}
