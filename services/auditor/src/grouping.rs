//! Groups findings into tasks that take minutes to review, and ranks the groups.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use hedgerow_detectors::builtin::SmellRule;
use hedgerow_detectors::{BuiltinDetector, Finding, Severity};

/// Files with the same automatic fixes share one task, up to these limits.
const MAX_FILES: usize = 8;
const MAX_JOINED_FINDINGS: usize = 30;
/// A task for a model gets only a few findings. A later audit proposes the rest.
const MAX_FINDINGS_FOR_MODEL: usize = 8;

/// The score of an ordinary lint in a file that never changes.
const DEFAULT_MIN_SCORE: u32 = 20;
/// A project with fewer source files has few findings, so it has no minimum score.
const SMALL_PROJECT: usize = 10;

/// How many recent commits changed each file.
pub(crate) type Churn = HashMap<PathBuf, u32>;

/// The findings for one task. They come from one detector, and either all or none have an automatic
/// fix. Never empty.
pub(crate) struct FindingGroup {
    pub findings: Vec<Finding>,
}

impl FindingGroup {
    pub(crate) fn detector(&self) -> &str {
        &self.findings[0].detector
    }

    pub(crate) fn is_fixable(&self) -> bool {
        self.findings[0].fixable
    }

    pub(crate) fn is_one_function(&self) -> bool {
        self.findings.iter().all(|finding| finding.scope == self.findings[0].scope)
    }

    pub(crate) fn files(&self) -> Vec<String> {
        distinct(self.findings.iter().flat_map(Finding::files))
    }

    pub(crate) fn rules(&self) -> Vec<String> {
        distinct(self.findings.iter().map(|finding| &finding.rule))
    }

    /// The heaviest finding counts in full, and each of the others counts an eighth.
    fn score(&self, churn: &Churn) -> u32 {
        let weights = self.findings.iter().map(|finding| finding.weight);
        let most = weights.clone().max().unwrap_or_default();
        let weight = f64::from(most) + f64::from(weights.sum::<u32>() - most) / 8.0;
        let changes = self.findings.iter().filter_map(|it| churn.get(Path::new(&it.path))).max();
        score(weight, changes)
    }

    fn can_take(&self, other: &Self) -> bool {
        self.is_fixable()
            && other.is_fixable()
            && self.detector() == other.detector()
            && self.findings.len() + other.findings.len() <= MAX_JOINED_FINDINGS
            && self.rules() == other.rules()
            && self.files().len() < MAX_FILES
    }
}

fn score(weight: f64, changes: Option<&u32>) -> u32 {
    (100.0 * weight * f64::from(4 + changes.unwrap_or(&0)).log2()) as u32
}

/// A project chose its linters' rules, so their findings always qualify. `builtin`'s must reach
/// `min_score`.
pub(crate) fn is_worth_a_task(finding: &Finding, churn: &Churn, min_score: u32) -> bool {
    let score = score(finding.weight.into(), churn.get(Path::new(&finding.path)));
    rule_of(finding).is_none() || (finding.weight > 0 && score / 100 >= min_score)
}

pub(crate) fn default_min_score(source_files: usize) -> u32 {
    if source_files < SMALL_PROJECT { 0 } else { DEFAULT_MIN_SCORE }
}

fn distinct<'a>(texts: impl Iterator<Item = &'a String>) -> Vec<String> {
    texts.collect::<BTreeSet<_>>().into_iter().cloned().collect()
}

/// The `builtin` rule of a finding, or `None` if it is another detector's.
pub(crate) fn rule_of(finding: &Finding) -> Option<SmellRule> {
    SmellRule::named(&finding.rule).filter(|_| finding.detector == BuiltinDetector::NAME)
}

/// Within a file, findings with the same key go into one task.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum GroupKey {
    File,
    Function { line: u32 },
    CopiesOf { line: u32 },
    Alone { line: u32, fingerprint: String },
}

fn subject_of(finding: &Finding) -> (String, GroupKey) {
    let (path, line) = finding.original.clone().unwrap_or((finding.path.clone(), finding.line));
    let subject = match rule_of(finding) {
        Some(SmellRule::LongFunction | SmellRule::DeepNesting) => GroupKey::Function { line },
        Some(SmellRule::DuplicateBlock) => GroupKey::CopiesOf { line },
        Some(SmellRule::Unwrap) | None if finding.advice.is_none() => GroupKey::File,
        _ => GroupKey::Alone { line, fingerprint: finding.fingerprint.clone() },
    };
    (path, subject)
}

/// The order is likely bugs, then automatic fixes, then by weight and churn.
pub(crate) fn group(findings: Vec<Finding>, churn: &Churn) -> Vec<FindingGroup> {
    let mut by_subject = BTreeMap::<_, Vec<Finding>>::new();
    for finding in findings {
        let key = (finding.detector.clone(), finding.fixable, subject_of(&finding));
        by_subject.entry(key).or_default().push(finding);
    }
    let mut groups = Vec::<FindingGroup>::new();
    for ((_, fixable, _), mut findings) in by_subject {
        if !fixable {
            findings.sort_by_key(|finding| Reverse((finding.severity, finding.weight)));
            findings.truncate(MAX_FINDINGS_FOR_MODEL);
            findings.sort_by(|one, other| (&one.path, one.line).cmp(&(&other.path, other.line)));
        }
        let mut new = FindingGroup { findings };
        match fixable.then(|| groups.iter_mut().rfind(|group| group.can_take(&new))).flatten() {
            Some(group) => group.findings.append(&mut new.findings),
            None => groups.push(new),
        }
    }
    rank(groups, churn)
}

/// Tasks on the same file run one at a time, so each further one ranks lower.
fn rank(mut groups: Vec<FindingGroup>, churn: &Churn) -> Vec<FindingGroup> {
    groups.sort_by_cached_key(|group| Reverse(group.score(churn)));
    let mut turns = HashMap::<String, u32>::new();
    let keyed = groups.into_iter().map(|group| {
        let turn = turns.entry(group.findings[0].path.clone()).or_default();
        *turn += 1;
        let has_bug = group.findings.iter().any(|finding| finding.severity == Severity::Error);
        (Reverse((has_bug, group.is_fixable(), group.score(churn) / *turn)), group)
    });
    let mut keyed: Vec<_> = keyed.collect();
    keyed.sort_by_key(|(key, _)| *key);
    keyed.into_iter().map(|(_, group)| group).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finding(path: &str, rule: &str, fixable: bool) -> Finding {
        Finding {
            severity: if rule == "F821" { Severity::Error } else { Severity::Warning },
            fixable,
            ..Finding::new("ruff", rule, (path, 1), String::new(), format!("{path}{rule}"))
        }
    }

    fn group(findings: Vec<Finding>) -> Vec<FindingGroup> {
        super::group(findings, &Churn::new())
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
        assert_eq!(
            groups.iter().map(FindingGroup::rules).collect::<Vec<_>>(),
            [["F821"], ["F401"]]
        );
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
            MAX_FINDINGS_FOR_MODEL
        );
    }
}
