//! A repository's own instructions for agents: its guidance files, and what they import. They are
//! read from the default branch, so that a change cannot write its own reviewer's instructions.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use hedgerow_action_rules::may_hold_credentials;
use hedgerow_domain::CommitId;
use hedgerow_formats::{decode, one_line, pattern, shorten};
use hedgerow_git::{GitError, Mirror};
use hedgerow_project::is_foreign;
use pulldown_cmark::{Event, Parser, Tag};
use tokio::sync::OnceCell;

use crate::{RepoContext, Result};

const GUIDANCE_FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// For one folder's files and their imports together.
const MAX_GUIDANCE_CHARS: usize = 32_000;
const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_FILES_READ: usize = 40;

/// The guidance files of one commit.
#[derive(Clone)]
pub struct GuidanceFiles {
    mirror: Mirror,
    commit: CommitId,
    folders: Arc<OnceCell<BTreeSet<PathBuf>>>,
}

impl RepoContext {
    pub fn guidance_files(&self) -> GuidanceFiles {
        let (mirror, commit) = (self.mirror.clone(), self.refs.tip.clone());
        GuidanceFiles { mirror, commit, folders: Arc::default() }
    }

    /// The guidance for the whole repository, as a section of a prompt.
    pub async fn guidance(&self) -> Result<String> {
        self.guidance_files().of(Path::new("")).await
    }
}

impl GuidanceFiles {
    /// The folders below the root that have guidance of their own. Vendored code's does not count.
    pub async fn folders(&self) -> Result<&BTreeSet<PathBuf>> {
        let list = async || -> Result<_> {
            let is_guidance = |path: &Path| {
                GUIDANCE_FILES.iter().any(|name| path.ends_with(name)) && !is_foreign(path)
            };
            let files = self.mirror.files_where(&self.commit, "guidance", is_guidance).await?;
            let paths = files.iter().map(|file| &file.path);
            let folders = paths.filter_map(|path| path.parent()).filter(|it| *it != Path::new(""));
            Ok(folders.map(Path::to_owned).collect())
        };
        self.folders.get_or_try_init(list).await
    }

    /// The guidance of each folder that holds one of these paths, outermost first.
    pub async fn for_paths(&self, paths: &[PathBuf]) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for folder in self.folders().await? {
            if paths.iter().any(|path| path.starts_with(folder)) {
                found.push(self.of(folder).await?);
            }
        }
        found.retain(|text| !text.is_empty());
        Ok(found)
    }

    async fn of(&self, folder: &Path) -> Result<String> {
        let mut queue = VecDeque::from(GUIDANCE_FILES.map(|name| folder.join(name)));
        let (mut seen, mut texts) = (BTreeSet::new(), BTreeSet::new());
        let (mut shown, mut room) = (String::new(), MAX_GUIDANCE_CHARS);
        let scope = match folder == Path::new("") {
            true => String::new(),
            false => format!(", for the files in {}/", one_line(&folder.to_string_lossy(), 200)),
        };
        while let Some(path) = queue.pop_front().filter(|_| seen.len() < MAX_FILES_READ) {
            if !seen.insert(path.clone()) || may_hold_credentials(&path) {
                continue;
            }
            let Some(text) = self.read(&path).await? else { continue };
            // One file is often a copy of the other, or a link to it.
            if text.is_empty() || !texts.insert(text.clone()) {
                continue;
            }
            let from = path.parent().unwrap_or(folder);
            queue.extend(imports(&text).filter_map(|import| inside_repository(from, import)));
            let (name, length) = (one_line(&path.to_string_lossy(), 200), text.chars().count());
            if room > 0 && !pattern!(r"^(@\S+\s*)+$").is_match(&text) {
                let text = shorten(&text, room);
                shown += &format!(
                    "\nThe repository's {name} says{scope}:\n<guidance>\n{text}\n</guidance>\n"
                );
            }
            if length > room {
                shown += &format!("There is more guidance than fits here: read {name}.\n");
            }
            room = room.saturating_sub(length);
        }
        Ok(shown)
    }

    async fn read(&self, path: &Path) -> Result<Option<String>> {
        let bytes = match self.mirror.read_file(&self.commit, path, MAX_FILE_BYTES).await {
            Err(GitError::TooLarge { .. }) => None,
            read => read?,
        };
        Ok(bytes.and_then(|bytes| decode(&bytes).ok()).map(|text| text.trim().to_owned()))
    }
}

/// Each `@path` that is not in code. A name that is no file, such as a person's, is harmless.
fn imports(text: &str) -> impl Iterator<Item = &str> {
    let is_code =
        |event: &Event<'_>| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)));
    let events = Parser::new(text).into_offset_iter();
    let code = Vec::from_iter(events.filter(|(event, _)| is_code(event)).map(|(_, range)| range));
    let found = pattern!(r"(?:^|[\s(*])@([\w./~-]*\w)").captures_iter(text);
    let found = found.filter_map(|captures| captures.get(1));
    found
        .filter(move |it| !code.iter().any(|range| range.contains(&it.start())))
        .map(|it| it.as_str())
}

/// The import's path from the root. `None` if it leaves the repository.
fn inside_repository(from: &Path, import: &str) -> Option<PathBuf> {
    let mut path = from.to_owned();
    for part in Path::new(import).components() {
        match part {
            Component::Normal(name) if name != "~" && !name.eq_ignore_ascii_case(".git") => {
                path.push(name);
            }
            Component::CurDir => {}
            Component::ParentDir if path.pop() => {}
            _ => return None,
        }
    }
    Some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_are_outside_code_and_stay_in_the_repository() {
        let text = "@a_b_c.md\nSee @./docs/rules.md. Or (@../up.md), not `x @span.md`, a@b.c,\n\
                    @../../out.md, @/etc/hosts or @~/own.md.\n\n```\n@block.md\n```\n";
        let paths = imports(text).filter_map(|it| inside_repository(Path::new("pkg"), it));
        assert_eq!(
            Vec::from_iter(paths),
            ["pkg/a_b_c.md", "pkg/docs/rules.md", "up.md"].map(PathBuf::from)
        );
    }
}
