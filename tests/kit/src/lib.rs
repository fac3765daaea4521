//! Stand-ins and private servers for the tests: a model, GitHub, GitLab, Gitea, package
//! registries, PostgreSQL, RabbitMQ and a browser. It depends on none of hedgerow's crates, so it sees only
//! what a real server would.

pub mod browser;
pub mod forge;
pub mod gitea;
pub mod github;
pub mod gitlab;
pub mod listener;
mod loopback;
pub mod model;
pub mod registry;
pub mod servers;

pub use loopback::{closed_url, http_client, runtime};
