//! Posts a notice. The URL is a secret, so no error contains it.

use std::time::Duration;

use anyhow::{anyhow, bail};
use hedgerow_domain::PersonNeed;
use hedgerow_settings::{NotifyEnv, NotifyFormat};
use hedgerow_views::inbox::InboxView;
use reqwest::{Client, StatusCode, redirect};
use secrecy::ExposeSecret;
use url::{Host, Url};

use super::message;
use crate::error::{CommandError, Result};

pub const SEND_TIMEOUT: Duration = Duration::from_secs(10);

/// The webhook that `HEDGEROW_NOTIFY_URL` names.
pub struct NoticeWebhook {
    http: Client,
    url: Url,
    format: NotifyFormat,
}

/// The webhook is up, and did not accept a notice.
#[derive(Debug, thiserror::Error)]
#[error("the webhook answered {0}; check HEDGEROW_NOTIFY_URL and HEDGEROW_NOTIFY_FORMAT")]
pub struct WebhookRefusal(StatusCode);

impl NoticeWebhook {
    pub fn new(settings: &NotifyEnv) -> Result<Self> {
        let url = Url::parse(settings.url.expose_secret())
            .map_err(|error| CommandError::usage(format!("HEDGEROW_NOTIFY_URL: {error}")))?;
        // A redirect would carry the notice to a host that the operator never named.
        let mut http = Client::builder()
            .timeout(SEND_TIMEOUT)
            .redirect(redirect::Policy::none())
            .user_agent(concat!("hedgerow/", env!("CARGO_PKG_VERSION")));
        if url.host().is_some_and(is_loopback) {
            http = http.no_proxy();
        }
        if url.scheme() == "http" {
            // Plain HTTP needs no certificates, which a small container may lack.
            http = http.tls_certs_only([]);
        }
        let http = http.build().map_err(|error| {
            CommandError::failure(format!("cannot set up HTTPS for notices: {}", cause(error)))
                .hint("Install the system's CA certificates.")
        })?;
        Ok(Self { http, url, format: settings.format })
    }

    pub async fn post(&self, need: PersonNeed, view: &InboxView) -> anyhow::Result<()> {
        let body = match self.format {
            NotifyFormat::Json => message::json(need, view),
            NotifyFormat::Slack => message::slack(need, view),
        };
        let response = self.http.post(self.url.clone()).json(&body).send().await;
        let unreachable = |error| anyhow!("cannot reach the webhook: {}", cause(error));
        match response.map_err(unreachable)?.status() {
            status if status.is_success() => Ok(()),
            status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                bail!("the webhook answered {status}")
            }
            status => bail!(WebhookRefusal(status)),
        }
    }
}

fn is_loopback(host: Host<&str>) -> bool {
    match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    }
}

fn cause(error: reqwest::Error) -> String {
    anyhow::Error::new(error.without_url()).root_cause().to_string()
}
