//! Reads the default branch's own files from the mirror, with no checkout.

use std::path::PathBuf;

use hedgerow_context::{RepoContext, Result};
use hedgerow_detectors::SourceFilter;
use hedgerow_detectors::builtin::MAX_FILE_BYTES;
use hedgerow_git::FileEntry;
use hedgerow_project::{is_build_product, is_foreign};

use crate::Experimenter;

/// The files that are not vendored, ignored, protected, marked as generated or too large to parse.
/// Tests and hidden files are among them.
pub async fn own_files(experimenter: &Experimenter<'_>) -> Result<Vec<FileEntry>> {
    own_among(experimenter.context, experimenter.files().await?).await
}

/// `files` are all the regular files of a commit.
pub(crate) async fn own_among(
    context: &RepoContext,
    mut files: Vec<FileEntry>,
) -> Result<Vec<FileEntry>> {
    files.retain(|file| file.size <= MAX_FILE_BYTES as u64);
    let is_rules = |file: &&FileEntry| SourceFilter::RULES.iter().any(|it| file.path.ends_with(it));
    let rules =
        read_texts(context, &Vec::from_iter(files.iter().filter(is_rules).cloned())).await?;
    let rules = rules.into_iter().map(|(path, text)| (PathBuf::from(path), text.into_bytes()));
    let filter = SourceFilter::new(&Vec::from_iter(rules));
    files.retain(|FileEntry { path, .. }| {
        !(is_foreign(path)
            || is_build_product(path)
            || filter.ignores(path)
            || context.settings.is_protected(path))
    });
    Ok(files)
}

/// Each file's path and text, with any BOM and CRLF. A file that is not UTF-8 is left out.
pub async fn read_texts(
    context: &RepoContext,
    files: &[FileEntry],
) -> Result<Vec<(String, String)>> {
    let objects = Vec::from_iter(files.iter().map(|file| file.object.clone()));
    let contents = files.iter().zip(context.mirror.read_objects(&objects).await?);
    let texts = contents.filter_map(|(file, bytes)| {
        Some((file.path.to_str()?.to_owned(), String::from_utf8(bytes).ok()?))
    });
    Ok(texts.collect())
}
