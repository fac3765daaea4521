//! Remembers on which trees the checks have passed. It lies where no command can write.

use std::path::PathBuf;

use hedgerow_domain::BlobId;
use hedgerow_git::Tree;
use hedgerow_toolchain::CheckReport;

use crate::Site;

/// A failure is never kept: its cause may lie outside the tree, and be mended by the next run.
pub(crate) struct Passes {
    folder: PathBuf,
}

impl Passes {
    pub(crate) fn of(site: &Site, checks: &[String]) -> Self {
        let settings = &site.settings;
        let commands = serde_json::json!([settings.setup, settings.services, checks]).to_string();
        Self { folder: site.dir.join("passes").join(BlobId::of(commands.as_bytes()).as_str()) }
    }

    pub(crate) fn recall(&self, tree: &Tree) -> Option<CheckReport> {
        serde_json::from_slice(&std::fs::read(self.folder.join(tree.as_str())).ok()?).ok()
    }

    /// If it can't be written, the checks are simply run again.
    pub(crate) fn remember(&self, tree: &Tree, report: &CheckReport) {
        if report.passed()
            && let Ok(json) = serde_json::to_vec(report)
        {
            let _ = std::fs::create_dir_all(&self.folder);
            let _ = std::fs::write(self.folder.join(tree.as_str()), json);
        }
    }
}
