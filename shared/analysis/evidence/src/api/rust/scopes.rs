//! Builds a library's tree of modules, and resolves its imports.

use std::collections::{BTreeMap, BTreeSet};

use super::declarations::{RustItem, RustKind, RustReach};
use crate::api::findings::code;
use crate::api::source::{SideOutlines, folder_of, joined};

/// Globs multiply names, and `path` attributes can repeat modules without end.
const MAX_BINDINGS: usize = 1_000_000;
const MAX_MODULES: usize = 5000;
const MAX_ROUNDS: usize = 50;
/// Of one name in one module. Imports that form a circle would add more without end.
const MAX_MEANINGS: usize = 32;

/// A library on one side of the change.
#[derive(Default)]
pub(super) struct RustCrate<'a> {
    /// The first is the root.
    pub modules: Vec<RustModule<'a>>,
    /// Every item that is not a module or an import.
    pub items: Vec<RustDefinition<'a>>,
    /// The macro calls and other crates' globs, which may define public items that are not seen.
    pub unread: BTreeSet<String>,
    /// The base's name of each type that now has another, and is still reached by the old one.
    pub old_names: BTreeMap<usize, String>,
    imports: Vec<(usize, &'a RustItem)>,
    bindings: usize,
}

pub(super) struct RustModule<'a> {
    pub name: String,
    pub path: &'a str,
    parent: usize,
    pub names: BTreeMap<&'a str, Vec<RustBinding>>,
}

pub(super) struct RustDefinition<'a> {
    pub module: usize,
    pub item: &'a RustItem,
}

#[derive(Clone, PartialEq)]
pub(super) struct RustBinding {
    pub target: RustTarget,
    pub reach: RustReach,
    is_glob: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RustTarget {
    Module(usize),
    Item(usize),
    /// Something whose source was not read, by its path.
    Outside(Vec<String>),
}

/// Rust lets a type, a value and a macro share a name.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RustNamespace {
    Type,
    Value,
    Macro,
}

/// What is assumed of a path that does not resolve. Each step follows when the last finds no more.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Assumed {
    Nothing,
    OtherCrate,
    Generated,
}

impl<'a> RustCrate<'a> {
    pub fn read(
        name: &str,
        root: &str,
        files: &'a SideOutlines<'a, RustItem>,
    ) -> Result<Self, String> {
        let found = files.get_key_value(root);
        let (path, file) = found.ok_or_else(|| format!("{} could not be parsed", code(root)))?;
        let mut library = Self::default();
        library.add_module(name.to_owned(), path, 0);
        let mut queue = vec![(0, &**file, folder_of(root).to_owned(), false)];
        let too_large = || Err(format!("the crate {} has too many names to follow", code(name)));
        while let Some((module, body, folder, is_inline)) = queue.pop() {
            for item in &body.members {
                if item.kind != RustKind::Module {
                    library.add_item(module, item);
                    continue;
                }
                let (here, stem) =
                    (library.modules[module].path, item.name.trim_start_matches("r#"));
                let mut inner = joined(&folder, item.path.first().map_or(stem, String::as_str));
                let candidates = match item.path.first() {
                    Some(path) if !is_inline => vec![joined(folder_of(here), path)],
                    Some(_) => vec![inner.clone()],
                    None => vec![format!("{inner}.rs"), format!("{inner}/mod.rs")],
                };
                let file = candidates.iter().find_map(|it| files.get_key_value(&**it));
                let (path, body) = match file {
                    _ if item.has("{") => (here, item),
                    Some((path, file)) => (*path, &**file),
                    None => {
                        let target = RustTarget::Outside(vec![item.name.clone()]);
                        library.bind(module, &item.name, target, item.reach, false);
                        continue;
                    }
                };
                if library.modules.len() > MAX_MODULES {
                    return too_large();
                } else if body.has("test") {
                    continue;
                } else if !item.path.is_empty() && !item.has("{") {
                    folder_of(path).clone_into(&mut inner);
                }
                let name = format!("{}::{}", library.modules[module].name, item.name);
                let (id, reach) =
                    (library.add_module(name, path, module), item.reach.min(body.reach));
                library.bind(module, &item.name, RustTarget::Module(id), reach, false);
                queue.push((id, body, inner, item.has("{")));
            }
        }
        for assumed in [Assumed::Nothing, Assumed::OtherCrate, Assumed::Generated] {
            for _ in 0..MAX_ROUNDS {
                let known = library.bindings;
                for (module, import) in library.imports.clone() {
                    library.import(module, import, assumed);
                    if library.bindings > MAX_BINDINGS {
                        return too_large();
                    }
                }
                if library.bindings == known {
                    break;
                }
            }
        }
        Ok(library)
    }

    fn add_module(&mut self, name: String, path: &'a str, parent: usize) -> usize {
        self.modules.push(RustModule { name, path, parent, names: BTreeMap::new() });
        self.modules.len() - 1
    }

    fn add_item(&mut self, module: usize, item: &'a RustItem) {
        match item.kind {
            RustKind::Import | RustKind::Glob => return self.imports.push((module, item)),
            RustKind::MacroCall => return self.unread.extend([item.name.clone()]),
            RustKind::Impl => {}
            kind => {
                let home = if kind == RustKind::Macro { 0 } else { module };
                self.bind(home, &item.name, RustTarget::Item(self.items.len()), item.reach, false);
            }
        }
        self.items.push(RustDefinition { module, item });
    }

    fn bind(
        &mut self,
        module: usize,
        name: &'a str,
        target: RustTarget,
        reach: RustReach,
        is_glob: bool,
    ) {
        let binding = RustBinding { target, reach, is_glob };
        let known = self.modules[module].names.entry(name).or_default();
        if known.len() < MAX_MEANINGS && !known.contains(&binding) {
            known.push(binding);
            self.bindings += 1;
        }
    }

    fn import(&mut self, module: usize, import: &'a RustItem, assumed: Assumed) {
        for target in self.follow(module, &import.path, assumed, Some(&import.name)) {
            let outside = |name: &String| RustTarget::Outside(vec![name.clone()]);
            let names = match (import.kind, &target) {
                (RustKind::Import, _) => {
                    let is_hidden =
                        matches!(target, RustTarget::Item(id) if self.items[id].item.has("hidden"));
                    let most = if is_hidden { RustReach::Internal } else { RustReach::Public };
                    vec![(&*import.name, target, most)]
                }
                (_, RustTarget::Module(from)) => {
                    let up = |it: &usize| (*it > 0).then(|| self.modules[*it].parent);
                    let is_inside = std::iter::successors(Some(module), up).any(|it| it == *from);
                    let all = self.modules[*from].names.keys().flat_map(|name| {
                        self.lookup(*from, name).map(|it| (*name, it.target.clone(), it.reach))
                    });
                    all.filter(|it| is_inside || it.2 > RustReach::Private).collect()
                }
                (_, RustTarget::Item(id)) => {
                    let variants = self.items[*id].item.members.iter();
                    variants.map(|it| (&*it.name, outside(&it.name), it.reach)).collect()
                }
                (_, RustTarget::Outside(path)) => {
                    self.unread
                        .extend((import.reach == RustReach::Public).then(|| path.join("::")));
                    Vec::new()
                }
            };
            for (name, target, reach) in names {
                self.bind(
                    module,
                    name,
                    target,
                    reach.min(import.reach),
                    import.kind == RustKind::Glob,
                );
            }
        }
    }

    /// What a name means in a module. A name that is written out hides one from a glob.
    pub fn lookup(&self, module: usize, name: &str) -> impl Iterator<Item = &RustBinding> {
        let all = self.modules[module].names.get(name).map_or(&[][..], Vec::as_slice);
        all.iter().filter(|binding| {
            let hides =
                |it: &RustBinding| !it.is_glob && self.may_clash(&it.target, &binding.target);
            !binding.is_glob || !all.iter().any(hides)
        })
    }

    fn may_clash(&self, one: &RustTarget, other: &RustTarget) -> bool {
        self.namespace(one).zip(self.namespace(other)).is_none_or(|(one, other)| one == other)
    }

    pub fn namespace(&self, target: &RustTarget) -> Option<RustNamespace> {
        Some(match target {
            RustTarget::Outside(_) => return None,
            RustTarget::Module(_) => RustNamespace::Type,
            RustTarget::Item(id) => match self.items[*id].item.kind {
                RustKind::Macro => RustNamespace::Macro,
                RustKind::Function | RustKind::Constant | RustKind::Static => RustNamespace::Value,
                _ => RustNamespace::Type,
            },
        })
    }

    /// What a path means where a type is expected.
    pub fn resolve_type(&self, module: usize, path: &[String]) -> RustTarget {
        let mut found = self.follow(module, path, Assumed::Generated, None).into_iter();
        let found = found.find(|it| self.namespace(it).is_none_or(|it| it == RustNamespace::Type));
        found.unwrap_or_else(|| RustTarget::Outside(path.to_vec()))
    }

    /// `bound` is the name that an import gives to the path.
    fn follow(
        &self,
        module: usize,
        path: &[String],
        assumed: Assumed,
        bound: Option<&String>,
    ) -> Vec<RustTarget> {
        let outside = || vec![RustTarget::Outside(path.to_vec())];
        let mut targets = vec![RustTarget::Module(module)];
        for (at, name) in path.iter().enumerate() {
            let inside = |module| self.lookup(module, name).map(|it| it.target.clone());
            let mut next =
                Vec::from_iter(targets.iter().flat_map(|target| match (target, &**name) {
                    (RustTarget::Module(_), "crate") => vec![RustTarget::Module(0)],
                    (RustTarget::Module(_), "self") => vec![target.clone()],
                    (RustTarget::Module(id), "super") => {
                        vec![RustTarget::Module(self.modules[*id].parent)]
                    }
                    (RustTarget::Module(id), _) => inside(*id).collect(),
                    (RustTarget::Item(id), _) if self.items[*id].item.kind == RustKind::Enum => {
                        outside()
                    }
                    (RustTarget::Item(_), _) => Vec::new(),
                    (RustTarget::Outside(start), _) => {
                        vec![RustTarget::Outside([start, &path[at..=at]].concat())]
                    }
                }));
            if at == 0 && path.len() > 1 {
                // In `use anyhow::anyhow`, the first name is not the one that is being bound.
                next.retain(|it| match self.namespace(it) {
                    Some(namespace) => namespace == RustNamespace::Type,
                    None => bound != Some(name) && !matches!(it, RustTarget::Outside(it) if it.len() > 1 && it[0] == *name),
                });
            }
            if next.is_empty() && at == 0 && bound.is_some() {
                // The 2015 edition starts an import at the root.
                next.extend(inside(0).filter(|it| !matches!(it, RustTarget::Outside(_))));
            }
            if next.is_empty() {
                let needed = if at == 0 { Assumed::OtherCrate } else { Assumed::Generated };
                return if assumed >= needed { outside() } else { next };
            }
            next.sort();
            next.dedup();
            targets = next;
        }
        targets
    }
}
