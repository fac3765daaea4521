//! The only way out of the sandbox: an HTTP proxy with an allow-list, which holds the logins.
//!
//! It owns the operator's registry settings, which hosts a command may reach, and what it may ask
//! of them. It must not know about build plans, tasks or the log.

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

pub use egress::{Egress, EgressPolicy, EgressRecord};
pub use proxy::EgressProxy;
pub use registries::Registries;
pub use rules::CodeTrust;

/// Environment variables, by name.
pub type ProcessEnv = std::collections::BTreeMap<String, String>;
