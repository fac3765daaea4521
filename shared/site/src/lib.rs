//! What every worker needs at hand for one repository: its mirror, settings, forge, workspaces and
//! models, with their failures put in the log's terms. It holds no worker's own logic.

mod bench;
mod branches;
mod checking;
mod dialogue;
mod findings;
mod grounds;
mod meter;
mod network;
mod outgoing;
mod overseer;
mod patches;
mod plan;
mod publish;
mod rewrites;
mod site;
mod snag;

pub use bench::{BuildSlot, CheckoutSpec, ProgressSink, remove_abandoned_workspaces, sandbox_for};
pub use branches::{commit_of, sha_of, task_trailer};
pub use checking::{CheckPurpose, Checker, WatchedFiles};
pub use dialogue::scene::FEEDBACK_FILE;
pub use dialogue::{AgentSession, ResolvedEngine, SavedSession, SessionStart, vetter};
pub use findings::findings_of;
pub use grounds::WorkerContext;
pub use outgoing::{PendingPush, PushRefusal};
pub use patches::AppliedPatch;
pub use plan::DetectedPlan;
pub use publish::{SIGN_OFF, publish};
pub use site::{RepoContext, SharedFolder};
pub use snag::{JobError, Result};
