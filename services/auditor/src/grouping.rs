//! Gathers findings into tasks that take minutes to review, and that don't compete for a file.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use hedgerow_toolchain::{Finding, Severity};

/// Files with the same mechanical fixes are joined, up to these sizes.
const MOST_FILES: usize = 8;
const MOST_JOINED_FINDINGS: usize = 30;
/// Findings that take thought come a few at a time. A later audit brings the rest.
const MOST_FOR_A_MODEL: usize = 8;

/// Findings of one detector, which the linter can fix either all or none of. Never empty.
pub(crate) struct Group {
    pub findings: Vec<Finding>,
}

impl Group {
    pub(crate) fn detector(&self) -> &str {
        &self.findings[0].detector
    }

    pub(crate) fn is_fixable(&self) -> bool {
        self.findings[0].fixable
    }

    pub(crate) fn files(&self) -> Vec<String> {
        self.distinct(|finding| &finding.path)
    }

    pub(crate) fn rules(&self) -> Vec<String> {
        self.distinct(|finding| &finding.rule)
    }

    fn distinct(&self, field: impl Fn(&Finding) -> &String) -> Vec<String> {
        self.findings.iter().map(field).collect::<BTreeSet<_>>().into_iter().cloned().collect()
    }

    fn can_take(&self, other: &Self) -> bool {
        self.is_fixable()
            && other.is_fixable()
            && self.detector() == other.detector()
            && self.findings.len() + other.findings.len() <= MOST_JOINED_FINDINGS
            && self.rules() == other.rules()
            && self.files().len() < MOST_FILES
    }
}

/// Likely bugs first, then what costs nothing, then what does the most.
pub(crate) fn group(findings: Vec<Finding>) -> Vec<Group> {
    let mut by_file = BTreeMap::<_, Vec<Finding>>::new();
    for finding in findings {
        let key = (finding.detector.clone(), finding.fixable, finding.path.clone());
        by_file.entry(key).or_default().push(finding);
    }
    let mut groups = Vec::<Group>::new();
    for ((_, fixable, _), mut findings) in by_file {
        if !fixable {
            findings.sort_by_key(|finding| Reverse(finding.severity));
            findings.truncate(MOST_FOR_A_MODEL);
            findings.sort_by_key(|finding| finding.line);
        }
        let mut file = Group { findings };
        match groups.iter_mut().rfind(|group| group.can_take(&file)) {
            Some(group) => group.findings.append(&mut file.findings),
            None => groups.push(file),
        }
    }
    groups.sort_by_key(|group| {
        let has_bug = group.findings.iter().any(|finding| finding.severity == Severity::Error);
        Reverse((has_bug, group.is_fixable(), group.findings.len()))
    });
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finding(path: &str, rule: &str, fixable: bool) -> Finding {
        Finding {
            detector: "ruff".into(),
            rule: rule.into(),
            path: path.into(),
            line: 1,
            message: String::new(),
            severity: if rule == "F821" { Severity::Error } else { Severity::Warning },
            fixable,
            fingerprint: format!("{path}{rule}"),
        }
    }

    fn files(findings: Vec<Finding>) -> Vec<String> {
        group(findings).iter().map(|group| group.files().join(" ")).collect()
    }

    #[test]
    fn a_files_fixes_stay_together_and_files_with_the_same_fixes_are_joined() {
        let findings = [("a", "F401"), ("b", "F401"), ("b", "F541"), ("b", "E713"), ("c", "F401")];
        assert_eq!(
            files(findings.map(|(path, rule)| finding(path, rule, true)).into()),
            ["b", "a c"]
        );
    }

    #[test]
    fn what_the_linter_can_fix_is_never_mixed_with_what_it_cannot_and_bugs_come_first() {
        let groups = group(vec![finding("a", "F401", true), finding("a", "F821", false)]);
        assert_eq!(groups.iter().map(Group::rules).collect::<Vec<_>>(), [["F821"], ["F401"]]);
    }

    #[test]
    fn no_task_grows_past_a_quick_review() {
        let many =
            |fixable| (0..20).map(move |number| finding(&format!("{number:02}"), "F401", fixable));
        let sizes: Vec<_> =
            group(many(true).collect()).iter().map(|group| group.findings.len()).collect();
        assert_eq!(sizes, [8, 8, 4]);
        assert_eq!(
            group(vec![finding("a", "E722", false); 20])[0].findings.len(),
            MOST_FOR_A_MODEL
        );
    }
}
