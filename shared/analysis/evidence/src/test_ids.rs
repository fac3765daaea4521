//! Ties the ids that test runners report to the files and declarations that they come from.

use std::path::Path;

use hedgerow_gates::DeclaredTest;
use hedgerow_syntax::Language;

/// Whether the test may be declared in this file. A Go id names only its package.
pub fn is_from_file(id: &str, path: &str) -> bool {
    let module = module_of(path);
    match Language::of(path) {
        Some(Language::Rust) => rust_id(id).is_some_and(|(program, names)| match module {
            "lib" => !program.contains("::"),
            "main" => true,
            _ => program.rsplit("::").next() == Some(module) || names.contains(&module),
        }),
        Some(Language::Go) => {
            let folder = path.rsplit('/').nth(1).unwrap_or_default();
            let is_in = |(package, name): (&str, &str)| {
                name.starts_with(char::is_uppercase) && package.ends_with(folder)
            };
            path.ends_with("_test.go") && id.split_once(' ').is_some_and(is_in)
        }
        Some(Language::Python) => match id.split_once("::") {
            // An installed copy of the file is named without its `src/`.
            Some((file, _)) => Path::new(path).ends_with(file),
            None => id.split('.').any(|part| part == module),
        },
        // TypeScript may be compiled into another folder first.
        Some(_) => id.split_once("::").is_some_and(|(file, _)| {
            file == path || !path.ends_with("js") && module_of(file) == module
        }),
        None => false,
    }
}

/// The index of the test that declares this id.
pub(crate) fn declaration_of<'a>(
    id: &str,
    tests: impl Iterator<Item = &'a DeclaredTest>,
) -> Option<usize> {
    let named = tests.enumerate().filter(|(_, test)| has_name(id, test));
    // A library may have another name than its package, and then looks like any test program.
    let found = named.filter(|(_, it)| is_from_file(id, &it.path) || it.path.ends_with("/lib.rs"));
    // A class may inherit a test, so the scope only decides between tests of one name.
    let fit = |test: &DeclaredTest| {
        let parts = Vec::from_iter(id.split([':', '.', '>']).map(str::trim));
        let is_within = test.scope.iter().all(|name| parts.contains(&name.as_str()));
        let is_in_file = is_from_file(id, &test.path);
        (is_in_file, is_within, test.scope.len(), id.ends_with(&test.name), test.name.len())
    };
    found.max_by_key(|(_, test)| fit(test)).map(|(index, _)| index)
}

fn has_name(id: &str, test: &DeclaredTest) -> bool {
    match Language::of(&test.path) {
        Some(Language::Rust) => rust_id(id).is_some_and(|(_, names)| {
            let wanted = Vec::from_iter(test.scope.iter().chain([&test.name]).map(String::as_str));
            let is_at = |at: usize| at == 0 || names[at - 1] == module_of(&test.path);
            names.windows(wanted.len()).enumerate().any(|(at, it)| it == wanted && is_at(at))
        }),
        Some(Language::Python | Language::Go) => plain_name(id) == test.name,
        _ => {
            // The title of a table's test has placeholders for each row's values.
            let start = test.name.split(['%', '$']).next().unwrap_or_default();
            let is_pattern = start.len() < test.name.len();
            let mut titles = id.split_once("::").map_or(id, |(_, names)| names).split(" > ");
            id.ends_with(&format!(" > {}", test.name))
                || titles.any(|title| title == test.name || is_pattern && title.starts_with(start))
        }
    }
}

/// The id without the part that names one case of a test: `[10]` in pytest, `/ten` in Go.
pub fn without_case(id: &str) -> &str {
    let id = id.split('[').next().unwrap_or(id);
    match id.split_once(' ') {
        Some((package, name)) if !package.contains("::") => {
            &id[..package.len() + 1 + name.find('/').unwrap_or(name.len())]
        }
        _ => id,
    }
}

/// The name of the test itself, without its file, class, module or case.
pub(crate) fn plain_name(id: &str) -> &str {
    let id = without_case(id);
    match id.rsplit_once(" > ").or(id.rsplit_once("::")) {
        Some((_, name)) => name,
        None => id.rsplit(['.', '#', ' ']).next().unwrap_or(id),
    }
}

/// For a Rust doc test, its file within the package and the last name of the item that it is on.
pub fn doc_test(id: &str) -> Option<(&str, &str)> {
    let (file, item) = id.split_once("::doc ")?.1.split_once(" - ")?;
    Some((file, item.split(' ').next()?.rsplit("::").next()?))
}

/// The test program, and the test's path of names.
fn rust_id(id: &str) -> Option<(&str, Vec<&str>)> {
    let (program, path) = id.split_once(' ').filter(|(_, path)| !path.contains(' '))?;
    Some((program, path.split("::").collect()))
}

/// The name by which other code knows the file.
fn module_of(path: &str) -> &str {
    let path = Path::new(path);
    let stem = path.file_stem().filter(|stem| *stem != "mod" && *stem != "__init__");
    let name = stem.or(path.parent().and_then(Path::file_name));
    name.and_then(|name| name.to_str()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use hedgerow_gates::running_tests;

    use super::*;

    #[test]
    fn an_id_is_tied_to_the_test_that_declares_it() {
        let python =
            "class TestA:\n    def test_x(self): pass\nclass TestAB:\n    def test_x(self): pass\n";
        let rust = "#[test] fn x() {}\nmod tests {\n#[test] fn x() {} }";
        let script =
            "describe('a.b', () => {\nit('adds', () => {})\nit.each([1])('adds %i', () => {}) })";
        let go = "package p\nfunc TestX(t *testing.T) {}";
        for (path, source, id, line) in [
            ("tests/test_a.py", python, "tests/test_a.py::TestA::test_x[a::b.c]", Some(2)),
            ("tests/test_a.py", python, "tests.test_a.TestAB.test_x", Some(4)),
            ("tests/test_a.py", python, "tests/test_b.py::TestA::test_x", None),
            ("src/lib.rs", rust, "shop tests::x", Some(3)),
            ("src/lib.rs", rust, "rust-shop::shop tests::x", Some(3)),
            ("src/lib.rs", rust, "shop price::tests::x", None),
            ("src/price/mod.rs", rust, "shop price::tests::x::case_1", Some(3)),
            ("tests/all.rs", rust, "shop::all x", Some(1)),
            ("tests/all.rs", rust, "shop::other x", None),
            ("a.test.js", script, "a.test.js::a.b > adds", Some(2)),
            ("src/a.test.ts", script, "out/a.test.js::a.b > adds 1", Some(3)),
            ("p/a_test.go", go, "example.test/shop/p TestX/a/b", Some(2)),
            ("p/a_test.go", go, "example.test/shop/q TestX", None),
        ] {
            let tests = running_tests(path, source.into());
            assert_eq!(declaration_of(id, tests.iter()).map(|it| tests[it].line), line, "{id}");
        }
    }
}
