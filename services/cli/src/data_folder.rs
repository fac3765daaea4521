//! Keeps the data folder, and output that contains its data, private to their owner.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rustix::fs::{FileType, Mode, OFlags};
use rustix::process::geteuid;
use secrecy::SecretString;
use uuid::Uuid;

pub const DATABASE: &str = "hedgerow.db";
pub const DASHBOARD_TOKEN: &str = "dashboard-token";
const REPOS: &str = "repos";

const OTHERS: u32 = 0o077;
/// The sticky bit, which marks a shared folder such as `/tmp`.
const STICKY: u32 = 0o1000;

/// Creates the folder, or removes other users' access to it. A folder that someone else owns, such
/// as a mounted volume, keeps its mode, so hedgerow's files in it are restricted too.
pub fn prepare(home: &Path, has_database: bool) -> Result<()> {
    let prepare = || {
        let is_unwritable = |error: &io::Error| {
            matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
        };
        let make = |folder: &Path| DirBuilder::new().recursive(true).mode(0o700).create(folder);
        match make(home) {
            // Nothing can be stored there, and most of a fleet's commands need no folder.
            Err(error) if is_unwritable(&error) => return Ok(()),
            made => made?,
        }
        // Ignore a failure, such as a full disk: the first job reports it.
        let _ = make(&home.join(REPOS));
        if has_database {
            // SQLite gives its other files the mode of this one.
            match File::options().write(true).create_new(true).mode(0o600).open(home.join(DATABASE))
            {
                Err(error) if error.kind() == ErrorKind::AlreadyExists || is_unwritable(&error) => {
                }
                made => drop(made?),
            }
        }
        let log = ["", "-wal", "-shm"].map(|ending| home.join(format!("{DATABASE}{ending}")));
        [home.to_owned(), home.join(REPOS)]
            .iter()
            .chain(&log)
            .try_for_each(|path| make_private(path))
    };
    prepare().with_context(|| {
        format!(
            "cannot make {} a private data folder; choose another with HEDGEROW_HOME",
            home.display()
        )
    })
}

fn make_private(path: &Path) -> io::Result<()> {
    let closed = path.metadata().and_then(|found| {
        let is_ours = found.uid() == geteuid().as_raw() && found.mode() & STICKY == 0;
        match is_ours && found.mode() & OTHERS != 0 {
            true => fs::set_permissions(path, Permissions::from_mode(found.mode() & !OTHERS)),
            false => Ok(()),
        }
    });
    match closed {
        Err(error)
            if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ReadOnlyFilesystem) =>
        {
            Ok(())
        }
        closed => closed,
    }
}

/// Reads the dashboard's token, or creates it. If processes race to create it, all get the first.
pub fn dashboard_token(home: &Path) -> Result<SecretString> {
    let path = home.join(DASHBOARD_TOKEN);
    let read = || {
        if !path.try_exists()? {
            let mut new = tempfile::NamedTempFile::new_in(home)?;
            writeln!(new, "{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())?;
            new.as_file().sync_all()?;
            match new.persist_noclobber(&path) {
                Err(lost) if lost.error.kind() == ErrorKind::AlreadyExists => {}
                kept => drop(kept?),
            }
        }
        let no_links = OFlags::NOFOLLOW.bits().cast_signed();
        let file = File::options().read(true).custom_flags(no_links).open(&path)?;
        ensure!(file.metadata()?.uid() == geteuid().as_raw(), "it belongs to another user");
        make_private(&path)?;
        let mut text = String::new();
        file.take(4096).read_to_string(&mut text)?;
        ensure!(!text.trim().is_empty(), "it is empty");
        Ok(text.trim().into())
    };
    read().with_context(|| {
        let path = path.display();
        format!("cannot keep a token in {path}; remove that file, or set HEDGEROW_DASHBOARD_TOKEN")
    })
}

/// If standard output is a file, makes it private. The shell may have created it with any umask.
pub fn make_stdout_private() {
    let output = io::stdout();
    if let Ok(found) = rustix::fs::fstat(&output)
        && FileType::from_raw_mode(found.st_mode).is_file()
        && let mode = Mode::from_raw_mode(found.st_mode)
        && mode.intersects(Mode::RWXG | Mode::RWXO)
        && let Err(error) = rustix::fs::fchmod(&output, mode & Mode::RWXU)
    {
        crate::logging::warn(format!("others may be able to read the output: {error}"));
    }
}
