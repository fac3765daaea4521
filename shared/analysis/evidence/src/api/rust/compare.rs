//! Looks up each of a library's public paths in the new code, and compares the two items.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::declarations::{RustItem, RustKind, RustReach};
use super::scopes::{RustCrate, RustTarget};
use super::shapes::{RustShape, TypeScope};
use super::types::RustType;
use crate::api::findings::{ApiFindings, ApiName, REMOVED, code, compare_variants};

const NOT_PUBLIC: &str = "is no longer public";

/// A public name, with its definitions before and after. Each `cfg` may have its own.
struct ItemPair {
    name: ApiName,
    old: Vec<usize>,
    new: Vec<usize>,
}

pub(super) fn compare_crates<'a>(
    old: &RustCrate<'a>,
    mut new: RustCrate<'a>,
    findings: &mut ApiFindings,
) {
    let pairs = pair_names(old, &new, findings);
    let mut public = BTreeMap::new();
    for pair in &pairs {
        pair.old.iter().for_each(|id| _ = public.entry(*id).or_insert(pair));
        let old_name = &old.items[pair.old[0]].item.name;
        new.old_names.extend(pair.new.iter().map(|id| (*id, old_name.clone())));
    }
    let (old_impls, new_impls) = (RustImpls::of(old), RustImpls::of(&new));
    for ItemPair { name, old: before, new: after } in &pairs {
        let supertraits = old.items[before[0]].item.generics.bounds.iter();
        let is_sealed = supertraits.filter(|it| it.0.text == "Self").any(|(_, bound)| {
            let scope = TypeScope::of(old, before[0]);
            scope.write(&bound.tree);
            scope.mentioned.take().iter().any(|id| !public.contains_key(id))
        });
        let (was, is) = (old_impls.shapes(old, before), new_impls.shapes(&new, after));
        compare_shapes(
            name,
            &Vec::from_iter(&was),
            &Vec::from_iter(&is),
            (false, is_sealed),
            findings,
        );
    }
    for (key, was) in &old_impls.traits {
        let owners = Option::<Vec<_>>::from_iter(was.mentioned.iter().map(|id| public.get(id)));
        let owners = owners.filter(|all| all.iter().all(|pair| !pair.new.is_empty()));
        let Some(owner) = owners.as_ref().and_then(|all| all.first()) else { continue };
        let mut name = owner.name.clone();
        name.paths.insert(0, was.shape.path.to_owned());
        let Some(is) = new_impls.covering(key, &old_impls) else {
            findings.add(&name, hedged(&format!("no longer has {}", code(&was.text)), old, &new));
            continue;
        };
        for member in was.shape.members.iter().filter(|it| it.item.kind == RustKind::Alias) {
            let next = is.shape.members.iter().filter(|it| it.item.name == member.item.name);
            let breaks = next.flat_map(|it| member.breaks(it, false)).collect();
            findings.add_all(&member_name(&name, member), breaks);
        }
    }
}

/// Walks the public modules of both sides together, and reports the names that are gone.
fn pair_names(
    old: &RustCrate<'_>,
    new: &RustCrate<'_>,
    findings: &mut ApiFindings,
) -> Vec<ItemPair> {
    let (mut pairs, mut seen) = (Vec::new(), BTreeSet::from([(0, vec![0])]));
    let mut queue = VecDeque::from([(old.modules[0].name.clone(), 0, vec![0])]);
    while let Some((prefix, module, successors)) = queue.pop_front() {
        for name in old.modules[module].names.keys().filter(|name| **name != "_") {
            let public = old.lookup(module, name).filter(|it| it.reach == RustReach::Public);
            let mut public = Vec::from_iter(public.map(|it| &it.target));
            while let Some(&first) = public.first() {
                let namespace = old.namespace(first);
                let group = public.extract_if(.., |it| old.namespace(it) == namespace);
                let group = BTreeSet::from_iter(group);
                let place = place_of(old, first, module, format!("{prefix}::{name}"));
                let now = successors.iter().flat_map(|it| new.lookup(*it, name)).filter(|it| {
                    new.namespace(&it.target).zip(namespace).is_none_or(|(is, was)| is == was)
                });
                let (now, private): (Vec<_>, Vec<_>) =
                    now.partition(|it| it.reach == RustReach::Public);
                if now.is_empty() {
                    let what = if private.is_empty() {
                        hedged(REMOVED, old, new)
                    } else {
                        NOT_PUBLIC.into()
                    };
                    findings.add(&place, what);
                }
                let now = BTreeSet::from_iter(now.iter().map(|it| &it.target));
                let ((old_modules, old_items), (modules, mut items)) = (ids(&group), ids(&now));
                for inner in old_modules.into_iter().filter(|_| !modules.is_empty()) {
                    if seen.insert((inner, modules.clone())) {
                        queue.push_back((place.symbol.clone(), inner, modules.clone()));
                    }
                }
                let Some(was) = old_items.first().map(|id| old.items[*id].item) else { continue };
                if was.kind != RustKind::Alias {
                    items = items.into_iter().filter_map(|id| behind_alias(new, id)).collect();
                }
                pairs.push(ItemPair { name: place, old: old_items, new: items });
            }
        }
    }
    pairs
}

/// The modules and the items among some targets.
fn ids(targets: &BTreeSet<&RustTarget>) -> (Vec<usize>, Vec<usize>) {
    let (mut modules, mut items) = (Vec::new(), Vec::new());
    for target in targets {
        match target {
            RustTarget::Module(id) => modules.push(*id),
            RustTarget::Item(id) => items.push(*id),
            RustTarget::Outside(_) => {}
        }
    }
    (modules, items)
}

fn place_of(
    library: &RustCrate<'_>,
    target: &RustTarget,
    exporter: usize,
    symbol: String,
) -> ApiName {
    let (origin, home) = match *target {
        RustTarget::Module(id) => (library.modules[id].name.clone(), exporter),
        RustTarget::Item(id) => {
            let (home, item) = (library.items[id].module, library.items[id].item);
            (format!("{}::{}", library.modules[home].name, item.name), home)
        }
        RustTarget::Outside(_) => (symbol.clone(), exporter),
    };
    let paths = [home, exporter].map(|it| library.modules[it].path.to_owned()).into();
    ApiName { symbol, origin, paths }
}

/// The type that an alias names, or the item itself. `None` for another crate's type.
fn behind_alias(library: &RustCrate<'_>, id: usize) -> Option<usize> {
    let item = library.items[id].item;
    match item.output.as_ref().filter(|_| item.kind == RustKind::Alias) {
        Some(target) => own_type(library, id, &target.tree),
        None => Some(id),
    }
}

/// The crate's own type that `tree`, written in the item `id`, is an instance of.
fn own_type(library: &RustCrate<'_>, id: usize, tree: &RustType) -> Option<usize> {
    let scope = TypeScope::of(library, id);
    let text = scope.write(tree);
    let name = |id| library.old_names.get(id).unwrap_or(&library.items[*id].item.name);
    let mentioned = scope.mentioned.take();
    mentioned.iter().find(|id| text.split('<').next() == Some(name(id))).copied()
}

fn hedged(what: &str, old: &RustCrate<'_>, new: &RustCrate<'_>) -> String {
    match new.unread.is_subset(&old.unread) {
        true => what.to_owned(),
        false => format!("{what}, unless a new macro call or glob import provides it"),
    }
}

fn member_name(owner: &ApiName, member: &RustShape<'_>) -> ApiName {
    let [symbol, origin] =
        [&owner.symbol, &owner.origin].map(|it| format!("{it}::{}", member.item.name));
    ApiName { symbol, origin, paths: [&[member.path.to_owned()], &owner.paths[..]].concat() }
}

/// A trait is sealed if users cannot implement it.
fn compare_shapes(
    name: &ApiName,
    old: &[&RustShape<'_>],
    new: &[&RustShape<'_>],
    (is_in_trait, is_sealed): (bool, bool),
    findings: &mut ApiFindings,
) {
    let (Some(was), Some(is)) = (old.first(), new.first()) else { return };
    let is_open_trait = was.item.kind == RustKind::Trait && !is_sealed;
    let breaks = compare_variants(old, new, |old, new| {
        [old.breaks(new, is_in_trait), additions(old.item, new.item, is_open_trait)].concat()
    });
    findings.add_all(name, breaks);
    if was.item.kind != is.item.kind {
        return;
    }
    let [before, after] = [old, new].map(|shapes| {
        let mut members = BTreeMap::<_, Vec<_>>::new();
        for member in shapes.iter().flat_map(|it| &it.members) {
            let key = (
                member.item.kind,
                member.item.name.clone(),
                member.item.reach == RustReach::Public,
            );
            members.entry(key).or_default().push(member);
        }
        members
    });
    for (key, was) in before.iter().filter(|(key, _)| key.2 && key.0 != RustKind::MacroCall) {
        let name = member_name(name, was[0]);
        match after.get(key) {
            Some(is) => compare_shapes(&name, was, is, (is_open_trait, false), findings),
            None if after.contains_key(&(key.0, key.1.clone(), false)) => {
                findings.add(&name, NOT_PUBLIC)
            }
            None => findings.add(&name, REMOVED),
        }
    }
}

/// The new members that break a user's literal, `match` or implementation.
fn additions(old: &RustItem, new: &RustItem, is_open_trait: bool) -> Vec<String> {
    let is_required =
        |it: &RustItem| !it.has("{") && !it.has("=") && it.kind != RustKind::MacroCall;
    let known = |member: &RustItem| old.members.iter().find(|it| it.name == member.name);
    let members = new.members.iter().filter(|_| old.kind == new.kind);
    let mut found = Vec::from_iter(members.filter_map(|member| {
        let kind = match member.kind {
            RustKind::Field | RustKind::Variant
                if !old.is_exhaustive() || known(member).is_some() =>
            {
                return None;
            }
            RustKind::Field => "field",
            RustKind::Variant => "variant",
            _ if !is_open_trait
                || !is_required(member)
                || known(member).is_some_and(is_required) =>
            {
                return None;
            }
            RustKind::Function => "required method",
            _ => "required item",
        };
        Some(format!("has a new {kind} {}", code(&member.name)))
    }));
    let has_other_form = !old.has("{") && (new.has("{") || old.has("(") != new.has("("));
    if found.is_empty() && old.is_exhaustive() && old.members.is_empty() && has_other_form {
        found.push("is now written with other brackets".to_owned());
    }
    found
}

/// A library's `impl` blocks and derives.
#[derive(Default)]
struct RustImpls<'a> {
    /// The inherent blocks of each type.
    inherent: BTreeMap<usize, Vec<usize>>,
    /// By trait and type.
    traits: BTreeMap<(String, String), TraitImpl<'a>>,
}

struct TraitImpl<'a> {
    text: String,
    /// The crate's own items in its first line. It is public if they all are.
    mentioned: Vec<usize>,
    shape: RustShape<'a>,
}

impl<'a> RustImpls<'a> {
    fn of(library: &RustCrate<'a>) -> Self {
        let mut impls = Self::default();
        for (id, item) in library.items.iter().map(|it| it.item).enumerate() {
            if item.kind != RustKind::Impl && item.derives.is_empty()
                || item.has("hidden") && item.kind == RustKind::Impl
            {
                continue;
            }
            let scope = TypeScope::of(library, id);
            let own = scope.write(&RustType::named("Self"));
            let mut add = |name: &str, text: String, mentioned| {
                let found = TraitImpl { text, mentioned, shape: scope.shape(item) };
                impls.traits.insert(impl_key(name, &own), found);
            };
            for name in &item.derives {
                let names =
                    if name == "Error" { vec!["error::Error", "Display"] } else { vec![&**name] };
                for name in names {
                    add(name, format!("impl {name} for {}", item.name), vec![id]);
                }
            }
            match (&item.output, item.inputs.first()) {
                (Some(own), Some(implemented)) if !item.has("!") && implemented.text != "Drop" => {
                    scope.mentioned.take();
                    scope.write(&own.tree);
                    let name = scope.write(&implemented.tree);
                    let text = format!("impl {} for {}", implemented.text, own.text);
                    add(&name, text, scope.mentioned.take());
                }
                (Some(own), None) => {
                    let owner = own_type(library, id, &own.tree);
                    owner.inspect(|owner| impls.inherent.entry(*owner).or_default().push(id));
                }
                _ => {}
            }
        }
        impls
    }

    /// The same `impl`, or a new one that has generic parameters where this one had types.
    fn covering(&self, key: &(String, String), old: &Self) -> Option<&TraitImpl<'a>> {
        let covers = |new: &str, old: &str| {
            new == old || new.split_once('$').is_some_and(|(start, _)| old.starts_with(start))
        };
        let (name, own) = key;
        let with_default = format!("{name}<{own}>");
        self.traits.get(key).or_else(|| {
            let mut all = self
                .traits
                .iter()
                .filter(|(new, _)| covers(&new.1, own) && !old.traits.contains_key(new));
            all.find(|(new, _)| covers(&new.0, name) || covers(&new.0, &with_default))
                .map(|it| it.1)
        })
    }

    /// Each definition, with its inherent methods among its members.
    fn shapes(&self, library: &RustCrate<'a>, ids: &[usize]) -> Vec<RustShape<'a>> {
        let shape = |id: &usize| TypeScope::of(library, *id).shape(library.items[*id].item);
        Vec::from_iter(ids.iter().map(|id| {
            let (mut own, blocks) = (shape(id), self.inherent.get(id).into_iter().flatten());
            own.members.extend(blocks.flat_map(|block| shape(block).members));
            own
        }))
    }
}

/// One key for the forms that give a user the same ability.
fn impl_key(name: &str, own: &str) -> (String, String) {
    match name.strip_suffix('>').and_then(|it| it.split_once('<')) {
        Some(("Into", other)) => (format!("From<{own}>"), other.to_owned()),
        Some((name, other)) if other == own => (name.to_owned(), own.to_owned()),
        _ if name == "ToString" => ("Display".to_owned(), own.to_owned()),
        _ => (name.to_owned(), own.to_owned()),
    }
}
