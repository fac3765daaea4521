//! What one model call counts for in the budgets.

use hedgerow_domain::Spend;
use hedgerow_model::TokenUsage;
use hedgerow_settings::{Price, Usd};

/// Without a price, this many cached tokens count as one. Most providers charge that, or less.
const CACHE_READS_PER_TOKEN: u64 = 10;

/// A cached token counts for its share of a fresh one's price. An agent sends its whole conversation
/// with each call, so counting them in full would end a long task that has cost little.
pub(crate) fn cost_of(usage: &TokenUsage, price: Option<&Price>) -> Spend {
    let fresh = usage.input.saturating_sub(usage.cache_read.saturating_add(usage.cache_write));
    let weighed = |count: u64, cached: Option<Usd>| {
        let input = u128::from(price?.input.micros);
        let total = u128::from(count) * u128::from(cached?.micros);
        (input > 0).then(|| saturated(total.div_ceil(input)))
    };
    let read = weighed(usage.cache_read, price.and_then(|price| price.cache_read));
    let written = weighed(usage.cache_write, price.and_then(|price| price.cache_write));
    let parts = [
        fresh,
        read.unwrap_or(usage.cache_read.div_ceil(CACHE_READS_PER_TOKEN)),
        written.unwrap_or(usage.cache_write),
        usage.output,
    ];
    let micro_usd = price.map_or(0, |price| {
        let parts = [
            (fresh, price.input),
            (usage.cache_read, price.cache_read.unwrap_or(price.input)),
            (usage.cache_write, price.cache_write.unwrap_or(price.input)),
            (usage.output, price.output),
        ];
        let costs = parts.iter().map(|(count, usd)| u128::from(*count) * u128::from(usd.micros));
        saturated(costs.sum::<u128>().div_ceil(1_000_000))
    });
    Spend { tokens: parts.into_iter().fold(0, u64::saturating_add), micro_usd }
}

fn saturated(number: u128) -> u64 {
    number.try_into().unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use hedgerow_settings::Prices;

    use super::*;

    #[test]
    fn cached_tokens_count_for_what_they_cost() {
        let usage = TokenUsage {
            input: 101_000,
            cache_read: 96_000,
            cache_write: 4000,
            output: 500,
            ..TokenUsage::default()
        };
        for (model, tokens, micro_usd) in [
            ("anthropic/claude-sonnet-4-5", 16_100, 54_300),
            ("anthropic/claude-sonnet-4-5-20250929", 16_100, 54_300),
            ("openai/anthropic/claude-sonnet-4.5", 16_100, 54_300),
            ("openai/gpt-4.1-2025-04-14", 29_500, 62_000),
            ("openai/claude-sonnet-4-5-distilled", 15_100, 0),
        ] {
            let price = Prices::default().of(model);
            assert_eq!(cost_of(&usage, price.as_ref()), Spend { tokens, micro_usd }, "{model}");
        }
        assert_eq!(
            cost_of(&usage, Some(&Price::default())),
            Spend { tokens: 15_100, micro_usd: 0 }
        );
    }
}
