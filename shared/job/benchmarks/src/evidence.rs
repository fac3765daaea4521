//! `bench evidence`: what all the evidence for a change costs, against one run of its tests.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, bail};
use hedgerow_context::{Checker, CheckoutSpec, ProgressSink};
use hedgerow_domain::{CommitId, Grade, plural};
use hedgerow_forge::{RepoAddress, WebUrls};
use hedgerow_git::{ChangeSpec, CiCheckout};
use hedgerow_prove::{ChangeOwner, EvidenceRequest, gather};
use hedgerow_settings::Environment;
use serde::Serialize;

use crate::host::Instance;
use crate::support::rounded;
use crate::{BenchHost, BenchOutcome};

#[derive(Serialize)]
struct EvidenceFigures {
    /// Setup and the checks on the base, which later changes find in the cache.
    baseline_s: f64,
    /// Everything that `prove` does once the baseline is cached.
    evidence_s: f64,
    /// The project's test commands on the change, in a checkout that is already set up.
    suite_s: f64,
    /// Its other checks, such as linters. `evidence_s` includes a run of them.
    other_checks_s: f64,
    /// `evidence_s` over `suite_s`.
    ratio: f64,
    /// How many tests ran in `suite_s`.
    tests: usize,
    grade: Grade,
}

pub async fn run(host: &BenchHost, path: &Path, base: &str, head: &str) -> Result<BenchOutcome> {
    let stopped = (host.stop_signal)()?;
    let home = tempfile::Builder::new().prefix("hedgerow-bench-").tempdir()?;
    let instance =
        host.open(Environment::from_map([("HEDGEROW_HOME", home.path())])?, None).await?;
    let (base, head, ci) = (Some(base), Some(head), CiCheckout::default());
    let spec = ChangeSpec { base, head, ci, keep_new: &|_| false };
    let figures = tokio::select! {
        figures = measure(host, &instance, path, &spec) => Some(figures),
        () = stopped => None,
    };
    instance.log.close().await;
    let Some(figures) = figures.transpose()? else { return Ok(BenchOutcome::Interrupted) };
    host.report(&figures, describe(&figures))?;
    Ok(BenchOutcome::Finished)
}

async fn measure(
    host: &BenchHost,
    instance: &Instance,
    path: &Path,
    spec: &ChangeSpec<'_>,
) -> Result<EvidenceFigures> {
    let urls = WebUrls::of(&instance.context.environment);
    let address = RepoAddress::parse(&path.to_string_lossy(), &urls)?;
    let open = || instance.context.open_change(&address, instance.log.store(), spec);

    host.progress("the baseline…");
    let started = Instant::now();
    let (context, change) = open().await?;
    drop(context.checker_of(&change, ProgressSink::NONE).await?);
    let baseline_s = started.elapsed().as_secs_f64();

    // The evidence comes first, so that it gains nothing from a build of the change by the suite.
    host.progress("the evidence…");
    let (started, notify) = (Instant::now(), host.notify);
    let note = |step: String| notify(format!("{:7.1} s  {step}", started.elapsed().as_secs_f64()));
    let (context, change) = open().await?;
    let mut checker = context.checker_of(&change, ProgressSink::Callback(&note)).await?;
    let owner = ChangeOwner::Branch { allowed: &[] };
    let request = EvidenceRequest { head: &change.head, owner, checks: None };
    let evidence = gather(&mut checker, request).await?.evidence;
    let evidence_s = started.elapsed().as_secs_f64();
    if evidence.grade == Grade::Failed {
        let failure = evidence.headline();
        bail!("the change fails, which skips most of the evidence; choose another: {failure}");
    }

    host.progress("the suite alone…");
    let (suite_s, other_checks_s, tests) = time_checks(&mut checker, &change.head).await?;
    Ok(EvidenceFigures {
        baseline_s: rounded(baseline_s),
        evidence_s: rounded(evidence_s),
        suite_s: rounded(suite_s),
        other_checks_s: rounded(other_checks_s),
        ratio: rounded(evidence_s / suite_s),
        tests,
        grade: evidence.grade,
    })
}

/// The seconds that the checks with tests take, the seconds that the others take, and how many tests
/// ran. No result comes from the cache.
async fn time_checks(checker: &mut Checker<'_>, head: &CommitId) -> Result<(f64, f64, usize)> {
    let unprepared = checker.open(&CheckoutSpec::of(head)).await?;
    if let Some(failure) = unprepared.or(checker.slot.start_services().await?) {
        bail!("cannot run the suite: {}", failure.summary());
    }
    let (mut suite, mut others, mut tests) = (0.0, 0.0, 0);
    for (unit, check) in checker.checks() {
        let started = Instant::now();
        let result = checker.slot.project.check(unit, check).await?;
        let ran = result.counts().ran();
        *(if ran > 0 { &mut suite } else { &mut others }) += started.elapsed().as_secs_f64();
        tests += ran;
    }
    if tests == 0 {
        bail!(
            "no test was seen to run, so there is no suite to compare with; see `hedgerow doctor`"
        );
    }
    Ok((suite, others, tests))
}

fn describe(figures: &EvidenceFigures) -> String {
    let EvidenceFigures { baseline_s, evidence_s, suite_s, other_checks_s, ratio, .. } = figures;
    format!(
        "baseline      {baseline_s:.2} s, with setup\n\
         suite alone   {suite_s:.2} s, {}\n\
         other checks  {other_checks_s:.2} s\n\
         evidence      {evidence_s:.2} s, {}\n\
         The evidence took {ratio:.2} times one run of the suite.",
        plural(figures.tests, "test"),
        figures.grade
    )
}
