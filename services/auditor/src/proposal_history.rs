//! What earlier audits proposed, and whether maintainers merged or rejected it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use hedgerow_detectors::Finding;
use hedgerow_domain::{EndReason, Phase, RepoId, Task, TaskId};
use hedgerow_sources::SourceHistory;
use hedgerow_store::{Store, StoreError, TaskLookup};
use serde::Serialize;

/// A rule is muted after this many of its tasks are rejected with no merge in between.
const MUTE_AFTER: u32 = 3;
/// How many of the repository's own decisions weigh as much as what is usual elsewhere.
const WEIGHT_OF_USUAL: f64 = 3.0;
const BLOBS_AT_ONCE: usize = 500;

/// A rule that audits do not propose for a repository, because its tasks keep being rejected or
/// a maintainer asked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct MutedRule {
    pub repo: RepoId,
    pub detector: String,
    pub rule: String,
    pub turned_down: u32,
    /// The task on whose pull request a maintainer asked for no more of this rule.
    pub asked_on: Option<String>,
}

impl MutedRule {
    /// Why it is muted, as a clause.
    pub fn reason(&self) -> String {
        match &self.asked_on {
            Some(task) => format!("a maintainer asked for that on closing {task}"),
            None => format!("it was turned down {} times in a row", self.turned_down),
        }
    }
}

/// Every repository's muted rules.
pub async fn muted_rules(store: &Store) -> Result<Vec<MutedRule>, StoreError> {
    let rejected = Vec::from_iter(store.rejected_audit_tasks().await?.into_iter().flatten());
    // A merge can only lift a mute, so merged tasks are read only where there is one to lift.
    let suspected = ProposalHistory::read(store, &rejected).await?.muted_rules();
    let mut muted = Vec::new();
    for repo in BTreeSet::from_iter(suspected.iter().map(|rule| &rule.repo)) {
        let Some(first) = rejected.iter().find(|task| task.identity.repo == *repo) else {
            continue;
        };
        let since = store.find_tasks(repo, TaskLookup::FromAudits(first.filed_at)).await?;
        let since = Vec::from_iter(since.into_iter().flatten());
        muted.extend(ProposalHistory::read(store, &since).await?.muted_rules());
    }
    Ok(muted)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ProposalState {
    Pending,
    Merged,
    Rejected,
}

pub(crate) struct PastProposal<'a> {
    pub task: &'a Task,
    pub state: ProposalState,
    pub findings: Vec<Finding>,
}

/// Every task that an audit proposed, except obsolete ones, whose findings may come back.
pub(crate) struct ProposalHistory<'a>(pub Vec<PastProposal<'a>>);

impl<'a> ProposalHistory<'a> {
    pub(crate) async fn read(store: &Store, tasks: &'a [Task]) -> Result<Self, StoreError> {
        let mut details = HashMap::new();
        for some in tasks.chunks(BLOBS_AT_ONCE) {
            let ids =
                Vec::from_iter(some.iter().filter_map(|task| Some(&task.findings()?.details)));
            details.extend(store.blobs(&ids).await?);
        }
        let mut proposals = Vec::new();
        for task in tasks {
            let state = match task.phase {
                Phase::Merged | Phase::Done => ProposalState::Merged,
                Phase::Ended { ending: EndReason::Closed | EndReason::Cancelled, .. } => {
                    ProposalState::Rejected
                }
                Phase::Ended { .. } => continue,
                _ => ProposalState::Pending,
            };
            if let Some(found) = task.findings() {
                let findings = match details.get(&found.details) {
                    Some(json) => serde_json::from_slice(json)?,
                    // This fails, and says why the blob is missing.
                    None => store.json(&found.details).await?,
                };
                proposals.push(PastProposal { task, state, findings });
            }
        }
        Ok(Self(proposals))
    }

    pub(crate) fn muted_rules(&self) -> Vec<MutedRule> {
        let mut counts = BTreeMap::<_, (u32, Option<String>)>::new();
        for PastProposal { task, state, findings } in &self.0 {
            let rules: BTreeSet<_> = findings.iter().map(|it| (&it.detector, &it.rule)).collect();
            for (detector, rule) in rules {
                let (count, asked_on) =
                    counts.entry((&task.identity.repo, detector, rule)).or_default();
                if task.mutes_rule {
                    *asked_on = Some(task.name().to_owned());
                }
                match state {
                    ProposalState::Merged => *count = 0,
                    ProposalState::Rejected => *count += 1,
                    ProposalState::Pending => {}
                }
            }
        }
        let muted = counts
            .into_iter()
            .filter(|(_, (count, asked))| *count >= MUTE_AFTER || asked.is_some());
        muted
            .map(|((repo, detector, rule), (turned_down, asked_on))| MutedRule {
                repo: repo.clone(),
                detector: detector.clone(),
                rule: rule.clone(),
                turned_down,
                asked_on,
            })
            .collect()
    }

    pub(crate) fn of_detector(&self, name: &str) -> impl Iterator<Item = &PastProposal<'a>> {
        self.0.iter().filter(move |it| it.task.findings().is_some_and(|it| it.detector == name))
    }

    /// How likely a detector's task is to be merged here. It starts from `usual`, and moves towards
    /// what people did with that detector's tasks, and then with those for the same `rules`.
    pub(crate) fn merge_rate(&self, detector: &str, rules: &[String], usual: f64) -> f64 {
        let decided = self.of_detector(detector).filter(|it| it.state != ProposalState::Pending);
        let (same, others): (Vec<_>, Vec<_>) =
            decided.partition(|it| it.findings.iter().any(|found| rules.contains(&found.rule)));
        [others, same].iter().fold(usual, |expected, tasks| {
            let merged = tasks.iter().filter(|it| it.state == ProposalState::Merged).count();
            (merged as f64 + expected * WEIGHT_OF_USUAL) / (tasks.len() as f64 + WEIGHT_OF_USUAL)
        })
    }

    /// A `stale` task is about to end, so it does not count as open.
    pub(crate) fn for_source(&self, name: &str, stale: &[TaskId]) -> SourceHistory {
        let findings = |state| {
            let own = self.of_detector(name).filter(|it| !stale.contains(&it.task.id));
            own.filter(|it| it.state == state).flat_map(|it| it.findings.clone()).collect()
        };
        let muted = self.muted_rules().into_iter().filter(|muted| muted.detector == name);
        SourceHistory {
            open: findings(ProposalState::Pending),
            turned_down: findings(ProposalState::Rejected),
            merged: findings(ProposalState::Merged),
            muted: muted.map(|muted| (muted.rule.clone(), muted.reason())).collect(),
            ..SourceHistory::default()
        }
    }

    /// Removes from `now` the findings that were proposed before. Returns the pending tasks whose
    /// findings are all gone.
    pub(crate) fn remove_proposed(&self, now: &mut Vec<Finding>) -> Vec<&PastProposal<'a>> {
        let earlier =
            self.0.iter().flat_map(|it| it.findings.iter().map(|found| (it.state, found)));
        let present = remove_proposed(earlier.collect(), now);
        let is_gone = |finding: &Finding| !present.contains(&finding.fingerprint);
        let pending = self.0.iter().filter(|it| it.state == ProposalState::Pending);
        pending.filter(|it| it.findings.iter().all(is_gone)).collect()
    }
}

/// Removes the `earlier` findings from `now`, and returns the fingerprints of those that it found.
///
/// Editing the code changes a finding's fingerprint, so an earlier finding may also match one new
/// finding of the same rule in the same file. A pending finding needs the same message. A rejected
/// one matches any, because proposing it again is worse than missing a new one.
fn remove_proposed(
    earlier: Vec<(ProposalState, &Finding)>,
    now: &mut Vec<Finding>,
) -> HashSet<String> {
    let known: HashSet<_> = earlier.iter().map(|(_, finding)| &finding.fingerprint).collect();
    let same = now.extract_if(.., |finding| known.contains(&finding.fingerprint));
    let mut present: HashSet<_> = same.map(|finding| finding.fingerprint).collect();

    let mut unclaimed = HashMap::<_, Vec<_>>::new();
    for new in now.iter() {
        unclaimed.entry((&new.detector, &new.rule, &new.path)).or_default().push(new);
    }
    let matchers: [fn(ProposalState, &Finding, &Finding) -> bool; 3] = [
        |state, old, new| state != ProposalState::Merged && old.message == new.message,
        |state, old, new| state == ProposalState::Rejected && old.scope == new.scope,
        |state, _, _| state == ProposalState::Rejected,
    ];
    let mut claimed = HashSet::new();
    for is_match in matchers {
        for (state, old) in &earlier {
            if !present.contains(&old.fingerprint)
                && let Some(peers) = unclaimed.get_mut(&(&old.detector, &old.rule, &old.path))
                && let Some(at) = peers.iter().position(|new| is_match(*state, old, new))
            {
                claimed.insert(peers.remove(at).fingerprint.clone());
                present.insert(old.fingerprint.clone());
            }
        }
    }
    now.retain(|finding| !claimed.contains(&finding.fingerprint));
    present
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finding(path: &str, message: &str, fingerprint: &str) -> Finding {
        Finding::new("ruff", "E711", (path, 1), message.into(), fingerprint.into())
    }

    /// Returns what is left to propose, and whether the earlier finding is still present.
    fn after(state: ProposalState, now: &[(&str, &str, &str)]) -> (String, bool) {
        let mut now = now.iter().map(|(path, message, id)| finding(path, message, id)).collect();
        let present = remove_proposed(vec![(state, &finding("a", "said", "1"))], &mut now);
        (now.iter().map(|it| it.fingerprint.as_str()).collect(), present.contains("1"))
    }

    #[test]
    fn a_known_finding_is_removed_and_hides_no_other() {
        for state in [ProposalState::Pending, ProposalState::Merged, ProposalState::Rejected] {
            assert_eq!(after(state, &[("a", "said", "2"), ("a", "said", "1")]), ("2".into(), true));
        }
    }

    #[test]
    fn a_rejected_finding_still_matches_when_reworded_but_only_in_its_own_file() {
        let now = [("b", "said", "2"), ("a", "reworded", "3"), ("a", "another", "4")];
        assert_eq!(after(ProposalState::Rejected, &now), ("24".into(), true));
    }

    #[test]
    fn a_pending_finding_is_not_mistaken_for_a_different_one() {
        assert_eq!(after(ProposalState::Pending, &[("a", "said", "2")]), (String::new(), true));
        assert_eq!(after(ProposalState::Pending, &[("a", "another", "2")]), ("2".into(), false));
        assert_eq!(after(ProposalState::Merged, &[("a", "said", "2")]), ("2".into(), false));
    }
}
