//! Runs the detectors on the default branch, and chooses the tasks to propose. It files no task.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use hedgerow_context::{DetectedPlan, RepoContext, Result};
use hedgerow_detectors::{BuiltinDetector, Finding, ModelFindings};
use hedgerow_domain::{AuditOutcome, BRANCH_PREFIX, RepoId, TaskId};
use hedgerow_formats::{BACKLOG_DIR, DONE_DIR, task_name};
use hedgerow_settings::{DetectorName, EngineName, ModelRole};

use crate::detection::{Detection, detect, is_on};
use crate::grouping::{Churn, FindingGroup, default_min_score, group, is_worth_a_task};
use crate::proposal_history::{MutedRule, PastProposal, ProposalHistory, ProposalState};
use crate::task_index::TaskIndex;
use crate::{model_detector, task_text};

/// How far back a file's changes are counted.
const CHURN_COMMITS: u32 = 500;

/// Receives a description of each step, for progress output.
pub(crate) type OnActivity<'a> = &'a (dyn Fn(String) + Sync);

/// What an audit would do: the tasks to propose and to end, and counts of what it leaves out.
pub struct AuditPlan {
    pub outcome: AuditOutcome,
    pub candidates: Vec<TaskCandidate>,
    /// Unmerged tasks whose findings are gone, each with its detector.
    pub stale: Vec<(TaskId, String)>,
    pub muted: Vec<MutedRule>,
    /// How many findings are deliberate, in stable code, or below the minimum score.
    pub not_worth_a_task: usize,
    /// How many findings belong to a task that an earlier audit proposed.
    pub already_proposed: usize,
    /// How many more tasks there would be without `audit.max_tasks`.
    pub over_limit: usize,
    /// The files that a detector could not read, and why.
    pub skipped: BTreeMap<String, String>,
    /// The files that `builtin` analysed.
    pub sources: Vec<String>,
    /// How many files were parsed, because they were not in the cache.
    pub parsed: usize,
}

/// A task that an audit would propose, with the findings that it should fix.
pub struct TaskCandidate {
    pub name: String,
    pub title: String,
    pub detector: String,
    pub files: Vec<String>,
    pub findings: Vec<Finding>,
    /// The content of the task file.
    pub text: String,
}

/// Works out what an audit would propose, without filing anything.
pub async fn plan_audit(
    context: &RepoContext,
    repo: &RepoId,
    on_activity: OnActivity<'_>,
) -> Result<AuditPlan> {
    plan_audit_with(context, repo, None, on_activity).await
}

/// `build_plan` saves detecting it again, if the caller has it.
pub(crate) async fn plan_audit_with(
    context: &RepoContext,
    repo: &RepoId,
    build_plan: Option<DetectedPlan>,
    on_activity: OnActivity<'_>,
) -> Result<AuditPlan> {
    let mut found = detect(context, build_plan, on_activity).await?;
    let mut index = TaskIndex::read(&context.store, repo).await?;
    let tasks = std::mem::take(&mut index.tasks);
    let history = ProposalHistory::read(&context.store, &tasks).await?;
    let churn = context.mirror.churn(&context.refs.tip, CHURN_COMMITS).await?;
    // An external agent has a model of its own.
    let has_gardener = context.settings.models.for_role(ModelRole::Gardener).is_some()
        || context.settings.engine(ModelRole::Gardener).0 != EngineName::Agent;

    // Tasks that have not started count against the limit, or each audit would lengthen the queue.
    let unstarted = history.0.iter().map(|it| it.task).filter(|task| task.head.is_none());
    let unstarted = unstarted.filter(|task| !task.is_over() && task.escalation.is_none()).count();
    let most = context.settings.audit.max_tasks as usize;
    if is_on(context, DetectorName::Model)
        && context.settings.models.for_role(ModelRole::Auditor).is_some()
    {
        // Do not call the model if none of its findings could be proposed and pushed.
        let may_ask = has_gardener
            && unstarted < most
            && context.require_creatable_branch(BRANCH_PREFIX).is_ok();
        add_model_findings(context, &mut found, &history, may_ask.then_some(&churn), on_activity)
            .await?;
    }
    if !is_on(context, DetectorName::Builtin) {
        found.findings.retain(|finding| finding.detector != BuiltinDetector::NAME);
        found.completed.remove(BuiltinDetector::NAME);
    }

    let mut findings = std::mem::take(&mut found.findings);
    let tally =
        |all: &[Finding]| all.iter().filter(|it| is_actionable(context, &found, it)).count();
    let total = tally(&findings);
    let mut gone = history.remove_proposed(&mut findings);
    let already_proposed = total - tally(&findings);
    gone.retain(|it| was_checked_again(it, &found));
    let capacity =
        (most + gone.iter().filter(|it| it.task.head.is_none()).count()).saturating_sub(unstarted);
    let muted = history.muted_rules();
    findings.retain(|finding| {
        is_actionable(context, &found, finding)
            && !muted.iter().any(|it| it.detector == finding.detector && it.rule == finding.rule)
    });

    let min_score =
        context.settings.audit.min_score.unwrap_or(default_min_score(found.sources.len()));
    let unfiltered = findings.len();
    findings.retain(|it| {
        is_worth_a_task(it, &churn, min_score) && !found.ages.stable.contains(&it.fingerprint)
    });
    let not_worth_a_task = unfiltered - findings.len();

    let mut groups = group(findings, &churn);
    let need_model = if has_gardener { 0 } else { count_needing_model(&groups, most) };
    groups.retain(|group| has_gardener || group.is_fixable());
    let over_limit = groups.len().saturating_sub(capacity.min(most));
    for folder in [BACKLOG_DIR, DONE_DIR] {
        for file in context.mirror.list_files(&context.refs.tip, folder).await? {
            index.reserve(&task_name(&file.path.to_string_lossy()));
        }
    }
    let mut candidates = Vec::new();
    for group in groups.into_iter().take(capacity.min(most)) {
        let name = index.take_name(context, &task_text::name(&group), None).await?;
        candidates.push(candidate(group, name));
    }
    let Detection { failures, skipped, sources, parsed, .. } = found;
    let count = |items: usize| u32::try_from(items).unwrap_or(u32::MAX);
    let (findings, need_model) = (count(total), count(need_model));
    let detector_of = |it: &PastProposal<'_>| it.task.findings().map(|it| it.detector.clone());
    Ok(AuditPlan {
        outcome: AuditOutcome { commit: context.refs.tip.clone(), findings, need_model, failures },
        candidates,
        stale: gone.iter().filter_map(|it| Some((it.task.id.clone(), detector_of(it)?))).collect(),
        muted,
        not_worth_a_task,
        already_proposed,
        over_limit,
        skipped: skipped.into_iter().map(|skip| (skip.path, skip.message)).collect(),
        sources,
        parsed,
    })
}

/// False for a TODO that is not stale yet, and for a finding in a protected path.
fn is_actionable(context: &RepoContext, found: &Detection, finding: &Finding) -> bool {
    !found.ages.fresh.contains(&finding.fingerprint)
        && !finding.files().any(|path| context.settings.is_protected(Path::new(path)))
}

/// Adds the model's earlier findings that are still present. Given `churn` to rank the code by, it
/// also asks the model for new ones.
async fn add_model_findings(
    context: &RepoContext,
    found: &mut Detection,
    history: &ProposalHistory<'_>,
    churn: Option<&Churn>,
    on_activity: OnActivity<'_>,
) -> Result<()> {
    let is_from_model = |it: &&Finding| it.detector == ModelFindings::NAME;
    let unmerged = history.0.iter().filter(|it| it.state != ProposalState::Merged);
    let earlier: Vec<_> = unmerged.flat_map(|it| &it.findings).filter(is_from_model).collect();
    let mut findings = model_detector::still_cited(context, &earlier).await?;

    let all = history.0.iter().flat_map(|it| &it.findings);
    let visited: HashSet<_> = all.filter(is_from_model).map(|it| (&it.path, &it.scope)).collect();
    let builtin_findings = found.findings.iter().filter(|it| {
        it.detector == BuiltinDetector::NAME
            && is_actionable(context, found, it)
            && !visited.contains(&(&it.path, &it.scope))
    });
    let worst =
        churn.map(|churn| group(builtin_findings.cloned().collect(), churn)).unwrap_or_default();
    let places: Vec<_> = worst.iter().map(|group| &group.findings[0]).collect();
    if !places.is_empty() {
        on_activity("asking the model".to_owned());
        match model_detector::find(context, &places, &found.sources).await {
            Ok(mut new) => {
                new.retain(|new| findings.iter().all(|old| old.fingerprint != new.fingerprint));
                findings.append(&mut new);
            }
            Err(error) => {
                found.fail(format!("the model failed. {error}"));
                return Ok(());
            }
        }
    }
    found.findings.append(&mut findings);
    found.completed.insert(ModelFindings::NAME);
    Ok(())
}

/// Whether this audit looked for a task's findings. It did not if their detector failed or skipped
/// their file.
fn was_checked_again(earlier: &PastProposal<'_>, found: &Detection) -> bool {
    earlier.findings.iter().all(|finding| {
        let mut skipped = found.skipped.iter().filter(|skip| skip.detector == finding.detector);
        found.completed.contains(finding.detector.as_str())
            && !skipped.any(|skip| finding.files().any(|path| *path == skip.path))
    })
}

/// Counts the findings that only a model could fix. A large project has hundreds from `builtin`, so
/// only those that one audit would propose are counted.
fn count_needing_model(groups: &[FindingGroup], most_tasks: usize) -> usize {
    let unfixable = groups.iter().filter(|group| !group.is_fixable()).enumerate();
    let counted = unfixable
        .filter(|(at, group)| *at < most_tasks || group.detector() != BuiltinDetector::NAME);
    counted.map(|(_, group)| group.findings.len()).sum()
}

fn candidate(group: FindingGroup, name: String) -> TaskCandidate {
    let title = task_text::title(&group);
    TaskCandidate {
        name,
        text: task_text::text(&group, &title),
        title,
        detector: group.detector().to_owned(),
        files: group.files(),
        findings: group.findings,
    }
}
