//! One audit's search: a reading if the code has changed, and then the next step for each suspect.

use std::path::Path;
use std::time::Instant;

use hedgerow_context::Result;
use hedgerow_detectors::Finding;
use hedgerow_domain::plural;
use hedgerow_session::{BugSearchAgent, BugSearchStop};
use tokio::time::timeout;

use super::ledger::{Ledger, Standing, Suspect};
use super::reading::Reading;
use super::targets::{choose, source_paths, version_of};
use super::trial::{TrialOutcome, try_test};
use super::{ProvenBug, second_reading};
use crate::workarounds::snapshot::TextSnapshot;
use crate::{Discovery, DiscoveryRequest, Experimenter};

/// How far back a file's changes are counted.
const CHURN_COMMITS: u32 = 500;
/// The first reading's share of the source's time. The rest is for second readings.
const READING_TIME: f64 = 0.8;
const NO_BUDGET: &str = "too little is left of its tenth of the day's budget";

pub(super) struct Search<'s, 'a> {
    pub experimenter: &'s mut Experimenter<'a>,
    pub request: &'s DiscoveryRequest,
    pub files: &'s TextSnapshot,
    /// The default branch's.
    pub tree: String,
    pub ledger: Ledger,
    pub discovery: Discovery,
}

impl Search<'_, '_> {
    pub async fn run(mut self, model: &str) -> Result<Discovery> {
        let (context, files) = (self.experimenter.context, self.files);
        if self.ledger.model != model {
            let suspects = std::mem::take(&mut self.ledger.suspects);
            self.ledger = Ledger { model: model.to_owned(), suspects, ..Ledger::default() };
        }
        self.ledger.forget_outdated(files);
        if self.ledger.tree != self.tree {
            Box::pin(self.read()).await?;
        }
        if let Some(why) = &self.ledger.interruption {
            self.discovery.leave("the rest of the reading", why);
        }
        let mut at = 0;
        while let Some(mut suspect) = self.ledger.suspects.get(at).cloned() {
            if Box::pin(self.advance(&mut suspect)).await? {
                self.ledger.suspects[at] = suspect;
                at += 1;
            } else {
                self.ledger.suspects.remove(at);
            }
            self.ledger.save(context).await?;
        }
        self.propose();
        self.discovery.looked_for = match self.ledger.last_read.as_slice() {
            [] => "code that contradicts its documentation".to_owned(),
            [file] => format!("code that contradicts its documentation in {file}"),
            all => {
                format!("code that contradicts its documentation in {}", plural(all.len(), "file"))
            }
        };
        Ok(self.discovery)
    }

    async fn read(&mut self) -> Result<()> {
        let (context, files) = (self.experimenter.context, self.files);
        let mut sources = source_paths(files);
        sources.retain(|path| !context.settings.is_protected(Path::new(path)));
        let churn = context.mirror.churn(self.experimenter.base(), CHURN_COMMITS).await?;
        let targets = choose(files, &sources, &churn, &self.ledger.read);
        (self.ledger.last_read, self.ledger.interruption) = (Vec::new(), None);
        if targets.is_empty() {
            return Ok(());
        }
        if let Some(why) = self.reason_to_wait().await? {
            self.discovery.leave("the search", why);
            return Ok(());
        }
        let left = self.experimenter.budget.deadline.saturating_duration_since(Instant::now());
        let mut reading = Reading { files, sources: &sources, ledger: &mut self.ledger };
        let ended =
            timeout(left.mul_f64(READING_TIME), reading.run(self.experimenter, &targets)).await;
        let stop = ended.unwrap_or_else(|_| {
            // Its workspace may be half written.
            self.experimenter.release_checker();
            Ok(Some(BugSearchStop::Failed("the audit's time was up".to_owned())))
        })?;
        self.ledger.tree = self.tree.clone();
        self.ledger.last_read = targets.iter().map(|it| it.path.to_owned()).collect();
        if stop != Some(BugSearchStop::Budget) {
            let versions =
                targets.iter().map(|it| (it.path.to_owned(), version_of(files, it.path)));
            self.ledger.read.extend(versions);
        }
        self.ledger.interruption = stop.map(|stop| match stop {
            BugSearchStop::Budget => NO_BUDGET.to_owned(),
            BugSearchStop::Failed(why) => why,
        });
        self.ledger.save(context).await
    }

    async fn reason_to_wait(&mut self) -> Result<Option<&'static str>> {
        if !BugSearchAgent::may_start(self.experimenter.context).await? {
            return Ok(Some(NO_BUDGET));
        }
        let report = self.experimenter.base_report().await?;
        Ok(if !report.passed() {
            Some("the checks fail on the default branch")
        } else if report.counts().passed == 0 {
            Some("no check reports a passing test, so a new test could not be judged")
        } else {
            (!self.experimenter.has_time()).then_some(Experimenter::OUT_OF_TIME)
        })
    }

    /// Runs the test again if the default branch has changed, and gets the second reading. Returns
    /// whether the suspect is worth remembering.
    async fn advance(
        &mut self,
        Suspect { claim, version, standing }: &mut Suspect,
    ) -> Result<bool> {
        let Some(finding) = claim.finding(self.files) else { return Ok(false) };
        let history = &self.request.history;
        if history.merged.iter().any(|it| it.fingerprint == finding.fingerprint) {
            return Ok(false);
        }
        let (Standing::Tested(seen) | Standing::Confirmed(seen), Some(test)) =
            (&mut *standing, &claim.test)
        else {
            return Ok(true);
        };
        if history.reason_to_leave(&finding).is_some() {
            return Ok(true);
        }
        if seen.tree != self.tree {
            if !self.experimenter.base_report().await?.passed() || !self.experimenter.spend() {
                return Ok(true);
            }
            match try_test(self.experimenter, self.files, test).await? {
                TrialOutcome::Fails(again) => *seen = again,
                TrialOutcome::Passes => return Ok(false),
                TrialOutcome::Faulty { why, .. } => {
                    (*version, *standing) =
                        (version_of(self.files, &finding.path), Standing::Unproven(why));
                    return Ok(true);
                }
            }
        }
        let Standing::Tested(seen) = standing.clone() else { return Ok(true) };
        if claim.vulnerability || !self.experimenter.has_time() {
            return Ok(true);
        }
        *standing = match second_reading::ask(self.experimenter, claim, &seen).await? {
            Ok(opinion) => {
                claim.vulnerability = opinion.vulnerability;
                match opinion.is_bug {
                    true => Standing::Confirmed(seen),
                    false => {
                        Standing::Refuted(format!("a second reading disagrees. {}", opinion.reason))
                    }
                }
            }
            Err(BugSearchStop::Failed(why)) => {
                Standing::Refuted(format!("the second reading gave no answer: {why}"))
            }
            Err(BugSearchStop::Budget) => Standing::Tested(seen),
        };
        Ok(true)
    }

    fn propose(&mut self) {
        let public = self.ledger.suspects.iter().filter(|it| !it.claim.vulnerability);
        let public = public.filter_map(|it| Some((it, it.claim.finding(self.files)?)));
        let history = &self.request.history;
        for (Suspect { claim, standing, .. }, finding) in public {
            let is_near =
                |other: &Finding| other.path == finding.path && other.scope == finding.scope;
            let proposed = self.discovery.tasks.iter().flat_map(|task| &task.findings);
            let why = match (history.reason_to_leave(&finding), standing) {
                (Some(why), _) => why,
                (_, Standing::Unproven(why) | Standing::Refuted(why)) => why.clone(),
                (_, Standing::Tested(_)) => {
                    "the second reading waits for time or budget".to_owned()
                }
                _ if self.ledger.is_near_vulnerability(self.files, &finding) => {
                    "its fix could reveal a possible vulnerability in the same function".to_owned()
                }
                _ if history.turned_down.iter().any(is_near) => {
                    "a fix to this function was turned down".to_owned()
                }
                _ if history.open.iter().chain(proposed).any(is_near) => {
                    "another fix to this function is proposed".to_owned()
                }
                _ if !claim.is_documented(self.files) => "the documentation has changed".to_owned(),
                (_, Standing::Confirmed(seen)) if seen.tree != self.tree => {
                    "its test has not run on today's default branch".to_owned()
                }
                (_, Standing::Confirmed(seen)) => {
                    let bug = ProvenBug { claim: claim.clone(), seen: seen.clone() };
                    self.discovery.tasks.push(bug.task(finding));
                    continue;
                }
            };
            self.discovery
                .leave(format!("\"{}\" ({}:{})", claim.title, finding.path, finding.line), why);
        }
    }
}
