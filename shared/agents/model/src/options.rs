//! What the operator chose for a model, beyond its name.

use std::time::Duration;

/// The settings of one role's model. The default leaves each to the provider, and retries nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelOptions {
    /// The key of the setting that names the model.
    pub name_key: Option<String>,
    pub effort: Option<KeyedValue<&'static str>>,
    /// The most tokens in one reply, thinking included.
    pub reply_tokens: Option<KeyedValue<u32>>,
    /// How long one call may spend waiting to try again.
    pub retry_time: Duration,
}

/// A setting's value, with the key that an error names if the server refuses it.
#[derive(Clone, Debug, PartialEq)]
pub struct KeyedValue<T> {
    pub key: String,
    pub value: T,
}

impl ModelOptions {
    pub(crate) fn name_key(&self) -> &str {
        self.name_key.as_deref().unwrap_or("[models]")
    }
}
