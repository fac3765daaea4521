//! The style sheet, script and icon, compiled in.

use std::sync::LazyLock;

use axum::http::header;
use axum::routing::get;
use sha2::{Digest, Sha256};

use crate::Routes;

const STYLE: &str = concat!(
    include_str!("../assets/base.css"),
    include_str!("../assets/markdown.css"),
    include_str!("../assets/inbox.css"),
    include_str!("../assets/board.css"),
    include_str!("../assets/task.css"),
    include_str!("../assets/charts.css"),
);

const FILES: [(&str, &str, &str); 3] = [
    ("/assets/style.css", "text/css; charset=utf-8", STYLE),
    ("/assets/live.js", "text/javascript; charset=utf-8", include_str!("../assets/live.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

/// A hash of the assets. Their URLs include it, so browsers can cache them indefinitely.
pub fn content_hash() -> &'static str {
    static HASH: LazyLock<String> =
        LazyLock::new(|| hex::encode(&Sha256::digest(FILES.map(|file| file.2).concat())[..6]));
    &HASH
}

pub fn routes() -> Routes {
    FILES.into_iter().fold(Routes::new(), |routes, (path, kind, content)| {
        let headers =
            [(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=31536000, immutable")];
        routes.route(path, get(move || std::future::ready((headers.clone(), content))))
    })
}
