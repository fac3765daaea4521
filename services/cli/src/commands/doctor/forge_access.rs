//! Tries what the work will need from the forge, and leaves nothing there.

use hedgerow_context::RepoContext;
use hedgerow_domain::plural;
use hedgerow_forge::{CiState, ForgeAccess, ForgeError, RepoAddress};
use hedgerow_settings::REPO_FILE;

use super::DiagnosisStatus::{self, Failed, Warning};
use super::{Diagnosed, DoctorReport, ok};
use crate::error::Result;

const FINISHED: [CiState; 2] = [CiState::Passed, CiState::Failed];

pub(super) async fn examine(report: &mut DoctorReport, context: &RepoContext) -> Result<()> {
    let address = RepoAddress::from_canonical(context.repo.as_str());
    if address.local_path().is_none() {
        report.add("push", push(context).await)?;
    }
    if matches!(address, RepoAddress::Hosted { .. }) {
        let without_issues = if context.settings.issues.standing { Failed } else { Warning };
        for (check, access, if_refused, allowed) in [
            ("pulls", ForgeAccess::PullRequests, Failed, "may open pull requests"),
            ("labels", ForgeAccess::Labels, Failed, "may create labels"),
            ("issues", ForgeAccess::Issues, without_issues, "may write to issues"),
        ] {
            report.add(check, write(context, access, if_refused, allowed).await)?;
        }
        report.add("ci", ci(context).await)?;
    }
    match context.conventions().await {
        Ok(found) if found.asks_for_sign_off && !context.settings.pull_request.sign_off => {
            let advice = format!(
                "this repository's history or its guide for contributors asks for Signed-off-by \
                 lines. If you certify that for hedgerow's commits, set `pull_request.sign_off = \
                 true` in {REPO_FILE}."
            );
            report.add("sign-off", Ok((Warning, advice)))
        }
        Ok(_) => Ok(()),
        Err(error) => report.add("sign-off", Err(error.into())),
    }
}

async fn push(context: &RepoContext) -> Diagnosed {
    context.require_push_access().await?;
    ok("a dry run was accepted")
}

async fn write(
    context: &RepoContext,
    access: ForgeAccess,
    if_refused: DiagnosisStatus,
    allowed: &str,
) -> Diagnosed {
    match context.forge.probe_access(access).await {
        Err(ForgeError::Denied(cause)) => Ok((if_refused, cause)),
        Err(error) => Err(error.into()),
        Ok(()) => ok(allowed),
    }
}

async fn ci(context: &RepoContext) -> Diagnosed {
    if context.settings.limits.ci_repairs == 0 {
        return ok("not read, because limits.ci_repairs is 0");
    }
    let runs = context.forge.ci_runs(&context.refs.tip).await?;
    let read = format!("{} on {}", plural(runs.len(), "result"), context.refs.default_branch);
    for run in runs.iter().filter(|run| FINISHED.contains(&run.state)) {
        match context.forge.job_log(run).await {
            Ok(None) => {}
            Ok(Some(_)) => return ok(format!("read {read}, and the log of {}", run.full_name())),
            Err(error) => {
                let detail =
                    format!("read {read}, but not the log of {}: {error}", run.full_name());
                return Ok((Warning, detail));
            }
        }
    }
    ok(format!("read {read}; there is no job's log to try"))
}
