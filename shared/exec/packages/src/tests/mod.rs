#![allow(clippy::unwrap_used)]

mod changing;
mod editing;
mod reading;
mod registries;
mod versions;

use std::path::Path;
use std::sync::Arc;

use hedgerow_project::testing::Fixture;
use hedgerow_proxy::{Egress, EgressPolicy, ProcessEnv, Registries};
use hedgerow_testkit::registry::TestRegistry;

use crate::{DependencyEdit, DependencySet, RepoDependencies, dependencies_of_checkout};

fn read(files: &[(&str, &str)]) -> RepoDependencies {
    dependencies_of_checkout(&Fixture::new(files).dir)
}

fn only_set(files: &[(&str, &str)]) -> DependencySet {
    let mut found = read(files);
    assert!(found.sets.len() == 1 && found.unreadable.is_empty(), "{found:#?}");
    found.sets.remove(0)
}

/// The rules of an operator whose public registries are the stand-in, with these settings more.
fn egress(registry: &TestRegistry, settings: &[(&str, &str)]) -> Arc<Egress> {
    let mut variables = ProcessEnv::from_iter(registry.variables());
    variables.extend(settings.iter().map(|(name, value)| ((*name).into(), (*value).into())));
    let registries = Registries::read(variables, Path::new("/nonexistent"));
    let policy = EgressPolicy { programs: ["cargo".to_owned()].into(), ..Default::default() };
    Egress::new(registries.into(), policy).into()
}

fn moved(name: &str, from: &str, to: &str) -> DependencyEdit {
    DependencyEdit::Move { name: name.into(), from: from.into(), to: to.into() }
}

fn required(name: &str, requirement: &str) -> DependencyEdit {
    let (name, requirement) = (name.into(), requirement.into());
    DependencyEdit::Require { name, file: None, line: None, requirement }
}

fn added(name: &str, requirement: &str, development: bool) -> DependencyEdit {
    DependencyEdit::Add {
        name: name.into(),
        requirement: requirement.into(),
        file: None,
        development,
    }
}

fn removed(name: &str) -> DependencyEdit {
    DependencyEdit::Remove { name: name.into(), file: None, line: None }
}
