//! Puts secrets back where an agent wrote their placeholders. An external agent's own tools don't.

use hedgerow_formats::{MAX_BYTES, Placeholders, placeholders_in};
use hedgerow_git::{Edit, Identity};
use hedgerow_site::Result;

use crate::draft::Draft;

impl Draft<'_> {
    /// The secrets come from the changed files as they were, and from the task's file. A
    /// placeholder that remains is refused by the gates.
    pub(crate) async fn restore_secrets(&mut self) -> Result<()> {
        let site = self.site;
        let mirror = &site.mirror;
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
            (site.redactor_for_programs().await?, Placeholders::default());
        let before = Vec::from_iter(changes.iter().filter_map(|file| file.before.clone()));
        let mut learn = |_, content: Vec<u8>| {
            secrets.learn(&redactor, &content);
        };
        mirror.read_each(&before, &mut learn).await?;
        let task = self.job.task()?;
        if task.has_file()
            && let Ok(Some(text)) =
                mirror.read_file(&self.start.tip, &task.identity.path, MAX_BYTES).await
        {
            learn(0, text);
        }
        let restore = |(path, content): (_, Vec<u8>)| Edit::Write {
            path,
            contents: secrets.restore(&content),
        };
        let edits = Vec::from_iter(masked.into_iter().map(restore));
        let content = self.content().await?;
        let restored = mirror.commit_files(&content, &edits, "Work", &Identity::default()).await?;
        self.work = mirror.tree_of(&restored).await?;
        Ok(())
    }
}
