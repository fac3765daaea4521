//! Asks a hook's repository for its tags. git runs in the sandbox, behind the proxy, because the
//! address comes from the repository.

use hedgerow_context::Result;
use hedgerow_formats::{one_line, pattern};
use hedgerow_plan::{BuildUnit, ROOT, ShellStep};
use hedgerow_project::{Project, ProjectError, read_in_checkout};
use jiff::Timestamp;

use super::{HookPin, quote, tag_numbers};
use crate::SourceMemory;

const ANSWER_FILE: &str = ".hedgerow-tags";
/// Each tag's date costs a download.
const MAX_TAGS: usize = 8;

/// A release of a hook's repository.
#[derive(Clone, Debug)]
pub(in crate::upgrades) struct HookTag {
    pub name: String,
    pub commit: String,
    pub made: Timestamp,
}

/// The newest releases after the pin's, and the newest of its own series, oldest first. The inner
/// error is a clause.
pub(in crate::upgrades) async fn newer_tags(
    project: &Project,
    memory: &SourceMemory<'_>,
    pin: &HookPin,
) -> Result<std::result::Result<Vec<HookTag>, String>> {
    let url = quote(&pin.url);
    let listing = match git_output(project, &format!("git ls-remote --tags -- {url}")).await? {
        Ok(listing) => listing,
        Err(why) => return Ok(Err(why)),
    };
    let tags = later_releases(&listing, &pin.tag);
    if tags.is_empty() {
        return Ok(Ok(Vec::new()));
    }
    let key = format!("upgrades tag dates {} {tags:?}", pin.url);
    let dates = match memory.get::<String>(&key).await? {
        Some(dates) => dates,
        None => {
            let specs = tags.iter().map(|(name, _)| format!("refs/tags/{name}:refs/tags/{name}"));
            let line = format!(
                "export GIT_DIR=\"$(mktemp -d)\" && git init -q --bare && git fetch -q --depth=1 \
                 --no-tags -- {url} {} && git for-each-ref --format='%(refname:strip=2) %(creatordate:unix)'",
                Vec::from_iter(specs).join(" ")
            );
            let dates = match git_output(project, &line).await? {
                Ok(dates) => dates,
                Err(why) => return Ok(Err(why)),
            };
            memory.put(&key, &dates).await?;
            dates
        }
    };
    let dated = tags.into_iter().filter_map(|(name, commit)| {
        let seconds = dates.lines().find_map(|it| it.strip_prefix(&name)?.strip_prefix(' '))?;
        Some(HookTag { made: Timestamp::from_second(seconds.parse().ok()?).ok()?, name, commit })
    });
    Ok(Ok(dated.collect()))
}

/// The names and commits of the tags that are written like `current`, and follow it.
fn later_releases(listing: &str, current: &str) -> Vec<(String, String)> {
    let mut tags = std::collections::BTreeMap::new();
    let now = tag_numbers(current).unwrap_or_default();
    // An annotated tag's commit is on the line after its own.
    for line in
        pattern!(r"(?m)^([0-9a-f]{40})\trefs/tags/(v?[\d.]+)(?:\^\{\})?$").captures_iter(listing)
    {
        let Some(numbers) = tag_numbers(&line[2]).filter(|it| *it > now) else { continue };
        // A short tag such as `v1.2` moves with each release, and a year is another kind of version.
        let is_alike =
            numbers.len() >= now.len().min(3) && (numbers[0] > 1900) == (now.first() > Some(&1900));
        let has_same_prefix = line[2].starts_with('v') == current.starts_with('v');
        if is_alike && (has_same_prefix || !tags.contains_key(&numbers)) {
            tags.insert(numbers, (line[2].to_owned(), line[1].to_owned()));
        }
    }
    let series = now.iter().position(|it| *it > 0).map_or(&now[..], |at| &now[..=at]);
    let in_series = tags.keys().rfind(|it| it.starts_with(series)).cloned();
    let skipped = tags.len().saturating_sub(MAX_TAGS);
    let kept = tags
        .into_iter()
        .enumerate()
        .filter(|(at, it)| *at >= skipped || Some(&it.0) == in_series.as_ref());
    kept.map(|(_, (_, tag))| tag).collect()
}

async fn git_output(project: &Project, line: &str) -> Result<std::result::Result<String, String>> {
    let command =
        format!("rm -f {ANSWER_FILE} && (export GIT_TERMINAL_PROMPT=0 && {line}) > {ANSWER_FILE}");
    let step = ShellStep { command, dir: ROOT.to_owned(), ..ShellStep::default() };
    let why = match project.run_package_manager(&BuildUnit::default(), &step).await {
        Ok(()) => {
            let bytes = read_in_checkout(project.dir(), ANSWER_FILE).unwrap_or_default();
            return Ok(Ok(String::from_utf8_lossy(&bytes).into_owned()));
        }
        Err(ProjectError::Command(failure)) => match failure.remarks.first() {
            Some(remark) => remark.clone(),
            None => failure.likely_error_line().unwrap_or(&failure.exit).to_owned(),
        },
        Err(ProjectError::Outage { host, .. }) => format!("{host} is down or busy"),
        Err(other) => return Err(other.into()),
    };
    Ok(Err(format!("its tags cannot be read: {}", one_line(&why, 200).trim_end_matches('.'))))
}

#[cfg(test)]
mod tests {
    use super::later_releases;

    #[test]
    fn only_later_releases_count_and_an_annotated_tag_gives_its_commit() {
        let tags = [
            "v1.9.0",
            "v1.10.0",
            "v1.10.0^{}",
            "v2",
            "v2.0",
            "v2.0.0rc1",
            "v1.2.0",
            "2024.1.1",
            "x;y",
        ];
        let lines = tags.iter().enumerate().map(|(at, tag)| format!("{at:040}\trefs/tags/{tag}\n"));
        let found = later_releases(&String::from_iter(lines), "v1.2.0");
        let expected =
            [("v1.9.0", 0), ("v1.10.0", 2)].map(|(tag, at)| (tag.to_owned(), format!("{at:040}")));
        assert_eq!(found, expected);
    }
}
