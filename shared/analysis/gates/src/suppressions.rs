//! Comments and attributes that silence a linter, a type checker or a coverage tool.

use hedgerow_formats::pattern;
use hedgerow_syntax::is_test_path;

use crate::change::{FileEdit, FileVersion, line_of, surplus};
use crate::report::quote;
use crate::{Gate, Violation};

/// One rule silenced in one place.
struct LintSuppression<'a> {
    path: &'a str,
    line: usize,
    /// The whole line, which tells an old suppression from a new one of the same rule.
    code: &'a str,
    directive: String,
    /// Empty if it silences every rule.
    rule: String,
}

pub(crate) fn violations(edits: &[FileEdit<'_>]) -> Vec<Violation> {
    let before: Vec<_> = edits.iter().flat_map(|edit| read(&edit.before)).collect();
    let after: Vec<_> = edits.iter().flat_map(|edit| read(&edit.after)).collect();
    let (mut added, mut gone): (Vec<_>, Vec<_>) = (after.iter().collect(), before.iter().collect());
    // Cancel the closest matches first, so that the new suppression is the one reported.
    for similarity in [2, 1, 0] {
        let key = |it: &&LintSuppression<'_>| {
            let (path, code) =
                ((similarity > 1).then_some(it.path), (similarity > 0).then_some(it.code));
            format!("{path:?} {code:?} {} {}", it.directive, it.rule)
        };
        (added, gone) = (surplus(added.clone(), gone.clone(), key), surplus(gone, added, key));
    }
    let mut found = Vec::new();
    for place in
        added.chunk_by(|a, b| (a.path, a.line, &a.directive) == (b.path, b.line, &b.directive))
    {
        let mut left = place.to_vec();
        while let Some(at) =
            gone.iter().position(|old| left.iter().any(|new| new.is_narrower_than(old)))
        {
            let old = gone.swap_remove(at);
            left.retain(|new| !new.is_narrower_than(old));
        }
        let Some(new) = left.first() else { continue };
        let rules: Vec<_> = left.iter().map(|it| it.rule.as_str()).collect();
        let what = format!("adds {}", quote(&format!("{} {}", new.directive, rules.join(", "))));
        found.push(Violation::new(Gate::Suppressions, new.path, new.line, what));
    }
    found
}

impl LintSuppression<'_> {
    fn is_narrower_than(&self, old: &Self) -> bool {
        let is_smaller_scope = match old.directive.as_str() {
            "#![allow]" => self.directive == "#[allow]",
            "eslint-disable" => self.directive == "eslint-disable-line",
            _ => false,
        };
        self.path == old.path
            && (old.directive == self.directive && old.rule.is_empty()
                || is_smaller_scope && (old.rule.is_empty() || old.rule == self.rule))
    }
}

fn read<'a>(file: &'a FileVersion<'a>) -> Vec<LintSuppression<'a>> {
    let lines: Vec<_> = file.text.lines().collect();
    let mut found = Vec::new();
    for node in file.nodes() {
        let text = file.text_of(node);
        let directives = match node.kind() {
            "attribute_item" | "inner_attribute_item" => in_attribute(text),
            // In a test, an expected type error is the assertion.
            "comment" if text.contains("@ts-expect-error") && is_type_test(file.path) => continue,
            "comment" => in_comment(text),
            _ => continue,
        };
        let line = line_of(node);
        let code = lines.get(line - 1).map_or("", |code| code.trim());
        for (directive, rules) in directives {
            let mut rules: Vec<_> =
                rules.split(',').map(str::trim).filter(|rule| !rule.is_empty()).collect();
            if rules.is_empty() {
                rules.push("");
            }
            found.extend(rules.into_iter().map(|rule| LintSuppression {
                path: file.path,
                line,
                code,
                directive: directive.clone(),
                rule: rule.to_owned(),
            }));
        }
    }
    found
}

fn is_type_test(path: &str) -> bool {
    is_test_path(path) || path.contains(".test-d.")
}

fn in_attribute(text: &str) -> Vec<(String, String)> {
    let text = pattern!(r#"(?s)(reason\s*=\s*)?"(\\.|[^"\\])*"|//[^\n]*"#).replace_all(text, "");
    let text: String = text.split_whitespace().collect();
    let directive = if text.starts_with("#!") { "#![allow]" } else { "#[allow]" };
    let lists = pattern!(r"(?:^#!?\[|,)(?:allow|expect)\(([^)]*)\)").captures_iter(&text);
    lists.map(|list| (directive.to_owned(), list[1].to_owned())).collect()
}

fn in_comment(text: &str) -> Vec<(String, String)> {
    let directives = pattern!(concat!(
        r"(?i)(?:#|//|/\*)[\s*/]*(",
        r"(?:(?:ruff|flake8): ?)?noqa|(?:type|pyright|ty|pyrefly): ?ignore|pylint: ?(?:disable(?:-next)?|skip-file)",
        r"|ruff: ?(?:disable|ignore)|mypy: ?(?:ignore-errors|disable-error-code)|nosec|pragma: ?no ?cover",
        r"|nolint|lint:(?:file-)?ignore|revive:disable(?:-next-line|-line)?",
        r"|(?:es|ox)lint-disable(?:-next-line|-line)?|tslint:disable|biome-ignore(?:-all)?|deno-lint-ignore(?:-file)?",
        r"|@ts-(?:ignore|expect-error|nocheck)|(?:istanbul|c8|v8) ignore",
        r")(?-u:\b)([^#\n]*)",
    ));
    let mut found = Vec::new();
    for parts in directives.captures_iter(text) {
        let directive = parts[1].to_lowercase().replace(": ", ":").replace("-next-line", "-line");
        let directive = directive.replace("@ts-expect-error", "@ts-ignore");
        let list = match directive.contains("lint-") || directive.starts_with("lint:") {
            true => pattern!(r"^\s+([\w@][\w@/-]*(?:\s*,\s*[\w@/-]+)*)"),
            false => pattern!(r"^\s*[:=\[]\s*([\w-]+(?:\s*,\s*[\w-]+)*)"),
        };
        let rules = list.captures(&parts[2]).filter(|_| !directive.starts_with('@'));
        found.push((directive, rules.map(|rules| rules[1].to_owned()).unwrap_or_default()));
    }
    if pattern!(r"^/\*\s*eslint\s").is_match(text) {
        let rules = pattern!(r#"([\w@/-]+)["']?\s*:\s*\[?["']?(?:off|0)"#).captures_iter(text);
        found.extend(rules.map(|rule| ("eslint-disable".to_owned(), rule[1].to_owned())));
    }
    found
}
