//! The patterns with which a pre-commit hook limits the files that its linter gets.

use std::path::Path;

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

    /// `path` is from the root. A pattern that hits the backtracking limit excludes the file.
    pub(crate) fn includes(&self, path: &Path) -> bool {
        let path = path.to_string_lossy();
        self.only.iter().all(|pattern| pattern.is_match(&*path).unwrap_or(false))
            && !self.except.iter().any(|pattern| pattern.is_match(&*path).unwrap_or(true))
    }
}
