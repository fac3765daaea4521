//! Dollars, and what each model costs.

use std::collections::BTreeMap;

use toml::Value;

use crate::list_prices::list_price;
use crate::table::{KeyLocation, Setting, entries};
use crate::value::{FromValue, wrong_type};
use crate::{ModelName, Price, SettingsError};

const MAX_DOLLARS: f64 = 1e9;

/// An amount of US dollars, kept in millionths so that sums are exact.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usd {
    pub micros: u64,
}

impl Usd {
    pub(crate) fn of_dollars(dollars: f64) -> Self {
        Self { micros: (dollars * 1e6).round() as u64 }
    }
}

impl FromValue for Usd {
    fn from_value(value: &Value) -> Result<Self, String> {
        let written = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let dollars = written.trim().trim_start_matches('$').parse::<f64>().ok();
        let dollars = dollars.filter(|dollars| (0.0..=MAX_DOLLARS).contains(dollars));
        let dollars = dollars.ok_or_else(|| wrong_type("dollars, such as 2.5", value))?;
        Ok(Self::of_dollars(dollars))
    }
}

/// The `[prices]` table: each model's price, by its `PROVIDER/NAME`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Prices(BTreeMap<String, Price>);

impl Prices {
    /// The operator's price, or else the list price of a well-known model.
    pub fn of(&self, model: &str) -> Option<Price> {
        self.0.get(model).cloned().or_else(|| list_price(model))
    }

    pub fn is_set_for(&self, model: &str) -> bool {
        self.0.contains_key(model)
    }
}

impl Setting for Prices {
    fn apply(&mut self, value: &Value, at: &KeyLocation) -> Result<(), SettingsError> {
        for (name, value) in entries(value, at)? {
            let at = at.child(name);
            let model: ModelName = name.parse().map_err(|problem| at.refuse(problem))?;
            self.0.entry(model.as_str().to_owned()).or_default().apply(value, &at)?;
        }
        Ok(())
    }
}
