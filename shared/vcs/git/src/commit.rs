//! Creates commits, and signs them if there is a key.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix::objs::Kind;
use hedgerow_domain::CommitId;
use hedgerow_sandbox::{CommandSpec, TrustLevel};
use tempfile::TempDir;

use crate::command::GitCommand;
use crate::{GitError, Mirror, Result, Tree, ids};

const GPG_KEY_HEADER: &str = "-----BEGIN PGP PRIVATE KEY BLOCK-----";
const MAX_GPG_STATUS_BYTES: usize = 1024 * 1024;

/// The author and committer of a commit. Git's own settings play no part in making one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommitIdentity {
    pub name: String,
    pub email: String,
    /// An ssh or armoured GPG key with no passphrase, or the public half of a key in the ssh agent.
    pub signing_key_file: Option<PathBuf>,
}

impl Default for CommitIdentity {
    fn default() -> Self {
        Self { name: "hedgerow".into(), email: "hedgerow@localhost".into(), signing_key_file: None }
    }
}

impl CommitIdentity {
    /// Whether git would write it as it is. Git trims some punctuation, and drops some characters.
    fn is_plain(&self) -> bool {
        let is_kept_at_an_end = |c: char| c.is_alphanumeric() || "()[]".contains(c);
        [&self.name, &self.email].into_iter().all(|text| {
            text.starts_with(is_kept_at_an_end)
                && text.ends_with(is_kept_at_an_end)
                && !text.contains(|c: char| c.is_control() || "<>".contains(c))
        })
    }

    pub(crate) fn apply_to(&self, git: GitCommand) -> GitCommand {
        git.env("GIT_AUTHOR_NAME", &self.name)
            .env("GIT_AUTHOR_EMAIL", &self.email)
            .env("GIT_COMMITTER_NAME", &self.name)
            .env("GIT_COMMITTER_EMAIL", &self.email)
    }
}

/// The original author and date of a commit that is being replayed.
pub(crate) struct Authorship {
    pub name: String,
    pub email: String,
    pub date: String,
}

impl Mirror {
    /// Stores a commit. No branch moves until it is pushed.
    pub async fn commit(
        &self,
        tree: &Tree,
        parents: &[CommitId],
        message: &str,
        identity: &CommitIdentity,
    ) -> Result<CommitId> {
        self.commit_for(None, tree, parents, message, identity).await
    }

    pub(crate) async fn commit_for(
        &self,
        author: Option<&Authorship>,
        tree: &Tree,
        parents: &[CommitId],
        message: &str,
        identity: &CommitIdentity,
    ) -> Result<CommitId> {
        let message = format!("{}\n", message.replace('\0', "").trim());
        if author.is_none() && identity.signing_key_file.is_none() && identity.is_plain() {
            return self.write_commit(tree, parents, message, identity).await;
        }
        let (git, _keyring) = match &identity.signing_key_file {
            Some(key_file) => self.signed_commit(self.local_with_helpers(), key_file).await?,
            None => (self.local().git("commit-tree"), None),
        };
        let mut git = identity.apply_to(git);
        if let Some(Authorship { name, email, date }) = author {
            git = git.env("GIT_AUTHOR_NAME", name).env("GIT_AUTHOR_EMAIL", email);
            git = git.env("GIT_AUTHOR_DATE", date);
        }
        for parent in parents {
            git = git.args(["-p", parent.as_str()]);
        }
        ids::parse(&git.arg(tree.as_str()).stdin(message).run().await?)
    }

    async fn write_commit(
        &self,
        tree: &Tree,
        parents: &[CommitId],
        message: String,
        identity: &CommitIdentity,
    ) -> Result<CommitId> {
        let (tree, parents, identity) = (tree.clone(), parents.to_vec(), identity.clone());
        self.with_objects(move |objects| {
            let (name, email) = (identity.name.into(), identity.email.into());
            let time = gix::date::Time::now_local_or_utc();
            let author = gix::actor::Signature { name, email, time };
            let mut commit = gix::objs::Commit {
                tree: objects.tree_id(tree.as_str())?,
                parents: Default::default(),
                committer: author.clone(),
                author,
                encoding: None,
                message: message.into(),
                extra_headers: Vec::new(),
            };
            for parent in parents {
                let parent = objects.require(parent.as_str(), Kind::Commit)?;
                if !commit.parents.contains(&parent) {
                    commit.parents.push(parent);
                }
            }
            Ok(objects.write_encoded(&commit)?.to_string().parse()?)
        })
        .await
    }

    /// Returns a `commit-tree` command that signs, and a keyring to keep until it has run.
    async fn signed_commit(
        &self,
        git: GitCommand,
        key: &Path,
    ) -> Result<(GitCommand, Option<TempDir>)> {
        let key = std::path::absolute(key).map_err(GitError::at(key))?;
        let contents = tokio::fs::read(&key).await.map_err(GitError::at(&key))?;
        if !contents.contains_str(GPG_KEY_HEADER) {
            let git = git.settings(&["gpg.format=ssh"]).env("HEDGEROW_SIGNING_KEY", &key);
            let git = git.arg("--config-env=user.signingKey=HEDGEROW_SIGNING_KEY");
            return Ok((git.git("commit-tree -S"), None));
        }

        // Not in the mirror's scratch folder: the path of gpg-agent's socket has to be short.
        let keyring = TempDir::new().map_err(GitError::at(&std::env::temp_dir()))?;
        let import = CommandSpec::program("gpg")
            .args(["--batch", "--status-fd=1", "--import"])
            .env("GNUPGHOME", keyring.path())
            .stdin(contents)
            .trust(TrustLevel::Host)
            .whole_stdout(MAX_GPG_STATUS_BYTES);
        let output = self.runner.run(import).await?;
        let status = String::from_utf8_lossy(&output.stdout);
        let imported = status.lines().find_map(|line| line.strip_prefix("[GNUPG:] IMPORT_OK "));
        let fingerprint = imported.and_then(|rest| rest.split(' ').nth(1)).ok_or_else(|| {
            GitError::Invalid(format!(
                "gpg cannot read the key in {key:?}: {}",
                output.text().trim()
            ))
        })?;
        let git = git.env("GNUPGHOME", keyring.path()).git("commit-tree");
        Ok((git.arg(format!("-S{fingerprint}")), Some(keyring)))
    }
}
