//! Asks mypy which `type: ignore` comments it needs, for each Python and platform on which CI runs it.

use std::collections::BTreeSet;

use hedgerow_context::{Checker, Result};
use hedgerow_formats::pattern;
use hedgerow_plan::CheckKind;

use super::{SuppressionSet, does_not_run};
use crate::workarounds::check_runs::{
    BaseCheck, CheckBench, cannot_run_python, is_left_out, passing_checks,
};
use crate::workarounds::kind::Workaround;
use crate::workarounds::snapshot::{ParsedFile, TextSnapshot, ancestors, parts};
use crate::workarounds::tooling::{CiJobs, uses_tool};

/// These obey the comments too, and may need others than mypy does.
const OTHER_READERS: [&str; 7] =
    ["pyright", "basedpyright", "ty", "pyrefly", "pytype", "pyre-check", "zuban"];
/// In the order in which mypy looks for them.
const SETTINGS_FILES: [&str; 4] = ["mypy.ini", ".mypy.ini", "pyproject.toml", "setup.cfg"];
const WANTED: &str = r#"^[^ ]+:[0-9:]+ error: [Uu]nused .type: ignore. comment|is not supported|\(checked [0-9]+|^Success"#;

pub(super) async fn judge(
    checker: &mut Checker<'_>,
    files: &TextSnapshot,
    all: &mut SuppressionSet<'_>,
) -> Result<()> {
    let mut checks = passing_checks(checker);
    checks.retain(|it| it.runs("mypy") || it.check.kinds().any(|kind| kind == CheckKind::Types));
    let has_hook = files.text(".pre-commit-config.yaml").contains("id: mypy");
    let misses_hook = has_hook
        && !checks
            .iter()
            .any(|it| it.check.step.source.contains("pre-commit") || it.runs("pre-commit"));
    if let Some(tool) = OTHER_READERS.into_iter().find(|tool| uses_tool(files, tool)) {
        all.keep_all(&format!("{tool} reads it too, and may need it"));
    } else if checks.is_empty()
        || misses_hook
        || is_left_out(checker, "mypy")
        || cannot_run_python(checker, CheckKind::Types)
    {
        all.keep_all(&does_not_run("mypy"));
    }
    let sources = Vec::from_iter(checks.iter().map(|it| it.check.step.source.as_str()));
    let (jobs, base) = (CiJobs::all(files).running("mypy", &sources), checker.base.clone());
    let mut tried = BTreeSet::new();
    for check in &checks {
        let settings = MypySettings::of(files, check);
        if settings.has(r"warn_unused_ignores\s*[=:]\s*(?i:false|no|0|off)") {
            all.keep_all("the project has told mypy not to report unused ones");
        } else if settings.has(r"strict\s*[=:]\s*(?i:true)|warn_unused_ignores") {
            // The check passes, so it needs them all.
            all.keep_unless(|_| false);
        } else if !settings.has(r"check_untyped_defs\s*[=:]\s*(?i:true)") {
            all.keep_unless(|it| !is_in_untyped_function(files, it));
        }
        if all.are_all_kept() {
            break;
        }
        let Some(bench) = CheckBench::open(checker, &base, check).await? else {
            all.keep_all(&does_not_run("mypy"));
            break;
        };
        for variant in settings.variants(&jobs) {
            if all.are_all_kept() {
                break;
            }
            bench.write(&settings.path, &settings.with(&variant)).await?;
            let output = bench.run(&check.check.step.command, WANTED).await?.output;
            let reports = output.lines().filter_map(|it| pattern!(r"^([^:]+):(\d+):").captures(it));
            let unused = BTreeSet::from_iter(
                reports.map(|it| format!("{}:{}", check.resolve(&it[1]), &it[2])),
            );
            all.keep_unless(|it| {
                unused.contains(&it.place()) && !output.contains("is not supported")
            });
            tried.extend(variant.into_iter().map(|it| it.1));
        }
    }
    all.show_rest_dead(&match Vec::from_iter(tried).join(", ").as_str() {
        "" => {
            "The project's mypy checks these lines, and reports the comments as unused".to_owned()
        }
        tried => format!(
            "The project's mypy reports these as unused, for each of CI's targets ({tried})"
        ),
    });
    Ok(())
}

/// mypy's settings file. Editing it reaches mypy through tox, pre-commit or any other runner.
struct MypySettings {
    path: String,
    text: String,
}

impl MypySettings {
    fn of(files: &TextSnapshot, check: &BaseCheck) -> Self {
        let paths = SETTINGS_FILES.map(|name| check.resolve(name));
        let has_settings =
            |path: &&String| pattern!(r"(?m)^\[+(tool\.)?mypy").is_match(files.text(path));
        let path = paths.iter().find(has_settings).unwrap_or(&paths[0]);
        Self { path: path.clone(), text: files.text(path).to_owned() }
    }

    fn has(&self, setting: &str) -> bool {
        pattern(&format!(r"(?m)^\s*({setting})")).is_match(&self.text)
    }

    /// The settings to add for each run. What the project fixes itself does not vary in CI.
    fn variants(&self, jobs: &CiJobs) -> Vec<Vec<(&'static str, String)>> {
        let versions = jobs.pythons().into_iter().filter(|_| !self.has("python_version"));
        let mut variants = Vec::from_iter(
            versions.map(|it| vec![("python_version", format!("{}.{}", it.0, it.1))]),
        );
        if variants.is_empty() {
            variants.push(Vec::new());
        }
        let least = variants[0].clone();
        let platforms = jobs.other_platforms().into_iter().filter(|_| !self.has("platform"));
        variants.extend(
            platforms.map(|it| [least.clone(), vec![("platform", it.to_owned())]].concat()),
        );
        variants
    }

    fn with(&self, variant: &[(&str, String)]) -> String {
        let (header, quote) =
            if self.path.ends_with(".toml") { ("[tool.mypy]", "\"") } else { ("[mypy]", "") };
        let lines = variant.iter().map(|(key, value)| format!("{key} = {quote}{value}{quote}\n"));
        let added = format!("{header}\nwarn_unused_ignores = true\n{}", String::from_iter(lines));
        let (text, line) = (format!("\n{}\n", self.text), format!("\n{header}\n"));
        match text.contains(&line) {
            true => text.replacen(&line, &format!("\n{added}"), 1),
            false => text + &added,
        }
    }
}

/// mypy reports nothing in these, unless it is told to.
fn is_in_untyped_function(files: &TextSnapshot, comment: &Workaround) -> bool {
    let Some(file) = ParsedFile::new(&comment.path, files.text(&comment.path)) else { return true };
    let mut nodes = file.nodes();
    let node = nodes
        .find(|it| it.kind() == "comment" && it.start_position().row + 1 == comment.line as usize);
    node.into_iter().flat_map(ancestors).filter(|it| it.kind() == "function_definition").any(
        |function| {
            let parameters =
                function.child_by_field_name("parameters").map(parts).unwrap_or_default();
            file.field(function, "return_type").is_empty()
                && !parameters.iter().any(|it| it.kind().starts_with("typed"))
        },
    )
}
