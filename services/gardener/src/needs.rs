//! Carries out the tool calls that need the change itself, and not only its workspace.

use hedgerow_agent::{DependencyAction, DependencyCall, ToolNeed};
use hedgerow_context::Result;
use hedgerow_session::DependencyTool;

use crate::working_change::WorkingChange;

/// The inner result is the tool's, for the agent. After an interruption, a need may be met again.
pub(crate) async fn meet(
    need: ToolNeed,
    working: &mut WorkingChange<'_>,
) -> Result<std::result::Result<String, String>> {
    Ok(match need {
        ToolNeed::Evidence => Ok(Box::pin(working.evidence_so_far()).await?),
        ToolNeed::Dependency(call) => Box::pin(dependency(call, working)).await?,
        ToolNeed::Copy => Err("Commands can't be run here.".to_owned()),
    })
}

/// The change goes into the work, and the workspace is set up from that, as it is on resuming.
async fn dependency(
    call: DependencyCall,
    working: &mut WorkingChange<'_>,
) -> Result<std::result::Result<String, String>> {
    let action = call.action;
    let tool = match DependencyTool::new(working.slot(), call).await {
        Ok(tool) if action != DependencyAction::Versions => tool,
        tool => return Ok(tool.map(|tool| tool.versions())),
    };
    working.keep_edits().await?;
    if working.oversized.is_some() {
        return Ok(Err(
            "Your edits are too large to keep. Remove the large files first.".to_owned()
        ));
    }
    working.release_workspace().await?;
    let content = working.content().await?;
    let changed = tool.change(&mut working.checker.slot, &content).await?;
    if let Ok(changed) = &changed {
        working.work = changed.tree.clone();
        working.authored.extend(changed.files.iter().cloned());
    }
    let failure = working.prepare_workspace().await?;
    working.checker.slot.start_services().await?;
    Ok(match (changed, failure) {
        (Ok(changed), None) => Ok(tool.after_setup(&working.slot().project, changed).await),
        (Ok(changed), Some(failure)) => {
            Err(format!("{}\nThat change is kept, but setup fails: {failure}", changed.summary))
        }
        (Err(problem), _) => Err(problem),
    })
}
