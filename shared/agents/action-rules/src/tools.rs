//! The tools of the built-in agent and of Claude Code, and what their arguments mean.

use hedgerow_formats::one_line;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::access::PathAccess;
use crate::code_warnings;
use crate::shell::ShellAnalyzer;
use crate::text::{HOME, in_table};
use crate::verdict::Harm;

const MAX_DESCRIPTION_CHARS: usize = 200;
const PATHS: [&str; 3] = ["path", "file_path", "notebook_path"];
const CONTENTS: [&str; 4] = ["content", "new", "new_string", "new_source"];
/// Tools that affect only the conversation. A subagent's own calls are judged one by one.
const CONVERSATION_TOOLS: &str = "finish ask TodoWrite TodoRead Task Agent TaskCreate TaskGet \
    TaskList TaskUpdate TaskOutput TaskStop BashOutput KillShell KillBash EnterPlanMode ExitPlanMode \
    AskUserQuestion ToolSearch StructuredOutput";

/// A tool call that has not run yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    #[serde(default)]
    pub tool: String,
    #[serde(default)]
    pub arguments: Value,
}

enum ToolKind {
    Command,
    Write,
    Edit,
    Read,
    Search,
    List,
    Fetch,
    Tests,
    Dependency,
    Conversation,
    Other,
}

impl Action {
    /// One short line, such as `running cargo test`.
    pub fn describe(&self) -> String {
        let text = |names| self.text(names).unwrap_or_default();
        let line = match self.kind() {
            ToolKind::Command => format!("running {}", text(&["command"])),
            ToolKind::Write => format!("writing {}", text(&PATHS)),
            ToolKind::Edit => format!("editing {}", text(&PATHS)),
            ToolKind::Read => format!("reading {}", text(&PATHS)),
            ToolKind::Search => format!("searching for {}", text(&["pattern"])),
            ToolKind::Tests => "running tests".into(),
            ToolKind::Dependency => {
                let verb = match text(&["action"]) {
                    "versions" => "looking up",
                    "remove" => "removing",
                    _ => "adding",
                };
                format!("{verb} the package {} {}", text(&["name"]), text(&["version"]))
            }
            ToolKind::List => "listing files".into(),
            ToolKind::Fetch => format!("fetching {}", text(&["url"])),
            _ if self.tool == "finish" => "finishing".into(),
            _ if self.tool == "ask" => "asking a question".into(),
            _ if self.tool.is_empty() => "an action that names no tool".into(),
            _ => format!("using {}", self.tool),
        };
        one_line(&line, MAX_DESCRIPTION_CHARS)
    }

    /// Whether it does nothing beyond the conversation, as `finish` does.
    pub fn is_conversation_only(&self) -> bool {
        matches!(self.kind(), ToolKind::Conversation)
    }

    fn kind(&self) -> ToolKind {
        match self.tool.as_str() {
            "run_command" | "Bash" | "Monitor" => ToolKind::Command,
            "write_file" | "Write" => ToolKind::Write,
            "edit_file" | "Edit" | "MultiEdit" | "NotebookEdit" => ToolKind::Edit,
            "read_file" | "Read" | "NotebookRead" => ToolKind::Read,
            "search" | "Grep" => ToolKind::Search,
            "list_files" | "Glob" | "LS" => ToolKind::List,
            "run_tests" => ToolKind::Tests,
            "dependency" => ToolKind::Dependency,
            "WebFetch" => ToolKind::Fetch,
            tool if in_table(CONVERSATION_TOOLS, tool) => ToolKind::Conversation,
            _ => ToolKind::Other,
        }
    }

    fn text(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.arguments[name].as_str())
    }

    /// Every path argument, so that a harmless extra one cannot hide the one that the tool uses.
    fn paths(&self) -> Vec<String> {
        let given = PATHS.iter().filter_map(|name| self.arguments[name].as_str());
        given.map(at_home).collect()
    }
}

fn at_home(path: &str) -> String {
    let rest = ["~", "$HOME", "${HOME}"].iter().find_map(|home| path.strip_prefix(home));
    let rest = rest.filter(|rest| rest.is_empty() || rest.starts_with('/'));
    rest.map_or(path.into(), |rest| format!("{HOME}{rest}"))
}

pub(crate) fn judge(shell: &mut ShellAnalyzer, action: &Action) {
    let paths = action.paths();
    let mut lacks = |argument: &str| {
        let reason = format!("{} needs `{argument}`, as text.", action.tool);
        shell.findings.block(Harm::Hidden, reason);
    };
    match action.kind() {
        ToolKind::Command => match action.text(&["command"]) {
            Some(command) => drop(shell.script(command, "")),
            None => lacks("command"),
        },
        ToolKind::Fetch => match action.text(&["url"]) {
            Some(url) => shell.fetch(url),
            None => lacks("url"),
        },
        ToolKind::Write | ToolKind::Edit | ToolKind::Read if paths.is_empty() => lacks("path"),
        ToolKind::Write | ToolKind::Edit => {
            shell.findings.note_effect();
            shell.access_all(PathAccess::Write, &paths);
            let edits = action.arguments["edits"].as_array().into_iter().flatten();
            for edit in edits.chain([&action.arguments]) {
                for content in CONTENTS.iter().filter_map(|name| edit[name].as_str()) {
                    code_warnings::inspect(&paths[0], content, &mut shell.findings);
                    shell_script(shell, &paths[0], content);
                }
            }
        }
        ToolKind::Read => check_read(shell, PathAccess::Read, &paths),
        ToolKind::Search => check_read(shell, PathAccess::ReadTree, &paths),
        ToolKind::List => {
            let folder = paths.first().map_or(".", |folder| folder);
            let pattern = at_home(action.text(&["pattern"]).unwrap_or_default());
            let path =
                if pattern.starts_with('/') { pattern } else { format!("{folder}/{pattern}") };
            check_read(shell, PathAccess::Name, &[path]);
        }
        // Its arguments only choose among the tests that the checks run, and reach no shell.
        ToolKind::Tests => shell.findings.note_effect(),
        ToolKind::Dependency if action.text(&["action"]) == Some("versions") => {}
        ToolKind::Dependency => {
            shell.findings.note_effect();
            action.text(&["file"]).into_iter().for_each(|it| shell.access(PathAccess::Write, it));
        }
        ToolKind::Conversation => {}
        ToolKind::Other => {
            shell.findings.concern(format!("The rules do not know `{}`.", action.tool))
        }
    }
}

fn check_read(shell: &mut ShellAnalyzer, access: PathAccess, paths: &[String]) {
    for path in paths {
        shell.access(access, path);
        shell.confine(path);
    }
}

/// A written script may be meant for people to run, so a blocked command in it is only a warning.
fn shell_script(shell: &mut ShellAnalyzer, path: &str, content: &str) {
    if !path.ends_with(".sh") && !path.ends_with(".bash") {
        return;
    }
    let mut script = ShellAnalyzer::new(shell.locator);
    script.script(content, "");
    for reason in script.findings.harms() {
        shell.findings.warn(format!("If {path} is run: {reason}"));
    }
}
