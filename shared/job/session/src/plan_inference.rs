//! Asks a model how to run the tests when the repository's files do not say.

use std::path::Path;

use hedgerow_action_rules::{Action, RuleVerdict, Rules};
use hedgerow_agent::{Agent, Tools};
use hedgerow_context::{
    CheckPurpose, Checker, CheckoutSpec, JobError, ProgressSink, RepoContext, Result,
};
use hedgerow_domain::{Command, CommitId, InferredPlan, RepoCommand};
use hedgerow_formats::{extract_json, shorten};
use hedgerow_plan::BuildUnit;
use hedgerow_project::{UnitBaseline, is_source};
use hedgerow_settings::ModelRole;
use hedgerow_store::AppendRequest;
use serde::Deserialize;
use serde_json::json;

use crate::hooks::LoggingHooks;

const MAX_PROPOSALS: usize = 3;
const MAX_COMMANDS: usize = 10;
const MAX_LISTED_FILES: usize = 30;
const MAX_FEEDBACK_CHARS: usize = 6000;

#[derive(Deserialize)]
struct ProposedPlan {
    #[serde(default)]
    setup: Vec<String>,
    checks: Vec<String>,
}

/// Takes the baseline on `base`, a commit of the default branch. If the detected plan runs no test,
/// a model is asked for one first.
pub async fn open_checker<'a>(
    context: &'a RepoContext,
    base: &CommitId,
    purpose: CheckPurpose,
    progress: ProgressSink<'a>,
) -> Result<Checker<'a>> {
    let runs_nothing =
        purpose == CheckPurpose::HandWrittenTask && context.settings.checks.is_some();
    // Jobs that start together would each run the same baseline.
    let _lock = if runs_nothing { None } else { Some(context.lock_baseline(progress).await?) };
    let mut checker = context.checker_for(context.plan().await?, base, purpose, progress).await?;
    if Box::pin(infer_plan(&mut checker)).await? {
        drop(checker);
        checker = context.checker_for(context.plan().await?, base, purpose, progress).await?;
    }
    checker.record_plan_and_baseline().await?;
    Ok(checker)
}

/// Returns whether a plan was inferred and its tests passed. The result is recorded either way, so
/// that the model is paid only once.
async fn infer_plan(checker: &mut Checker<'_>) -> Result<bool> {
    let context = checker.slot.context;
    // A model cannot work around a registry outage or a missing compiler.
    let is_stuck = |(unit, state): (&BuildUnit, &UnitBaseline)| {
        matches!(state, UnitBaseline::SetupFailed(_) | UnitBaseline::Missing(_))
            && unit.checks.iter().any(|check| check.runs_tests())
    };
    let plan = checker.slot.plan.clone();
    let mut indexes = 0..plan.units.len();
    if context.settings.checks.is_some()
        || checker.planned.inferred.is_some()
        || checker.base != context.refs.tip
        || checker.baseline.units.iter().any(UnitBaseline::has_working_tests)
        || checker.base_report().counts().ran() > 0
        || checker.slot.plan.units.iter().zip(&checker.baseline.units).any(is_stuck)
        || indexes.any(|index| checker.baseline.blocking_setup(&plan, index).is_some())
    {
        return Ok(false);
    }
    let files = context.mirror.files_where(&checker.base, "may be tests", may_be_a_test).await?;
    let tests = files.iter().map(|file| &file.path);
    let tests: String = tests.take(MAX_LISTED_FILES).map(|it| format!("\n- {it:?}")).collect();
    let Some(model) =
        context.model(ModelRole::Planner).ok().flatten().filter(|_| !tests.is_empty())
    else {
        return Ok(false);
    };

    // Run the setup of units with no checks first: if it fails, so would any proposal.
    let without_checks = |index: &usize| plan.units[*index].checks.is_empty();
    let unused = Vec::from_iter((0..checker.planned.plan.units.len()).filter(without_checks));
    if !unused.is_empty()
        && !checker
            .slot
            .prepare(&CheckoutSpec::of(&checker.base), &unused)
            .await?
            .failures
            .is_empty()
    {
        return Ok(false);
    }

    checker.slot.progress.set_activity("asking a model how the tests are run");
    checker.slot.prepare_tools(&checker.base).await?;
    let tools = Tools::read_only(checker.slot.workspace.dir());
    let mut agent = Agent::new(model, include_str!("../prompts/plan.md"), tools);
    agent.push_user(format!(
        "These may be tests:{tests}\n\nWhat was tried:\n{}",
        checker.base_report()
    ));
    let (detected, setup, checks) = (checker.planned.detected.clone(), Vec::new(), Vec::new());
    let mut inferred = InferredPlan { detected, setup, checks };
    // Share the hooks, so that the turn limit applies to all proposals together.
    let hooks = LoggingHooks::new(context, None, ModelRole::Planner);
    for _ in 0..MAX_PROPOSALS {
        let reply = match hooks.to_job_error(agent.run(&hooks).await) {
            Err(JobError(exit)) if exit.wait_cause().is_some() => return Err(exit.into()),
            Err(error) => {
                tracing::warn!("the model could not infer a build plan. {error}");
                break;
            }
            Ok(reply) => reply.text,
        };
        let proposal =
            extract_json(&reply).and_then(|it| serde_json::from_value::<ProposedPlan>(it).ok());
        let Some(ProposedPlan { setup, checks }) = proposal else {
            agent.push_user(r#"Reply with {"setup": ["…"], "checks": ["…"]} alone."#);
            continue;
        };
        if checks.is_empty() {
            break;
        }
        let proposed = InferredPlan { setup, checks, ..inferred.clone() };
        match try_out(context, checker.slot.workspace.dir(), &proposed, checker.slot.progress)
            .await?
        {
            Some(fault) => agent.push_user(shorten(&fault, MAX_FEEDBACK_CHARS)),
            None => {
                inferred = proposed;
                break;
            }
        }
    }
    let command = RepoCommand::RecordInferredPlan(inferred.clone());
    match checker.slot.progress {
        ProgressSink::Job(_) => checker.record(command).await?,
        ProgressSink::Callback(_) => {
            let request =
                AppendRequest::new("planner", [Command::Repo(context.repo.clone(), command)]);
            context.store.execute(&request).await?;
        }
    }
    Ok(!inferred.checks.is_empty())
}

/// Runs a proposed plan, and returns feedback for the model if it does not work.
async fn try_out(
    context: &RepoContext,
    root: &Path,
    proposed: &InferredPlan,
    progress: ProgressSink<'_>,
) -> Result<Option<String>> {
    let commands: Vec<_> = proposed.setup.iter().chain(&proposed.checks).collect();
    if commands.len() > MAX_COMMANDS {
        return Ok(Some(format!("Name {MAX_COMMANDS} commands at most.")));
    }
    let rules = Rules::new(root, std::sync::Arc::new(|_: &Path| false));
    for command in commands {
        let action = Action { tool: "run_command".into(), arguments: json!({"command": command}) };
        if let RuleVerdict::Blocked { reasons, .. } = rules.judge_in(root, &action) {
            return Ok(Some(format!("`{command}` may not run: {}", reasons.join(" "))));
        }
    }
    let mut planned = context.plan().await?;
    planned.plan.units.clear();
    context.add_inferred(&mut planned, &context.refs.tip, proposed.clone()).await?;
    let report = context
        .checker_for(planned, &context.refs.tip, CheckPurpose::Audit, progress)
        .await?
        .base_report();
    Ok((!report.passed() || report.counts().passed == 0)
        .then(|| format!("No test was seen to pass. Try something else.\n\n{report}")))
}

fn may_be_a_test(path: &Path) -> bool {
    let words = path.to_string_lossy().to_lowercase();
    let is_named = |word: &str| ["test", "tests", "spec", "specs"].contains(&word);
    is_source(path) && !words.ends_with(".md") && words.split(['/', '_', '.', '-']).any(is_named)
}
