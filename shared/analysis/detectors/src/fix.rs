//! Applies a linter's own fixes: only those asked for, and all or nothing.

use std::collections::{BTreeMap, BTreeSet};

use hedgerow_project::Project;

use crate::linter::{LintedFile, Linter, read, write};
use crate::{DetectorError, Finding, Result};

/// Overlapping fixes take a round each. The limit stops two fixes that undo each other.
const FIX_ROUNDS: usize = 8;

pub(crate) async fn fix<L: Linter>(
    linter: &L,
    project: &Project,
    findings: &[Finding],
) -> Result<Vec<String>> {
    let own = findings.iter().filter(|finding| finding.detector == L::NAME);
    let wanted: BTreeSet<_> = own.map(|it| (it.path.as_str(), it.rule.as_str())).collect();
    let sources = linter.scan(project).await?;
    // A fix can cause a new lint, as when it leaves an import unused, and that must be fixed too.
    // So list the rules to leave alone: those that each file already broke and that were not asked
    // for.
    let mut excluded = BTreeMap::<String, BTreeSet<String>>::new();
    for LintedFile { path, lints, .. } in &sources {
        let (asked, others): (Vec<_>, Vec<_>) =
            lints.iter().partition(|lint| wanted.contains(&(path, &lint.rule)));
        if !asked.is_empty() {
            excluded.insert(path.clone(), others.iter().map(|lint| lint.rule.clone()).collect());
        }
    }
    let select = |mut sources: Vec<LintedFile<L::Fix>>| {
        for LintedFile { path, lints, .. } in &mut sources {
            let is_eligible =
                |rule: &str| excluded.get(path).is_some_and(|rules| !rules.contains(rule));
            lints.retain(|lint| lint.fix.is_some() && is_eligible(&lint.rule));
        }
        sources.retain(|source| !source.lints.is_empty());
        sources
    };

    let mut pending = select(sources);
    let mut originals = BTreeMap::new();
    let mut changed = Vec::new();
    let outcome = async {
        for _ in 0..FIX_ROUNDS {
            if pending.is_empty() {
                break;
            }
            for source in &pending {
                originals.entry(source.path.clone()).or_insert_with(|| source.bytes.clone());
                linter.apply(project, source).await?;
            }
            let bad_fix = |error: DetectorError| DetectorError::BadFix(error.into());
            let rescan = linter.scan(project).await.map_err(bad_fix)?;
            for source in rescan.iter().filter(|source| originals.contains_key(&source.path)) {
                if let Some(why) = source.why_skipped() {
                    return Err(bad_fix(L::failed(format!("{}: {why}", source.path))));
                }
            }
            pending = select(rescan);
        }
        for (path, original) in &originals {
            if formatted(linter, project, path, original).await.as_ref() == Some(original)
                && let Some(formatted_text) =
                    formatted(linter, project, path, &read(project, path)?).await
            {
                write(project, path, &formatted_text)?;
            }
            if read(project, path)? != *original {
                changed.push(path.clone());
            }
        }
        Ok(())
    }
    .await;
    if outcome.is_err() {
        for (path, original) in &originals {
            write(project, path, original)?;
        }
    }
    outcome.map(|()| changed)
}

/// Formats a file, keeping its line endings and byte-order mark. `None` if the formatter fails.
async fn formatted<L: Linter>(
    linter: &L,
    project: &Project,
    path: &str,
    bytes: &[u8],
) -> Option<Vec<u8>> {
    let text = str::from_utf8(bytes).ok()?;
    let body = text.trim_start_matches('\u{feff}');
    let mark = &text[..text.len() - body.len()];
    let command = linter.formatter(project, path).stdin(body.replace("\r\n", "\n").into_bytes());
    let output = L::run(project, command).await.ok()?;
    let formatted_text =
        str::from_utf8(&output.stdout).ok().filter(|it| output.success() && !it.is_empty())?;
    Some(format!("{mark}{}", with_line_ends_of(bytes, formatted_text)).into_bytes())
}

/// Converts `text` to the line ending of the first line of `file`.
pub(crate) fn with_line_ends_of(file: &[u8], text: &str) -> String {
    let first_line = file.split(|byte| *byte == b'\n').next().unwrap_or_default();
    let text = text.replace("\r\n", "\n");
    if first_line.ends_with(b"\r") { text.replace('\n', "\r\n") } else { text }
}
