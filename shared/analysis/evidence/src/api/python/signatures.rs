//! Reads a Python function's signature, and says which calls a new signature breaks.

use hedgerow_formats::in_list;
use hedgerow_syntax::tree_sitter::Node;
use hedgerow_syntax::walk;

use super::last_name;
use crate::api::findings::code;
use crate::api::source::{ApiSource, children, field_parts, parts};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct PySignature {
    pub parameters: Vec<PyParameter>,
    pub is_async: bool,
    pub is_overload: bool,
    pub is_static: bool,
    pub is_class_method: bool,
    /// Whether it says, or shows by calling `super()`, that a base class has it too.
    pub is_override: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct PyParameter {
    /// With its stars, if it has any.
    pub name: String,
    passing: Passing,
    pub default: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Passing {
    Position,
    Either,
    Keyword,
    OtherPositions,
    OtherKeywords,
}

impl PyParameter {
    /// Adds the parameter that a dataclass makes of this assignment.
    pub fn read_field(source: &ApiSource<'_>, node: Node<'_>, fields: &mut Vec<Self>) {
        let (annotation, value) = (source.field(node, "type"), node.child_by_field_name("right"));
        let call = value.filter(|it| in_list("field ib", last_name(source.field(*it, "function"))));
        let option = |names| {
            let mut arguments = field_parts(call?, "arguments").into_iter();
            let found = arguments.find(|it| in_list(names, source.field(*it, "name")))?;
            Some(expression_text(source, found.child_by_field_name("value")?))
        };
        if annotation.is_empty()
            || annotation.contains("ClassVar")
            || option("init").is_some_and(|it| it == "False")
        {
            return;
        }
        let default = match call {
            Some(_) => option("default").or(option("default_factory factory").map(|it| it + "()")),
            None => value.map(|it| expression_text(source, it)),
        };
        let is_marker = last_name(annotation) == "KW_ONLY";
        let is_keyword = fields.iter().any(|it| it.name == "_")
            || is_marker
            || option("kw_only").is_some_and(|it| it == "True");
        fields.push(Self {
            name: source.field(node, "left").to_owned(),
            passing: if is_keyword { Passing::Keyword } else { Passing::Either },
            default: default.or(is_marker.then(String::new)),
        });
    }

    pub fn make_keyword_only(&mut self) {
        self.passing = Passing::Keyword;
    }

    fn has_position(&self) -> bool {
        matches!(self.passing, Passing::Position | Passing::Either)
    }
}

impl PySignature {
    pub fn read(source: &ApiSource<'_>, function: Node<'_>, decorators: &[&str]) -> Self {
        let (mut parameters, mut next) = (Vec::<PyParameter>::new(), Passing::Either);
        for node in field_parts(function, "parameters") {
            let typed = parts(node).first().copied().filter(|_| node.kind() == "typed_parameter");
            let name = source.text(node.child_by_field_name("name").or(typed).unwrap_or(node));
            let passing = match name {
                "/" => {
                    parameters.iter_mut().for_each(|it| it.passing = Passing::Position);
                    continue;
                }
                _ if name.starts_with("**") => Passing::OtherKeywords,
                _ if name.starts_with('*') => Passing::OtherPositions,
                _ if name.starts_with("__") && next == Passing::Either => Passing::Position,
                _ => next,
            };
            if passing == Passing::OtherPositions {
                next = Passing::Keyword;
            }
            let default = node.child_by_field_name("value").map(|it| expression_text(source, it));
            if name != "*" {
                parameters.push(PyParameter { name: name.to_owned(), passing, default });
            }
        }
        let inherited = format!(").{}(", source.field(function, "name"));
        let mut lines = source.field(function, "body").lines();
        Self {
            parameters,
            is_async: children(function).iter().any(|it| it.kind() == "async"),
            is_overload: decorators.contains(&"overload"),
            is_static: decorators.contains(&"staticmethod"),
            is_class_method: decorators.contains(&"classmethod"),
            is_override: decorators.contains(&"override")
                || lines.any(|line| line.contains("super(") && line.contains(&inherited)),
        }
    }

    /// The signature of a method as its callers see it, without `self`.
    pub fn bound(mut self) -> Self {
        if !self.is_static && self.parameters.first().is_some_and(PyParameter::has_position) {
            self.parameters.remove(0);
        }
        self
    }

    /// A clause for each way in which `new` breaks a call.
    pub fn breaks(&self, new: &Self) -> Vec<String> {
        let mut found = Vec::new();
        if self.is_async != new.is_async {
            found.push(if new.is_async { "is now async" } else { "is no longer async" }.to_owned());
        }
        if (self.is_static || self.is_class_method) && !new.is_static && !new.is_class_method {
            found.push("now needs an instance".to_owned());
        }
        let (old_order, new_order) = (self.positions(), new.positions());
        let mut unmatched = Vec::from_iter(&new.parameters);
        // One parameter that goes or moves shifts all the later ones. Only the first is named.
        let mut has_shifted = false;
        for old in &self.parameters {
            let (name, at) = (code(&old.name), old_order.iter().position(|it| *it == old));
            let in_place = at.and_then(|at| new_order.get(at).copied());
            let same_name = new.parameters.iter().find(|it| it.name == old.name);
            let renamed = in_place.filter(|it| self.parameters.iter().all(|o| o.name != it.name));
            let successor = match old.passing {
                Passing::OtherPositions | Passing::OtherKeywords => new.passed(old.passing),
                _ => same_name.or(renamed),
            };
            let Some(next) = successor else {
                let by_position =
                    in_place.is_none() && new.passed(Passing::OtherPositions).is_some();
                let by_keyword = new.passed(Passing::OtherKeywords).is_some();
                let is_harmless = match old.passing {
                    Passing::Position => by_position,
                    Passing::Either => by_position && by_keyword,
                    Passing::Keyword => by_keyword,
                    Passing::OtherPositions | Passing::OtherKeywords => false,
                };
                let is_private = old.name.starts_with('_') && old.default.is_some();
                if !is_harmless && !is_private {
                    has_shifted |= at.is_some();
                    found.push(format!("no longer has the parameter {name}"));
                }
                continue;
            };
            unmatched.retain(|it| *it != next);
            let has_moved = match old.passing {
                Passing::OtherPositions => new_order.len() > old_order.len(),
                _ => at.is_some() && in_place != Some(next),
            };
            if at.is_some() && next.passing == Passing::Keyword {
                has_shifted = true;
                found.push(format!("now takes {name} only by keyword"));
            } else if old.passing != Passing::Position && next.passing == Passing::Position {
                found.push(format!("now takes {name} only by position"));
            } else if old.passing == Passing::Either && next.name != old.name {
                // A leading underscore marks a parameter that is not passed by its name.
                let what = format!("has its parameter {name} renamed to {}", code(&next.name));
                found.extend((!old.name.starts_with('_')).then_some(what));
            } else if has_moved && !std::mem::replace(&mut has_shifted, true) {
                found.push(format!("takes {name} at another position"));
            }
            match (&old.default, &next.default) {
                (Some(_), None) => found.push(format!("now requires the parameter {name}")),
                (Some(from), Some(to)) if from != to => {
                    let (from, to) = (code(from), code(to));
                    found.push(format!("has the default of {name} changed from {from} to {to}"));
                }
                _ => {}
            }
        }
        let required = unmatched.iter().filter(|it| it.default.is_none() && !it.name.contains('*'));
        found.extend(required.map(|it| format!("has a new required parameter {}", code(&it.name))));
        found
    }

    fn positions(&self) -> Vec<&PyParameter> {
        self.parameters.iter().filter(|it| it.has_position()).collect()
    }

    fn passed(&self, passing: Passing) -> Option<&PyParameter> {
        self.parameters.iter().find(|it| it.passing == passing)
    }
}

/// An expression without what a formatter may change: layout, strings' quoting, last commas.
pub(super) fn expression_text(source: &ApiSource<'_>, mut node: Node<'_>) -> String {
    while let ("parenthesized_expression", [inner]) = (node.kind(), &parts(node)[..]) {
        node = *inner;
    }
    let (mut text, mut nodes) = (String::new(), walk(node));
    while let Some(node) = nodes.next() {
        let word = source.text(node);
        match node.kind() {
            "comment" | "line_continuation" => {}
            "string_start" | "string_end" => {
                text += &word.to_lowercase().replace(['"', '\'', 'u', 'r'], "");
                text.push('"');
            }
            "string_content" => {
                nodes.skip_children();
                text += &word.replace("\\\\", "\\").replace("\\'", "'").replace("\\\"", "\"");
            }
            "integer" | "float" => text += &word.to_lowercase().replace('_', ""),
            ")" | "]" | "}" => {
                text.truncate(text.trim_end_matches(',').len());
                text += word;
            }
            _ if node.child_count() > 0 => {}
            _ => {
                let is_letter = |it: char| it.is_alphanumeric() || it == '_';
                text.extend(
                    (text.ends_with(is_letter) && word.starts_with(is_letter)).then_some(' '),
                );
                text += word;
            }
        }
    }
    text
}
