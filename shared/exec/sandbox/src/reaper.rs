//! Kills a command's processes, through a watchdog outside the sandbox or a supervisor inside it.

use std::io;
use std::time::Duration;

use tokio::process::Child;

use crate::CommandExit;
use crate::platform::KillHandle;
use crate::process_tree::ProcessTree;

/// How long to wait for killed processes to exit. Only one stuck in the kernel takes longer.
const END_WAIT: Duration = Duration::from_secs(30);

/// Kills a command and its descendants. Dropping it also kills them, but does not wait.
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
            Self::Supervisor(kill_handle) => kill_handle.ended().await,
        }
    }

    /// Kills the remaining processes, and waits until they have exited.
    pub(crate) async fn end(self, mut child: Child) -> io::Result<()> {
        match self {
            Self::Itself if child.id().is_none() => Ok(()),
            Self::Itself => tokio::time::timeout(END_WAIT, child.kill()).await.unwrap_or(Ok(())),
            Self::Watchdog(tree) => tree.end().await,
            Self::Supervisor(kill_handle) => {
                kill_handle.kill();
                tokio::spawn(async move { child.wait().await });
                tokio::time::timeout(END_WAIT, kill_handle.ended())
                    .await
                    .map_or(Ok(()), |it| it.map(drop))
            }
        }
    }
}
