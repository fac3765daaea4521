//! An audit's findings, read back from the log.

use hedgerow_domain::Findings;
use hedgerow_runtime::Stop;
use hedgerow_toolchain::{Detector, Finding, detector};

use crate::{Result, Site};

pub async fn findings_of(
    site: &Site,
    findings: &Findings,
) -> Result<(&'static dyn Detector, Vec<Finding>)> {
    let name = &findings.detector;
    let detector = detector(name)
        .ok_or_else(|| Stop::escalate(format!("there is no detector named {name}")))?;
    Ok((detector, site.store.json(&findings.details).await?))
}
