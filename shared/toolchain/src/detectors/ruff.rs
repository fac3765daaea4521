//! Ruff, with the project's own settings.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use hedgerow_sandbox::{Command, Exit};
use serde::Deserialize;

use super::DetectorError;
use super::linter::{Lint, Linter, Source, by_file};
use super::ruff_rules::{UNUSED_IMPORT, sift};
use crate::{Finding, Project, Severity, files};

const SYNTAX_ERROR: &str = "invalid-syntax";
/// Ruff reads only UTF-8, though Python reads more.
const UNREADABLE: &str = "E902";
/// Its fix renames a rule in a `noqa`, which the gates take for a new suppression.
const RENAMED_NOQA: &str = "RUF101";
/// In these, an import is there for other modules to use.
const RE_EXPORTERS: &[&str] = &["__init__.py", "__init__.pyi", "conftest.py", "compat.py"];
/// The beginnings of the rules that mark code which fails when it runs.
const PROBABLE_BUGS: &[&str] = &["E9", "F50", "F52", "F6", "F7", "F82", "PLE"];

pub(super) struct Ruff;

#[async_trait]
impl Linter for Ruff {
    const NAME: &'static str = "ruff";
    const INSTALL: &'static str = "run `pipx install ruff` or `pip install ruff`";
    /// Ruff applies its fixes itself.
    type Fix = ();

    fn reads(path: &Path) -> bool {
        files::is_python(path)
    }

    async fn scan(&self, project: &Project) -> Result<Vec<Source<()>>, DetectorError> {
        // A project's settings can turn fixing on.
        let arguments = ["--no-fix", "--no-fix-only", "--output-format=json", "."];
        let reports: Vec<Report> = serde_json::from_slice(&check(project, &arguments).await?)
            .map_err(|error| Self::failed(format!("its report cannot be read: {error}")))?;
        let mut sources = by_file(project, reports.into_iter().filter_map(Report::lint))?;
        sift(project.dir(), &mut sources);
        Ok(sources)
    }

    async fn apply(&self, project: &Project, file: &Source<()>) -> Result<(), DetectorError> {
        let rules: BTreeSet<_> = file.lints.iter().map(|lint| lint.rule.as_str()).collect();
        let fixable = format!("--fixable={}", Vec::from_iter(rules).join(","));
        check(project, &["--fix-only", &fixable, "--", &file.path]).await.map(drop)
    }

    fn formatter(&self, project: &Project, path: &str) -> Command {
        let name = format!("--stdin-filename={path}");
        project.program("ruff").args(["format", "--no-cache", "--force-exclude", &name, "-"])
    }
}

async fn check(project: &Project, arguments: &[&str]) -> Result<Vec<u8>, DetectorError> {
    let ruff = project.program("ruff").args(["check", "--no-cache", "--exit-zero"]);
    let output = Ruff::run(project, ruff.arg("--no-unsafe-fixes").args(arguments)).await?;
    match output.exit {
        Exit::Code(0) => Ok(output.stdout),
        // A version manager's stand-in, with no ruff behind it.
        Exit::Code(127) => Err(Ruff::missing()),
        exit => Err(Ruff::failed(format!("it gave no report ({exit}).\n{}", output.text()))),
    }
}

#[derive(Deserialize)]
struct Report {
    code: Option<String>,
    filename: PathBuf,
    message: String,
    location: Location,
    end_location: Location,
    fix: Option<Fix>,
    /// Set in notebooks, whose rows are not lines of the file.
    cell: Option<u32>,
}

#[derive(Deserialize)]
struct Location {
    row: usize,
    column: usize,
}

#[derive(Deserialize)]
struct Fix {
    applicability: String,
}

impl Report {
    fn lint(self) -> Option<Lint<()>> {
        let rule = match self.code.as_deref() {
            // A link that leads nowhere.
            Some(UNREADABLE) if !self.filename.is_file() => return None,
            None | Some(SYNTAX_ERROR | UNREADABLE) => Finding::SKIPPED.to_owned(),
            Some(code) => code.to_owned(),
        };
        let name = self.filename.to_string_lossy();
        let re_export = rule == UNUSED_IMPORT && RE_EXPORTERS.iter().any(|it| name.ends_with(it));
        if re_export || rule == RENAMED_NOQA || self.cell.is_some() {
            return None;
        }
        let is_bug = PROBABLE_BUGS.iter().any(|start| rule.starts_with(start));
        Some(Lint {
            rule,
            file: self.filename,
            start: (self.location.row, self.location.column),
            end: (self.end_location.row, self.end_location.column),
            message: self.message,
            severity: if is_bug { Severity::Error } else { Severity::Warning },
            fix: self.fix.filter(|fix| fix.applicability == "safe").map(drop),
        })
    }
}
