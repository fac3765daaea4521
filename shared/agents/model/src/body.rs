//! Reads a response within limits, whether it is a stream of events or one JSON document.

use std::time::Duration;

use reqwest::Response;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::timeout;

use crate::ResponseChunk;
use crate::provider_error::ProviderError;
use crate::sse::{BYTE_ORDER_MARK, SseParser};
use crate::wire::{Protocol, RawReply, is_preamble};

pub(crate) enum CallFailure {
    Http(reqwest::Error),
    Provider(ProviderError),
    /// The response is not in any model protocol. It may be a web page.
    UnknownFormat(String),
    Truncated,
    Stalled,
    TimedOut,
    TooLarge,
}

impl CallFailure {
    /// Drops the URL, which may contain a password.
    pub fn http(error: reqwest::Error) -> Self {
        Self::Http(error.without_url())
    }

    pub fn is_unknown_path(&self) -> bool {
        match self {
            Self::Provider(error) => error.is_unknown_path(),
            other => matches!(other, Self::UnknownFormat(_)),
        }
    }
}

pub(crate) struct ResponseBody {
    response: Response,
    stall_timeout: Duration,
    limit: usize,
    bytes: Vec<u8>,
    copy: Option<UnboundedSender<ResponseChunk>>,
    /// How many of the bytes have been forwarded.
    copied: usize,
    /// Whether the model has written anything yet.
    has_output: bool,
}

impl ResponseBody {
    pub fn new(response: Response, stall_timeout: Duration, limit: usize) -> Self {
        let bytes = Vec::new();
        Self { response, stall_timeout, limit, bytes, copy: None, copied: 0, has_output: false }
    }

    /// Also forwards the response, from when the model first writes something. A call that fails
    /// before then can be repeated without the receiver's knowledge.
    pub fn copied_to(self, copy: Option<UnboundedSender<ResponseChunk>>) -> Self {
        Self { copy, ..self }
    }

    /// Reads as much of the body as possible, ignoring errors.
    pub async fn read_lossy(mut self) -> String {
        while let Ok(true) = self.fill().await {}
        String::from_utf8_lossy(&self.bytes).into_owned()
    }

    pub async fn decode(mut self, protocol: Protocol) -> Result<RawReply, CallFailure> {
        let reply = self.read_reply(protocol).await;
        self.has_output |= reply.is_ok();
        self.forward();
        reply
    }

    /// Detects a stream from the content, because servers mislabel the content type.
    async fn read_reply(&mut self, protocol: Protocol) -> Result<RawReply, CallFailure> {
        let mut decoder = protocol.decoder();
        let mut events = SseParser::default();
        let mut is_open = true;
        'reading: while is_open {
            let read = self.bytes.len();
            is_open = self.fill().await?;
            for event in if is_open { events.feed(&self.bytes[read..]) } else { events.finish() } {
                if event == b"[DONE]" {
                    decoder.done();
                    break 'reading;
                }
                let event = self.parse(&event)?;
                self.has_output |= !is_preamble(&event);
                if decoder.event(&event) {
                    break 'reading;
                }
            }
            self.forward();
        }
        if events.is_stream() {
            return decoder.finish().ok_or(CallFailure::Truncated);
        }
        let text = self.bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.bytes).trim_ascii();
        let foreign = || CallFailure::UnknownFormat(String::from_utf8_lossy(text).into_owned());
        if !text.is_empty() && !text.starts_with(b"{") {
            return Err(foreign());
        }
        decoder.whole(&self.parse(text)?);
        decoder.finish().ok_or_else(foreign)
    }

    /// Parses a JSON object, and fails if it reports an error.
    fn parse(&self, text: &[u8]) -> Result<Value, CallFailure> {
        let json = serde_json::from_str(&String::from_utf8_lossy(text));
        let json: Value = json.ok().filter(Value::is_object).ok_or(CallFailure::Truncated)?;
        let nested = [&json["error"], &json["response"]["error"], &json["choices"][0]["error"]];
        let error = nested.into_iter().find(|error| !error.is_null());
        match error.or((json["type"] == "error").then_some(&json)) {
            Some(error) => {
                let headers = self.response.headers().clone();
                Err(CallFailure::Provider(ProviderError {
                    status: 200,
                    headers,
                    body: error.to_string(),
                    follows_output: self.has_output,
                }))
            }
            None => Ok(json),
        }
    }

    fn forward(&mut self) {
        let is_due = self.has_output && self.copied < self.bytes.len();
        let Some(copy) = self.copy.as_ref().filter(|_| is_due) else { return };
        if self.copied == 0 {
            let content_type = self.response.headers().get("content-type").cloned();
            let _ = copy.send(ResponseChunk::ContentType(content_type));
        }
        let _ = copy.send(ResponseChunk::Bytes(self.bytes[self.copied..].to_vec()));
        self.copied = self.bytes.len();
    }

    /// Reads one chunk. Returns false at the end of the body.
    async fn fill(&mut self) -> Result<bool, CallFailure> {
        let chunk = timeout(self.stall_timeout, self.response.chunk()).await;
        let Some(chunk) = chunk.map_err(|_| CallFailure::Stalled)?.map_err(CallFailure::http)?
        else {
            return Ok(false);
        };
        self.bytes.extend_from_slice(&chunk);
        if self.bytes.len() > self.limit { Err(CallFailure::TooLarge) } else { Ok(true) }
    }
}
