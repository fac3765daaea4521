mod inert;
mod properties;
mod roles;
mod undos;
mod variants;

use hedgerow_gates::{ChangedFile, FileContent};

use super::{ChangeAnalysis, FileEdits};

/// An empty side stands for an absent file. `old>new` is a rename.
fn file(path: &str, before: impl AsRef<[u8]>, after: impl AsRef<[u8]>) -> ChangedFile {
    let content = |bytes: &[u8]| match bytes {
        [] => FileContent::Absent,
        _ => FileContent::Bytes(bytes.to_vec()),
    };
    let (old_path, path) =
        path.split_once('>').map_or((None, path), |(old, new)| (Some(old.into()), new));
    let (before, after) = (content(before.as_ref()), content(after.as_ref()));
    ChangedFile { path: path.into(), old_path, before, after, added: 0, removed: 0 }
}

fn analysed(path: &str, before: impl AsRef<[u8]>, after: impl AsRef<[u8]>) -> ChangeAnalysis {
    ChangeAnalysis::of(&[file(path, before, after)], &[])
}

/// Each path and its content, which is empty if it is removed.
fn shown(edits: FileEdits) -> Vec<(String, String)> {
    let text =
        |bytes: Option<Vec<u8>>| String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned();
    edits.into_iter().map(|(path, bytes)| (path, text(bytes))).collect()
}

fn only_text(edits: FileEdits) -> String {
    assert!(edits.len() <= 1, "{edits:?}");
    shown(edits).pop().map(|(_, text)| text).unwrap_or_default()
}

/// Runs every row of a table, and reports all those that fail.
fn check_rows<R, T: PartialEq + std::fmt::Debug>(rows: &[R], outcome: impl Fn(&R) -> (T, T))
where
    R: std::fmt::Debug,
{
    let failures = rows.iter().filter_map(|row| {
        let (found, expected) = outcome(row);
        (found != expected).then(|| format!("{row:?}\n    gave {found:?}"))
    });
    let failures: Vec<_> = failures.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
