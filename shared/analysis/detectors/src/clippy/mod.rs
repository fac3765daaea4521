//! Clippy's lints and the compiler's own, as the project's checks run them.

mod conditional;
mod manifest;
mod report;

use std::collections::BTreeSet;
use std::path::Path;

use async_trait::async_trait;
use hedgerow_plan::LinterCall;
use hedgerow_project::Project;
use hedgerow_sandbox::CommandSpec;

use crate::edits::{self, ByteEdit};
use crate::hook_patterns::HookPatterns;
use crate::linter::{Lint, LintedFile, Linter, by_file, write};
use crate::{Result, Severity};

/// For a project whose checks do not run clippy.
const EVERYTHING: [&str; 2] = ["--workspace", "--all-targets"];
const REPORTING: [&str; 3] = ["--keep-going", "--message-format=json", "--"];
/// A denied lint would stop the build, and hide every crate after it.
const CAP: &str = "--cap-lints=warn";
/// A check's options that change files, or that the scan sets itself.
const DROPPED_FLAGS: [&str; 6] =
    ["--fix", "--allow-dirty", "--allow-staged", "--allow-no-vcs", "--broken-code", "--keep-going"];
const DROPPED_WITH_VALUE: [&str; 3] = ["--message-format", "--color", "--cap-lints"];
/// These groups mark code that may not do what was meant, so their fixes can change what it does.
const BEHAVIOUR_GROUPS: [&str; 2] = ["clippy::correctness", "clippy::suspicious"];

pub(super) struct Clippy;

#[async_trait]
impl Linter for Clippy {
    const NAME: &'static str = "clippy";
    const INSTALL: &'static str =
        "install Rust from https://rustup.rs, then run `rustup component add clippy`";
    type Fix = Vec<ByteEdit>;

    fn reads(path: &Path) -> bool {
        path.ends_with("Cargo.toml")
    }

    async fn scan(&self, project: &Project) -> Result<Vec<LintedFile<Self::Fix>>> {
        let (root, calls) = (project.dir(), project.linter_calls(Self::NAME));
        let table = LintTable::of(project).await;
        let mut lints = Vec::new();
        for call in &calls {
            let patterns = HookPatterns::of(call).map_err(Self::failed)?;
            let mut found = run(project, project.linter(call), &call.args, &table).await?;
            found.retain(|lint| lint.file.strip_prefix(root).is_ok_and(|it| patterns.includes(it)));
            lints.append(&mut found);
        }
        if calls.is_empty() && root.join("Cargo.toml").exists() {
            let clippy = project.program("cargo").arg("clippy");
            lints = run(project, clippy, &EVERYTHING.map(str::to_owned), &table).await?;
            for lint in lints.iter_mut().filter(|lint| table.about_behaviour.contains(&lint.rule)) {
                lint.fix = None;
            }
        }

        let mut sources = by_file(project, lints)?;
        let saw_tests = calls.iter().all(|call| compiles_tests(call));
        for source in &mut sources {
            conditional::filter_lints(source, saw_tests);
            if manifest::clippy_assumes_too_new_a_rust(root, &root.join(&source.path)) {
                let is_style = |lint: &Lint<_>| lint.severity == Severity::Warning;
                source.lints.retain(|lint| !(is_style(lint) && lint.rule.starts_with("clippy::")));
            }
        }
        Ok(sources)
    }

    async fn apply(&self, project: &Project, file: &LintedFile<Self::Fix>) -> Result<()> {
        let fixes = file.lints.iter().filter_map(|lint| lint.fix.as_ref());
        write(project, &file.path, &edits::apply(&file.bytes, fixes))
    }

    fn formatter(&self, project: &Project, path: &str) -> CommandSpec {
        let file = project.dir().join(path);
        let edition = manifest::package_key(project.dir(), &file, "edition");
        // On standard input, rustfmt leaves child modules alone and takes settings from its folder.
        let rustfmt = project.program("rustfmt").dir(file.parent().unwrap_or(project.dir()));
        rustfmt.args(["--edition", edition.as_deref().unwrap_or("2015")])
    }
}

/// `args` has cargo's options, and after any `--`, the compiler's.
async fn run(
    project: &Project,
    clippy: CommandSpec,
    args: &[String],
    table: &LintTable,
) -> Result<Vec<Lint<Vec<ByteEdit>>>> {
    let mut halves = args.splitn(2, |arg| arg == "--").map(kept);
    let (for_cargo, for_compiler) = (halves.next(), halves.next());
    let clippy = clippy.args(for_cargo.unwrap_or_default()).args(REPORTING);
    let clippy = clippy.args(for_compiler.unwrap_or_default()).arg(CAP);
    let diagnostics = report::diagnostics(&Clippy::run(project, clippy).await?)?;
    Ok(diagnostics.iter().filter_map(|it| it.lint(project.dir(), &table.denied)).collect())
}

fn kept(args: &[String]) -> Vec<&str> {
    let (mut args, mut kept) = (args.iter().map(String::as_str), Vec::new());
    while let Some(arg) = args.next() {
        let name = arg.split('=').next().unwrap_or(arg);
        if DROPPED_WITH_VALUE.contains(&arg) {
            args.next();
        } else if !DROPPED_WITH_VALUE.contains(&name) && !DROPPED_FLAGS.contains(&arg) {
            kept.push(arg);
        }
    }
    kept
}

fn compiles_tests(call: &LinterCall) -> bool {
    call.args.iter().any(|arg| arg == "--all-targets" || arg == "--tests")
}

/// The lint levels and groups from `clippy-driver -Whelp`.
#[derive(Default)]
struct LintTable {
    /// Lints that are denied by default, as probable bugs. `--cap-lints` hides this in the report.
    denied: BTreeSet<String>,
    about_behaviour: BTreeSet<String>,
}

impl LintTable {
    async fn of(project: &Project) -> Self {
        let help = Clippy::run(project, project.program("clippy-driver").arg("-Whelp")).await;
        let help = help.map(|output| output.stdout).unwrap_or_default();
        let mut table = Self::default();
        for row in String::from_utf8_lossy(&help).replace('-', "_").replace(',', " ").lines() {
            match Vec::from_iter(row.split_whitespace()).as_slice() {
                [name, "deny", ..] => table.denied.extend([(*name).to_owned()]),
                [group, lints @ ..] if BEHAVIOUR_GROUPS.contains(group) => {
                    table.about_behaviour.extend(lints.iter().map(|lint| (*lint).to_owned()));
                }
                _ => {}
            }
        }
        table
    }
}
