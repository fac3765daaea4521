//! A project's settings for flake8, which shares ruff's rule codes and `noqa` comments.

use std::path::Path;

use globset::Glob;
use hedgerow_formats::in_list;

use super::all_files;
use crate::files;
use crate::files::up_to_root;

const SETTINGS_FILES: [&str; 3] = [".flake8", "setup.cfg", "tox.ini"];
/// The files that install or run a project's tools, besides lists of requirements.
const TOOL_EXTENSIONS: &str = "toml cfg ini yaml yml sh";
const TOOL_FILES: &str = "Makefile justfile Justfile Pipfile noxfile.py setup.py";

pub(super) fn is_used(root: &Path) -> bool {
    // Match whole names only: ruff's own settings mention plugins such as `flake8-bugbear`.
    let is_in_name = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    all_files(root).any(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let may_name_it = in_list(TOOL_FILES, &name)
            || in_list(TOOL_EXTENSIONS, &file.extension().unwrap_or_default().to_string_lossy())
            || file.strip_prefix(root).is_ok_and(hedgerow_plan::is_manifest);
        name == ".flake8"
            || may_name_it && files::text(&file).split(|c| !is_in_name(c)).any(|it| it == "flake8")
    })
}

/// The prefixes of the rule codes that flake8 ignores in a file. An empty one matches every rule.
pub(super) fn ignored_codes(root: &Path, file: &Path) -> Vec<String> {
    let mut codes = Vec::new();
    for folder in up_to_root(root, file).skip(1) {
        let path = file.strip_prefix(folder).unwrap_or(file);
        for settings in SETTINGS_FILES.map(|name| files::ini(&folder.join(name))) {
            let words = |key: &str| -> Vec<String> {
                let text = files::ini_lines(&settings, "flake8", key).join(" ");
                text.replace(',', " ")
                    .replace(':', ": ")
                    .split_whitespace()
                    .map(Into::into)
                    .collect()
            };
            codes.extend(["ignore", "extend-ignore"].into_iter().flat_map(words));
            if ["exclude", "extend-exclude"].into_iter().flat_map(words).any(|it| names(&it, path))
            {
                codes.push(String::new());
            }
            // Each entry is some patterns, a colon and some codes.
            let (mut applies, mut is_after_code) = (false, false);
            for word in words("per-file-ignores") {
                let is_code = word.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit());
                if !is_code {
                    applies = applies && !is_after_code || names(word.trim_end_matches(':'), path);
                } else if applies {
                    codes.push(word);
                }
                is_after_code = is_code;
            }
        }
    }
    codes
}

/// flake8 matches a pattern with the path and the name, of the file and of each folder above it.
fn names(pattern: &str, path: &Path) -> bool {
    let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
    Glob::new(pattern).is_ok_and(|glob| {
        let glob = glob.compile_matcher();
        path.ancestors().any(|it| glob.is_match(it)) || path.iter().any(|it| glob.is_match(it))
    })
}
