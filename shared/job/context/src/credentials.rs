//! Keeps the secrets in a repository's credential files out of prompts and the event log. Checks
//! can print them, and an external agent's own tools can search for them.

use hedgerow_action_rules::{credential_values, may_hold_credentials};
use hedgerow_formats::Redactor;
use hedgerow_git::Blob;
use hedgerow_project::CheckReport;

use crate::{RepoContext, Result};

const MAX_FILE_BYTES: u64 = 1 << 20;

impl RepoContext {
    /// The store's redactor, plus the secrets in the default branch's credential files, such as
    /// `.env`.
    pub async fn repository_redactor(&self) -> Result<Redactor> {
        let search = self.mirror.files_where(&self.refs.tip, "credentials", may_hold_credentials);
        let mut files = search.await?;
        files.retain(|file| file.size <= MAX_FILE_BYTES);
        let blobs = files.into_iter().map(|file| Blob { object: file.object, size: file.size });
        let (blobs, mut text) = (Vec::from_iter(blobs), String::new());
        let mut read = |_, content: Vec<u8>| {
            text += &String::from_utf8_lossy(&content);
            text.push('\n');
        };
        self.mirror.read_each(&blobs, &mut read).await?;
        Ok(self.store.redactor().with(credential_values(&text)))
    }

    /// Masks the secrets in a report. Call this before shortening any text, which could cut a
    /// secret in two.
    pub async fn masked_checks(&self, mut checks: CheckReport) -> Result<CheckReport> {
        let redactor = self.repository_redactor().await?;
        for result in &mut checks.results {
            let tests = result.tests.iter_mut().flat_map(|run| &mut run.tests);
            for text in tests.filter_map(|test| test.message.as_mut()).chain([&mut result.output]) {
                *text = redactor.mask(text).into_owned();
            }
        }
        Ok(checks)
    }
}
