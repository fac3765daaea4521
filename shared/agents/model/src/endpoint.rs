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
    /// Marks the turns in this model's format, which only it is sent back.
    pub author: String,
    pub url: Url,
    /// For a base whose path has no version: the address to try if `url` is not found.
    pub versioned_url: Option<Url>,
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
        let (url, versioned_url) =
            addresses(base.unwrap_or(hosted), protocol).ok_or_else(|| {
                ModelError::Denied(format!(
                    "{variables}_BASE_URL is not a web address. Write it as http://HOST:PORT/v1."
                ))
            })?;
        let key = key.map(SecretString::from);
        let (name, author, model) = (name.into(), name.into(), model.into());
        Ok(Self { name, model, protocol, author, url, versioned_url, key, variables })
    }

    /// The same model through Responses, if this is Chat Completions.
    pub fn in_responses(&self, endpoints: &Endpoints) -> Option<Self> {
        let name = format!("openai-responses/{}", self.model);
        let other = Self::new(&name, endpoints).ok().filter(|_| self.protocol == Protocol::Chat)?;
        Some(Self { name: self.name.clone(), ..other })
    }

    /// Azure's older API takes a key only in its own header.
    pub fn is_azure(&self) -> bool {
        self.url.path().contains("/openai/deployments/")
            || self.url.query_pairs().any(|(name, _)| name == "api-version")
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

/// The address, and another to try if the first is not found.
fn addresses(base: &str, protocol: Protocol) -> Option<(Url, Option<Url>)> {
    let base = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    // Azure's portal shows the whole address of one API.
    let path = base.path().trim_end_matches('/');
    let path = [Protocol::Messages, Protocol::Chat, Protocol::Responses]
        .iter()
        .find_map(|any| path.strip_suffix(any.path())?.strip_suffix('/'))
        .unwrap_or(path);
    let at = |version: &str| {
        let mut url = base.clone();
        url.set_path(&format!("{path}{version}/{}", protocol.path()));
        url
    };
    let is_version = |part: &str| matches!(part.as_bytes(), [b'v', b'0'..=b'9', ..]);
    // Gateways follow each provider's own client: Anthropic's adds /v1, OpenAI's never does.
    Some(match protocol {
        Protocol::Messages if path.ends_with("/v1") => (at(""), None),
        Protocol::Messages => (at("/v1"), None),
        _ if path.is_empty() => (at("/v1"), None),
        _ => (at(""), (!path.split('/').any(is_version)).then(|| at("/v1"))),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_url_gets_a_version_where_the_providers_own_client_or_a_bare_host_needs_one() {
        const AZURE: &str = "https://h/openai/deployments/d/chat/completions?api-version=1";
        for (protocol, base, expected) in [
            (Protocol::Chat, "http://h:1", "http://h:1/v1/chat/completions"),
            (Protocol::Chat, "http://h:1/v1/", "http://h:1/v1/chat/completions"),
            (Protocol::Chat, "https://h/openai/deployments/d?api-version=1", AZURE),
            (Protocol::Chat, AZURE, AZURE),
            (Protocol::Chat, "https://h/v1beta/x/", "https://h/v1beta/x/chat/completions"),
            (Protocol::Responses, "https://h/v1?a=b", "https://h/v1/responses?a=b"),
            (Protocol::Messages, "https://h/", "https://h/v1/messages"),
            (Protocol::Messages, "https://h/v1", "https://h/v1/messages"),
            (Protocol::Messages, "https://h/v1/gateway", "https://h/v1/gateway/v1/messages"),
        ] {
            assert_eq!(addresses(base, protocol).unwrap().0.as_str(), expected);
        }
    }
}
