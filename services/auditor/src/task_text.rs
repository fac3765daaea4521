//! Writes the task file for a group of findings.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use hedgerow_detectors::{Finding, ModelProposal};
use hedgerow_domain::{detector_display_name, plural};
use hedgerow_formats::{close_fence, code_span, escape_line, fenced, one_line, shorten, task_name};
use hedgerow_sources::SourceTask;

use crate::builtin_text::{self, RuleText};
use crate::grouping::{FindingGroup, rule_of};

/// Enough to show the pattern, and to stay within the size of a task file.
const MAX_LISTED: usize = 50;
const MAX_LINES: usize = 20;
const MAX_REASON_CHARS: usize = 24_000;

pub(crate) fn name(group: &FindingGroup) -> String {
    let first = &group.findings[0];
    if rule_of(first).is_some() || first.advice.is_some() {
        let function = first.scope.rsplit(['.', ':']).next().filter(|_| group.is_one_function());
        let words = [&first.rule, &module_of(&first.path), function.unwrap_or_default()];
        return task_name(&format!("{}.md", words.join("-").replace(['_', '/'], "-")));
    }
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

/// The file's stem, or its folder's name if the stem is generic, such as `mod`.
fn module_of(file: &str) -> String {
    let path = Path::new(file);
    let stem = path
        .file_stem()
        .filter(|stem| !["mod", "__init__", "index"].contains(&&*stem.to_string_lossy()));
    let name = stem.or(path.parent().and_then(Path::file_name)).unwrap_or(path.as_os_str());
    name.to_string_lossy().trim_matches('_').to_owned()
}

pub(crate) fn title(group: &FindingGroup) -> String {
    let first = &group.findings[0];
    if let Some(rule) = rule_of(first) {
        return builtin_text::title(rule, group);
    }
    if let Some(advice) = &first.advice {
        return advice.title.clone();
    }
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

pub(crate) fn text(group: &FindingGroup, title: &str) -> String {
    let (first, detector) = (&group.findings[0], group.detector());
    let judge = detector_display_name(detector);
    let rerun = format!("{judge} no longer reports these findings, and reports nothing new");
    let (reason, criteria) = match (&first.advice, rule_of(first)) {
        (Some(advice), _) => (
            model_reason(first, advice),
            advice.criteria.iter().map(|criterion| escape_line(criterion)).collect(),
        ),
        (None, Some(rule)) => {
            let RuleText { reason, criteria: [one, other] } = builtin_text::rule_text(rule);
            (format!("{reason}\n\n{}", finding_list(group)), vec![rerun, one.into(), other.into()])
        }
        (None, None) => {
            let fix =
                if group.is_fixable() { ", and has a safe fix of its own for each" } else { "" };
            let reason =
                format!("{detector} reports the following{fix}.\n\n{}", finding_list(group));
            (reason, vec![rerun, "The code is fixed, and no lint is suppressed".to_owned()])
        }
    };
    task_file(title, &reason, &group.files(), criteria)
}

/// The task file for what a source of work proposes.
pub(crate) fn source_text(task: &SourceTask) -> String {
    let reason = close_fence(shorten(task.reason.trim(), MAX_REASON_CHARS));
    task_file(&one_line(&task.title, 200), &reason, &task.files, task.criteria.clone())
}

fn task_file(title: &str, reason: &str, files: &[String], mut criteria: Vec<String>) -> String {
    criteria.push("Nothing else changes, and the checks pass".to_owned());
    format!(
        "# {title}\n\n{reason}\n\n## Files\n\n{}\n\n## Acceptance criteria\n\n{}\n",
        bullets(files.iter().map(|file| code_span(file))),
        bullets(criteria.into_iter()),
    )
}

fn model_reason(finding: &Finding, advice: &ModelProposal) -> String {
    format!(
        "A model read this code, at {}:\n\n{}\n\nIts reason: {}",
        place_of(finding),
        fenced(&advice.quote),
        escape_line(&finding.message)
    )
}

fn finding_list(group: &FindingGroup) -> String {
    let all = distinct_findings(&group.findings);
    let lines = all.iter().take(MAX_LISTED).map(|(places, finding)| {
        let (rule, message) = (code_span(&finding.rule), one_line(&finding.message, 300));
        format!("{} {rule}: {message}", code_span(places))
    });
    let more = all.len().saturating_sub(MAX_LISTED);
    bullets(lines.chain((more > 0).then(|| format!("and {more} more"))))
}

/// Merges findings with the same file, rule and message, and lists their lines: `a.rs:7,12`.
pub fn distinct_findings(findings: &[Finding]) -> Vec<(String, &Finding)> {
    let (mut distinct, mut index) = (Vec::new(), HashMap::new());
    for finding in findings {
        let at =
            *index.entry((&finding.path, &finding.rule, &finding.message)).or_insert_with(|| {
                distinct.push((BTreeSet::new(), finding));
                distinct.len() - 1
            });
        distinct[at].0.insert(finding.line);
    }
    let told = distinct.into_iter().map(|(lines, finding)| {
        let shown: Vec<_> = lines.iter().take(MAX_LINES).map(u32::to_string).collect();
        let more = if lines.len() > MAX_LINES { ",…" } else { "" };
        (format!("{}:{}{more}", finding.path, shown.join(",")), finding)
    });
    told.collect()
}

fn place_of(finding: &Finding) -> String {
    code_span(&format!("{}:{}", finding.path, finding.line))
}

fn bullets(lines: impl Iterator<Item = String>) -> String {
    lines.map(|line| format!("- {line}")).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn findings_that_say_the_same_of_one_file_are_listed_once() {
        let finding = |path, line, said: &str| {
            Finding::new("ruff", "R", (path, line), said.to_owned(), String::new())
        };
        let mut findings = vec![finding("a", 1, "x"), finding("a", 2, "y"), finding("a", 9, "x")];
        findings.extend([finding("a", 9, "x"), finding("b", 1, "x")]);
        assert_eq!(
            finding_list(&FindingGroup { findings }),
            "- `a:1,9` `R`: x\n- `a:2` `R`: y\n- `b:1` `R`: x"
        );
        let findings = (1..1000).map(|line| finding("a", line, "x")).collect();
        assert!(finding_list(&FindingGroup { findings }).ends_with(",19,20,…` `R`: x"));
    }
}
