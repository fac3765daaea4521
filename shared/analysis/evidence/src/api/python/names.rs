//! Follows Python's imports, aliases and base classes to the definition that a name stands for.

use std::collections::{BTreeMap, BTreeSet};

use hedgerow_formats::in_list;

use super::declarations::{PyBinding, PyClass, PyScope};
use super::signatures::{PyParameter, PySignature};
use super::{is_identifier, last_name};

/// The names that one search may visit, and the classes that one class may inherit from.
const MAX_STEPS: usize = 300;
/// Base classes that add no constructor and no method that users call.
const EMPTY_BASES: &str = "object Generic Protocol ABC";

pub(super) struct PyModule<'a> {
    pub path: &'a str,
    pub outline: &'a PyScope,
    pub is_package: bool,
}

/// The modules that are imported from one folder, on one side of the change.
pub(super) struct PyModules<'a> {
    pub root: &'a str,
    pub modules: BTreeMap<String, PyModule<'a>>,
}

/// What a name stands for.
#[derive(Clone)]
pub(super) enum PyTarget<'a> {
    Defined(PyDefinition<'a>),
    /// A module, or something from outside the files that were read, by its full name.
    Named(String),
}

#[derive(Clone)]
pub(super) struct PyDefinition<'a> {
    pub module: String,
    pub origin: String,
    pub path: &'a str,
    pub binding: &'a PyBinding,
}

/// A class and its bases, nearest first.
#[derive(Default)]
pub(super) struct PyLineage<'a> {
    pub classes: Vec<(PyDefinition<'a>, &'a PyClass)>,
    /// The last names of the bases whose source was not read.
    pub outside: BTreeSet<String>,
}

type Visited = BTreeSet<(String, String)>;

impl<'a> PyModules<'a> {
    /// The names that a module offers to users.
    pub fn public_names(&self, name: &str) -> BTreeSet<&'a str> {
        let (mut found, mut seen) = (BTreeSet::new(), BTreeSet::new());
        let mut queue = vec![name.to_owned()];
        while let Some(name) = queue.pop() {
            let Some(module) = self.modules.get(&name).filter(|_| seen.insert(name.clone())) else {
                continue;
            };
            let scope = module.outline;
            found.extend(scope.all.iter().flatten().map(String::as_str));
            if scope.all.is_some() && !scope.is_all_partial {
                continue;
            }
            let is_own =
                |from: &str| self.absolute(&name, from).split('.').next() == name.split('.').next();
            let offered = scope.names.iter().filter(|(name, binding)| match binding {
                _ if name.starts_with('_') => *name == "__version__" && module.is_package,
                PyBinding::Import { module: from, name, is_explicit } => {
                    *is_explicit || module.is_package && name.is_some() && is_own(from)
                }
                _ => !scope.internal.contains(*name),
            });
            found.extend(offered.map(|(name, _)| name.as_str()));
            let stars = scope.stars.iter().map(|from| self.absolute(&name, from));
            queue.extend(stars.filter(|from| module.is_package || from.contains("._")));
        }
        found
    }

    pub fn lookup(&self, module: &str, name: &str) -> Option<PyTarget<'a>> {
        self.attribute(module, name, &mut Visited::new())
    }

    fn attribute(&self, module: &str, name: &str, seen: &mut Visited) -> Option<PyTarget<'a>> {
        let full = format!("{module}.{name}");
        let Some(found) = self.modules.get(module) else { return Some(PyTarget::Named(full)) };
        let is_first = seen.len() < MAX_STEPS && seen.insert((module.into(), name.into()));
        let scope = found.outline;
        let bound = scope.names.get(name).filter(|_| is_first).and_then(|binding| {
            let alias = match binding {
                PyBinding::Import { module: from, name, .. } => {
                    let from = self.absolute(module, from);
                    let Some(name) = name else { return Some(PyTarget::Named(from)) };
                    return self.attribute(&from, name, seen);
                }
                PyBinding::Value(text) => self.dotted(module, text, seen),
                _ => None,
            };
            let (module, origin, path) = (module.to_owned(), full.clone(), found.path);
            alias.or(Some(PyTarget::Defined(PyDefinition { module, origin, path, binding })))
        });
        let starred = || {
            scope.stars.iter().rev().filter(|_| is_first).find_map(|from| {
                let from = self.absolute(module, from);
                let source = self.modules.get(&from)?.outline;
                let is_exported = match &source.all {
                    Some(all) if !source.is_all_partial => all.contains(name),
                    _ => !name.starts_with('_'),
                };
                is_exported.then(|| self.attribute(&from, name, seen))?
            })
        };
        let is_named = self.modules.contains_key(&full) || scope.lazy.contains(name);
        bound.or_else(starred).or(is_named.then_some(PyTarget::Named(full)))
    }

    /// What an expression such as `base.Shape` stands for in a module.
    fn dotted(&self, module: &str, text: &str, seen: &mut Visited) -> Option<PyTarget<'a>> {
        let mut names = text.split('.');
        names.clone().all(is_identifier).then_some(())?;
        let first = self.attribute(module, names.next()?, seen)?;
        names.try_fold(first, |target, name| match target {
            PyTarget::Named(module) => self.attribute(&module, name, seen),
            PyTarget::Defined(_) => None,
        })
    }

    /// The full name of the module that `module` imports as `from`.
    fn absolute(&self, module: &str, from: &str) -> String {
        let rest = from.trim_start_matches('.');
        if rest == from {
            // A namespace package has no `__init__.py`, so it looks like a part of the root.
            let is_namespace = |at: &usize| {
                format!("/{}", self.root).ends_with(&format!("/{}", from[..*at].replace('.', "/")))
            };
            let end = from.match_indices('.').map(|(at, _)| at).find(is_namespace);
            let end = end.filter(|_| !self.modules.contains_key(from));
            return end.map_or(from, |at| &from[at + 1..]).to_owned();
        }
        let is_package = self.modules.get(module).is_some_and(|it| it.is_package);
        let mut names = Vec::from_iter(module.split('.'));
        let up = from.len() - rest.len() - usize::from(is_package);
        names.truncate(names.len().saturating_sub(up));
        names.extend(Some(rest).filter(|it| !it.is_empty()));
        names.join(".")
    }

    pub fn lineage(&self, class: &PyDefinition<'a>) -> PyLineage<'a> {
        let (mut lineage, mut stack) = (PyLineage::default(), vec![class.clone()]);
        for _ in 0..MAX_STEPS {
            let Some(next) = stack.pop() else { break };
            let PyBinding::Class(class) = next.binding else {
                lineage.outside.insert(last_name(&next.origin).to_owned());
                continue;
            };
            for base in class.bases.iter().rev() {
                let name = match self.dotted(&next.module, base, &mut Visited::new()) {
                    Some(PyTarget::Defined(base)) if base.origin != next.origin => {
                        stack.push(base);
                        continue;
                    }
                    Some(PyTarget::Named(name)) => name,
                    _ => base.clone(),
                };
                let name = Some(last_name(&name)).filter(|it| !in_list(EMPTY_BASES, it));
                lineage.outside.extend(name.map(str::to_owned));
            }
            // A base that two classes share comes after both.
            lineage.classes.retain(|(known, _)| known.origin != next.origin);
            lineage.classes.push((next, class));
        }
        lineage
    }

    /// Replaces each default that names a constant by its value, so that naming one is no change.
    pub fn with_values(&self, module: &str, mut signature: PySignature) -> PySignature {
        for default in signature.parameters.iter_mut().filter_map(|it| it.default.as_mut()) {
            match self.dotted(module, default, &mut Visited::new()) {
                Some(PyTarget::Named(name)) => *default = name,
                Some(PyTarget::Defined(found)) => match found.binding {
                    PyBinding::Value(text) if !text.is_empty() => default.clone_from(text),
                    _ => *default = last_name(&found.origin).to_owned(),
                },
                None => {}
            }
        }
        signature
    }

    /// How a class is called. Empty if code that was not read decides that.
    pub fn constructors(&self, lineage: &PyLineage<'a>) -> Vec<PySignature> {
        for (at, (owner, class)) in lineage.classes.iter().enumerate() {
            let own = ["__init__", "__new__"].iter().find_map(|it| class.scope.names.get(*it));
            if let Some(PyBinding::Function(signatures)) = own {
                let bound = signatures.iter().map(|it| it.clone().bound());
                return bound.map(|it| self.with_values(&owner.module, it)).collect();
            } else if class.is_dataclass {
                let mut parameters = Vec::<PyParameter>::new();
                let dataclasses = lineage.classes[at..].iter().rev().filter(|it| it.1.is_dataclass);
                for field in dataclasses.flat_map(|(_, class)| &class.scope.fields) {
                    match parameters.iter_mut().find(|it| it.name == field.name) {
                        Some(inherited) => inherited.clone_from(field),
                        None => parameters.push(field.clone()),
                    }
                }
                let signature = PySignature { parameters, ..PySignature::default() };
                return vec![self.with_values(&owner.module, signature)];
            } else if own.is_some() || class.is_decorated {
                return Vec::new();
            }
        }
        Vec::from_iter(lineage.outside.is_empty().then(PySignature::default))
    }
}

impl<'a> PyLineage<'a> {
    pub fn member(&self, name: &str) -> Option<PyDefinition<'a>> {
        self.classes.iter().find_map(|(owner, class)| {
            let names = &class.scope.names;
            let binding = match names.get(name)? {
                value @ PyBinding::Value(alias) => names.get(alias).unwrap_or(value),
                binding => binding,
            };
            let origin = format!("{}.{name}", owner.origin);
            Some(PyDefinition { origin, binding, ..owner.clone() })
        })
    }
}
