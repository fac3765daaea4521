//! What every worker needs at hand for one repository: its mirror, settings, forge, workspaces and
//! models, with their failures put in the log's terms. It holds no worker's own logic.

mod branches;
mod checking;
mod credentials;
mod error;
mod findings;
mod network;
mod outgoing;
mod patches;
mod plan;
mod repo_context;
mod rewrites;
mod slot;
mod worker_context;

pub use branches::task_trailer;
pub use checking::{CheckPurpose, Checker, WatchedFiles};
pub use error::{JobError, Result};
pub use findings::findings_of;
pub use network::record_hosts;
pub use outgoing::{PendingPush, PushRefusal};
pub use patches::AppliedPatch;
pub use plan::DetectedPlan;
pub use repo_context::{RepoContext, SharedFolder};
pub use slot::{BuildSlot, CheckoutSpec, ProgressSink, remove_abandoned_workspaces, sandbox_for};
pub use worker_context::WorkerContext;
