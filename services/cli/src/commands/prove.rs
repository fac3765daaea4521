//! `prove`: the evidence for anyone's change, with no task, model or event log.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use hedgerow_context::{ProgressSink, RepoContext, WorkerContext};
use hedgerow_domain::Grade;
use hedgerow_forge::{RepoAddress, WebUrls};
use hedgerow_formats::{one_line, strip_control};
use hedgerow_git::{ChangeSpec, CiCheckout, NamedChange};
use hedgerow_project::is_build_product;
use hedgerow_prove::{ChangeOwner, EvidenceRequest, GatheredEvidence, gather};
use hedgerow_settings::{Environment, REPO_FILE};
use hedgerow_store::{Store, StoreLocation};
use hedgerow_views::{evidence_markdown, evidence_text};

use crate::args::{EvidenceFormat, GlobalOptions, ProveArgs};
use crate::context::worker_context;
use crate::error::{CommandError, INTERRUPTED, Result};
use crate::logging::{notify, redact, warn};
use crate::output::write_line;
use crate::{data_folder, workers};

/// Exit status 1 means only that the change failed, so every error gets the status of wrong usage.
pub async fn prove(arguments: ProveArgs, options: &GlobalOptions) -> Result<ExitCode> {
    let run = async {
        let worker_context = Arc::new(worker_context(Environment::from_process()?, options)?);
        let Some(gathered) = gather_until_stopped(&worker_context, &arguments).await? else {
            return Ok(ExitCode::from(INTERRUPTED));
        };
        // A reader that stops early must not turn a failure into a success.
        match write_line(redact(&render(&gathered, arguments.format, options.json)?)) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ if gathered.evidence.grade == Grade::Failed => Ok(ExitCode::FAILURE),
            _ => Ok(ExitCode::SUCCESS),
        }
    };
    run.await.map_err(|error: CommandError| CommandError::usage(error))
}

/// `None` if a signal came first. Dropping the work ends its commands.
async fn gather_until_stopped(
    worker_context: &Arc<WorkerContext>,
    arguments: &ProveArgs,
) -> Result<Option<GatheredEvidence>> {
    let (environment, stopped) = (&worker_context.environment, workers::stop_signal()?);
    let address = RepoAddress::parse(&arguments.repo, &WebUrls::of(environment))?;
    data_folder::prepare(&environment.home, false)?;
    // A repository's context needs a store. This one stays empty, and the user's is never opened.
    let scratch = tempfile::Builder::new().prefix("hedgerow-prove-").tempdir()?;
    let location = StoreLocation::Sqlite(scratch.path().join(data_folder::DATABASE));
    let store = Store::open(&location, environment.redactor()).await?;
    let work = async {
        let root = address.local_path().unwrap_or(Path::new("/"));
        let home = environment.home.canonicalize().unwrap_or(environment.home.clone());
        let keep_new = |path: &Path| {
            let file = root.join(path);
            !is_build_product(path) && !is_own_output(&file) && !is_data(&file, &home, root)
        };
        let spec = ChangeSpec {
            base: arguments.base.as_deref(),
            head: arguments.head.as_deref(),
            ci: CiCheckout::from_variables(|name| std::env::var(name).ok()),
            keep_new: &keep_new,
        };
        let (context, change) = worker_context.open_change(&address, &store, &spec).await?;
        gather_for(&context, &change, &arguments.allow).await
    };
    let outcome = tokio::select! {
        gathered = work => gathered.map(Some),
        () = stopped => Ok(None),
    };
    store.close().await;
    outcome
}

async fn gather_for(
    context: &RepoContext,
    change: &NamedChange,
    allowed: &[String],
) -> Result<GatheredEvidence> {
    let NamedChange { base_name, merge_base, head, .. } = change;
    let work = match change.is_uncommitted {
        true => "this checkout and its uncommitted work".to_owned(),
        false => head.short().to_string(),
    };
    notify(format!("Comparing {work} with {} at {}", one_line(base_name, 100), merge_base.short()));
    let mirror = &context.mirror;
    let (before, after) = (mirror.tree_of(merge_base).await?, mirror.tree_of(head).await?);
    if mirror.changed_paths(&before, &after).await?.iter().any(|it| it == Path::new(REPO_FILE)) {
        warn(format!("the change edits {REPO_FILE}, but the settings come from the base"));
    }

    let on_base = |activity: String| notify(format!("  base: {}", one_line(&activity, 200)));
    let on_change = |activity: String| notify(format!("  {}", one_line(&activity, 200)));
    let mut checker = context.checker_of(change, ProgressSink::Callback(&on_base)).await?;
    checker.slot.progress = ProgressSink::Callback(&on_change);
    let request = EvidenceRequest { head, owner: ChangeOwner::Branch { allowed }, checks: None };
    let gathered = gather(&mut checker, request).await?;
    let unfetched = checker.slot.unfetched(head).await?;
    unfetched.iter().for_each(|sentence| warn(one_line(sentence, 400)));

    // The change may repair setup. If it does not, the failure says nothing about the change.
    let (plan, facts) = (&checker.slot.plan, &gathered.evidence.facts);
    let broken = (0..plan.units.len()).find_map(|unit| checker.baseline.blocking_setup(plan, unit));
    let is_only_setup = facts.tests.passed == 0 && facts.gates.refused.is_empty();
    match broken.filter(|_| is_only_setup && !facts.checks.failed.is_empty()) {
        None => Ok(gathered),
        Some(failure) => {
            let cause = context.repository_redactor().await?.mask(&failure.summary()).into_owned();
            Err(CommandError::failure(format!("setup fails without the change too: {cause}"))
                .hint("`hedgerow doctor` shows its output. `setup` in hedgerow.toml replaces it"))
        }
    }
}

/// Whether the shell made this file for the output, as in `hedgerow prove > evidence.md`.
fn is_own_output(file: &Path) -> bool {
    let Ok(found) = file.symlink_metadata() else { return false };
    [io::stdout().as_fd(), io::stderr().as_fd()].iter().any(|stream| {
        let open = stream.try_clone_to_owned().and_then(|it| std::fs::File::from(it).metadata());
        open.is_ok_and(|open| (open.dev(), open.ino()) == (found.dev(), found.ino()))
    })
}

/// Whether the file is in a data folder inside the checkout, where some CI caches need it to be.
fn is_data(file: &Path, home: &Path, root: &Path) -> bool {
    file.starts_with(home) && !root.starts_with(home)
}

fn render(gathered: &GatheredEvidence, format: EvidenceFormat, json: bool) -> Result<String> {
    let GatheredEvidence { evidence, feedback, .. } = gathered;
    let feedback = strip_control(feedback.trim());
    if json {
        if !feedback.is_empty() {
            notify(feedback);
        }
        return Ok(serde_json::to_string_pretty(evidence)?);
    }
    let summary = match format {
        EvidenceFormat::Text => evidence_text(evidence),
        // A summary is read apart from the progress, which names the commits.
        EvidenceFormat::Markdown => {
            let (commit, base) = (evidence.facts.commit.short(), evidence.facts.base.short());
            format!("{}\n\nCommit `{commit}`, compared with `{base}`.", evidence_markdown(evidence))
        }
    };
    Ok(format!("{}\n\n{feedback}", summary.trim_end()).trim_end().to_owned())
}
