//! PEP 508 requirements, and pip's files of them.

use std::ops::Range;
use std::path::Path;
use std::str::FromStr;

use hedgerow_formats::{file_name, pattern};
use hedgerow_plan::is_manifest;
use hedgerow_plan::repo_paths::{join, parent};
use pep440_rs::VersionSpecifiers;

use super::PYTHON;
use crate::ecosystems::NewDependency;
use crate::spans::{insert_among, located_lines};
use crate::{
    DeclaredDependency, DependencyError, DependencyRole, DependencySet, PackageSource,
    RegistryClient,
};

pub(super) fn is_requirements_file(path: &str) -> bool {
    [".txt", ".in", ".pip"].iter().any(|it| path.ends_with(it))
        && file_name(path) != "CMakeLists.txt"
        && is_manifest(Path::new(path))
}

/// Reads `name[extras] range; marker` or `name @ url`, which begins at `start` in `text`. `span` is
/// its whole entry.
pub(super) fn parse(
    (file, text): (&str, &str),
    span: Range<usize>,
    (written, start): (&str, usize),
) -> Option<DeclaredDependency> {
    let form = pattern!(
        r"(?s)^\s*(?<name>[[:alnum:]][[:word:].-]*)(?<extras>\s*\[[^\]]*\])?(?:\s*@\s*(?<url>\S+)|\s*\(?\s*(?<range>[<>=!~][^;()]*?)\s*\)?)?\s*(?:;(?<marker>.*))?$"
    );
    let found = form.captures(written).filter(|it| PYTHON.is_name(&it["name"]))?;
    let after_name = found.name("extras").or(found.name("name"))?.end();
    let (range, at) = found.name("range").map_or(("", after_name), |it| (it.as_str(), it.start()));
    VersionSpecifiers::from_str(range.trim_end_matches(',')).ok()?;
    let declared = DeclaredDependency::at(file, text, span, &found["name"]);
    Some(DeclaredDependency {
        name: PYTHON.normalize(&found["name"]),
        marker: found.name("marker").map(|it| it.as_str().trim().to_owned()),
        source: match found.name("url").map(|it| it.as_str().to_owned()) {
            Some(url) if url.starts_with("git+") => PackageSource::Git(url),
            Some(url) => PackageSource::Url(url),
            None => PackageSource::DefaultRegistry,
        },
        ..declared.requiring(range, text, start + at)
    })
}

/// Each line with its continuations and without its comment, and where it starts. Spaces take the
/// place of each backslash and line end, so positions stay true.
pub(super) fn logical_lines(text: &str) -> Vec<(usize, String)> {
    let is_comment = |line: &str| line.trim_start().starts_with('#');
    let joined =
        String::from_iter(text.split_inclusive('\n').map(|line| {
            if is_comment(line) { line.to_owned() } else { line.replace("\\\n", "  ") }
        }));
    let lines = located_lines(&joined).filter_map(|(start, line)| {
        let code = pattern!(r"(^|\s)#").split(line).next()?;
        let indent = code.len() - code.trim_start().len();
        (!code.trim().is_empty()).then(|| (start + indent, code.trim().to_owned()))
    });
    lines.collect()
}

pub(super) fn declared(file: &str, text: &str) -> Vec<DeclaredDependency> {
    let (role, group) = (role_of(file), file_name(file));
    let entries = logical_lines(text).into_iter().filter_map(|(start, line)| {
        let requirement = pattern!(r"\s--").split(&line).next()?;
        parse((file, text), start..start + line.len(), (requirement, start))
    });
    entries.map(|it| it.in_group(group, role)).collect()
}

fn role_of(file: &str) -> DependencyRole {
    let runtime = pattern!(
        r"(^|/)(requirements([-_./](base|common|main|prod|production|runtime|requirements))?)\.\w+$"
    );
    match file {
        _ if file.contains("constraints") => DependencyRole::Constraint,
        _ if runtime.is_match(file) && !pattern!(r"(^|/)(docs?|tests?|ci)/").is_match(file) => {
            DependencyRole::Runtime
        }
        _ => DependencyRole::Development,
    }
}

/// The lines such as `--index-url URL`, as the option and its value.
pub(super) fn options(text: &str) -> Vec<(String, String)> {
    let options = logical_lines(text).into_iter().filter_map(|(_, line)| {
        let found = pattern!(r"^(--[\w-]+|-\w)[=\s]*(\S+)").captures(&line)?;
        Some((found[1].to_owned(), found[2].to_owned()))
    });
    options.collect()
}

pub(super) fn included(file: &str, text: &str) -> Vec<String> {
    let options = options(text).into_iter().filter(|it| it.0 == "-r" || it.0 == "--requirement");
    options.map(|(_, path)| join(parent(file), &path)).collect()
}

pub(super) fn with_dependency(text: &str, new: &NewDependency) -> Result<String, String> {
    if text.contains("--hash") {
        return Err("it has hashes, and does not say which program wrote them".to_owned());
    }
    let (declared, entry) = (declared("", text), format!("{}{}", new.name, new.requirement));
    let siblings = Vec::from_iter(declared.iter().map(|it| (it.key.as_str(), it.span.clone())));
    let end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    let added = insert_among(text, &siblings, (new.name, &entry), false);
    Ok(added.unwrap_or_else(|| format!("{text}{end}{entry}\n")))
}

/// Gives each pin that moved the hashes of its new release, if it had any.
pub(crate) async fn with_hashes(
    registry: &RegistryClient,
    set: &DependencySet,
    (file, old): (&str, &str),
    mut text: String,
) -> Result<String, DependencyError> {
    let before = if old.contains("--hash") { declared(file, old) } else { return Ok(text) };
    for entry in declared(file, &text).into_iter().rev() {
        let is_same =
            |it: &DeclaredDependency| it.name == entry.name && it.requirement == entry.requirement;
        let hashes = pattern!(r"(?<gap>[\s\\]+)--hash[= ]\S+(?:[\s\\]+--hash[= ]\S+)*");
        let found =
            hashes.captures(&text[entry.span.clone()]).filter(|_| !before.iter().any(is_same));
        let Some((span, gap)) =
            found.and_then(|it| Some((it.get(0)?.range(), it["gap"].to_owned())))
        else {
            continue;
        };
        let unknown = |why: String| {
            DependencyError::Invalid(format!("{file} needs the hashes of {}: {why}", entry.name))
        };
        let releases =
            registry.releases(set, &entry.name).await.map_err(|it| unknown(it.to_string()))?;
        let pin = entry.pin(PYTHON).unwrap_or_default();
        let release =
            releases.iter().find(|it| PYTHON.is_same(&it.version, pin) && !it.hashes.is_empty());
        let release =
            release.ok_or_else(|| unknown("the registry has none for that version".to_owned()))?;
        let options =
            String::from_iter(release.hashes.iter().map(|it| format!("{gap}--hash=sha256:{it}")));
        text.replace_range(entry.span.start + span.start..entry.span.start + span.end, &options);
    }
    Ok(text)
}
