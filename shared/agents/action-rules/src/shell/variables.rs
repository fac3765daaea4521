//! The values of variables, where the script or convention gives them.

use super::ShellAnalyzer;
use crate::credentials::is_secret_name;
use crate::text::{HOME, LOCAL_CONTENT, UNKNOWN, in_table, is_known, is_pattern};
use crate::verdict::Harm;

/// Stands for the process that runs the agent.
const PARENT: &str = "1";
const MAX_REPLACEMENTS: usize = 64;
const USUAL: [(&str, &str); 17] = [
    ("HOME", HOME),
    ("TMPDIR", "/tmp"),
    ("TMP", "/tmp"),
    ("TEMP", "/tmp"),
    ("IFS", " "),
    ("PPID", PARENT),
    ("SHELL", "/bin/sh"),
    ("BASH", "/bin/bash"),
    ("0", "sh"),
    ("USER", "user"),
    ("CARGO_HOME", "/home/~/.cargo"),
    ("RUSTUP_HOME", "/home/~/.rustup"),
    ("XDG_CONFIG_HOME", "/home/~/.config"),
    ("XDG_DATA_HOME", "/home/~/.local/share"),
    ("KUBECONFIG", "/home/~/.kube/config"),
    ("GNUPGHOME", "/home/~/.gnupg"),
    ("SSH_AUTH_SOCK", "/home/~/.ssh/agent"),
];
/// By convention these name a build tool.
const TOOLS: &str = "CC CXX AR LD MAKE CARGO RUSTC PYTHON PYTHON3 PY PIP PYTEST NODE NPM GO JAVA";
/// Their values are commands that other programs run.
const COMMANDS: &str = "GIT_SSH_COMMAND GIT_SSH GIT_PAGER PAGER GIT_EDITOR GIT_SEQUENCE_EDITOR \
    EDITOR VISUAL GIT_EXTERNAL_DIFF GIT_ASKPASS SSH_ASKPASS PROMPT_COMMAND RUSTC_WRAPPER";
/// Variables that inject code into other programs.
const INJECTING: &str = "LD_PRELOAD LD_AUDIT DYLD_INSERT_LIBRARIES BASH_ENV GIT_EXEC_PATH \
    GIT_CONFIG_PARAMETERS GIT_CONFIG_KEY_*";

pub(super) fn name_length(text: &str) -> usize {
    match text.chars().next() {
        Some(c) if c.is_ascii_alphabetic() || c == '_' => {
            text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len())
        }
        other => other.map_or(0, char::len_utf8),
    }
}

impl ShellAnalyzer<'_> {
    pub fn assign(&mut self, name: &str, values: Vec<String>) {
        // Any variable in capitals may change what a program does.
        if !name.contains(char::is_lowercase) && !in_table("LC_* LANG TZ NO_COLOR IFS", name) {
            self.findings.note_effect();
        }
        if in_table(INJECTING, name) && !values.concat().is_empty() {
            self.findings.block(Harm::Escapes, format!("{name} puts code into other programs."));
        }
        if in_table(COMMANDS, name) {
            self.subshell(|shell| shell.script(&values.concat(), ""));
        }
        let bytes = values.iter().map(|value| value.len() + 1).sum::<usize>();
        if bytes > super::parse::MAX_COMMAND_BYTES {
            return self.findings.block(Harm::Hidden, format!("{name} grows too large to follow."));
        }
        self.scope.variables.insert(name.into(), values);
    }

    /// Expands `${expression}`.
    pub(super) fn parameter(&mut self, expression: &str) -> Vec<String> {
        let unknown = || vec![UNKNOWN.to_owned()];
        if !self.take_step() {
            return unknown();
        }
        let (name, operation) = expression.split_at(name_length(expression));
        let operation = operation.trim_start_matches("[@]").trim_start_matches("[*]");
        let operation = operation.strip_prefix(':').unwrap_or(operation);
        let (operator, operand) = operation.split_at(operation.ceil_char_boundary(1));
        let operand =
            if operand.is_empty() { "".into() } else { self.nested(|w| w.joined(operand)) };
        if operator == "+" {
            return vec![operand];
        }
        match (self.lookup(name), operator) {
            (Some(values), "-" | "=") if values.concat().is_empty() => vec![operand],
            (Some(values), "" | "-" | "=" | "?") => values,
            (None, "-" | "=") if !operand.is_empty() => vec![operand],
            (None, "") if in_table(TOOLS, name) => vec![LOCAL_CONTENT.into()],
            (Some(values), "%" | "#" | "/") => {
                values.iter().map(|value| trimmed(value, operator, &operand)).collect()
            }
            _ => unknown(),
        }
    }

    fn lookup(&mut self, name: &str) -> Option<Vec<String>> {
        let variables = &self.scope.variables;
        if let Some(values) = variables.get(if name == "*" { "@" } else { name }) {
            return Some(values.clone());
        }
        if let (Ok(position @ 1..), Some(all)) = (name.parse::<usize>(), variables.get("@")) {
            return Some(all.get(position - 1).cloned().into_iter().collect());
        }
        if is_secret_name(name) {
            self.findings.block(Harm::Credentials, format!("It uses the secret in ${name}."));
        }
        let usual = USUAL.iter().find(|(known, _)| *known == name).map(|(_, value)| *value);
        let folder = (name == "PWD").then_some(self.scope.folder.as_str());
        usual.or(folder).map(|value| vec![value.into()])
    }
}

/// Evaluates `${value%operand}`, `#` and `/`. With a glob operand, the result is unknown.
fn trimmed(value: &str, operator: &str, operand: &str) -> String {
    let operand = operand.strip_prefix(operator).unwrap_or(operand);
    match operator {
        _ if is_pattern(operand) || !is_known(operand) => {
            let folder = value.rfind('/').filter(|_| operator == "%").map_or(0, |at| at + 1);
            format!("{}{UNKNOWN}", &value[..folder])
        }
        "%" => value.strip_suffix(operand).unwrap_or(value).into(),
        "#" => value.strip_prefix(operand).unwrap_or(value).into(),
        _ => {
            let (old, new) = operand.split_once('/').unwrap_or((operand, ""));
            value.replacen(old, new, MAX_REPLACEMENTS)
        }
    }
}
