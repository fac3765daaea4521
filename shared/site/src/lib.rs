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

pub use bench::{Bench, Layout, Progress, remove_abandoned_workspaces, sandbox_for};
pub use branches::{commit_of, sha_of, task_trailer};
pub use checking::{Checker, Purpose, Watch};
pub use dialogue::scene::FEEDBACK_FILE;
pub use dialogue::{Dialogue, Engine, Opening, SavedDialogue, vetter};
pub use findings::findings_of;
pub use grounds::Grounds;
pub use outgoing::{Outgoing, Refusal};
pub use patches::Applied;
pub use plan::Planned;
pub use publish::{SIGN_OFF, publish};
pub use site::{SharedFolder, Site};
pub use snag::{Result, Snag};
