//! One way in which the project runs ruff: its program, its options and the files that it covers.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use hedgerow_formats::in_list;
use hedgerow_plan::LinterCall;
use hedgerow_project::Project;
use hedgerow_sandbox::{CommandExit, CommandOutput, CommandSpec};

use super::Ruff;
use super::report::RuffDiagnostic;
use crate::Result;
use crate::files::normalized;
use crate::hook_patterns::HookPatterns;
use crate::linter::Linter;

/// The options with a value that decide what is reported.
const KEPT_WITH_VALUE: &str = "--select --ignore --extend-select --extend-ignore --config \
    --per-file-ignores --extend-per-file-ignores --fixable --unfixable --extend-fixable \
    --extend-unfixable --exclude --extend-exclude --target-version --extension --line-length \
    --dummy-variable-rgx";
const DROPPED_WITH_VALUE: &str =
    "--output-format --format --output-file -o --cache-dir --stdin-filename --color";
/// Other flags change files or the report's format, or re-enable what the project suppressed.
const KEPT_FLAGS: &str = "--preview --no-preview --isolated";
const TARGET_VERSION: &str = "--target-version";
/// A project's settings can turn fixing on.
const CHECK: &str = "check --no-cache --exit-zero --no-fix --no-fix-only --force-exclude";
const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// The default is for a project whose checks do not run ruff.
#[derive(Default)]
pub(super) struct RuffInvocation {
    check: Option<LinterCall>,
    options: Vec<(String, Option<String>)>,
    paths: Vec<String>,
    patterns: HookPatterns,
}

impl RuffInvocation {
    pub(super) fn all(project: &Project) -> Result<Vec<Self>> {
        let checks = project.linter_calls(Ruff::NAME);
        if checks.is_empty() {
            return Ok(vec![Self::default()]);
        }
        checks.into_iter().map(Self::new).collect()
    }

    fn new(check: &LinterCall) -> Result<Self> {
        let patterns = HookPatterns::of(check).map_err(Ruff::failed)?;
        let mut call = Self { check: Some(check.clone()), patterns, ..Self::default() };
        let mut args = check.args.iter().map(String::as_str);
        while let Some(arg) = args.next() {
            let (name, joined) = arg.split_once('=').map_or((arg, None), |(a, b)| (a, Some(b)));
            if arg == "--" {
                call.paths.extend(args.by_ref().map(str::to_owned));
            } else if !arg.starts_with('-') {
                call.paths.push(arg.to_owned());
            } else if in_list(KEPT_WITH_VALUE, name) {
                let value = joined.or_else(|| args.next()).unwrap_or_default();
                call.options.push((name.to_owned(), Some(value.to_owned())));
            } else if in_list(DROPPED_WITH_VALUE, arg) {
                args.next();
            } else if in_list(KEPT_FLAGS, arg) {
                call.options.push((arg.to_owned(), None));
            }
        }
        Ok(call)
    }

    /// Adds a rule to those that the project chose.
    pub(super) fn selecting(mut self, rule: &str) -> Self {
        self.options.push(("--extend-select".to_owned(), Some(rule.to_owned())));
        self
    }

    pub(super) fn is_from_check(&self) -> bool {
        self.check.is_some()
    }

    pub(super) fn dir(&self, root: &Path) -> PathBuf {
        normalized(&root.join(self.check.as_ref().map_or("", |check| &check.dir)))
    }

    pub(super) fn has(&self, option: &str) -> bool {
        self.options.iter().any(|(name, _)| name == option)
    }

    pub(super) fn values(&self, option: &str) -> impl Iterator<Item = &str> {
        let named = self.options.iter().filter(move |(name, _)| name == option);
        named.filter_map(|(_, value)| value.as_deref())
    }

    /// Whether the call's paths and patterns include a file. Ruff applies its own exclusions.
    pub(super) fn covers(&self, root: &Path, file: &Path) -> bool {
        let dir = self.dir(root);
        let is_under = |path: &String| {
            let path = normalized(&dir.join(path));
            let matches = || {
                let pattern = path.strip_prefix(root).ok()?.to_str()?;
                let glob = GlobBuilder::new(pattern).literal_separator(true).build().ok()?;
                let glob = glob.compile_matcher();
                Some(file.strip_prefix(root).ok()?.ancestors().any(|it| glob.is_match(it)))
            };
            file.starts_with(&path)
                || path.to_string_lossy().contains(WILDCARDS) && matches() == Some(true)
        };
        let is_named =
            self.paths.iter().any(is_under) || self.paths.is_empty() && file.starts_with(&dir);
        is_named && file.strip_prefix(root).is_ok_and(|path| self.patterns.includes(path))
    }

    pub(super) async fn check(&self, project: &Project) -> Result<Vec<RuffDiagnostic>> {
        self.reports(project, &self.run(project, None).await?)
    }

    /// The diagnostics for one Python version. `None` if this ruff does not know that version.
    pub(super) async fn check_for(
        &self,
        project: &Project,
        target: &str,
    ) -> Result<Option<Vec<RuffDiagnostic>>> {
        let output = self.run(project, Some(target)).await?;
        if !output.success() && output.text().contains(&format!("invalid value '{target}'")) {
            return Ok(None);
        }
        self.reports(project, &output).map(Some)
    }

    /// Ruff's version, such as `0.6.9`.
    pub(super) async fn version(&self, project: &Project) -> Result<String> {
        let output = Ruff::run(project, self.program(project).arg("--version")).await?;
        let text = String::from_utf8_lossy(&output.stdout);
        Ok(text.split_whitespace().nth(1).unwrap_or_default().to_owned())
    }

    pub(super) fn formatter(&self, project: &Project, file: &Path) -> CommandSpec {
        let settings = self.arguments(|name| name == "--config" || name == "--isolated");
        let ruff = self.program(project).args(["format", "--no-cache", "--force-exclude"]);
        ruff.args(settings).arg("--stdin-filename").arg(file).arg("-")
    }

    fn program(&self, project: &Project) -> CommandSpec {
        self.check.as_ref().map_or_else(|| project.program("ruff"), |check| project.linter(check))
    }

    fn arguments(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let wanted = self.options.iter().filter(|(name, _)| is_wanted(name));
        let joined = wanted.map(|(name, value)| match value {
            Some(value) => format!("{name}={value}"),
            None => name.clone(),
        });
        joined.collect()
    }

    async fn run(&self, project: &Project, target: Option<&str>) -> Result<CommandOutput> {
        let mut options = self.arguments(|name| target.is_none() || name != TARGET_VERSION);
        options.extend(target.map(|target| format!("{TARGET_VERSION}={target}")));
        // No shell expands wildcards here, so ruff gets the parent folder and `covers` filters.
        let above_wildcards = |path: &String| {
            let names = Path::new(path).iter();
            let plain = names.take_while(|name| !name.to_string_lossy().contains(WILDCARDS));
            Path::new(".").join(PathBuf::from_iter(plain))
        };
        let paths: Vec<_> = self.paths.iter().map(above_wildcards).collect();
        let command = |format: &str| {
            let ruff = self.program(project).args(CHECK.split(' ')).arg(format);
            ruff.args(&options).args(&paths).args(paths.is_empty().then_some("."))
        };
        let output = Ruff::run(project, command("--output-format=json")).await?;
        // The option had another name before ruff 0.0.291.
        if !output.success() && output.text().contains("unexpected argument '--output-format'") {
            return Ruff::run(project, command("--format=json")).await;
        }
        Ok(output)
    }

    fn reports(&self, project: &Project, output: &CommandOutput) -> Result<Vec<RuffDiagnostic>> {
        match &output.exit {
            CommandExit::Code(0) => {}
            // The shell, or a version manager's shim, found no ruff.
            CommandExit::Code(127) => return Err(Ruff::missing()),
            exit => {
                return Err(Ruff::failed(format!(
                    "it gave no report ({exit}).\n{}",
                    output.text()
                )));
            }
        }
        let mut reports: Vec<RuffDiagnostic> = serde_json::from_slice(&output.stdout)
            .map_err(|error| Ruff::failed(format!("its report cannot be read: {error}")))?;
        let dir = self.dir(project.dir());
        reports.retain_mut(|report| {
            report.filename = normalized(&dir.join(&report.filename));
            report.is_about_code() && self.covers(project.dir(), &report.filename)
        });
        Ok(reports)
    }
}
