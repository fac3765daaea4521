//! Runs hooks as a commit pins them. The build plan is the default branch's, so its own checks
//! would still run the old versions.

use hedgerow_context::{Checker, Result, record_hosts};
use hedgerow_domain::CommitId;
use hedgerow_formats::{one_line, pattern};
use hedgerow_plan::{BuildUnit, Check, CheckKind, Installer, ROOT, ShellStep, ToolSpec};
use hedgerow_project::ProjectError;

use super::{HOOKS_FILE, HookConfig, quote};

const CONFIG: &str = "--config \"$HEDGEROW_ENV/hooks.json\"";

/// How a run of some hooks ended. Secrets in its text are masked.
#[derive(PartialEq)]
pub(in crate::upgrades) enum HookRun {
    Passed,
    /// Why, as a clause.
    NotRun(String),
    /// What they printed, from the first failure on.
    Failed(String),
}

impl HookRun {
    /// Why they did not pass, as a clause.
    pub(in crate::upgrades) fn failure(&self) -> Option<String> {
        let why = match self {
            Self::Passed => return None,
            Self::NotRun(why) => why.clone(),
            Self::Failed(output) => {
                format!("its hooks fail: {}", pattern!(r"\.{4,}").replace_all(output, " "))
            }
        };
        Some(one_line(&why, 300).trim_end_matches('.').to_owned())
    }
}

/// Runs the hooks of these repositories on every file of `commit`.
pub(in crate::upgrades) async fn run_hooks(
    checker: &mut Checker<'_>,
    commit: &CommitId,
    urls: &[&str],
) -> Result<HookRun> {
    let context = checker.slot.context;
    let text = context.with_files(commit, |files| files.read(HOOKS_FILE)).await?;
    let config = HookConfig::parse(&text.unwrap_or_default()).only(urls).to_string();
    let packages = vec!["pre-commit".to_owned()];
    let tool = ToolSpec {
        installer: Installer::Pip,
        packages,
        unless_on_path: Some("pre-commit".to_owned()),
    };
    let env = [("PRE_COMMIT_HOME", "$HEDGEROW_ENV/hooks"), ("SKIP", "no-commit-to-branch")];
    let unit = BuildUnit {
        name: "pre-commit's new pins".to_owned(),
        dir: ROOT.to_owned(),
        tools: vec![tool],
        env: env.map(|(name, value)| (name.to_owned(), value.to_owned())).into(),
        ..BuildUnit::default()
    };
    let step =
        |command: String| ShellStep { command, dir: ROOT.to_owned(), ..ShellStep::default() };
    let install = step(format!(
        "mkdir -p \"$HEDGEROW_ENV\" && printf %s {} > \"$HEDGEROW_ENV/hooks.json\" && \
         pre-commit install-hooks {CONFIG}",
        quote(&config)
    ));
    checker.slot.progress.set_activity("running pre-commit's hooks at their new versions");
    let project = checker.slot.prepare_tools(commit).await?;
    let installed = project.run_package_manager(&unit, &install).await;
    record_hosts(project.egress(), checker.slot.progress).await?;
    let redactor = context.repository_redactor().await?;
    if let Err(ProjectError::Command(failure)) = &installed {
        let cause = failure.remarks.first().map(String::as_str).or(failure.likely_error_line());
        let cause = redactor.mask(cause.unwrap_or(&failure.exit));
        return Ok(HookRun::NotRun(format!("its hooks cannot be installed here: {cause}")));
    }
    installed?;
    let run =
        step(format!("pre-commit run --all-files --hook-stage manual --color never {CONFIG}"));
    let result = project
        .check(&unit, &Check { step: run, kind: CheckKind::Lint, ..Check::default() })
        .await?;
    let output = redactor.mask(&result.output);
    Ok(match result.passed {
        true if output.lines().any(|line| line.ends_with(".Passed")) => HookRun::Passed,
        true => HookRun::NotRun("its hooks have no file to check".to_owned()),
        false => {
            let first = pattern!(r"(?m)^.*\.Failed$").find(&output).map_or(0, |it| it.start());
            HookRun::Failed(output[first..].to_owned())
        }
    })
}
