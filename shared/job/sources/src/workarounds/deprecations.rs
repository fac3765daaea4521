//! Deprecation warnings that the project's own code causes in its own checks. A model fixes them.

use std::collections::BTreeSet;
use std::path::Path;

use hedgerow_context::{Checker, Result};
use hedgerow_detectors::Finding;
use hedgerow_domain::plural;
use hedgerow_formats::{code_span, one_line, pattern};
use hedgerow_project::{CheckReport, CheckResult};
use hedgerow_settings::DetectorName;
use hedgerow_syntax::Language;

use super::check_runs::{CheckBench, base_checks};
use super::line_changes::LineChanges;
use super::old_versions::{PythonSupport, stdlib};
use super::python_imports::imports_of;
use super::snapshot::{ParsedFile, TextSnapshot};
use crate::{
    ChangeToVerify, Discovery, DiscoveryRequest, Experimenter, SourceProof, SourceTask, fingerprint,
};

const RULE: &str = "deprecation-warning";
const MAX_WARNINGS: usize = 15;
/// A check's output keeps only its first 8 and last 16 KiB. One this long may have lost its middle.
const WHOLE_OUTPUT_BYTES: usize = 20_000;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DeprecationWarning {
    pub path: String,
    pub line: u32,
    pub message: String,
}

pub(super) async fn discover(
    experimenter: &mut Experimenter<'_>,
    files: &TextSnapshot,
    request: &DiscoveryRequest,
    discovery: &mut Discovery,
) -> Result<()> {
    let can_warn = |path| matches!(Language::of(path), Some(Language::Python | Language::Rust));
    if request.history.has_open(RULE) || !files.texts().any(|it| can_warn(it.0)) {
        return Ok(());
    }
    let mut findings: Vec<Finding> = Vec::new();
    for warning in warnings_in(&experimenter.base_report().await?, files) {
        let code = line_of(files, &warning.path, warning.line);
        let (place, key) =
            ((warning.path.as_str(), warning.line), fingerprint(&[RULE, &warning.path, code]));
        let finding = Finding::new(
            DetectorName::Workarounds.as_str(),
            RULE,
            place,
            warning.message.clone(),
            key,
        );
        let why = is_projects_own(files, &warning)
            .then(|| "the project itself gives the warning".to_owned());
        match why.or_else(|| request.history.reason_to_leave(&finding)) {
            Some(why) => {
                discovery.leave(format!("a deprecation warning at {}:{}", place.0, place.1), why)
            }
            None if findings.iter().any(|it| it.fingerprint == finding.fingerprint) => {}
            None => findings.push(finding),
        }
    }
    findings.truncate(MAX_WARNINGS);
    discovery.tasks.extend((!findings.is_empty()).then(|| task(files, findings)));
    Ok(())
}

fn task(files: &TextSnapshot, findings: Vec<Finding>) -> SourceTask {
    let list = findings.iter().map(|it| {
        format!(
            "- {}: {}\n",
            code_span(&format!("{}:{}", it.path, it.line)),
            code_span(&it.message)
        )
    });
    let least = PythonSupport::of(files)
        .least(&findings[0].path)
        .filter(|_| !findings[0].path.ends_with(".rs"));
    let language = least
        .map_or("the oldest version of the language that the project supports".to_owned(), |it| {
            format!("Python {it}")
        });
    SourceTask {
        name: "deprecation-warnings".to_owned(),
        title: "Replace deprecated code that the checks warn about".to_owned(),
        reason: format!(
            "The project's own checks print these warnings. The code will stop working when what it \
             uses is removed.\n\n{}",
            String::from_iter(list)
        ),
        criteria: vec![
            "The checks no longer print these warnings, and no warning is filtered, caught or allowed.".to_owned(),
            format!("Each replacement exists in {language}, and in the oldest version of each dependency that the project allows."),
            "Behaviour stays the same. Where a replacement differs, as a datetime with a time zone does from one without, the code makes up for it.".to_owned(),
        ],
        findings,
        needs_model: true,
        ..SourceTask::default()
    }
}

/// Whether any of the lines that warned is still there.
pub(super) fn remain(files: &TextSnapshot, findings: &[Finding]) -> bool {
    findings.iter().any(|finding| {
        let mut lines = files.text(&finding.path).lines();
        lines.any(|line| fingerprint(&[RULE, &finding.path, line.trim()]) == finding.fingerprint)
    })
}

pub(super) async fn verify(
    checker: &mut Checker<'_>,
    change: &ChangeToVerify<'_>,
) -> Result<SourceProof> {
    let lines = LineChanges::of(checker.slot.context, &checker.base, change.head).await?;
    let (before, after) = (
        warnings_in(&checker.base_report(), &lines.before),
        warnings_in(change.checks, &lines.after),
    );
    let mut proof = SourceProof::default();
    for message in BTreeSet::from_iter(change.findings.iter().map(|it| &it.message)) {
        // Others with the same message may be left for a later task, or have been turned down.
        let is_wanted = |it: &&DeprecationWarning| {
            let key = fingerprint(&[RULE, &it.path, line_of(&lines.before, &it.path, it.line)]);
            change.findings.iter().any(|finding| finding.fingerprint == key)
        };
        let (wanted, others): (Vec<_>, Vec<_>) =
            before.iter().filter(|it| it.message == *message).partition(is_wanted);
        let left = Vec::from_iter(after.iter().filter(|it| it.message == *message));
        if let Some(warning) = left.first().filter(|_| left.len() > others.len()) {
            let place = code_span(&format!("{}:{}", warning.path, warning.line));
            proof.failures.push(format!("{place} still warns: {}", code_span(message)));
        } else if wanted.is_empty() {
            proof.gaps.push(format!("The base does not print {} either", code_span(message)));
        }
    }
    let silences = pattern!(concat!(
        r"filterwarnings|catch_warnings|simplefilter|\bwarns\(|deprecated_call|assertWarns|recwarn|no:warnings",
        r"|disable-(pytest-)?warnings|PYTHONWARNINGS|-W ?ignore|ignore:.*Warning|(allow|expect)\(.*(deprecated|warnings)",
    ));
    proof.failures.extend(
        lines.gained(silences).into_iter().map(|it| format!("A warning is silenced by {it}")),
    );
    proof.failures.extend(too_new_for_python(&lines));
    proof.failures.extend(too_new_for_rust(checker, change, &lines).await?);
    let is_cut =
        |it: &&CheckResult| it.output.len() > WHOLE_OUTPUT_BYTES && it.output.contains("warning");
    let cut = change.checks.results.iter().filter(is_cut);
    proof.gaps.extend(cut.map(|it| {
        format!("{} printed too much to be sure that no warning is left", code_span(&it.command))
    }));
    proof.shown = format!(
        "The checks no longer print {}",
        plural(change.findings.len(), "deprecation warning")
    );
    Ok(proof)
}

/// Those that Python, pytest and rustc print for a line of the project's own.
pub(super) fn warnings_in(
    report: &CheckReport,
    files: &TextSnapshot,
) -> BTreeSet<DeprecationWarning> {
    let forms = [
        pattern!(
            r"(?m)(?<path>[^\s:]+\.py):(?<line>\d+): (?<message>\w*(?:Deprecat|RemovedIn|Future)\w*: .*)"
        ),
        pattern!(
            r"(?m)^warning: (?<message>use of deprecated .*)\n(?:.*\n){0,4}?\s*--> (?<path>[^\s:]+):(?<line>\d+)"
        ),
    ];
    let mut warnings = BTreeSet::new();
    for result in &report.results {
        let output = hedgerow_formats::strip_control(&result.output);
        warnings.extend(forms.iter().flat_map(|form| form.captures_iter(&output)).filter_map(
            |found| {
                let path = own_path(files, result.dir.as_deref(), &found["path"])?;
                Some(DeprecationWarning {
                    path,
                    line: found["line"].parse().ok()?,
                    message: one_line(&found["message"], 400),
                })
            },
        ));
    }
    warnings
}

/// Tests may run an installed copy of the project, whose files are under `site-packages`.
fn own_path(files: &TextSnapshot, dir: Option<&str>, printed: &str) -> Option<String> {
    let dir = dir.map_or(String::new(), |dir| format!("{dir}/"));
    let places = match printed.rsplit_once("/site-packages/") {
        Some((_, path)) => [format!("{dir}src/{path}"), format!("{dir}{path}")],
        None => [format!("{dir}{printed}"), printed.to_owned()],
    };
    places.into_iter().find(|path| Path::new(path).is_relative() && files.is_own(path))
}

fn line_of<'a>(files: &'a TextSnapshot, path: &str, line: u32) -> &'a str {
    files.text(path).lines().nth((line as usize).saturating_sub(1)).unwrap_or_default().trim()
}

/// A project's tests call what it has deprecated itself on purpose, until it is removed.
pub(super) fn is_projects_own(files: &TextSnapshot, warning: &DeprecationWarning) -> bool {
    let text = warning.message.split_once(": ").map_or("", |it| it.1);
    let words = Vec::from_iter(text.split_whitespace());
    let phrases = Vec::from_iter(words.windows(words.len().clamp(1, 4)).map(|it| it.join(" ")));
    let item = pattern!(r"^use of deprecated [^`]*`(?:[^`]*::)?(\w+)`").captures(&warning.message);
    let declared = item.map(|it| pattern(&format!(r"#\[deprecated[^;{{]*\b{}\b", &it[1])));
    let mut sources = files.texts().filter(|it| Language::of(it.0).is_some());
    pattern!(r"warn|(?i:deprecat)").is_match(line_of(files, &warning.path, warning.line))
        || sources.any(|(_, code)| {
            pattern!(r"warn\(|deprecated").is_match(code)
                && phrases.iter().any(|it| code.contains(it))
                || declared.as_ref().is_some_and(|it| it.is_match(code))
        })
}

/// Names of the standard library that the change brings in, unguarded, and the least Python lacks.
pub(super) fn too_new_for_python(lines: &LineChanges) -> Vec<String> {
    let names = |files: &TextSnapshot, path: &str| {
        let Some(file) = ParsedFile::new(path, files.text(path)) else { return BTreeSet::new() };
        BTreeSet::from_iter(file.nodes().flat_map(|node| match node.kind() {
            "attribute" => vec![file.text_of(node).to_owned()],
            _ => imports_of(&file, node),
        }))
    };
    let (support, mut failures) = (PythonSupport::of(&lines.before), Vec::new());
    for path in lines.paths().filter(|path| path.ends_with(".py")) {
        let is_guarded =
            !lines.added(path, pattern!(r"version_info|ImportError|hasattr\(")).is_empty();
        let Some(least) = support.least(path).filter(|_| !is_guarded) else { continue };
        for name in names(&lines.after, path).difference(&names(&lines.before, path)) {
            if let Some(since) = stdlib::added_in(name).filter(|since| *since > least) {
                let (path, name) = (code_span(path), code_span(name));
                failures.push(format!("{path} uses {name}, which is new in Python {since}, and the project supports {least}"));
            }
        }
    }
    failures
}

/// Clippy knows which Rust has each item of the standard library, and reads `rust-version`.
async fn too_new_for_rust(
    checker: &mut Checker<'_>,
    change: &ChangeToVerify<'_>,
    lines: &LineChanges,
) -> Result<Vec<String>> {
    let check = base_checks(checker).into_iter().find(|it| it.runs("cargo"));
    let Some(check) = check.filter(|_| lines.paths().any(|it| it.ends_with(".rs"))) else {
        return Ok(Vec::new());
    };
    let Some(bench) = CheckBench::open(checker, change.head, &check).await? else {
        return Ok(Vec::new());
    };
    let clippy = "cargo clippy --workspace --message-format short -- --cap-lints warn -W clippy::incompatible_msrv";
    let output = bench.run(clippy, "^.*current MSRV.*").await?.output;
    let new = output.lines().filter(|report| {
        let Some(found) = pattern!(r"^([^:]+):(\d+):").captures(report) else { return false };
        let (path, line) = (check.resolve(&found[1]), found[2].parse().unwrap_or(0));
        !lines.before.text(&path).contains(line_of(&lines.after, &path, line))
    });
    Ok(new
        .map(|report| format!("The replacement is too new: {}", code_span(&one_line(report, 300))))
        .collect())
}
