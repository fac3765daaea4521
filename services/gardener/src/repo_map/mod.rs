//! A small map of the repository for the first prompt, so that no turn is spent looking round. It
//! has the same size limit for any repository, and spends it on what the task is about.

mod definitions;
mod layout;
mod search;
mod task_words;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::CommitId;
use hedgerow_formats::{in_list, is_in_task_folder, one_line};
use hedgerow_git::Blob;
use hedgerow_project::is_foreign;

use self::search::WordSearch;
use self::task_words::TaskWords;

const MAX_MAP_BYTES: usize = 1300;
/// Larger files are generated.
const MAX_FILE_BYTES: u64 = 1 << 20;
/// A few seconds of reading.
const MAX_SEARCHED_BYTES: u64 = 128 << 20;
const CODE_ENDINGS: &str = "py pyx rs go js jsx mjs cjs ts mts tsx vue svelte c h cc cpp hpp java kt \
    scala groovy rb php pl cs swift sh bash lua ex exs dart zig";

/// Empty if there are no files to show.
pub(crate) async fn of(context: &RepoContext, commit: &CommitId, task: &str) -> Result<String> {
    let (mirror, words) = (&context.mirror, TaskWords::of(task));
    let mut paths = mirror.list_paths(commit).await?;
    paths.retain(|path| !is_in_task_folder(path));
    let mut code = mirror.files_where(commit, "code for the map", is_code).await?;
    code.retain(|it| !is_in_task_folder(&it.path) && !it.is_symlink && it.size <= MAX_FILE_BYTES);
    // If not all can be read, those whose paths have the task's words come first.
    code.sort_by_cached_key(|it| (Reverse(words.count_in_path(&it.path)), it.path.iter().count()));
    let (all, mut bytes) = (code.len(), 0);
    code.retain(|file| {
        bytes += file.size;
        bytes <= MAX_SEARCHED_BYTES
    });
    let blobs = code.iter().map(|file| Blob { object: file.object.clone(), size: file.size });
    let mut search = WordSearch::new(&words);
    let mut read = |index: usize, content: Vec<u8>| search.add(&code[index].path, &content);
    mirror.read_each(&Vec::from_iter(blobs), &mut read).await?;
    let paths = Vec::from_iter(paths.iter().map(PathBuf::as_path));
    let note = (code.len() < all)
        .then(|| format!("Only {} of {all} source files were searched.\n", code.len()));
    Ok(render(&paths, &search, &note.unwrap_or_default()))
}

fn render(paths: &[&Path], search: &WordSearch<'_>, note: &str) -> String {
    if paths.is_empty() {
        return String::new();
    }
    let (findings, mut related) = search.findings();
    related.splice(..0, search.words.named_files(paths));
    let room = MAX_MAP_BYTES.saturating_sub(findings.len() + note.len());
    format!("<map>\n{}{findings}{note}</map>", layout::of(paths, &related, room))
}

fn is_code(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default().to_string_lossy();
    !ending.is_empty() && in_list(CODE_ENDINGS, &ending) && !is_foreign(path)
}

fn shown(path: &Path) -> String {
    one_line(&path.to_string_lossy(), 200).replace('<', "&lt;")
}
