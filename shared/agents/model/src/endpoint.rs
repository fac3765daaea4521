//! Resolves a model's name and the operator's variables to a URL and a key.

use hedgerow_formats::Redactor;
use secrecy::{ExposeSecret, SecretString};
use url::{Host, Url};

use crate::ModelError;
use crate::wire::Protocol;

pub const ANTHROPIC_URL: &str = "https://api.anthropic.com";

/// Each provider's key and base URL. With no URL the hosted service is used, which needs a key.
#[derive(Clone, Debug, Default)]
pub struct Endpoints {
    pub anthropic_key: Option<SecretString>,
    pub anthropic_base_url: Option<String>,
    pub openai_key: Option<SecretString>,
    pub openai_base_url: Option<String>,
    /// Masks the secrets in every request.
    pub redactor: Redactor,
}

pub(crate) struct Endpoint {
    /// As the operator wrote it: `provider/NAME`.
    pub name: String,
    /// The name without the provider prefix.
    pub model: String,
    pub protocol: Protocol,
    pub url: Url,
    pub key: Option<SecretString>,
    /// The prefix of the provider's environment variables.
    pub variables: &'static str,
}

impl Endpoint {
    pub fn new(name: &str, endpoints: &Endpoints) -> Result<Self, ModelError> {
        let name = name.trim();
        let (protocol, model) = parse_name(name).ok_or_else(|| {
            ModelError::Denied(format!(
                "`{name}` does not name a model. \
                 Write anthropic/NAME, openai/NAME or openai-responses/NAME."
            ))
        })?;
        let Endpoints { anthropic_key, anthropic_base_url, openai_key, openai_base_url, .. } =
            endpoints;
        let (variables, key, base, hosted) = match protocol {
            Protocol::Messages => ("ANTHROPIC", anthropic_key, anthropic_base_url, ANTHROPIC_URL),
            _ => ("OPENAI", openai_key, openai_base_url, "https://api.openai.com"),
        };
        let key = key.as_ref().map(|key| key.expose_secret().trim()).filter(|key| !key.is_empty());
        let base = base.as_deref().map(str::trim).filter(|base| !base.is_empty());
        if key.is_none() && base.is_none() {
            return Err(ModelError::Denied(format!(
                "{name} needs a key. Set {variables}_API_KEY, \
                 or {variables}_BASE_URL for a server that needs none."
            )));
        }
        if key.is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(ModelError::Denied(format!(
                "{variables}_API_KEY contains a space or another invalid character. Set it again."
            )));
        }
        // The error does not quote the URL, which may contain a password.
        let url = address(base.unwrap_or(hosted), protocol).ok_or_else(|| {
            ModelError::Denied(format!(
                "{variables}_BASE_URL is not a web address. Write it as http://HOST:PORT/v1."
            ))
        })?;
        let key = key.map(SecretString::from);
        Ok(Self { name: name.into(), model: model.into(), protocol, url, key, variables })
    }

    pub fn is_loopback(&self) -> bool {
        match self.url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        }
    }

    /// The model and its server, for messages.
    pub fn label(&self) -> String {
        format!("{} at {}", self.name, self.url.origin().ascii_serialization())
    }

    /// Makes a server's text safe for a message: one short line, without the key or password.
    pub fn quote(&self, text: &str) -> String {
        const MAX_CHARS: usize = 400;
        let secrets = [self.key.as_ref().map(|key| key.expose_secret()), self.url.password()];
        let hide = |text: String, secret| text.replace(secret, "[secret]");
        let text = secrets.into_iter().flatten().fold(text.to_owned(), hide);
        let words = text.split(|c: char| c.is_whitespace() || c.is_control());
        let words = words.filter(|word| !word.is_empty());
        let line: String =
            words.flat_map(|word| word.chars().chain([' '])).take(MAX_CHARS).collect();
        line.trim_end_matches([' ', '.']).into()
    }
}

fn parse_name(name: &str) -> Option<(Protocol, &str)> {
    let (provider, model) = name.split_once('/').filter(|(_, model)| !model.is_empty())?;
    let protocol = match provider.to_ascii_lowercase().as_str() {
        "anthropic" => Protocol::Messages,
        "openai" => Protocol::Chat,
        "openai-responses" => Protocol::Responses,
        _ => return None,
    };
    Some((protocol, model))
}

fn address(base: &str, protocol: Protocol) -> Option<Url> {
    let mut url = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let path = url.path().trim_end_matches('/');
    let is_version = |part: &str| matches!(part.as_bytes(), [b'v', b'0'..=b'9', ..]);
    // Gateways follow each provider's own client: Anthropic's adds /v1, OpenAI's never does.
    let versioned = match protocol {
        Protocol::Messages => path.ends_with("/v1"),
        _ => path.split('/').any(is_version),
    };
    let path = format!("{path}{}/{}", if versioned { "" } else { "/v1" }, protocol.path());
    url.set_path(&path);
    Some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_url_gets_a_version_only_when_it_lacks_one() {
        for (protocol, base, expected) in [
            (Protocol::Chat, "http://h:1", "http://h:1/v1/chat/completions"),
            (Protocol::Chat, "http://h:1/v1/", "http://h:1/v1/chat/completions"),
            (Protocol::Chat, "https://h/api", "https://h/api/v1/chat/completions"),
            (Protocol::Chat, "https://h/v1beta/x/", "https://h/v1beta/x/chat/completions"),
            (Protocol::Responses, "https://h/v1?a=b", "https://h/v1/responses?a=b"),
            (Protocol::Messages, "https://h/", "https://h/v1/messages"),
            (Protocol::Messages, "https://h/v1", "https://h/v1/messages"),
            (Protocol::Messages, "https://h/v1/gateway", "https://h/v1/gateway/v1/messages"),
        ] {
            assert_eq!(address(base, protocol).unwrap().as_str(), expected);
        }
    }
}
