//! Reads the size limits in a project's linter settings. They can only relax the built-in ones.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use hedgerow_formats::parse_ini;
use hedgerow_formats::yaml::Yaml;
use hedgerow_syntax::Language;
use regex::Regex;
use serde_json::{Value, json};

use crate::builtin::{Smell, SmellRule};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum SizeMetric {
    Statements,
    Lines,
    Levels,
    Unwraps,
}

/// The limit of a rule that is turned off.
const UNLIMITED: u32 = u32::MAX;

/// ESLint's settings are often JavaScript, so they are searched as text. A rule's value is `"off"`,
/// `0`, `["error", 6]` or `[2, { max: 6 }]`.
static ESLINT_RULE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let value = r"(?:\[?\s*\W?(?:off|0)\b|\[[^,\]]*,(?:[^\]]*\bmax\W?:)?\s*(\d+))";
    Regex::new(&format!(r"max-(statements|lines-per-function|depth)\W?:\s*{value}")).ok()
});

/// The most lenient limit that a project's linters set, for each language and metric. A smell
/// within it gets weight 0.
#[derive(Default)]
pub struct LinterLimits(HashMap<(Language, SizeMetric), u32>);

impl LinterLimits {
    /// Whether a path, relative to the root, is a file of linter settings.
    pub fn is_settings_file(path: &Path) -> bool {
        language_set_by(path).is_some()
    }

    /// Reads the path and bytes of each such file. One that does not parse sets nothing.
    pub fn new(files: &[(impl AsRef<Path>, Vec<u8>)]) -> Self {
        let mut limits = Self::default();
        for (path, bytes) in files {
            let (path, text) = (path.as_ref(), String::from_utf8_lossy(bytes));
            let text = text.trim_start_matches('\u{feff}');
            match language_set_by(path) {
                Some(Language::JavaScript) => limits.read_eslint(text),
                Some(language) => limits.read_table(language, "", &parse_settings(path, text)),
                None => {}
            }
        }
        limits
    }

    /// Searches at any depth, because the same keys sit in different tables in different files.
    fn read_table(&mut self, language: Language, name: &str, table: &Value) {
        use Language::{Go, Python, Rust};
        use SizeMetric::{Levels, Lines, Statements, Unwraps};
        for (key, value) in table.as_object().into_iter().flatten() {
            let unlimited_if = |is_off: bool| is_off.then_some(UNLIMITED);
            let allowed = unlimited_if(value == "allow" || value["level"] == "allow");
            let ignored = |rule: &str| unlimited_if(value.as_array()?.iter().any(|it| it == rule));
            let mut set = |metric, limit| self.relax(language, metric, limit);
            match (language, key.replace('_', "-").as_str()) {
                (Rust, "too-many-lines-threshold") => set(Lines, number(value)),
                (Rust, "too-many-lines") => set(Lines, allowed),
                (Rust, "excessive-nesting-threshold") => set(Levels, number(value)),
                (Rust, "unwrap-used") => set(Unwraps, allowed),
                (Python, "max-statements") => set(Statements, number(value)),
                (Python, "max-nested-blocks") => set(Levels, number(value)),
                (Python, "ignore" | "extend-ignore") => {
                    set(Statements, ignored("PLR0915"));
                    set(Levels, ignored("PLR1702"));
                }
                (Go, "statements") if name == "funlen" => {
                    set(Statements, number(value).or(unlimited_if(value == "-1")));
                }
                (Go, "lines") if name == "funlen" => set(Lines, number(value)),
                _ => self.read_table(language, key, value),
            }
        }
    }

    fn read_eslint(&mut self, text: &str) {
        let lines = text.lines().map(str::trim_start);
        let lines = lines.filter(|line| !line.starts_with('#') && !line.starts_with("//"));
        let text = lines.collect::<Vec<_>>().join("\n");
        for rule in ESLINT_RULE.iter().flat_map(|pattern| pattern.captures_iter(&text)) {
            let metric = match &rule[1] {
                "statements" => SizeMetric::Statements,
                "depth" => SizeMetric::Levels,
                _ => SizeMetric::Lines,
            };
            let limit = rule.get(2).and_then(|number| number.as_str().parse().ok());
            self.relax(Language::JavaScript, metric, limit.or(Some(UNLIMITED)));
        }
    }

    fn relax(&mut self, language: Language, metric: SizeMetric, limit: Option<u32>) {
        if let Some(limit) = limit {
            let known = self.0.entry((language, metric)).or_default();
            *known = limit.max(*known);
        }
    }

    pub(super) fn allow(&self, path: &str, smell: &Smell) -> bool {
        let language = match Language::of(path) {
            Some(Language::TypeScript | Language::Tsx) => Language::JavaScript,
            Some(language) => language,
            None => return false,
        };
        let is_within =
            |metric, size| self.0.get(&(language, metric)).is_some_and(|limit| size <= *limit);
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

/// Null if the file does not parse.
fn parse_settings(path: &Path, text: &str) -> Value {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("toml") => toml::from_str(text).unwrap_or_default(),
        Some("yml" | "yaml") => Yaml::parse(text).unwrap_or_default().to_json(),
        _ => json!(parse_ini(text).ok()),
    }
}

/// TOML has numbers. INI and YAML give text, and in INI a comment may follow.
fn number(value: &Value) -> Option<u32> {
    match value {
        Value::String(text) => text.split([' ', '#', ';']).next()?.parse().ok(),
        _ => value.as_u64()?.try_into().ok(),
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
