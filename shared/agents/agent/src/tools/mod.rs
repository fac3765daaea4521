//! The tools that the model can call in a workspace.
//!
//! A tool always returns text for the model: its result, or an error that says what to do.

mod browse;
mod command;
mod dependency;
mod edit;
mod editable_file;
mod excerpt;
mod guidance;
mod input;
mod read;
mod run_tests;
mod secrets;
mod workspace;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, PoisonError};

use hedgerow_action_rules::{IsProtected, Rules};
use hedgerow_formats::{Redactor, one_line};
use hedgerow_model::{ToolCall, ToolDefinition};

pub use command::ShellConfig;
pub use dependency::{DependencyAction, DependencyCall};
pub use guidance::FolderGuidance;
pub(crate) use guidance::has_guidance;
pub(crate) use input::{EVIDENCE, ToolInput};
pub use run_tests::{TestReply, TestRunner};
use workspace::ToolWorkspace;

/// The most that a file tool returns in one call.
const MAX_RESULT_BYTES: usize = 24 * 1024;
/// The limit on text from the model that an error message quotes.
pub(crate) const MAX_QUOTED_CHARS: usize = 200;
/// How a conversation records `search`, since it has had `context`. One that has the plain name
/// began with the first edition of the tools, and keeps their definitions and their results.
const SECOND_SEARCH: &str = "search@2";

type ToolOutcome = Result<String, String>;

/// The tools that an agent may call, confined to one workspace.
#[derive(Clone)]
pub struct Tools {
    workspace: ToolWorkspace,
    /// `None` for an agent that only reads, or that has no copy for its commands yet.
    shell: Option<ShellConfig>,
    /// Whether the agent's work is its edits. Otherwise it is the text of its reply.
    can_edit: bool,
    definitions: Vec<ToolDefinition>,
    tests: Option<Arc<dyn TestRunner>>,
    guidance: Option<Arc<dyn FolderGuidance>>,
}

/// What a tool call needs from the agent's caller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ToolNeed {
    /// The result of an `evidence` call.
    Evidence,
    /// A throwaway copy of the workspace, in which commands can run.
    Copy,
    /// The result of a `dependency` call, which has passed review.
    Dependency(DependencyCall),
}

impl Tools {
    /// `read_file`, `search` and `list_files`.
    pub fn read_only(root: impl Into<PathBuf>) -> Self {
        let workspace = ToolWorkspace::new(root.into(), Arc::new(|_| true));
        Self {
            workspace,
            shell: None,
            can_edit: false,
            definitions: input::reading_tools(),
            tests: None,
            guidance: None,
        }
    }

    /// Adds `run_command`, whose first call asks the caller for a [`ToolNeed::Copy`].
    pub fn reviewing(root: impl Into<PathBuf>) -> Self {
        let mut tools = Self::read_only(root);
        tools.definitions.push(input::command_in_copy_tool());
        tools
    }

    /// Adds `write_file`, `edit_file`, `run_command` and `finish`. `is_protected` takes paths
    /// relative to the root, and also applies to commands, through the rules.
    pub fn full(root: impl Into<PathBuf>, shell: ShellConfig, is_protected: IsProtected) -> Self {
        let definitions = [input::reading_tools(), input::working_tools()].concat();
        Self {
            workspace: ToolWorkspace::new(root.into(), is_protected),
            shell: Some(shell),
            can_edit: true,
            definitions,
            tests: None,
            guidance: None,
        }
    }

    /// Adds `evidence`, which asks the caller for [`ToolNeed::Evidence`].
    pub fn with_evidence(mut self) -> Self {
        self.definitions.push(input::evidence_tool());
        self
    }

    /// Adds `dependency`, which asks the caller for [`ToolNeed::Dependency`].
    pub fn with_dependencies(mut self) -> Self {
        self.definitions.push(dependency::definition());
        self
    }

    /// Adds `run_tests`.
    pub fn with_tests(mut self, runner: Arc<dyn TestRunner>) -> Self {
        self.definitions.push(run_tests::definition());
        Self { tests: Some(runner), ..self }
    }

    /// Shows a folder's guidance when a call first touches the folder.
    pub fn with_guidance(self, guidance: Arc<dyn FolderGuidance>) -> Self {
        Self { guidance: Some(guidance), ..self }
    }

    /// Adds `ask`, and lets `finish` describe a pull request and reply to its threads.
    pub fn with_questions(mut self) -> Self {
        self.definitions.retain(|tool| tool.name != input::FINISH);
        self.definitions.extend(input::ending_tools());
        self
    }

    /// Keeps only the tools that an earlier conversation had. Release 0.1 recorded no names: it
    /// had no `evidence` or `ask`, and ran commands only for an agent that could edit.
    pub(crate) fn limited_to(mut self, names: Option<&[String]>) -> Self {
        self.definitions.retain(|ToolDefinition { name, .. }| match names {
            _ if name == input::SEARCH => true,
            Some(names) => names.contains(name),
            None if name == run_tests::RUN_TESTS || name == dependency::DEPENDENCY => false,
            None if name == input::RUN_COMMAND => self.can_edit,
            None => name != EVIDENCE && name != input::ASK,
        });
        if !names.unwrap_or_default().iter().any(|name| name == SECOND_SEARCH) {
            (self.workspace.is_first_edition, self.guidance) = (true, None);
            let search = self.definitions.iter_mut().filter(|tool| tool.name == input::SEARCH);
            search.for_each(|tool| *tool = input::first_search_tool());
        }
        if self.definitions.iter().all(|tool| tool.name != input::ASK) {
            let finish = self.definitions.iter_mut().filter(|tool| tool.name == input::FINISH);
            finish.for_each(|tool| *tool = input::finish_tool());
        }
        self
    }

    /// Goes on in the workspace of `copy`, with its shell. The tools on offer stay the same.
    pub(crate) fn move_to(&mut self, copy: Self) {
        let ToolWorkspace { root, is_protected, .. } = copy.workspace;
        (self.workspace.root, self.workspace.is_protected) = (root, is_protected);
        self.shell = copy.shell;
    }

    pub(crate) fn need_of(&self, call: &ToolCall) -> Option<ToolNeed> {
        match self.parse(call).ok()? {
            ToolInput::Evidence {} => Some(ToolNeed::Evidence),
            ToolInput::RunCommand { .. } if self.shell.is_none() => Some(ToolNeed::Copy),
            _ => None,
        }
    }

    /// The names to record with a conversation, for [`Self::limited_to`].
    pub(crate) fn names(&self) -> Vec<String> {
        let recorded = |tool: &ToolDefinition| match tool.name.as_str() {
            input::SEARCH if !self.workspace.is_first_edition => SECOND_SEARCH.to_owned(),
            name => name.to_owned(),
        };
        self.definitions.iter().map(recorded).collect()
    }

    pub(crate) fn mask(&self, text: String) -> String {
        self.workspace.secrets.mask(&text).into_owned()
    }

    /// Masks the redactor's known secrets, as well as text that looks like a secret. An
    /// [`Agent`](crate::Agent) sets this from its model.
    pub fn with_redactor(mut self, redactor: Redactor) -> Self {
        self.workspace.secrets.redactor = redactor;
        self
    }

    pub(crate) fn redactor(&self) -> &Redactor {
        &self.workspace.secrets.redactor
    }

    /// The relative paths given to `write_file` and `edit_file`. Clones share this set.
    pub fn written(&self) -> BTreeSet<PathBuf> {
        self.workspace.written.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn is_read_only(&self) -> bool {
        !self.can_edit
    }

    /// The rules for this workspace, if commands can run in it.
    pub(crate) fn rules(&self) -> Option<Rules> {
        let ToolWorkspace { root, is_protected, .. } = self.workspace.clone();
        self.shell.as_ref().map(|_| Rules::new(root, is_protected))
    }

    /// The canonical root path, as it appears in command output.
    pub(crate) fn real_root(&self) -> String {
        let root = &self.workspace.root;
        root.canonicalize().as_ref().unwrap_or(root).to_string_lossy().into()
    }

    pub(crate) fn definitions(&self) -> &[ToolDefinition] {
        &self.definitions
    }

    pub(crate) fn parse(&self, call: &ToolCall) -> Result<ToolInput, String> {
        if !self.definitions.iter().any(|tool| tool.name == call.name) {
            let name = one_line(&call.name, MAX_QUOTED_CHARS);
            let names = Vec::from_iter(self.definitions.iter().map(|tool| &*tool.name)).join(", ");
            return Err(format!("There is no tool `{name}`. The tools are: {names}."));
        }
        ToolInput::parse(call)
    }

    pub(crate) async fn perform(&self, action: ToolInput) -> ToolOutcome {
        let mask = |text| self.mask(text);
        self.perform_unmasked(action).await.map(mask).map_err(mask)
    }

    async fn perform_unmasked(&self, action: ToolInput) -> ToolOutcome {
        let workspace = &self.workspace;
        if !workspace.secrets.knows_credentials() {
            let learn = |files: &ToolWorkspace| {
                files.learn_credentials();
                Ok(String::new())
            };
            self.in_background(learn).await?;
        }
        match action {
            ToolInput::ReadFile(read) => self.in_background(move |files| read.run(files)).await,
            ToolInput::Search(search) => self.in_background(move |files| search.run(files)).await,
            ToolInput::ListFiles(list) => self.in_background(move |files| list.run(files)).await,
            // Not in the background: a write must not land after the run is dropped.
            ToolInput::WriteFile(write) => write.run(workspace),
            ToolInput::EditFile(edit) => edit.run(workspace),
            ToolInput::RunCommand { command } => match &self.shell {
                Some(shell) => {
                    let line = self.in_background(move |files| files.before_command(&command));
                    let outcome = shell.run(&line.await?, &workspace.root).await;
                    self.in_background(move |files| files.after_command(outcome)).await
                }
                None => Err("Commands can't be run here.".into()),
            },
            ToolInput::RunTests(tests) => {
                let runner = self.tests.as_deref().ok_or("Tests can't be run here.")?;
                self.in_background(|files| files.before_command("")).await?;
                let outcome = tests.run(runner).await;
                self.in_background(move |files| files.after_command(outcome)).await
            }
            ToolInput::Dependency(_) => Err("Dependencies can't be changed here.".into()),
            ToolInput::Evidence {} => Err("The evidence can't be gathered here.".into()),
            ToolInput::Ask { .. } => Ok("Asked. The reply follows.".into()),
            ToolInput::Finish(_) => Ok("Finished.".into()),
        }
    }

    async fn in_background(
        &self,
        tool: impl FnOnce(&ToolWorkspace) -> ToolOutcome + Send + 'static,
    ) -> ToolOutcome {
        let workspace = self.workspace.clone();
        let outcome = tokio::task::spawn_blocking(move || tool(&workspace)).await;
        outcome.unwrap_or_else(|error| Err(format!("The tool failed: {error}.")))
    }
}
