//! The tool definitions sent to the model, and its calls parsed into typed values.

use hedgerow_formats::one_line;
use hedgerow_model::{ToolCall, ToolDefinition};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::MAX_QUOTED_CHARS;
use super::browse::{ListFiles, SearchFiles};
use super::edit::{EditFile, WriteFile};
use super::read::ReadFile;
use super::run_tests::RunTests;
use crate::{AgentAnswer, NumberedReply};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ToolInput {
    ReadFile(ReadFile),
    Search(SearchFiles),
    ListFiles(ListFiles),
    WriteFile(WriteFile),
    EditFile(EditFile),
    RunCommand { command: String },
    RunTests(RunTests),
    Dependency(super::DependencyCall),
    Evidence {},
    Ask { question: String },
    Finish(FinishWork),
}

#[derive(Debug, Deserialize)]
pub(crate) struct FinishWork {
    summary: String,
    title: Option<String>,
    commit: Option<String>,
    #[serde(default)]
    replies: Vec<NumberedReply>,
}

impl ToolInput {
    /// The answer with which this call ends the run, if it does.
    pub(crate) fn answer(&self) -> Option<AgentAnswer> {
        match self {
            Self::Ask { question } => {
                Some(AgentAnswer { is_question: true, ..AgentAnswer::new(question) })
            }
            Self::Finish(FinishWork { summary, title, commit, replies }) => Some(AgentAnswer {
                title: title.clone(),
                commit: commit.clone(),
                replies: replies.clone(),
                ..AgentAnswer::new(summary)
            }),
            _ => None,
        }
    }

    pub(super) fn parse(call: &ToolCall) -> Result<Self, String> {
        let mut arguments = call.parsed_arguments().map_err(|error| {
            let cause = one_line(&error.to_string(), MAX_QUOTED_CHARS);
            format!("The arguments are not a JSON object: {cause}. Send the call again.")
        })?;
        // Some models spell out every optional argument, as null.
        arguments.retain(|_, value| !value.is_null());
        serde_path_to_error::deserialize(json!({&call.name: arguments})).map_err(|error| {
            let cause = one_line(&error.to_string(), MAX_QUOTED_CHARS);
            format!("Bad arguments for {cause}. Send the call again.")
        })
    }
}

pub(crate) const EVIDENCE: &str = "evidence";
pub(super) const SEARCH: &str = "search";
pub(super) const ASK: &str = "ask";
pub(super) const FINISH: &str = "finish";
pub(super) const RUN_COMMAND: &str = "run_command";
const RUNS_A_COMMAND: &str = "Run a /bin/sh command in the repository's root. It gets no input, \
                              and nothing it starts outlives it.";
const TEXT: &str = "string";
const NUMBER: &str = "integer";
/// Lets the agent answer a block by the action reviewer. The feedback says when to use it.
pub(super) const REASON: (&str, &str) = ("reason", TEXT);

pub(super) fn reading_tools() -> Vec<ToolDefinition> {
    vec![
        tool(
            "read_file",
            "Read a text file, with line numbers. Paths are relative to the repository. A long \
             file comes in parts, so give a range if you know it; `column` skips into a huge line.",
            &["path"],
            &[("start_line", NUMBER), ("end_line", NUMBER), ("column", NUMBER)],
        ),
        tool(
            SEARCH,
            "Find lines that match a regular expression, optionally under a path or in files \
             matching a glob, with `context` lines around each (3, if there are few).",
            &["pattern"],
            &[("path", TEXT), ("glob", TEXT), ("context", NUMBER)],
        ),
        tool(
            "list_files",
            "List the files that git does not ignore.",
            &[],
            &[("path", TEXT), ("glob", TEXT)],
        ),
    ]
}

/// `search` as conversations had it before it took `context`.
pub(super) fn first_search_tool() -> ToolDefinition {
    let description = "Find lines that match a regular expression, optionally under a path or in \
                       files matching a glob.";
    tool(SEARCH, description, &["pattern"], &[("path", TEXT), ("glob", TEXT)])
}

pub(super) fn working_tools() -> Vec<ToolDefinition> {
    vec![
        tool(
            "write_file",
            "Create a file, or replace all of it. To change a part, use edit_file.",
            &["path", "content"],
            &[REASON],
        ),
        tool(
            "edit_file",
            "Replace `old`, which must match exactly once (no line numbers), with `new`.",
            &["path", "old", "new"],
            &[("replace_all", "boolean"), REASON],
        ),
        tool(RUN_COMMAND, RUNS_A_COMMAND, &["command"], &[REASON]),
        finish_tool(),
    ]
}

pub(super) fn finish_tool() -> ToolDefinition {
    tool(FINISH, "End the work, saying what you changed and why.", &["summary"], &[])
}

/// `finish` and `ask`, for an agent whose work goes to a pull request.
pub(super) fn ending_tools() -> [ToolDefinition; 2] {
    let mut finish = tool(
        FINISH,
        "End your turn. After a change, `summary` and `title` describe the whole pull request as \
         it now stands, and `commit` is the message for this turn's edits alone. With no change, \
         `summary` is your answer. `replies` has one short reply for each numbered thread.",
        &["summary"],
        &[("title", TEXT), ("commit", TEXT), ("replies", "array")],
    );
    finish.parameters["properties"]["replies"]["items"] = json!({
        "type": "object",
        "properties": {"thread": {"type": NUMBER}, "text": {"type": TEXT}},
        "required": ["thread", "text"],
    });
    let ask = "Ask the maintainers something that only they can decide, and wait for the reply. \
               Your edits are kept.";
    [finish, tool(ASK, ask, &["question"], &[])]
}

/// No model reviews these commands, so there is no block to answer with a `reason`.
pub(super) fn command_in_copy_tool() -> ToolDefinition {
    let description = format!("{RUNS_A_COMMAND} It runs in a throwaway copy, with no network.");
    tool(RUN_COMMAND, &description, &["command"], &[])
}

pub(super) fn evidence_tool() -> ToolDefinition {
    let description = "Run the checks and gates on your work so far, and measure what the tests \
                       show about it, as the review will. It is slower than the checks.";
    tool(EVIDENCE, description, &[], &[])
}

/// Every required argument is a string.
pub(super) fn tool(
    name: &str,
    description: &str,
    required: &[&str],
    optional: &[(&str, &str)],
) -> ToolDefinition {
    let arguments = required.iter().map(|name| (*name, TEXT)).chain(optional.iter().copied());
    let properties: Map<String, Value> =
        arguments.map(|(name, kind)| (name.into(), json!({"type": kind}))).collect();
    let parameters = json!({"type": "object", "properties": properties, "required": required});
    ToolDefinition { name: name.into(), description: description.into(), parameters }
}
