//! Loads a task's findings from the store, and finds a detector by name.

use std::path::PathBuf;

use hedgerow_detectors::{
    BuiltinDetector, Detector, Finding, ModelFindings, SarifDetector, linters,
};
use hedgerow_domain::{AuditFindings, detector_display_name};
use hedgerow_runtime::JobExit;

use crate::{RepoContext, Result};

/// A task's findings, and the detector that reported them.
pub async fn findings_of(
    context: &RepoContext,
    findings: &AuditFindings,
) -> Result<(Box<dyn Detector>, Vec<Finding>)> {
    let wanted: Vec<Finding> = context.store.json(&findings.details).await?;
    Ok((context.detector(&findings.detector, &wanted)?, wanted))
}

impl RepoContext {
    /// The detector of that name, ready to look for `wanted` again.
    pub fn detector(&self, name: &str, wanted: &[Finding]) -> Result<Box<dyn Detector>> {
        Ok(match name {
            BuiltinDetector::NAME => Box::new(BuiltinDetector::watching(wanted)),
            ModelFindings::NAME => Box::new(ModelFindings(wanted.to_vec())),
            SarifDetector::NAME => {
                Box::new(SarifDetector::new(self.settings.audit.sarif.clone(), wanted))
            }
            _ => linters()
                .into_iter()
                .find(|linter| linter.name() == name)
                .ok_or_else(|| JobExit::escalate(format!("there is no detector named {name}")))?,
        })
    }

    /// The reason to end a task whose findings are gone from the default branch.
    pub fn why_obsolete(&self, detector: &str) -> String {
        let detector = detector_display_name(detector);
        format!("{detector} no longer reports this on {}.", self.refs.default_branch)
    }

    /// Where audits cache their analysis of each file. The repository's commands cannot reach it.
    pub fn analysis_cache_file(&self) -> PathBuf {
        self.dir.join("readings.json")
    }
}
