//! Finds `noqa`, `type: ignore`, `nolint` and `eslint-disable` comments that apply to one line.

use std::ops::Range;

use hedgerow_formats::pattern;
use hedgerow_syntax::Language;
use hedgerow_syntax::tree_sitter::Node;

use crate::workarounds::kind::Workaround;
use crate::workarounds::removal::{Removal, line_start, with_spacing};
use crate::workarounds::snapshot::ParsedFile;

const EXPLAINED: &str = "a comment explains it";

/// One for each rule that a comment names. `subject` is the rule, and empty for all rules.
pub(super) fn find(file: &ParsedFile<'_>) -> Vec<Workaround> {
    let comments = file.nodes().filter(|node| node.kind() == "comment");
    let found = comments.flat_map(|node| match file.language {
        Language::Python => in_python(file, node),
        _ => in_other_language(file, node),
    });
    let remarks = remarks(file);
    let explained = found.map(|it| {
        let words = [it.subject.as_str(), "noqa", "type: ignore", "type-ignore"];
        let words = if it.subject == "type" { &words[2..] } else { &words[..2] };
        let is_explained = remarks.iter().any(|(line, text)| {
            words.iter().any(|word| !word.is_empty() && text.contains(word))
                || (1..=3).contains(&it.line.saturating_sub(*line)) && names_a_tool(text)
        });
        it.kept_if(is_explained, EXPLAINED)
    });
    explained.collect()
}

/// The comments that have a line to themselves and are no directive, each with that line's number.
fn remarks<'a>(file: &ParsedFile<'a>) -> Vec<(u32, &'a str)> {
    let is_remark = |line: &str| {
        pattern!(r"^\s*(#|//)").is_match(line)
            && !pattern!(r"^\W*(eslint|nolint|(flake8|ruff|mypy):)").is_match(line)
    };
    (1..).zip(file.text.lines()).filter(|(_, line)| is_remark(line)).collect()
}

fn names_a_tool(comment: &str) -> bool {
    pattern!(r"(?i)flake|ruff|mypy|lint|typeshed|type.?check|ignore|false positive")
        .is_match(comment)
}

fn in_python(file: &ParsedFile<'_>, node: Node<'_>) -> Vec<Workaround> {
    let (start, comment) = (node.start_byte(), file.text_of(node));
    // On a line of its own, it may apply to the whole file.
    if file.text[line_start(file.text, start)..start].trim().is_empty() {
        return Vec::new();
    }
    let directives = pattern!(concat!(
        r"#\s*(?:(?i:noqa)\b(?::\s*([A-Z]+\d+(?:[,\s]+[A-Z]+\d+)*))?",
        r"|(type):\s*ignore\b(?:\s*\[[^\]]*\])?)",
    ));
    let rest = directives.replace_all(comment, "");
    let is_explained =
        !pattern!(r"^(\s*#\s*(pragma|pylint|pyright|fmt|isort|nosec)\b[^#]*)*\s*$").is_match(&rest);
    let found = directives.captures_iter(comment).flat_map(|found| {
        let whole = shifted(found.get(0).map_or(0..0, |it| it.range()), start);
        if found.get(2).is_some() {
            let removal = Removal::delete(with_spacing(file.text, whole.clone()));
            let code = format!("# {}", found[0].trim_start_matches(['#', ' ', '\t']));
            return vec![Workaround::new(
                (file.path, file.text, whole.start),
                &code,
                "type",
                removal,
            )];
        }
        each_rule(file, whole, found.get(1).map(|it| shifted(it.range(), start)), ("# noqa", ": "))
    });
    found.map(|it| it.kept_if(is_explained, EXPLAINED)).collect()
}

fn in_other_language(file: &ParsedFile<'_>, node: Node<'_>) -> Vec<Workaround> {
    let (name, separator, directive) = match file.language {
        Language::Go => ("//nolint", ":", pattern!(r"^//nolint:([\w,-]+)(.*)$")),
        _ => (
            "eslint-disable",
            " ",
            pattern!(r"^//\s*eslint-disable-(?:next-)?line\s+([\w@/-]+(?:,\s*[\w@/-]+)*)(.*)$"),
        ),
    };
    let Some(found) = directive.captures(file.text_of(node)) else { return Vec::new() };
    let rules = found.get(1).map(|it| shifted(it.range(), node.start_byte()));
    let all = each_rule(file, node.byte_range(), rules, (name, separator)).into_iter();
    let neighbours = file.text.lines().skip(node.start_position().row.saturating_sub(1)).take(3);
    let is_aligned = file.language == Language::Go
        && neighbours.filter(|line| pattern!(r"\S\s+//").is_match(line)).count() > 1;
    let all = all.map(|it| it.kept_if(!found[2].trim().is_empty(), EXPLAINED));
    all.map(|it| it.kept_if(is_aligned, "gofmt aligns other comments with it")).collect()
}

fn each_rule(
    file: &ParsedFile<'_>,
    directive: Range<usize>,
    rules: Option<Range<usize>>,
    (name, separator): (&str, &str),
) -> Vec<Workaround> {
    let (place, whole) =
        ((file.path, file.text, directive.start), with_spacing(file.text, directive));
    let Some(rules) = rules else {
        return vec![Workaround::new(place, name, "", Removal::delete(whole))];
    };
    let words = pattern!(r"[^,\s]+").find_iter(&file.text[rules.clone()]);
    let items = Vec::from_iter(words.map(|it| shifted(it.range(), rules.start)));
    let each = items.iter().enumerate().map(|(index, item)| {
        let (rule, removal) = (
            &file.text[item.clone()],
            Removal::ListItem { whole: whole.clone(), items: items.clone(), index },
        );
        Workaround::new(place, &format!("{name}{separator}{rule}"), rule, removal)
    });
    each.collect()
}

pub(super) fn shifted(range: Range<usize>, by: usize) -> Range<usize> {
    range.start + by..range.end + by
}
