//! The repository's folders and files, as far as they fit.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;

use hedgerow_formats::in_list;
use hedgerow_syntax::is_test_path;

use super::{is_code, shown};

const MAX_LINE_BYTES: usize = 230;
const SIDE_FOLDERS: &str =
    "doc docs example examples bench benches benchmarks fuzz scripts .github";

#[derive(Default)]
struct ListedFolder<'a> {
    files: Vec<&'a Path>,
    /// With the number of files in each, at any depth.
    folders: BTreeMap<&'a OsStr, usize>,
}

/// A line for the root, then for the folders of the `related` files, and then for other folders
/// with code, from the top down.
pub(super) fn of(paths: &[&Path], related: &[&Path], mut room: usize) -> String {
    let mut folders = BTreeMap::<&Path, ListedFolder<'_>>::new();
    // Comparing paths is slow, so each run of files in one folder is added together.
    for files in paths.chunk_by(|one, next| folder_bytes(one) == folder_bytes(next)) {
        let folder = files[0].parent().unwrap_or(Path::new(""));
        folders.entry(folder).or_default().files.extend(files);
        for (entry, parent) in folder.ancestors().zip(folder.ancestors().skip(1)) {
            let siblings = &mut folders.entry(parent).or_default().folders;
            *siblings.entry(entry.file_name().unwrap_or_default()).or_default() += files.len();
        }
    }
    let mut wanted = Vec::from_iter(folders.iter().filter_map(|(path, folder)| {
        let place = related.iter().position(|file| file.parent() == Some(path));
        let code = folder.files.iter().find(|file| is_code(file));
        let depth = path.iter().count();
        let is_aside = path.iter().any(|name| in_list(SIDE_FOLDERS, &name.to_string_lossy()));
        let is_test = code.is_some_and(is_test_path);
        let rank = (depth > 0, place.unwrap_or(usize::MAX), is_aside, is_test, depth);
        (depth == 0 || place.is_some() || code.is_some()).then_some((rank, *path))
    }));
    wanted.sort();
    let mut lines = BTreeMap::new();
    for (_, path) in wanted {
        let line = folders[path].line(path, related);
        if line.len() <= room {
            room -= line.len();
            lines.insert(path, line);
        }
    }
    lines.into_values().collect()
}

fn folder_bytes(file: &Path) -> &[u8] {
    let bytes = file.as_os_str().as_encoded_bytes();
    &bytes[..bytes.iter().rposition(|byte| *byte == b'/').unwrap_or(0)]
}

impl ListedFolder<'_> {
    fn line(&self, path: &Path, related: &[&Path]) -> String {
        let name = |name: &OsStr| shown(Path::new(name));
        // Below the root, other files are only counted.
        let is_root = path == Path::new("");
        let named = self.files.iter().filter(|it| is_root || is_code(it) || related.contains(it));
        let files = named.map(|file| {
            let rank = if related.contains(file) { 0 } else { 3 - u8::from(is_code(file)) };
            (rank, name(file.file_name().unwrap_or_default()))
        });
        let folders =
            self.folders.iter().map(|(it, count)| (1, format!("{}/ ({count})", name(it))));
        let mut entries = Vec::from_iter(files.chain(folders));
        entries.sort_by_key(|(rank, name)| (*rank > 0 && name.starts_with('.'), *rank));
        let all = self.files.len() + self.folders.len();
        let mut line = if is_root { "./:".into() } else { shown(path) + "/:" };
        for (at, (_, entry)) in entries.iter().enumerate() {
            if at > 0 && line.len() + entry.len() > MAX_LINE_BYTES {
                return format!("{line} and {} more\n", all - at);
            }
            line += &format!("{} {entry}", if at == 0 { "" } else { "," });
        }
        match all - entries.len() {
            0 => line + "\n",
            more => format!("{line} and {more} more\n"),
        }
    }
}
