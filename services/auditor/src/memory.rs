//! What earlier audits proposed, and what people made of it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use hedgerow_detectors::Finding;
use hedgerow_domain::{EndReason, Phase, RepoId, Task};
use hedgerow_store::{Store, StoreError};
use serde::Serialize;

/// Tasks turned down in a row, with no merge among them, before their rule goes quiet.
const MUTE_AFTER: u32 = 3;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct MutedRule {
    pub repo: RepoId,
    pub detector: String,
    pub rule: String,
    pub turned_down: u32,
}

/// The rules that audits no longer propose. `tasks` are oldest first, of any repositories.
pub async fn muted_rules(store: &Store, tasks: &[Task]) -> Result<Vec<MutedRule>, StoreError> {
    Ok(ProposalHistory::read(store, tasks).await?.muted_rules())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ProposalState {
    Pending,
    Merged,
    Rejected,
}

pub(crate) struct PastProposal<'a> {
    pub task: &'a Task,
    pub fate: ProposalState,
    pub findings: Vec<Finding>,
}

/// Every audit's task but the stale ones, whose findings may come back.
pub(crate) struct ProposalHistory<'a>(pub Vec<PastProposal<'a>>);

impl<'a> ProposalHistory<'a> {
    pub(crate) async fn read(store: &Store, tasks: &'a [Task]) -> Result<Self, StoreError> {
        let mut remembered = Vec::new();
        for task in tasks {
            let fate = match task.phase {
                Phase::Merged | Phase::Done => ProposalState::Merged,
                Phase::Ended { ending: EndReason::Closed | EndReason::Cancelled, .. } => {
                    ProposalState::Rejected
                }
                Phase::Ended { .. } => continue,
                _ => ProposalState::Pending,
            };
            if let Some(found) = task.findings() {
                remembered.push(PastProposal {
                    task,
                    fate,
                    findings: store.json(&found.details).await?,
                });
            }
        }
        Ok(Self(remembered))
    }

    pub(crate) fn muted_rules(&self) -> Vec<MutedRule> {
        let mut counts = BTreeMap::<_, u32>::new();
        for PastProposal { task, fate, findings } in &self.0 {
            let rules: BTreeSet<_> = findings.iter().map(|it| (&it.detector, &it.rule)).collect();
            for (detector, rule) in rules {
                let count = counts.entry((&task.identity.repo, detector, rule)).or_default();
                match fate {
                    ProposalState::Merged => *count = 0,
                    ProposalState::Rejected => *count += 1,
                    ProposalState::Pending => {}
                }
            }
        }
        let quiet = counts.into_iter().filter(|(_, count)| *count >= MUTE_AFTER);
        quiet
            .map(|((repo, detector, rule), turned_down)| MutedRule {
                repo: repo.clone(),
                detector: detector.clone(),
                rule: rule.clone(),
                turned_down,
            })
            .collect()
    }

    /// Takes out of `now` whatever was proposed before. Returns the pending tasks of which nothing
    /// was left to take.
    pub(crate) fn remove_proposed(&self, now: &mut Vec<Finding>) -> Vec<&PastProposal<'a>> {
        let earlier = self.0.iter().flat_map(|it| it.findings.iter().map(|found| (it.fate, found)));
        let standing = remove_proposed(earlier.collect(), now);
        let is_gone = |finding: &Finding| !standing.contains(&finding.fingerprint);
        let pending = self.0.iter().filter(|it| it.fate == ProposalState::Pending);
        pending.filter(|it| it.findings.iter().all(is_gone)).collect()
    }
}

/// Returns the fingerprints of the earlier findings that still stand, in some form.
///
/// One whose code was edited has a new fingerprint, so it claims one unclaimed finding of its rule
/// in its file. A pending one needs the same message; one that was turned down takes any, since to
/// ask again is worse than to keep quiet.
fn remove_proposed(
    earlier: Vec<(ProposalState, &Finding)>,
    now: &mut Vec<Finding>,
) -> HashSet<String> {
    let known: HashSet<_> = earlier.iter().map(|(_, finding)| &finding.fingerprint).collect();
    let same = now.extract_if(.., |finding| known.contains(&finding.fingerprint));
    let mut standing: HashSet<_> = same.map(|finding| finding.fingerprint).collect();

    let mut unclaimed = HashMap::<_, Vec<_>>::new();
    for new in now.iter() {
        unclaimed.entry((&new.detector, &new.rule, &new.path)).or_default().push(new);
    }
    let likenesses: [fn(ProposalState, &Finding, &Finding) -> bool; 3] = [
        |fate, old, new| fate != ProposalState::Merged && old.message == new.message,
        |fate, old, new| fate == ProposalState::Rejected && old.scope == new.scope,
        |fate, _, _| fate == ProposalState::Rejected,
    ];
    let mut claimed = HashSet::new();
    for alike in likenesses {
        for (fate, old) in &earlier {
            if !standing.contains(&old.fingerprint)
                && let Some(peers) = unclaimed.get_mut(&(&old.detector, &old.rule, &old.path))
                && let Some(at) = peers.iter().position(|new| alike(*fate, old, new))
            {
                claimed.insert(peers.remove(at).fingerprint.clone());
                standing.insert(old.fingerprint.clone());
            }
        }
    }
    now.retain(|finding| !claimed.contains(&finding.fingerprint));
    standing
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finding(path: &str, message: &str, fingerprint: &str) -> Finding {
        Finding::new("ruff", "E711", (path, 1), message.into(), fingerprint.into())
    }

    /// What is left to propose, and whether the earlier finding stands.
    fn after(fate: ProposalState, now: &[(&str, &str, &str)]) -> (String, bool) {
        let mut now = now.iter().map(|(path, message, id)| finding(path, message, id)).collect();
        let standing = remove_proposed(vec![(fate, &finding("a", "said", "1"))], &mut now);
        (now.iter().map(|it| it.fingerprint.as_str()).collect(), standing.contains("1"))
    }

    #[test]
    fn a_known_finding_is_struck_and_hides_no_other() {
        for fate in [ProposalState::Pending, ProposalState::Merged, ProposalState::Rejected] {
            assert_eq!(after(fate, &[("a", "said", "2"), ("a", "said", "1")]), ("2".into(), true));
        }
    }

    #[test]
    fn a_turned_down_finding_stays_down_when_reworded_but_only_in_its_own_file() {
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
