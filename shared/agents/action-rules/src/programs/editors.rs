//! Programs that rewrite text: `sed`, `awk`, editors and formatters.

use std::sync::LazyLock;

use regex::Regex;

use super::{ProgramCall, derived, inline, other};
use crate::access::PathAccess::{Read, Write};
use crate::code_warnings::pattern;
use crate::shell::ShellAnalyzer;
use crate::text::is_known;

const EDITORS: &str = "vi vim nvim ex ed nano emacs sponge dos2unix unix2dos";
/// They rewrite their operands unless told only to check.
const FORMATTERS: &str = "black isort rustfmt yamlfmt";
/// They rewrite their operands when given an option such as `--write`.
const FIXERS: &str = "prettier yq dasel gofmt goimports shfmt clang-format eslint ruff \
    markdownlint autopep8 yapf biome";

/// A `w` or `e` command, alone or as a flag of `s`.
static SED_EFFECT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)(?:^|[;{}$0-9]|[/|#][gpiI]*)[ \t]*([wWe])(?:[ \t]+([^\n]+)|$)"));
/// A script that only prints, deletes or substitutes.
static SED_PLAIN: LazyLock<Regex> = LazyLock::new(|| {
    let part = r"(?:[^/\\\n]|\\.)*";
    pattern(&format!(r"^(?:[0-9$,! ]|/{part}/|s/{part}/{part}/[gpI0-9]*|[pdq=;{{}}])*$"))
});
static AWK_REDIRECT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"printf?(?:"[^"]*"|[^;}"])*?(>|\|)\s*"([^"]*)"|"([^"]*)"\s*\|\s*getline"#)
});

pub(super) fn judge(shell: &mut ShellAnalyzer, call: &ProgramCall) -> Option<String> {
    if call.is("sed gsed") {
        sed(shell, call);
    } else if call.is("awk gawk mawk nawk") {
        awk(shell, call);
    } else if call.is("sd rename") {
        shell.findings.note_effect();
        shell.access_all(Write, call.arguments("-f").after(if call.is("sd") { 2 } else { 1 }));
    } else if call.is(EDITORS) {
        let arguments = call.arguments("-c --cmd --eval");
        shell.findings.note_effect();
        shell.access_all(Write, &arguments.operands);
        for command in call.words.iter().map(|word| word.trim_start_matches(['+', ':'])) {
            command.strip_prefix('!').map(|script| shell.script(script, ""));
        }
    } else if call.is(FORMATTERS) && !call.has_word("--check* --diff -lint")
        || call.is(FIXERS) && call.has_word("-w --write -i --in-place --inplace --fix")
    {
        shell.access_all(Write, &call.arguments("-c --config --config-path").operands);
        return Some(other(shell, call));
    } else {
        return None;
    }
    Some(derived(call.input))
}

fn sed(shell: &mut ShellAnalyzer, call: &ProgramCall) {
    // A suffix may be attached to `-i`, so it can't be read as more options.
    let plain = |word: &String| if word.starts_with("-i") { "-i".into() } else { word.clone() };
    let words: Vec<_> = call.words.iter().map(plain).filter(|word| !word.is_empty()).collect();
    let arguments = ProgramCall { words: &words, ..*call }.arguments("-e -f --expression --file");
    let skipped = usize::from(!arguments.has("-e -f --expression --file"));
    let in_place = arguments.has("-i --in-place");
    shell.access_all(if in_place { Write } else { Read }, arguments.after(skipped));
    if arguments.has("-f --file") {
        shell.findings.note_effect();
    }
    let scripts =
        arguments.values("-e --expression").chain(arguments.operands.iter().take(skipped));
    for script in scripts.filter(|script| !SED_PLAIN.is_match(script)) {
        shell.findings.note_effect();
        let Some(found) = SED_EFFECT.captures(script) else { continue };
        match (&found[1], found.get(2).map(|text| text.as_str())) {
            ("e", Some(command)) if !script.starts_with('s') => drop(shell.script(command, "")),
            ("e", _) => shell.findings.concern("`sed` may run the text that it edits."),
            (_, path) => shell.access(Write, path.unwrap_or_default()),
        }
    }
}

fn awk(shell: &mut ShellAnalyzer, call: &ProgramCall) {
    let arguments = call.arguments("-F -v -f -i");
    let from_file = arguments.has("-f");
    let access = if arguments.has("-i") { Write } else { Read };
    shell.access_all(access, arguments.after(usize::from(!from_file)));
    let program = arguments.operand(0);
    let may_act = program.contains(['>', '|', '@', '(']) || program.contains("getline");
    if from_file || may_act || !is_known(program) {
        shell.findings.note_effect();
    }
    if from_file || !may_act {
        return;
    }
    inline::judge(shell, program, false);
    for found in AWK_REDIRECT.captures_iter(program) {
        let text = found.get(2).or(found.get(3)).map_or("", |text| text.as_str());
        match found.get(1).map(|operator| operator.as_str()) {
            Some(">") => shell.access(Write, text),
            _ => drop(shell.script(text, &derived(call.input))),
        }
    }
}
