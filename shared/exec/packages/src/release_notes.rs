//! Finds what a package's upgrade guide and changelog say about the releases between two versions.

use hedgerow_formats::{one_line, pattern, strip_control};

use crate::archives::read_files;
use crate::version::numbers;
use crate::{DependencySet, PackageEcosystem, RegistryClient, RegistryError};

const MAX_ARCHIVE_BYTES: usize = 40 << 20;
/// For the guide and the changelog together.
const MAX_NOTES_BYTES: usize = 12_000;
const MAX_GUIDE_BYTES: usize = 9_000;

/// Part of a package's upgrade guide or changelog. Its author wrote it, so it is untrusted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReleaseNotes {
    /// Its path in the published archive.
    pub file: String,
    /// The releases that break compatibility come first.
    pub text: String,
    pub is_cut: bool,
}

impl ReleaseNotes {
    /// `None` if there is no text.
    pub(crate) fn of(path: &str, text: &str, max_bytes: usize) -> Option<Self> {
        let kept = &text[..text.floor_char_boundary(max_bytes)];
        let is_cut = kept.len() < text.len();
        let kept = kept.rsplit_once('\n').filter(|_| is_cut).map_or(kept, |it| it.0);
        let file = one_line(inner_path(path), 100);
        (!kept.is_empty()).then(|| Self { file, text: kept.to_owned(), is_cut })
    }
}

impl RegistryClient {
    /// The notes on the releases after `from`, up to `to`, from the archive of `to`: its upgrade
    /// guide, and then its changelog or description. Either may be missing.
    pub async fn release_notes(
        &self,
        set: &DependencySet,
        name: &str,
        from: &str,
        to: &str,
    ) -> Result<Vec<ReleaseNotes>, RegistryError> {
        let (ecosystem, releases) = (set.ecosystem(), self.releases(set, name).await?);
        let release = releases.iter().find(|it| ecosystem.is_same(&it.version, to));
        let Some(url) = release.and_then(|it| it.archive.as_ref()) else { return Ok(Vec::new()) };
        let Some((_, archive)) = self.egress.download(url, "*/*", MAX_ARCHIVE_BYTES).await? else {
            return Ok(Vec::new());
        };
        let published = Vec::from_iter(releases.into_iter().map(|it| it.version));
        let (from, to) = (from.to_owned(), to.to_owned());
        let search = move || {
            let mut files = read_files(&archive, &|path| is_guide(path) || rank(path).is_some());
            files.sort_by_key(|(path, _)| rank(path));
            let (guides, changelogs): (Vec<_>, Vec<_>) =
                files.iter().partition(|(path, _)| is_guide(path));
            let guide = guides.iter().find_map(|(path, text)| {
                let text = in_guide(ecosystem, text, (&from, &to));
                ReleaseNotes::of(path, &text, MAX_GUIDE_BYTES)
            });
            let room = MAX_NOTES_BYTES - guide.as_ref().map_or(0, |it| it.text.len());
            let changelog = changelogs.iter().find_map(|(path, text)| {
                let text = in_changelog(ecosystem, text, &published, (&from, &to));
                ReleaseNotes::of(path, &text, room)
            });
            Vec::from_iter(guide.into_iter().chain(changelog))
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

fn is_guide(path: &str) -> bool {
    let guide = pattern!(
        r"^(docs?/(\w+/)?)?(upgrad(e|ing)|migrat(e|ing|ion))([-_]?guide)?(\.(md|rst|txt|markdown|adoc))?$"
    );
    guide.is_match(&inner_path(path).to_lowercase())
}

/// The sections of a guide that lead to a version in the range, such as "From v2 to v3".
pub(crate) fn in_guide(ecosystem: PackageEcosystem, guide: &str, range: (&str, &str)) -> String {
    let heading = pattern!(
        r"(?i)^(?<mark>#+\s+)?(?:.*(?:\bto|->|→)\s+(?:[a-z][\w-]*\s)?)?[v`]*(?<version>\d+(?:\.\d+)*)(?:\.x)?\W*$"
    );
    let mut is_code = false;
    sections_between(ecosystem, guide, range, |line, is_underlined| {
        // A guide's examples have comments such as `# 2.x`.
        is_code ^= line.starts_with("```");
        let found = heading.captures(line).filter(|_| !is_code)?;
        (found.name("mark").is_some() || is_underlined).then(|| found["version"].to_owned())
    })
}

/// The sections of a changelog whose headings name a published version in the range.
pub(crate) fn in_changelog(
    ecosystem: PackageEcosystem,
    changelog: &str,
    published: &[String],
    range: (&str, &str),
) -> String {
    let heading = pattern!(
        r"(?i)^(?<mark>[#=]+\s*)?[\[*`_]*(?:[a-z][\w.-]*[ @-]|\d{4}-\d\d-\d\d\W+){0,2}[\[(`]*v?(?<version>\d+\.\d+(?:\.?[0-9a-z]+|-[a-z][0-9a-z.]*)*)(?<rest>.*)"
    );
    sections_between(ecosystem, changelog, range, |line, is_underlined| {
        let found = heading.captures(line)?;
        let is_bare = pattern!(r"^\W*(\d{4}\W.*|\(.*\)\W*)?$").is_match(&found["rest"]);
        let is_heading = found.name("mark").is_some() || is_underlined || is_bare;
        let is_published = published.iter().any(|it| ecosystem.is_same(it, &found["version"]));
        (is_heading && is_published).then(|| found["version"].to_owned())
    })
}

/// `version_in` gets each line, and whether it is underlined. A version starts a section.
fn sections_between(
    ecosystem: PackageEcosystem,
    text: &str,
    (from, to): (&str, &str),
    mut version_in: impl FnMut(&str, bool) -> Option<String>,
) -> String {
    let text = strip_control(text);
    let lines = Vec::from_iter(text.lines());
    let mut sections: Vec<(String, String)> = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        let is_underlined =
            lines.get(at + 1).is_some_and(|it| pattern!(r"^[-=~^*+#]{3,}\s*$").is_match(it));
        sections.extend(version_in(line, is_underlined).map(|version| (version, String::new())));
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
    Vec::from_iter(sections.iter().map(|it| it.1.trim_end())).join("\n\n")
}
