//! Keeps a repository's credential files from the model of an external agent, whose own tools
//! can search them.

use hedgerow_formats::Redactor;
use hedgerow_git::Blob;
use hedgerow_vetting::{credential_lines, may_hold_credentials};

use crate::{Result, Site};

const MAX_FILE_BYTES: u64 = 1 << 20;
/// Each one slows every request.
const MOST_LINES: usize = 1000;

impl Site {
    /// It also masks the lines of the default branch's credential files, such as `.env`.
    pub async fn redactor_for_programs(&self) -> Result<Redactor> {
        let mut files = self.mirror.list_files(&self.refs.tip, "").await?;
        files.retain(|file| file.size <= MAX_FILE_BYTES && may_hold_credentials(&file.path));
        let blobs = files.into_iter().map(|file| Blob { object: file.object, size: file.size });
        let (blobs, mut text) = (Vec::from_iter(blobs), String::new());
        let mut read = |_, content: Vec<u8>| {
            text += &String::from_utf8_lossy(&content);
            text.push('\n');
        };
        self.mirror.read_each(&blobs, &mut read).await?;
        Ok(self.store.redactor().with(credential_lines(&text).into_iter().take(MOST_LINES)))
    }
}
