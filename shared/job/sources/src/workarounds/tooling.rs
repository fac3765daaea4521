//! Which tools a project uses, and under which versions and platforms its CI runs them.

use std::collections::BTreeSet;

use hedgerow_formats::yaml::Yaml;
use hedgerow_formats::{file_name, pattern};

use super::snapshot::TextSnapshot;

/// Whether `tool` is a whole word of `text`. `flake8-bugbear` does not name flake8.
pub(super) fn names_tool(text: &str, tool: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '-' && c != '_').any(|word| word == tool)
}

/// Whether a file that installs, sets up or runs tools names this one, outside a comment.
pub(super) fn uses_tool(files: &TextSnapshot, tool: &str) -> bool {
    let tool_files = pattern!(concat!(
        r"(?i)\.(toml|cfg|ini|ya?ml|sh)$|requirements[^.]*\.(txt|in)$",
        r"|(^|/)(makefile|justfile|pipfile|noxfile\.py|setup\.py|package\.json)$"
    ));
    files.texts().any(|(path, text)| {
        let mut code = text.lines().map(|line| line.split('#').next().unwrap_or(line));
        file_name(path).trim_start_matches('.').trim_end_matches("config.json") == tool
            || tool_files.is_match(path) && code.any(|line| names_tool(line, tool))
    })
}

/// Some of a project's CI jobs, as `key: value` lines. Reading too much only makes them seem to cover
/// more versions and platforms, which keeps more workarounds.
pub(super) struct CiJobs(Vec<(String, String)>);

impl CiJobs {
    /// For a CI system other than GitHub's and Gitea's, each file counts as one job.
    pub fn all(files: &TextSnapshot) -> Self {
        let (mut jobs, workflow) =
            (Vec::new(), pattern!(r"^\.(github|gitea|forgejo)/workflows/.*\.ya?ml$"));
        let other = pattern!(
            r"^\.?(gitlab-ci|travis|appveyor|azure-pipelines|cirrus|circleci/config)\.ya?ml$"
        );
        for (path, text) in
            files.texts().filter(|it| workflow.is_match(it.0) || other.is_match(it.0))
        {
            match Yaml::parse(text) {
                Ok(file) if workflow.is_match(path) => {
                    for (id, job) in file["jobs"].entries() {
                        let lines = flattened("env", &file["env"]) + &flattened(id, job);
                        jobs.push((format!("{path}, job {id}"), lines));
                    }
                }
                Ok(file) => jobs.push((path.to_owned(), flattened("", &file))),
                Err(_) => jobs.push((path.to_owned(), text.to_owned())),
            }
        }
        Self(jobs)
    }

    /// The jobs that name the tool, or that one of `sources`, the places of checks, is in.
    pub fn running(mut self, tool: &str, sources: &[&str]) -> Self {
        self.0.retain(|(name, lines)| {
            names_tool(lines, tool) || sources.iter().any(|source| source.contains(name.as_str()))
        });
        self
    }

    fn lines(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|(_, lines)| lines.lines())
    }

    /// Major and minor.
    pub fn pythons(&self) -> BTreeSet<(u32, u32)> {
        let lines = self
            .lines()
            .filter(|line| pattern!(r"(?i)^(\S*py\S*|image|container|version):").is_match(line));
        let versions =
            lines.flat_map(|line| pattern!(r"(?:^|[^\d.])(2\.[67]|3\.\d+)").captures_iter(line));
        let numbers = versions.filter_map(|it| {
            let (major, minor) = it[1].split_once('.')?;
            Some((major.parse().ok()?, minor.parse().ok()?))
        });
        numbers.collect()
    }

    /// Those other than Linux, as `sys.platform` names them.
    pub fn other_platforms(&self) -> Vec<&'static str> {
        let has = |name| self.lines().any(|line| line.to_lowercase().contains(name));
        let platforms = [("windows", "win32"), ("macos", "darwin")];
        platforms.into_iter().filter(|it| has(it.0)).map(|it| it.1).collect()
    }

    /// Whether a Rust other than stable is named.
    pub fn has_other_rust(&self) -> bool {
        let other = pattern!(concat!(
            r"(?i)\b(nightly|beta|msrv)\b|(^|[^\dv.])1\.\d\d\b|toolchain@(clippy|miri)|--rust-version",
            r"|stable (minus|\d+ \w+ ago)"
        ));
        self.lines().any(|line| other.is_match(line))
    }
}

fn flattened(key: &str, value: &Yaml) -> String {
    match value {
        Yaml::Map(entries) => entries.iter().map(|(key, value)| flattened(key, value)).collect(),
        Yaml::List(items) => items.iter().map(|item| flattened(key, item)).collect(),
        _ => value.text().lines().map(|line| format!("{key}: {line}\n")).collect(),
    }
}
