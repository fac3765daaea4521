//! Joins the code of one version of a Rust file with the test items of another.

use super::diff::outermost_tests;
use super::outline::{SourceUnit, UnitKind, is_for_tests, marks_test, outline};
use super::source::{SourceText, Splice, words};

/// `host`'s code with `guest`'s test items. Those in a module that `host` lacks are left out.
pub(super) fn with_tests_of(host: &SourceText, guest: &SourceText) -> Vec<u8> {
    let (own, offered) = (outline(host), outline(guest));
    let mut replaceable: Vec<_> = outermost_tests(&own).collect();
    let mut splices = Vec::<Splice>::new();
    for test in outermost_tests(&offered) {
        let same = replaceable.iter().position(|it| it.key == test.key);
        if let Some(same) = same.map(|at| replaceable.remove(at)) {
            splices.push((same.range.clone(), guest.bytes[test.range.clone()].to_vec()));
        } else if let Some(at) = place_for(host, &own, &offered, test) {
            let mut bytes = guest.bytes[guest.whole_lines(&test.range)].to_vec();
            if host.indent_at(at).is_none() {
                bytes.splice(0..0, host.newline().bytes());
            }
            if !bytes.ends_with(b"\n") && at < host.bytes.len() {
                bytes.extend(host.newline().bytes());
            }
            splices.push((at..at, bytes));
        }
    }
    splices.extend(replaceable.iter().map(|it| (host.whole_lines(&it.range), Vec::new())));
    host.spliced(splices)
}

/// After the same item as in the guest, since a macro must be defined before it is used.
fn place_for(
    host: &SourceText,
    own: &[SourceUnit<'_>],
    offered: &[SourceUnit<'_>],
    test: &SourceUnit<'_>,
) -> Option<usize> {
    let scope = match test.parent.map(|parent| &offered[parent]) {
        Some(parent) => {
            Some(own.iter().position(|it| it.key == parent.key && it.body().is_some())?)
        }
        None => None,
    };
    let end = match scope {
        Some(scope) => {
            let brace = own[scope].body()?.end_byte().checked_sub(1)?;
            brace - host.indent_at(brace).map_or(0, str::len)
        }
        None => host.bytes.len(),
    };
    let siblings = || offered.iter().filter(|it| it.parent == test.parent);
    if siblings().all(|it| it.is_test || it.range.start < test.range.start) {
        return Some(end);
    }
    let neighbours = || own.iter().filter(|it| it.parent == scope);
    let mut earlier = siblings().rev().filter(|it| it.range.end <= test.range.start);
    let previous = earlier.find_map(|it| neighbours().rfind(|other| other.key == it.key));
    let first = neighbours().next().map_or(end, |it| host.whole_lines(&it.range).start);
    Some(previous.map_or(first, |it| host.whole_lines(&it.range).end))
}

/// Whether a file has a `#[test]` function that is in no module.
pub(super) fn has_bare_tests(source: &SourceText, units: &[SourceUnit<'_>]) -> bool {
    let mut top = units.iter().filter(|unit| unit.parent.is_none());
    top.any(|unit| unit.decorations.iter().any(|it| marks_test(source, *it)))
}

/// Whether a module's file has tests, and nothing that code outside it could use.
pub(super) fn is_only_tests(source: &SourceText) -> bool {
    let units = outline(source);
    let code: Vec<_> = units.iter().filter(|it| it.parent.is_none() && !it.is_test).collect();
    let is_private = |unit: &&SourceUnit<'_>| match unit.node.kind() {
        "impl_item" => {
            let is_defined =
                |name| code.iter().any(|it| it.name == name && it.node.kind() != "impl_item");
            words(&unit.name).next().is_some_and(is_defined)
        }
        "macro_definition" | "macro_invocation" | "mod_item" => false,
        _ => {
            let is_exported = unit
                .decorations
                .iter()
                .any(|it| it.kind() == "attribute_item" && unit.kind == UnitKind::Function);
            unit.name != "main" && !is_exported && !source.of(unit.node).starts_with("pub")
        }
    };
    let is_mere_use = |it: &&SourceUnit<'_>| it.kind == UnitKind::Import && is_private(it);
    source.root().is_some_and(|root| is_for_tests(source, root))
        || units.iter().any(|unit| unit.is_test) && code.iter().all(is_mere_use)
        || has_bare_tests(source, &units) && code.iter().all(is_private)
}

/// The paths, without `.rs` or `/`, of the modules that a file declares only for tests.
pub(super) fn test_modules(path: &str, source: &SourceText) -> Vec<String> {
    let name = hedgerow_formats::file_name(path);
    let folder = match name {
        "lib.rs" | "main.rs" | "mod.rs" => path[..path.len() - name.len()].to_owned(),
        _ => format!("{}/", path.trim_end_matches(".rs")),
    };
    let units = outline(source);
    let name_of = |it: &SourceUnit<'_>| source.field(it.node, "name");
    let modules = units.iter().filter(|it| it.parent.is_none() && it.node.kind() == "mod_item");
    let is_only_for_tests = |it: &&SourceUnit<'_>| {
        modules.clone().all(|other| other.is_test || name_of(other) != name_of(it))
    };
    modules.clone().filter(is_only_for_tests).map(|it| format!("{folder}{}", name_of(it))).collect()
}
