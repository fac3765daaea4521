//! The sandbox's only route to the network: an HTTP proxy that enforces an allow-list and adds
//! registry credentials, so that commands never see them.
//!
//! This crate owns the operator's registry settings, which hosts a command may reach, and which
//! requests it may send. It must not know about build plans, tasks or the event log.
//!
//! A process has one [`Registries`], a job one [`Egress`], and a command one [`EgressProxy`].

mod addresses;
mod certificates;
mod default_registries;
mod egress;
mod index_pages;
mod proxy;
mod registries;
mod rules;
mod server;
mod setup_secrets;
#[cfg(test)]
mod tests;
mod tls;
mod upstream;

pub use egress::{DownloadError, Egress, EgressPolicy, EgressRecord};
pub use proxy::EgressProxy;
pub use registries::Registries;
pub use rules::CodeTrust;

/// Environment variables, by name.
pub type ProcessEnv = std::collections::BTreeMap<String, String>;
