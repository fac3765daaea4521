//! What people pushed to a task's branch, which the gates do not refuse.

use std::collections::BTreeSet;
use std::path::PathBuf;

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::CommitId;
use hedgerow_gates::{ChangedFile, GatePolicy, GateReport, judge};
use hedgerow_git::FileDiff;

use crate::ChangeOwner;
use crate::changed_files::contents;

#[derive(Default)]
pub(crate) struct PeoplesPart {
    files: Vec<ChangedFile>,
    /// The files of each of hedgerow's commits.
    own_steps: Vec<Vec<ChangedFile>>,
    /// How many of the change's counted lines are theirs.
    pub lines: usize,
    /// The files that hedgerow changed. `None` if it changed all of them.
    own_paths: Option<BTreeSet<PathBuf>>,
}

impl PeoplesPart {
    pub(crate) async fn of(
        context: &RepoContext,
        owner: ChangeOwner<'_>,
        (base, head): (&CommitId, &CommitId),
    ) -> Result<Self> {
        let Some(task) = owner.task() else { return Ok(Self::default()) };
        let Some(theirs) = context.peoples_change(task, head).await? else {
            return Ok(Self::default());
        };
        let diffs = context.mirror.diff(base, &theirs.content).await?.files;
        let mut own_steps = Vec::new();
        for (before, after) in context.own_steps(task).await? {
            let diffs = context.mirror.diff(&before, &after).await?.files;
            own_steps.push(contents(context, (&before, &after), &diffs).await?);
        }
        Ok(Self {
            own_steps,
            files: contents(context, (base, &theirs.content), &diffs).await?,
            lines: context.counted_lines(&theirs.lines),
            own_paths: Some(theirs.own_paths),
        })
    }

    pub(crate) fn alone_changed(&self, file: &FileDiff) -> bool {
        let mut paths = file.old_path.iter().chain([&file.path]);
        self.own_paths.as_ref().is_some_and(|own| paths.all(|path| !own.contains(path)))
    }

    /// `files` is the whole change.
    pub(crate) fn judge_the_rest(
        &self,
        files: &[ChangedFile],
        policy: &GatePolicy<'_>,
    ) -> GateReport {
        let mut report = judge(files, policy);
        let own = Vec::from_iter(self.own_steps.iter().map(|files| judge(files, policy)));
        report.leave_to_people(judge(&self.files, policy), &own);
        report
    }
}
