//! `doctor`: tries each thing that hedgerow depends on, and says how to mend it.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use console::style;
use hedgerow_context::{CheckPurpose, ProgressSink, RepoContext, sandbox_for};
use hedgerow_domain::Role as Worker;
use hedgerow_forge::RepoAddress;
use hedgerow_formats::{BACKLOG_DIR, strip_control};
use hedgerow_model::{CompletionRequest, Conversation, Message};
use hedgerow_plan::ROOT;
use hedgerow_project::{TestCounts, UnitBaseline, name_list};
use hedgerow_sandbox::{CommandSpec, Runner, TrustLevel};
use hedgerow_session::open_checker;
use hedgerow_settings::{ModelRole, REPO_FILE, Settings};
use serde::Serialize;

use super::checks::offer;
use crate::app::CliContext;
use crate::crew;
use crate::logging::{redact, tell};
use crate::show::{print, print_json};

/// `git merge-tree --write-tree` and its kin.
const OLDEST_GIT: (u32, u32) = (2, 39);

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum DiagnosisStatus {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Diagnosis {
    check: &'static str,
    status: DiagnosisStatus,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    tests: Option<TestCounts>,
}

struct DoctorReport {
    findings: Vec<Diagnosis>,
    json: bool,
}

impl DoctorReport {
    /// Printed at once, as the last checks can take minutes.
    fn note(
        &mut self,
        check: &'static str,
        outcome: Result<(DiagnosisStatus, String)>,
    ) -> Result<()> {
        let (status, detail) =
            outcome.unwrap_or_else(|error| (DiagnosisStatus::Failed, format!("{error:#}")));
        let detail = strip_control(&redact(&detail));
        if !self.json {
            let mark = match status {
                DiagnosisStatus::Ok => style("ok  ").green(),
                DiagnosisStatus::Warning => style("note").yellow(),
                DiagnosisStatus::Failed => style("FAIL").red().bold(),
            };
            print(format!(
                "{mark}  {check:10}  {}",
                detail.trim_end().replace('\n', &format!("\n{:18}", ""))
            ))?;
        }
        self.findings.push(Diagnosis { check, status, detail, tests: None });
        Ok(())
    }
}

fn fine(detail: impl Into<String>) -> Result<(DiagnosisStatus, String)> {
    Ok((DiagnosisStatus::Ok, detail.into()))
}

pub async fn doctor(app: Result<CliContext>, repo: Option<String>, json: bool) -> Result<ExitCode> {
    let mut chart = DoctorReport { findings: Vec::new(), json };
    chart.note("git", git().await)?;
    match app {
        Ok(app) => {
            let examined = examine(&mut chart, &app, repo).await;
            app.log.close().await;
            examined?;
        }
        Err(error) => chart.note("setup", Err(error))?,
    }
    if json {
        print_json(&chart.findings)?;
    }
    let failed = chart.findings.iter().any(|finding| finding.status == DiagnosisStatus::Failed);
    Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

async fn examine(chart: &mut DoctorReport, app: &CliContext, repo: Option<String>) -> Result<()> {
    let environment = &app.worker_context.environment;
    chart.note(
        "store",
        fine(match environment.database_url {
            Some(_) => "PostgreSQL".to_owned(),
            None => format!("SQLite, in {}", environment.home.display()),
        }),
    )?;
    chart.note("broker", broker(app).await)?;
    chart.note("machine", machine(app).await)?;
    let mut context = None;
    if let Some(repo) = repo {
        let opened =
            async { anyhow::Ok(app.worker_context.open(&app.repo(&repo)?, app.store()).await?) }
                .await;
        let read = match opened {
            Ok(opened) => forge(context.insert(opened)).await,
            Err(error) => Err(error),
        };
        chart.note("forge", read)?;
    }
    let settings = context.as_ref().map_or(&app.settings, |context| &context.settings);
    chart.note("sandbox", sandbox(settings))?;
    chart.note("model", models(app, settings).await)?;
    let Some(context) = context else { return Ok(()) };
    if let Some(checkout) = RepoAddress::from_canonical(context.repo.as_str()).local_path() {
        chart.note("checkout", uncommitted(checkout).await)?;
    }
    let (outcome, tests) = match checks(&context).await {
        Ok((health, detail, tests)) => (Ok((health, detail)), Some(tests)),
        Err(error) => (Err(error), None),
    };
    chart.note("checks", outcome)?;
    chart.findings.last_mut().into_iter().for_each(|finding| finding.tests = tests);
    Ok(())
}

async fn git() -> Result<(DiagnosisStatus, String)> {
    let version = Runner::default().run(CommandSpec::program("git").arg("--version")).await?.text();
    let mut numbers = version.split([' ', '.']).filter_map(|part| part.trim().parse::<u32>().ok());
    let (major, minor) = OLDEST_GIT;
    ensure!(
        numbers.next().zip(numbers.next()) >= Some(OLDEST_GIT),
        "{} is too old: install {major}.{minor} or later",
        version.trim()
    );
    fine(version)
}

async fn broker(app: &CliContext) -> Result<(DiagnosisStatus, String)> {
    if !app.log.bus().is_shared() {
        return fine("in process");
    }
    app.log.bus().depth(Worker::Cleanup).await.context("check HEDGEROW_AMQP_URL")?;
    fine("RabbitMQ")
}

async fn machine(app: &CliContext) -> Result<(DiagnosisStatus, String)> {
    if let Some(shortage) = crew::resources(app).shortage() {
        return Ok((
            DiagnosisStatus::Failed,
            format!("a worker here would claim no job: {shortage}"),
        ));
    }
    Ok(match crew::troubles(app).await?.join("\n") {
        troubles if troubles.is_empty() => {
            (DiagnosisStatus::Ok, "enough free disk and memory".to_owned())
        }
        troubles => (DiagnosisStatus::Warning, troubles),
    })
}

async fn forge(context: &RepoContext) -> Result<(DiagnosisStatus, String)> {
    context.require_creatable_branch(hedgerow_domain::BRANCH_PREFIX)?;
    context.forge.open_pulls(hedgerow_domain::BRANCH_PREFIX).await?;
    fine(format!("{}, default branch {}", context.repo, context.refs.default_branch))
}

fn sandbox(settings: &Settings) -> Result<(DiagnosisStatus, String)> {
    let Some(sandbox) = sandbox_for(settings)? else {
        return Ok((
            DiagnosisStatus::Warning,
            "turned off: commands can reach all that you can".to_owned(),
        ));
    };
    let gaps: String = sandbox.gaps().iter().map(|gap| format!("\n- {gap}")).collect();
    fine(format!("{}\nWhat it cannot stop:{gaps}", sandbox.describe()))
}

/// Each model that is named gets one request of a few tokens.
async fn models(app: &CliContext, settings: &Settings) -> Result<(DiagnosisStatus, String)> {
    let roles = [
        ModelRole::Auditor,
        ModelRole::Planner,
        ModelRole::Gardener,
        ModelRole::Reviewer,
        ModelRole::ActionReview,
    ];
    let names: std::collections::BTreeSet<_> =
        roles.iter().filter_map(|role| settings.models.for_role(*role)).collect();
    if names.is_empty() {
        let advice = "none is named, so only linters' own fixes are made; use --model or [models]";
        return Ok((DiagnosisStatus::Warning, advice.to_owned()));
    }
    let mut conversation = Conversation::default();
    conversation.push(Message::User("Reply with the word OK.".to_owned()));
    for name in &names {
        let request =
            CompletionRequest { system: "Be brief.", tools: &[], conversation: &conversation };
        app.worker_context.model(name)?.complete(&request).await?;
    }
    fine(format!("{} answered", Vec::from_iter(names).join(", ")))
}

async fn uncommitted(checkout: &Path) -> Result<(DiagnosisStatus, String)> {
    let status = CommandSpec::program("git").args([
        "--no-optional-locks",
        "status",
        "--porcelain",
        "-uall",
        "--",
        REPO_FILE,
        BACKLOG_DIR,
    ]);
    let output = Runner::default().run(status.dir(checkout).trust(TrustLevel::Host)).await?;
    Ok(match output.text().trim_end() {
        changes if output.success() && !changes.is_empty() => (
            DiagnosisStatus::Warning,
            format!("hedgerow reads only what is committed, and these are not:\n{changes}"),
        ),
        _ => (DiagnosisStatus::Ok, "no uncommitted settings or tasks".to_owned()),
    })
}

/// Fails only for what would stop work: setup, or a check that the settings name.
async fn checks(context: &RepoContext) -> Result<(DiagnosisStatus, String, TestCounts)> {
    let progress = |activity: String| {
        if ["installing", "running", "asking", "waiting"].iter().any(|it| activity.starts_with(it))
        {
            tell(format!("{:18}{}", "", strip_control(&activity)));
        }
    };
    let checker = open_checker(
        context,
        &context.refs.tip,
        CheckPurpose::Diagnosis,
        ProgressSink::Callback(&progress),
    )
    .await?;
    let (plan, baseline, report) = (&checker.slot.plan, &checker.baseline, checker.base_report());
    let mut lines = vec![report.to_string()];
    lines.extend(checker.slot.unfetched.iter().cloned());
    lines.extend(checker.planned.inferred.as_ref().and_then(offer));

    let units = plan.units.iter().enumerate();
    let blocked = units.filter(|(index, _)| baseline.blocking_setup(plan, *index).is_some());
    let blocked: Vec<_> = blocked.map(|(_, unit)| unit).collect();
    let is_hand_written = context.settings.checks.is_some();
    let is_red = report.results.iter().any(|result| !result.passed || result.fails_on_base);
    let health = if !blocked.is_empty() {
        let others_work = baseline.units.iter().any(UnitBaseline::has_working_tests);
        if others_work
            && blocked.iter().all(|unit| !unit.independent_of.is_empty() && unit.dir != ROOT)
        {
            let folders = name_list(blocked.iter().map(|unit| format!("{}/", unit.dir)), 10);
            lines
                .push(format!("Until its setup works, no change that affects {folders} can pass."));
            DiagnosisStatus::Warning
        } else {
            lines.push(format!("Fix that, or set `setup` in {REPO_FILE}."));
            DiagnosisStatus::Failed
        }
    } else if !report.passed() || is_red && is_hand_written {
        lines.push(format!("Fix that, or set `checks` in {REPO_FILE}."));
        DiagnosisStatus::Failed
    } else if is_red || !report.may_have_tested() || !checker.slot.unfetched.is_empty() {
        DiagnosisStatus::Warning
    } else {
        DiagnosisStatus::Ok
    };
    Ok((health, lines.join("\n"), report.counts()))
}
