//! Restores secrets where an agent wrote their placeholders. An external agent's own tools do not
//! do that.

use hedgerow_action_rules::may_hold_credentials;
use hedgerow_context::Result;
use hedgerow_formats::{MAX_TASK_FILE_BYTES, Placeholders, placeholders_in};
use hedgerow_git::{Blob, CommitIdentity, TreeEdit};

use crate::working_change::WorkingChange;

const MAX_FILE_BYTES: u64 = 1 << 20;

impl WorkingChange<'_> {
    /// Looks for each secret in the changed files' old versions, then the task file, then the other
    /// files. The gates refuse any placeholder that remains.
    pub(crate) async fn restore_secrets(&mut self) -> Result<()> {
        let context = self.context;
        let mirror = &context.mirror;
        let changes = mirror.changes(&self.start.tree, &self.work).await?;
        let written = changes.iter().filter_map(|it| Some((it.path.clone(), it.after.clone()?)));
        let (paths, blobs): (Vec<_>, Vec<_>) = written.unzip();
        let mut masked = Vec::new();
        let mut collect = |index: usize, content: Vec<u8>| {
            if placeholders_in(&content).next().is_some() {
                masked.push((paths[index].clone(), content));
            }
        };
        mirror.read_each(&blobs, &mut collect).await?;
        if masked.is_empty() {
            return Ok(());
        }

        let (redactor, mut secrets) =
            (context.repository_redactor().await?, Placeholders::default());
        let before = Vec::from_iter(changes.iter().filter_map(|file| file.before.clone()));
        let mut learn = |_, content: Vec<u8>| {
            secrets.add_secrets_from(&redactor, &content);
        };
        mirror.read_each(&before, &mut learn).await?;
        let task = self.job.task()?;
        if task.has_file()
            && let Ok(Some(text)) =
                mirror.read_file(&self.start.tip, &task.identity.path, MAX_TASK_FILE_BYTES).await
        {
            learn(0, text);
        }
        masked.iter_mut().for_each(|(_, text)| *text = secrets.restore(text));
        let content = self.content().await?;
        if masked.iter().any(|(_, text)| placeholders_in(text).next().is_some()) {
            let mut files = mirror.list_files(&content, "").await?;
            // The agent may not copy a value that only a credential file contains.
            files.retain(|file| file.size <= MAX_FILE_BYTES && !may_hold_credentials(&file.path));
            let blobs = files.into_iter().map(|file| Blob { object: file.object, size: file.size });
            let (blobs, mut others) = (Vec::from_iter(blobs), Placeholders::default());
            let mut learn = |_, text: Vec<u8>| {
                others.add_secrets_from(&redactor, &text);
            };
            mirror.read_each(&blobs, &mut learn).await?;
            masked.iter_mut().for_each(|(_, text)| *text = others.restore(text));
        }
        let write = |(path, contents)| TreeEdit::Write { path, contents };
        let edits = Vec::from_iter(masked.into_iter().map(write));
        let restored =
            mirror.commit_files(&content, &edits, "Work", &CommitIdentity::default()).await?;
        self.work = mirror.tree_of(&restored).await?;
        Ok(())
    }
}
