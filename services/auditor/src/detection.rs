//! Runs every detector except `model` on the default branch.

use std::collections::HashSet;

use hedgerow_context::{DetectedPlan, ProgressSink, RepoContext, Result};
use hedgerow_detectors::{BuiltinDetector, Finding, SarifDetector, linters_for};
use hedgerow_formats::shorten;
use hedgerow_settings::DetectorName;

use crate::audit_plan::OnActivity;
use crate::code_age::{CodeAges, ages};
use crate::packages::ignore_copies_across_packages;
use crate::scan::scan;

const MAX_FAILURE_CHARS: usize = 2000;

#[derive(Default)]
pub(crate) struct Detection {
    pub findings: Vec<Finding>,
    /// The detectors that ran to completion.
    pub completed: HashSet<&'static str>,
    pub failures: Vec<String>,
    pub skipped: Vec<Finding>,
    pub ages: CodeAges,
    /// The files that `builtin` analysed, and how many of them were not in the cache.
    pub sources: Vec<String>,
    pub parsed: usize,
}

impl Detection {
    pub(crate) fn fail(&mut self, why: impl ToString) {
        self.failures.push(shorten(&why.to_string(), MAX_FAILURE_CHARS));
    }

    fn add(&mut self, detector: &'static str, mut findings: Vec<Finding>) {
        self.skipped.extend(findings.extract_if(.., |finding| finding.rule == Finding::SKIPPED));
        let is_failure = |finding: &mut Finding| finding.rule == SarifDetector::FAILED_COMMAND;
        let failures = Vec::from_iter(findings.extract_if(.., is_failure));
        self.findings.append(&mut findings);
        if failures.is_empty() {
            self.completed.insert(detector);
        }
        failures.into_iter().for_each(|failure| self.fail(failure.message));
    }
}

pub(crate) fn is_on(context: &RepoContext, detector: DetectorName) -> bool {
    let audit = &context.settings.audit;
    audit.detectors.as_ref().map_or(!audit.skip.contains(&detector), |it| it.contains(&detector))
}

pub(crate) async fn detect(
    context: &RepoContext,
    build_plan: Option<DetectedPlan>,
    on_activity: OnActivity<'_>,
) -> Result<Detection> {
    let mut detection = Detection::default();
    let mut files = context.mirror.list_files(&context.refs.tip, "").await?;
    let linters = linters_for(&Vec::from_iter(files.iter().map(|file| &file.path)));
    files.retain(|file| !file.is_symlink && file.path.to_str().is_some());

    // The `model` detector reads the code that `builtin` finds.
    if is_on(context, DetectorName::Builtin) || is_on(context, DetectorName::Model) {
        on_activity(format!("running {}", BuiltinDetector::NAME));
        let mut scan = scan(context, &files).await?;
        ignore_copies_across_packages(&files, &mut scan.findings);
        (detection.sources, detection.parsed) = (scan.sources, scan.parsed);
        detection.ages = ages(context, &files, &scan.findings).await?;
        detection.add(BuiltinDetector::NAME, scan.findings);
    }

    let audit = &context.settings.audit;
    let mut programs = match &audit.detectors {
        Some(named) => {
            let is_program = |it: &&DetectorName| {
                matches!(it, DetectorName::Clippy | DetectorName::Ruff | DetectorName::Sarif)
            };
            named.iter().filter(is_program).map(|detector| detector.as_str()).collect()
        }
        None if audit.sarif.is_empty() => linters,
        None => [linters, vec![SarifDetector::NAME]].concat(),
    };
    if audit.detectors.is_none() {
        programs.retain(|name| audit.skip.iter().all(|skipped| skipped.as_str() != *name));
    }
    if programs.is_empty() {
        return Ok(detection);
    }
    programs.sort_unstable();
    programs.dedup();
    let build_plan = match build_plan {
        Some(plan) => plan,
        None => context.plan().await?,
    };
    let progress = ProgressSink::Callback(on_activity);
    let slot = context.slot_for_detectors(&build_plan, &context.refs.tip, progress).await?;
    for name in programs {
        on_activity(format!("running {name}"));
        match context.detector(name, &[])?.find(&slot.project).await {
            Ok(findings) => detection.add(name, findings),
            Err(error) => detection.fail(error),
        }
    }
    Ok(detection)
}
