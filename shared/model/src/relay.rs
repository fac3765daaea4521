//! Passes another program's calls on to a provider, with the key that the program never sees.

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use tokio::sync::mpsc::UnboundedSender;

use crate::conversation::tokens_in;
use crate::endpoint::Endpoint;
use crate::wire::Protocol;
use crate::{Endpoints, Model, ModelError, Reply};

/// The headers that switch a provider's features. Credentials and cookies are not among them.
const PASSED_HEADERS: [&str; 9] = [
    "accept",
    "anthropic-beta",
    "anthropic-version",
    "openai-beta",
    "originator",
    "session-id",
    "user-agent",
    "x-codex-",
    "x-openai-internal-",
];

/// The way to one provider.
pub struct Relay {
    model: Model,
    endpoints: Endpoints,
}

/// A request as its program wrote it.
pub struct Relayed<'a> {
    pub path: &'a str,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
    /// As the provider knows it.
    pub model: &'a str,
}

/// A successful response as it arrives: its type, then its bytes.
pub enum Piece {
    ContentType(Option<HeaderValue>),
    Bytes(Vec<u8>),
}

impl Relayed<'_> {
    pub fn estimated_tokens(&self) -> u64 {
        tokens_in(self.body.len())
    }
}

impl Relay {
    /// To the provider of the model of that name. Fails as [`Model::new`] does.
    pub fn new(name: &str, endpoints: &Endpoints) -> Result<Self, ModelError> {
        Ok(Self { model: Model::new(name, endpoints)?, endpoints: endpoints.clone() })
    }

    /// Whether the path is one at which this provider's models answer.
    pub fn serves(&self, path: &str) -> bool {
        self.provider_at(path).is_some()
    }

    /// In place of the endpoints' redactor.
    pub fn mask_with(&mut self, redactor: hedgerow_formats::Redactor) {
        self.model.redactor = redactor;
    }

    /// The name of another model of this provider, as the operator would write it.
    pub fn name_of(&self, model: &str) -> String {
        format!("{}/{model}", self.model.name().split('/').next().unwrap_or_default())
    }

    /// Asks once. A refusal sends no piece, as its words may hold the key.
    pub async fn pass(
        &self,
        request: &Relayed<'_>,
        pieces: &UnboundedSender<Piece>,
    ) -> Result<Reply, ModelError> {
        let provider = self.provider_at(request.path).ok_or_else(|| {
            ModelError::Rejected(format!("{} is not a model's endpoint.", request.path))
        })?;
        let mut endpoint =
            Endpoint::new(&format!("{provider}/{}", request.model), &self.endpoints)?;
        endpoint.name = self.name_of(request.model);

        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        for (name, value) in request.headers {
            if PASSED_HEADERS.iter().any(|start| name.as_str().starts_with(start))
                && name != "accept-encoding"
            {
                headers.append(name, value.clone());
            }
        }
        let model = self.model.at(endpoint);
        let draft = model.forward(headers, request.body.to_vec(), pieces.clone()).await?;
        Ok(draft.into_record(model.name(), request.estimated_tokens()))
    }

    fn provider_at(&self, path: &str) -> Option<&'static str> {
        match (self.model.protocol(), path) {
            (Protocol::Messages, "/v1/messages") => Some("anthropic"),
            (Protocol::Messages, _) => None,
            (_, "/v1/chat/completions") => Some("openai"),
            (_, "/v1/responses") => Some("openai-responses"),
            _ => None,
        }
    }
}
