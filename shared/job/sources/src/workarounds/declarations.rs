//! A declared dependency as a workaround.

use hedgerow_formats::pattern;
use hedgerow_packages::{DeclaredDependency, DependencyEdit};

use super::kind::Workaround;
use super::removal::{Removal, comments_above, whole_lines};
use super::snapshot::TextSnapshot;

/// It is removed, or with `requirement` gets that range. `None` if its file is not the project's own.
pub(super) fn workaround(
    files: &TextSnapshot,
    declared: &DeclaredDependency,
    code: &str,
    requirement: Option<String>,
) -> Option<Workaround> {
    let (path, text) = (declared.file.as_str(), files.text(&declared.file));
    text.get(declared.span.clone()).filter(|_| files.is_own(path))?;
    let edit = edit(declared, requirement);
    Some(Workaround::new((path, text, declared.span.start), code, &declared.name, edit))
}

pub(super) fn edit(declared: &DeclaredDependency, requirement: Option<String>) -> Removal {
    let (name, file, line) =
        (declared.name.clone(), Some(declared.file.clone()), Some(declared.line));
    Removal::Dependency(match requirement {
        Some(requirement) => DependencyEdit::Require { name, file, line, requirement },
        None => DependencyEdit::Remove { name, file, line },
    })
}

/// Whether it has a comment beside it or just above it.
pub(super) fn has_comment(files: &TextSnapshot, declared: &DeclaredDependency) -> bool {
    let text = files.text(&declared.file);
    text.get(declared.span.clone()).is_none_or(|_| {
        let lines = whole_lines(text, declared.span.clone());
        !comments_above(text, lines.start).is_empty()
            || pattern!(r#"[\s,"']#"#).is_match(&text[lines])
    })
}
