//! `bench`: gives the benchmarks this program's workers and output.

use std::process::ExitCode;

use anyhow::anyhow;
use hedgerow_auditor::plan_audit;
use hedgerow_benchmarks::{AuditCounts, BenchHost, BenchOutcome, BenchSubcommand, BenchUsageError};
use hedgerow_context::RepoContext;
use hedgerow_runtime::EventLog;
use hedgerow_settings::Environment;

use crate::args::GlobalOptions;
use crate::error::{INTERRUPTED, Result};
use crate::{context, logging, output, workers};

pub async fn bench(command: BenchSubcommand, options: &GlobalOptions) -> Result<ExitCode> {
    let host = BenchHost {
        flags: options.flags(),
        json: options.json,
        print: output::write_line,
        notify: logging::notify,
        hide_secrets: logging::hide_secrets,
        stop_signal: || Ok(Box::pin(workers::stop_signal()?)),
        open_log: |environment| Box::pin(open_log(environment)),
        handler: workers::handler,
        audit: |context| Box::pin(audit(context)),
    };
    Ok(match hedgerow_benchmarks::run(command, &host).await? {
        BenchOutcome::Finished => ExitCode::SUCCESS,
        BenchOutcome::Interrupted => ExitCode::from(INTERRUPTED),
    })
}

/// Converts the error so that it keeps its exit status on the way back.
async fn open_log(environment: &Environment) -> anyhow::Result<EventLog> {
    context::open_log(environment).await.map_err(|error| match error.is_usage() {
        true => BenchUsageError(error.to_string()).into(),
        false => anyhow!("{error}"),
    })
}

async fn audit(context: &RepoContext) -> anyhow::Result<AuditCounts> {
    let plan = plan_audit(context, &context.repo, &|_| ()).await?;
    let (parsed, skipped, findings) = (plan.parsed, plan.skipped.len(), plan.outcome.findings);
    Ok(AuditCounts { sources: plan.sources, parsed, skipped, findings })
}
