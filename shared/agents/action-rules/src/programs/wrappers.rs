//! Programs that run another program.

use super::{ProgramCall, builtins};
use crate::access::PathAccess;
use crate::shell::ShellAnalyzer;
use crate::text::in_table;
use crate::verdict::Harm;

/// Names, the options that take a value, and the operands that come before the command.
const WRAPPERS: [(&str, &str, usize); 13] = [
    ("builtin command nohup setsid busybox toybox unbuffer chronic coproc", "", 0),
    ("exec", "-a", 0),
    ("env", "-u -C -S --unset --chdir --split-string", 0),
    ("time", "-f -o --format --output", 0),
    ("timeout gtimeout", "-s -k --signal --kill-after", 1),
    ("nice ionice stdbuf", "-n -c -i -o -e --adjustment", 0),
    ("taskset chrt", "", 1),
    ("flock", "-w -E --timeout", 1),
    ("strace ltrace valgrind xvfb-run faketime ccache sccache", "-e -o -p -s", 0),
    ("npx bunx pnpx uvx", "-p -c --package --call --from --with --python", 0),
    ("cross-env dotenv proxychains torsocks", "-e", 0),
    ("watch", "-n --interval", 0),
    ("entr", "", 0),
];
/// Names, and the subcommands with which they run a program.
const RUNNERS: [(&str, &str); 4] = [
    ("uv poetry pipenv pdm hatch rye pipx conda mamba micromamba pixi", "run"),
    ("npm pnpm yarn bun", "exec dlx x"),
    ("bundle pyenv rbenv mise asdf", "exec"),
    ("rustup", "run"),
];
const RUNNER_OPTIONS: &str = "-p -n -c -w --python --with --extra --group --package --project \
    --directory --env-file --name --prefix --call --spec --filter";
/// Wrappers that have no effect beyond the command that they run.
const TRANSPARENT: &str = "builtin command env time timeout nice stdbuf exec";
/// Programs that take a shell command, as the value of `-c` or as their operands.
const SCRIPTED: &str = "script hyperfine nix-shell tmux screen";

pub(super) fn judge(shell: &mut ShellAnalyzer, call: &ProgramCall) -> Option<String> {
    if call.is(SCRIPTED) {
        shell.findings.note_effect();
        if call.is("tmux screen") && !call.only_asks_for_help() {
            shell.refuse(Harm::Escapes, call, "runs commands in a session that outlives the job");
        }
        let arguments = call.arguments("-c -p -w -r --command --run --prepare --warmup --runs");
        let lines = arguments.values("-c -p --command --run --prepare");
        for line in lines.chain(arguments.operands.iter().filter(|_| call.is("hyperfine"))) {
            shell.subshell(|shell| shell.script(line, ""));
        }
        return Some(super::derived(call.input));
    }
    let (arguments, skipped) = match WRAPPERS.iter().find(|(names, ..)| call.is(names)) {
        Some((_, valued, skipped)) => (call.leading(valued), *skipped),
        None => {
            let (_, verbs) = RUNNERS.iter().find(|(names, _)| call.is(names))?;
            let outer = call.leading(RUNNER_OPTIONS);
            if !in_table(verbs, outer.operand(0)) {
                return None;
            }
            let inner = ProgramCall { words: outer.after(1), ..*call }.leading(RUNNER_OPTIONS);
            (inner, usize::from(call.is("rustup")))
        }
    };
    if call.is("command") && arguments.has("-v -V") {
        return Some(arguments.operand(0).into());
    }
    if !call.is(TRANSPARENT) {
        shell.findings.note_effect();
    }
    if call.is("time strace ltrace") {
        shell.access_all(PathAccess::Write, arguments.values("-o --output"));
    }
    if call.is("strace ltrace") && arguments.has("-p") {
        shell.refuse(Harm::Escapes, call, "would attach to another process");
    }
    let outer = (!call.is("builtin command")).then(|| shell.scope.clone());
    for folder in arguments.values("-C --chdir --directory") {
        builtins::change_folder(shell, folder);
    }
    let mut command = arguments.after(skipped);
    while let Some((first, rest)) = command.split_first() {
        match first.split_once('=') {
            Some((name, value)) => shell.assign(name, vec![value.into()]),
            None if in_table("- --", first) => {}
            None => break,
        }
        command = rest;
    }
    let line = arguments.value("-S --split-string --call");
    let line = line.or(arguments.value("-c").filter(|_| call.is("npx npm")));
    let output = match (line, command) {
        (Some(line), _) => shell.script(&format!("{line} {}", command.join(" ")), call.input),
        (_, [option, line]) if option == "-c" => shell.script(line, call.input),
        (_, []) if call.is("env") => builtins::environment(shell, &[]),
        _ if call.is("watch") => shell.script(&command.join(" "), call.input),
        _ => shell.run(command, call.input),
    };
    if let Some(outer) = outer {
        shell.scope = outer;
    }
    Some(output)
}
