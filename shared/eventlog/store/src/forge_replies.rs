//! The forge's replies to each repository's polls, so that any worker can ask conditionally.

use hedgerow_domain::RepoId;

use crate::database::sql;
use crate::{Result, Store};

/// One reply, by the path and query of its request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForgeReply {
    pub path: String,
    pub etag: String,
    pub link: Option<String>,
    pub body: String,
}

impl Store {
    pub async fn forge_replies(&self, repo: &RepoId) -> Result<Vec<ForgeReply>> {
        let query = sql("SELECT path, etag, link, body FROM forge_replies WHERE repo = $1");
        let rows: Vec<(String, String, Option<String>, String)> =
            self.database.rows(query.text(repo)).await?;
        let reply = |(path, etag, link, body)| ForgeReply { path, etag, link, body };
        Ok(rows.into_iter().map(reply).collect())
    }

    /// Returns whether it was saved. One with a secret in it is not, because a redacted copy would
    /// not be the reply that its ETag stands for. Nor is any before [`Self::start_polling`].
    pub async fn save_forge_reply(&self, repo: &RepoId, reply: &ForgeReply) -> Result<bool> {
        let ForgeReply { path, etag, link, body } = reply;
        if body.contains('\0') || self.redactor.redact(body) != body.as_str() {
            return Ok(false);
        }
        let save = sql("INSERT INTO forge_replies (repo, path, etag, link, body)
                        SELECT repo, $2, $3, $4, $5 FROM polls WHERE repo = $1
                        ON CONFLICT (repo, path) DO UPDATE
                        SET etag = excluded.etag, link = excluded.link, body = excluded.body");
        let save = save.text(repo).text(path).text(etag).optional_text(link.as_ref()).text(body);
        self.database.change(save).await
    }

    pub async fn delete_forge_reply(&self, repo: &RepoId, path: &str) -> Result<()> {
        let delete = sql("DELETE FROM forge_replies WHERE repo = $1 AND path = $2");
        self.database.change(delete.text(repo).text(path)).await.map(drop)
    }
}
