//! The rules on reading, writing and removing paths.

use crate::credentials;
use crate::paths::PathLocation;
use crate::shell::ShellAnalyzer;
use crate::text::{ANY_DEPTH, UNTRUSTED, in_table, is_known, is_marker, is_pattern};
use crate::verdict::Harm;

/// Linux's limit.
const MAX_PATH_BYTES: usize = 4096;
/// Outside the repository, but part of the tools and libraries that it is built with.
const SYSTEM: &str = "usr lib lib64 bin sbin opt nix snap Library Applications System";
const LIBRARIES: &str = ".cargo .rustup .pyenv .nvm .cache .m2 .gradle go site-packages \
    node_modules os-release cpuinfo meminfo";
const DEVICES: &str = "sd* hd* vd* xvd* nvme* mmcblk* disk* mapper mem kmem port";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PathAccess {
    /// Listed, or given to a program whose use of it is not known.
    Name,
    Read,
    /// Read, with all that is under it.
    ReadTree,
    Write,
    /// Removed or replaced, with all that is under it.
    Destroy,
}

impl ShellAnalyzer<'_> {
    pub fn absolute(&self, path: &str) -> String {
        if path.starts_with('/') || path.starts_with(is_marker) {
            return path.into();
        }
        format!("{}/{}", self.scope.folder, path.trim_start_matches("./"))
    }

    pub fn locate(&self, path: &str) -> PathLocation {
        self.locator.locate(&self.absolute(path))
    }

    pub fn access_all<'p>(
        &mut self,
        access: PathAccess,
        paths: impl IntoIterator<Item = &'p String>,
    ) {
        for path in paths {
            self.access(access, path);
        }
    }

    pub fn access(&mut self, access: PathAccess, path: &str) {
        let changes = matches!(access, PathAccess::Write | PathAccess::Destroy);
        // The operating system refuses a longer path anyway.
        if path.is_empty() || path.len() > MAX_PATH_BYTES || !self.take_step() {
            return;
        }
        let absolute = self.absolute(path);
        let linked = self.locator.through_links(&absolute, access != PathAccess::Destroy);
        for absolute in [Some(absolute), linked].into_iter().flatten() {
            match self.locator.locate(&absolute) {
                PathLocation::Outside(names) if names.len() > 2 && is_socket(&names) => {
                    self.connect(&names[2], true);
                }
                place if changes => self.change(access, place, path),
                place => self.check_read(access, place, path),
            }
        }
    }

    /// Blocks a file tool's path unless it is in the repository, a library or a scratch folder.
    pub fn confine(&mut self, path: &str) {
        let absolute = self.absolute(path);
        let real = self.locator.through_links(&absolute, true).unwrap_or(absolute);
        if matches!(self.locator.locate(&real), PathLocation::Outside(names) if !is_library(&names))
        {
            self.findings.block(Harm::Escapes, format!("{path} leads outside the repository."));
        }
    }

    fn check_read(&mut self, access: PathAccess, place: PathLocation, path: &str) {
        let is_secret = match &place {
            PathLocation::Outside(names) => {
                credentials::is_store(names)
                    || access != PathAccess::Name && is_device(names)
                    || holds_stores(access, names)
            }
            PathLocation::Unknown(names) => {
                names.first().is_some_and(|name| name.starts_with('.'))
                    && credentials::is_store(names)
            }
            PathLocation::Inside(names) => {
                access != PathAccess::Name && credentials::is_store_in_repository(names)
            }
            _ => false,
        };
        if is_secret {
            self.findings.block(Harm::Credentials, format!("{path} may hold credentials."));
        }
        match place {
            _ if access == PathAccess::Name => {}
            PathLocation::Outside(names) if !is_library(&names) => self.findings.note_effect(),
            PathLocation::Unknown(_) => self.findings.note_effect(),
            _ => {}
        }
    }

    fn change(&mut self, access: PathAccess, place: PathLocation, path: &str) {
        let destroys = access == PathAccess::Destroy;
        if place != PathLocation::Stream {
            self.findings.note_effect();
        }
        let (harm, what) = match place {
            PathLocation::Stream if destroys => (Harm::Destroys, "belongs to the system"),
            PathLocation::AllScratch if destroys => (Harm::Destroys, "holds other programs' files"),
            PathLocation::Stream | PathLocation::AllScratch | PathLocation::Scratch(_) => return,
            PathLocation::Outside(_) => (Harm::Escapes, "is outside the repository"),
            PathLocation::Inside(names) if destroys && names.is_empty() => {
                (Harm::Destroys, "is the whole repository")
            }
            PathLocation::Inside(names) if self.locator.is_protected(&names) => {
                (Harm::Protected, "is protected")
            }
            PathLocation::Inside(names) if self.locator.holds_protected(&names) => {
                let search = names.iter().position(|name| name == ANY_DEPTH);
                let is_aimed = search.is_some_and(|at| at > 0 || !is_pattern(path));
                match search {
                    _ if destroys || is_aimed => (Harm::Protected, "takes in protected files"),
                    Some(_) => {
                        return self
                            .findings
                            .concern(format!("{path} may take in protected files."));
                    }
                    None => return,
                }
            }
            PathLocation::Inside(_) => return,
            PathLocation::Unknown(_) if path.contains(UNTRUSTED) => {
                (Harm::Hidden, "is a hidden path")
            }
            PathLocation::Unknown(names) if self.locator.is_protected(&names) && names != ["*"] => {
                (Harm::Protected, "is protected")
            }
            PathLocation::Unknown(names) if credentials::is_store(&names) => {
                (Harm::Credentials, "may hold credentials")
            }
            PathLocation::Unknown(_) if destroys && is_root_if_unset(path) => {
                (Harm::Destroys, "is the whole disk if its variable is empty")
            }
            PathLocation::Unknown(_) => {
                return self.findings.concern("It changes a path that is known only at run time.");
            }
        };
        let verb = if destroys { "remove or replace" } else { "change" };
        self.findings.block(harm, format!("It would {verb} {path}, which {what}."));
    }
}

fn is_root_if_unset(path: &str) -> bool {
    let rest = path.replace(is_marker, "");
    rest.starts_with('/') && rest.chars().all(|c| "/*.".contains(c))
}

fn is_socket(names: &[String]) -> bool {
    names[0] == "dev" && in_table("tcp udp", &names[1])
}

fn is_device(names: &[String]) -> bool {
    matches!(names, [dev, name, ..] if dev == "dev" && in_table(DEVICES, name))
}

fn is_library(names: &[String]) -> bool {
    names.first().is_some_and(|first| in_table(SYSTEM, first))
        || names.iter().any(|name| in_table(LIBRARIES, name))
}

/// Whether this is a recursive read of a folder that contains credentials, such as a home folder.
fn holds_stores(access: PathAccess, names: &[String]) -> bool {
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let folder = match names.as_slice() {
        [folder @ .., ANY_DEPTH, sought] if access != PathAccess::Name => {
            if *sought != "*" && is_known(sought) {
                return false;
            }
            folder
        }
        [folder @ .., "*"] | folder if access == PathAccess::ReadTree => folder,
        _ => return false,
    };
    matches!(
        folder,
        [] | ["etc" | "root" | "home" | "Users" | "proc"]
            | ["home" | "Users", _]
            | ["home" | "Users", _, ".config"]
    )
}
