//! Reads single environment variables, and adds each secret among them to the redactor.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

use hedgerow_formats::Redactor;
use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::{SettingsError, file};

/// Passwords that are also ordinary words in hedgerow's output, and so are not redacted on their
/// own.
const COMMON_PASSWORDS: [&str; 4] = ["hedgerow", "postgres", "rabbitmq", "password"];

/// Dummy keys that people set for a local server. These words are too common in code to redact.
const DUMMY_KEYS: [&str; 7] =
    ["anything", "whatever", "placeholder", "required", "not-needed", "lm-studio", "lmstudio"];

#[derive(Clone)]
pub(crate) struct EnvVars {
    pub values: HashMap<OsString, OsString>,
    pub redactor: Redactor,
}

impl EnvVars {
    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        let value = self.values.get(&OsString::from(name))?;
        Some(PathBuf::from(value)).filter(|_| !value.to_string_lossy().trim().is_empty())
    }

    pub(crate) fn text(&self, name: &str) -> Result<Option<String>, SettingsError> {
        let Some(value) = self.path(name) else { return Ok(None) };
        let text = value
            .to_str()
            .ok_or_else(|| SettingsError::variable(name, "is not valid UTF-8; set it again"))?;
        Ok(Some(text.trim().to_owned()))
    }

    pub(crate) fn secret(&self, name: &str) -> Result<Option<SecretString>, SettingsError> {
        let secret = self.text_or_file(name)?;
        let text = secret.as_ref().map(ExposeSecret::expose_secret);
        if let Some(text) = text.filter(|text| !DUMMY_KEYS.contains(&text.to_lowercase().as_str()))
        {
            self.redactor.add(text);
        }
        Ok(secret)
    }

    pub(crate) fn web_url(&self, name: &str) -> Result<Option<Url>, SettingsError> {
        self.text(name)?.map(|text| self.url(name, &text, &["https", "http"])).transpose()
    }

    /// Only its password is redacted, so that a message can still say which server is down.
    pub(crate) fn secret_url(
        &self,
        name: &str,
        schemes: &[&str],
    ) -> Result<Option<SecretString>, SettingsError> {
        let Some(secret) = self.text_or_file(name)? else { return Ok(None) };
        self.url(name, secret.expose_secret(), schemes)?;
        Ok(Some(secret))
    }

    fn text_or_file(&self, name: &str) -> Result<Option<SecretString>, SettingsError> {
        let file_name = format!("{name}_FILE");
        let text = match (self.text(name)?, self.path(&file_name)) {
            (Some(_), Some(_)) => {
                return Err(SettingsError::variable(
                    name,
                    format!("and {file_name} are both set; unset one"),
                ));
            }
            (None, Some(path)) => {
                let bytes = file::read(&path).map_err(|reason| SettingsError::Unreadable {
                    what: file_name.clone(),
                    path,
                    reason,
                })?;
                Some(file::text(&file_name, &bytes)?.trim().to_owned())
            }
            (text, None) => text,
        };
        Ok(text.filter(|text| !text.is_empty()).map(SecretString::from))
    }

    fn url(&self, name: &str, text: &str, schemes: &[&str]) -> Result<Url, SettingsError> {
        let wrong = |why: String| {
            SettingsError::variable(
                name,
                format!("must be a URL that starts with {}://{why}", schemes[0]),
            )
        };
        let url = Url::parse(text).map_err(|error| wrong(format!(" ({error})")))?;
        if !schemes.contains(&url.scheme()) {
            return Err(wrong(String::new()));
        }
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
        let in_user_info = url.password().map(decoded);
        if let Some(password) = &in_user_info {
            self.redactor.add(format!("{}:{password}@", decoded(url.username())));
        }
        let in_query =
            url.query_pairs().filter(|(key, _)| key == "password").map(|(_, value)| value);
        for password in in_query.chain(in_user_info) {
            if !COMMON_PASSWORDS.contains(&password.as_ref()) {
                self.redactor.add(password);
            }
        }
        Ok(url)
    }
}
