//! Runs the detectors and the sources of work on the default branch, and chooses the tasks to
//! propose. It files no task.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::Instant;

use hedgerow_context::{ProgressSink, RepoContext, Result};
use hedgerow_detectors::{BuiltinDetector, Finding, ModelFindings, Severity};
use hedgerow_domain::{AuditOutcome, BRANCH_PREFIX, RepoId, TaskId, WorkKind};
use hedgerow_formats::{BACKLOG_DIR, DONE_DIR, one_line, task_name};
use hedgerow_settings::{DetectorName, ModelRole};
use hedgerow_sources::{Experimenter, SourceMemory, SourceTask, WorkSource};
use hedgerow_store::TaskLookup;
use jiff::Timestamp;

use crate::detection::{Detection, detect, is_on};
use crate::grouping::{Churn, FindingGroup, default_min_score, group, is_worth_a_task};
use crate::proposal_history::{MutedRule, PastProposal, ProposalHistory, ProposalState};
use crate::search_report::{NEEDS_MODEL, NO_ROOM, SearchReport};
use crate::source_search::SourceSearch;
use crate::task_index::TaskIndex;
use crate::{model_detector, task_text};

/// The share of a detector's tasks that a repository with no history is expected to merge.
const USUAL_MERGE_RATE: f64 = 0.6;
/// How far back a file's changes are counted.
const CHURN_COMMITS: u32 = 500;

/// Receives a description of each step, for progress output.
pub(crate) type OnActivity<'a> = &'a (dyn Fn(String) + Sync);

/// What an audit would do: the tasks to propose and to end, and what it leaves out.
pub struct AuditPlan {
    pub outcome: AuditOutcome,
    pub candidates: Vec<TaskCandidate>,
    /// Unmerged tasks whose findings are gone, each with its detector.
    pub stale: Vec<(TaskId, String)>,
    pub muted: Vec<MutedRule>,
    /// How many findings are deliberate, in stable code, or below the minimum score.
    pub not_worth_a_task: usize,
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
    pub work: WorkKind,
}

/// A task's place among the others. Greater goes first.
#[derive(PartialEq, PartialOrd)]
struct Rank {
    is_urgent: bool,
    is_likely_bug: bool,
    merge_rate: f64,
}

/// Works out what an audit would propose, without filing anything.
pub async fn plan_audit(
    context: &RepoContext,
    repo: &RepoId,
    on_activity: OnActivity<'_>,
) -> Result<AuditPlan> {
    let experimenter = Experimenter::new(context, ProgressSink::Callback(on_activity));
    Box::pin(plan_audit_with(experimenter, repo, Instant::now(), on_activity)).await
}

/// The audit's time counts from `started`.
pub(crate) async fn plan_audit_with(
    mut experimenter: Experimenter<'_>,
    repo: &RepoId,
    started: Instant,
    on_activity: OnActivity<'_>,
) -> Result<AuditPlan> {
    let context = experimenter.context;
    let mut found = detect(context, experimenter.known_plan().cloned(), on_activity).await?;
    let mut index = TaskIndex::read(&context.store, repo).await?;
    index.include(TaskLookup::FromAudits(Timestamp::UNIX_EPOCH)).await?;
    let tasks = std::mem::take(&mut index.tasks);
    let history = ProposalHistory::read(&context.store, &tasks).await?;
    let churn = context.mirror.churn(&context.refs.tip, CHURN_COMMITS).await?;
    let has_gardener = context.settings.has_engine(ModelRole::Gardener);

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

    let mut report = SearchReport::default();
    found.completed.iter().for_each(|detector| report.ran(detector, found.sources.len()));
    let mut findings = std::mem::take(&mut found.findings);
    let total = findings.iter().filter(|it| is_actionable(context, &found, it)).count();
    let mut gone = remove_known(context, &found, &history, &mut findings, &mut report);
    let min_score =
        context.settings.audit.min_score.unwrap_or(default_min_score(found.sources.len()));
    let unfiltered = findings.len();
    report.leave_findings(&mut findings, "deliberate, settled, or under audit.min_score", |it| {
        !is_worth_a_task(it, &churn, min_score) || found.ages.stable.contains(&it.fingerprint)
    });
    let not_worth_a_task = unfiltered - findings.len();
    let mut groups = group(findings, &churn);
    let need_model = if has_gardener { 0 } else { count_needing_model(&groups, most) };
    let unfixable = Vec::from_iter(groups.extract_if(.., |it| !has_gardener && !it.is_fixable()));
    report.count(unfixable.iter().flat_map(|group| &group.findings), NEEDS_MODEL);

    let mut search = SourceSearch {
        experimenter: &mut experimenter,
        history: &history,
        report: &mut report,
        started,
        failures: Vec::new(),
        findings: 0,
        need_model: 0,
    };
    gone.extend(search.stale_tasks().await?);
    let freed = gone.iter().filter(|it| it.task.head.is_none()).count();
    let capacity = (most + freed).saturating_sub(unstarted).min(most);
    let stale = Vec::from_iter(gone.iter().map(|it| it.task.id.clone()));
    let from_sources = search.tasks(capacity, &stale).await?;
    let (total, need_model) = (total + search.findings, need_model + search.need_model);
    search.failures.into_iter().for_each(|failure| found.fail(failure));
    drop(experimenter);

    let mut candidates = ranked(&history, from_sources, groups);
    let over_limit = candidates.split_off(capacity.min(candidates.len()));
    report.count(over_limit.iter().flat_map(|task| &task.findings), NO_ROOM);
    for folder in [BACKLOG_DIR, DONE_DIR] {
        for file in context.mirror.list_files(&context.refs.tip, folder).await? {
            index.reserve(&task_name(&file.path.to_string_lossy()));
        }
    }
    for candidate in &mut candidates {
        candidate.name = index.take_name(context, &candidate.name, None).await?;
        report.propose(&candidate.detector, &candidate.title);
    }
    let Detection { failures, skipped, sources, parsed, .. } = found;
    let count = |items: usize| u32::try_from(items).unwrap_or(u32::MAX);
    let detector_of = |it: &PastProposal<'_>| it.task.findings().map(|it| it.detector.clone());
    Ok(AuditPlan {
        outcome: AuditOutcome {
            commit: context.refs.tip.clone(),
            findings: count(total),
            need_model: count(need_model),
            failures,
            searches: report.finish(context.store.redactor()),
        },
        candidates,
        stale: gone.iter().filter_map(|it| Some((it.task.id.clone(), detector_of(it)?))).collect(),
        muted: history.muted_rules(),
        not_worth_a_task,
        skipped: skipped.into_iter().map(|skip| (skip.path, skip.message)).collect(),
        sources,
        parsed,
    })
}

/// Removes the detectors' findings that were proposed before, are muted or cannot be acted on.
/// Returns the unmerged tasks whose findings are gone.
fn remove_known<'h>(
    context: &RepoContext,
    found: &Detection,
    history: &'h ProposalHistory<'h>,
    findings: &mut Vec<Finding>,
    report: &mut SearchReport,
) -> Vec<&'h PastProposal<'h>> {
    let mut earlier = findings.clone();
    let mut gone = history.remove_proposed(findings);
    gone.retain(|it| was_checked_again(it, found));
    let new: HashSet<_> = findings.iter().map(|finding| &finding.fingerprint).collect();
    earlier.retain(|it| !new.contains(&it.fingerprint) && is_actionable(context, found, it));
    report.count(&earlier, "already proposed");
    report.leave_findings(findings, "in protected files", |it| is_protected(context, it));
    findings.retain(|finding| is_actionable(context, found, finding));
    for muted in history.muted_rules() {
        let why = format!("{} is muted, because {}", muted.rule, muted.reason());
        let is_muted = |it: &Finding| it.detector == muted.detector && it.rule == muted.rule;
        report.leave_findings(findings, &why, is_muted);
    }
    gone
}

/// Every task that could be proposed, the best first, under the name that it would like. Tasks of
/// equal rank keep their order.
fn ranked(
    history: &ProposalHistory<'_>,
    from_sources: Vec<(&dyn WorkSource, SourceTask)>,
    groups: Vec<FindingGroup>,
) -> Vec<TaskCandidate> {
    let from_sources = from_sources.into_iter().map(|(source, task)| {
        let (is_urgent, usual) = (task.is_urgent, source.usual_merge_rate());
        (source_candidate(source.name().as_str(), task), is_urgent, usual)
    });
    let from_detectors = groups.into_iter().map(|it| (candidate(it), false, USUAL_MERGE_RATE));
    let ranked = from_sources.chain(from_detectors).map(|(task, is_urgent, usual)| {
        let rules = Vec::from_iter(task.findings.iter().map(|finding| finding.rule.clone()));
        let merge_rate = history.merge_rate(&task.detector, &rules, usual);
        let is_likely_bug = task.findings.iter().any(|it| it.severity == Severity::Error);
        (Rank { is_urgent, is_likely_bug, merge_rate }, task)
    });
    let mut ranked = Vec::from_iter(ranked);
    ranked.sort_by(|(one, _), (other, _)| other.partial_cmp(one).unwrap_or(Ordering::Equal));
    ranked.into_iter().map(|(_, task)| task).collect()
}

fn is_protected(context: &RepoContext, finding: &Finding) -> bool {
    finding.files().any(|path| context.settings.is_protected(Path::new(path)))
}

/// False for a TODO that is not stale yet, and for a finding in a protected path.
fn is_actionable(context: &RepoContext, found: &Detection, finding: &Finding) -> bool {
    !found.ages.fresh.contains(&finding.fingerprint) && !is_protected(context, finding)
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
        match ask_model_once(context, &places, &found.sources, on_activity).await {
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

/// Each model reads each tree once. A later audit gets the same findings.
async fn ask_model_once(
    context: &RepoContext,
    places: &[&Finding],
    sources: &[String],
    on_activity: OnActivity<'_>,
) -> Result<Vec<Finding>> {
    let tree = context.mirror.tree_of(&context.refs.tip).await?;
    let key = format!("{tree} {:?}", context.settings.models.for_role(ModelRole::Auditor));
    let memory = SourceMemory::new(context, ModelFindings::NAME);
    if let Some(findings) = memory.get(&key).await? {
        return Ok(findings);
    }
    on_activity("asking the model".to_owned());
    let findings = model_detector::find(context, places, sources).await?;
    memory.put(&key, &findings).await?;
    Ok(findings)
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

fn candidate(group: FindingGroup) -> TaskCandidate {
    let title = task_text::title(&group);
    TaskCandidate {
        name: task_text::name(&group),
        text: task_text::text(&group, &title),
        title,
        detector: group.detector().to_owned(),
        files: group.files(),
        findings: group.findings,
        work: WorkKind::Chore,
    }
}

fn source_candidate(source: &str, task: SourceTask) -> TaskCandidate {
    TaskCandidate {
        name: task_name(&format!("{}.md", task.name.replace('/', "-"))),
        text: task_text::source_text(&task),
        title: one_line(&task.title, 200),
        detector: source.to_owned(),
        files: task.files,
        findings: task.findings,
        work: task.kind,
    }
}
