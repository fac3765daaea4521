//! The tools that each role's agent gets, and the review of its actions.

use std::sync::Arc;

use hedgerow_action_rules::IsProtected;
use hedgerow_agent::{ActionReview, Rules, ShellConfig, Strictness, Tools, Vetter};
use hedgerow_context::{
    BuildSlot, CheckPurpose, Checker, CheckoutSpec, ProgressSink, RepoContext, Result,
};
use hedgerow_domain::CommitId;
use hedgerow_model::Model;
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_settings::{self as settings, ModelRole, Settings};

use crate::open_checker;
use crate::workspace_tools::{NestedGuidance, ProjectTests};

pub(crate) fn protected_paths(context: &RepoContext) -> IsProtected {
    let settings = context.settings.clone();
    Arc::new(move |path| settings.is_protected(path))
}

pub(crate) fn gardeners_tools(context: &RepoContext, slot: &BuildSlot<'_>) -> Tools {
    let (project, timeout) = (&slot.project, context.settings.limits.command_timeout);
    let shell = ShellConfig { runner: project.runner().clone(), env: project.env(), timeout };
    Tools::full(project.dir(), shell, protected_paths(context))
        .with_questions()
        .with_evidence()
        .with_dependencies()
        .with_tests(Arc::new(ProjectTests(project.clone(), slot.test_suites.clone())))
        .with_guidance(Arc::new(NestedGuidance(context.guidance_files())))
}

/// Checks out `commit` in the checker's slot, and returns the tools for it. The slot is reset
/// before anything else uses it. The agent starts whether or not setup and the services succeed.
pub(crate) async fn tools_in_checkout(
    checker: &mut Checker<'_>,
    commit: &CommitId,
) -> Result<Tools> {
    let failures =
        [checker.open(&CheckoutSpec::of(commit)).await?, checker.slot.start_services().await?];
    for failure in failures.into_iter().flatten() {
        tracing::warn!("`{}` failed ({})", failure.command, failure.exit);
    }
    Ok(gardeners_tools(checker.slot.context, &checker.slot))
}

/// A throwaway copy of the task's head, for the reviewer's commands.
pub async fn copy_of_head<'a>(
    context: &'a RepoContext,
    job: &'a ClaimedJob,
) -> Result<(Box<Checker<'a>>, Tools)> {
    job.set_activity("preparing a copy for the model's commands");
    let task = job.task()?;
    let head = task.commit().ok_or_else(|| JobExit::crash("there is no commit to copy"))?;
    let (base, purpose) = (context.base_of(head).await?, CheckPurpose::of(&task));
    let mut checker = open_checker(context, &base, purpose, ProgressSink::Job(job)).await?;
    let tools = tools_in_checkout(&mut checker, head).await?;
    Ok((checker.into(), tools))
}

/// Action review uses the gardener's model if it has none of its own.
pub(crate) fn gardeners_vetter(
    context: &RepoContext,
    rules: Rules,
    task: String,
) -> Result<Vetter> {
    let models = &context.settings.models;
    let name = models.for_role(ModelRole::ActionReview).or(models.for_role(ModelRole::Gardener));
    let name = name.filter(|_| context.settings.action_review.enabled);
    let model =
        |name| context.worker_context.model(name, &context.settings, ModelRole::ActionReview);
    let model = name.map(model).transpose()?;
    Ok(vetter(&context.settings, rules, model, task))
}

/// Builds a [`Vetter`] from the `action_review` settings.
pub fn vetter(settings: &Settings, rules: Rules, model: Option<Model>, task: String) -> Vetter {
    let strictness = match settings.action_review.strictness {
        settings::Strictness::Lenient => Strictness::Lenient,
        settings::Strictness::Moderate => Strictness::Moderate,
        settings::Strictness::Strict => Strictness::Strict,
    };
    let enable_action_review = settings.action_review.enabled;
    Vetter::new(rules, ActionReview { enable_action_review, strictness, model, task })
}
