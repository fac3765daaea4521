//! Which paths a tool may touch.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use hedgerow_action_rules::{IsProtected, may_hold_credentials};
use hedgerow_formats::one_line;

use super::MAX_QUOTED_CHARS;
use super::secrets::SecretMasker;

/// Linux's limit on symbolic links in one path.
const MAX_LINKS: u32 = 40;

#[derive(Clone)]
pub(crate) struct ToolWorkspace {
    pub root: PathBuf,
    pub is_protected: IsProtected,
    pub written: Arc<Mutex<BTreeSet<PathBuf>>>,
    pub secrets: SecretMasker,
    /// Whether results must be as an older conversation had them, without lines of context.
    pub is_first_edition: bool,
}

/// A path inside the workspace and outside `.git`, with no links left in it. It may not exist.
pub(super) struct ToolPath {
    pub root: PathBuf,
    pub real: PathBuf,
    /// As the model wrote it, for messages.
    pub name: String,
}

impl ToolWorkspace {
    pub(super) fn new(root: PathBuf, is_protected: IsProtected) -> Self {
        let (written, secrets) = (Arc::default(), SecretMasker::default());
        Self { root, is_protected, written, secrets, is_first_edition: false }
    }

    pub(super) fn readable(&self, path: &str) -> Result<ToolPath, String> {
        let (place, names) = self.locate(path)?;
        // `.env` is also a usual name for a virtual environment.
        if !place.real.is_dir() && names.iter().any(|name| may_hold_credentials(name)) {
            return Err(format!("{} may hold credentials, so it is not shown.", place.name));
        }
        Ok(place)
    }

    pub(super) fn listable(&self, path: &str) -> Result<ToolPath, String> {
        self.locate(path).map(|(place, _)| place)
    }

    pub(super) fn writable(&self, path: &str) -> Result<ToolPath, String> {
        let (place, names) = self.locate(path)?;
        if names.iter().any(|name| (self.is_protected)(name)) {
            return Err(format!("{} is protected. Leave it as it is.", place.name));
        }
        self.written.lock().unwrap_or_else(PoisonError::into_inner).extend(names.last().cloned());
        Ok(place)
    }

    /// Also returns the file's names relative to the root: each link followed, then its real name.
    fn locate(&self, path: &str) -> Result<(ToolPath, Vec<PathBuf>), String> {
        let name = one_line(path, MAX_QUOTED_CHARS);
        let root = fs::canonicalize(&self.root)
            .map_err(|error| format!("Can't open the workspace: {error}."))?;
        let mut aliases = Vec::<PathBuf>::new();
        let mut real = root.join(path);
        for _ in 0..MAX_LINKS {
            match follow_first_link(&real) {
                LinkStep::Link { alias, target } => {
                    aliases.push(alias);
                    real = target;
                }
                LinkStep::Done(real) => {
                    let Ok(inside) = real.strip_prefix(&root) else {
                        return Err(format!("{name} leads outside the repository."));
                    };
                    if inside.iter().any(|part| part.eq_ignore_ascii_case(".git")) {
                        return Err(format!("{name} is in .git, which the tools leave alone."));
                    }
                    let names = aliases.iter().filter_map(|it| it.strip_prefix(&root).ok());
                    let names = names.chain([inside]).map(Path::to_owned).collect();
                    return Ok((ToolPath { root, real, name }, names));
                }
            }
        }
        Err(format!("{name} is a loop of symbolic links."))
    }
}

enum LinkStep {
    Link { alias: PathBuf, target: PathBuf },
    Done(PathBuf),
}

/// Unlike `canonicalize`, this copes with a file, or a link's target, that does not exist yet.
fn follow_first_link(path: &Path) -> LinkStep {
    let mut walked = PathBuf::new();
    let mut parts = path.components();
    while let Some(part) = parts.next() {
        if part == Component::ParentDir {
            walked.pop();
            continue;
        }
        walked.push(part);
        if let Ok(link) = fs::read_link(&walked) {
            let mut alias = walked.clone();
            alias.extend(parts.clone());
            walked.pop();
            walked.push(link);
            walked.extend(parts);
            return LinkStep::Link { alias, target: walked };
        }
    }
    LinkStep::Done(walked)
}
