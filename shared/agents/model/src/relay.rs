//! Forwards an external agent's calls to a provider, adding the key that the agent never sees.

use std::sync::{Mutex, MutexGuard, PoisonError};

use reqwest::header::{HeaderMap, HeaderValue};
use tokio::sync::mpsc::UnboundedSender;

use crate::conversation::tokens_in;
use crate::endpoint::Endpoint;
use crate::request_filter::{FilteredRequest, filter, quoted};
use crate::wire::Protocol;
use crate::{Endpoints, Model, ModelError, ModelOptions, Reply};

/// Prefixes of the headers that are forwarded. Credentials and cookies are not among them.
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

/// `claude` treats each of these as an alias for the newest model of that family.
const FAMILIES: [&str; 3] = ["opus", "sonnet", "haiku"];

/// Gives one external agent access to the allowed models of one provider.
pub struct Relay {
    model: Model,
    endpoints: Endpoints,
    served: Mutex<AllowedModels>,
}

struct AllowedModels {
    /// Names without the provider prefix.
    models: Vec<String>,
    /// Whether the external agent may still choose a model.
    is_open: bool,
}

/// A request that has been checked and filtered, and may be sent to the provider.
pub struct AdmittedRequest<'a> {
    provider: &'static str,
    headers: &'a HeaderMap,
    filtered: FilteredRequest,
}

/// One part of a successful response. The content type comes first, then the bytes.
pub enum ResponseChunk {
    ContentType(Option<HeaderValue>),
    Bytes(Vec<u8>),
}

impl AdmittedRequest<'_> {
    /// The requested model, without the provider prefix.
    pub fn model(&self) -> &str {
        &self.filtered.model
    }

    pub fn estimated_tokens(&self) -> u64 {
        tokens_in(self.filtered.body.len())
    }
}

impl Relay {
    /// A relay that allows this model. Fails as [`Model::new`] does.
    pub fn new(name: &str, endpoints: &Endpoints) -> Result<Self, ModelError> {
        let (model, endpoints) = (Model::new(name, endpoints)?, endpoints.clone());
        let served = Mutex::new(AllowedModels { models: Vec::new(), is_open: false });
        Ok(Self { model, endpoints, served }.also_allow([name]))
    }

    /// A relay that allows the models that the external agent requests by default. No further
    /// model is allowed once a model has replied with tools available, because that model could influence
    /// later requests.
    pub fn for_first_requested_model(
        provider: &str,
        endpoints: &Endpoints,
    ) -> Result<Self, ModelError> {
        let served = Mutex::new(AllowedModels { models: Vec::new(), is_open: true });
        Ok(Self { served, ..Self::new(&format!("{provider}/default"), endpoints)? })
    }

    /// Also allows these models, if they belong to the same provider.
    pub fn also_allow<'n>(self, names: impl IntoIterator<Item = &'n str>) -> Self {
        let is_anthropic = self.model.protocol() == Protocol::Messages;
        let named = names.into_iter().filter_map(|name| name.trim().split_once('/'));
        let own = named.filter(|(it, _)| it.eq_ignore_ascii_case("anthropic") == is_anthropic);
        self.served().models.extend(own.map(|(_, model)| model.to_owned()));
        self
    }

    /// Sets how long a call is retried, and the settings that errors name. It changes no request.
    pub fn with_options(self, options: ModelOptions) -> Self {
        Self { model: self.model.with_options(options), ..self }
    }

    /// Whether the path is one of this provider's model endpoints.
    pub fn serves(&self, path: &str) -> bool {
        self.provider_at(path).is_some()
    }

    /// Replaces the endpoints' redactor.
    pub fn mask_with(&mut self, redactor: hedgerow_formats::Redactor) {
        self.model.redactor = redactor;
    }

    /// Adds this provider's prefix to a model's name.
    pub fn name_of(&self, model: &str) -> String {
        format!("{}/{model}", self.model.name().split('/').next().unwrap_or_default())
    }

    /// Refuses a model that is not allowed, and removes server-side tools from the request. The
    /// error is a message for the external agent.
    pub fn admit<'a>(
        &self,
        path: &str,
        headers: &'a HeaderMap,
        body: &[u8],
    ) -> Result<AdmittedRequest<'a>, String> {
        let admit = || {
            let (provider, protocol) =
                self.provider_at(path).ok_or("That is not a model's endpoint.")?;
            let filtered = filter(protocol, body)?;
            let served = self.served();
            if !served.is_open && !served.models.iter().any(|it| matches_model(it, &filtered.model))
            {
                let name = self.name_of(&quoted(&filtered.model));
                return Err(format!("hedgerow does not serve {name}: [models] does not name it."));
            }
            if !filtered.left_out.is_empty() {
                tracing::info!("left out of the program's request: {:?}", filtered.left_out);
            }
            Ok(AdmittedRequest { provider, headers, filtered })
        };
        admit().inspect_err(|why| tracing::warn!("the program's request was refused. {why}"))
    }

    /// Sends the request, and again while the server is busy. An error response is not forwarded, as
    /// it may contain the key.
    pub async fn pass(
        &self,
        request: &AdmittedRequest<'_>,
        chunks: &UnboundedSender<ResponseChunk>,
    ) -> Result<Reply, ModelError> {
        // Close the choice first, because the agent can act on a reply before it is complete.
        let was_open = {
            let mut served = self.served();
            if served.is_open {
                served.models.push(request.model().to_owned());
            }
            std::mem::take(&mut served.is_open)
        };
        let reply = self.forward(request, chunks).await;
        // `claude` tries an older model when its first choice is rejected.
        let is_rejected = matches!(reply, Err(ModelError::Rejected(_)));
        self.served().is_open = was_open && (is_rejected || !request.filtered.offers_tools);
        reply
    }

    async fn forward(
        &self,
        request: &AdmittedRequest<'_>,
        chunks: &UnboundedSender<ResponseChunk>,
    ) -> Result<Reply, ModelError> {
        let name = format!("{}/{}", request.provider, request.model());
        let mut endpoint = Endpoint::new(&name, &self.endpoints)?;
        endpoint.name = self.name_of(request.model());

        let mut headers = HeaderMap::new();
        for (name, value) in request.headers {
            if PASSED_HEADERS.iter().any(|start| name.as_str().starts_with(start))
                && name != "accept-encoding"
            {
                headers.append(name, value.clone());
            }
        }
        let model = self.model.at(endpoint);
        let raw_reply =
            model.forward(headers, request.filtered.body.clone(), chunks.clone()).await?;
        Ok(raw_reply.into_record(model.name(), request.estimated_tokens()))
    }

    fn served(&self) -> MutexGuard<'_, AllowedModels> {
        self.served.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn provider_at(&self, path: &str) -> Option<(&'static str, Protocol)> {
        match (self.model.protocol(), path) {
            (Protocol::Messages, "/v1/messages") => Some(("anthropic", Protocol::Messages)),
            (Protocol::Messages, _) => None,
            (_, "/v1/chat/completions") => Some(("openai", Protocol::Chat)),
            (_, "/v1/responses") => Some(("openai-responses", Protocol::Responses)),
            _ => None,
        }
    }
}

/// Whether `asked` matches `named`. `claude` drops a `[1m]` suffix, and expands family aliases.
fn matches_model(named: &str, asked: &str) -> bool {
    let bare = named.strip_suffix("[1m]").unwrap_or(named);
    [named, bare].contains(&asked)
        || FAMILIES.contains(&bare) && asked.starts_with(&format!("claude-{bare}-"))
}
