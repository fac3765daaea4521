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

pub use environment::{Environment, GitHubAuth, GitHubEnv, GiteaEnv, ProviderEnv};
pub use error::SettingsError;
pub use file::MAX_FILE_BYTES;
pub use money::{Prices, Usd};
pub use names::ModelName;
pub use operator::{OperatorSettings, SettingsFlags};
pub use protected::ProtectedPaths;
pub use schedule::Schedule;
pub use settings::{
    ActionReviewSettings, ApprovalMode, AuditSettings, BudgetSettings, CleanupMode, DetectorName,
    EngineName, EngineSettings, FleetSettings, GitSettings, LimitSettings, ModelRole,
    ModelSettings, NetworkMode, Price, PullRequestSettings, REPO_FILE, SandboxSettings, Settings,
    Strictness,
};
pub use template::TitleTemplate;

#[cfg(test)]
mod tests;
