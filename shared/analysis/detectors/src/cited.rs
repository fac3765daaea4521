//! Findings that a model made. No rerun would repeat them, so they last as long as their code does.

use std::path::Path;

use async_trait::async_trait;

use crate::fingerprint::{Fingerprints, is_layout};
use crate::{Detector, DetectorError, plain_file};
use crate::{Finding, ModelProposal};
use hedgerow_project::Project;

/// Anything shorter is found by chance.
const LEAST_QUOTED_CHARS: usize = 8;

pub struct ModelFindings(pub Vec<Finding>);

impl ModelFindings {
    pub const NAME: &'static str = "model";

    /// `None` unless the advice quotes `source`, the file at `path`. The fingerprint is of the
    /// file and the function alone, so that no rewording makes it new.
    pub fn finding(
        rule: &str,
        (path, source): (&str, &[u8]),
        reason: String,
        advice: ModelProposal,
    ) -> Option<Finding> {
        let line = line_of(&advice.quote, source)?;
        let scope = crate::builtin::enclosing_function(path, source, line).unwrap_or_default();
        let fingerprint = Fingerprints::default().next(&[Self::NAME, path, &scope]);
        let finding = Finding::new(Self::NAME, rule, (path, line), reason, fingerprint);
        Some(Finding { scope, advice: Some(advice), ..finding })
    }

    /// The finding at its present line, if `source` still holds what it quotes.
    pub fn relocate(finding: &Finding, source: &[u8]) -> Option<Finding> {
        let line = line_of(&finding.advice.as_ref()?.quote, source)?;
        Some(Finding { line, last_line: line, ..finding.clone() })
    }
}

#[async_trait]
impl Detector for ModelFindings {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn can_judge(&self) -> bool {
        false
    }

    async fn find(&self, project: &Project) -> Result<Vec<Finding>, DetectorError> {
        let mut present = Vec::new();
        for finding in &self.0 {
            let source = plain_file(project.dir(), Path::new(&finding.path))?;
            present.extend(source.and_then(|source| Self::relocate(finding, &source)));
        }
        Ok(present)
    }
}

/// Where a quotation begins, however either is laid out.
fn line_of(quote: &str, source: &[u8]) -> Option<u32> {
    let bare = |text: &str| text.replace(is_layout, "");
    let (quote, source) = (bare(quote), String::from_utf8_lossy(source));
    let at = bare(&source).find(&quote).filter(|_| quote.chars().count() >= LEAST_QUOTED_CHARS)?;
    let mut passed = 0;
    (1..).zip(source.lines()).find_map(|(number, line)| {
        passed += bare(line).len();
        (passed > at).then_some(number)
    })
}
