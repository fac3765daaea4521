//! The model reads the change, and is asked again while its verdict is unclear.

use hedgerow_agent::{Agent, Snapshot, Tools};
use hedgerow_domain::Report;
use hedgerow_formats::{Verdict, without_verdict};
use hedgerow_model::Model;
use hedgerow_runtime::Assignment;
use hedgerow_settings::Role;
use hedgerow_site::{Result, Site, Snag};

use crate::gates::{Gates, Subject};
use crate::prompt;

const ASK_AGAIN: &str = "Your verdict was not clear. Give your whole review again, briefly, and \
                         end with a line that holds only [REVIEW_PASSED] or [REVIEW_FAILED].";

/// Whether the change passed, and the review's text.
pub(crate) async fn judge(
    job: &Assignment,
    site: &Site,
    model: Model,
    subject: &Subject<'_>,
    gates: &Gates,
) -> Result<(bool, String)> {
    job.note("preparing the workspace");
    let bench = site.bench(subject.head).await?;
    let tools = Tools::read_only(bench.workspace.dir());
    let (opening, unseen) = prompt::opening(site, subject, gates).await?;
    let (system, mut agent) = match checkpoint(site, subject).await? {
        Some((system, snapshot)) => (system.clone(), Agent::resume(model, system, tools, snapshot)),
        None => {
            let system = prompt::system(site).await?;
            let mut agent = Agent::new(model, system.clone(), tools);
            agent.say(opening);
            (system, agent)
        }
    };
    match verdict(job, site, &mut agent).await {
        Ok((passed, review)) => {
            let parts = [Some(review), unseen, passed.then(|| gates.proof())];
            Ok((passed, parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")))
        }
        Err(Snag(stop)) if stop.wait_cause().is_some() => {
            let saved = site.store.put_json(&(system, agent.snapshot())).await?;
            Err(stop.with_checkpoint(saved).into())
        }
        Err(snag) => Err(snag),
    }
}

/// The conversation that an outage interrupted.
async fn checkpoint(site: &Site, subject: &Subject<'_>) -> Result<Option<(String, Snapshot)>> {
    let Some(id) = &subject.task.progress.attempt.checkpoint else { return Ok(None) };
    Ok(serde_json::from_slice(&site.store.blob(id).await?).ok())
}

/// The log ends this loop: it counts the unclear verdicts.
async fn verdict(job: &Assignment, site: &Site, agent: &mut Agent) -> Result<(bool, String)> {
    loop {
        let reply = site.converse(job, Role::Reviewer, agent).await?;
        let verdict = if reply.cut_off { Verdict::Unclear } else { Verdict::of(&reply.text) };
        if verdict != Verdict::Unclear {
            return Ok((
                verdict == Verdict::Passed,
                without_verdict(&reply.text).trim().to_owned(),
            ));
        }
        job.report(Report::Unclear).await?;
        agent.say(ASK_AGAIN);
    }
}
