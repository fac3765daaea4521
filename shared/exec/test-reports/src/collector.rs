//! Instruments one command so that its test runners write reports, then reads the reports.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::chosen::ChosenTests;
use crate::files::{self, ReportReader};
use crate::formats::junit::{self, JunitDialect};
use crate::formats::{go, jest, libtest, lines};
use crate::{TestResult, TestRun, merge, scripts};

const MAX_MODULE_DEPTH: usize = 10;

/// Collects the test results of one shell command, from every test runner that it starts.
pub struct ReportCollector {
    scratch: PathBuf,
    checkout: PathBuf,
    dir: PathBuf,
    earlier_jvm_reports: BTreeSet<(PathBuf, SystemTime)>,
    chosen: Option<ChosenTests>,
}

impl ReportCollector {
    /// `scratch` is a new folder that the command may write to and run programs from. `dir` is the
    /// command's working directory.
    pub fn new(scratch: &Path, checkout: &Path, dir: &Path) -> io::Result<Self> {
        let scratch = std::path::absolute(scratch)?;
        scripts::write(&scratch)?;
        // Runners report paths with the links resolved.
        let resolved = checkout.canonicalize()?;
        let earlier_jvm_reports = jvm_reports(&resolved);
        let dir = checkout.join(dir);
        Ok(Self { scratch, checkout: resolved, dir, earlier_jvm_reports, chosen: None })
    }

    /// Makes the command skip linters, documentation and coverage, and label the hits of probes. With
    /// `only`, runners leave out other tests where they can.
    pub fn tests_only(self, only: Option<&[String]>) -> io::Result<Self> {
        scripts::write_linter_wrappers(&self.scratch)?;
        Ok(Self { chosen: ChosenTests::write(&self.scratch, &self.checkout, only)?, ..self })
    }

    /// With [`Self::tests_only`], makes pytest, unittest, Cargo and Go run the tests in an order that
    /// depends on `seed`.
    pub fn shuffle(&self, seed: u32) -> io::Result<()> {
        // The scripts hard-code the name.
        std::fs::write(self.scratch.join("order"), seed.to_string())
    }

    /// Adds the hooks to `env`, which must contain `PATH`, and returns the command to run.
    pub fn instrument(&self, command: &str, env: &mut BTreeMap<String, String>) -> String {
        scripts::activate(&self.scratch, &self.dir, env);
        command.to_owned()
    }

    /// Reads the reports after the command has exited. `None` if no runner wrote one.
    pub fn read(self) -> Option<TestRun> {
        let mut reader = ReportReader::new();
        let mut reports: Vec<_> = files::regular_files(&self.scratch.join(scripts::REPORTS_FOLDER))
            .iter()
            .filter_map(|path| read_report(path, &mut reader))
            .collect();
        for (path, _) in jvm_reports(&self.checkout).difference(&self.earlier_jvm_reports) {
            reports.extend(reader.text(path).and_then(|it| junit::parse(&it, JunitDialect::Jvm)));
        }
        if reports.is_empty() {
            return None;
        }
        let mut run = merge::merge(reports.into_iter().flatten(), &self.checkout);
        run.tests.retain(|test| !self.chosen.as_ref().is_some_and(|it| it.left_out(test)));
        Some(run)
    }
}

/// A report is named `FORMAT.RANDOM`. Further parts of it are named `FORMAT.RANDOM.PART`.
fn read_report(path: &Path, reader: &mut ReportReader) -> Option<Vec<TestResult>> {
    let name = path.file_name()?.to_str()?;
    match name.split('.').collect::<Vec<_>>()[..] {
        ["lines", _] => lines::parse(&reader.text(path)?),
        ["go", _] => go::parse(&reader.text(path)?),
        ["jest", _] => jest::parse(&reader.text(path)?),
        ["ctest", _, "xml"] => junit::parse(&reader.text(path)?, JunitDialect::Ctest),
        ["nextest", _, "xml"] => junit::parse(&reader.text(path)?, JunitDialect::Nextest),
        ["libtest", _] => {
            let target = reader.text(path)?;
            let mut part = |part| reader.text(&path.with_added_extension(part));
            libtest::parse(&libtest::LibtestFiles {
                target,
                list: part("list"),
                log: part("log")?,
                output: part("output").unwrap_or_default(),
                status: part("status").and_then(|it| it.trim().parse().ok()),
            })
        }
        _ => None,
    }
}

/// Maven and Gradle write reports in the build folder of each module without being asked.
fn jvm_reports(checkout: &Path) -> BTreeSet<(PathBuf, SystemTime)> {
    let mut found = BTreeSet::new();
    files::walk(checkout, MAX_MODULE_DEPTH, |folder| {
        if ["surefire-reports", "failsafe-reports"].iter().any(|it| folder.ends_with(it))
            || folder.parent().is_some_and(|it| it.ends_with("test-results"))
        {
            for path in files::regular_files(folder) {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                if name.starts_with("TEST-")
                    && name.ends_with(".xml")
                    && let Ok(modified) = path.symlink_metadata().and_then(|it| it.modified())
                {
                    found.insert((path, modified));
                }
            }
        }
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        folder == checkout || !(name.starts_with('.') || name == "node_modules" || name == "src")
    });
    found
}
