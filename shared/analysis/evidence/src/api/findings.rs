//! Collects what the readers find, and reports each cause once.

use std::collections::{BTreeMap, BTreeSet};

use hedgerow_domain::ApiChange;
use hedgerow_formats::{code_span, one_line};

pub(super) const REMOVED: &str = "is removed";

/// One of the public names of an item.
#[derive(Clone)]
pub(super) struct ApiName {
    pub symbol: String,
    /// The name at its definition, which all its public names share.
    pub origin: String,
    /// The files that define or export it. The first that changed is reported.
    pub paths: Vec<String>,
}

#[derive(Default)]
pub(super) struct ApiFindings(Vec<(ApiName, String)>);

impl ApiFindings {
    pub fn add(&mut self, name: &ApiName, what: impl Into<String>) {
        self.0.push((name.clone(), what.into()));
    }

    pub fn add_all(&mut self, name: &ApiName, whats: Vec<String>) {
        whats.into_iter().for_each(|what| self.add(name, what));
    }

    pub fn into_changes(mut self, is_changed: impl Fn(&str) -> bool) -> Vec<ApiChange> {
        let removed = self.0.iter().filter(|(_, what)| what == REMOVED);
        let removed = BTreeSet::from_iter(removed.map(|(name, _)| name.symbol.clone()));
        self.0.retain(|(ApiName { symbol, .. }, _)| {
            !symbol.match_indices(['.', ':']).any(|(at, _)| removed.contains(&symbol[..at]))
        });
        self.0.sort_by_key(|(name, _)| (name.symbol != name.origin, name.symbol.len()));
        let mut changes = BTreeMap::new();
        for (ApiName { symbol, origin, paths }, what) in self.0 {
            let path = paths.iter().find(|path| is_changed(path)).or(paths.first());
            let path = path.cloned().unwrap_or_default();
            changes.entry((origin, what.clone())).or_insert(ApiChange { symbol, path, what });
        }
        let mut changes = Vec::from_iter(changes.into_values());
        changes.sort_by(|a, b| a.symbol.cmp(&b.symbol));
        changes
    }
}

/// Compares an item that has a definition for each platform or version. Each old definition needs
/// a compatible new one, unless it was dropped with its platform.
pub(super) fn compare_variants<T>(
    old: &[T],
    new: &[T],
    compare: impl Fn(&T, &T) -> Vec<String>,
) -> Vec<String> {
    let nearest = |old| new.iter().map(|new| compare(old, new)).min_by_key(Vec::len);
    let broken = Vec::from_iter(old.iter().filter_map(nearest).filter(|it| !it.is_empty()));
    match broken.len() > old.len().saturating_sub(new.len()) {
        true => broken.concat(),
        false => Vec::new(),
    }
}

/// Text from the repository, as a code span.
pub(super) fn code(text: &str) -> String {
    code_span(&one_line(text, 100))
}
