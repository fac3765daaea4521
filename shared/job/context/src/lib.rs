//! What a job needs to work on one repository: its mirror, settings, forge, build slots and checks.
//! It also turns every lower crate's error into a [`JobError`]. It must not contain one worker's
//! own logic, run an agent (`hedgerow-session` does) or write a pull request's text
//! (`hedgerow-publish` does).
//!
//! [`WorkerContext::open`] fetches a repository and returns a [`RepoContext`]. From that, a job
//! takes a [`BuildSlot`] for a checkout, or a [`Checker`] to run the checks on a commit.

mod access;
mod authorship;
mod branches;
mod caches;
mod checking;
mod contributing;
mod conventions;
mod credentials;
mod edited_squash;
mod error;
mod findings;
mod guidance;
mod model_options;
mod named_change;
mod network;
mod patches;
mod peoples_commits;
mod plan;
mod push;
mod repo_context;
mod rewrites;
mod slot;
mod trial;
mod trust;
mod worker_context;

pub use authorship::Subject;
pub use branches::task_trailer;
pub use caches::{CacheCleaner, CacheReport};
pub use checking::{CheckIndex, CheckPurpose, Checker, PreparedTests, WatchedFiles};
pub use error::{JobError, JobFuture, Result};
pub use findings::findings_of;
pub use guidance::GuidanceFiles;
pub use model_options::model_options;
pub use network::record_hosts;
pub use patches::AppliedPatch;
pub use peoples_commits::PeoplesChange;
pub use plan::DetectedPlan;
pub use push::{PendingPush, PushRefusal};
pub use repo_context::{RepoContext, SharedFolder};
pub use slot::{
    BuildSlot, CheckoutSpec, PreparedProject, ProgressSink, UntrackedFiles,
    remove_abandoned_workspaces, sandbox_for,
};
pub use trial::TrialRules;
pub use trust::ABOUT_REPORTS;
pub use worker_context::WorkerContext;
