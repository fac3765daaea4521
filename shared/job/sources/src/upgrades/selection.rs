//! Finds the upgrades that can be made together and pass the checks, and what is wrong with each of
//! the others.

use hedgerow_context::Result;
use serde::{Deserialize, Serialize};

use super::upgrade::Upgrade;
use super::upgrader::Upgrader;
use crate::{Bisection, ExperimentResult, Experimenter};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Selection {
    /// They were seen to pass together.
    pub kept: Vec<Upgrade>,
    /// No check judged them. Each reason is a clause.
    pub refused: Vec<(Upgrade, String)>,
    /// The checks fail with them.
    pub blamed: Vec<(Upgrade, ExperimentResult)>,
    pub untried: Vec<Upgrade>,
}

impl Upgrader {
    /// Conflicts are sorted out first, because resolving is much cheaper than testing.
    pub(super) async fn select(
        &mut self,
        experimenter: &mut Experimenter<'_>,
        upgrades: Vec<Upgrade>,
    ) -> Result<Selection> {
        let mut selection = Selection::default();
        let resolvable = self.resolvable(experimenter, upgrades, &mut selection).await?;
        let (mut bisection, mut failures) = (Bisection::new(resolvable), Vec::new());
        while let Some(upgrades) = bisection.next_set() {
            let commit = match self.commit(experimenter, &upgrades).await? {
                Ok(made) => made.commit,
                Err(why) => {
                    bisection.failed(why);
                    continue;
                }
            };
            let Some(result) = experimenter.try_commit(&commit).await? else { break };
            let Some(why) = result.failure.clone() else {
                bisection.passed();
                continue;
            };
            let rejected = bisection.rejected.len();
            bisection.failed(why.trim_end_matches('.'));
            if bisection.rejected.len() > rejected && !result.is_doubtful {
                failures.extend(bisection.rejected.pop().map(|(upgrade, _)| (upgrade, result)));
            }
        }
        selection.untried.extend(bisection.untried());
        selection.refused.extend(bisection.rejected);
        Ok(Selection { kept: bisection.kept, blamed: failures, ..selection })
    }

    async fn resolvable(
        &mut self,
        experimenter: &mut Experimenter<'_>,
        mut upgrades: Vec<Upgrade>,
        selection: &mut Selection,
    ) -> Result<Vec<Upgrade>> {
        if upgrades.len() > 1
            && experimenter.has_time()
            && self.commit(experimenter, &upgrades).await?.is_err()
        {
            for set in &self.inventory.sets {
                if upgrades.iter().any(|it| it.is_in(set))
                    && let Some(why) = self.defect_of(experimenter, set).await?
                {
                    let refused = upgrades.extract_if(.., |it| it.is_in(set));
                    selection.refused.extend(refused.map(|it| (it, why.clone())));
                }
            }
        }
        let mut bisection = Bisection::new(upgrades);
        while let Some(upgrades) = bisection.next_set().filter(|_| experimenter.has_time()) {
            match self.commit(experimenter, &upgrades).await? {
                Ok(_) => bisection.passed(),
                Err(why) => bisection.failed(why),
            }
        }
        selection.untried = bisection.untried();
        selection.refused.extend(bisection.rejected);
        Ok(bisection.kept)
    }
}
