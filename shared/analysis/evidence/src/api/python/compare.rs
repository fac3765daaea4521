//! Looks up each of the base's public Python names in the new code, and compares the two.

use std::collections::BTreeSet;

use hedgerow_formats::in_list;

use super::declarations::PyBinding;
use super::last_name;
use super::names::{PyDefinition, PyLineage, PyModules, PyTarget};
use crate::api::findings::{ApiFindings, ApiName, REMOVED, code, compare_variants};

/// Special methods that give a class an ability that `object` lacks.
const PROTOCOL_METHODS: &str = "call len iter next reversed contains getitem setitem delitem enter \
    exit aenter aexit aiter anext await int float index bytes fspath lt add sub mul truediv \
    floordiv mod pow matmul and or xor neg abs invert radd rsub rmul";

pub(super) fn compare_modules(
    old: &PyModules<'_>,
    new: &PyModules<'_>,
    findings: &mut ApiFindings,
) {
    let mut sides = PyComparison { old, new, findings };
    let is_public = |name: &str| !name.split('.').any(|part| part.starts_with('_'));
    for (module, before) in old.modules.iter().filter(|(name, _)| is_public(name)) {
        let (names, paths) = (old.public_names(module), vec![before.path.to_owned()]);
        let Some(after) = new.modules.get(module) else {
            let prefix = format!("{module}.");
            // Without its `__init__.py`, a folder is still a package.
            if new.modules.keys().any(|it| it.starts_with(&prefix)) {
                for symbol in names.iter().map(|name| format!("{prefix}{name}")) {
                    let name = ApiName { origin: symbol.clone(), symbol, paths: paths.clone() };
                    sides.findings.add(&name, REMOVED);
                }
            } else if !names.is_empty() {
                let name = ApiName { symbol: module.clone(), origin: module.clone(), paths };
                sides.findings.add(&name, REMOVED);
            }
            continue;
        };
        for name in names {
            let (symbol, was) = (format!("{module}.{name}"), old.lookup(module, name));
            let mut place = ApiName { origin: symbol.clone(), symbol, paths: paths.clone() };
            if let Some(PyTarget::Defined(was)) = &was {
                place.origin.clone_from(&was.origin);
                place.paths.insert(0, was.path.to_owned());
            }
            let [was_listed, is_listed] =
                [before, after].map(|it| it.outline.all.as_ref().map(|all| all.contains(name)));
            let is_unlisted = was_listed == Some(true)
                && is_listed == Some(false)
                && !after.outline.is_all_partial;
            match (was, new.lookup(module, name)) {
                (was, None) if was.is_some() || is_unlisted => sides.findings.add(&place, REMOVED),
                _ if is_unlisted => sides.findings.add(&place, "is no longer in `__all__`"),
                (Some(PyTarget::Defined(was)), Some(PyTarget::Defined(is))) => {
                    sides.compare(place, &was, &is, 0);
                }
                _ => {}
            }
        }
    }
}

struct PyComparison<'s, 'a> {
    old: &'s PyModules<'a>,
    new: &'s PyModules<'a>,
    findings: &'s mut ApiFindings,
}

impl<'a> PyComparison<'_, 'a> {
    /// `depth` counts the classes around the name.
    fn compare(
        &mut self,
        mut name: ApiName,
        old: &PyDefinition<'a>,
        new: &PyDefinition<'a>,
        depth: usize,
    ) {
        use PyBinding::{Class, Function, Property};
        name.paths.insert(0, new.path.to_owned());
        let what = match (old.binding, new.binding) {
            (Function(before), Function(after)) => {
                let sides = [(self.old, old, before), (self.new, new, after)];
                let [before, after] = sides.map(|(modules, definition, signatures)| {
                    let all = signatures.iter().cloned();
                    let all = all.map(|it| if depth > 0 { it.bound() } else { it });
                    Vec::from_iter(all.map(|it| modules.with_values(&definition.module, it)))
                });
                let breaks = compare_variants(&before, &after, |old, new| old.breaks(new));
                return self.findings.add_all(&name, breaks);
            }
            // A nested class may inherit from the class around it, so there has to be a limit.
            (Class(_), Class(_)) if depth < 3 => {
                return self.compare_classes(&name, old, new, depth);
            }
            (Class(_), Function(_)) => "is no longer a class",
            (Function(_), Property { .. }) => "is now a property",
            (Property { .. }, Function(_)) => "is now a method",
            (Property { is_writable: true }, Property { is_writable: false }) => "is now read-only",
            _ => return,
        };
        self.findings.add(&name, what);
    }

    fn compare_classes(
        &mut self,
        class: &ApiName,
        old: &PyDefinition<'a>,
        new: &PyDefinition<'a>,
        depth: usize,
    ) {
        let (old, new) = (self.old.lineage(old), self.new.lineage(new));
        let place = |member: &str| {
            let (symbol, found) = (format!("{}.{member}", class.symbol), old.member(member));
            let path = found.iter().map(|it| it.path.to_owned());
            let paths = path.chain(class.paths.iter().cloned()).collect();
            let origin = found.map_or_else(|| format!("{}.{member}", class.origin), |it| it.origin);
            ApiName { symbol, origin, paths }
        };
        let (before, after) = (self.old.constructors(&old), self.new.constructors(&new));
        let breaks = compare_variants(&before, &after, |old, new| old.breaks(new));
        self.findings.add_all(&place("__init__"), breaks);
        let lost = lost_bases(&old, &new);
        for base in &lost {
            let heir =
                old.classes.iter().find(|it| it.1.bases.iter().any(|it| last_name(it) == base));
            let origin = heir.map_or(&class.origin, |it| &it.0.origin).clone();
            self.findings.add(
                &ApiName { origin, ..class.clone() },
                format!("no longer inherits from {}", code(base)),
            );
        }
        let owners = old.classes.iter().filter(|it| !lost.contains(last_name(&it.0.origin)));
        let members = owners.flat_map(|(_, class)| {
            class.scope.names.keys().filter(|name| !class.scope.internal.contains(*name))
        });
        for member in BTreeSet::from_iter(members) {
            let Some(was) = old.member(member) else { continue };
            let special = member.strip_prefix("__").and_then(|it| it.strip_suffix("__"));
            if member.starts_with('_') && !special.is_some_and(|it| in_list(PROTOCOL_METHODS, it)) {
                continue;
            }
            let is_inherited = !new.outside.is_empty()
                && matches!(was.binding, PyBinding::Function(it) if it.iter().any(|it| it.is_override));
            match new.member(member) {
                None if is_inherited => {}
                None => self.findings.add(&place(member), REMOVED),
                // Python itself calls the other special methods, by position.
                Some(_) if special.is_some_and(|it| it != "call") => {}
                Some(is) => self.compare(place(member), &was, &is, depth + 1),
            }
        }
    }
}

/// The public bases that `isinstance` and `except` no longer match.
fn lost_bases(old: &PyLineage<'_>, new: &PyLineage<'_>) -> BTreeSet<String> {
    let [before, after] = [old, new].map(|lineage| {
        let own = lineage.classes.iter().skip(1).map(|it| last_name(&it.0.origin).to_owned());
        BTreeSet::from_iter(own.chain(lineage.outside.iter().cloned()))
    });
    // A base whose source was not read may itself inherit from the old one.
    let may_inherit = |base: &str| {
        let mut added = new.outside.difference(&old.outside);
        let is_specific_error =
            base.ends_with("Error") && !in_list("IOError EnvironmentError", base);
        added.any(|it| !is_specific_error || !it.ends_with("Error") && it != "Exception")
    };
    let lost = before.difference(&after).filter(|it| !it.starts_with('_') && !may_inherit(it));
    lost.cloned().collect()
}
