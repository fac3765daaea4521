//! A change in the making. It tells the edits that belong in the commit from the litter that setup
//! and checks leave, so that the checks run on what is pushed.

use std::path::{Path, PathBuf};

use hedgerow_domain::{Author, WaitCause};
use hedgerow_formats::one_line;
use hedgerow_git::Tree;
use hedgerow_runtime::{Assignment, Stop};
use hedgerow_site::{Bench, FEEDBACK_FILE, Result, Site};
use hedgerow_toolchain::{CheckReport, CheckResult, is_build_product, is_manifest};

use crate::start::Start;

pub(crate) struct Draft<'a> {
    job: &'a Assignment,
    site: &'a Site,
    pub bench: Bench,
    pub start: Start,
    /// What would be committed.
    pub work: Tree,
    /// What the workspace held at the last look, and at the last setup.
    seen: Tree,
    set_up: Tree,
    setup_failure: Option<CheckResult>,
}

/// A change on which the checks have passed.
pub(crate) struct Proven {
    pub start: Start,
    pub tree: Tree,
    pub author: Author,
    pub summary: String,
    pub checks: CheckReport,
}

fn may_be_committed(path: &Path) -> bool {
    !is_build_product(path) && path != Path::new(FEEDBACK_FILE)
}

impl<'a> Draft<'a> {
    pub(crate) async fn open(
        job: &'a Assignment,
        site: &'a Site,
        start: Start,
        so_far: Option<Tree>,
    ) -> Result<Self> {
        job.note("preparing the workspace");
        let bench = site.bench(&start.scratch).await?;
        if let Some(tree) = &so_far {
            bench.workspace.restore(tree).await?;
        }
        let work = so_far.unwrap_or_else(|| start.tree.clone());
        let (seen, set_up) = (work.clone(), work.clone());
        let mut draft = Self { job, site, bench, start, work, seen, set_up, setup_failure: None };
        draft.set_up().await?;
        Ok(draft)
    }

    /// For an audit's task, which is no use while nothing could prove it.
    pub(crate) async fn require_passing_base(&mut self) -> Result<()> {
        self.job.note("checking the default branch");
        let failure = match self.setup_failure.clone() {
            Some(failure) => Some(failure),
            None => {
                // The task's own file is all that the workspace adds, and would spoil the reuse.
                let base = self.site.mirror.tree_of(&self.start.tip).await?;
                let report = self.bench.check_once(&base).await?;
                self.discard_edits().await?;
                report.failure().cloned()
            }
        };
        let Some(failure) = failure else { return Ok(()) };
        let branch = &self.site.refs.default_branch;
        let reason = format!(
            "The checks already fail on {branch}, so no fix could be proven: {} \
             Mend that, or set `setup` and `checks` in hedgerow.toml.",
            summarise(&failure)
        );
        Err(Stop::wait(WaitCause::BaseFailing, reason).into())
    }

    /// Takes every edit since the last look into the work.
    pub(crate) async fn keep_edits(&mut self) -> Result<()> {
        let (now, mirror) = (self.snapshot().await?, &self.site.mirror);
        self.work = if self.work == self.seen {
            now.clone()
        } else {
            mirror.overlay(&self.work, &now, &mirror.changed_paths(&self.seen, &now).await?).await?
        };
        self.seen = now;
        Ok(())
    }

    /// Puts the workspace back to how it was when `keep_edits` last ran.
    pub(crate) async fn discard_edits(&self) -> Result<()> {
        Ok(self.bench.workspace.undo(&self.seen, may_be_committed).await?)
    }

    /// Throws the work away.
    pub(crate) async fn start_over(&mut self) -> Result<()> {
        (self.work, self.seen) = (self.start.tree.clone(), self.start.tree.clone());
        self.discard_edits().await?;
        self.set_up().await
    }

    pub(crate) fn is_unchanged(&self) -> bool {
        self.work == self.start.tree
    }

    /// Formats the edits that were kept, and checks them. What may never be pushed fails like any
    /// check. After a pass, the workspace still holds whatever the checks wrote.
    pub(crate) async fn check(&mut self) -> Result<CheckReport> {
        let failed = |failure| Ok(CheckReport { results: vec![failure] });
        let since_setup = self.site.mirror.changed_paths(&self.set_up, &self.work).await?;
        if self.setup_failure.is_some() || since_setup.iter().any(|path| is_manifest(path)) {
            self.set_up().await?;
        }
        if let Some(failure) = self.setup_failure.clone() {
            return failed(failure);
        }
        if !self.site.settings.format.is_empty() {
            self.job.note("formatting");
            let failure = self.bench.format().await?;
            self.keep_edits().await?;
            if let Some(failure) = failure {
                return failed(failure);
            }
        }
        match self.objection().await? {
            Some((rule, output)) => failed(CheckResult {
                command: rule.to_owned(),
                passed: false,
                exit: "hedgerow's own rule".to_owned(),
                output,
            }),
            None => {
                self.job.note("running the checks");
                let report = self.bench.check_once(&self.work).await?;
                if !report.passed() {
                    self.discard_edits().await?;
                }
                Ok(report)
            }
        }
    }

    pub(crate) fn proven(&self, author: Author, summary: String, checks: CheckReport) -> Proven {
        Proven { start: self.start.clone(), tree: self.work.clone(), author, summary, checks }
    }

    /// The work as a patch against the first parent.
    pub(crate) async fn patch(&self) -> Result<Vec<u8>> {
        let mirror = &self.site.mirror;
        Ok(mirror.tree_patch(&mirror.tree_of(&self.start.parents[0]).await?, &self.work).await?)
    }

    async fn snapshot(&self) -> Result<Tree> {
        Ok(self.bench.workspace.snapshot(may_be_committed).await?)
    }

    async fn set_up(&mut self) -> Result<()> {
        self.job.note("installing dependencies");
        self.setup_failure = self.bench.set_up().await?;
        let (mirror, now) = (&self.site.mirror, self.snapshot().await?);
        // A lock file that follows an edited manifest is part of that edit. One that was only stale
        // is not.
        let edited = mirror.changed_paths(&self.start.tree, &self.work).await?;
        if edited.iter().any(|path| is_manifest(path)) {
            let mut locks = mirror.changed_paths(&self.seen, &now).await?;
            locks.retain(|path| is_manifest(path));
            self.work = mirror.overlay(&self.work, &now, &locks).await?;
        }
        self.seen = now;
        self.set_up = self.work.clone();
        Ok(())
    }

    /// These can't be left to the reviewer: a pushed CI file runs, and a pushed secret is out.
    async fn objection(&self) -> Result<Option<(&'static str, String)>> {
        let mut protected = self.site.mirror.changed_paths(&self.start.tree, &self.work).await?;
        protected.retain(|path| self.site.settings.is_protected(path));
        if !protected.is_empty() {
            let advice =
                format!("These may not be changed, so put them back: {}", list(&protected));
            return Ok(Some(("protected paths", advice)));
        }
        let mut unresolved = self.start.conflicted.clone();
        unresolved.retain(|path| has_conflict_markers(&self.bench.workspace.dir().join(path)));
        if !unresolved.is_empty() {
            return Ok(Some((
                "conflicts",
                format!("These still hold conflict markers: {}", list(&unresolved)),
            )));
        }
        let patch = self.patch().await?;
        let leaks = self.site.store.redactor().redact_bytes(&patch) != patch.as_slice();
        Ok(leaks.then(|| ("secrets", "The change holds one of hedgerow's own secrets.".to_owned())))
    }
}

fn has_conflict_markers(file: &Path) -> bool {
    let is_regular = file.symlink_metadata().is_ok_and(|metadata| metadata.is_file());
    let is_marker = |line: &[u8]| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> ");
    is_regular
        && std::fs::read(file).is_ok_and(|bytes| bytes.split(|byte| *byte == b'\n').any(is_marker))
}

pub(crate) fn list(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", ")
}

/// One sentence on a failed command, with the line of its output that most likely says why.
pub(crate) fn summarise(failure: &CheckResult) -> String {
    let mut lines = failure.output.lines().map(str::trim).filter(|line| !line.is_empty());
    let is_telling = |line: &&str| {
        ["error", "Error", "FAILED", "FAIL:", "ERROR"].iter().any(|word| line.contains(word))
    };
    let line = lines.clone().find(is_telling).or(lines.next_back());
    let detail = line.map(|line| format!(": {}", one_line(line, 200).trim_end_matches('.')));
    format!("`{}` failed ({}){}.", failure.command, failure.exit, detail.unwrap_or_default())
}
