//! Passes another program's calls on to a provider, with the key that the program never sees.

use std::sync::{Mutex, MutexGuard, PoisonError};

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use tokio::sync::mpsc::UnboundedSender;

use crate::conversation::tokens_in;
use crate::endpoint::Endpoint;
use crate::screening::{FilteredRequest, quoted, screen};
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

/// `claude` takes these for a family's newest model.
const FAMILIES: [&str; 3] = ["opus", "sonnet", "haiku"];

/// One program's way to the named models of one provider.
pub struct Relay {
    model: Model,
    endpoints: Endpoints,
    served: Mutex<AllowedModels>,
}

struct AllowedModels {
    /// As the provider knows them.
    models: Vec<String>,
    /// Whether the program may still choose one for itself.
    is_open: bool,
}

/// A request that may go to the provider.
pub struct AdmittedRequest<'a> {
    provider: &'static str,
    headers: &'a HeaderMap,
    screened: FilteredRequest,
}

/// A successful response as it arrives: its type, then its bytes.
pub enum ResponseChunk {
    ContentType(Option<HeaderValue>),
    Bytes(Vec<u8>),
}

impl AdmittedRequest<'_> {
    /// As the provider knows it.
    pub fn model(&self) -> &str {
        &self.screened.model
    }

    pub fn estimated_tokens(&self) -> u64 {
        tokens_in(self.screened.body.len())
    }
}

impl Relay {
    /// To the model of that name. Fails as [`Model::new`] does.
    pub fn new(name: &str, endpoints: &Endpoints) -> Result<Self, ModelError> {
        let (model, endpoints) = (Model::new(name, endpoints)?, endpoints.clone());
        let served = Mutex::new(AllowedModels { models: Vec::new(), is_open: false });
        Ok(Self { model, endpoints, served }.also_allow([name]))
    }

    /// To the model that the program asks for of its own accord: until a model has answered with
    /// tools at hand, nothing that a model wrote can have run, or had a say.
    pub fn for_first_requested_model(
        provider: &str,
        endpoints: &Endpoints,
    ) -> Result<Self, ModelError> {
        let served = Mutex::new(AllowedModels { models: Vec::new(), is_open: true });
        Ok(Self { served, ..Self::new(&format!("{provider}/default"), endpoints)? })
    }

    /// Those of these models that are the same provider's are served too.
    pub fn also_allow<'n>(self, names: impl IntoIterator<Item = &'n str>) -> Self {
        let is_anthropic = self.model.protocol() == Protocol::Messages;
        let named = names.into_iter().filter_map(|name| name.trim().split_once('/'));
        let own = named.filter(|(it, _)| it.eq_ignore_ascii_case("anthropic") == is_anthropic);
        self.served().models.extend(own.map(|(_, model)| model.to_owned()));
        self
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

    /// Refuses a model that was not named, and takes out what the provider would do itself. The
    /// error is for the program.
    pub fn admit<'a>(
        &self,
        path: &str,
        headers: &'a HeaderMap,
        body: &[u8],
    ) -> Result<AdmittedRequest<'a>, String> {
        let admit = || {
            let (provider, protocol) =
                self.provider_at(path).ok_or("That is not a model's endpoint.")?;
            let screened = screen(protocol, body)?;
            let served = self.served();
            if !served.is_open && !served.models.iter().any(|it| means(it, &screened.model)) {
                let name = self.name_of(&quoted(&screened.model));
                return Err(format!("hedgerow does not serve {name}: [models] does not name it."));
            }
            if !screened.left_out.is_empty() {
                tracing::info!("left out of the program's request: {:?}", screened.left_out);
            }
            Ok(AdmittedRequest { provider, headers, screened })
        };
        admit().inspect_err(|why| tracing::warn!("the program's request was refused. {why}"))
    }

    /// Asks once. A refusal sends no piece, as its words may hold the key.
    pub async fn pass(
        &self,
        request: &AdmittedRequest<'_>,
        pieces: &UnboundedSender<ResponseChunk>,
    ) -> Result<Reply, ModelError> {
        // Closed first, since a program can act on a reply that it does not wait out.
        let was_open = {
            let mut served = self.served();
            if served.is_open {
                served.models.push(request.model().to_owned());
            }
            std::mem::take(&mut served.is_open)
        };
        let reply = self.forward(request, pieces).await;
        // `claude` tries an older model when its first choice is rejected.
        let is_rejected = matches!(reply, Err(ModelError::Rejected(_)));
        self.served().is_open = was_open && (is_rejected || !request.screened.offers_tools);
        reply
    }

    async fn forward(
        &self,
        request: &AdmittedRequest<'_>,
        pieces: &UnboundedSender<ResponseChunk>,
    ) -> Result<Reply, ModelError> {
        let name = format!("{}/{}", request.provider, request.model());
        let mut endpoint = Endpoint::new(&name, &self.endpoints)?;
        endpoint.name = self.name_of(request.model());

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
        let draft = model.forward(headers, request.screened.body.clone(), pieces.clone()).await?;
        Ok(draft.into_record(model.name(), request.estimated_tokens()))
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

/// `claude` sends a name without its `[1m]`, and a family's model for the family.
fn means(named: &str, asked: &str) -> bool {
    let bare = named.strip_suffix("[1m]").unwrap_or(named);
    [named, bare].contains(&asked)
        || FAMILIES.contains(&bare) && asked.starts_with(&format!("claude-{bare}-"))
}
