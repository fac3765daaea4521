//! Finds what a package's changelog says about the releases between two versions.

use hedgerow_formats::{one_line, pattern, strip_control};

use crate::archives::read_files;
use crate::version::numbers;
use crate::{DependencySet, PackageEcosystem, RegistryClient, RegistryError};

const MAX_ARCHIVE_BYTES: usize = 40 << 20;
const MAX_NOTES_BYTES: usize = 12_000;

/// Part of a package's changelog. Its author wrote it, so it is untrusted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReleaseNotes {
    /// Its path in the published archive.
    pub file: String,
    /// The releases that break compatibility come first.
    pub text: String,
    pub is_cut: bool,
}

impl RegistryClient {
    /// The notes on the releases after `from`, up to `to`, from the archive of `to`. `None` if it
    /// has none, in a changelog or in its description.
    pub async fn release_notes(
        &self,
        set: &DependencySet,
        name: &str,
        from: &str,
        to: &str,
    ) -> Result<Option<ReleaseNotes>, RegistryError> {
        let (ecosystem, releases) = (set.ecosystem(), self.releases(set, name).await?);
        let release = releases.iter().find(|it| ecosystem.is_same(&it.version, to));
        let Some(url) = release.and_then(|it| it.archive.as_ref()) else { return Ok(None) };
        let Some((_, archive)) = self.egress.download(url, "*/*", MAX_ARCHIVE_BYTES).await? else {
            return Ok(None);
        };
        let published = Vec::from_iter(releases.into_iter().map(|it| it.version));
        let (from, to) = (from.to_owned(), to.to_owned());
        let search = move || {
            let mut files = read_files(&archive, &|path| rank(path).is_some());
            files.sort_by_key(|(path, _)| rank(path));
            files.iter().find_map(|(path, text)| {
                let (text, is_cut) = between(ecosystem, text, &published, (&from, &to))?;
                Some(ReleaseNotes { file: one_line(inner_path(path), 100), text, is_cut })
            })
        };
        Ok(tokio::task::spawn_blocking(search).await.unwrap_or_default())
    }
}

/// Without the folder that holds the whole archive. Go's has the module's path and its version.
fn inner_path(path: &str) -> &str {
    let path = path.split_once("@v").map_or(path, |it| it.1);
    path.split_once('/').map_or(path, |it| it.1)
}

/// How likely a file is to have the notes: lower is better.
fn rank(path: &str) -> Option<(bool, usize)> {
    let path = inner_path(path).to_lowercase();
    let changelog = pattern!(
        r"^(docs?/(\w+/)?)?(change-?log|changes|history|news|releases?|release[-_]?notes|whats[-_]?new)(/index)?(\.(md|rst|txt|markdown|adoc))?$"
    );
    let is_description = pattern!(r"^(readme(\.\w+)?|pkg-info|metadata)$").is_match(&path);
    (is_description || changelog.is_match(&path)).then_some((is_description, path.len()))
}

/// The sections whose headings name a version in the range, and whether they had to be cut.
pub(crate) fn between(
    ecosystem: PackageEcosystem,
    changelog: &str,
    published: &[String],
    (from, to): (&str, &str),
) -> Option<(String, bool)> {
    let heading = pattern!(
        r"(?i)^(?<mark>[#=]+\s*)?[\[*`_]*(?:[a-z][\w.-]*[ @-]|\d{4}-\d\d-\d\d\W+){0,2}[\[(`]*v?(?<version>\d+\.\d+(?:\.?[0-9a-z]+|-[a-z][0-9a-z.]*)*)(?<rest>.*)"
    );
    let text = strip_control(changelog);
    let lines = Vec::from_iter(text.lines());
    let mut sections: Vec<(String, String)> = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        let is_underlined =
            lines.get(at + 1).is_some_and(|it| pattern!(r"^[-=~^*+#]{3,}\s*$").is_match(it));
        let version = heading.captures(line).and_then(|found| {
            let is_bare = pattern!(r"^\W*(\d{4}\W.*|\(.*\)\W*)?$").is_match(&found["rest"]);
            let is_heading = found.name("mark").is_some() || is_underlined || is_bare;
            let is_published = published.iter().any(|it| ecosystem.is_same(it, &found["version"]));
            (is_heading && is_published).then(|| found["version"].to_owned())
        });
        sections.extend(version.map(|version| (version, String::new())));
        // Markdown's link targets follow the last section, and explain nothing.
        if let Some((_, text)) =
            sections.last_mut().filter(|_| !pattern!(r"^\[[^\]]+\]: ").is_match(line))
        {
            *text += line;
            text.push('\n');
        }
    }
    sections.retain(|(it, _)| ecosystem.order(from, it).is_lt() && ecosystem.order(it, to).is_le());
    // The first release of each new series says what broke, so it must survive the cut.
    let later_parts = |version: &str| {
        let parts = numbers(version).into_iter().skip_while(|it| *it == 0).skip(1);
        parts.filter(|it| *it != 0).count().min(1)
    };
    sections
        .sort_by(|(a, _), (b, _)| later_parts(a).cmp(&later_parts(b)).then(ecosystem.order(a, b)));
    let notes = Vec::from_iter(sections.iter().map(|it| it.1.trim_end())).join("\n\n");
    let end = notes.floor_char_boundary(MAX_NOTES_BYTES);
    (!notes.is_empty()).then(|| (notes[..end].to_owned(), end < notes.len()))
}
