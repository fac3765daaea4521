//! Finds the links in Markdown that lead nowhere in the repository, and their targets where those
//! are certain.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use hedgerow_formats::{file_name, in_list, pattern};
use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, LinkType, Tag, TagEnd};

use super::prose::markdown_events;
use super::{Correction, MistakeKind, TextSurvey};

/// A site's builder has its own rules for links, and makes pages that are in no commit.
const SITE_FILES: &str = "mkdocs.yml mkdocs.yaml zensical.toml book.toml conf.py _config.yml \
    docusaurus.config.js docusaurus.config.ts hugo.toml hugo.yaml _quarto.yml .vitepress \
    .vuepress _sidebar.md";
const SITE_FOLDERS: &str = "doc docs site website content pages wiki book";
/// Many folders have one of these, so the name does not identify it.
const COMMON_STEMS: &str = "readme index mod lib main __init__ license cargo package";

pub(super) struct LinkSurvey {
    /// Every file and folder, and the paths of links and submodules.
    paths: BTreeSet<String>,
    /// The paths that recent commits changed, some of which no longer exist.
    past: HashSet<String>,
    /// Where a link or a submodule may hold anything.
    opaque: Vec<String>,
    has_site: bool,
}

impl LinkSurvey {
    pub(super) fn new(files: Vec<String>, opaque: Vec<String>, past: HashSet<String>) -> Self {
        let mut paths = BTreeSet::from([String::new()]);
        for file in files.iter().chain(&opaque) {
            paths.extend(file.match_indices('/').map(|(at, _)| file[..at].to_owned()));
            paths.insert(file.clone());
        }
        let has_site = paths.iter().any(|path| in_list(SITE_FILES, file_name(path)));
        Self { paths, past, opaque, has_site }
    }

    pub(super) fn read(&self, (path, text): (&str, &str), survey: &mut TextSurvey) {
        // A template's links are relative to the issue or pull request that is made from it.
        if self.is_in_site(path) || path.to_lowercase().contains("template") {
            return;
        }
        for (at, label) in destinations(text) {
            let link = &text[at.clone()];
            let outcome = match link.strip_prefix('#') {
                Some(fragment) => {
                    heading_for(text, fragment, &label).map(|it| it.map(|it| format!("#{it}")))
                }
                None => self.file_for(path, link),
            };
            match outcome {
                Ok(None) => {}
                Ok(Some(to)) => {
                    survey.corrections.push(Correction::new(
                        MistakeKind::Link,
                        (path, text),
                        at,
                        to,
                    ));
                }
                Err(NoCertainTarget) => survey.doubtful.push((
                    format!("the link to {link} in {path}"),
                    "it leads nowhere, but no target is certain".to_owned(),
                )),
            }
        }
    }

    fn is_in_site(&self, path: &str) -> bool {
        let folders = path.match_indices('/').map(|(at, _)| &path[..at]);
        folders.into_iter().any(|folder| {
            self.has_site && in_list(SITE_FOLDERS, file_name(folder))
                || SITE_FILES
                    .split_whitespace()
                    .any(|it| self.paths.contains(&format!("{folder}/{it}")))
        })
    }

    /// The link as it should be, or `None` if it works or is not into the repository.
    fn file_for(&self, from: &str, link: &str) -> Result<Option<String>, NoCertainTarget> {
        let (written, rest) = link.split_at(link.find(['#', '?']).unwrap_or(link.len()));
        if !pattern!(r"^[\w.][\w./%-]*$").is_match(written) || written.starts_with("www.") {
            return Ok(None);
        }
        let (folder, name) = (folder_of(from), percent_decode_str(written).decode_utf8_lossy());
        // A link that leaves the repository leads to the forge's own pages, such as `../../issues`.
        let Some(target) = resolve(folder, &name) else { return Ok(None) };
        let is_opaque = self.opaque.iter().any(|it| target.starts_with(&format!("{it}/")));
        if self.paths.contains(&target) || is_opaque || target.ends_with(".html") {
            return Ok(None);
        }
        let only = |test: &dyn Fn(&str) -> bool| {
            let found = Vec::from_iter(self.paths.iter().filter(|path| test(path)));
            (found.len() == 1).then(|| found[0].clone())
        };
        let has_moved = self.past.contains(&target);
        let is_telling = !in_list(COMMON_STEMS, &stem_of(file_name(&target)).to_lowercase());
        let is_document = |path: &str| pattern!(r"(?i)\.(md|rst|txt)$|(^|/)[^./]+$").is_match(path);
        let from_root = resolve("", &name).filter(|it| self.paths.contains(it) && it.contains('.'));
        let found = only(&|path| path.eq_ignore_ascii_case(&target))
            .or_else(|| {
                let is_converted = |path: &str| {
                    is_document(path)
                        && path != stem_of(&target)
                        && stem_of(path) == stem_of(&target)
                };
                only(&is_converted).filter(|it| has_moved && is_document(&target) && it != from)
            })
            .or_else(|| {
                only(&|it| file_name(it) == file_name(&target)).filter(|it| {
                    is_telling && it != from && (has_moved || Some(it) == from_root.as_ref())
                })
            });
        let found =
            found.filter(|it| pattern!(r"^[\w./-]+$").is_match(it)).ok_or(NoCertainTarget)?;
        let mut fixed = relative(folder, &found);
        if written.starts_with("./") && !fixed.starts_with("../") {
            fixed.insert_str(0, "./");
        }
        Ok(Some(format!("{fixed}{}{rest}", if written.ends_with('/') { "/" } else { "" })))
    }
}

struct NoCertainTarget;

/// The place of each link's destination, with the link's text.
fn destinations(text: &str) -> Vec<(Range<usize>, String)> {
    let mut found = Vec::new();
    for (event, at) in markdown_events(text) {
        let Event::Start(
            Tag::Link { link_type, dest_url, id, .. } | Tag::Image { link_type, dest_url, id, .. },
        ) = event
        else {
            continue;
        };
        let whole = &text[at.clone()];
        let (start, label) = match link_type {
            LinkType::Inline => match whole.rfind(&format!("]({dest_url}")) {
                Some(end) => (Some(at.start + end + 2), &whole[..end]),
                None => continue,
            },
            _ => {
                let definition = format!("[{id}]: {dest_url}");
                (text.find(&definition).map(|at| at + definition.len() - dest_url.len()), &*id)
            }
        };
        found.extend(start.map(|start| (start..start + dest_url.len(), label.to_owned())));
    }
    found.sort_by_key(|(at, _)| at.start);
    found.dedup_by_key(|(at, _)| at.start);
    found
}

/// The anchor that a link within a page should have, or `None` if it has a working one.
fn heading_for(text: &str, fragment: &str, label: &str) -> Result<Option<String>, NoCertainTarget> {
    let (mut headings, mut is_in_heading) = (Vec::<String>::new(), false);
    for (event, _) in markdown_events(text) {
        match event {
            Event::Start(Tag::Heading { .. }) => {
                headings.push(String::new());
                is_in_heading = true;
            }
            Event::End(TagEnd::Heading(_)) => is_in_heading = false,
            Event::Text(words) | Event::Code(words) if is_in_heading => {
                headings.last_mut().into_iter().for_each(|heading| heading.push_str(&words));
            }
            _ => {}
        }
    }
    let anchors = Vec::from_iter(headings.iter().map(|heading| anchor(heading)));
    let fragment = fragment.to_lowercase();
    let repeated = pattern!(r"-\d+$").replace(&fragment, "");
    // Forges agree on the anchor only of a plain heading, and a page can declare its own.
    let is_declared = |quote| text.to_lowercase().contains(&format!("{quote}{fragment}"));
    let letters = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric(), "");
    if !pattern!(r"^[a-z][a-z0-9_-]*$").is_match(&fragment)
        || in_list("top readme", &fragment)
        || anchors.iter().any(|it| *it == repeated || letters(it) == letters(&fragment))
        || ["\"", "'", "{#", "="].into_iter().any(is_declared)
    {
        return Ok(None);
    }
    let is_plain =
        |heading: &&String| pattern!(r"^[A-Za-z0-9]+( [A-Za-z0-9]+)*$").is_match(heading);
    let named =
        headings.iter().filter(is_plain).map(|it| anchor(it)).filter(|it| *it == anchor(label));
    match &Vec::from_iter(named)[..] {
        [only] => Ok(Some(only.clone())),
        _ => Err(NoCertainTarget),
    }
}

fn anchor(heading: &str) -> String {
    let kept = heading.trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    String::from_iter(kept).to_lowercase().replace(' ', "-")
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

fn stem_of(path: &str) -> &str {
    path.rsplit_once('.').filter(|(_, end)| !end.contains('/')).map_or(path, |(stem, _)| stem)
}

/// `None` if the link leaves the repository.
fn resolve(folder: &str, link: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(link.split('/')) {
        match part {
            "" | "." => {}
            ".." => parts.truncate(parts.len().checked_sub(1)?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

fn relative(folder: &str, target: &str) -> String {
    let (from, to) =
        (Vec::from_iter(folder.split_terminator('/')), Vec::from_iter(target.split('/')));
    let shared =
        from.iter().zip(&to[..to.len() - 1]).take_while(|(one, other)| one == other).count();
    "../".repeat(from.len() - shared) + &to[shared..].join("/")
}
