//! Reads a change from the mirror, and applies what needs only its text: the gates, and the
//! comparison of the public API.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{ApiChange, CommitId, Measured, Task};
use hedgerow_evidence::{ChangeAnalysis, api_changes, api_context_files};
use hedgerow_formats::{MAX_TASK_FILE_BYTES, code_span, decode, done_path};
use hedgerow_gates::{ChangedFile, FileContent, GatePolicy, GateReport, MAX_FILE_BYTES};
use hedgerow_git::{Blob, FileDiff, FileStatus};
use hedgerow_project::is_build_product;
use hedgerow_runtime::JobExit;

use crate::ChangeOwner;
use crate::peoples_part::PeoplesPart;

/// How much is read from one commit at a time. Files beyond it count as too large.
const MAX_READ_BYTES: u64 = 128 * 1024 * 1024;

pub(crate) struct ReadChange {
    /// For a task, without its protected files.
    pub files: Arc<Vec<ChangedFile>>,
    pub analysis: ChangeAnalysis,
    pub gates: GateReport,
    /// The protected paths that a task's change touches, as code spans.
    pub protected: Vec<String>,
}

impl ReadChange {
    pub(crate) async fn of(
        context: &RepoContext,
        (base, head): (&CommitId, &CommitId),
        owner: ChangeOwner<'_>,
        test_commands: Vec<String>,
    ) -> Result<Self> {
        let (mut diffs, mut protected) = (Vec::new(), Vec::new());
        let people = PeoplesPart::of(context, owner, (base, head)).await?;
        for file in context.mirror.diff(base, head).await?.files {
            let is_protected = |path: &Path| context.settings.is_protected(path);
            let touches = file.old_path.iter().chain([&file.path]).any(|it| is_protected(it));
            if let Some(task) = owner.task().filter(|_| touches)
                && !people.alone_changed(&file)
                && !is_own_task_file(context, task, (base, head), &file).await?
            {
                protected.push(code_span(&file.path.to_string_lossy()));
            }
            if owner.task().is_none() || !is_protected(&file.path) {
                diffs.push(file);
            }
        }
        let files = Arc::new(contents(context, (base, head), &diffs).await?);
        let text = match owner.task() {
            Some(task) => context.trusted_text(task).await?,
            None => None,
        };
        let (changed_lines, shared) =
            (context.settings.limits.changed_lines as usize + people.lines, files.clone());
        let (mut gates, analysis) = off_thread(move || {
            let policy =
                GatePolicy { trusted_task: text.as_deref(), changed_lines, is_build_product };
            (people.judge_the_rest(&shared, &policy), ChangeAnalysis::of(&shared, &test_commands))
        })
        .await?;
        match owner {
            ChangeOwner::Task { allowed_by: Some(person), .. } => gates.allow_all(person),
            ChangeOwner::Task { allowed_by: None, .. } => {}
            ChangeOwner::Branch { allowed } => gates.judge_as_branch(allowed),
        }
        Ok(Self { files, analysis, gates, protected })
    }

    pub(crate) fn added_files(&self) -> BTreeSet<String> {
        let added = self.files.iter().filter(|file| file.before == FileContent::Absent);
        added.map(|file| file.path.clone()).collect()
    }

    pub(crate) async fn api_changes(
        &self,
        context: &RepoContext,
        head: &CommitId,
    ) -> Result<Measured<Vec<ApiChange>>> {
        let wanted = api_context_files(&self.files, &paths_at(context, head).await?);
        let texts = read_files(context, head, wanted).await?.into_iter();
        let unchanged: BTreeMap<_, _> =
            texts.filter_map(|(path, bytes)| Some((path, decode(&bytes).ok()?))).collect();
        let files = self.files.clone();
        let changes = off_thread(move || api_changes(&files, &unchanged)).await?;
        Ok(changes.map_or_else(Measured::Unknown, Measured::Done))
    }
}

/// Parsing a large change must not keep the job's lease from being renewed.
pub(crate) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    Ok(done.map_err(|error| JobExit::crash(format!("cannot read the change: {error}")))?)
}

pub(crate) async fn paths_at(context: &RepoContext, commit: &CommitId) -> Result<Vec<String>> {
    let paths = context.mirror.list_paths(commit).await?.into_iter();
    Ok(paths.flat_map(|path| path.into_os_string().into_string()).collect())
}

/// Leaves out a file that is missing or too large.
pub(crate) async fn read_files(
    context: &RepoContext,
    commit: &CommitId,
    paths: Vec<String>,
) -> Result<Vec<(String, Vec<u8>)>> {
    let contents = read(context, commit, paths.iter().map(Path::new).collect()).await?;
    let files = paths.into_iter().zip(contents).filter_map(|(path, content)| match content {
        FileContent::Bytes(bytes) => Some((path, bytes)),
        FileContent::Absent | FileContent::TooLarge => None,
    });
    Ok(files.collect())
}

pub(crate) async fn contents(
    context: &RepoContext,
    (base, head): (&CommitId, &CommitId),
    files: &[FileDiff],
) -> Result<Vec<ChangedFile>> {
    let old_paths = files.iter().map(|file| file.old_path.as_deref().unwrap_or(&file.path));
    let before = read(context, base, old_paths.collect()).await?;
    let after = read(context, head, files.iter().map(|file| &*file.path).collect()).await?;
    let changed = files.iter().zip(before).zip(after).map(|((file, before), after)| ChangedFile {
        path: file.path.to_string_lossy().into_owned(),
        old_path: file.old_path.as_ref().map(|path| path.to_string_lossy().into_owned()),
        before,
        after,
        added: file.added,
        removed: file.removed,
    });
    Ok(changed.collect())
}

/// Each path's content at a commit. A link is not followed: its content is its target's name.
async fn read(
    context: &RepoContext,
    commit: &CommitId,
    paths: Vec<&Path>,
) -> Result<Vec<FileContent>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let paths = paths.into_iter().map(Path::to_owned).collect();
    let mut budget = MAX_READ_BYTES;
    let (mut contents, mut places, mut blobs) = (Vec::new(), Vec::new(), Vec::new());
    for entry in context.mirror.files_at(commit, paths).await? {
        contents.push(match entry {
            None => FileContent::Absent,
            Some(entry) if entry.size > budget.min(MAX_FILE_BYTES as u64) => FileContent::TooLarge,
            Some(entry) => {
                budget -= entry.size;
                places.push(contents.len());
                blobs.push(Blob { object: entry.object, size: entry.size });
                FileContent::Bytes(Vec::new())
            }
        });
    }
    let mut fill = |index: usize, bytes| contents[places[index]] = FileContent::Bytes(bytes);
    context.mirror.read_each(&blobs, &mut fill).await?;
    Ok(contents)
}

/// Whether the diff only adds the task's own file, or moves it to the done folder.
async fn is_own_task_file(
    context: &RepoContext,
    task: &Task,
    (base, head): (&CommitId, &CommitId),
    file: &FileDiff,
) -> Result<bool> {
    let (backlog, done) = (&task.identity.path, done_path(&task.identity.path));
    let is_own = |path: &Path| path == Path::new(backlog) || path == Path::new(&done);
    if !file.old_path.iter().chain([&file.path]).all(|path| is_own(path)) {
        return Ok(false);
    }
    let read = |commit, path| context.read_if_small(commit, path, MAX_TASK_FILE_BYTES);
    let final_path = if file.status == FileStatus::Deleted { Path::new(&done) } else { &file.path };
    let Some(now) = read(head, final_path).await? else { return Ok(false) };
    // Compare blob ids, because the stored text has its secrets redacted.
    let text = context.task_text(task).await?;
    Ok(context.store.blob_id(&now) == context.store.blob_id(text)
        || Some(now) == read(base, Path::new(backlog)).await?)
}
