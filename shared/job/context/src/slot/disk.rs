//! Copies, moves and lists files that untrusted commands have written. No link is ever followed, and
//! no command may be running meanwhile.

use std::collections::HashMap;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

pub(super) use hedgerow_git::{changed_at, remove_all as remove};
use hedgerow_project::is_build_product;

/// What [`changed_at`] returns.
pub(crate) type ChangeTime = (i64, i64);

/// Makes the folder `to` a copy of `from`, with the same modes and times. A file is skipped if both
/// copies have the same size and time, and `is_untouched` accepts them. `without`, a path within
/// `to`, is removed.
pub(super) fn synchronise(
    from: &Path,
    to: &Path,
    without: Option<&Path>,
    is_untouched: &dyn Fn(&Metadata, &Metadata) -> bool,
) -> io::Result<()> {
    let mut pending = vec![(from.to_owned(), to.to_owned())];
    while let Some((from, to)) = pending.pop() {
        let mode = from.symlink_metadata()?.mode() & 0o777 | 0o700;
        match to.symlink_metadata() {
            Ok(found) if found.is_dir() && found.mode() & 0o777 == mode => {}
            found => {
                if !found.is_ok_and(|found| found.is_dir()) {
                    remove(&to)?;
                    fs::create_dir_all(&to)?;
                }
                fs::set_permissions(&to, Permissions::from_mode(mode))?;
            }
        }
        let mut present = HashMap::new();
        for entry in fs::read_dir(&to)? {
            let entry = entry?;
            present.insert(entry.file_name(), entry.metadata()?);
        }
        for entry in fs::read_dir(&from)? {
            let entry = entry?;
            let (source, target) = (entry.metadata()?, to.join(entry.file_name()));
            if Some(target.as_path()) == without {
                continue;
            }
            let old = present.remove(&entry.file_name());
            if source.is_dir() {
                pending.push((entry.path(), target));
            } else if source.is_symlink() {
                let link = entry.path().read_link()?;
                if target.read_link().ok().as_ref() != Some(&link) {
                    remove(&target)?;
                    symlink(link, target)?;
                }
            } else if !old
                .is_some_and(|old| has_same_metadata(&source, &old) && is_untouched(&source, &old))
            {
                remove(&target)?;
                if source.is_file() {
                    fs::copy(entry.path(), &target)?;
                    File::open(&target)?.set_modified(source.modified()?)?;
                }
            }
        }
        present.into_keys().try_for_each(|name| remove(&to.join(name)))?;
    }
    Ok(())
}

fn has_same_metadata(one: &Metadata, other: &Metadata) -> bool {
    let about = |file: &Metadata| (file.mode(), file.size(), file.mtime(), file.mtime_nsec());
    about(one) == about(other)
}

/// Moves each of `paths` from one folder to the same place in another, replacing what is there.
/// Skips a path that is missing, or that has a link or a file among its parents.
pub(super) fn move_all(from: &Path, to: &Path, paths: &[PathBuf]) -> io::Result<()> {
    for path in paths {
        let kinds = |top: &Path| {
            let folders =
                path.ancestors().skip(1).map(|folder| top.join(folder).symlink_metadata());
            Vec::from_iter(folders.map(|found| found.ok().map(|found| found.is_dir())))
        };
        let (source, target) = (from.join(path), to.join(path));
        if kinds(from).iter().all(|is_folder| *is_folder == Some(true))
            && !kinds(to).contains(&Some(false))
            && source.symlink_metadata().is_ok()
        {
            remove(&target)?;
            fs::create_dir_all(target.parent().unwrap_or(to))?;
            fs::rename(source, target)?;
        }
    }
    Ok(())
}

/// Those of the `repositories` under `top` in which a file has changed after `since`.
pub(super) fn touched_repositories(
    top: &Path,
    repositories: Vec<PathBuf>,
    since: ChangeTime,
) -> io::Result<Vec<PathBuf>> {
    let mut touched = Vec::new();
    for root in repositories {
        let mut pending = vec![root.clone()];
        while let Some(path) = pending.pop() {
            let found = top.join(&path).symlink_metadata()?;
            if found.is_dir() {
                let names = fs::read_dir(top.join(&path))?.flatten().map(|it| it.file_name());
                pending.extend(names.filter(|name| name != ".git").map(|name| path.join(name)));
            } else if changed_at(&found) > since && !is_build_product(&path) {
                touched.push(root);
                break;
            }
        }
    }
    Ok(touched)
}

pub(super) fn is_repository(folder: &Path) -> bool {
    !folder.is_symlink() && folder.join(".git").exists()
}

/// Leaves a new, empty folder. One that nothing has changed since it was made is as good.
pub(super) fn empty(folder: &Path) -> io::Result<()> {
    let is_as_made = |found: Metadata| {
        let made = found.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let made = made.map(|it| (it.as_secs().cast_signed(), it.subsec_nanos().into()));
        found.is_dir() && made == Some(changed_at(&found))
    };
    if folder.symlink_metadata().is_ok_and(is_as_made) && fs::read_dir(folder)?.next().is_none() {
        return Ok(());
    }
    remove(folder).and_then(|()| fs::create_dir_all(folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(top: &Path, files: &[(&str, &str)]) {
        for (path, text) in files {
            fs::create_dir_all(top.join(path).parent().unwrap()).unwrap();
            fs::write(top.join(path), text).unwrap();
        }
    }

    #[test]
    fn a_folder_is_put_back_whatever_was_done_to_it_and_nothing_outside_is_touched() {
        let root = tempfile::tempdir().unwrap();
        let [saved, live, outside] = ["saved", "live", "outside"].map(|it| root.path().join(it));
        write(&saved, &[("lib/a", "old"), ("lib/b", "old"), ("bin/tool", "old")]);
        write(&outside, &[("tool", "mine")]);
        synchronise(&saved, &live, None, &|_, _| true).unwrap();
        let inode = |path| live.join(path).metadata().unwrap().ino();
        let (kept, time) = (inode("lib/b"), saved.join("lib/a").metadata().unwrap().modified());

        write(&live, &[("lib/a", "new"), ("lib/added/c", "")]);
        File::open(live.join("lib/a")).unwrap().set_modified(time.unwrap()).unwrap();
        fs::remove_dir_all(live.join("bin")).unwrap();
        symlink(&outside, live.join("bin")).unwrap();
        let touched = inode("lib/a");
        synchronise(&saved, &live, None, &|_, live| live.ino() != touched).unwrap();

        let read = |path: PathBuf| fs::read_to_string(path).unwrap();
        assert_eq!([read(live.join("lib/a")), read(live.join("bin/tool"))], ["old", "old"]);
        assert!(!live.join("lib/added").exists() && inode("lib/b") == kept);
        assert_eq!(read(outside.join("tool")), "mine");
    }

    #[test]
    fn nothing_is_moved_through_a_link() {
        let root = tempfile::tempdir().unwrap();
        let [from, to, outside] = ["from", "to", "outside"].map(|it| root.path().join(it));
        write(
            root.path(),
            &[("from/a/x", ""), ("from/c/x", ""), ("to/y", ""), ("outside/x", "mine")],
        );
        symlink(&outside, from.join("b")).unwrap();
        symlink(&outside, to.join("c")).unwrap();
        move_all(&from, &to, &["a/x", "b/x", "c/x", "gone"].map(PathBuf::from)).unwrap();
        assert!(to.join("a/x").exists() && !to.join("b").exists());
        assert_eq!(fs::read_to_string(outside.join("x")).unwrap(), "mine");
    }
}
