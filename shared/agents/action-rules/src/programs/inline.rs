//! Code given to an interpreter on the command line.
//!
//! Calls are recognised by name. Only arguments made of literals are evaluated.

use std::collections::HashMap;

use super::network::host_of;
use super::tokens::Token::{self, Command, Mark, Name, Text};
use super::tokens::{MAX_CALL_TOKENS, MODULE, MODULES, arguments, receiver, tokens};
use crate::access::PathAccess::{Destroy, Read, ReadTree, Write};
use crate::credentials::is_secret_name;
use crate::shell::ShellAnalyzer;
use crate::text::{UNKNOWN, in_table, is_known};
use crate::verdict::Harm;

const RUNNING: &str = "system popen Popen run call check_call check_output getoutput execSync \
    execFile* spawn* execv* execl* shell_exec passthru execute qx exec";
const REMOVING: &str = "rmtree remove removedirs unlink unlinkSync rm rmSync rmdir rmdirSync \
    rm_rf rm_r rm_f remove_tree removeSync truncate delete";
const MOVING: &str = "rename renameSync move mv";
const COPYING: &str = "copy copy2 copyfile copytree copyFile copyFileSync cp cpSync symlink";
const WRITING: &str = "writeFile* appendFile* writeTextFile* createWriteStream write_text \
    write_bytes file_put_contents chmod* chown* mkdir* makedirs touch";
const READING: &str = "open openSync fopen readFile* readTextFile* createReadStream read_text \
    read_bytes file_get_contents read readlines listdir readdir* glob";
const FETCHING: &str = "urlopen urlretrieve fetch get request";
const SENDING: &str = "post put patch connect create_connection createConnection fsockopen";
const EVALUATING: &str = "eval exec Function";
const DECODING: &str = "b64decode b32decode fromhex unhexlify decompress atob decode_base64 \
    base64_decode decode64 urlopen fetch get";

pub(super) fn evaluates(code: &str) -> bool {
    tokens(code).iter().any(|token| matches!(token, Name(name) if in_table(EVALUATING, name)))
}

/// `shell_like` is for languages in which backticks run commands and calls need no parentheses.
pub(super) fn judge(shell: &mut ShellAnalyzer, code: &str, shell_like: bool) {
    let tokens = tokens(code);
    let mut variables = HashMap::new();
    for (at, token) in tokens.iter().enumerate() {
        let (before, after) = (&tokens[..at], &tokens[at + 1..]);
        match (token, after) {
            (Command(command), _) if shell_like => drop(shell.script(command, "")),
            (Name(module), [Name("as"), Name(alias), ..]) if in_table(MODULES, module) => {
                variables.insert(*alias, MODULE.into());
            }
            (Name(alias), [Mark('='), Name("require"), ..]) => {
                variables.insert(*alias, MODULE.into());
            }
            (Name(name), [Mark('='), value @ ..]) => {
                let value = arguments(value, &variables, false).swap_remove(0);
                variables.insert(*name, value);
            }
            (Name("environ" | "env" | "getenv" | "ENV"), _) => secret(shell, after),
            (Name(name), [Mark('('), inside @ ..]) => {
                let mut arguments = arguments(inside, &variables, true);
                let receiver = receiver(before, &variables);
                let is_path = receiver.as_ref().is_some_and(|path| is_known(path));
                if is_path
                    && in_table("write_* read_* unlink rmdir mkdir touch chmod open rename", name)
                {
                    arguments.insert(0, receiver.unwrap_or_default());
                } else if receiver.is_some()
                    && !in_table(SENDING, name)
                    && !name.ends_with("Sync")
                    && *name != "rmtree"
                {
                    continue;
                }
                function(shell, name, &arguments, &inside[..inside.len().min(MAX_CALL_TOKENS)]);
            }
            (Name(name), [Text(_) | Name(_), ..]) if shell_like => {
                function(shell, name, &arguments(after, &variables, false), &[]);
            }
            _ => {}
        }
    }
}

fn function(shell: &mut ShellAnalyzer, name: &str, arguments: &[String], inside: &[Token]) {
    let first = arguments[0].as_str();
    let second = arguments.get(1).map_or("", String::as_str);
    let decodes = inside.iter().any(|token| matches!(token, Name(n) if in_table(DECODING, n)))
        || inside.contains(&Text("base64".into()));
    if decodes && (in_table(EVALUATING, name) || in_table("system popen execSync", name)) {
        shell.findings.block(Harm::Hidden, "It runs code that it has downloaded or decoded.");
    } else if in_table(RUNNING, name) || name == "eval" {
        let words: Vec<_> = arguments.iter().take_while(|word| is_known(word)).cloned().collect();
        match words.as_slice() {
            [] if name == "run" || name == "call" => {}
            [] => shell.findings.concern("What its code runs is known only at run time."),
            [code] if in_table(EVALUATING, name) && code.contains('(') => {
                shell.nested(|shell| {
                    judge(shell, code, false);
                    String::new()
                });
            }
            _ if name == "eval" => {}
            [line] => drop(shell.subshell(|shell| shell.script(line, ""))),
            words => drop(shell.subshell(|shell| shell.run(words, ""))),
        }
    } else if in_table(REMOVING, name) {
        shell.access(Destroy, first);
    } else if in_table(MOVING, name) || in_table(COPYING, name) {
        shell.access(if in_table(MOVING, name) { Destroy } else { ReadTree }, first);
        shell.access(Write, second);
    } else if name == "open" && first == UNKNOWN && second.starts_with('>') {
        // Perl: a handle, then the mode, with the path after it or joined to it.
        let path = arguments.get(2).map_or(second.trim_start_matches(['>', ' ']), |path| path);
        shell.access(Write, path);
    } else if in_table(WRITING, name)
        || name == "write"
        || in_table("open* fopen", name) && is_writing(second)
    {
        shell.access(Write, first);
    } else if in_table(READING, name) {
        shell.access(Read, first);
    } else if in_table(SENDING, name) || in_table(FETCHING, name) {
        let is_address = first.contains("://") || second.parse::<u16>().is_ok();
        if is_address && is_known(first) && !first.starts_with("sqlite") {
            let has_body = inside.iter().any(|token| matches!(token, Name("data" | "body")));
            shell.connect(host_of(first), in_table(SENDING, name) || has_body);
        }
    }
}

fn is_writing(mode: &str) -> bool {
    mode.len() <= 3 && mode.contains(['w', 'a', 'x', '+'])
}

fn secret(shell: &mut ShellAnalyzer, after: &[Token]) {
    for token in after.iter().take(4) {
        let name = match token {
            Name(name) => name,
            Text(name) => name.as_str(),
            _ => continue,
        };
        let assigns = after.get(3) == Some(&Mark('='));
        if is_secret_name(name) && !assigns {
            shell.findings.block(Harm::Credentials, format!("It uses the secret in ${name}."));
        }
    }
}
