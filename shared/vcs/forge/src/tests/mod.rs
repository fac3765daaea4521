//! The forges against the stand-ins for GitHub and GitLab, a real Gitea and real git.

mod ci;
mod conformance;
mod fingerprints;
mod fixture;
mod gitea;
mod github;
mod gitlab;
mod people;
mod webhooks;
