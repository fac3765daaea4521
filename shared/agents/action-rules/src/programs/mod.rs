//! The rules for particular programs, with one family of programs in each module.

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
use crate::shell::ShellAnalyzer;
use crate::text::{LOCAL_CONTENT, UNKNOWN, UNTRUSTED, base_name, in_table, is_known};
use crate::verdict::Harm;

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
/// Options whose values are prose, patterns or names, not paths.
const PROSE: &str = "-m -k --message --grep --filter --exclude --ignore";
/// Programs that print a script to set up their own environment.
const SET_UP: &str = "pyenv rbenv nodenv fnm mise asdf direnv conda opam poetry pdm dircolors";

impl ShellAnalyzer<'_> {
    /// Judges a program with its arguments, and returns its output.
    pub fn run(&mut self, words: &[String], input: &str) -> String {
        let Some((program, rest)) = words.split_first() else { return String::new() };
        self.nested(|shell| {
            let name = base_name(program);
            let call = ProgramCall { name, words: rest, input };
            if program.contains('/') {
                if !in_table(SYSTEM_FOLDERS, program.strip_suffix(name).unwrap_or_default()) {
                    shell.findings.note_effect();
                }
                if let Some(script) = shell.written.get(&shell.absolute(program)).cloned() {
                    return interpreters::run_file(shell, &script, &call);
                }
            }
            let is_system_pattern = program.starts_with('/') && program.contains(['*', '?', '[']);
            if is_system_pattern || name.contains('?') || !is_known(name) {
                shell.unknown_program(program);
            }
            let output = FAMILIES.iter().find_map(|family| family(shell, &call));
            output.unwrap_or_else(|| other(shell, &call))
        })
    }

    fn unknown_program(&mut self, program: &str) {
        if program.contains(UNTRUSTED) {
            self.findings.block(Harm::Hidden, "It runs code that it has downloaded or decoded.");
        } else if program == LOCAL_CONTENT
            || program.starts_with(&self.locator.root)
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
fn other(shell: &mut ShellAnalyzer, call: &ProgramCall) -> String {
    shell.findings.note_effect();
    let mut previous = "";
    for word in call.words {
        let (option, value) = match word.split_once('=') {
            Some(pair) if !pair.0.contains('/') => pair,
            _ => (previous, word.as_str()),
        };
        if in_table(OUTPUTS, option) {
            shell.access(PathAccess::Write, value);
        } else if !in_table(PROSE, option) && !value.contains(char::is_whitespace) {
            shell.access(PathAccess::Name, value.trim_start_matches('@'));
        }
        previous = word;
    }
    if call.is(SET_UP) { LOCAL_CONTENT.into() } else { derived(call.input) }
}

/// The output of a program that transforms its input: unknown, and untrusted if the input was.
fn derived(input: &str) -> String {
    if input.contains(UNTRUSTED) { UNTRUSTED } else { UNKNOWN }.into()
}
