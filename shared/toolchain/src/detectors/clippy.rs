//! Clippy's lints and the compiler's own, at the levels that the project sets.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use hedgerow_sandbox::{Command, Output};
use serde::Deserialize;

use super::DetectorError;
use super::linter::{Lint, Linter, Source, by_file, write};
use super::rust_edits::{self, Edit};
use crate::{Project, Severity, files};

/// Lints are capped because a denied one would stop the build, and hide every crate after it.
const ARGUMENTS: &str =
    "clippy --workspace --all-targets --keep-going --message-format=json -- --cap-lints=warn";
const NEEDS_NIGHTLY: &str = "E0554";
/// Mending one of these renames a lint in an `allow`, which the gates take for a new suppression.
const ABOUT_SUPPRESSIONS: [&str; 3] =
    ["renamed_and_removed_lints", "unknown_lints", "clippy::deprecated_clippy_cfg_attr"];
const ERRORS_SHOWN: usize = 3;

pub(super) struct Clippy;

#[async_trait]
impl Linter for Clippy {
    const NAME: &'static str = "clippy";
    const INSTALL: &'static str =
        "install Rust from https://rustup.rs, then run `rustup component add clippy`";
    type Fix = Vec<Edit>;

    fn reads(path: &Path) -> bool {
        path == Path::new("Cargo.toml")
    }

    async fn scan(&self, project: &Project) -> Result<Vec<Source<Self::Fix>>, DetectorError> {
        let output =
            Self::run(project, project.program("cargo").args(ARGUMENTS.split(' '))).await?;
        let diagnostics = diagnostics(&output)?;
        let denied = denied_by_default(project).await;
        let mut sources = by_file(project, diagnostics.iter().filter_map(|it| it.lint(&denied)))?;
        for source in sources.iter_mut().filter(|source| is_conditional(&source.bytes)) {
            // What is unused in this build may be needed with another feature or platform.
            source.lints.retain(|lint| {
                !["unused_imports", "unused_mut", "unused_variables", "dead_code"]
                    .contains(&lint.rule.as_str())
            });
        }
        Ok(sources)
    }

    async fn apply(
        &self,
        project: &Project,
        file: &Source<Self::Fix>,
    ) -> Result<(), DetectorError> {
        let fixes = file.lints.iter().filter_map(|lint| lint.fix.as_ref());
        write(project, &file.path, &rust_edits::apply(&file.bytes, fixes))
    }

    fn formatter(&self, project: &Project, path: &str) -> Command {
        let file = project.dir().join(path);
        let folders = file.ancestors().skip(1).take_while(|it| it.starts_with(project.dir()));
        let mut manifests = folders.map(|folder| files::toml(&folder.join("Cargo.toml")));
        let package = manifests.find(|it| it["package"].is_object()).unwrap_or_default();
        let root = files::toml(&project.dir().join("Cargo.toml"));
        let edition = match &package["package"]["edition"] {
            inherited if inherited.is_object() => &root["workspace"]["package"]["edition"],
            own => own,
        };
        // On standard input, rustfmt leaves child modules alone and takes settings from its folder.
        let rustfmt = project.program("rustfmt").dir(file.parent().unwrap_or(project.dir()));
        rustfmt.args(["--edition", edition.as_str().unwrap_or("2015")])
    }
}

/// The compiler's messages, provided that the build went to its end.
fn diagnostics(output: &Output) -> Result<Vec<Diagnostic>, DetectorError> {
    let (mut diagnostics, mut finished) = (Vec::new(), false);
    // A macro may print lines of its own among cargo's.
    let lines = output.stdout.split(|byte| *byte == b'\n');
    for line in lines.filter(|line| line.starts_with(br#"{"reason":"#)) {
        let event: Event = serde_json::from_slice(line)
            .map_err(|error| Clippy::failed(format!("its report cannot be read: {error}")))?;
        finished |= event.reason == "build-finished";
        diagnostics.extend(event.message);
    }

    let text = output.text();
    let errors = || diagnostics.iter().filter(|it| it.level.starts_with("error"));
    // Many crates have benchmarks that only a nightly compiler builds.
    let mut complaints = text.lines().filter(|line| line.starts_with("error"));
    let only_nightly_benches = errors().any(|error| error.code() == Some(NEEDS_NIGHTLY))
        && complaints.all(|line| line.contains("(bench \""));
    if finished && (output.success() || only_nightly_benches) {
        return Ok(diagnostics);
    }
    let absent = ["no such command: `clippy`", "'cargo-clippy' is not installed"];
    if !finished && absent.iter().any(|sign| text.contains(sign)) {
        return Err(Clippy::missing());
    }
    let rendered: BTreeSet<_> = errors().filter_map(|error| error.rendered.as_deref()).collect();
    Err(Clippy::failed(if rendered.is_empty() {
        format!("it gave no full report ({}).\n{text}", output.exit)
    } else {
        let shown: String = rendered.into_iter().take(ERRORS_SHOWN).collect();
        format!("the project does not compile.\n{shown}")
    }))
}

/// The lints that mark probable bugs. The cap hides their level in the report itself.
async fn denied_by_default(project: &Project) -> BTreeSet<String> {
    let help = Clippy::run(project, project.program("clippy-driver").arg("-Whelp")).await;
    let table = help.map(|output| output.stdout).unwrap_or_default();
    let denied = |row: &str| {
        let mut columns = row.split_whitespace();
        let name = columns.next()?;
        (columns.next()? == "deny").then(|| name.replace('-', "_"))
    };
    String::from_utf8_lossy(&table).lines().filter_map(denied).collect()
}

fn is_conditional(source: &[u8]) -> bool {
    let text = String::from_utf8_lossy(source).replace("cfg(test)", "");
    text.contains("cfg(") || text.contains("cfg_if!")
}

#[derive(Deserialize)]
struct Event {
    reason: String,
    message: Option<Diagnostic>,
}

#[derive(Deserialize)]
struct Diagnostic {
    message: String,
    code: Option<Code>,
    level: String,
    spans: Vec<Span>,
    children: Vec<Diagnostic>,
    rendered: Option<String>,
}

#[derive(Deserialize)]
struct Code {
    code: String,
}

#[derive(Deserialize)]
struct Span {
    file_name: PathBuf,
    is_primary: bool,
    byte_start: usize,
    byte_end: usize,
    line_start: usize,
    line_end: usize,
    column_start: usize,
    column_end: usize,
    suggested_replacement: Option<String>,
    suggestion_applicability: Option<String>,
}

impl Diagnostic {
    fn code(&self) -> Option<&str> {
        self.code.as_ref().map(|code| code.code.as_str())
    }

    fn lint(&self, denied: &BTreeSet<String>) -> Option<Lint<Vec<Edit>>> {
        let rule = self
            .code()
            .filter(|rule| self.level == "warning" && !ABOUT_SUPPRESSIONS.contains(rule))?;
        let span = self.spans.iter().find(|span| span.is_primary)?;
        Some(Lint {
            rule: rule.to_owned(),
            file: span.file_name.clone(),
            start: (span.line_start, span.column_start),
            end: (span.line_end, span.column_end),
            message: self.message.clone(),
            severity: if denied.contains(rule) { Severity::Error } else { Severity::Warning },
            fix: self.safe_fix(&span.file_name),
        })
    }

    fn safe_fix(&self, file: &Path) -> Option<Vec<Edit>> {
        let spans = self.children.iter().flat_map(|child| &child.spans);
        let edits = spans
            .filter(|span| span.suggestion_applicability.as_deref() == Some("MachineApplicable"))
            .map(|span| {
                let text = span.suggested_replacement.clone().filter(|_| span.file_name == file)?;
                Some(Edit { bytes: span.byte_start..span.byte_end, text })
            });
        edits.collect::<Option<Vec<_>>>().filter(|edits| rust_edits::are_one_fix(edits))
    }
}
