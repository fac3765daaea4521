//! What programs do, one family to a file.

mod builtins;
mod call;
mod editors;
mod files;
mod find;
mod git;
mod inline;
mod interpreters;
mod network;
mod packages;
mod readers;
mod services;
mod system;
mod tokens;
mod wrappers;

use call::ProgramCall;

use crate::access::PathAccess;
use crate::ruling::Harm;
use crate::shell::ShellAnalyzer;
use crate::text::{LOCAL_CONTENT, UNKNOWN, UNTRUSTED, base_name, in_table, is_known};

/// Returns the call's output, or `None` for a program of another family.
type Family = fn(&mut ShellAnalyzer, &ProgramCall) -> Option<String>;

const FAMILIES: [Family; 12] = [
    builtins::judge,
    readers::judge,
    editors::judge,
    files::judge,
    find::judge,
    git::judge,
    wrappers::judge,
    interpreters::judge,
    network::judge,
    system::judge,
    packages::judge,
    services::judge,
];
const SYSTEM_FOLDERS: &str = "/bin/ /usr/bin/ /usr/local/bin/ /sbin/ /usr/sbin/";
/// In most programs, these name where output goes.
const OUTPUTS: &str = "-o --output --out --out-dir --outdir --outDir --outfile --output-file \
    --output-dir --target-dir --dest --destination --junitxml --junit-xml --log-file --basetemp";
/// Their arguments are prose, patterns or names, not paths.
const PROSE: &str = "-m -k --message --grep --filter --exclude --ignore";
/// They print a script that sets up their own environment.
const SET_UP: &str = "pyenv rbenv nodenv fnm mise asdf direnv conda opam poetry pdm dircolors";

impl ShellAnalyzer<'_> {
    /// Judges a program with its arguments, and returns its output.
    pub fn run(&mut self, words: &[String], input: &str) -> String {
        let Some((program, rest)) = words.split_first() else { return String::new() };
        self.nested(|walk| {
            let name = base_name(program);
            let call = ProgramCall { name, words: rest, input };
            if program.contains('/') {
                if !in_table(SYSTEM_FOLDERS, program.strip_suffix(name).unwrap_or_default()) {
                    walk.findings.note_effect();
                }
                if let Some(script) = walk.written.get(&walk.absolute(program)).cloned() {
                    return interpreters::run_file(walk, &script, &call);
                }
            }
            let is_system_pattern = program.starts_with('/') && program.contains(['*', '?', '[']);
            if is_system_pattern || name.contains('?') || !is_known(name) {
                walk.unknown_program(program);
            }
            let output = FAMILIES.iter().find_map(|family| family(walk, &call));
            output.unwrap_or_else(|| other(walk, &call))
        })
    }

    fn unknown_program(&mut self, program: &str) {
        if program.contains(UNTRUSTED) {
            self.findings.block(Harm::Hidden, "It runs code that it has downloaded or decoded.");
        } else if program == LOCAL_CONTENT
            || program.starts_with(&self.places.root)
            || program.starts_with("./")
        {
            self.findings.concern("What it runs is known only at run time.");
        } else {
            self.findings
                .block(Harm::Hidden, "The program that it runs is known only at run time.");
        }
    }

    fn refuse(&mut self, harm: Harm, call: &ProgramCall, what: &str) {
        self.findings.block(harm, format!("`{}` {what}.", call.name));
    }
}

/// Any program without rules of its own: a compiler, a test runner, a script.
fn other(walk: &mut ShellAnalyzer, call: &ProgramCall) -> String {
    walk.findings.note_effect();
    let mut previous = "";
    for word in call.words {
        let (option, value) = match word.split_once('=') {
            Some(pair) if !pair.0.contains('/') => pair,
            _ => (previous, word.as_str()),
        };
        if in_table(OUTPUTS, option) {
            walk.access(PathAccess::Write, value);
        } else if !in_table(PROSE, option) && !value.contains(char::is_whitespace) {
            walk.access(PathAccess::Name, value.trim_start_matches('@'));
        }
        previous = word;
    }
    if call.is(SET_UP) { LOCAL_CONTENT.into() } else { derived(call.input) }
}

/// The output of a program that makes something else of its input.
fn derived(input: &str) -> String {
    if input.contains(UNTRUSTED) { UNTRUSTED } else { UNKNOWN }.into()
}
