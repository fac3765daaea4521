mod python;
mod rust;

use super::*;

type Files<'a> = &'a [(&'a str, &'a str)];

const DELETED: &str = "\0";

fn changed_files(base: Files<'_>, edits: Files<'_>) -> Vec<ChangedFile> {
    let content = |text: Option<&str>| {
        let text = text.filter(|it| *it != DELETED);
        text.map_or(FileContent::Absent, |it| FileContent::Bytes(it.into()))
    };
    Vec::from_iter(edits.iter().map(|(path, text)| ChangedFile {
        path: (*path).to_owned(),
        old_path: None,
        before: content(base.iter().rfind(|it| it.0 == *path).map(|it| it.1)),
        after: content(Some(text)),
        added: 1,
        removed: 1,
    }))
}

/// The unchanged files that are asked for.
fn context(base: Files<'_>, edits: Files<'_>) -> BTreeMap<String, String> {
    let mut head = BTreeMap::from_iter(base.iter().chain(edits).copied());
    head.retain(|_, text| *text != DELETED);
    let paths = Vec::from_iter(head.keys().map(|it| (*it).to_owned()));
    let needed = api_context_files(&changed_files(base, edits), &paths);
    needed.into_iter().map(|path| (path.clone(), head[&*path].to_owned())).collect()
}

/// What the edits do to the base's API, in one line.
fn report(base: Files<'_>, edits: Files<'_>) -> String {
    match api_changes(&changed_files(base, edits), &context(base, edits)) {
        Ok(all) => {
            Vec::from_iter(all.iter().map(|it| format!("{} {}", it.symbol, it.what))).join("; ")
        }
        Err(cause) => format!("unknown: {cause}"),
    }
}

/// Each row has one file's text before and after, and the report.
#[track_caller]
fn assert_rows(others: Files<'_>, path: &str, rows: &[(&str, &str, &str)]) {
    let wrong = Vec::from_iter(rows.iter().filter_map(|(before, after, expected)| {
        let found = report(&[others, &[(path, before)]].concat(), &[(path, after)]);
        (found != *expected).then(|| format!("{before:?} -> {after:?}\n  {found}"))
    }));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_change_to_a_body_needs_no_other_file() {
    let base = [("p/__init__.py", ""), ("p/a.py", "def f(): return 1"), ("tests/test_a.py", "")];
    assert!(context(&base, &[("p/a.py", "def f(): return 2")]).is_empty());
    let needed = context(&base, &[("p/a.py", "def f(a): return 2")]);
    assert_eq!(Vec::from_iter(needed.keys()), ["p/__init__.py"]);
}

#[test]
fn a_change_names_the_file_that_made_it() {
    let base = [("p/__init__.py", "from ._a import f"), ("p/_a.py", "def f(): ...")];
    for edit in [("p/__init__.py", ""), ("p/_a.py", "def f(a): ...")] {
        let found = api_changes(&changed_files(&base, &[edit]), &context(&base, &[edit])).unwrap();
        assert_eq!(Vec::from_iter(found.iter().map(|it| &it.path)), [edit.0]);
    }
}

#[test]
fn a_file_that_cannot_be_read_is_never_a_silent_pass() {
    let deep = format!("A = {}{}", "[".repeat(5000), "]".repeat(5000));
    let rows = [
        ("def f(): ...", "def f(:", "unknown: `a.py` could not be parsed"),
        ("A = 1", &deep, "unknown: `a.py` could not be parsed"),
        ("A = 1", "A\0\0\0", "unknown: `a.py` is not text"),
        ("def f(a):\n  pass\n", "\u{feff}def f(\r\n\ta,\r\n):\r\n\tpass", ""),
    ];
    assert_rows(&[], "a.py", &rows);
}
