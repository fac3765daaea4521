//! What a project's own linters are told to put up with. They can only ease `builtin`'s limits.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use hedgerow_syntax::Language;
use regex::Regex;

use crate::builtin::{Smell, SmellRule};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum SizeMetric {
    Statements,
    Lines,
    Levels,
    Unwraps,
}

/// Each pattern captures a limit, or else matches a rule that is turned off.
const SETTINGS: &[(Language, SizeMetric, &str)] = &[
    (Language::Rust, SizeMetric::Lines, r"too-many-lines-threshold\s*=\s*(\d+)"),
    (Language::Rust, SizeMetric::Lines, r"too.many.lines\s*=.*allow"),
    (Language::Rust, SizeMetric::Levels, r"excessive-nesting-threshold\s*=\s*(\d+)"),
    (Language::Rust, SizeMetric::Unwraps, r"unwrap.used\s*=.*allow"),
    (Language::Python, SizeMetric::Statements, r"max.statements\s*=\s*(\d+)"),
    (Language::Python, SizeMetric::Statements, r"ignore\s*=\s*\[[^\]]*\bPLR0915\b"),
    (Language::Python, SizeMetric::Levels, r"max.nested.blocks\s*=\s*(\d+)"),
    (Language::Python, SizeMetric::Levels, r"ignore\s*=\s*\[[^\]]*\bPLR1702\b"),
    (Language::JavaScript, SizeMetric::Statements, r"max-statements\W?:ESLINT"),
    (Language::JavaScript, SizeMetric::Lines, r"max-lines-per-function\W?:ESLINT"),
    (Language::JavaScript, SizeMetric::Levels, r"max-depth\W?:ESLINT"),
    (Language::Go, SizeMetric::Statements, r"funlen:\s+(?:lines:.*\s+)?statements:\s*(?:-1|(\d+))"),
    (Language::Go, SizeMetric::Lines, r"funlen:\s+(?:statements:.*\s+)?lines:\s*(\d+)"),
];
/// `"off"`, `0`, `["error", 6]` or `[2, { max: 6 }]`.
const ESLINT: &str = r"\s*(?:\[?\s*\W?(?:off|0)\b|\[[^,\]]*,(?:[^\]]*\bmax\W?:)?\s*(\d+))";

static PATTERNS: LazyLock<Vec<Option<Regex>>> = LazyLock::new(|| {
    SETTINGS.iter().map(|(.., it)| Regex::new(&it.replace("ESLINT", ESLINT)).ok()).collect()
});

#[derive(Default)]
pub struct LinterLimits(HashMap<(Language, SizeMetric), u32>);

impl LinterLimits {
    /// Whether a path, from the repository's root, holds a linter's settings.
    pub fn is_settings_file(path: &Path) -> bool {
        language_set_by(path).is_some()
    }

    /// From each such file's path and bytes. The easiest limit holds.
    pub fn new(files: &[(impl AsRef<Path>, Vec<u8>)]) -> Self {
        let mut limits = HashMap::<_, u32>::new();
        for (path, bytes) in files {
            let Some(language) = language_set_by(path.as_ref()) else { continue };
            let text = String::from_utf8_lossy(bytes);
            let lines = text.lines().map(str::trim_start);
            let lines = lines.filter(|line| !line.starts_with('#') && !line.starts_with("//"));
            let text = lines.collect::<Vec<_>>().join("\n");
            let settings = SETTINGS.iter().zip(&*PATTERNS).filter(|(it, _)| it.0 == language);
            for ((_, measure, _), pattern) in settings {
                for found in pattern.iter().flat_map(|pattern| pattern.captures_iter(&text)) {
                    let given = found.get(1).and_then(|number| number.as_str().parse().ok());
                    let limit = limits.entry((language, *measure)).or_default();
                    *limit = given.unwrap_or(u32::MAX).max(*limit);
                }
            }
        }
        Self(limits)
    }

    pub(super) fn allow(&self, path: &str, smell: &Smell) -> bool {
        let language = match Language::of(path) {
            Some(Language::TypeScript | Language::Tsx) => Language::JavaScript,
            Some(language) => language,
            None => return false,
        };
        let is_within =
            |measure, size| self.0.get(&(language, measure)).is_some_and(|limit| size <= *limit);
        match smell.rule {
            SmellRule::LongFunction => {
                is_within(SizeMetric::Statements, smell.size)
                    || is_within(SizeMetric::Lines, smell.last - smell.line + 1)
            }
            SmellRule::DeepNesting => is_within(SizeMetric::Levels, smell.size),
            SmellRule::Unwrap => is_within(SizeMetric::Unwraps, 1),
            SmellRule::DuplicateBlock | SmellRule::Todo => false,
        }
    }
}

fn language_set_by(path: &Path) -> Option<Language> {
    let name = path.to_str().filter(|name| !name.contains('/'))?.trim_start_matches('.');
    Some(match name {
        "Cargo.toml" | "clippy.toml" => Language::Rust,
        "pyproject.toml" | "ruff.toml" | "pylintrc" | "setup.cfg" => Language::Python,
        "golangci.yml" | "golangci.yaml" => Language::Go,
        _ if name.starts_with("eslint.config.") || name.starts_with("eslintrc") => {
            Language::JavaScript
        }
        _ => return None,
    })
}
