//! How long a job rests after a setback.

use std::time::Duration;

use hedgerow_domain::{AttemptFailure, WaitCause};
use hedgerow_store::DelayReason;

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);

/// The longer a wait has lasted, the less often its job looks again. `waited` is unknown for a
/// repository's own jobs, which keep a steady pace.
pub(crate) fn after(
    setback: &AttemptFailure,
    retry_after: Option<Duration>,
    waited: Option<Duration>,
    is_news: bool,
    poll: Duration,
) -> (DelayReason, Duration) {
    let growing = |least: Duration, most| (waited.unwrap_or(20 * SECOND) / 2).min(most).max(least);
    match setback {
        AttemptFailure::HandedBack { .. } | AttemptFailure::TimedOut { .. } => {
            (DelayReason::Retry, Duration::ZERO)
        }
        AttemptFailure::Crashed { .. } => (DelayReason::Retry, SECOND),
        AttemptFailure::NeedsPerson { .. } => (DelayReason::Poll, poll),
        AttemptFailure::Waiting { cause, .. } => match cause {
            WaitCause::Outage | WaitCause::Machine => {
                let asked = retry_after.unwrap_or_default().min(24 * HOUR);
                (DelayReason::Outage, growing(SECOND, 5 * MINUTE).max(asked))
            }
            // A server that is shutting down can refuse a good key.
            WaitCause::Access if is_news && waited.is_none_or(|waited| waited < MINUTE) => {
                (DelayReason::Poll, MINUTE)
            }
            // A refused key is not tried over and over, nor is a failing test suite.
            WaitCause::Access | WaitCause::BaseFailing => {
                (DelayReason::Poll, growing(15 * MINUTE, 6 * HOUR))
            }
            WaitCause::DayBudget | WaitCause::Setup => {
                (DelayReason::Poll, growing(poll, 15 * MINUTE))
            }
            WaitCause::Settings if waited.is_some() => (DelayReason::Poll, growing(poll, HOUR)),
            WaitCause::Settings
            | WaitCause::NoModel
            | WaitCause::DirtyCheckout
            | WaitCause::Rewound
            | WaitCause::Stopped
            | WaitCause::CleanupPull => (DelayReason::Poll, poll),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delay(cause: WaitCause, retry_after: Option<Duration>, waited: Duration) -> Duration {
        let setback = AttemptFailure::Waiting { cause, reason: String::new(), checkpoint: None };
        after(&setback, retry_after, Some(waited), waited.is_zero(), MINUTE).1
    }

    #[test]
    fn an_outage_is_tried_less_often_as_it_lasts_and_never_sooner_than_the_server_asks() {
        assert_eq!(delay(WaitCause::Outage, None, Duration::ZERO), SECOND);
        assert_eq!(delay(WaitCause::Outage, None, 2 * MINUTE), MINUTE);
        assert_eq!(delay(WaitCause::Outage, None, 9 * HOUR), 5 * MINUTE);
        assert_eq!(delay(WaitCause::Outage, Some(HOUR), Duration::ZERO), HOUR);
    }

    #[test]
    fn a_refused_key_gets_one_early_try_and_is_then_not_hammered() {
        assert_eq!(delay(WaitCause::Access, None, Duration::ZERO), MINUTE);
        assert_eq!(delay(WaitCause::Access, None, MINUTE), 15 * MINUTE);
    }
}
