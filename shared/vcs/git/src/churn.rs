//! How often, and how long ago, a repository's files changed.

use std::collections::HashMap;
use std::path::PathBuf;

use hedgerow_domain::CommitId;

use crate::command::{fields, path_from};
use crate::{Mirror, Result, ids};

impl Mirror {
    /// How many of the latest `commits` changed each path. Merges don't count.
    pub async fn churn(&self, tip: &CommitId, commits: u32) -> Result<HashMap<PathBuf, u32>> {
        let log = self.local().git("log --no-merges --no-renames --name-only -z --format=");
        let printed =
            log.args([&format!("--max-count={commits}"), tip.as_str(), "--"]).run().await?;
        let mut counts = HashMap::new();
        for path in fields(&printed) {
            *counts.entry(path_from(path)).or_default() += 1;
        }
        Ok(counts)
    }

    /// The paths changed since a time by commits whose subject or body has a line that matches
    /// `message`, an extended regular expression, in any case.
    pub async fn paths_changed_by_message(
        &self,
        tip: &CommitId,
        since: i64,
        message: &str,
    ) -> Result<Vec<PathBuf>> {
        let log = self.local().git("log --no-merges --no-renames --name-only -z --format= -E -i");
        let (since, grep) = (format!("--max-age={since}"), format!("--grep={message}"));
        let printed = log.args([&since, &grep, tip.as_str(), "--"]).run().await?;
        Ok(fields(&printed).map(path_from).collect())
    }

    /// The branch's head at `time`, in seconds since 1970. `None` if its history starts later.
    pub async fn commit_at(&self, tip: &CommitId, time: i64) -> Result<Option<CommitId>> {
        let list = self.local().git("rev-list --max-count=1 --first-parent");
        let printed = list.args([&format!("--min-age={time}"), tip.as_str(), "--"]).run().await?;
        (!printed.is_empty()).then(|| ids::parse(&printed)).transpose()
    }
}
