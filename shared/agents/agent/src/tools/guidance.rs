//! Shows a folder's own guidance with the result of the first call that touches the folder.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use hedgerow_model::{Conversation, Message, ToolCall, ToolResult};

use super::Tools;

const OPENING: &str =
    "\n\n[From hedgerow: this folder has its own guidance, which you must follow.]";
const MAX_PATHS: usize = 200;

/// The guidance that only some of a repository's folders have.
#[async_trait]
pub trait FolderGuidance: Send + Sync {
    /// A text for each such folder that holds one of these paths, which are relative to the root.
    async fn for_paths(&self, paths: &[PathBuf]) -> Vec<String>;
}

impl Tools {
    /// What to add to the call's result. Guidance that compaction dropped is shown again.
    pub(crate) async fn new_guidance(&self, call: &ToolCall, so_far: &Conversation) -> String {
        let Some(guidance) = &self.guidance else { return String::new() };
        let arguments = call.parsed_arguments().unwrap_or_default();
        let text = |name| arguments.get(name).and_then(|it| it.as_str()).unwrap_or_default();
        let words = text("command").split(|c: char| c.is_whitespace() || "'\";&|<>()=".contains(c));
        let root = self.real_root();
        let paths = [text("path")].into_iter().chain(words).filter(|it| !it.is_empty()).map(|it| {
            let path = Path::new(it);
            path.strip_prefix(&root).or(path.strip_prefix(".")).unwrap_or(path).to_owned()
        });
        let paths = Vec::from_iter(paths.take(MAX_PATHS));
        if paths.is_empty() {
            return String::new();
        }
        let is_new = |text: &String| {
            let has_it = |it: &Message| matches!(it, Message::Result(it) if it.text.contains(text));
            !so_far.messages().iter().any(has_it)
        };
        let texts = guidance.for_paths(&paths).await.into_iter().map(|text| self.mask(text));
        match String::from_iter(texts.filter(is_new)).as_str() {
            "" => String::new(),
            new => format!("{OPENING}{new}"),
        }
    }
}

pub(crate) fn has_guidance(result: &ToolResult) -> bool {
    result.text.contains(OPENING)
}
