//! Who hedgerow's commits are by, and how their messages and its titles are put together.

use hedgerow_conventions::{ChangeKind, CommitStyle};
use hedgerow_domain::{Task, WorkKind};
use hedgerow_forge::RepoAddress;
use hedgerow_formats::{escape_line, pattern};
use hedgerow_git::CommitIdentity;
use hedgerow_settings::TitleTemplate;

use crate::{JobFuture, RepoContext, Result};

/// A commit's subject or a pull request's title, before it is escaped and given the repository's
/// style.
pub struct Subject<'a> {
    text: &'a str,
    /// Fills `{name}` in the settings' templates.
    name: &'a str,
    kind: ChangeKind,
    files: &'a [String],
}

impl<'a> Subject<'a> {
    /// For the work on a task.
    pub fn of(task: &'a Task, text: &'a str) -> Self {
        let kind = match task.findings().map(|findings| findings.work) {
            Some(WorkKind::Chore) => ChangeKind::Chore,
            Some(WorkKind::Dependencies) => ChangeKind::Dependencies,
            Some(WorkKind::Docs) => ChangeKind::Docs,
            Some(WorkKind::Tests) => ChangeKind::Tests,
            Some(WorkKind::BugFix) => ChangeKind::BugFix,
            None if task.issue().is_some_and(|issue| issue.is_bug) => ChangeKind::BugFix,
            None => ChangeKind::Unknown,
        };
        Self { text, name: task.name(), kind, files: task.files() }
    }

    /// For hedgerow's own bookkeeping.
    pub fn chore(text: &'a str, name: &'a str) -> Self {
        Self { text, name, kind: ChangeKind::Chore, files: &[] }
    }
}

/// Whether the template leaves the first line to the repository's style.
fn is_bare(template: &TitleTemplate) -> bool {
    template.render("\0", "").lines().next() == Some("\0")
}

impl RepoContext {
    /// The author of hedgerow's commits. What the operator has not set comes from whoever pushes.
    pub fn identity(&self) -> JobFuture<'_, CommitIdentity> {
        Box::pin(async move {
            let (git, usual) = (self.settings.git.clone(), CommitIdentity::default());
            let pusher = match RepoAddress::from_canonical(self.repo.as_str()) {
                _ if git.name.is_some() && git.email.is_some() => None,
                RepoAddress::Git(_) => {
                    self.mirror.user_identity(&self.forge.remote().await?).await?
                }
                RepoAddress::Hosted { .. } => {
                    self.forge.account().await?.map(|it| (it.name, it.email))
                }
            };
            let (name, email) = pusher.unwrap_or((usual.name, usual.email));
            Ok(CommitIdentity {
                name: git.name.unwrap_or(name),
                email: git.email.unwrap_or(email),
                signing_key_file: git.signing_key_file,
            })
        })
    }

    /// The repository's conventions, as a section of the gardener's prompt.
    pub async fn advice_on_conventions(&self) -> Result<String> {
        let is_learnt = is_bare(&self.settings.pull_request.commit_message);
        Ok(self.conventions().await?.advice(is_learnt))
    }

    pub async fn pull_request_title(&self, subject: Subject<'_>) -> Result<String> {
        self.render(&self.settings.pull_request.title, subject).await
    }

    /// `body` and `trailer` must already be escaped, and may be empty.
    pub fn commit_message<'a>(
        &'a self,
        subject: Subject<'a>,
        body: &'a str,
        trailer: &'a str,
    ) -> JobFuture<'a, String> {
        Box::pin(async move {
            let settings = &self.settings.pull_request;
            let opening = self.render(&settings.commit_message, subject).await?;
            // Git reads trailers only in the last paragraph, so the template's own move there.
            let opening = opening.trim_end();
            let written = pattern!(r"(?:\n[A-Za-z][\w-]*: .+)+$").find(opening);
            let (opening, written) =
                opening.split_at(written.map_or(opening.len(), |it| it.start()));
            let mut trailers =
                Vec::from_iter(trailer.lines().chain(written.trim().lines()).map(str::to_owned));
            if settings.sign_off {
                let CommitIdentity { name, email, .. } = self.identity().await?;
                let line = format!("Signed-off-by: {name} <{email}>");
                trailers.retain(|other| *other != line);
                trailers.push(line);
            }
            let parts = [opening.trim_end(), body, &trailers.join("\n")];
            let message =
                Vec::from_iter(parts.into_iter().filter(|it| !it.is_empty())).join("\n\n");
            Ok(self.store.redactor().redact(&message).into_owned() + "\n")
        })
    }

    async fn render(&self, template: &TitleTemplate, subject: Subject<'_>) -> Result<String> {
        let Subject { text, name, kind, files } = subject;
        let text = self.store.redactor().redact(text).into_owned();
        let text = match is_bare(template) {
            true => self.conventions().await?.commit_style.apply(&text, kind, files),
            false if template.render("", name).contains(": ") => {
                CommitStyle::without_type(&text).to_owned()
            }
            false => text,
        };
        // Escaping comes last, because a prefix such as `fix:` can complete a closing keyword.
        Ok(template.render(&escape_line(&text), name))
    }
}
