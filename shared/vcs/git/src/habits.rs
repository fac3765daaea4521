//! Reads what shows how people work on a repository: its latest commits, the files at its top, and
//! the user's own identity.

use bstr::ByteSlice;
use hedgerow_domain::CommitId;

use crate::command::{GitCommand, fields};
use crate::{Mirror, Remote, Result};

/// A commit's author, message and changed paths, as text.
pub struct LoggedCommit {
    pub author: String,
    pub message: String,
    pub paths: Vec<String>,
}

impl Mirror {
    /// The latest `count` commits that are not merges, newest first.
    pub async fn recent_commits(&self, tip: &CommitId, count: u32) -> Result<Vec<LoggedCommit>> {
        // No path is empty or starts with a slash, so a slash marks the start of each commit.
        let log = "log --no-merges --no-renames --name-only -z --format=/%an%n%B";
        let log = self.history_query().git(log);
        let printed = log.args([&format!("--max-count={count}"), tip.as_str(), "--"]).run().await?;
        let mut commits = Vec::new();
        for field in fields(&printed).map(|field| field.to_str_lossy()) {
            if let Some((author, message)) =
                field.strip_prefix('/').and_then(|it| it.split_once('\n'))
            {
                let (author, message) = (author.to_owned(), message.to_owned());
                commits.push(LoggedCommit { author, message, paths: Vec::new() });
            } else if let Some(commit) = commits.last_mut() {
                commit.paths.push(field.trim_start_matches('\n').to_owned());
            }
        }
        Ok(commits)
    }

    /// The paths directly in these folders. Write the root as `.`, and end the others with a slash.
    pub async fn paths_in(&self, commit: &CommitId, folders: &[&str]) -> Result<Vec<String>> {
        let list = self.object_query().git("ls-tree --name-only -z");
        let printed = list.args([commit.as_str(), "--"]).args(folders).run().await?;
        Ok(fields(&printed).map(|path| path.to_str_lossy().into_owned()).collect())
    }

    /// The name and email address with which the user would commit: in the repository, if it is on
    /// this machine, or else anywhere. `None` if they have not set both.
    pub async fn user_identity(&self, remote: &Remote) -> Result<Option<(String, String)>> {
        let git = match remote.local_path() {
            Some(dir) => GitCommand::as_user(&self.runner, &dir),
            None => self.network(),
        };
        let ask =
            git.short_lived().settings(&["user.useConfigOnly=true"]).git("var GIT_AUTHOR_IDENT");
        let printed = ask.try_run().await?.unwrap_or_default();
        let printed = printed.to_str_lossy();
        let identity = printed.split_once('>').and_then(|(start, _)| start.split_once(" <"));
        let identity = identity.filter(|(_, email)| !email.is_empty());
        Ok(identity.map(|(name, email)| (name.to_owned(), email.to_owned())))
    }
}
