//! An audit's findings, read back from the log, and the detectors that look for them.

use std::path::PathBuf;

use hedgerow_detectors::{
    BuiltinDetector, Detector, Finding, ModelFindings, SarifDetector, linters,
};
use hedgerow_domain::{AuditFindings, detector_display_name};
use hedgerow_runtime::JobExit;

use crate::{RepoContext, Result};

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
            SarifDetector::NAME => Box::new(SarifDetector(self.settings.audit.sarif.clone())),
            _ => linters()
                .into_iter()
                .find(|linter| linter.name() == name)
                .ok_or_else(|| JobExit::escalate(format!("there is no detector named {name}")))?,
        })
    }

    /// Why a task ends when its findings have gone from the default branch.
    pub fn why_obsolete(&self, detector: &str) -> String {
        let detector = detector_display_name(detector);
        format!("{detector} no longer reports this on {}.", self.refs.default_branch)
    }

    /// Where an audit keeps what it has read, out of reach of the repository's commands.
    pub fn analysis_cache_file(&self) -> PathBuf {
        self.dir.join("readings.json")
    }
}
