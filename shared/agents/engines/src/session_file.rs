//! The file in which `claude` or `codex` keeps its conversation. With a copy of it, the program
//! resumes in another home folder, on any machine.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use hedgerow_sandbox::read_beneath;
use serde::{Deserialize, Serialize};

const MAX_BYTES: u64 = 8 << 20;
const MAX_DEPTH: usize = 4;
const ID_CHARS: usize = 36;

/// Where a program writes its conversations.
#[derive(Clone, Debug)]
pub struct SessionFolder {
    pub(crate) home: PathBuf,
    /// Relative to `home`.
    pub(crate) folder: &'static str,
}

/// A program's own record of its conversation, as JSON lines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SessionFile {
    /// Relative to the program's home folder.
    pub path: PathBuf,
    pub text: String,
}

impl SessionFolder {
    /// The whole lines of the latest conversation. `None` if there is none, or it is too large.
    pub fn read(&self) -> Option<SessionFile> {
        let (_, path) = self.newest(Path::new(self.folder), MAX_DEPTH)?;
        let mut bytes = read_beneath(&self.home, &path, MAX_BYTES)?;
        bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n')? + 1);
        Some(SessionFile { path, text: String::from_utf8(bytes).ok()? })
    }

    /// Puts the file in the empty home folder, and returns its conversation's id. `None` if it is
    /// not one of this program's.
    pub(crate) fn restore(&self, file: &SessionFile) -> io::Result<Option<String>> {
        // An imported log can name any path.
        let is_plain = file.path.components().all(|part| matches!(part, Component::Normal(_)));
        let id = id_of(&file.path).filter(|_| is_plain && file.path.starts_with(self.folder));
        let Some(id) = id else { return Ok(None) };
        let path = self.home.join(&file.path);
        std::fs::create_dir_all(path.parent().unwrap_or(&self.home))?;
        std::fs::write(path, &file.text).map(|()| Some(id.to_owned()))
    }

    fn newest(&self, folder: &Path, depth: usize) -> Option<(SystemTime, PathBuf)> {
        let entries = std::fs::read_dir(self.home.join(folder)).ok()?.flatten();
        let found = entries.filter_map(|entry| {
            let (path, metadata) = (folder.join(entry.file_name()), entry.metadata().ok()?);
            if metadata.is_dir() {
                return self.newest(&path, depth.checked_sub(1)?);
            }
            id_of(&path)?;
            Some((metadata.modified().ok()?, path))
        });
        found.max()
    }
}

/// Both programs end the file's name with the id.
fn id_of(path: &Path) -> Option<&str> {
    let stem = path.to_str()?.strip_suffix(".jsonl")?;
    let id = stem.get(stem.len().checked_sub(ID_CHARS)?..)?;
    uuid::Uuid::try_parse(id).ok().map(|_| id)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAME: &str = "596f46f6-0c0f-423d-84e2-a270bc10b8ec.jsonl";

    fn folder(home: &tempfile::TempDir) -> SessionFolder {
        SessionFolder { home: home.path().into(), folder: ".claude/projects" }
    }

    #[test]
    fn whole_lines_are_read_and_no_link_is_followed() {
        let [home, elsewhere] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let path = Path::new(".claude/projects/work").join(NAME);
        let file = SessionFile { path, text: "{}\n{\"cut".into() };
        assert_eq!(folder(&elsewhere).restore(&file).unwrap().as_deref(), NAME.get(..ID_CHARS));
        assert_eq!(folder(&elsewhere).read(), Some(SessionFile { text: "{}\n".into(), ..file }));

        std::os::unix::fs::symlink(elsewhere.path().join(".claude"), home.path().join(".claude"))
            .unwrap();
        assert_eq!(folder(&home).read(), None);
    }

    #[test]
    fn only_a_file_in_the_programs_own_folder_is_restored() {
        let home = tempfile::tempdir().unwrap();
        for folder_name in [".codex/sessions", ".claude/projects/../other"] {
            let file = SessionFile { path: Path::new(folder_name).join(NAME), text: "{}\n".into() };
            assert_eq!(folder(&home).restore(&file).unwrap(), None);
        }
        assert_eq!(std::fs::read_dir(home.path()).unwrap().count(), 0);
    }
}
