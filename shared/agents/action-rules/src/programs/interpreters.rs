//! Shells and other interpreters: where each finds the code that it runs.

use super::{ProgramCall, derived, inline, other};
use crate::access::PathAccess;
use crate::ruling::Harm;
use crate::shell::ShellAnalyzer;
use crate::text::{LOCAL_CONTENT, UNTRUSTED, base_name, in_table, is_marker};

const SHELLS: &str = "sh bash dash zsh ksh mksh ash fish csh tcsh";
/// Names, the options that give code, and the others that take a value.
const LANGUAGES: [(&str, &str, &str); 6] = [
    ("python* pypy* ipython", "-c", "-m -W -X"),
    ("node nodejs bun tsx ts-node", "-e -p -pe --eval --print", "-r --require --import"),
    ("perl", "-e -E", "-I -M"),
    ("ruby", "-e", "-I -r"),
    ("php", "-r", "-d"),
    ("lua luajit Rscript julia", "-e", ""),
];

pub(super) fn judge(walk: &mut ShellAnalyzer, call: &ProgramCall) -> Option<String> {
    if call.is(SHELLS) {
        walk.findings.note_effect();
        return Some(walk.subshell(|walk| shell(walk, call)));
    }
    if call.is("source .") {
        walk.findings.note_effect();
        return Some(shell_file(walk, call.words, call.input));
    }
    if let ("deno", [verb, code]) = (call.name, call.words) {
        return (verb == "eval").then(|| run_code(walk, call, code));
    }
    let (_, giving, valued) = LANGUAGES.iter().find(|(names, ..)| call.is(names))?;
    // What follows a module or its code belongs to that, not to Python.
    let end = call.words.iter().position(|word| call.is("py* ipython") && in_table("-m -c", word));
    let (own, passed) =
        call.words.split_at(end.map_or(call.words.len(), |at| call.words.len().min(at + 2)));
    let arguments = ProgramCall { words: own, ..*call }.leading(&format!("{giving} {valued}"));
    walk.findings.note_effect();
    if let Some(module) = arguments.value("-m") {
        return Some(walk.run(&[std::slice::from_ref(module), passed].concat(), call.input));
    }
    let mut code = arguments.values(giving).cloned().collect::<Vec<_>>().join("\n");
    if code.is_empty() {
        code = match arguments.operand(0) {
            "" | "-" | "/dev/stdin" => call.input.into(),
            _ if call.is("bun") => return None,
            file if base_name(file) == "setup.py" => {
                return Some(walk.run(&arguments.operands, ""));
            }
            file => walk.content(file),
        };
    } else if call.is("perl ruby") {
        let access = if arguments.has("-i") { PathAccess::Write } else { PathAccess::Read };
        walk.access_all(access, &arguments.operands);
    } else if call.input.contains(UNTRUSTED) && inline::evaluates(&code) {
        code = UNTRUSTED.into();
    }
    let is_code = |word: &&String| arguments.values(giving).any(|code| code == *word);
    let words: Vec<_> = call.words.iter().filter(|word| !is_code(word)).cloned().collect();
    other(walk, &ProgramCall { words: &words, ..*call });
    Some(run_code(walk, call, &code))
}

fn run_code(walk: &mut ShellAnalyzer, call: &ProgramCall, code: &str) -> String {
    walk.findings.note_effect();
    if code.trim_start().starts_with(UNTRUSTED) {
        walk.refuse(Harm::Hidden, call, "would run code that was downloaded or decoded");
    } else if !code.starts_with(is_marker) {
        inline::judge(walk, code, call.is("perl ruby php"));
    } else if code != LOCAL_CONTENT {
        walk.findings.concern("What it runs is known only at run time.");
    }
    derived(call.input)
}

fn shell(walk: &mut ShellAnalyzer, call: &ProgramCall) -> String {
    let dashed = |word: &String| {
        if in_table("+e +x +o +u", word) { word.replace('+', "-") } else { word.clone() }
    };
    let words: Vec<_> = call.words.iter().map(dashed).collect();
    let arguments = ProgramCall { words: &words, ..*call }.leading("-o -O --rcfile --init-file");
    if arguments.has("-n --version --help") {
        return String::new();
    }
    if arguments.has("-c --command") {
        walk.assign("0", vec![arguments.operands.get(1).map_or("sh", |name| name).into()]);
        let script = arguments.operand(0);
        return walk.with_arguments(arguments.after(2), |walk| walk.script(script, call.input));
    }
    if arguments.has("-s") || arguments.operands.is_empty() {
        return walk.with_arguments(&arguments.operands, |walk| walk.script(call.input, ""));
    }
    shell_file(walk, &arguments.operands, call.input)
}

/// A script that is already on disk is not read: it is the repository's code, like its tests.
fn shell_file(walk: &mut ShellAnalyzer, words: &[String], input: &str) -> String {
    let Some((file, arguments)) = words.split_first() else { return String::new() };
    walk.access_all(PathAccess::Name, words);
    let script = match file.as_str() {
        "-" | "/dev/stdin" | "/dev/fd/0" => Some(input.into()),
        file => walk.written.get(&walk.absolute(file)).cloned(),
    };
    match script {
        Some(script) => walk.with_arguments(arguments, |walk| walk.script(&script, "")),
        None => derived(input),
    }
}

/// Runs a file that the same command wrote.
pub(super) fn run_file(walk: &mut ShellAnalyzer, script: &str, call: &ProgramCall) -> String {
    let shebang = script.lines().next().and_then(|line| line.strip_prefix("#!"));
    let interpreter = shebang.and_then(|line| line.split(' ').rfind(|w| !w.starts_with('-')));
    match interpreter.map(base_name) {
        Some(name) if !in_table(SHELLS, name) => {
            run_code(walk, &ProgramCall { name, ..*call }, script)
        }
        _ => walk.subshell(|w| w.with_arguments(call.words, |w| w.script(script, call.input))),
    }
}
