//! `checks`: the build plan, with where each part came from. It runs nothing.

use console::style;
use hedgerow_domain::{InferredPlan, RepoId};
use hedgerow_formats::{one_line, strip_control};
use hedgerow_plan::{BuildPlan, BuildUnit, ROOT, SetupMode, ShellStep, SkippedStep};
use hedgerow_settings::REPO_FILE;

use crate::context::CliContext;
use crate::error::Result;
use crate::output::{print, print_json, toml_list};

const MAX_COMMAND_CHARS: usize = 400;

pub async fn checks(app: &CliContext, repo: &RepoId) -> Result<()> {
    let planned = app.worker_context.open(repo, app.store()).await?.plan().await?;
    if app.json {
        return print_json(&planned.plan);
    }
    let suggestion = planned.inferred.as_ref().and_then(suggest_settings);
    print(describe(&planned.plan).into_iter().chain(suggestion).collect::<Vec<_>>().join("\n\n"))
}

/// Suggests the settings that would keep a plan that a model inferred.
pub fn suggest_settings(inferred: &InferredPlan) -> Option<String> {
    (!inferred.checks.is_empty()).then(|| {
        format!(
            "A model inferred how to run the tests. To keep that, commit this as {REPO_FILE}:\n\
             setup = {}\nchecks = {}",
            toml_list(&inferred.setup),
            toml_list(&inferred.checks)
        )
    })
}

/// The plan as paragraphs of text.
fn describe(plan: &BuildPlan) -> Vec<String> {
    let mut parts: Vec<_> = plan.units.iter().map(describe_unit).collect();
    if plan.checks().next().is_none() {
        parts.push(format!("No checks were detected. Name yours as `checks` in {REPO_FILE}."));
    }
    let formats = plan.format.iter().map(|line| row("format", line));
    let locks = plan.lock_files.iter().map(|lock| row("lock", &command_line(&lock.update, ROOT)));
    parts.extend(section("Run on a change before it is checked", formats.chain(locks)));
    let left_out = plan.left_out.iter().map(|SkippedStep { command, source, reason }| {
        format!("  {}\n{}", one_line(command, 120), annotation(&format!("{source}: {reason}")))
    });
    parts.extend(section("Left out", left_out));
    parts
}

fn describe_unit(unit: &BuildUnit) -> String {
    let folder = if unit.dir == ROOT { "the root".to_owned() } else { format!("{}/", unit.dir) };
    let mut lines =
        vec![style(strip_control(&format!("In {folder}: {}", unit.name))).bold().to_string()];
    if !unit.fallback_for.is_empty() {
        lines.push(row("only if", &format!("no test runs in {}", unit.fallback_for.join(", "))));
    }
    let python =
        unit.python.iter().map(|it| format!("python{}", it.version.as_deref().unwrap_or("3")));
    let needs: Vec<_> = python.chain(unit.requires.iter().cloned()).collect();
    let tools: Vec<_> = unit.tools.iter().map(|tool| tool.packages.join(" ")).collect();
    let env: Vec<_> = unit.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let lists = [("needs", needs), ("tools", tools), ("env", env)];
    lines.extend(lists.iter().filter(|it| !it.1.is_empty()).map(|it| row(it.0, &it.1.join(", "))));

    let setup = unit.setup.iter().map(|setup| match setup.mode {
        SetupMode::WarmUp => ("warm-up".to_owned(), &setup.step),
        _ => ("setup".to_owned(), &setup.step),
    });
    let checks = unit.checks.iter().map(|check| {
        (check.kinds().map(|kind| kind.to_string()).collect::<Vec<_>>().join("+"), &check.step)
    });
    let steps: Vec<_> = setup.chain(checks).collect();
    for (at, (label, step)) in steps.iter().enumerate() {
        lines.push(row(label, &command_line(step, &unit.dir)));
        if steps.get(at + 1).is_none_or(|(_, next)| next.source != step.source) {
            lines.push(annotation(&format!("from {}", step.source)));
        }
    }
    lines.join("\n")
}

/// A step's command, with its variables, and with its folder unless that is `dir`.
fn command_line(step: &ShellStep, dir: &str) -> String {
    let env: String = step.env.iter().map(|(name, value)| format!("{name}={value:?} ")).collect();
    let place = if step.dir == dir { String::new() } else { format!("   (in {}/)", step.dir) };
    format!("{env}{}{place}", step.command)
}

fn section(heading: &str, lines: impl Iterator<Item = String>) -> Option<String> {
    let lines: Vec<_> = lines.collect();
    (!lines.is_empty()).then(|| format!("{}\n{}", style(heading).bold(), lines.join("\n")))
}

fn row(label: &str, text: &str) -> String {
    format!("  {label:8} {}", one_line(text, MAX_COMMAND_CHARS))
}

fn annotation(text: &str) -> String {
    format!("{:11}{}", "", style(one_line(text, MAX_COMMAND_CHARS)).dim())
}
