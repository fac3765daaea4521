//! Shell builtins, and small programs whose output can be predicted.

use super::ProgramCall;
use crate::credentials::is_secret_name;
use crate::shell::ShellAnalyzer;
use crate::text::{ENVIRONMENT, HOME, UNKNOWN, base_name, is_known, unescape};
use crate::verdict::Harm;

const SILENT: &str = ": true false test [ exit return break continue wait sleep shopt umask \
    ulimit unalias jobs getopts let sync";
const INFORMING: &str = "uname whoami id groups nproc arch uptime free df seq expr type locale \
    getconf tty lscpu ps cal bc yes";

pub(super) fn judge(shell: &mut ShellAnalyzer, call: &ProgramCall) -> Option<String> {
    let operands = || call.arguments("").operands;
    let first = || operands().into_iter().next();
    match call.name {
        "echo" => {
            let is_option = |word: &&String| matches!(word.as_str(), "-n" | "-e" | "-E" | "-ne");
            let words: Vec<_> = call.words.iter().skip_while(is_option).cloned().collect();
            let text = words.join(" ");
            return Some(if call.has_word("-e -ne") { unescape(&text) } else { text } + "\n");
        }
        "printf" => return Some(printf(&call.leading("-v").operands)),
        "pwd" => return Some(shell.scope.folder.clone()),
        "which" => return Some(first().unwrap_or_default()),
        // Return the name in place of process ids, so that the rule for `kill` can check it.
        "pgrep" | "pidof" => return Some(operands().join(" ")),
        "basename" => return Some(base_name(&first().unwrap_or_default()).into()),
        "dirname" => return Some(folder_of(&first().unwrap_or_default())),
        "realpath" | "readlink" => return Some(shell.absolute(&first().unwrap_or_default())),
        "printenv" => return Some(environment(shell, &operands())),
        "set" | "export" | "declare" if call.words.iter().all(|word| word == "-p") => {
            return Some(environment(shell, &[]));
        }
        "cd" | "pushd" => change_folder(shell, first().as_deref().unwrap_or(HOME)),
        "popd" => change_folder(shell, "-"),
        "set" if call.has_word("--") => shell.assign("@", call.leading("-o").operands),
        "shift" => {
            let arguments = shell.scope.variables.get_mut("@").filter(|all| !all.is_empty());
            arguments.map(|all| all.remove(0));
        }
        "read" | "mapfile" | "readarray" => {
            let line = call.input.lines().next().unwrap_or(UNKNOWN);
            for name in call.arguments("-d -p -t -n -N -u").operands {
                shell.assign(&name, vec![line.into()]);
            }
        }
        "unset" => operands().iter().for_each(|name| shell.assign(name, Vec::new())),
        "alias" => {
            let pairs = call.words.iter().filter_map(|word| word.split_once('='));
            shell.aliases.extend(pairs.map(|(name, text)| (name.into(), text.into())));
        }
        "trap" => drop(shell.subshell(|shell| shell.script(&first().unwrap_or_default(), ""))),
        "eval" => {
            shell.findings.note_effect();
            return Some(shell.script(&call.words.join(" "), call.input));
        }
        "date" | "hostname" if !sets_something(call) => return Some(UNKNOWN.into()),
        "set" | "export" | "declare" | "local" | "typeset" | "readonly" => {}
        _ if call.is(SILENT) => {}
        _ if call.is(INFORMING) => return Some(UNKNOWN.into()),
        _ => return None,
    }
    Some(String::new())
}

fn sets_something(call: &ProgramCall) -> bool {
    let arguments = call.arguments("-d --date -r -f");
    call.has_word("-s --set*") && call.name == "date"
        || call.name == "hostname" && !arguments.operands.is_empty()
}

pub(super) fn environment(shell: &mut ShellAnalyzer, names: &[String]) -> String {
    if let Some(name) = names.iter().find(|name| is_secret_name(name)) {
        shell.findings.block(Harm::Credentials, format!("It prints the secret in ${name}."));
    }
    match names {
        [] => {
            shell.findings.note_effect();
            ENVIRONMENT.into()
        }
        [name] if name == "HOME" => HOME.into(),
        _ => UNKNOWN.into(),
    }
}

pub(super) fn change_folder(shell: &mut ShellAnalyzer, path: &str) {
    let previous = shell.scope.variables.get("OLDPWD").map(|values| values.concat());
    let next = match path {
        "-" => previous.unwrap_or_else(|| shell.scope.folder.clone()),
        path => shell.absolute(path),
    };
    let left = std::mem::replace(&mut shell.scope.folder, next);
    shell.scope.variables.insert("OLDPWD".into(), vec![left]);
}

fn folder_of(path: &str) -> String {
    match path.trim_end_matches('/').rsplit_once('/') {
        Some(("", _)) => "/".into(),
        // For search results, this is the folder of each match, not the folder searched.
        Some((folder, _)) if !is_known(base_name(folder)) => format!("{folder}/{UNKNOWN}"),
        Some((folder, _)) => folder.into(),
        None if is_known(path) => ".".into(),
        None => UNKNOWN.into(),
    }
}

fn printf(words: &[String]) -> String {
    const MAX_ROUNDS: usize = 64;
    let Some((format, values)) = words.split_first() else { return String::new() };
    let format = unescape(format).replace("%%", "");
    let mut values = values.iter().peekable();
    let mut output = String::new();
    for _ in 0..MAX_ROUNDS {
        let mut pieces = format.split('%');
        output.extend(pieces.next());
        for piece in pieces {
            output.extend(values.next().map(|value| unescape(value)));
            output += piece.split_once(char::is_alphabetic).map_or("", |(_, rest)| rest);
        }
        if values.peek().is_none() || !format.contains('%') {
            return output;
        }
    }
    output + UNKNOWN
}
