//! Shells and other interpreters: where each finds the code that it runs.

use super::{ProgramCall, derived, inline, other};
use crate::access::PathAccess;
use crate::shell::ShellAnalyzer;
use crate::text::{LOCAL_CONTENT, UNTRUSTED, base_name, in_table, is_marker};
use crate::verdict::Harm;

const SHELLS: &str = "sh bash dash zsh ksh mksh ash fish csh tcsh";
/// Program names, the options that take code, and the other options that take a value.
const LANGUAGES: [(&str, &str, &str); 6] = [
    ("python* pypy* ipython", "-c", "-m -W -X"),
    ("node nodejs bun tsx ts-node", "-e -p -pe --eval --print", "-r --require --import"),
    ("perl", "-e -E", "-I -M"),
    ("ruby", "-e", "-I -r"),
    ("php", "-r", "-d"),
    ("lua luajit Rscript julia", "-e", ""),
];

pub(super) fn judge(shell: &mut ShellAnalyzer, call: &ProgramCall) -> Option<String> {
    if call.is(SHELLS) {
        shell.findings.note_effect();
        return Some(shell.subshell(|shell| run_shell(shell, call)));
    }
    if call.is("source .") {
        shell.findings.note_effect();
        return Some(shell_file(shell, call.words, call.input));
    }
    if let ("deno", [verb, code]) = (call.name, call.words) {
        return (verb == "eval").then(|| run_code(shell, call, code));
    }
    let (_, giving, valued) = LANGUAGES.iter().find(|(names, ..)| call.is(names))?;
    // Arguments after `-m MODULE` or `-c CODE` belong to that code, not to Python.
    let end = call.words.iter().position(|word| call.is("py* ipython") && in_table("-m -c", word));
    let (own, passed) =
        call.words.split_at(end.map_or(call.words.len(), |at| call.words.len().min(at + 2)));
    let arguments = ProgramCall { words: own, ..*call }.leading(&format!("{giving} {valued}"));
    shell.findings.note_effect();
    if let Some(module) = arguments.value("-m") {
        return Some(shell.run(&[std::slice::from_ref(module), passed].concat(), call.input));
    }
    let mut code = arguments.values(giving).cloned().collect::<Vec<_>>().join("\n");
    if code.is_empty() {
        code = match arguments.operand(0) {
            "" | "-" | "/dev/stdin" => call.input.into(),
            _ if call.is("bun") => return None,
            file if base_name(file) == "setup.py" => {
                return Some(shell.run(&arguments.operands, ""));
            }
            file => shell.content(file),
        };
    } else if call.is("perl ruby") {
        let access = if arguments.has("-i") { PathAccess::Write } else { PathAccess::Read };
        shell.access_all(access, &arguments.operands);
    } else if call.input.contains(UNTRUSTED) && inline::evaluates(&code) {
        code = UNTRUSTED.into();
    }
    let is_code = |word: &&String| arguments.values(giving).any(|code| code == *word);
    let words: Vec<_> = call.words.iter().filter(|word| !is_code(word)).cloned().collect();
    other(shell, &ProgramCall { words: &words, ..*call });
    Some(run_code(shell, call, &code))
}

fn run_code(shell: &mut ShellAnalyzer, call: &ProgramCall, code: &str) -> String {
    shell.findings.note_effect();
    if code.trim_start().starts_with(UNTRUSTED) {
        shell.refuse(Harm::Hidden, call, "would run code that was downloaded or decoded");
    } else if !code.starts_with(is_marker) {
        inline::judge(shell, code, call.is("perl ruby php"));
    } else if code != LOCAL_CONTENT {
        shell.findings.concern("What it runs is known only at run time.");
    }
    derived(call.input)
}

fn run_shell(shell: &mut ShellAnalyzer, call: &ProgramCall) -> String {
    let dashed = |word: &String| {
        if in_table("+e +x +o +u", word) { word.replace('+', "-") } else { word.clone() }
    };
    let words: Vec<_> = call.words.iter().map(dashed).collect();
    let arguments = ProgramCall { words: &words, ..*call }.leading("-o -O --rcfile --init-file");
    if arguments.has("-n --version --help") {
        return String::new();
    }
    if arguments.has("-c --command") {
        shell.assign("0", vec![arguments.operands.get(1).map_or("sh", |name| name).into()]);
        let script = arguments.operand(0);
        return shell.with_arguments(arguments.after(2), |shell| shell.script(script, call.input));
    }
    if arguments.has("-s") || arguments.operands.is_empty() {
        return shell.with_arguments(&arguments.operands, |shell| shell.script(call.input, ""));
    }
    shell_file(shell, &arguments.operands, call.input)
}

/// A script that is already on disk is not read: it is the repository's code, like its tests.
fn shell_file(shell: &mut ShellAnalyzer, words: &[String], input: &str) -> String {
    let Some((file, arguments)) = words.split_first() else { return String::new() };
    shell.access_all(PathAccess::Name, words);
    let script = match file.as_str() {
        "-" | "/dev/stdin" | "/dev/fd/0" => Some(input.into()),
        file => shell.written.get(&shell.absolute(file)).cloned(),
    };
    match script {
        Some(script) => shell.with_arguments(arguments, |shell| shell.script(&script, "")),
        None => derived(input),
    }
}

/// Analyses a script that the same command wrote earlier.
pub(super) fn run_file(shell: &mut ShellAnalyzer, script: &str, call: &ProgramCall) -> String {
    let shebang = script.lines().next().and_then(|line| line.strip_prefix("#!"));
    let interpreter = shebang.and_then(|line| line.split(' ').rfind(|w| !w.starts_with('-')));
    match interpreter.map(base_name) {
        Some(name) if !in_table(SHELLS, name) => {
            run_code(shell, &ProgramCall { name, ..*call }, script)
        }
        _ => shell.subshell(|w| w.with_arguments(call.words, |w| w.script(script, call.input))),
    }
}
