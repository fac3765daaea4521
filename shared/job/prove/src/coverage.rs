//! Finds which changed lines the tests run, from a variant of the change with probes in it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use hedgerow_context::Result;
use hedgerow_domain::{CommitId, FileCoverage, Measured};
use hedgerow_evidence::{CodeFile, LineProbe, ProbedFile, Prober};
use hedgerow_formats::code_span;

use crate::changed_files::off_thread;
use crate::experiments::{Experiments, VariantRun};

/// The change with probes in it, and the probes that tests have reached so far.
pub(crate) struct ProbedChange {
    pub commit: CommitId,
    files: BTreeMap<String, ProbedFile>,
    pub run: VariantRun,
    /// Whether `run` is of every test.
    is_whole: bool,
}

impl ProbedChange {
    fn probes(&self) -> impl Iterator<Item = u32> {
        self.files.values().flat_map(|file| file.lines.values()).filter_map(number_of)
    }

    /// Whether there are probes, and the tests that have run so far reached none.
    pub(crate) fn has_only_missed_probes(&self) -> bool {
        self.probes().next().is_some() && !self.probes().any(|probe| self.run.has_hit(probe))
    }

    fn probes_in(&self, path: &str, lines: RangeInclusive<u32>) -> Vec<u32> {
        let file = self.files.get(path).into_iter();
        file.flat_map(|it| it.lines.range(lines.clone())).filter_map(|it| number_of(it.1)).collect()
    }

    /// Whether the lines have probes, and no test reaches any of them.
    pub(crate) fn is_never_run(&self, path: &str, lines: RangeInclusive<u32>) -> bool {
        let probes = self.probes_in(path, lines);
        self.is_whole && !probes.is_empty() && !probes.iter().any(|it| self.run.has_hit(*it))
    }

    /// Those of `ids` that may run these lines.
    pub(crate) fn tests_of(
        &self,
        path: &str,
        lines: RangeInclusive<u32>,
        ids: Vec<String>,
    ) -> Vec<String> {
        let probes = self.probes_in(path, lines);
        let each = self.run.hits.iter().map(|hits| hits.tests_of(&probes, &ids));
        let known: Option<Vec<_>> = each.collect();
        known.filter(|_| self.is_whole && !probes.is_empty()).map_or(ids, |it| it.concat())
    }
}

fn number_of(probe: &LineProbe) -> Option<u32> {
    match probe {
        LineProbe::Probe(number) => Some(*number),
        LineProbe::Unknown => None,
    }
}

impl Experiments<'_, '_> {
    pub(crate) async fn probe(&self, code: Vec<CodeFile>) -> Result<ProbedChange> {
        let hits = self.checker.slot.project.probe_hits_file();
        let (files, edits) = off_thread(move || {
            let mut prober = Prober::new(&hits);
            let files = code.iter().map(|file| (file.path.clone(), prober.probe_changes(file)));
            (files.filter(|(_, file)| !file.lines.is_empty()).collect(), prober.into_edits())
        })
        .await?;
        let commit = self.written(self.head, edits.iter().collect()).await?;
        Ok(ProbedChange { commit, files, run: VariantRun::default(), is_whole: false })
    }

    /// The whole suite runs only if the tests that have run so far left a line out.
    pub(crate) async fn coverage(
        &mut self,
        probed: &mut ProbedChange,
    ) -> Result<Measured<Vec<FileCoverage>>> {
        if probed.files.is_empty() {
            return Ok(Measured::NotNeeded);
        }
        let unreached = Vec::from_iter(probed.probes().filter(|it| !probed.run.has_hit(*it)));
        let is_complete = |run: &VariantRun| unreached.iter().all(|it| run.has_hit(*it));
        let mut is_certain = true;
        if !unreached.is_empty() {
            self.set_activity("finding which changed lines the tests run");
            let ids = self.passing();
            let mut run = self.run(&probed.commit, &ids, is_complete).await?;
            let passed = ids.iter().filter(|id| run.results.passed(id)).count();
            if passed == 0 && !is_complete(&run) {
                let failure = run.failure.as_deref().map(code_span);
                let failure =
                    failure.map(|it| format!("with probes in the code, no test passes: {it}"));
                let cause = run.interruption.or(failure);
                return Ok(Measured::Unknown(
                    cause.unwrap_or("no test ran with the probes".into()),
                ));
            }
            // A test that lints or reads the source fails on the probes. More than a few failures
            // mean that the run says nothing of the lines that it missed.
            is_certain = run.interruption.is_none() && ids.len() - passed <= 1 + ids.len() / 20;
            run.hits.append(&mut probed.run.hits);
            (probed.run, probed.is_whole) = (run, is_certain);
        }
        let files = probed.files.iter().map(|(path, file)| {
            let mut found = FileCoverage { path: path.clone(), ..FileCoverage::default() };
            for (line, probe) in &file.lines {
                match number_of(probe) {
                    Some(number) if probed.run.has_hit(number) => found.run.push(*line),
                    Some(_) if is_certain => found.not_run.push(*line),
                    _ => found.unknown.push(*line),
                }
            }
            found
        });
        Ok(Measured::Done(files.collect()))
    }
}

/// Lists as unknown each hunk that has nothing to run, such as a Rust constant. This is for a change
/// whose hunks are not undone, so that nothing else would name it.
pub(crate) fn add_declarations(lines: &mut Measured<Vec<FileCoverage>>, code: &[CodeFile]) {
    let mut files = match lines {
        Measured::Done(files) => std::mem::take(files),
        Measured::NotNeeded => Vec::new(),
        Measured::Unknown(_) => return,
    };
    for CodeFile { path, hunks, .. } in code {
        for hunk in hunks.iter().filter(|hunk| !hunk.is_inert && !hunk.after.is_empty()) {
            let index = files.iter().position(|file| file.path == *path).unwrap_or_else(|| {
                files.push(FileCoverage { path: path.clone(), ..FileCoverage::default() });
                files.len() - 1
            });
            let FileCoverage { run, not_run, unknown, .. } = &mut files[index];
            if !run.iter().chain(&*not_run).chain(&*unknown).any(|it| hunk.after.contains(it)) {
                unknown.extend(hunk.after.clone());
                unknown.sort_unstable();
            }
        }
    }
    *lines = if files.is_empty() { Measured::NotNeeded } else { Measured::Done(files) };
}
