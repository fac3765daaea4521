//! Conditional reads. A poll keeps its replies where every worker finds them, and other jobs keep
//! theirs in memory.

use std::sync::Arc;

use hedgerow_formats::pattern;
use http::header::{ETAG, LINK};
use http::{Response, StatusCode};
use secrecy::SecretString;

use super::{ApiRequest, ApiResponse, RepoClient};
use crate::{QuotaReading, Result, SavedReply};

impl RepoClient {
    pub(super) async fn read_conditionally(
        &self,
        token: &SecretString,
        request: &ApiRequest<'_>,
    ) -> Result<ApiResponse> {
        let (endpoint, url, store) = (&self.endpoint, &request.url, self.replies.get());
        let path = url.strip_prefix(&endpoint.root).unwrap_or(url);
        let saved = match store {
            Some(store) => store.get(path).await.and_then(restored),
            None => None,
        };
        let in_memory = endpoint.cache.get(url);
        let is_saved = in_memory.is_none() && saved.is_some();
        let known = in_memory.or(saved);
        let etag = known.as_ref().and_then(|known| known.headers().get(ETAG));
        let received = endpoint.transport.send(endpoint, request, token, etag).await?;
        let quota = QuotaReading::of(received.headers());
        let (response, is_saved) = match known {
            Some(known) if received.status() == StatusCode::NOT_MODIFIED => (known, is_saved),
            _ => (Arc::new(received), false),
        };
        if !is_saved {
            let is_kept = match store.and_then(|store| Some((store, to_save(path, &response)?))) {
                Some((store, reply)) => store.put(path, reply).await,
                None => false,
            };
            match is_kept {
                true => endpoint.cache.remove(url),
                false => endpoint.cache.insert(url, &response),
            }
        }
        Ok(ApiResponse::new(endpoint.clone(), request, response, quota))
    }
}

fn restored(SavedReply { etag, link, body }: SavedReply) -> Option<Arc<Response<String>>> {
    let response = Response::builder().header(ETAG, etag);
    let response = link.into_iter().fold(response, |response, link| response.header(LINK, link));
    response.body(body).ok().map(Arc::new)
}

fn to_save(path: &str, response: &Response<String>) -> Option<SavedReply> {
    let header = |name| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
    // GitHub's description of a private repository can hold a token for cloning it.
    let has_token = pattern!(r#""temp_clone_token":\s*"[^"]"#).is_match(response.body());
    // CI's reports of a failure can hold the repository's own secrets, which are not known here.
    let is_report = path.contains("/annotations")
        || (path.contains("/commits/")
            && pattern!(
                r#""(?:conclusion|state)":\s*"(?:failure|error|timed_out|startup_failure)""#
            )
            .is_match(response.body()));
    let is_safe = !has_token && !is_report;
    let etag = header(ETAG).filter(|_| response.status() == StatusCode::OK && is_safe)?;
    Some(SavedReply { etag, link: header(LINK), body: response.body().clone() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_that_may_hold_a_secret_is_not_saved() {
        for (path, body, is_saved) in [
            ("/repos/a/b", r#"{"temp_clone_token":""}"#, true),
            ("/repos/a/b", r#"{"temp_clone_token":"ABC"}"#, false),
            ("/repos/a/b/commits/c/check-runs", r#"[{"conclusion":"success"}]"#, true),
            ("/repos/a/b/commits/c/check-runs", r#"[{"conclusion":"failure"}]"#, false),
            ("/repos/a/b/check-runs/1/annotations", "[]", false),
        ] {
            let response = Response::builder().header(ETAG, "a").body(body.to_owned()).unwrap();
            assert_eq!(to_save(path, &response).is_some(), is_saved, "{path} {body}");
        }
    }
}
