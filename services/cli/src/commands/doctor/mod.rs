//! `doctor`: tests each thing that hedgerow depends on, and says how to fix it.

mod agents;
mod forge_access;
mod repos;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use console::style;
use hedgerow_context::{CheckPurpose, ProgressSink, RepoContext, sandbox_for};
use hedgerow_domain::Role;
use hedgerow_forge::RepoAddress;
use hedgerow_formats::{BACKLOG_DIR, strip_control};
use hedgerow_git::OLDEST_GIT;
use hedgerow_plan::ROOT;
use hedgerow_project::{TestCounts, UnitBaseline, name_list};
use hedgerow_sandbox::{CommandSpec, Runner, TrustLevel};
use hedgerow_session::open_checker;
use hedgerow_settings::{REPO_FILE, Settings};
use hedgerow_views::repo_overview::RepoOverview;
use serde::Serialize;

use self::DiagnosisStatus::{Failed, Warning};
use super::checks::suggest_settings;
use crate::context::CliContext;
use crate::error::{CommandError, Result};
use crate::logging::{notify, redact};
use crate::output::{print, print_json};
use crate::workers;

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
    #[serde(skip_serializing_if = "Option::is_none")]
    repo: Option<RepoOverview>,
}

/// A status and its detail. An error counts as `Failed`.
type Diagnosed = Result<(DiagnosisStatus, String)>;

struct DoctorReport {
    diagnoses: Vec<Diagnosis>,
    json: bool,
}

impl DoctorReport {
    /// Prints the result at once, because the last checks can take minutes.
    fn add(&mut self, check: &'static str, outcome: Diagnosed) -> Result<()> {
        let (status, detail) = outcome.unwrap_or_else(|error| (Failed, error.to_string()));
        let detail = strip_control(&redact(&detail));
        if !self.json {
            let mark = match status {
                DiagnosisStatus::Ok => style("ok  ").green(),
                Warning => style("note").yellow(),
                Failed => style("FAIL").red().bold(),
            };
            print(format!(
                "{mark}  {check:10}  {}",
                detail.trim_end().replace('\n', &format!("\n{:18}", ""))
            ))?;
        }
        self.diagnoses.push(Diagnosis { check, status, detail, tests: None, repo: None });
        Ok(())
    }
}

fn ok(detail: impl Into<String>) -> Diagnosed {
    Ok((DiagnosisStatus::Ok, detail.into()))
}

pub async fn doctor(app: Result<CliContext>, repo: Option<String>, json: bool) -> Result<ExitCode> {
    let mut report = DoctorReport { diagnoses: Vec::new(), json };
    report.add("git", git().await)?;
    match app {
        Ok(app) => {
            let examined = examine(&mut report, &app, repo).await;
            app.log.close().await;
            examined?;
        }
        Err(error) => report.add("setup", Err(error))?,
    }
    if json {
        print_json(&report.diagnoses)?;
    }
    let failed = report.diagnoses.iter().any(|diagnosis| diagnosis.status == Failed);
    Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

async fn examine(report: &mut DoctorReport, app: &CliContext, repo: Option<String>) -> Result<()> {
    let environment = &app.worker_context.environment;
    let store = match environment.database_url {
        Some(_) => "PostgreSQL".to_owned(),
        None => format!("SQLite, in {}", environment.home.display()),
    };
    report.add("store", ok(store))?;
    report.add("broker", broker(app).await)?;
    report.add("machine", machine(app).await)?;
    let mut context = None;
    let organisation = repo.as_deref().and_then(|text| app.organisation(text).ok()?);
    let is_for_many = repo.is_none() || organisation.is_some();
    if let Some(repo) = repo.filter(|_| !is_for_many) {
        let opened = async {
            Ok::<_, CommandError>(
                app.worker_context.open(&app.repo_at(&repo).await?, app.store()).await?,
            )
        }
        .await;
        let read = match opened {
            Ok(opened) => forge(context.insert(opened)).await,
            Err(error) => Err(error),
        };
        report.add("forge", read)?;
    }
    if let Some(context) = &context {
        forge_access::examine(report, context).await?;
    }
    let settings = context.as_ref().map_or(&app.settings, |context| &context.settings);
    report.add("sandbox", sandbox(settings))?;
    agents::examine(report, app, settings).await?;
    if is_for_many {
        repos::examine(report, app, organisation.as_ref()).await?;
    }
    let Some(context) = context else { return Ok(()) };
    if let Some(checkout) = RepoAddress::from_canonical(context.repo.as_str()).local_path() {
        report.add("checkout", uncommitted(checkout).await)?;
    }
    let (outcome, tests) = match checks(&context).await {
        Ok((status, detail, tests)) => (Ok((status, detail)), Some(tests)),
        Err(error) => (Err(error), None),
    };
    report.add("checks", outcome)?;
    report.diagnoses.last_mut().into_iter().for_each(|diagnosis| diagnosis.tests = tests);
    Ok(())
}

async fn git() -> Diagnosed {
    let version = Runner::default().run(CommandSpec::program("git").arg("--version")).await?.text();
    let mut numbers = version.split([' ', '.']).filter_map(|part| part.trim().parse::<u32>().ok());
    let (major, minor) = OLDEST_GIT;
    if numbers.next().zip(numbers.next()) < Some(OLDEST_GIT) {
        let error = CommandError::failure(format!("{} is too old", version.trim()));
        return Err(error.hint(format!("Install {major}.{minor} or later.")));
    }
    ok(version)
}

async fn broker(app: &CliContext) -> Diagnosed {
    if !app.log.bus().is_shared() {
        return ok("in process");
    }
    app.log.bus().depth(Role::Cleanup).await.context("check HEDGEROW_AMQP_URL")?;
    ok("RabbitMQ")
}

async fn machine(app: &CliContext) -> Diagnosed {
    if let Some(shortage) = workers::resources(app).shortage() {
        return Ok((Failed, format!("a worker here would claim no job: {shortage}")));
    }
    Ok(match workers::problems(app).await?.join("\n") {
        problems if problems.is_empty() => {
            (DiagnosisStatus::Ok, "enough free disk and memory".to_owned())
        }
        problems => (Warning, problems),
    })
}

async fn forge(context: &RepoContext) -> Diagnosed {
    context.require_creatable_branch(hedgerow_domain::BRANCH_PREFIX)?;
    context.forge.open_pulls(hedgerow_domain::BRANCH_PREFIX).await?;
    ok(format!("{}, default branch {}", context.repo, context.refs.default_branch))
}

fn sandbox(settings: &Settings) -> Diagnosed {
    let Some(sandbox) = sandbox_for(settings)? else {
        return Ok((Warning, "turned off: commands have all of your access".to_owned()));
    };
    let gaps: String = sandbox.gaps().iter().map(|gap| format!("\n- {gap}")).collect();
    ok(format!("{}\nWhat it cannot stop:{gaps}", sandbox.describe()))
}

async fn uncommitted(checkout: &Path) -> Diagnosed {
    let status = ["--no-optional-locks", "status", "--porcelain", "-uall", "--"];
    let status = CommandSpec::program("git").args(status).args([REPO_FILE, BACKLOG_DIR]);
    let output = Runner::default().run(status.dir(checkout).trust(TrustLevel::Host)).await?;
    Ok(match output.text().trim_end() {
        changes if output.success() && !changes.is_empty() => (
            Warning,
            format!("hedgerow reads only what is committed, and these are not:\n{changes}"),
        ),
        _ => (DiagnosisStatus::Ok, "no uncommitted settings or tasks".to_owned()),
    })
}

/// Fails only if work would be blocked: by the setup, or by a check that the settings name.
async fn checks(context: &RepoContext) -> Result<(DiagnosisStatus, String, TestCounts)> {
    let progress = |activity: String| {
        if ["installing", "running", "asking", "waiting"].iter().any(|it| activity.starts_with(it))
        {
            notify(format!("{:18}{}", "", strip_control(&activity)));
        }
    };
    let (tip, progress) = (&context.refs.tip, ProgressSink::Callback(&progress));
    let mut checker = open_checker(context, tip, CheckPurpose::Diagnosis, progress).await?;
    let unfetched = checker.slot.unfetched(tip).await?;
    let (plan, baseline, report) = (&checker.slot.plan, &checker.baseline, checker.base_report());
    let mut lines = vec![report.to_string()];
    lines.extend(unfetched.iter().cloned());
    lines.extend(checker.planned.inferred.as_ref().and_then(suggest_settings));

    let units = plan.units.iter().enumerate();
    let blocked = units.filter(|(index, _)| baseline.blocking_setup(plan, *index).is_some());
    let blocked: Vec<_> = blocked.map(|(_, unit)| unit).collect();
    let is_hand_written = context.settings.checks.is_some();
    let has_failures = report.results.iter().any(|result| !result.passed || result.fails_on_base);
    let status = if !blocked.is_empty() {
        let others_work = baseline.units.iter().any(UnitBaseline::has_working_tests);
        if others_work
            && blocked.iter().all(|unit| !unit.independent_of.is_empty() && unit.dir != ROOT)
        {
            let folders = name_list(blocked.iter().map(|unit| format!("{}/", unit.dir)), 10);
            lines
                .push(format!("Until its setup works, no change that affects {folders} can pass."));
            Warning
        } else {
            lines.push(format!("Fix that, or set `setup` in {REPO_FILE}."));
            Failed
        }
    } else if !report.passed() || has_failures && is_hand_written {
        lines.push(format!("Fix that, or set `checks` in {REPO_FILE}."));
        Failed
    } else if has_failures || !report.may_have_tested() || !unfetched.is_empty() {
        Warning
    } else {
        DiagnosisStatus::Ok
    };
    Ok((status, lines.join("\n"), report.counts()))
}
