//! Reads and validates the settings, which are layered from defaults, files, environment variables
//! and flags, and reads the secrets in the environment.
//!
//! This crate hands out typed values, and must not know what they are used for. It is given a
//! repository's file, and never fetches one. The steps to add a key are in `settings.rs`.

mod environment;
mod error;
mod file;
mod list_prices;
mod money;
mod names;
mod operator;
mod protected;
#[cfg(test)]
mod reference;
mod schedule;
mod settings;
mod table;
mod template;
mod value;
mod variables;

pub use environment::{
    Environment, GitHubAuth, GitHubEnv, GitLabEnv, GiteaEnv, NotifyEnv, NotifyFormat, ProviderEnv,
};
pub use error::SettingsError;
pub use file::MAX_FILE_BYTES;
pub use money::{Prices, Usd};
pub use names::ModelName;
pub use operator::{OperatorSettings, SettingsFlags};
pub use protected::ProtectedPaths;
pub use settings::{
    ActionReviewSettings, ApprovalMode, AuditSettings, BudgetSettings, CiSettings, CleanupMode,
    DetectorName, Effort, EffortSettings, EngineName, EngineSettings, FleetSettings, GitSettings,
    IssueSettings, LimitSettings, ModelRole, ModelSettings, NetworkMode, Price,
    PullRequestSettings, REPO_FILE, ReplyTokenSettings, SandboxSettings, Settings, Strictness,
};
pub use template::TitleTemplate;

#[cfg(test)]
mod tests;
