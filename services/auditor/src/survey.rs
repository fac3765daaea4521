//! Runs the detectors on the default branch, and chooses the tasks to propose. It records nothing.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use hedgerow_context::{RepoContext, Result};
use hedgerow_detectors::{BuiltinDetector, Finding, ModelFindings};
use hedgerow_domain::{AuditOutcome, BRANCH_PREFIX, RepoId, TaskId};
use hedgerow_formats::{BACKLOG_DIR, DONE_DIR, task_name};
use hedgerow_settings::{DetectorName, EngineName, ModelRole};

use crate::detection::{Detection, detect, is_on};
use crate::grouping::{Churn, FindingGroup, default_min_score, group, is_worth_a_task};
use crate::memory::{MutedRule, PastProposal, ProposalHistory, ProposalState};
use crate::names::TaskIndex;
use crate::{advice, task_text};

/// How far back a file's changes are counted.
const CHURN_COMMITS: u32 = 500;

/// Says what is going on.
pub(crate) type OnActivity<'a> = &'a (dyn Fn(String) + Sync);

pub struct AuditPlan {
    pub outcome: AuditOutcome,
    pub candidates: Vec<TaskCandidate>,
    /// Unmerged tasks whose findings are gone, each with its detector.
    pub stale: Vec<(TaskId, String)>,
    pub muted: Vec<MutedRule>,
    /// How many findings are deliberate, settled or too slight for a task.
    pub not_worth_a_task: usize,
    /// How many findings an earlier audit's task has, or had.
    pub already_proposed: usize,
    /// How many more tasks there would be, but for `audit.max_tasks`.
    pub over_limit: usize,
    /// The files that a detector could not read, and why.
    pub skipped: BTreeMap<String, String>,
    /// The files that `builtin` judged.
    pub sources: Vec<String>,
    /// How many files were parsed, for want of an earlier audit's reading.
    pub parsed: usize,
}

pub struct TaskCandidate {
    pub name: String,
    pub title: String,
    pub detector: String,
    pub files: Vec<String>,
    pub findings: Vec<Finding>,
    /// In the format of a task file.
    pub text: String,
}

pub async fn plan_audit(
    context: &RepoContext,
    repo: &RepoId,
    note: OnActivity<'_>,
) -> Result<AuditPlan> {
    let mut found = detect(context, note).await?;
    let mut roster = TaskIndex::read(&context.store, repo).await?;
    let tasks = std::mem::take(&mut roster.tasks);
    let memory = ProposalHistory::read(&context.store, &tasks).await?;
    let churn = context.mirror.churn(&context.refs.tip, CHURN_COMMITS).await?;
    // An engine program has a model of its own.
    let has_gardener = context.settings.models.for_role(ModelRole::Gardener).is_some()
        || context.settings.engine(ModelRole::Gardener).0 != EngineName::Agent;

    // Tasks that have yet to start count against the limit, or each audit would add to the pile.
    let unstarted = memory.0.iter().map(|it| it.task).filter(|task| task.head.is_none());
    let unstarted = unstarted.filter(|task| !task.is_over() && task.escalation.is_none()).count();
    let most = context.settings.audit.max_tasks as usize;
    if is_on(context, DetectorName::Model)
        && context.settings.models.for_role(ModelRole::Auditor).is_some()
    {
        // Advice is not paid for when none of it could be proposed and pushed.
        let may_ask = has_gardener
            && unstarted < most
            && context.require_creatable_branch(BRANCH_PREFIX).is_ok();
        add_model_findings(context, &mut found, &memory, may_ask.then_some(&churn), note).await?;
    }
    if !is_on(context, DetectorName::Builtin) {
        found.findings.retain(|finding| finding.detector != BuiltinDetector::NAME);
        found.answered.remove(BuiltinDetector::NAME);
    }

    let mut findings = std::mem::take(&mut found.findings);
    let tally =
        |all: &[Finding]| all.iter().filter(|it| is_actionable(context, &found, it)).count();
    let total = tally(&findings);
    let mut gone = memory.remove_proposed(&mut findings);
    let already_proposed = total - tally(&findings);
    gone.retain(|it| was_checked_again(it, &found));
    let room =
        (most + gone.iter().filter(|it| it.task.head.is_none()).count()).saturating_sub(unstarted);
    let quiet = memory.muted_rules();
    findings.retain(|finding| {
        is_actionable(context, &found, finding)
            && !quiet.iter().any(|it| it.detector == finding.detector && it.rule == finding.rule)
    });

    let min_score =
        context.settings.audit.min_score.unwrap_or(default_min_score(found.sources.len()));
    let unfiltered = findings.len();
    findings.retain(|it| {
        is_worth_a_task(it, &churn, min_score) && !found.ages.settled.contains(&it.fingerprint)
    });
    let left_alone = unfiltered - findings.len();

    let mut groups = group(findings, &churn);
    let need_model = if has_gardener { 0 } else { would_take_a_model(&groups, most) };
    groups.retain(|group| has_gardener || group.is_fixable());
    let held_back = groups.len().saturating_sub(room.min(most));
    for folder in [BACKLOG_DIR, DONE_DIR] {
        for file in context.mirror.list_files(&context.refs.tip, folder).await? {
            roster.reserve(&task_name(&file.path.to_string_lossy()));
        }
    }
    let mut candidates = Vec::new();
    for group in groups.into_iter().take(room.min(most)) {
        let name = roster.take_name(context, &task_text::name(&group), None).await?;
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
        muted: quiet,
        not_worth_a_task: left_alone,
        already_proposed,
        over_limit: held_back,
        skipped: skipped.into_iter().map(|skip| (skip.path, skip.message)).collect(),
        sources,
        parsed,
    })
}

/// Whether a finding is one for hedgerow to mend.
fn is_actionable(context: &RepoContext, found: &Detection, finding: &Finding) -> bool {
    !found.ages.fresh.contains(&finding.fingerprint)
        && !finding.files().any(|path| context.settings.is_protected(Path::new(path)))
}

/// Adds the model's earlier findings that still stand and, given `churn` to choose places by, new ones.
async fn add_model_findings(
    context: &RepoContext,
    found: &mut Detection,
    memory: &ProposalHistory<'_>,
    churn: Option<&Churn>,
    note: OnActivity<'_>,
) -> Result<()> {
    let advised = |it: &&Finding| it.detector == ModelFindings::NAME;
    let unmerged = memory.0.iter().filter(|it| it.fate != ProposalState::Merged);
    let earlier: Vec<_> = unmerged.flat_map(|it| &it.findings).filter(advised).collect();
    let mut findings = advice::still_cited(context, &earlier).await?;

    let all = memory.0.iter().flat_map(|it| &it.findings);
    let visited: HashSet<_> = all.filter(advised).map(|it| (&it.path, &it.scope)).collect();
    let smells = found.findings.iter().filter(|it| {
        it.detector == BuiltinDetector::NAME
            && is_actionable(context, found, it)
            && !visited.contains(&(&it.path, &it.scope))
    });
    let worst = churn.map(|churn| group(smells.cloned().collect(), churn)).unwrap_or_default();
    let places: Vec<_> = worst.iter().map(|group| &group.findings[0]).collect();
    if !places.is_empty() {
        note("asking the model".to_owned());
        match advice::find(context, &places, &found.sources).await {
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
    found.answered.insert(ModelFindings::NAME);
    Ok(())
}

/// A detector that failed, or skipped the file, says nothing of a finding.
fn was_checked_again(earlier: &PastProposal<'_>, found: &Detection) -> bool {
    earlier.findings.iter().all(|finding| {
        let mut skipped = found.skipped.iter().filter(|skip| skip.detector == finding.detector);
        found.answered.contains(finding.detector.as_str())
            && !skipped.any(|skip| finding.files().any(|path| *path == skip.path))
    })
}

/// Any large project has hundreds of `builtin`'s findings, so only one audit's worth is counted.
fn would_take_a_model(groups: &[FindingGroup], most_tasks: usize) -> usize {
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
