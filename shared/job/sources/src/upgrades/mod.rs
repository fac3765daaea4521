//! The `upgrades` source: newer versions of packages and of pre-commit's hooks.
//!
//! - `inventory` reads a commit, with `bots`, `language` and `hooks`.
//! - `search` asks what is newer. `candidates`, `releases` and `holds` choose the versions.
//! - `trials` keeps what `earlier` allows and `usage` says that the checks can show, and files it.
//!   `related` keeps it from filing one repair twice.
//! - `upgrader` runs the package managers, and `selection` bisects.
//! - `text` words the result, and `proof` verifies it. `others` does that for a bot's upgrade.

mod bots;
mod candidates;
mod earlier;
mod holds;
mod hooks;
mod inventory;
mod language;
mod others;
mod proof;
mod related;
mod releases;
mod search;
mod selection;
#[cfg(test)]
mod tests;
mod text;
mod trials;
mod upgrade;
mod upgrader;
mod usage;

use async_trait::async_trait;
use hedgerow_context::{Checker, RepoContext, Result};
use hedgerow_detectors::Finding;
use hedgerow_domain::{CommitId, plural};
use hedgerow_git::LoggedCommit;
use hedgerow_settings::DetectorName;
use jiff::SignedDuration;

use self::earlier::EarlierUpgrades;
use self::inventory::Inventory;
pub use self::others::{new_hook_failure, undone_upgrades};
use self::selection::Selection;
use self::trials::UpgradeTrials;
use self::upgrade::Upgrade;
use self::upgrader::Upgrader;
use crate::{
    ChangeToVerify, Discovery, DiscoveryRequest, Experimenter, SourceFix, SourceProof, WorkSource,
};

/// A bot with no configuration counts for this long after its last commit. pre-commit.ci's longest
/// schedule is quarterly.
const BOT_MEMORY: SignedDuration = SignedDuration::from_hours(200 * 24);
const MAX_COMMITS_READ: usize = 300;

pub(crate) struct Upgrades;

#[async_trait]
impl WorkSource for Upgrades {
    fn name(&self) -> DetectorName {
        DetectorName::Upgrades
    }

    fn usual_merge_rate(&self) -> f64 {
        0.9
    }

    fn may_be_urgent(&self) -> bool {
        true
    }

    async fn discover(
        &self,
        experimenter: &mut Experimenter<'_>,
        request: &DiscoveryRequest,
    ) -> Result<Discovery> {
        let mut inventory = Inventory::at(experimenter.context, experimenter.base()).await?;
        let packages: usize =
            inventory.sets.iter().map(|set| candidates::direct_names(set).len()).sum();
        let counts = [(packages, "package"), (inventory.hooks.pins.len(), "pre-commit hook")];
        let counts = Vec::from_iter(
            counts.iter().filter(|it| it.0 > 0).map(|(count, noun)| plural(*count, noun)),
        );
        if counts.is_empty() && inventory.unreadable.is_empty() {
            return Ok(Discovery::default());
        }
        let what = if counts.is_empty() { "packages".to_owned() } else { counts.join(" and ") };
        let mut discovery = Discovery::of(format!("newer releases of {what}"));
        for file in &inventory.unreadable {
            discovery.leave(&file.path, format!("it cannot be read: {}", file.reason));
        }
        inventory.bots.learn_from(&recent_commits(experimenter.context).await?);
        experimenter.progress.set_activity("looking for newer releases");
        let upgrader = Upgrader::new(experimenter, inventory).await?;
        let mut packages = upgrader.newer_packages(experimenter, &mut discovery).await;
        let hooks = upgrader.newer_hooks(experimenter, &mut packages, &mut discovery).await?;
        let earlier = EarlierUpgrades::read(&request.history, &experimenter.memory()).await?;
        let trials = UpgradeTrials { upgrader, experimenter, request, earlier, discovery };
        Box::pin(trials.run(packages, hooks)).await
    }

    async fn is_still_wanted(
        &self,
        experimenter: &mut Experimenter<'_>,
        findings: &[Finding],
    ) -> Result<bool> {
        let inventory = Inventory::at(experimenter.context, experimenter.base()).await?;
        Ok(Upgrade::all_of(findings).iter().any(|it| inventory.lacks(it)))
    }

    async fn fix(
        &self,
        experimenter: &mut Experimenter<'_>,
        findings: &[Finding],
    ) -> Result<SourceFix> {
        let (mut upgrader, wanted) = still_wanted(experimenter, findings).await?;
        if wanted.is_empty() {
            return Ok(SourceFix::Obsolete(
                "The default branch has these versions by now.".to_owned(),
            ));
        }
        let Selection { kept, refused, blamed, .. } =
            Box::pin(upgrader.select(experimenter, wanted)).await?;
        let made = match (blamed.first(), refused.into_iter().next()) {
            _ if !kept.is_empty() => upgrader.commit(experimenter, &kept).await?,
            (Some((upgrade, result)), _) if upgrade.is_breaking => {
                let failure = result.failure.as_deref().unwrap_or_default();
                return Ok(SourceFix::NeedsModel(format!(
                    "By now the upgrade breaks the checks: {failure}"
                )));
            }
            (Some((_, result)), _) => Err(result.failure.clone().unwrap_or_default()),
            (None, refused) => {
                Err(refused.map_or("there was no time to try it".to_owned(), |it| it.1))
            }
        };
        Ok(match made {
            Ok(made) => SourceFix::Made {
                description: text::description(&kept, &made.came_along),
                title: (kept.len() < findings.len()).then(|| text::title(&kept)),
                commit: made.commit,
            },
            Err(why) => SourceFix::GaveUp(format!(
                "It cannot be upgraded now: {}.",
                why.trim_end_matches('.')
            )),
        })
    }

    async fn start_for_model(
        &self,
        experimenter: &mut Experimenter<'_>,
        findings: &[Finding],
    ) -> Result<Option<CommitId>> {
        let (mut upgrader, wanted) = still_wanted(experimenter, findings).await?;
        match upgrader.commit(experimenter, &wanted).await? {
            Ok(made) => Ok(Some(made.commit)),
            Err(why) => Err(hedgerow_runtime::JobExit::escalate(format!(
                "It cannot be upgraded now: {why}."
            ))
            .into()),
        }
    }

    async fn verify(
        &self,
        checker: &mut Checker<'_>,
        change: &ChangeToVerify<'_>,
    ) -> Result<SourceProof> {
        proof::verify(checker, change).await
    }

    fn keeps_behaviour(&self, _: &[Finding]) -> bool {
        false
    }
}

/// The task's upgrades that the default branch lacks, each from the version that it has now.
async fn still_wanted(
    experimenter: &mut Experimenter<'_>,
    findings: &[Finding],
) -> Result<(Upgrader, Vec<Upgrade>)> {
    let inventory = Inventory::at(experimenter.context, experimenter.base()).await?;
    let mut wanted = Upgrade::all_of(findings);
    wanted.retain(|it| inventory.lacks(it));
    for upgrade in &mut wanted {
        let now =
            inventory.sets_of(upgrade).into_iter().find_map(|set| upgrade.old_version_in(set));
        upgrade.from = now.unwrap_or(upgrade.from.clone());
    }
    Ok((Upgrader::new(experimenter, inventory).await?, wanted))
}

async fn recent_commits(context: &RepoContext) -> Result<Vec<LoggedCommit>> {
    let (mirror, tip, now) = (&context.mirror, &context.refs.tip, context.store.now().await?);
    let count = match mirror.commit_at(tip, now.as_second() - BOT_MEMORY.as_secs()).await? {
        Some(old) => mirror
            .commits_between(&old, tip, &[])
            .await?
            .iter()
            .filter(|it| it.parents.len() < 2)
            .count(),
        None => MAX_COMMITS_READ,
    };
    Ok(mirror
        .recent_commits(tip, u32::try_from(count.min(MAX_COMMITS_READ)).unwrap_or_default())
        .await?)
}
