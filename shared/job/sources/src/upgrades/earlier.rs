//! What earlier upgrades, and what people did with them, rule out now. A new version number does
//! not make an upgrade a new one.

use std::time::Duration;

use hedgerow_context::Result;

use super::upgrade::{COMPATIBLE, Upgrade};
use crate::{SourceHistory, SourceMemory, fingerprint};

/// How long after one pull request of compatible upgrades the next may follow.
const PAUSE: Duration = Duration::from_hours(28 * 24);

pub(super) const COMES_WITH_ANOTHER: &str =
    "it may have to move together with an upgrade that is already proposed";

pub(super) struct EarlierUpgrades<'a> {
    history: &'a SourceHistory,
    open: Vec<Upgrade>,
    turned_down: Vec<Upgrade>,
    merged: Vec<Upgrade>,
    /// Why no ordinary compatible upgrade is proposed now.
    pause: Option<&'static str>,
}

impl<'a> EarlierUpgrades<'a> {
    pub(super) async fn read(
        history: &'a SourceHistory,
        memory: &SourceMemory<'_>,
    ) -> Result<Self> {
        let ended = history.merged.iter().chain(&history.turned_down);
        let mut ended =
            Vec::from_iter(ended.filter(|it| it.rule == COMPATIBLE).map(|it| &*it.fingerprint));
        ended.sort_unstable();
        // The pause starts with the first audit that sees the pull request ended.
        let key = format!("upgrades ended {}", fingerprint(&ended));
        let since = memory.get_with_age::<bool>(&key).await?.map(|(_, age)| age);
        if since.is_none() && !ended.is_empty() {
            memory.put(&key, &true).await?;
        }
        let pause = if history.has_open(COMPATIBLE) {
            Some("a pull request of compatible upgrades is still open")
        } else if !ended.is_empty() && since.unwrap_or_default() < PAUSE {
            Some("the last pull request of compatible upgrades ended less than four weeks ago")
        } else {
            None
        };
        let [open, turned_down, merged] =
            [&history.open, &history.turned_down, &history.merged].map(|it| Upgrade::all_of(it));
        Ok(Self { history, open, turned_down, merged, pause })
    }

    /// How many breaking upgrades have a task that is not finished.
    pub(super) fn open_breaking(&self) -> usize {
        self.open.iter().filter(|it| it.is_breaking).count()
    }

    /// Whether people refused a compatible upgrade of it, or undid one.
    pub(super) fn is_unwanted(&self, upgrade: &Upgrade) -> bool {
        let undone = self.merged.iter().filter(|it| it.from == upgrade.from);
        self.turned_down.iter().chain(undone).any(|it| it.is_same_as(upgrade) && !it.is_breaking)
    }

    /// Why the upgrade may not be proposed, as a clause.
    pub(super) fn reason_to_leave(&self, upgrade: &Upgrade) -> Option<String> {
        let any = |all: &[Upgrade], test: &dyn Fn(&Upgrade) -> bool| {
            all.iter().any(|it| it.is_same_as(upgrade) && test(it))
        };
        if upgrade.is_security() {
            let has_fix =
                |it: &Upgrade| upgrade.advisories.iter().all(|id| it.advisories.contains(id));
            return match () {
                () if any(&self.open, &has_fix) => Some("it is already proposed".to_owned()),
                () if any(&self.turned_down, &has_fix) => {
                    Some("its fix was turned down".to_owned())
                }
                () => self.history.reason_to_leave(&upgrade.finding()),
            };
        }
        let reason = if any(&self.open, &|it| {
            it.is_breaking == upgrade.is_breaking || it.to == upgrade.to
        }) {
            Some("an upgrade of it is already proposed")
        } else if any(&self.turned_down, &|it| {
            upgrade.is_breaking || !it.is_breaking || it.to == upgrade.to
        }) {
            Some("an upgrade of it was turned down")
        } else if any(&self.merged, &|it| it.from == upgrade.from) {
            Some("an upgrade of it was merged, and someone has put the old version back")
        } else if self.open.iter().any(|it| it.may_bring(upgrade)) {
            Some(COMES_WITH_ANOTHER)
        } else if self.turned_down.iter().any(|it| it.may_bring(upgrade)) {
            Some("it may have to move together with an upgrade that was turned down")
        } else {
            self.pause.filter(|_| !upgrade.is_breaking)
        };
        reason.map(str::to_owned).or_else(|| self.history.reason_to_leave(&upgrade.finding()))
    }
}
