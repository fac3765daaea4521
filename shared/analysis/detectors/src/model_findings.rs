//! Findings that a model proposed. A rerun would not reproduce them, so each lasts as long as the
//! code that it quotes.

use std::path::Path;

use async_trait::async_trait;
use hedgerow_project::Project;

use crate::files::read_regular_file;
use crate::fingerprint::{Fingerprints, is_layout};
use crate::{Detector, Finding, ModelProposal, Result};

/// A shorter quotation could match by chance.
const MIN_QUOTED_CHARS: usize = 8;

/// A detector that reports those of a model's findings whose quoted code is still present.
pub struct ModelFindings(pub Vec<Finding>);

impl ModelFindings {
    pub const NAME: &'static str = "model";

    /// `None` unless the proposal quotes `source`, the file at `path`. The fingerprint covers only
    /// the file and the function, so a reworded proposal is not a new finding.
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

    /// The finding at its current line, if `source` still contains the quoted code.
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

    async fn find(&self, project: &Project) -> Result<Vec<Finding>> {
        let mut present = Vec::new();
        for finding in &self.0 {
            let source = read_regular_file(project.dir(), Path::new(&finding.path))?;
            present.extend(source.and_then(|source| Self::relocate(finding, &source)));
        }
        Ok(present)
    }
}

/// The line on which a quotation starts, ignoring formatting.
fn line_of(quote: &str, source: &[u8]) -> Option<u32> {
    let bare = |text: &str| text.replace(is_layout, "");
    let (quote, source) = (bare(quote), String::from_utf8_lossy(source));
    let at = bare(&source).find(&quote).filter(|_| quote.chars().count() >= MIN_QUOTED_CHARS)?;
    let mut passed = 0;
    (1..).zip(source.lines()).find_map(|(number, line)| {
        passed += bare(line).len();
        (passed > at).then_some(number)
    })
}
