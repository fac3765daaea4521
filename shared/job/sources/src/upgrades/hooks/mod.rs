//! pre-commit's pins: reading and editing them (`config`), finding newer tags (`tags`), and running
//! a hook at its new tag (`run`).

mod config;
mod run;
mod tags;

use serde::{Deserialize, Serialize};

pub(super) use self::config::{HOOKS_FILE, HookConfig, HookPin};
pub(super) use self::run::{HookRun, run_hooks};
pub(super) use self::tags::{HookTag, newer_tags};

/// A hook repository's move to another tag.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct HookUpgrade {
    pub url: String,
    pub tag: String,
    /// The tag's commit, for a pin that is frozen.
    pub commit: String,
}

/// The numbers of a release's tag, such as `v1.2.3`. `None` for a pre-release or any other name.
pub(super) fn tag_numbers(tag: &str) -> Option<Vec<u64>> {
    let numbers: Option<Vec<_>> =
        tag.strip_prefix('v').unwrap_or(tag).split('.').map(|it| it.parse().ok()).collect();
    // A tag such as `v1` moves, and is no release.
    numbers.filter(|it| it.len() > 1 && !tag.contains('+'))
}

fn quote(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}
