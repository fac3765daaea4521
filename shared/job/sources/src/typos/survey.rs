//! Reads every text file of a commit once, for misspelt words and broken links.

use std::collections::HashSet;

use hedgerow_context::{RepoContext, Result};
use hedgerow_detectors::builtin::MAX_FILE_BYTES;
use hedgerow_domain::CommitId;
use hedgerow_formats::{is_in_task_folder, pattern};
use hedgerow_git::FileEntry;
use hedgerow_runtime::JobExit;

use super::TextSurvey;
use super::files::{ProseFormat, format_of, is_history};
use super::links::LinkSurvey;
use super::settings::SpellingSettings;
use super::words::WordSurvey;
use crate::own_files::own_among;
use crate::{SourceMemory, read_texts};

/// Bounds the text in memory, as no file is larger than `MAX_FILE_BYTES`.
const FILES_AT_ONCE: usize = 256;
/// How far back a file that has moved is looked for.
const PAST_COMMITS: u32 = 2000;

pub(super) struct Surveyor {
    pub settings: SpellingSettings,
    pub links: LinkSurvey,
    pub words: WordSurvey,
    /// The files that are not vendored, ignored or protected.
    pub own: HashSet<String>,
    pub survey: TextSurvey,
}

impl Surveyor {
    pub(super) fn read(&mut self, path: &str, text: &str) {
        // These quote the typos that were found, which does not make them the project's words.
        if is_history(path) || is_in_task_folder(path.as_ref()) {
            return;
        }
        let is_own = self.own.contains(path) && !self.settings.excludes(path);
        let format = is_own.then(|| format_of(path, text)).flatten();
        self.survey.files += usize::from(format.is_some());
        self.words.read((path, path), None, &self.settings);
        self.words.read((path, text), format, &self.settings);
        if format == Some(ProseFormat::Markdown) {
            self.links.read((path, text), &mut self.survey);
        }
    }

    pub(super) fn finish(mut self) -> TextSurvey {
        self.words.finish(&mut self.survey);
        self.survey.corrections.sort_by(|a, b| (&a.path, a.start).cmp(&(&b.path, b.start)));
        self.survey
    }
}

/// Each tree is read once.
pub(super) async fn survey(context: &RepoContext, commit: &CommitId) -> Result<TextSurvey> {
    let key = format!("{} {}", env!("CARGO_PKG_VERSION"), context.mirror.tree_of(commit).await?);
    let memory = SourceMemory::new(context, "typos");
    if let Some(known) = memory.get(&key).await? {
        return Ok(known);
    }
    let mut files = context.mirror.list_files(commit, "").await?;
    let path_of = |file: &FileEntry| file.path.to_string_lossy().into_owned();
    let mut opaque =
        Vec::from_iter(files.extract_if(.., |it| it.is_symlink).map(|it| path_of(&it)));
    let paths = Vec::from_iter(files.iter().map(path_of));
    files.retain(|file| file.size <= MAX_FILE_BYTES as u64);

    let mut settings = SpellingSettings::default();
    let is_read_first =
        |path: &str| SpellingSettings::is_settings_file(path) || path == ".gitmodules";
    let first = Vec::from_iter(files.iter().filter(|it| is_read_first(&path_of(it))).cloned());
    for (path, text) in read_texts(context, &first).await? {
        if path == ".gitmodules" {
            let submodules = pattern!(r"(?m)^\s*path\s*=\s*(.*\S)").captures_iter(&text);
            opaque.extend(submodules.map(|found| found[1].to_owned()));
        } else {
            settings.add(&path, &text);
        }
    }
    let past = context.mirror.churn(commit, PAST_COMMITS).await?.into_keys();
    let past = past.map(|path| path.to_string_lossy().into_owned()).collect();
    let mut surveyor = Surveyor {
        settings,
        links: LinkSurvey::new(paths, opaque, past),
        words: WordSurvey::new(),
        own: own_among(context, files.clone()).await?.iter().map(path_of).collect(),
        survey: TextSurvey::default(),
    };
    // Parsing must not keep the job's lease from being renewed.
    for batch in files.chunks(FILES_AT_ONCE) {
        let texts = read_texts(context, batch).await?;
        let reading = tokio::task::spawn_blocking(move || {
            texts.iter().for_each(|(path, text)| surveyor.read(path, text));
            surveyor
        });
        surveyor = reading.await.map_err(JobExit::crash)?;
    }
    let survey = tokio::task::spawn_blocking(|| surveyor.finish()).await.map_err(JobExit::crash)?;
    memory.put(&key, &survey).await?;
    Ok(survey)
}
