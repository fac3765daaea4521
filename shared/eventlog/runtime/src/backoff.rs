//! How long a job is delayed after a failed attempt.

use std::time::Duration;

use hedgerow_domain::WaitCause;
use hedgerow_store::DelayReason;

use crate::exit::FailureKind;

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);

/// The delay grows with the time already `waited`. That is `None` for a repository's own jobs,
/// whose delay is constant. `is_new` is false if the previous attempt failed in the same way.
pub(crate) fn after(
    kind: FailureKind,
    retry_after: Option<Duration>,
    waited: Option<Duration>,
    is_new: bool,
    poll: Duration,
) -> (DelayReason, Duration) {
    let growing = |least: Duration, most| (waited.unwrap_or(20 * SECOND) / 2).min(most).max(least);
    match kind {
        FailureKind::HandedBack | FailureKind::TimedOut => (DelayReason::Retry, Duration::ZERO),
        FailureKind::Crashed => (DelayReason::Retry, SECOND),
        FailureKind::NeedsPerson => (DelayReason::Poll, poll),
        FailureKind::Waiting(cause) => match cause {
            WaitCause::Outage | WaitCause::Machine => {
                let asked = retry_after.unwrap_or_default().min(24 * HOUR);
                (DelayReason::Outage, growing(SECOND, 5 * MINUTE).max(asked))
            }
            // A server that is shutting down can refuse a good key.
            WaitCause::Access if is_new && waited.is_none_or(|waited| waited < MINUTE) => {
                (DelayReason::Poll, MINUTE)
            }
            // Do not keep retrying a refused key or a failing test suite.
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
        after(FailureKind::Waiting(cause), retry_after, Some(waited), waited.is_zero(), MINUTE).1
    }

    #[test]
    fn an_outage_is_tried_less_often_as_it_lasts_and_never_sooner_than_the_server_asks() {
        assert_eq!(delay(WaitCause::Outage, None, Duration::ZERO), SECOND);
        assert_eq!(delay(WaitCause::Outage, None, 2 * MINUTE), MINUTE);
        assert_eq!(delay(WaitCause::Outage, None, 9 * HOUR), 5 * MINUTE);
        assert_eq!(delay(WaitCause::Outage, Some(HOUR), Duration::ZERO), HOUR);
    }

    #[test]
    fn a_refused_key_is_retried_once_soon_and_then_rarely() {
        assert_eq!(delay(WaitCause::Access, None, Duration::ZERO), MINUTE);
        assert_eq!(delay(WaitCause::Access, None, MINUTE), 15 * MINUTE);
    }
}
