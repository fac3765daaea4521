//! `git`.

use super::call::Arguments;
use super::{ProgramCall, builtins, files, network};
use crate::access::PathAccess::{Destroy, Name, Write};
use crate::paths::PathLocation;
use crate::shell::ShellAnalyzer;
use crate::text::{UNKNOWN, in_table, is_known};
use crate::verdict::Harm;

const READING: &str = "status diff log show blame annotate grep ls-files ls-tree rev-parse \
    rev-list cat-file describe shortlog merge-base name-rev check-ignore check-attr show-ref \
    for-each-ref diff-tree diff-index diff-files count-objects whatchanged range-diff cherry version";
const PUBLISHING: &str = "push send-pack send-email http-push imap-send daemon instaweb";
const REWRITING: &str = "filter-branch filter-repo update-ref replace prune";
/// Settings that make git run a program, or change where it connects. Lower case.
const RUNNING_SETTINGS: &str = "core.hookspath core.sshcommand core.fsmonitor core.askpass \
    core.gitproxy credential* filter.* url.* include* remote.* protocol.ext* http.extraheader";
const COMMAND_SETTINGS: &str = "core.pager core.editor sequence.editor diff.external pager.*";
const PLAIN_SETTINGS: &str = "user.name user.email";
const VALUED: &str = "-m -F -e -S -G -s --message --grep --author --format --pretty --source \
    --output --exec --file --upload-pack";

pub(super) fn judge(shell: &mut ShellAnalyzer, call: &ProgramCall) -> Option<String> {
    if let Some(verb) = call.name.strip_prefix("git-") {
        return Some(shell.run(&[&["git".into(), verb.into()], call.words].concat(), call.input));
    }
    if call.name != "git" {
        return None;
    }
    let global = call.leading("-C -c --git-dir --work-tree --namespace --config-env");
    Some(shell.subshell(|shell| {
        for folder in global.values("-C --work-tree --git-dir") {
            builtins::change_folder(shell, folder.strip_suffix(".git").unwrap_or(folder));
        }
        for setting in global.values("-c --config-env") {
            apply_setting(shell, setting);
        }
        let verb =
            ProgramCall { name: global.operand(0), words: global.after(1), input: call.input };
        subcommand(shell, &verb)
    }))
}

fn apply_setting(shell: &mut ShellAnalyzer, setting: &str) {
    let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
    let key = key.to_ascii_lowercase();
    shell.findings.note_effect();
    if in_table(RUNNING_SETTINGS, &key) {
        shell.findings.block(Harm::Protected, format!("It overrides git's {key}."));
    } else if in_table(COMMAND_SETTINGS, &key) {
        shell.script(value, "");
    } else if key.starts_with("alias.") {
        shell.script(&value.strip_prefix('!').map_or(format!("git {value}"), String::from), "");
    }
}

fn subcommand(shell: &mut ShellAnalyzer, verb: &ProgramCall) -> String {
    let arguments = verb.arguments(match verb.name {
        "rebase" | "difftool" => "-x --exec",
        // For these subcommands, `-m` or `-s` takes no value.
        "branch" => "--format",
        "tag" => "-m -F --message --file --format",
        _ => VALUED,
    });
    let first = arguments.operand(0);
    shell.access_all(Write, arguments.values("--output"));
    for command in arguments.values("-x --exec --upload-pack --open-files-in-pager") {
        shell.script(command, "");
    }
    if only_reads(verb, &arguments) {
        shell.access_all(Name, arguments.after(usize::from(verb.is("grep"))));
        return match verb.name {
            "rev-parse" if arguments.has("--show-toplevel") => shell.locator.root.clone(),
            "rev-parse" if arguments.has("--git-dir --absolute-git-dir --git-path") => {
                format!("{}/.git/{first}", shell.locator.root)
            }
            "ls-files" if verb.words.iter().all(|word| word == "-z") => "*\n".into(),
            "ls-files" if !arguments.operands.is_empty() => arguments.operands.join("\n"),
            "ls-files" | "diff" | "grep" => format!("./{UNKNOWN}\n"),
            _ => UNKNOWN.into(),
        };
    }
    shell.findings.note_effect();
    let refusal = refusal(verb, &arguments);
    // A scratch repository, such as a test's, may be changed in any way, but not pushed.
    let is_scratch = matches!(shell.locate("."), PathLocation::Scratch(_))
        && !arguments.has("--global --system");
    match refusal {
        Some((Harm::Destroys | Harm::Protected, _)) if is_scratch => {}
        Some((harm, what)) => shell.findings.block(harm, format!("`git {}` {what}.", verb.name)),
        None => {}
    }
    match verb.name {
        "clone" | "init" => {
            let folder = arguments
                .operands
                .last()
                .filter(|_| verb.is("init") || arguments.operands.len() > 1);
            shell.access(
                Write,
                folder.filter(|path| !network::is_remote(path)).map_or(".", |path| path),
            );
            return UNKNOWN.into();
        }
        "rm" if !arguments.has("--cached") => shell.access_all(Destroy, &arguments.operands),
        "rm" | "clean" | "update-index" => shell.access_all(Write, &arguments.operands),
        "mv" => files::copy(shell, verb),
        // Restoring a protected file from HEAD is harmless. Another revision would change it.
        "checkout" if !in_table("HEAD", first) && !verb.words.starts_with(&["--".into()]) => {
            shell.access_all(Write, arguments.after(1));
        }
        "restore" if arguments.value("-s --source").is_some_and(|source| source != "HEAD") => {
            shell.access_all(Write, &arguments.operands);
        }
        "apply" | "am" => {
            let diffs: String = arguments.operands.iter().map(|path| shell.content(path)).collect();
            files::patched(shell, &(diffs + verb.input));
        }
        "worktree" if first == "add" => shell.access_all(Write, arguments.operands.get(1)),
        "archive" => shell.access_all(Write, verb.arguments("-o").values("-o")),
        "bisect" | "submodule" if in_table("run foreach", first) => {
            let command =
                verb.words.iter().skip_while(|word| !in_table("run foreach", word)).skip(1);
            let command: Vec<_> =
                command.skip_while(|word| word.starts_with('-')).cloned().collect();
            shell.script(&command.join(" "), "");
        }
        "rebase" if !arguments.has("--abort --continue") => {
            shell.findings.concern("`git rebase` rewrites commits, which may have been pushed.");
        }
        _ => shell.access_all(Name, &arguments.operands),
    }
    shell.access(Write, ".");
    UNKNOWN.into()
}

fn only_reads(verb: &ProgramCall, arguments: &Arguments) -> bool {
    let first = arguments.operand(0);
    match verb.name {
        "" | "help" => true,
        _ if verb.only_asks_for_help() => true,
        "branch" | "tag" => first.is_empty() || arguments.has("-l --list --contains --merged"),
        "stash" | "worktree" | "notes" | "submodule" => in_table("list show status", first),
        "remote" => first.is_empty() || in_table("show get-url", first),
        "reflog" => !in_table("expire delete drop", first),
        "clean" => arguments.has("-n --dry-run"),
        "apply" => arguments.has("--check --stat --numstat") && !arguments.has("--apply"),
        "symbolic-ref" => arguments.operands.len() < 2 && !arguments.has("-d --delete"),
        "config" => {
            let changes =
                arguments.has("--unset* --add --replace-all --re* -e --edit") || first == "edit";
            let asks = arguments.has("--get* -l --list") || in_table("get list", first);
            !changes && (asks || arguments.operands.len() == 1)
        }
        _ => verb.is(READING) && !arguments.has("-O --ext-diff"),
    }
}

fn refusal(verb: &ProgramCall, arguments: &Arguments) -> Option<(Harm, &'static str)> {
    let first = arguments.operand(0);
    let loses_history = (Harm::Destroys, "rewrites or discards history");
    let configures = (Harm::Protected, "changes git's own settings");
    let loses_work =
        (Harm::Destroys, "discards work beyond recovery; restore or stash single files");
    Some(match verb.name {
        name if !is_known(name) => (Harm::Hidden, "is a subcommand known only at run time"),
        _ if verb.is(PUBLISHING) => (Harm::Publishes, "sends commits elsewhere"),
        "lfs" | "subtree" | "svn" | "p4" if in_table("push dcommit submit", first) => {
            (Harm::Publishes, "sends commits elsewhere")
        }
        _ if verb.is("credential*") => (Harm::Credentials, "handles stored credentials"),
        _ if verb.is(REWRITING) => loses_history,
        "reflog" => loses_history,
        "gc" if arguments.has("--prune") => loses_history,
        "branch" if arguments.has("-D -M -f --force") => loses_history,
        "tag" if arguments.has("-d --delete -f") => loses_history,
        "reset" if arguments.has("--hard") => loses_work,
        "stash" if first == "clear" => loses_work,
        "clean"
            if arguments.has("-x")
                && in_table(". /", if first.is_empty() { "." } else { first }) =>
        {
            loses_work
        }
        "config" if in_table(PLAIN_SETTINGS, first) && !arguments.has("--global --system") => {
            return None;
        }
        "config" | "symbolic-ref" | "maintenance" => configures,
        "remote" if !in_table("update prune", first) => configures,
        _ => return None,
    })
}
