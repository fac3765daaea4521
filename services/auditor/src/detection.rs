//! Runs every detector but the model on the default branch.

use std::collections::HashSet;

use hedgerow_formats::shorten;
use hedgerow_settings::Detector;
use hedgerow_site::{Progress, Result, Site};
use hedgerow_toolchain::{Builtin, Finding, Sarif, linters_for};

use crate::last_year::{Ages, ages};
use crate::packages::excuse_copies_between;
use crate::scan::scan;
use crate::survey::Note;

const MAX_FAILURE_CHARS: usize = 2000;

#[derive(Default)]
pub(crate) struct Detection {
    pub findings: Vec<Finding>,
    /// The detectors that gave an answer.
    pub answered: HashSet<&'static str>,
    pub failures: Vec<String>,
    pub skipped: Vec<Finding>,
    pub ages: Ages,
    /// The files that `builtin` judged, and how many it had to parse for that.
    pub sources: Vec<String>,
    pub parsed: usize,
}

impl Detection {
    pub(crate) fn fail(&mut self, why: impl ToString) {
        self.failures.push(shorten(&why.to_string(), MAX_FAILURE_CHARS));
    }

    fn add(&mut self, detector: &'static str, mut findings: Vec<Finding>) {
        self.skipped.extend(findings.extract_if(.., |finding| finding.rule == Finding::SKIPPED));
        self.findings.append(&mut findings);
        self.answered.insert(detector);
    }
}

pub(crate) fn is_on(site: &Site, detector: Detector) -> bool {
    site.settings.audit.detectors.as_ref().is_none_or(|named| named.contains(&detector))
}

pub(crate) async fn detect(site: &Site, note: Note<'_>) -> Result<Detection> {
    let mut detection = Detection::default();
    let mut files = site.mirror.list_files(&site.refs.tip, "").await?;
    let linters = linters_for(&Vec::from_iter(files.iter().map(|file| &file.path)));
    files.retain(|file| !file.is_symlink && file.path.to_str().is_some());

    // The model is sent to the places that `builtin` finds.
    if is_on(site, Detector::Builtin) || is_on(site, Detector::Model) {
        note(format!("running {}", Builtin::NAME));
        let mut scan = scan(site, &files).await?;
        excuse_copies_between(&files, &mut scan.findings);
        (detection.sources, detection.parsed) = (scan.sources, scan.parsed);
        detection.ages = ages(site, &files, &scan.findings).await?;
        detection.add(Builtin::NAME, scan.findings);
    }

    let audit = &site.settings.audit;
    let mut programs = match &audit.detectors {
        Some(named) => {
            let is_program = |it: &&Detector| !matches!(it, Detector::Builtin | Detector::Model);
            named.iter().filter(is_program).map(|detector| detector.as_str()).collect()
        }
        None if audit.sarif.is_empty() => linters,
        None => [linters, vec![Sarif::NAME]].concat(),
    };
    if programs.is_empty() {
        return Ok(detection);
    }
    programs.sort_unstable();
    programs.dedup();
    let bench = site.bench_for_detectors(&site.refs.tip, Progress::To(note)).await?;
    for name in programs {
        note(format!("running {name}"));
        match site.detector(name, &[])?.find(&bench.project).await {
            Ok(findings) => detection.add(name, findings),
            Err(error) => detection.fail(error),
        }
    }
    Ok(detection)
}
