//! Cargo's JSON messages.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hedgerow_sandbox::CommandOutput;
use serde::Deserialize;

use super::{Clippy, manifest};
use crate::edits::{self, ByteEdit};
use crate::linter::{Lint, Linter};
use crate::{Result, Severity};

const NEEDS_NIGHTLY: &str = "E0554";
/// Fixing one of these renames a lint in an `allow`, which the gates treat as a new suppression.
const ABOUT_SUPPRESSIONS: [&str; 3] =
    ["renamed_and_removed_lints", "unknown_lints", "clippy::deprecated_clippy_cfg_attr"];
const ERRORS_SHOWN: usize = 3;

/// The compiler's messages. It is an error if the build did not finish.
pub(super) fn diagnostics(output: &CommandOutput) -> Result<Vec<Diagnostic>> {
    let (mut diagnostics, mut finished) = (Vec::new(), false);
    // A macro may print lines of its own among cargo's.
    let lines = output.stdout.split(|byte| *byte == b'\n');
    for line in lines.filter(|line| line.starts_with(br#"{"reason":"#)) {
        let event: CargoMessage = serde_json::from_slice(line)
            .map_err(|error| Clippy::failed(format!("its report cannot be read: {error}")))?;
        finished |= event.reason == "build-finished";
        let manifest = event.manifest_path;
        diagnostics.extend(event.message.map(|message| Diagnostic { manifest, ..message }));
    }

    let text = output.text();
    let errors = || diagnostics.iter().filter(|it| it.level.starts_with("error"));
    // Many crates have benchmarks that only a nightly compiler builds.
    let mut error_lines = text.lines().filter(|line| line.starts_with("error"));
    let only_nightly_benches = errors().any(|error| error.code() == Some(NEEDS_NIGHTLY))
        && error_lines.all(|line| line.contains("(bench \""));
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

#[derive(Deserialize)]
struct CargoMessage {
    reason: String,
    #[serde(default)]
    manifest_path: PathBuf,
    message: Option<Diagnostic>,
}

#[derive(Deserialize)]
pub(super) struct Diagnostic {
    /// The manifest of the package that was being compiled.
    #[serde(skip)]
    manifest: PathBuf,
    message: String,
    code: Option<DiagnosticCode>,
    level: String,
    spans: Vec<DiagnosticSpan>,
    children: Vec<Diagnostic>,
    rendered: Option<String>,
}

#[derive(Deserialize)]
struct DiagnosticCode {
    code: String,
}

#[derive(Deserialize)]
struct DiagnosticSpan {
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

    pub(super) fn lint(
        &self,
        root: &Path,
        denied: &BTreeSet<String>,
    ) -> Option<Lint<Vec<ByteEdit>>> {
        let rule = self
            .code()
            .filter(|rule| self.level == "warning" && !ABOUT_SUPPRESSIONS.contains(rule))?;
        let span = self.spans.iter().find(|span| span.is_primary)?;
        // Some lints are about `Cargo.toml`, where the gates would refuse a change.
        span.file_name.extension().filter(|extension| *extension == "rs")?;
        Some(Lint {
            rule: rule.to_owned(),
            file: manifest::locate(root, &self.manifest, &span.file_name),
            start: (span.line_start, span.column_start),
            end: (span.line_end, span.column_end),
            message: self.message.clone(),
            severity: if denied.contains(rule) { Severity::Error } else { Severity::Warning },
            fix: self.safe_fix(&span.file_name),
        })
    }

    fn safe_fix(&self, file: &Path) -> Option<Vec<ByteEdit>> {
        let spans = self.children.iter().flat_map(|child| &child.spans);
        let edits = spans
            .filter(|span| span.suggestion_applicability.as_deref() == Some("MachineApplicable"))
            .map(|span| {
                let text = span.suggested_replacement.clone().filter(|_| span.file_name == file)?;
                Some(ByteEdit { bytes: span.byte_start..span.byte_end, text })
            });
        edits.collect::<Option<Vec<_>>>().filter(|edits| edits::are_one_fix(edits))
    }
}
