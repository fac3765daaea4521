//! The settings, layered from defaults, files, environment and flags, and the secrets in the
//! environment.
//!
//! It checks what people wrote and hands out typed values. It knows nothing of what they are used
//! for, and is given a repository's file rather than fetching it.

mod environment;
mod error;
mod file;
mod money;
mod names;
mod operator;
mod protected;
mod schedule;
mod settings;
mod table;
mod template;
mod value;
mod variables;

pub use environment::{Environment, GitHub, GitHubAuth, Gitea, Provider};
pub use error::SettingsError;
pub use file::MAX_FILE_BYTES;
pub use money::{Prices, Usd};
pub use names::ModelName;
pub use operator::{Flags, Operator};
pub use protected::Protected;
pub use schedule::Schedule;
pub use settings::{
    ActionReview, Approval, Audit, Budget, Cleanup, Detector, Engine, EngineChoice, Fleet, Git,
    Limits, Models, Network, Price, PullRequest, REPO_FILE, Role, Sandbox, Settings, Strictness,
};
pub use template::Template;

#[cfg(test)]
mod tests;
