//! What ends a command's processes: a watchdog outside the sandbox, and a supervisor inside it.

use std::io;
use std::time::Duration;

use tokio::process::Child;

use crate::CommandExit;
use crate::platform::KillHandle;
use crate::tree::ProcessTree;

/// How long killed processes get to be gone. Only one that is stuck in the kernel needs more.
const END_WAIT: Duration = Duration::from_secs(30);

/// Dropping this kills them too, without waiting.
pub(crate) enum Reaper {
    /// The command is a single process, which is killed when its `Child` is dropped.
    Itself,
    Watchdog(Box<ProcessTree>),
    Supervisor(KillHandle),
}

impl Reaper {
    pub(crate) async fn exit(&self, child: &mut Child) -> io::Result<CommandExit> {
        match self {
            Self::Itself | Self::Watchdog(_) => child.wait().await.map(CommandExit::from),
            Self::Supervisor(lifeline) => lifeline.ended().await,
        }
    }

    /// Kills whatever is left, and waits until it is gone.
    pub(crate) async fn end(self, mut child: Child) -> io::Result<()> {
        match self {
            Self::Itself if child.id().is_none() => Ok(()),
            Self::Itself => tokio::time::timeout(END_WAIT, child.kill()).await.unwrap_or(Ok(())),
            Self::Watchdog(tree) => tree.end().await,
            Self::Supervisor(lifeline) => {
                lifeline.kill();
                tokio::spawn(async move { child.wait().await });
                tokio::time::timeout(END_WAIT, lifeline.ended())
                    .await
                    .map_or(Ok(()), |it| it.map(drop))
            }
        }
    }
}
