//! Shares downloaded packages between the build slots of one repository.
//!
//! Only the default branch's setup adds to them, and repositories share nothing: a package manager
//! trusts its cache, and any setup can write to that. The files are hard links between the slots'
//! saved copies, which no command can reach and which are replaced but never edited.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::disk;
use super::setup_cache::{LIFETIME, age};
use crate::caches::{DOWNLOADS, mark_used, open_lock};

/// The package managers' caches within a slot's. Environments and tools are not among them, because
/// they contain the slot's own path. A last `*` stands for a format's version.
const FOLDERS: &[&str] = &[
    "cargo/git/db",
    "cargo/registry",
    "home/.cache/pip",
    "home/.cache/pypoetry/artifacts",
    "home/.cache/pypoetry/cache",
    "home/.cache/uv/archive-*",
    "home/.cache/uv/simple-*",
    "home/.cache/uv/wheels-*",
    "home/.m2/repository",
    "home/.npm/_cacache",
    "home/.yarn/berry/cache",
    "home/go/pkg/mod/cache/download",
];
const FILES: &str = "files";
/// When the oldest setup began that added to the files. They expire with it.
const BEGAN: &str = "began";

/// A repository's downloads, locked.
pub(super) struct SharedDownloads {
    dir: PathBuf,
    began: Option<Timestamp>,
    lock: File,
}

impl SharedDownloads {
    /// Waits for any other job that is reading or adding to them.
    pub(super) fn lock(builds: &Path) -> io::Result<Self> {
        let dir = builds.join(DOWNLOADS);
        let lock = open_lock(&dir.with_extension("lock"))?;
        lock.lock()?;
        let began = fs::read_to_string(dir.join(BEGAN)).ok().and_then(|text| text.parse().ok());
        let began = began.filter(|began| age(*began) < LIFETIME);
        if began.is_none() {
            disk::remove(&dir)?;
        }
        Ok(Self { dir, began, lock })
    }

    /// Adds the files that `saved` lacks. Returns how old they may be, if there are any.
    pub(super) fn link_into(&self, saved: &Path) -> io::Result<Option<Timestamp>> {
        if self.began.is_some() {
            link_downloads(&self.dir.join(FILES), saved, |_, _| false)?;
        }
        Ok(self.began)
    }

    /// Adds the downloads of a setup that `began` at that time.
    pub(super) fn add(&self, saved: &Path, began: Timestamp) -> io::Result<()> {
        // The time is written last, so a process that is killed leaves no half of a package.
        disk::remove(&self.dir.join(BEGAN))?;
        fs::create_dir_all(self.dir.join(FILES))?;
        link_downloads(saved, &self.dir.join(FILES), |new, old| new.ino() != old.ino())?;
        mark_used(&self.lock);
        fs::write(self.dir.join(BEGAN), self.began.map_or(began, |it| it.min(began)).to_string())
    }
}

/// Links the regular files of [`FOLDERS`] from one cache into another. No symbolic link is followed
/// or copied. `replaces` gets a file and the one that is in its place.
fn link_downloads(
    from: &Path,
    to: &Path,
    replaces: impl Fn(&Metadata, &Metadata) -> bool,
) -> io::Result<()> {
    let mut pending = vec![(PathBuf::new(), false)];
    while let Some((folder, is_inside)) = pending.pop() {
        for entry in fs::read_dir(from.join(&folder))? {
            let entry = entry?;
            let (path, source) = (folder.join(entry.file_name()), entry.metadata()?);
            let target = to.join(&path);
            let old = target.symlink_metadata().ok();
            if source.is_dir() {
                let is_inside = is_inside || is_shared(&path);
                let is_above = || FOLDERS.iter().any(|it| Path::new(it).starts_with(&path));
                if (is_inside || is_above()) && old.as_ref().is_none_or(Metadata::is_dir) {
                    fs::create_dir_all(&target)?;
                    pending.push((path, is_inside));
                }
            } else if is_inside && source.is_file() && old.is_none_or(|it| replaces(&source, &it)) {
                disk::remove(&target)?;
                // Some file systems have no hard links.
                if fs::hard_link(entry.path(), &target).is_err() {
                    fs::copy(entry.path(), &target)?;
                }
            }
        }
    }
    Ok(())
}

fn is_shared(folder: &Path) -> bool {
    let folder = folder.to_string_lossy();
    FOLDERS.iter().any(|it| it.strip_suffix('*').map_or(folder == *it, |it| folder.starts_with(it)))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    const SHARED: [&str; 2] = ["cargo/registry/cache/a.crate", "home/.cache/uv/wheels-v5/b.http"];

    #[test]
    fn only_downloads_are_shared_through_no_link_and_they_expire_with_the_oldest_setup() {
        let root = tempfile::tempdir().unwrap();
        let [first, second, linked, outside] =
            ["first", "second", "linked", "outside"].map(|name| root.path().join(name));
        for path in SHARED.into_iter().chain(["envs/a/bin/python", "home/.npmrc"]) {
            fs::create_dir_all(first.join(path).parent().unwrap()).unwrap();
            fs::write(first.join(path), "").unwrap();
        }
        [&second, &linked, &outside].into_iter().for_each(|it| fs::create_dir(it).unwrap());
        symlink(first.join("envs"), first.join("home/.cache/pip")).unwrap();
        symlink(&outside, linked.join("cargo")).unwrap();
        let downloads = || SharedDownloads::lock(root.path()).unwrap();
        let began = Timestamp::now() - LIFETIME / 2;
        downloads().add(&first, began).unwrap();
        downloads().add(&first, Timestamp::now()).unwrap();

        assert_eq!(downloads().link_into(&second).unwrap(), Some(began));
        let inodes = |top: &Path| SHARED.map(|path| top.join(path).metadata().unwrap().ino());
        assert_eq!(inodes(&first), inodes(&second));
        for private in ["envs", "home/.npmrc", "home/.cache/pip"] {
            assert!(second.join(private).symlink_metadata().is_err(), "{private}");
        }
        downloads().link_into(&linked).unwrap();
        assert_eq!(fs::read_dir(&outside).unwrap().count(), 0);

        downloads().add(&first, Timestamp::now() - LIFETIME).unwrap();
        assert_eq!(downloads().link_into(&outside).unwrap(), None);
        assert!(!root.path().join(DOWNLOADS).exists());
    }
}
