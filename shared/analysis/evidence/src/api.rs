//! Compares the public API on the two sides of a change. It reads source and runs nothing, so it
//! does not see what macros, decorators or metaclasses generate.

mod findings;
mod python;
mod rust;
mod source;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use hedgerow_domain::ApiChange;
use hedgerow_formats::{code_span, decode, file_name, in_list};
use hedgerow_gates::{ChangedFile, FileContent};
use hedgerow_syntax::Language;

use self::findings::ApiFindings;
use self::source::{ApiSides, ApiSource, folder_of};

/// In a larger package, the files nearest to the change are read.
const MAX_CONTEXT_FILES: usize = 2000;
/// Nobody imports what is in these, wherever they are.
const UNSHIPPED_FOLDERS: &str = "tests __tests__ testdata fixtures examples benches benchmarks \
    vendor _vendor third_party node_modules site-packages";
/// A package may have a public module of such a name, so these count only outside packages.
const OUTER_FOLDERS: &str = "test testing e2e example samples demo demos doc docs scripts script \
    tools bin ci bench benchmark fuzz xtask";

/// Whether [`api_changes`] reads this file's language.
pub fn has_api_reader(path: &str) -> bool {
    matches!(Language::of(path), Some(Language::Python | Language::Rust))
}

/// The unchanged files, among the commit's `paths`, that [`api_changes`] needs to read. A change
/// to functions' bodies needs none. Any other needs its package's sources, because a re-export, a
/// base class or an `impl` can be in any of them.
pub fn api_context_files(changed: &[ChangedFile], paths: &[String]) -> Vec<String> {
    let Ok(edits) = SourceEdit::all(changed) else { return Vec::new() };
    let Ok(touched) = touched_paths(&edits) else { return Vec::new() };
    let old_paths = edits.iter().filter(|it| it.before.is_some()).map(|it| it.old_path);
    let all = BTreeSet::from_iter(paths.iter().map(String::as_str).chain(old_paths));
    let mut needed = python::context(&touched, &all);
    needed.extend(rust::context(&touched, &all));
    for edit in &edits {
        needed.remove(edit.path);
        needed.remove(edit.old_path);
    }
    let folders = BTreeSet::from_iter(touched.iter().map(|path| folder_of(path)));
    let mut needed = Vec::from_iter(needed);
    needed.sort_by_cached_key(|path| {
        let shared = |it: &&str| it.bytes().zip(path.bytes()).take_while(|(a, b)| a == b).count();
        let is_above = folders.iter().any(|folder| folder.starts_with(folder_of(path)));
        std::cmp::Reverse((is_above, folders.iter().map(shared).max()))
    });
    Vec::from_iter(needed.into_iter().take(MAX_CONTEXT_FILES).map(str::to_owned))
}

/// The error is a clause that says why the API could not be read.
pub fn api_changes(
    changed: &[ChangedFile],
    unchanged: &BTreeMap<String, String>,
) -> Result<Vec<ApiChange>, String> {
    let edits = SourceEdit::all(changed)?;
    let touched = touched_paths(&edits)?;
    let same = unchanged.iter().map(|(path, text)| (&**path, text.trim_start_matches('\u{feff}')));
    let before = edits.iter().filter_map(|it| Some((it.old_path, it.before.as_deref()?)));
    let after = edits.iter().filter_map(|it| Some((it.path, it.after.as_deref()?)));
    let sides = ApiSides {
        before: same.clone().chain(before).collect(),
        after: same.chain(after).collect(),
    };
    let mut findings = ApiFindings::default();
    python::compare(&touched, &sides, &mut findings);
    rust::compare(&touched, &sides, &mut findings)?;
    Ok(findings.into_changes(|path| sides.before.get(path) != sides.after.get(path)))
}

/// A changed file that may bear on the API, as text.
struct SourceEdit<'a> {
    old_path: &'a str,
    path: &'a str,
    before: Option<String>,
    after: Option<String>,
}

impl<'a> SourceEdit<'a> {
    fn all(changed: &'a [ChangedFile]) -> Result<Vec<Self>, String> {
        let side = |path: &str, content: &FileContent| match content {
            _ if !may_bear_on_api(path) => Ok(None),
            FileContent::Absent => Ok(None),
            FileContent::TooLarge => Err(format!("{} is too large to read", code_span(path))),
            FileContent::Bytes(bytes) => {
                decode(bytes).map(Some).map_err(|_| format!("{} is not text", code_span(path)))
            }
        };
        let edits = changed.iter().map(|file| {
            let (old_path, path) = (file.old_path.as_ref().unwrap_or(&file.path), &file.path);
            let (before, after) = (side(old_path, &file.before)?, side(path, &file.after)?);
            Ok(Self { old_path, path, before, after })
        });
        edits.collect()
    }

    /// Whether the base's file declared anything that is now different or elsewhere.
    fn changes_declarations(&self) -> Result<bool, String> {
        let Some(before) = &self.before else { return Ok(false) };
        let Some(after) = self.after.as_ref().filter(|_| self.path == self.old_path) else {
            return Ok(true);
        };
        let Some(language) = Language::of(self.path) else {
            return Ok(rust::library_of(before) != rust::library_of(after));
        };
        let unreadable = || format!("{} could not be parsed", code_span(self.path));
        let parse = |text| ApiSource::parse(language, text).ok_or_else(unreadable);
        let (before, after) = (parse(before)?, parse(after)?);
        // The grammars reject a little valid code. That does no harm where it has not changed.
        if !after.errors().is_subset(&before.errors()) {
            return Err(unreadable());
        }
        Ok(match language {
            Language::Python => python::outline(&before) != python::outline(&after),
            _ => rust::outline(&before) != rust::outline(&after),
        })
    }
}

/// The base's paths of the files whose declarations changed.
fn touched_paths<'a>(edits: &[SourceEdit<'a>]) -> Result<Vec<&'a str>, String> {
    let mut touched = Vec::new();
    for edit in edits {
        touched.extend(edit.changes_declarations()?.then_some(edit.old_path));
    }
    Ok(touched)
}

fn may_bear_on_api(path: &str) -> bool {
    let is_unshipped = |folder: &str| folder.starts_with('.') || in_list(UNSHIPPED_FOLDERS, folder);
    (has_api_reader(path) || in_list("Cargo.toml pyproject.toml setup.cfg", file_name(path)))
        && !folder_of(path).split('/').any(is_unshipped)
}

/// Whether a folder that holds packages is for the project's own use.
fn is_outer_folder(folder: &str) -> bool {
    folder.split('/').any(|name| in_list(OUTER_FOLDERS, name))
}
