//! Writes the task file for a group of findings.

use std::path::Path;

use hedgerow_domain::plural;
use hedgerow_formats::{code_span, one_line, task_name};

use crate::grouping::Group;

/// Enough to show the pattern, and to stay within the size of a task file.
const MOST_LISTED: usize = 50;

pub(crate) fn name(group: &Group) -> String {
    let place = match &group.files()[..] {
        [file] => Some(module_of(file)),
        _ => None,
    };
    let rule = match &group.rules()[..] {
        [rule] => rule.rsplit("::").next().map(str::to_owned),
        rules => place.is_none().then(|| rules.join("-").replace("clippy::", "")),
    };
    let words: Vec<_> =
        [Some(group.detector().to_owned()), rule, place].into_iter().flatten().collect();
    task_name(&format!("{}.md", words.join("-").replace('_', "-")))
}

/// The file's stem, or its folder's name where the stem says nothing.
fn module_of(file: &str) -> String {
    let path = Path::new(file);
    let stem =
        path.file_stem().filter(|stem| !["mod", "__init__"].contains(&&*stem.to_string_lossy()));
    let name = stem.or(path.parent().and_then(Path::file_name)).unwrap_or(path.as_os_str());
    name.to_string_lossy().trim_matches('_').to_owned()
}

pub(crate) fn title(group: &Group) -> String {
    let (detector, files) = (group.detector(), group.files());
    let place = match &files[..] {
        [file] => one_line(file, 80),
        _ => plural(files.len(), "file"),
    };
    match &group.rules()[..] {
        [rule] if rule.starts_with(detector) => format!("Fix {rule} in {place}"),
        [rule] => format!("Fix {detector}'s {rule} in {place}"),
        _ => format!(
            "Fix {} in {place}",
            plural(group.findings.len(), &format!("{detector} finding"))
        ),
    }
}

pub(crate) fn text(group: &Group, title: &str) -> String {
    let detector = group.detector();
    let mut findings: Vec<_> = group
        .findings
        .iter()
        .take(MOST_LISTED)
        .map(|finding| {
            let place = code_span(&format!("{}:{}", finding.path, finding.line));
            format!("- {place} {}: {}", code_span(&finding.rule), one_line(&finding.message, 300))
        })
        .collect();
    if group.findings.len() > MOST_LISTED {
        findings
            .push(format!("- and {} more of the same rules", group.findings.len() - MOST_LISTED));
    }
    let files: Vec<_> = group.files().iter().map(|file| format!("- {}", code_span(file))).collect();
    let remedy = if group.is_fixable() { ", and has a safe fix of its own for each" } else { "" };
    format!(
        "# {title}\n\n\
         With this project's own settings, {detector} reports the following{remedy}.\n\n{}\n\n\
         ## Files\n\n{}\n\n\
         ## Acceptance criteria\n\n\
         - {detector} no longer reports these findings, and reports nothing new\n\
         - The code is mended, and no lint is suppressed\n\
         - Nothing else changes, and the checks pass\n",
        findings.join("\n"),
        files.join("\n"),
    )
}
