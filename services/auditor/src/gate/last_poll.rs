//! The record of a repository's last complete poll, and what makes another one necessary.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{KEEP_LOOKING, spread};

/// A fingerprint does not show everything, such as who has write access. So an unchanged repository
/// is still polled in full once in this many intervals, or up to twice as often.
const INTERVALS_PER_FULL_POLL: u32 = 360;
const LONGEST_WITHOUT_FULL_POLL: Duration = Duration::from_hours(6);

/// Everything but the time that a poll's result depends on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct PollInputs {
    /// The fingerprint, or a hash of the branches. `None` if it could not be read.
    pub forge: Option<String>,
    pub log: u64,
    pub settings: String,
    pub wakes: i64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct LastPoll {
    pub inputs: PollInputs,
    pub at: Timestamp,
    pub unchanged_since: Timestamp,
    /// False if it may have missed a change that the fingerprint will never show.
    pub is_settled: bool,
    /// When work falls due although nothing changes.
    pub deadline: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PollReason {
    First,
    Change,
    /// Only a poll can tell. That recurs in every interval, so all other polls go first.
    Unknown,
    /// No change is known, so the poll can wait for quota.
    Routine,
}

impl LastPoll {
    pub(super) fn reason_to_poll(
        &self,
        inputs: &PollInputs,
        now: Timestamp,
        interval: Duration,
        seed: u32,
    ) -> Option<PollReason> {
        let PollInputs { forge, log, settings, wakes } = inputs;
        let last = &self.inputs;
        let is_due = self.deadline.is_some_and(|at| at != KEEP_LOOKING && at <= now);
        let forge_calls = forge.is_some() && (*forge != last.forge || !self.is_settled);
        if is_due || forge_calls || (log, wakes) != (&last.log, &last.wakes) {
            return Some(PollReason::Change);
        }
        if forge.is_none() || self.deadline == Some(KEEP_LOOKING) {
            return Some(PollReason::Unknown);
        }
        let longest = (interval * INTERVALS_PER_FULL_POLL).min(LONGEST_WITHOUT_FULL_POLL);
        let is_old = now.duration_since(self.at).unsigned_abs() >= spread(longest, seed);
        (is_old || *settings != last.settings).then_some(PollReason::Routine)
    }
}

#[cfg(test)]
mod tests {
    use super::PollReason::{Change, Routine, Unknown};
    use super::*;

    fn minute(count: i64) -> Timestamp {
        Timestamp::from_second(count * 60).unwrap()
    }

    fn last() -> LastPoll {
        let forge = Some("a".to_owned());
        LastPoll {
            inputs: PollInputs { forge, log: 1, settings: "s".to_owned(), wakes: 0 },
            at: minute(0),
            unchanged_since: minute(0),
            is_settled: true,
            deadline: None,
        }
    }

    fn reason(last: &LastPoll, inputs: &PollInputs, at: i64, seed: u32) -> Option<PollReason> {
        last.reason_to_poll(inputs, minute(at), Duration::from_mins(1), seed)
    }

    #[test]
    fn each_input_calls_for_a_poll_when_it_changes() {
        let same = || last().inputs;
        for (inputs, expected) in [
            (same(), None),
            (PollInputs { forge: Some("b".to_owned()), ..same() }, Some(Change)),
            (PollInputs { log: 2, ..same() }, Some(Change)),
            (PollInputs { wakes: 1, ..same() }, Some(Change)),
            (PollInputs { settings: "t".to_owned(), ..same() }, Some(Routine)),
        ] {
            assert_eq!(reason(&last(), &inputs, 1, 0), expected, "{inputs:?}");
        }
    }

    #[test]
    fn a_repository_without_a_fingerprint_is_always_polled() {
        let inputs = PollInputs { forge: None, ..last().inputs };
        let last = LastPoll { inputs: inputs.clone(), ..last() };
        assert_eq!(reason(&last, &inputs, 1, 0), Some(Unknown));
        assert_eq!(reason(&last, &PollInputs { wakes: 1, ..inputs }, 1, 0), Some(Change));
    }

    #[test]
    fn time_alone_calls_for_a_poll() {
        let inputs = last().inputs;
        let due = LastPoll { deadline: Some(minute(9)), ..last() };
        assert_eq!([8, 9].map(|at| reason(&due, &inputs, at, 0)), [None, Some(Change)]);
        assert_eq!(reason(&LastPoll { is_settled: false, ..last() }, &inputs, 1, 0), Some(Change));
        let looking = LastPoll { deadline: Some(KEEP_LOOKING), ..last() };
        assert_eq!(reason(&looking, &inputs, 1, 0), Some(Unknown));
        for (seed, first) in [(0, 180), (u32::MAX, 360)] {
            let reasons = [first - 1, first].map(|at| reason(&last(), &inputs, at, seed));
            assert_eq!(reasons, [None, Some(Routine)]);
        }
    }
}
