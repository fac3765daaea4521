//! Chooses the files whose prose may be corrected.

use std::path::Path;

use hedgerow_detectors::is_generated;
use hedgerow_formats::{in_list, pattern};
use hedgerow_plan::is_manifest;
use hedgerow_syntax::{Language, is_test_path};

/// Folders of data, of translations, of others' code, and of documents that record the past.
const SKIPPED_FOLDERS: &str = "data test_data test-data fixture __fixtures__ snapshots \
    __snapshots__ golden corpus corpora expected samples resources assets static templates dist \
    locale locales i18n l10n translations translation extern external deps thirdparty 3rdparty \
    _vendored migrations licenses changelog changelogs changelog.d changes .changeset news \
    newsfragments releases releasenotes release-notes blog _posts rfc rfcs spec specs archive \
    versioned_docs";
/// Folders and name parts that mark a translation. Codes that are also common names are left out.
const LANGUAGE_CODES: &str = "ar bg ca cn cs da de el es fa fi fr he hu it ja jp ko kr nl pl pt \
    br ro ru sv th tr tw uk vi zh";

/// How a file's prose is marked up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ProseFormat {
    Markdown,
    RestructuredText,
    Plain,
    Source(Language),
}

/// A changelog keeps what was written at the time, and often quotes the typos that were fixed.
pub(super) fn is_history(path: &str) -> bool {
    let name = hedgerow_formats::file_name(path);
    Language::of(path).is_none()
        && pattern!(
            r"(?i)change_?-?log|changes|history|news|releases?\b|release[-_]?notes|whats_?-?new"
        )
        .is_match(name)
}

/// `None` if nothing in the file may be changed.
pub(super) fn format_of(path: &str, text: &str) -> Option<ProseFormat> {
    let lower = path.to_lowercase();
    let (folders, name) = lower.rsplit_once('/').unwrap_or(("", &lower));
    let is_in_docs = folders.split('/').any(|folder| in_list("doc docs", folder));
    let format = match name.rsplit_once('.').map_or("", |(_, extension)| extension) {
        "md" | "markdown" => ProseFormat::Markdown,
        "rst" => ProseFormat::RestructuredText,
        "" | "txt" if pattern!(r"^(readme|install|contributing)\b").is_match(name) => {
            ProseFormat::Plain
        }
        _ => ProseFormat::Source(Language::of(path)?),
    };
    let is_document = !matches!(format, ProseFormat::Source(_));
    let is_translated =
        |name: &str| name.split(['.', '-', '_']).any(|it| in_list(LANGUAGE_CODES, it));
    let is_skipped_folder = |folder: &str| {
        in_list(SKIPPED_FOLDERS, folder)
            || (is_document || is_in_docs) && is_translated(folder)
            || folder.starts_with('.') && folder != ".github"
    };
    let is_others = pattern!(
        r"licen[cs]e|copying|copyright|notice|patents|authors|contributors|credits|thanks|maintainers|code.?of.?conduct|^d?cla\b|^dco\b"
    );
    let is_skipped = folders.split('/').any(is_skipped_folder)
        || is_document && (is_others.is_match(name) || is_translated(name))
        || pattern!(r"^readme[._-][a-z]{2}([-_][a-z]+)?\.").is_match(name) && !name.contains("en.")
        || is_history(path)
        || is_manifest(Path::new(path))
        || is_test_data(&lower)
        || name.contains(".min.")
        || is_machine_made(text);
    (!is_skipped).then_some(format)
}

/// In a folder of tests, a file that is not itself a test may be the input of one.
fn is_test_data(path: &str) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_for_tests = |folder: &str| {
        is_test_path(format!("{folder}/a"))
            || pattern!(r"(^|[-_])test(s|ing|suite)?($|[-_])").is_match(folder)
    };
    let is_test = Language::of(name).is_some() && is_test_path(name)
        || name.ends_with(".rs") && folder.rsplit('/').next() == Some("tests");
    folder.split('/').any(is_for_tests) && !is_test
}

/// Generated, or copied from another project and best kept the same as there.
fn is_machine_made(text: &str) -> bool {
    let marks = pattern!(
        r"(?i)\b(auto-?generated|do not (edit|modify)|(file|code|document|page) (is|was) (\w+ )?(generated|copied|vendored)|generated (by|from|with)|(copied|vendored|backport(ed)?) (from|of))\b"
    );
    is_generated(text.as_bytes()) || text.lines().take(15).any(|line| marks.is_match(line))
}
