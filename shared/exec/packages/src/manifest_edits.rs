//! Edits a manifest's text, and leaves every other character as it was.

use crate::ecosystems::NewDependency;
use crate::spans::without_entry;
use crate::{DeclaredDependency, DependencyEdit, DependencyError, DependencySet, PackageEcosystem};

/// The text of one of the set's manifests after an edit. It is unchanged if the edit is about
/// another file. `text` has LF line ends and no byte-order mark.
pub fn edit_manifest(
    set: &DependencySet,
    file: &str,
    text: &str,
    edit: &DependencyEdit,
) -> Result<String, DependencyError> {
    edit.validate(set)?;
    let edited = try_edit(set, file, text, edit);
    edited.map_err(|reason| DependencyError::Invalid(format!("{file} cannot be edited: {reason}")))
}

fn try_edit(
    set: &DependencySet,
    file: &str,
    text: &str,
    edit: &DependencyEdit,
) -> Result<String, String> {
    let (ecosystem, rules) = (set.ecosystem(), set.ecosystem().rules());
    let (name, before) = (ecosystem.normalize(edit.name()), rules.declared(file, text)?);
    let mut chosen = Vec::from_iter(before.iter().filter(|it| it.name == name && edit.covers(it)));
    // From the end, so that the other positions stay true.
    chosen.sort_by_key(|it| std::cmp::Reverse(it.span.start));
    let (mut edited, mut expected) = (text.to_owned(), before.len());
    match edit {
        DependencyEdit::Newest { .. } => {}
        DependencyEdit::Move { from, to, .. } => {
            for declared in chosen.into_iter().filter(|it| it.source.is_registry()) {
                if let Some(pin) = declared.pin(ecosystem).filter(|it| ecosystem.is_same(it, from))
                {
                    require(&mut edited, declared, &declared.requirement.replace(pin, to))?;
                }
            }
        }
        DependencyEdit::Require { requirement, .. } => {
            for declared in chosen {
                let is_specifier =
                    ecosystem == PackageEcosystem::Python && !declared.group.starts_with("poetry");
                let requirement = match requirement.as_str() {
                    "" if !is_specifier => "*",
                    requirement => requirement,
                };
                require(&mut edited, declared, requirement)?;
            }
        }
        DependencyEdit::Remove { .. } => {
            expected -= chosen.len();
            edited = chosen.iter().fold(edited, |text, it| without_entry(&text, it.span.clone()));
        }
        DependencyEdit::Add { name, requirement, file: named, development } => {
            if named.as_ref().or(set.manifests.first()).is_some_and(|it| it == file) {
                let new = NewDependency { name, requirement, is_development: *development };
                (edited, expected) = (rules.with_dependency(file, text, &new)?, expected + 1);
            }
        }
    }
    // A layout that the edit does not foresee, or a range that this file's dialect lacks, shows here.
    let others = |all: &[DeclaredDependency]| all.iter().filter(|it| it.name != name).count();
    match rules.declared(file, &edited) {
        Ok(after) if after.len() == expected && others(&after) == others(&before) => Ok(edited),
        _ => Err(format!("the new entry for {name} would not be valid there")),
    }
}

fn require(text: &mut String, declared: &DeclaredDependency, range: &str) -> Result<(), String> {
    let span = declared.requirement_span.clone().filter(|_| declared.source.is_registry());
    let span = span.ok_or_else(|| format!("{} has no range from a registry", declared.name))?;
    let start = if range.is_empty() { text[..span.start].trim_end().len() } else { span.start };
    let in_brackets = text[..start].ends_with('(') && text[span.end..].starts_with(')');
    match range.is_empty() && in_brackets {
        true => text.replace_range(text[..start - 1].trim_end().len()..span.end + 1, ""),
        false => text.replace_range(start..span.end, range),
    }
    Ok(())
}
