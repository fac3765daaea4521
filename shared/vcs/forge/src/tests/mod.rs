//! The forges against the GitHub stand-in, a real Gitea and real git.

mod ci;
mod conformance;
mod fixture;
mod gitea;
mod github;
mod people;
mod webhooks;
