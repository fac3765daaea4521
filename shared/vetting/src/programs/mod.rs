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

use call::Call;

use crate::access::Access;
use crate::ruling::Harm;
use crate::shell::Walk;
use crate::text::{FOREIGN, LOCAL, UNKNOWN, among, base_name, is_known};

/// Returns the call's output, or `None` for a program of another family.
type Family = fn(&mut Walk, &Call) -> Option<String>;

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

impl Walk<'_> {
    /// Judges a program with its arguments, and returns its output.
    pub fn run(&mut self, words: &[String], input: &str) -> String {
        let Some((program, rest)) = words.split_first() else { return String::new() };
        self.nested(|walk| {
            let name = base_name(program);
            let call = Call { name, words: rest, input };
            if program.contains('/') {
                if !among(SYSTEM_FOLDERS, program.strip_suffix(name).unwrap_or_default()) {
                    walk.findings.effect();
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
        if program.contains(FOREIGN) {
            self.findings.block(Harm::Hidden, "It runs code that it has downloaded or decoded.");
        } else if program == LOCAL
            || program.starts_with(&self.places.root)
            || program.starts_with("./")
        {
            self.findings.concern("What it runs is known only at run time.");
        } else {
            self.findings
                .block(Harm::Hidden, "The program that it runs is known only at run time.");
        }
    }

    fn refuse(&mut self, harm: Harm, call: &Call, what: &str) {
        self.findings.block(harm, format!("`{}` {what}.", call.name));
    }
}

/// Any program without rules of its own: a compiler, a test runner, a script.
fn other(walk: &mut Walk, call: &Call) -> String {
    walk.findings.effect();
    let mut previous = "";
    for word in call.words {
        let (option, value) = match word.split_once('=') {
            Some(pair) if !pair.0.contains('/') => pair,
            _ => (previous, word.as_str()),
        };
        if among(OUTPUTS, option) {
            walk.access(Access::Write, value);
        } else if !among(PROSE, option) && !value.contains(char::is_whitespace) {
            walk.access(Access::Name, value.trim_start_matches('@'));
        }
        previous = word;
    }
    if call.is(SET_UP) { LOCAL.into() } else { derived(call.input) }
}

/// The output of a program that makes something else of its input.
fn derived(input: &str) -> String {
    if input.contains(FOREIGN) { FOREIGN } else { UNKNOWN }.into()
}
