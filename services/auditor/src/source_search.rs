//! Asks each source of work in turn, and applies the rules that hold for all of them: the room that
//! is left, protected files, what was turned down, and staleness.

use std::path::Path;
use std::time::{Duration, Instant};

use hedgerow_context::{JobError, RepoContext, Result};
use hedgerow_domain::{BRANCH_PREFIX, TaskId, plural};
use hedgerow_runtime::JobExit;
use hedgerow_settings::ModelRole;
use hedgerow_sources::{
    Discovery, DiscoveryRequest, Experimenter, SourceHistory, SourceTask, WorkSource, all_sources,
    resting_findings,
};

use crate::detection::is_on;
use crate::proposal_history::{PastProposal, ProposalHistory, ProposalState};
use crate::search_report::{NEEDS_MODEL, NO_ROOM, SearchReport};

const EXPERIMENTS_PER_SOURCE: u32 = 16;
/// Shares of `limits.work_timeout`. No experiment starts that would pass the first, and one that
/// passes the second is stopped, so that the audit can still file what it has.
const PLANNED_TIME: f64 = 0.7;
const MOST_TIME: f64 = 0.9;

/// One audit's use of the sources.
pub(crate) struct SourceSearch<'s, 'h, 'a> {
    pub experimenter: &'s mut Experimenter<'a>,
    pub history: &'h ProposalHistory<'h>,
    pub report: &'s mut SearchReport,
    /// When the audit began.
    pub started: Instant,
    /// A message for each source that failed.
    pub failures: Vec<String>,
    /// How many findings the sources returned, and how many of them wait for a model.
    pub findings: usize,
    pub need_model: usize,
}

fn enabled_sources(context: &RepoContext) -> Vec<&'static dyn WorkSource> {
    all_sources().into_iter().filter(|source| is_on(context, source.name())).collect()
}

impl<'h> SourceSearch<'_, 'h, '_> {
    /// The sources' unmerged tasks whose findings are gone.
    pub(crate) async fn stale_tasks(&mut self) -> Result<Vec<&'h PastProposal<'h>>> {
        let mut stale = Vec::new();
        for source in enabled_sources(self.experimenter.context) {
            let own = self.history.of_detector(source.name().as_str());
            for proposal in Vec::from_iter(own.filter(|it| it.state == ProposalState::Pending)) {
                match source.is_still_wanted(self.experimenter, &proposal.findings).await {
                    Ok(is_wanted) => stale.extend((!is_wanted).then_some(proposal)),
                    Err(error) => self.fail(source, error)?,
                }
            }
        }
        Ok(stale)
    }

    /// The tasks that may be proposed, each with its source. There may be more than `capacity`.
    pub(crate) async fn tasks(
        &mut self,
        capacity: usize,
        stale: &[TaskId],
    ) -> Result<Vec<(&'static dyn WorkSource, SourceTask)>> {
        let (context, mut tasks) = (self.experimenter.context, Vec::new());
        let mut sources = enabled_sources(context);
        if sources.is_empty() {
            return Ok(tasks);
        }
        let rate = |it: &dyn WorkSource| {
            self.history.merge_rate(it.name().as_str(), &[], it.usual_merge_rate())
        };
        sources.sort_by(|one, other| rate(*other).total_cmp(&rate(*one)));
        let (given_up, count) = (resting_findings(context).await?, sources.len());
        let has_model = context.settings.has_engine(ModelRole::Gardener);
        for (number, source) in (1..).zip(sources) {
            let name = source.name().as_str();
            let spare = usize::from(capacity > 0 && source.may_be_urgent());
            let room = capacity.saturating_sub(tasks.len()).max(spare);
            if room == 0 {
                self.report.leave(name, "the search", NO_ROOM);
                continue;
            }
            if context.require_creatable_branch(BRANCH_PREFIX).is_err() {
                self.report.leave(name, "the search", "no branch could be created for a task");
                continue;
            }
            let history = SourceHistory {
                given_up: given_up.clone(),
                ..self.history.for_source(name, stale)
            };
            let request = DiscoveryRequest { room, has_model, history };
            let share = if number == count { 1.0 } else { 0.5 };
            let Some(found) = self.discover(source, &request, share).await? else { continue };
            self.report.looked_for(name, &found.looked_for);
            for mut task in found.tasks.into_iter().filter(|task| !task.findings.is_empty()) {
                self.findings += task.findings.len();
                task.findings.iter_mut().for_each(|it| it.fixable = !task.needs_model);
                task.files.extend(task.findings.iter().flat_map(|it| it.files()).cloned());
                task.files.retain(|file| !file.is_empty());
                task.files.sort();
                task.files.dedup();
                match self.reason_to_leave(&task, &request) {
                    Some(reason) => self.report.leave(name, &task.title, &reason),
                    None => tasks.push((source, task)),
                }
            }
            found.left.iter().for_each(|left| self.report.leave(name, &left.what, &left.why));
        }
        for source in enabled_sources(context) {
            match source.vulnerabilities(context).await {
                Ok(found) => self.report.vulnerabilities(source.name().as_str(), found),
                Err(error) => self.fail(source, error)?,
            }
        }
        Ok(tasks)
    }

    /// `None` if the source failed or was stopped.
    async fn discover(
        &mut self,
        source: &dyn WorkSource,
        request: &DiscoveryRequest,
        share: f64,
    ) -> Result<Option<Discovery>> {
        let (name, timeout) = (source.name().as_str(), self.timeout());
        let end = self.started + timeout.mul_f64(PLANNED_TIME);
        self.experimenter.allot(EXPERIMENTS_PER_SOURCE, share, end);
        self.experimenter.progress.set_activity(format!("looking for {name}"));
        let limit = timeout.mul_f64(MOST_TIME).saturating_sub(self.started.elapsed());
        match tokio::time::timeout(limit, source.discover(self.experimenter, request)).await {
            Ok(Ok(found)) => return Ok(Some(found)),
            Ok(Err(error)) => self.fail(source, error)?,
            Err(_) => self.report.leave(name, "the search", Experimenter::OUT_OF_TIME),
        }
        // Its workspace may be half written.
        self.experimenter.release_checker();
        Ok(None)
    }

    fn timeout(&self) -> Duration {
        self.experimenter.context.settings.limits.work_timeout
    }

    fn reason_to_leave(&mut self, task: &SourceTask, request: &DiscoveryRequest) -> Option<String> {
        let settings = &self.experimenter.context.settings;
        let protected = task.files.iter().filter(|it| settings.is_protected(Path::new(it))).count();
        if protected > 0 {
            return Some(format!("it would change {}", plural(protected, "protected file")));
        }
        let known = task.findings.iter().find_map(|it| request.history.reason_to_leave(it));
        if known.is_none() && task.needs_model && !request.has_model {
            self.need_model += task.findings.len();
            return Some(NEEDS_MODEL.to_owned());
        }
        known
    }

    fn fail(&mut self, source: &dyn WorkSource, error: JobError) -> Result<()> {
        if matches!(error.0, JobExit::Over) {
            return Err(error);
        }
        self.failures.push(format!("{} failed. {error}", source.name().as_str()));
        Ok(())
    }
}
