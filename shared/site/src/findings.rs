//! An audit's findings, read back from the log, and the detectors that look for them.

use std::path::PathBuf;

use hedgerow_domain::{Findings, detector_in_words};
use hedgerow_runtime::Stop;
use hedgerow_toolchain::{Builtin, Cited, Detector, Finding, Sarif, linters};

use crate::{Result, Site};

pub async fn findings_of(
    site: &Site,
    findings: &Findings,
) -> Result<(Box<dyn Detector>, Vec<Finding>)> {
    let wanted: Vec<Finding> = site.store.json(&findings.details).await?;
    Ok((site.detector(&findings.detector, &wanted)?, wanted))
}

impl Site {
    /// The detector of that name, ready to look for `wanted` again.
    pub fn detector(&self, name: &str, wanted: &[Finding]) -> Result<Box<dyn Detector>> {
        Ok(match name {
            Builtin::NAME => Box::new(Builtin::watching(wanted)),
            Cited::NAME => Box::new(Cited(wanted.to_vec())),
            Sarif::NAME => Box::new(Sarif(self.settings.audit.sarif.clone())),
            _ => linters()
                .into_iter()
                .find(|linter| linter.name() == name)
                .ok_or_else(|| Stop::escalate(format!("there is no detector named {name}")))?,
        })
    }

    /// Why a task ends when its findings have gone from the default branch.
    pub fn why_obsolete(&self, detector: &str) -> String {
        let detector = detector_in_words(detector);
        format!("{detector} no longer reports this on {}.", self.refs.default_branch)
    }

    /// Where an audit keeps what it has read, out of reach of the repository's commands.
    pub fn readings_file(&self) -> PathBuf {
        self.dir.join("readings.json")
    }
}
