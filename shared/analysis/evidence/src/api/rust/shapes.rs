//! Writes an item's types in one form, whatever its imports, aliases and generics are called, and
//! says what a new form breaks.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use super::declarations::{RustItem, RustKind};
use super::scopes::{RustCrate, RustTarget};
use super::types::{RustType, STATIC, WrittenType};
use crate::api::findings::code;

/// An alias may name itself, or double in size at each step.
const MAX_EXPANSIONS: usize = 50;
/// Borrowed types, and the wider ones to which a caller's argument coerces.
const COERCIONS: [(&str, &str); 4] =
    [("& String", "& str"), ("& PathBuf", "& Path"), ("& OsString", "& OsStr"), ("& mut ", "& ")];

/// The place where a type is written.
#[derive(Clone)]
pub(super) struct TypeScope<'s, 'a> {
    library: &'s RustCrate<'a>,
    module: usize,
    /// What `Self` and the generic parameters stand for.
    names: BTreeMap<String, String>,
    /// Those of the enclosing item, with their text.
    bounds: BTreeMap<String, String>,
    /// The crate's own items that the types written so far have named.
    pub mentioned: RefCell<Vec<usize>>,
}

/// An item with its types resolved.
pub(super) struct RustShape<'a> {
    pub item: &'a RustItem,
    pub path: &'a str,
    output: String,
    inputs: Vec<String>,
    bounds: BTreeMap<String, String>,
    pub members: Vec<RustShape<'a>>,
}

impl<'s, 'a> TypeScope<'s, 'a> {
    /// The scope inside an item of a module.
    pub fn of(library: &'s RustCrate<'a>, id: usize) -> Self {
        let (module, item) = (library.items[id].module, library.items[id].item);
        let (names, bounds, mentioned) = Default::default();
        let mut scope = Self { library, module, names, bounds, mentioned };
        scope.add_parameters(item);
        let own = match (item.kind, &item.output) {
            (RustKind::Impl, Some(own)) => scope.write(&own.tree),
            (RustKind::Trait, _) => "Self".to_owned(),
            _ => {
                let parameters = item.generics.parameters.iter().map(|it| RustType::named(&it.0));
                scope.write(&RustType::Path(vec![item.name.clone()], parameters.collect()))
            }
        };
        scope.names.insert("Self".to_owned(), own);
        scope.add_bounds(item);
        scope.mentioned.take();
        scope
    }

    fn add_parameters(&mut self, item: &RustItem) {
        for (name, _) in &item.generics.parameters {
            self.names.insert(name.clone(), format!("${}", self.names.len()));
        }
    }

    fn add_bounds(&mut self, item: &RustItem) {
        for (left, bound) in &item.generics.bounds {
            let key = format!("{}: {}", self.write(&left.tree), self.write(&bound.tree));
            self.bounds.insert(key, format!("{}: {}", left.text, bound.text));
        }
    }

    /// The shape of the item whose scope this is.
    pub fn shape(&self, item: &'a RustItem) -> RustShape<'a> {
        let members = item.members.iter().map(|member| {
            let mut scope = self.clone();
            // A bound on a type or a trait is reported there, and not for each member.
            scope.bounds.retain(|_, _| item.kind == RustKind::Impl);
            scope.add_parameters(member);
            scope.add_bounds(member);
            scope.shape(member)
        });
        RustShape {
            item,
            path: self.library.modules[self.module].path,
            output: item.output.as_ref().map_or("( )".to_owned(), |it| self.write(&it.tree)),
            inputs: item.inputs.iter().map(|it| self.write(&it.tree)).collect(),
            bounds: self.bounds.clone(),
            members: members.collect(),
        }
    }

    pub fn write(&self, tree: &RustType) -> String {
        self.expand(tree, (self.module, &self.names), &Cell::new(0))
    }

    fn expand(
        &self,
        tree: &RustType,
        (module, names): (usize, &BTreeMap<String, String>),
        expansions: &Cell<usize>,
    ) -> String {
        let all = |trees: &[RustType]| {
            let texts = trees.iter().map(|it| self.expand(it, (module, names), expansions));
            Vec::from_iter(texts.filter(|it| !it.is_empty()))
        };
        let (path, arguments) = match tree {
            RustType::Word(word) => return word.clone(),
            RustType::Group(parts) => return all(parts).join(" "),
            RustType::Path(path, arguments) => (path, arguments),
        };
        let known = path.first().and_then(|first| names.get(first));
        let name = match known.ok_or_else(|| self.library.resolve_type(module, path)) {
            Ok(known) => [std::slice::from_ref(known), &path[1..]].concat().join("::"),
            Err(RustTarget::Item(id)) => {
                let (home, item) = (self.library.items[id].module, self.library.items[id].item);
                let is_alias = item.kind == RustKind::Alias && expansions.get() < MAX_EXPANSIONS;
                if let Some(target) = item.output.as_ref().filter(|_| is_alias) {
                    expansions.set(expansions.get() + 1);
                    let (mut given, mut inner) = (all(arguments).into_iter(), BTreeMap::new());
                    for (name, default) in &item.generics.parameters {
                        let default = default.iter();
                        let mut default =
                            default.map(|it| self.expand(it, (home, &inner), expansions));
                        let value = given.next().or_else(|| default.next()).unwrap_or_default();
                        inner.insert(name.clone(), hedgerow_formats::shorten(&value, 2000));
                    }
                    return self.expand(&target.tree, (home, &inner), expansions);
                }
                self.mentioned.borrow_mut().push(id);
                self.library.old_names.get(&id).unwrap_or(&item.name).clone()
            }
            Err(RustTarget::Outside(path)) => outside_name(&path),
            Err(RustTarget::Module(_)) => outside_name(path),
        };
        match all(arguments).join(", ") {
            arguments if arguments.is_empty() => name,
            arguments => format!("{name}<{arguments}>"),
        }
    }
}

/// Another crate's item has many paths, so only its name counts, unless many modules use that name.
fn outside_name(path: &[String]) -> String {
    match path {
        [.., module, name]
            if ["Error", "Result", "Write"].contains(&&**name) && module != "result" =>
        {
            format!("{module}::{name}")
        }
        _ => path.last().cloned().unwrap_or_default(),
    }
}

impl RustShape<'_> {
    /// A clause for each way in which `new` breaks a use of the item itself. In a trait, an
    /// implementation has to match exactly, so a wider signature breaks it too.
    pub fn breaks(&self, new: &Self, is_in_trait: bool) -> Vec<String> {
        let (was, is, mut found) = (self.item, new.item, Vec::new());
        let is_constant = |kind| matches!(kind, RustKind::Constant | RustKind::Static);
        if was.kind != is.kind && !(is_constant(was.kind) && is_constant(is.kind)) {
            return vec![format!("is no longer {}", kind_name(was.kind))];
        }
        for (mark, is_gain_harmful, is_loss_harmful) in [
            ("unsafe", true, is_in_trait || was.kind == RustKind::Trait),
            ("async", true, true),
            ("const", false, true),
            ("mut", true, true),
            ("non_exhaustive", was.is_exhaustive(), false),
        ] {
            match (was.has(mark), is.has(mark)) {
                (false, true) if is_gain_harmful => found.push(format!("is now `{mark}`")),
                (true, false) if is_loss_harmful => found.push(format!("is no longer `{mark}`")),
                _ => {}
            }
        }
        if was.has("self") && !is.has("self") {
            found.push("no longer takes `self`".to_owned());
        } else if self.inputs.len() != new.inputs.len() {
            let list = |item: &RustItem| {
                code(&format!(
                    "({})",
                    Vec::from_iter(item.inputs.iter().map(|it| &*it.text)).join(", ")
                ))
            };
            found.push(format!("now takes {}, not {}", list(is), list(was)));
        } else {
            for (at, (old, next)) in self.inputs.iter().zip(&new.inputs).enumerate() {
                if old != next && (is_in_trait || !is_wider(old, next)) {
                    let texts = contrast((is.inputs.get(at), next), (was.inputs.get(at), old));
                    found.push(format!("now takes {texts}"));
                }
            }
        }
        let is_same_output = self.output == new.output
            || self.output == without_static(&new.output)
            || is_constant(was.kind) && without_static(&self.output) == new.output
            || was.kind == RustKind::Alias && was.output.is_none();
        if !is_same_output {
            let verb = if was.kind == RustKind::Function { "returns" } else { "has the type" };
            let texts =
                contrast((is.output.as_ref(), &new.output), (was.output.as_ref(), &self.output));
            found.push(format!("now {verb} {texts}"));
        }
        let (before, after) = (&was.generics.parameters, &is.generics.parameters);
        if after.len() < before.len() || after[before.len()..].iter().any(|it| it.1.is_none()) {
            found.push(format!("now has {}, not {}", generics_count(after.len()), before.len()));
        } else {
            // `?Sized` lifts a bound.
            let added = new
                .bounds
                .iter()
                .filter(|it| !it.0.contains('?') && !self.bounds.contains_key(it.0));
            let added = added.filter(|(_, text)| {
                !after[before.len()..].iter().any(|it| text.starts_with(&format!("{}:", it.0)))
            });
            found.extend(added.map(|(_, text)| format!("has a new bound {}", code(text))));
            let lost = self.bounds.iter().filter(|(key, _)| {
                let is_promise = key.starts_with("Self:") && was.kind != RustKind::Function;
                (key.contains('?') || is_promise) && !new.bounds.contains_key(*key)
            });
            found.extend(lost.map(|(_, text)| format!("no longer has the bound {}", code(text))));
        }
        found
    }
}

fn generics_count(count: usize) -> String {
    hedgerow_domain::plural(count, "generic parameter")
}

/// Whether a parameter of the type `new` accepts every argument that `old` did.
fn is_wider(old: &str, new: &str) -> bool {
    let old = without_static(old);
    let element = old.split_once("Vec<").filter(|it| it.0 == "& " || it.0 == "& mut ");
    let slice =
        element.and_then(|(start, it)| Some(format!("{start}[ {} ]", it.strip_suffix('>')?)));
    let mut coerced =
        COERCIONS.iter().filter_map(|(from, to)| Some(format!("{to}{}", old.strip_prefix(from)?)));
    old == new || slice.is_some_and(|it| it == new) || coerced.any(|it| it == new)
}

fn without_static(text: &str) -> String {
    text.replace(&format!("& {STATIC}"), "&")
        .replace(&format!("<{STATIC}>"), "")
        .replace(&format!("<{STATIC}, "), "<")
}

/// The two types as they are written, or as they resolve if they are written alike.
fn contrast(new: (Option<&WrittenType>, &str), old: (Option<&WrittenType>, &str)) -> String {
    let [is, was] = [new.0, old.0].map(|it| it.map_or("()", |it| &it.text));
    let (is, was) = if is == was { (new.1, old.1) } else { (is, was) };
    format!("{}, not {}", code(is), code(was))
}

fn kind_name(kind: RustKind) -> String {
    let name = format!("{kind:?}").to_lowercase();
    format!("{} {name}", if name.starts_with(['a', 'e']) { "an" } else { "a" })
}
