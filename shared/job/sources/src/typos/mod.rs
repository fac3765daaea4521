//! `typos`: misspelt words in prose and comments, and broken links within the repository, in one
//! pull request. Finding them runs nothing of the repository's.

mod files;
mod links;
mod prose;
mod repeats;
mod settings;
mod survey;
#[cfg(test)]
mod tests;
mod words;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;
use std::path::Path;

use async_trait::async_trait;
use hedgerow_context::{Checker, RepoContext, Result};
use hedgerow_detectors::Finding;
use hedgerow_detectors::builtin::MAX_FILE_BYTES;
use hedgerow_domain::{CommitId, plural};
use hedgerow_formats::code_span;
use hedgerow_git::TreeEdit;
use hedgerow_settings::DetectorName;
use serde::{Deserialize, Serialize};

use self::survey::survey;
use crate::{
    Bisection, ChangeToVerify, Discovery, DiscoveryRequest, Experimenter, SourceFix, SourceProof,
    SourceTask, WorkKind, WorkSource, fingerprint,
};

/// These keep the pull request quick to read. A later one has the rest.
const MAX_FILES: usize = 20;
const MAX_CORRECTIONS: usize = 40;

pub(crate) struct Typos;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum MistakeKind {
    Typo,
    Link,
}

/// One word or link, and what it should be.
#[derive(Clone, Serialize, Deserialize)]
struct Correction {
    kind: MistakeKind,
    path: String,
    line: u32,
    /// The byte at which `from` starts.
    start: usize,
    from: String,
    to: String,
}

/// What one reading of a tree found.
#[derive(Default, Serialize, Deserialize)]
struct TextSurvey {
    /// How many files' prose was read.
    files: usize,
    /// By path, and then by place.
    corrections: Vec<Correction>,
    /// What may be a mistake, with the reason to leave it.
    doubtful: Vec<(String, String)>,
}

impl Correction {
    fn new(kind: MistakeKind, (path, text): (&str, &str), at: Range<usize>, to: String) -> Self {
        let line = u32::try_from(text[..at.start].matches('\n').count() + 1).unwrap_or(u32::MAX);
        Self { kind, path: path.to_owned(), line, start: at.start, from: text[at].to_owned(), to }
    }

    /// The same for each repeat of the mistake in one file.
    fn fingerprint(&self) -> String {
        fingerprint(&["typos", &self.path, &self.from.to_lowercase()])
    }

    fn finding(&self) -> Finding {
        let rule = if self.kind == MistakeKind::Typo { "misspelling" } else { "broken-link" };
        let message = format!("\"{}\" should be \"{}\"", self.from, self.to);
        let finding =
            Finding::new("typos", rule, (&self.path, self.line), message, self.fingerprint());
        Finding { scope: self.from.to_lowercase(), ..finding }
    }
}

#[async_trait]
impl WorkSource for Typos {
    fn name(&self) -> DetectorName {
        DetectorName::Typos
    }

    fn usual_merge_rate(&self) -> f64 {
        0.9
    }

    async fn discover(
        &self,
        experimenter: &mut Experimenter<'_>,
        request: &DiscoveryRequest,
    ) -> Result<Discovery> {
        let (context, history) = (experimenter.context, &request.history);
        let found = survey(context, experimenter.base()).await?;
        let files = plural(found.files, "file");
        let mut discovery = Discovery::of(format!("misspelt words and broken links in {files}"));
        let (mut chosen, mut paths) = (Vec::new(), BTreeSet::new());
        let mut left = BTreeMap::<String, usize>::new();
        for correction in found.corrections {
            let finding = correction.finding();
            let is_full = chosen.len() >= MAX_CORRECTIONS || paths.len() >= MAX_FILES;
            let reason = history.reason_to_leave(&finding).or_else(|| {
                let reason = if history.turned_down.iter().any(|it| it.scope == finding.scope) {
                    "the same correction was turned down in another file"
                } else if context.settings.is_protected(Path::new(&finding.path)) {
                    "the file is protected"
                } else if !history.open.is_empty() {
                    "another pull request of typos is open"
                } else if is_full && !paths.contains(&finding.path) {
                    "one pull request has no room for more"
                } else {
                    return None;
                };
                Some(reason.to_owned())
            });
            match reason {
                Some(reason) => *left.entry(reason).or_default() += 1,
                None => {
                    paths.insert(finding.path);
                    chosen.push(correction);
                }
            }
        }
        left.into_iter().for_each(|(why, count)| discovery.leave(plural(count, "correction"), why));
        found.doubtful.into_iter().for_each(|(what, why)| discovery.leave(what, why));
        discovery.tasks.extend((!chosen.is_empty()).then(|| task_for(&chosen)));
        Ok(discovery)
    }

    async fn is_still_wanted(
        &self,
        experimenter: &mut Experimenter<'_>,
        findings: &[Finding],
    ) -> Result<bool> {
        Ok(!corrected_files(experimenter.context, experimenter.base(), findings).await?.is_empty())
    }

    /// A comment can matter to a check, as to a snapshot of `--help`. Such a file is left out.
    async fn fix(
        &self,
        experimenter: &mut Experimenter<'_>,
        findings: &[Finding],
    ) -> Result<SourceFix> {
        let context = experimenter.context;
        let files = corrected_files(context, experimenter.base(), findings).await?;
        if files.is_empty() {
            return Ok(SourceFix::Obsolete(context.why_obsolete(self.name().as_str())));
        }
        let on_base = experimenter.base_report().await?;
        if !on_base.passed() {
            let why = "The checks already fail on the default branch, so they cannot verify a fix";
            return Ok(SourceFix::GaveUp(format!("{why}: {}", on_base.summary())));
        }
        let (mut bisection, mut passed) = (Bisection::new(files), None);
        while let Some(set) = bisection.next_set() {
            let commit =
                experimenter.commit(&Vec::from_iter(set.iter().map(CorrectedFile::edit))).await?;
            let Some(result) = experimenter.try_commit(&commit).await? else { break };
            match result.failure {
                Some(reason) => bisection.failed(reason),
                None => {
                    bisection.passed();
                    passed = Some(commit);
                }
            }
        }
        let Some(commit) = passed else {
            let why = bisection.rejected.pop().map(|(_, reason)| reason).unwrap_or_default();
            return Ok(SourceFix::GaveUp(format!(
                "No correction was seen to pass the checks. {why}"
            )));
        };
        let made = Vec::from_iter(bisection.kept.into_iter().flat_map(|file| file.corrections));
        Ok(SourceFix::Made { commit, description: description(&made), title: Some(title(&made)) })
    }

    async fn verify(
        &self,
        checker: &mut Checker<'_>,
        change: &ChangeToVerify<'_>,
    ) -> Result<SourceProof> {
        let (context, mirror) = (checker.slot.context, &checker.slot.context.mirror);
        let expected = corrected_files(context, &checker.base, change.findings).await?;
        let (before, after) =
            (mirror.tree_of(&checker.base).await?, mirror.tree_of(change.head).await?);
        let (mut made, mut gaps) = (Vec::new(), Vec::new());
        // The gates answer for protected files, among which the task's own file may have moved.
        for path in mirror.changed_paths(&before, &after).await? {
            let now = context.read_if_small(change.head, &path, 2 * MAX_FILE_BYTES).await?;
            match expected.iter().find(|file| Path::new(&file.path) == path) {
                Some(file) if now.as_deref() == Some(file.text.as_bytes()) => {
                    made.extend(file.corrections.iter().cloned());
                }
                _ if context.settings.is_protected(&path) => {}
                _ => gaps.push(format!(
                    "The change to {} is not exactly the task's corrections",
                    code_span(&path.to_string_lossy())
                )),
            }
        }
        let suffices = gaps.is_empty() && !made.is_empty();
        let shown = format!("It corrects {}, and changes nothing else", counted(&made));
        let shown = if suffices { shown } else { String::new() };
        Ok(SourceProof { shown, failures: Vec::new(), gaps, suffices })
    }
}

#[derive(Clone)]
struct CorrectedFile {
    path: String,
    text: String,
    corrections: Vec<Correction>,
}

impl CorrectedFile {
    /// `corrections` are in the order of their places.
    fn new(path: &str, mut text: String, corrections: &[Correction]) -> Self {
        for Correction { start, from, to, .. } in corrections.iter().rev() {
            if text.get(*start..start + from.len()) == Some(from) {
                text.replace_range(*start..start + from.len(), to);
            }
        }
        Self { path: path.to_owned(), text, corrections: corrections.to_vec() }
    }

    fn edit(&self) -> TreeEdit {
        TreeEdit::Write { path: self.path.clone().into(), contents: self.text.clone().into_bytes() }
    }
}

/// The files of `commit` in which any of the findings still stands, as they should be.
async fn corrected_files(
    context: &RepoContext,
    commit: &CommitId,
    findings: &[Finding],
) -> Result<Vec<CorrectedFile>> {
    let wanted: HashSet<_> = findings.iter().map(|finding| &finding.fingerprint).collect();
    let (mut corrections, mut files) = (survey(context, commit).await?.corrections, Vec::new());
    corrections.retain(|correction| wanted.contains(&correction.fingerprint()));
    for group in corrections.chunk_by(|one, other| one.path == other.path) {
        let path = &group[0].path;
        let bytes = context.read_if_small(commit, Path::new(path), MAX_FILE_BYTES).await?;
        let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
        files.extend(text.map(|text| CorrectedFile::new(path, text, group)));
    }
    Ok(files)
}

fn task_for(corrections: &[Correction]) -> SourceTask {
    let mut seen = HashSet::new();
    let distinct = corrections.iter().filter(|correction| seen.insert(correction.fingerprint()));
    let has_typo = corrections.iter().any(|correction| correction.kind == MistakeKind::Typo);
    let each = corrections.iter().take(MAX_CORRECTIONS).map(
        |Correction { path, line, from, to, .. }| {
            let place = code_span(&format!("{path}:{line}"));
            format!("\n- {place}: {} → {}", code_span(from), code_span(to))
        },
    );
    SourceTask {
        name: if has_typo { "fix-typos" } else { "fix-links" }.to_owned(),
        title: title(corrections),
        reason: format!(
            "The documentation and comments have {}.\n\n## Corrections\n{}",
            counted(corrections),
            String::from_iter(each)
        ),
        criteria: vec!["Each listed word or link is corrected".to_owned()],
        kind: WorkKind::Docs,
        findings: distinct.map(Correction::finding).collect(),
        ..SourceTask::default()
    }
}

/// Each kind that occurs, with its count.
fn kinds(corrections: &[Correction]) -> impl Iterator<Item = (usize, &'static str)> {
    let count = |kind| corrections.iter().filter(|correction| correction.kind == kind).count();
    let counts = [(count(MistakeKind::Typo), "typo"), (count(MistakeKind::Link), "broken link")];
    counts.into_iter().filter(|(count, _)| *count > 0)
}

fn counted(corrections: &[Correction]) -> String {
    Vec::from_iter(kinds(corrections).map(|(count, noun)| plural(count, noun))).join(" and ")
}

fn title(corrections: &[Correction]) -> String {
    let nouns = kinds(corrections)
        .map(|(count, noun)| if count == 1 { format!("a {noun}") } else { format!("{noun}s") });
    let place = match corrections {
        [first, rest @ ..] if rest.iter().all(|it| it.path == first.path) => {
            format!(" in {}", hedgerow_formats::file_name(&first.path))
        }
        _ => String::new(),
    };
    format!("Fix {}{place}", Vec::from_iter(nouns).join(" and "))
}

fn description(corrections: &[Correction]) -> String {
    let pairs: BTreeSet<_> = corrections.iter().map(|it| (&it.from, &it.to)).collect();
    let each =
        pairs.iter().map(|(from, to)| format!("\n- {} → {}", code_span(from), code_span(to)));
    format!("Correct {}. No code changes.\n{}", counted(corrections), String::from_iter(each))
}
