//! The most that a trial may spend, which follows from the budgets in the settings.

use hedgerow_domain::Spend;
use hedgerow_settings::{ModelRole, Settings, Usd};
use serde::Serialize;

/// A limit on all of a trial's tasks together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct SpendingCap {
    pub tokens: u64,
    /// `None` if no budget is in dollars, and a model has no price.
    pub micro_usd: Option<u64>,
}

impl SpendingCap {
    /// Each fix gets a task's budget, and all of them together one day's.
    pub fn of(settings: &Settings, fixes: usize) -> Self {
        let (budget, fixes) = (&settings.budget, fixes as u64);
        let tokens = budget.task_tokens.saturating_mul(fixes).min(budget.day_tokens);
        let dollars = [
            budget.task_usd.map(|usd| usd.micros.saturating_mul(fixes)),
            budget.day_usd.map(|usd| usd.micros),
            highest_price(settings).map(|price| tokens.saturating_mul(price).div_ceil(1_000_000)),
        ];
        Self { tokens, micro_usd: dollars.into_iter().flatten().min() }
    }

    /// The settings for the next task, whose budget is at most what is left. `None` if nothing is.
    pub fn next_settings(self, settings: &Settings, spent: Spend) -> Option<Settings> {
        let tokens = self.tokens.saturating_sub(spent.tokens);
        let micros = self.micro_usd.map(|most| most.saturating_sub(spent.micro_usd));
        let mut settings = settings.clone();
        let budget = &mut settings.budget;
        budget.task_tokens = budget.task_tokens.min(tokens);
        // Without a budget in dollars, the limit on tokens keeps to the figure in dollars.
        let in_dollars = budget.task_usd.or(budget.day_usd).zip(micros);
        budget.task_usd = in_dollars.map(|(own, left)| Usd { micros: own.micros.min(left) });
        (tokens > 0 && in_dollars.is_none_or(|(_, left)| left > 0)).then_some(settings)
    }
}

/// For a million tokens of any kind, from any model that a task may call.
fn highest_price(settings: &Settings) -> Option<u64> {
    use ModelRole::{ActionReview, Gardener, Planner, Reviewer};
    let reviews_actions = settings.action_review.enabled.then_some(ActionReview);
    let roles = [Gardener, Reviewer, Planner].into_iter().chain(reviews_actions);
    let prices = roles.filter_map(|role| settings.models.for_role(role)).map(|model| {
        settings.prices.of(model).map(|price| price.input.micros.max(price.output.micros))
    });
    prices.collect::<Option<Vec<_>>>()?.into_iter().max()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_gets_no_more_than_the_trial_has_left() {
        let mut settings = Settings::default();
        (settings.budget.task_tokens, settings.budget.day_tokens) = (100, 250);
        assert_eq!(SpendingCap::of(&settings, 2), SpendingCap { tokens: 200, micro_usd: None });
        settings.budget.day_usd = Some(Usd { micros: 50 });
        let cap = SpendingCap::of(&settings, 3);
        assert_eq!(cap, SpendingCap { tokens: 250, micro_usd: Some(50) });

        let next = |tokens, micro_usd| {
            let budget = cap.next_settings(&settings, Spend { tokens, micro_usd })?.budget;
            Some((budget.task_tokens, budget.task_usd?.micros))
        };
        assert_eq!([next(0, 0), next(220, 45)], [Some((100, 50)), Some((30, 5))]);
        assert_eq!([next(250, 0), next(0, 50)], [None, None]);
    }
}
