//! The build plan of the files in a folder, committed or not.

use std::path::{Path, PathBuf};

use hedgerow_plan::{BuildPlan, ConfiguredCommands, RepoFiles, detect_plan};

use crate::HostTools;

struct CheckoutFiles {
    dir: PathBuf,
    paths: Vec<String>,
}

impl RepoFiles for CheckoutFiles {
    fn paths(&self) -> &[String] {
        &self.paths
    }

    fn read(&self, path: &str) -> Option<String> {
        self.paths.binary_search_by(|known| known.as_str().cmp(path)).ok()?;
        hedgerow_formats::decode(&std::fs::read(self.dir.join(path)).ok()?).ok()
    }
}

/// Detects the build plan of a folder. Files that git ignores are not read.
pub async fn plan_of_checkout(dir: &Path, settings: &ConfiguredCommands) -> (BuildPlan, HostTools) {
    let mut walk = ignore::WalkBuilder::new(dir);
    walk.hidden(false).parents(false).filter_entry(|entry| entry.file_name() != ".git");
    let files = walk.build().flatten().filter(|entry| entry.path().is_file());
    let named = files.filter_map(|it| Some(it.path().strip_prefix(dir).ok()?.to_str()?.to_owned()));
    let mut paths: Vec<_> = named.collect();
    paths.sort();
    let host = HostTools::find(&paths).await;
    (detect_plan(&CheckoutFiles { dir: dir.to_owned(), paths }, settings, &host.machine()), host)
}
