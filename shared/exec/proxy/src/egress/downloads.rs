//! Downloads that hedgerow itself makes from a registry. A repository can choose their addresses,
//! so they follow the rules for a change's setup.

use std::time::Duration;

use http::header::{ACCEPT, AUTHORIZATION, USER_AGENT};
use http::{Method, StatusCode};
use url::Url;

use super::host_name;
use super::host_search::redirect_of;
use crate::default_registries::QUERIES;
use crate::{CodeTrust, Egress, ProcessEnv};

const MAX_REDIRECTS: usize = 5;
const TIMEOUT: Duration = Duration::from_secs(60);

/// Why [`Egress::download`] has no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DownloadError {
    #[error("{0} is not a configured registry, and not in `sandbox.allow_hosts`")]
    Refused(String),
    #[error("{host} could not be reached: {cause}")]
    Unreachable { host: String, cause: String },
    #[error("{host} answered with status {status}")]
    Status { host: String, status: u16 },
    #[error("the answer from {0} is too large")]
    TooLarge(String),
}

impl Egress {
    /// The address that answered, and its content. `None` if there is nothing at `url`.
    pub async fn download(
        &self,
        url: &Url,
        accept: &str,
        max_bytes: usize,
    ) -> Result<Option<(Url, Vec<u8>)>, DownloadError> {
        let (trust, mut url) = (CodeTrust::Change, url.clone());
        for _ in 0..MAX_REDIRECTS {
            // A login in a repository's URL would be sent as a header.
            let _ = (url.set_username(""), url.set_password(None));
            let host = host_name(&url);
            let unreachable = |cause: &(dyn std::error::Error + 'static)| {
                let last = std::iter::successors(Some(cause), |it| (*it).source()).last();
                let cause = last.map(ToString::to_string).unwrap_or_default();
                DownloadError::Unreachable { host: host.clone(), cause }
            };
            let rule = self.decide(trust, &Method::GET, &url).await;
            let rule = rule.map_err(|_| DownloadError::Refused(host.clone()))?;
            let client = self.registries.upstream.client(&url, rule.addresses).await;
            let request = client.map_err(|it| unreachable(&*it))?.get(url.clone());
            let mut request =
                request.timeout(TIMEOUT).header(ACCEPT, accept).header(USER_AGENT, "hedgerow");
            if let Some((header, _)) =
                self.authorization((trust, &rule), (&Method::GET, &url), None)
            {
                request = request.header(AUTHORIZATION, header);
            }
            let mut response = request.send().await.map_err(|it| unreachable(&it))?;
            self.observe_response(&rule, &url, &response);
            if let Some(target) = redirect_of(&url, &response) {
                url = target;
                continue;
            }
            match response.status() {
                StatusCode::NOT_FOUND | StatusCode::GONE => return Ok(None),
                status if status.is_success() => {}
                status => return Err(DownloadError::Status { host, status: status.as_u16() }),
            }
            let mut body = Vec::new();
            while let Some(chunk) = response.chunk().await.map_err(|it| unreachable(&it))? {
                body.extend(chunk);
                if body.len() > max_bytes {
                    return Err(DownloadError::TooLarge(host));
                }
            }
            return Ok(Some((url, body)));
        }
        let cause = "it redirects too often".to_owned();
        Err(DownloadError::Unreachable { host: host_name(&url), cause })
    }

    /// The registries that `cargo`, `python3`, `go`, `npm` or `yarn` uses when nothing is
    /// configured, with the index first. Empty if the program is missing.
    pub async fn public_registries(&self, program: &str) -> Vec<Url> {
        let Some(number) = QUERIES.iter().position(|it| it.1 == program) else { return Vec::new() };
        let unset = [("NPM_CONFIG_GLOBALCONFIG".to_owned(), "/dev/null".to_owned())];
        let indexes = self.registries.built_in.answer(number, &ProcessEnv::from(unset)).await;
        let mut urls = Vec::from_iter(indexes.iter().map(|index| index.url.clone()));
        if program == "yarn" {
            urls.extend(self.state().record.registries.iter().filter_map(|it| it.parse().ok()));
        }
        urls
    }
}
