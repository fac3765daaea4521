//! Puts a model's test into the project's files. It can only add lines, and only to test code.

use std::path::{Component, Path};

use hedgerow_formats::{code_span, file_name};
use hedgerow_gates::{DeclaredTest, running_tests};
use hedgerow_syntax::{Language, is_test_path};
use serde::{Deserialize, Serialize};

use crate::workarounds::snapshot::{ParsedFile, TextSnapshot, parts};

/// A test, and where it goes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct NewTest {
    pub path: String,
    /// The test that it follows. `None` for the end of the file, which may be a new one.
    pub after: Option<String>,
    pub imports: Option<String>,
    pub code: String,
}

/// A test's declaration, as it stands in its file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct TestText {
    pub name: String,
    pub text: String,
}

impl NewTest {
    /// The file's text with the test in it. The error is a clause.
    pub fn placed_in(&self, files: &TextSnapshot) -> Result<String, String> {
        let (path, old) = (self.path.as_str(), files.text(&self.path));
        let (after, imports) =
            (non_blank(self.after.as_deref()), non_blank(self.imports.as_deref()));
        let code = non_blank(Some(&self.code)).ok_or("the test has no code")?;
        let language = Language::of(path);
        let is_inline = language == Some(Language::Rust)
            && !old.is_empty()
            && imports.is_none()
            && (after.is_some() || code.starts_with("#[cfg(test)]"));
        let is_plain = |part: Component<'_>| matches!(part, Component::Normal(name) if !name.as_encoded_bytes().starts_with(b"."));
        if language.is_none()
            || !Path::new(path).components().all(is_plain)
            || file_name(path) == "conftest.py"
            || !(is_test_path(path) || is_inline)
            || !(old.is_empty() || files.is_own(path))
        {
            return Err(format!(
                "{} is not a file of tests. In a Rust source file, a test must follow another or be \
                 a `#[cfg(test)]` module, and have its imports inside it",
                code_span(path)
            ));
        }
        let (before, mut lines) = (declared(path, old), Vec::from_iter(old.lines()));
        let at = match after {
            Some(name) => end_of(&before, name).ok_or_else(|| {
                format!("{} has no test {} that runs", code_span(path), code_span(name))
            })?,
            None => lines.len(),
        };
        let is_outermost_python =
            language == Some(Language::Python) && !code.starts_with([' ', '\t']);
        let gap = vec![""; if is_outermost_python { 2 } else { 1 }];
        let has_text_above = at > 0 || imports.is_some();
        lines.splice(at..at, gap.into_iter().filter(|_| has_text_above).chain([code]));
        if let Some(imports) = imports {
            lines.insert(end_of_imports(path, old).min(at), imports);
        }
        let text = lines.join("\n") + "\n";
        let now = declared(path, &text);
        let is_kept =
            |old: &DeclaredTest| now.iter().any(|it| is_same(it, old) && it.body == old.body);
        if ParsedFile::new(path, &text).is_none() || !before.iter().all(is_kept) {
            return Err(
                "with the test in it, the file does not parse or loses another test. Check \
                        its indentation"
                    .to_owned(),
            );
        }
        if added_tests(path, old, &text).is_empty() {
            return Err("the code declares no test with a new name".to_owned());
        }
        Ok(text)
    }
}

/// The tests that `after` declares and `before` does not, unless they are skipped.
pub(super) fn added_tests(path: &str, before: &str, after: &str) -> Vec<TestText> {
    let (old, lines) = (declared(path, before), Vec::from_iter(after.lines().map(str::trim_end)));
    let new =
        declared(path, after).into_iter().filter(|it| !old.iter().any(|old| is_same(it, old)));
    let texts = new.filter_map(|test| {
        let own = lines.get(*test.lines.start() as usize - 1..*test.lines.end() as usize)?;
        Some(TestText { name: test.name, text: own.join("\n") })
    });
    texts.collect()
}

pub(super) fn declared(path: &str, text: &str) -> Vec<DeclaredTest> {
    running_tests(path, text.into())
}

fn is_same(one: &DeclaredTest, other: &DeclaredTest) -> bool {
    one.name == other.name && one.scope == other.scope
}

/// The last line of a test. `name` may start with its class or module.
fn end_of(tests: &[DeclaredTest], name: &str) -> Option<usize> {
    let words = Vec::from_iter(name.split(['.', ':']));
    let named = tests.iter().filter(|it| it.name == name || words.last() == Some(&&*it.name));
    let best =
        named.max_by_key(|it| it.scope.iter().filter(|it| words.contains(&it.as_str())).count());
    best.map(|test| *test.lines.end() as usize)
}

/// The last line of the imports that open the file, or of what must come before any.
fn end_of_imports(path: &str, text: &str) -> usize {
    let Some(file) = ParsedFile::new(path, text) else { return 0 };
    let items = parts(file.tree.root_node());
    let is_import = |kind: &str| kind.contains("import") || kind == "use_declaration";
    let first = items.iter().position(|it| is_import(it.kind()));
    let opening = items.iter().skip(first.unwrap_or(0)).take_while(|it| {
        is_import(it.kind()) || matches!(it.kind(), "package_clause" | "inner_attribute_item")
    });
    opening.last().map_or(0, |it| it.end_position().row + 1)
}

/// Without the blank lines around it.
fn non_blank(text: Option<&str>) -> Option<&str> {
    text.map(|text| text.trim_start_matches(['\r', '\n']).trim_end()).filter(|it| !it.is_empty())
}
