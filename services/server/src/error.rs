//! Turns errors into responses: JSON for a script, and a page for a browser.

use axum::Json;
use axum::extract::Request;
use axum::extract::rejection::QueryRejection;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use hedgerow_domain::Refusal;
use hedgerow_formats::{shorten, strip_control};
use hedgerow_store::StoreError;
use hedgerow_views::lookup::LookupError;
use hedgerow_views::task_at_version::NoSuchEvent;
use serde_json::json;

use crate::InvalidInput;
use crate::auth::header_text;
use crate::pages::{self, ErrorPage, SignInPage};

/// A failed request. `?` converts any error into one, with the status that suits its type.
#[derive(Clone)]
pub struct HttpError {
    status: StatusCode,
    message: String,
}

impl HttpError {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: shorten(&strip_control(&message.to_string()), 4000) }
    }

    pub fn not_found(message: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn bad_request(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }
}

impl<E: Into<anyhow::Error>> From<E> for HttpError {
    fn from(error: E) -> Self {
        let error: anyhow::Error = error.into();
        if let Some(rejection) = error.downcast_ref::<QueryRejection>() {
            return Self::bad_request(rejection.body_text());
        }
        let status = match (error.downcast_ref(), error.downcast_ref()) {
            (Some(LookupError::Missing(_)), _)
            | (_, Some(StoreError::NoSuchBlob(_) | StoreError::PrunedBlob(_))) => {
                StatusCode::NOT_FOUND
            }
            (Some(LookupError::Ambiguous { .. }), _) => StatusCode::BAD_REQUEST,
            (_, Some(StoreError::Refused(_))) => StatusCode::CONFLICT,
            (_, Some(StoreError::Unavailable(_))) => StatusCode::SERVICE_UNAVAILABLE,
            _ if error.is::<hedgerow_bus::BusError>() => StatusCode::SERVICE_UNAVAILABLE,
            _ if error.is::<InvalidInput>() => StatusCode::BAD_REQUEST,
            _ if error.is::<Refusal>() => StatusCode::CONFLICT,
            _ if error.is::<NoSuchEvent>() => StatusCode::NOT_FOUND,
            _ => {
                tracing::warn!("a request failed: {error:#}");
                StatusCode::INTERNAL_SERVER_ERROR
            }
        };
        Self::new(status, format!("{error:#}"))
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(json!({ "error": self.message }))).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            let challenge = header::HeaderValue::from_static("Bearer");
            response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
        }
        response.extensions_mut().insert(self);
        response
    }
}

pub fn wants_page(headers: &HeaderMap) -> bool {
    header_text(headers, header::ACCEPT).is_some_and(|accept| accept.contains("text/html"))
}

/// Middleware that replaces an error's JSON with a page, if the client accepts HTML.
pub async fn render_for_browsers(request: Request, next: Next) -> Response {
    let wants_page = wants_page(request.headers());
    let path = request.uri().path_and_query().filter(|_| request.method().is_safe());
    let path = path.map(ToString::to_string).unwrap_or_default();
    let response = next.run(request).await;
    let Some(HttpError { status, message }) = response.extensions().get().filter(|_| wants_page)
    else {
        return response;
    };
    let page = match *status {
        StatusCode::UNAUTHORIZED => pages::render(&SignInPage::new(&path, None)),
        StatusCode::TOO_MANY_REQUESTS => pages::render(&SignInPage::new(&path, Some(message))),
        _ => pages::render(&ErrorPage::new(*status, message)),
    };
    (*status, page).into_response()
}
