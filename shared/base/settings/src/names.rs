//! The names of models and of environment variables.

use std::str::FromStr;

use toml::Value;

use crate::environment::is_secret_variable;
use crate::value::FromValue;

const PROVIDERS: [&str; 3] = ["anthropic", "openai", "openai-responses"];

/// A model's name as `PROVIDER/NAME`, with a provider that hedgerow supports.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ModelName(String);

impl ModelName {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for ModelName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (provider, name) = text.trim().split_once('/').unwrap_or_default();
        let provider = provider.to_lowercase().replace('_', "-");
        if PROVIDERS.contains(&provider.as_str())
            && !name.is_empty()
            && !name.contains(char::is_whitespace)
        {
            return Ok(Self(format!("{provider}/{name}")));
        }
        let forms = PROVIDERS.map(|provider| format!("{provider}/NAME")).join(" or ");
        Err(format!("must be {forms}, not {text:?}; openai/ serves any compatible server"))
    }
}

impl FromValue for ModelName {
    fn from_value(value: &Value) -> Result<Self, String> {
        String::from_value(value)?.parse()
    }
}

/// The error does not quote an invalid entry, because `NAME=value` may contain a secret.
pub(crate) fn check_variable_names(names: &[String]) -> Result<(), String> {
    let is_name = |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    match names.iter().position(|name| !is_name(name)) {
        Some(index) => Err(format!(
            "takes the names of variables, without values; entry {} is not one",
            index + 1
        )),
        None => Ok(()),
    }
}

pub(crate) fn check_visible_variables(names: &[String]) -> Result<(), String> {
    check_variable_names(names)?;
    match names.iter().find(|name| is_secret_variable(name)) {
        Some(name) => Err(format!("would show the secret {name} to a model's commands; remove it")),
        None => Ok(()),
    }
}
