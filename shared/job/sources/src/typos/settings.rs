//! Reads what a project has told `typos` and `codespell` to leave alone. Their lists of words need
//! no reading here: a word that is in any settings file is never corrected.

use std::ops::Range;
use std::path::Path;

use globset::Glob;
use hedgerow_formats::yaml::Yaml;
use hedgerow_formats::{file_name, in_list, parse_ini, pattern};
use ignore::gitignore::GitignoreBuilder;
use regex::Regex;
use serde_json::{Value, json};

const FILES: &str = "typos.toml _typos.toml .typos.toml pyproject.toml Cargo.toml .codespellrc \
    setup.cfg tox.ini .pre-commit-config.yaml";

type PathTest = Box<dyn Fn(&str) -> bool + Send + Sync>;

#[derive(Default)]
pub(super) struct SpellingSettings {
    /// Each applies to the paths in its folder, and gets them relative to that.
    excluded: Vec<(String, PathTest)>,
    ignored_text: Vec<Regex>,
    ignored_words: Vec<Regex>,
}

impl SpellingSettings {
    pub(super) fn is_settings_file(path: &str) -> bool {
        in_list(FILES, file_name(path)) || path.starts_with(".github/workflows/")
    }

    /// A file that does not parse adds nothing. The tool that owns it reports that better.
    pub(super) fn add(&mut self, path: &str, text: &str) {
        let (name, text) = (file_name(path), text.trim_start_matches('\u{feff}'));
        let folder = &path[..path.len() - name.len()];
        if name.ends_with(".toml") {
            let all: Value = toml::from_str(text).unwrap_or_default();
            self.add_codespell(folder, &all["tool"]["codespell"]);
            let tables = ["/tool/typos", "/package/metadata/typos", "/workspace/metadata/typos"];
            let tables = if name.contains("typos") { &[""][..] } else { &tables };
            tables
                .iter()
                .filter_map(|at| all.pointer(at))
                .for_each(|it| self.add_typos(folder, it));
        } else if name.ends_with("ml") {
            self.add_steps(&Yaml::parse(text).map(|it| it.to_json()).unwrap_or_default());
        } else {
            self.add_codespell(folder, &json!(parse_ini(text).unwrap_or_default())["codespell"]);
        }
    }

    fn add_typos(&mut self, folder: &str, table: &Value) {
        let mut patterns = texts(&table["files"]["extend-exclude"]);
        let types = table["type"].as_object().into_iter().flatten().map(|(_, it)| it);
        for rules in types.chain([&table["default"]]) {
            if rules["check-file"] == false {
                patterns.extend(texts(&rules["extend-glob"]));
            }
            self.ignored_text.extend(regexes(&rules["extend-ignore-re"]));
            self.ignored_words.extend(regexes(&rules["extend-ignore-words-re"]));
            self.ignored_words.extend(regexes(&rules["extend-ignore-identifiers-re"]));
        }
        let mut builder = GitignoreBuilder::new(".");
        patterns.iter().for_each(|line| drop(builder.add_line(None, line)));
        if let Ok(set) = builder.build() {
            let test = move |path: &str| set.matched_path_or_any_parents(path, false).is_ignore();
            self.excluded.push((folder.to_owned(), Box::new(test)));
        }
    }

    fn add_codespell(&mut self, folder: &str, table: &Value) {
        self.ignored_text.extend(regexes(&table["ignore-regex"]));
        let blocks = texts(&table["ignore-multiline-regex"]);
        self.ignored_text.extend(blocks.iter().flat_map(|it| Regex::new(&format!("(?s){it}"))));
        for skip in texts(&table["skip"]).iter().flat_map(|list| list.split([',', '\n'])) {
            let skip = skip.trim().trim_matches(['"', '\'']).trim_end_matches('/');
            let Ok(glob) = Glob::new(skip).map(|glob| glob.compile_matcher()) else { continue };
            // codespell tries each folder and file, by its name and by its path.
            let test = move |path: &str| {
                Path::new(path).ancestors().filter_map(|it| Some((it, it.file_name()?))).any(
                    |(path, name)| {
                        glob.is_match(name)
                            || glob.is_match(path)
                            || glob.is_match(Path::new(".").join(path))
                    },
                )
            };
            self.excluded.push((folder.to_owned(), Box::new(test)));
        }
    }

    /// The options of a pre-commit hook or a CI step that checks spelling.
    fn add_steps(&mut self, value: &Value) {
        let tool = value["id"].as_str().or(value["uses"].as_str()).unwrap_or_default();
        if tool.contains("codespell") || tool.contains("typos") {
            self.add_codespell("", &value["with"]);
            let arguments = texts(&value["args"]).join(" ");
            for found in pattern!(r"(?:--skip|-S|--exclude)[= ](\S+)").captures_iter(&arguments) {
                self.add_codespell("", &json!({ "skip": found[1] }));
            }
            for exclude in regexes(&value["exclude"]) {
                self.excluded.push((String::new(), Box::new(move |path| exclude.is_match(path))));
            }
        }
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.add_steps(item)),
            Value::Object(entries) => entries.values().for_each(|item| self.add_steps(item)),
            _ => {}
        }
    }

    pub(super) fn excludes(&self, path: &str) -> bool {
        let mut tests = self.excluded.iter();
        tests.any(|(folder, test)| path.strip_prefix(folder.as_str()).is_some_and(test))
    }

    pub(super) fn ignores_word(&self, word: &str) -> bool {
        self.ignored_words.iter().any(|ignored| ignored.is_match(word))
    }

    /// What the settings, or a spell checker's own comments, turn off.
    pub(super) fn ignored_in(&self, text: &str) -> Vec<Range<usize>> {
        let switches = pattern!(
            r"(?is)(?:spell-?checker|cspell|codespell|typos): ?(?:off|disable|ignore-begin)\s.*?(?:(?:spell-?checker|cspell|codespell|typos): ?(?:on|enable|ignore-end)|\z)"
        );
        let patterns = self.ignored_text.iter().chain([switches]);
        patterns.flat_map(|it| it.find_iter(text)).map(|found| found.range()).collect()
    }
}

/// A string, or a list of them.
fn texts(value: &Value) -> Vec<&str> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str).collect()
}

fn regexes(value: &Value) -> Vec<Regex> {
    texts(value).into_iter().filter(|it| !it.is_empty()).flat_map(Regex::new).collect()
}
