//! Collects what each detector and source looked for, proposed and left, for the audit's event.

use std::collections::BTreeMap;

use hedgerow_detectors::{BuiltinDetector, Finding, ModelFindings, SarifDetector};
use hedgerow_domain::{AuditSearch, LeftFinding, plural};
use hedgerow_formats::{Redactor, one_line};

pub(crate) const NO_ROOM: &str = "audit.max_tasks is reached";
pub(crate) const NEEDS_MODEL: &str = "a model is needed";

/// These keep the event small.
const MAX_LEFT: usize = 25;
const MAX_CHARS: usize = 300;
const MAX_VULNERABILITY_CHARS: usize = 1000;

#[derive(Default)]
pub(crate) struct SearchReport(BTreeMap<String, AuditSearch>);

impl SearchReport {
    fn of(&mut self, detector: &str) -> &mut AuditSearch {
        let new = || AuditSearch { detector: detector.to_owned(), ..AuditSearch::default() };
        self.0.entry(detector.to_owned()).or_insert_with(new)
    }

    pub(crate) fn looked_for(&mut self, detector: &str, what: &str) {
        self.of(detector).looked_for = what.to_owned();
    }

    /// For a linter or another detector that ran to its end.
    pub(crate) fn ran(&mut self, detector: &str, source_files: usize) {
        let what = match detector {
            BuiltinDetector::NAME => {
                format!("tangled code, copies and old TODOs in {}", plural(source_files, "file"))
            }
            ModelFindings::NAME => "problems that no linter finds".to_owned(),
            SarifDetector::NAME => "what the commands in audit.sarif report".to_owned(),
            _ => "what the linter reports".to_owned(),
        };
        self.looked_for(detector, &what);
    }

    pub(crate) fn propose(&mut self, detector: &str, title: &str) {
        self.of(detector).proposed.push(title.to_owned());
    }

    pub(crate) fn leave(&mut self, detector: &str, what: &str, why: &str) {
        self.of(detector).left.push(LeftFinding { what: what.to_owned(), why: why.to_owned() });
    }

    pub(crate) fn vulnerabilities(&mut self, detector: &str, found: Vec<String>) {
        self.of(detector).vulnerabilities = found;
    }

    /// Removes the findings for which `is_left` is true, and records how many each detector had.
    pub(crate) fn leave_findings(
        &mut self,
        findings: &mut Vec<Finding>,
        why: &str,
        is_left: impl Fn(&Finding) -> bool,
    ) {
        self.count(&Vec::from_iter(findings.extract_if(.., |finding| is_left(finding))), why);
    }

    pub(crate) fn count<'f>(&mut self, left: impl IntoIterator<Item = &'f Finding>, why: &str) {
        let mut counts = BTreeMap::<_, usize>::new();
        left.into_iter().for_each(|finding| *counts.entry(&finding.detector).or_default() += 1);
        for (detector, count) in counts {
            self.leave(detector, &plural(count, "finding"), why);
        }
    }

    /// Leaves out a source that does not apply to the repository.
    pub(crate) fn finish(self, redactor: &Redactor) -> Vec<AuditSearch> {
        let mut searches = Vec::from_iter(self.0.into_values());
        searches.retain(|it| {
            *it != AuditSearch { detector: it.detector.clone(), ..Default::default() }
        });
        for AuditSearch { looked_for, proposed, left, vulnerabilities, .. } in &mut searches {
            vulnerabilities.truncate(MAX_LEFT);
            for text in vulnerabilities {
                *text = one_line(&redactor.mask(text), MAX_VULNERABILITY_CHARS);
            }
            if left.len() > MAX_LEFT {
                let what = format!("{} more", left.drain(MAX_LEFT - 1..).count());
                left.push(LeftFinding { what, why: "they are not listed".to_owned() });
            }
            let texts = left.iter_mut().flat_map(|it| [&mut it.what, &mut it.why]);
            for text in texts.chain(proposed).chain([looked_for]) {
                *text = one_line(&redactor.mask(text), MAX_CHARS);
            }
        }
        searches
    }
}
