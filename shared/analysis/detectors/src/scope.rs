//! Which files a check gives to its linter.

use std::path::{Component, Path, PathBuf};

use fancy_regex::Regex;
use hedgerow_plan::LinterCall;

/// pre-commit's `files` and `exclude`. They are Python's regular expressions, which can look ahead.
#[derive(Default)]
pub(crate) struct HookPatterns {
    only: Vec<Regex>,
    except: Vec<Regex>,
}

impl HookPatterns {
    pub(crate) fn of(call: &LinterCall) -> Result<Self, String> {
        let compile = |pattern: &String| {
            Regex::new(pattern).map_err(|error| {
                format!("pre-commit's pattern `{pattern}` cannot be read: {error}")
            })
        };
        Ok(Self {
            only: call.only.iter().map(compile).collect::<Result<_, _>>()?,
            except: call.except.iter().map(compile).collect::<Result<_, _>>()?,
        })
    }

    /// `path` is from the repository's root. A pattern that takes too long leaves the file out.
    pub(crate) fn admit(&self, path: &Path) -> bool {
        let path = path.to_string_lossy();
        self.only.iter().all(|pattern| pattern.is_match(&*path).unwrap_or(false))
            && !self.except.iter().any(|pattern| pattern.is_match(&*path).unwrap_or(true))
    }
}

/// An absolute path without `.` and `..`.
pub(crate) fn normalized(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    plain
}

/// A folder and those above it, nearest first, as far as the repository's root.
pub(crate) fn up_to_root<'a>(root: &'a Path, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
    folder.ancestors().take_while(move |it| it.starts_with(root))
}
