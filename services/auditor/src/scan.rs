//! Runs `builtin` on the mirror, with no checkout. It parses only files that no earlier audit
//! parsed.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use hedgerow_context::{RepoContext, Result};
use hedgerow_detectors::builtin::{ANALYSIS_VERSION, FileAnalysis, LinterLimits, MAX_FILE_BYTES};
use hedgerow_detectors::{BuiltinDetector, Finding, SourceFilter};
use hedgerow_git::FileEntry;
use hedgerow_runtime::JobExit;

/// The maximum amount of source in memory at once.
const BATCH_BYTES: u64 = 8 * 1024 * 1024;

/// Keyed by a file's object id and extension.
type AnalysisCache = HashMap<String, FileAnalysis>;

#[derive(Default)]
pub(crate) struct BuiltinScan {
    pub findings: Vec<Finding>,
    /// The project's own source files, except those that could not be parsed.
    pub sources: Vec<String>,
    pub parsed: usize,
}

/// `files` must contain no symbolic links, and only UTF-8 paths.
pub(crate) async fn scan(context: &RepoContext, files: &[FileEntry]) -> Result<BuiltinScan> {
    let is_small = |file: &FileEntry| file.size <= MAX_FILE_BYTES as u64;
    let is_rules = |file: &FileEntry| {
        SourceFilter::RULES.iter().any(|name| file.path.ends_with(name))
            || LinterLimits::is_settings_file(&file.path)
    };
    let mut rules = Vec::<(PathBuf, _)>::new();
    for batch in batches(files.iter().filter(|file| is_rules(file) && is_small(file))) {
        rules.extend(
            contents(context, &batch).await?.into_iter().map(|(path, it)| (path.into(), it)),
        );
    }
    let limits = LinterLimits::new(&Vec::from_iter(
        rules.extract_if(.., |it| LinterLimits::is_settings_file(&it.0)),
    ));
    let filter = SourceFilter::new(&rules);
    let own: Vec<_> = files.iter().filter(|file| filter.includes(&file.path)).collect();

    let cache = context.analysis_cache_file();
    let mut analyses = load(&cache).unwrap_or_default();
    let mut wanted = HashSet::new();
    let mut unread = own.clone();
    unread.retain(|file| {
        is_small(file) && wanted.insert(key(file)) && !analyses.contains_key(&key(file))
    });
    analyses.retain(|key, _| wanted.contains(key));
    for batch in batches(unread.iter().copied()) {
        let sources = contents(context, &batch).await?;
        let read =
            tokio::task::spawn_blocking(move || BuiltinDetector::analyze_all(&sources)).await;
        analyses.extend(batch.into_iter().map(key).zip(read.map_err(JobExit::crash)?));
    }
    if !unread.is_empty()
        && let Err(error) = save(&cache, &analyses)
    {
        tracing::warn!("cannot write {}, so the next audit is slower: {error}", cache.display());
    }

    let mut read = Vec::new();
    for file in own {
        let analysis = analyses.get(&key(file)).unwrap_or(&FileAnalysis::TooLarge);
        read.extend(file.path.to_str().map(|path| (path, analysis)));
    }
    let sources = read.iter().filter(|(_, analysis)| matches!(analysis, FileAnalysis::Read(_)));
    Ok(BuiltinScan {
        sources: sources.map(|(path, _)| (*path).to_owned()).collect(),
        findings: BuiltinDetector::findings(&read, &limits),
        parsed: unread.len(),
    })
}

pub(crate) fn batches<'a>(files: impl Iterator<Item = &'a FileEntry>) -> Vec<Vec<&'a FileEntry>> {
    let (mut batches, mut bytes) = (Vec::<Vec<_>>::new(), 0);
    for file in files {
        bytes += file.size;
        match batches.last_mut().filter(|_| bytes <= BATCH_BYTES) {
            Some(batch) => batch.push(file),
            None => {
                bytes = file.size;
                batches.push(vec![file]);
            }
        }
    }
    batches
}

/// Each file's path and bytes.
pub(crate) async fn contents(
    context: &RepoContext,
    files: &[&FileEntry],
) -> Result<Vec<(String, Vec<u8>)>> {
    let objects: Vec<_> = files.iter().map(|file| file.object.clone()).collect();
    let paths = files.iter().map(|file| file.path.to_string_lossy().into_owned());
    Ok(paths.zip(context.mirror.read_objects(&objects).await?).collect())
}

fn key(file: &FileEntry) -> String {
    format!("{}.{}", file.object, file.path.extension().unwrap_or_default().display())
}

/// `None` if the cache is missing, damaged or from another version.
fn load(cache: &Path) -> Option<AnalysisCache> {
    let (edition, analyses): (u64, _) = serde_json::from_slice(&std::fs::read(cache).ok()?).ok()?;
    (edition == ANALYSIS_VERSION).then_some(analyses)
}

fn save(cache: &Path, analyses: &AnalysisCache) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(cache.parent().unwrap_or(cache))?;
    let mut writer = BufWriter::new(&mut file);
    serde_json::to_writer(&mut writer, &(ANALYSIS_VERSION, analyses))?;
    writer.flush()?;
    drop(writer);
    Ok(file.persist(cache).map(drop)?)
}
