//! Programs that find files, or run a command on each of many.

use super::ProgramCall;
use crate::access::PathAccess::{Destroy, Name, Read, Write};
use crate::shell::ShellAnalyzer;
use crate::text::{ANY_DEPTH, UNKNOWN, base_name, in_table};

/// `find` tests that narrow the search in a way that the rules do not evaluate.
const NARROWING: &str =
    "-empty -regex -iregex -newer* -mtime -mmin -atime -size -perm -user -xtype";
const XARGS_OPTIONS: &str = "-I -J -n -P -L -d -s -E -a -j --max-args --max-procs --delimiter \
    --arg-file --jobs";

pub(super) fn judge(shell: &mut ShellAnalyzer, call: &ProgramCall) -> Option<String> {
    match call.name {
        "find" | "gfind" => Some(find(shell, call)),
        "fd" | "fdfind" => Some(fd(shell, call)),
        "xargs" | "parallel" => Some(xargs(shell, call)),
        _ => None,
    }
}

fn find(shell: &mut ShellAnalyzer, call: &ProgramCall) -> String {
    let mut words = call.words.iter().skip_while(|word| in_table("-H -L -P -O*", word)).peekable();
    let mut starts = Vec::new();
    while let Some(start) = words.next_if(|word| !in_table("-* ( !", word)) {
        starts.push(start.as_str());
    }
    if starts.is_empty() {
        starts.push(".");
    }
    let mut names: Vec<String> = Vec::new();
    let (mut negated, mut narrowed) = (false, false);
    let found = |names: &[String], narrowed: bool| -> Vec<String> {
        let any = [if narrowed { UNKNOWN } else { "*" }.to_owned()];
        let names = if names.is_empty() { &any } else { names };
        let under = |start| names.iter().map(move |name| format!("{start}/{ANY_DEPTH}/{name}"));
        starts.iter().flat_map(under).collect()
    };
    let mut printed = Vec::new();
    while let Some(word) = words.next() {
        match word.as_str() {
            "-name" | "-iname" | "-path" | "-ipath" | "-wholename" => {
                let pattern = words.next().map_or("", |pattern| pattern);
                let name = match word.ends_with("name") {
                    true => base_name(pattern),
                    false => pattern.trim_start_matches(['*', '/']).trim_start_matches("./"),
                };
                names.extend((!negated).then(|| name.into()));
            }
            // What was pruned is left alone, unless an action follows directly.
            "-prune" if words.peek().is_some_and(|next| in_table("-o -or", next)) => names.clear(),
            "-delete" => shell.access_all(Destroy, &found(&names, narrowed)),
            "-fprint" | "-fprint0" | "-fprintf" | "-fls" => shell.access_all(Write, words.next()),
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let command: Vec<_> =
                    words.by_ref().take_while(|w| !in_table("; +", w)).cloned().collect();
                let is_test = command.first().is_some_and(|name| in_table("grep test", name));
                for path in found(&names, narrowed) {
                    printed.push(each(shell, &command, "{}", &path));
                }
                narrowed |= is_test;
            }
            "-type" => narrowed |= words.next().is_some_and(|kind| kind == "l"),
            test => narrowed |= in_table(NARROWING, test),
        }
        negated = in_table("! -not", word);
    }
    let found = found(&names, narrowed);
    shell.access_all(Name, &found);
    if printed.is_empty() { found.join("\n") + "\n" } else { printed.concat() }
}

fn fd(shell: &mut ShellAnalyzer, call: &ProgramCall) -> String {
    let at = call.words.iter().position(|word| in_table("-x -X --exec --exec-batch", word));
    let (words, command) = call.words.split_at(at.unwrap_or(call.words.len()));
    let arguments =
        ProgramCall { words, ..*call }.arguments("-e -t -E -d --extension --type --exclude");
    let everything =
        matches!(arguments.operand(0), "" | "." | ".*") && !arguments.has("-e --extension");
    let start = arguments.operands.get(1).map_or(".", |start| start);
    let found = format!("{start}/{ANY_DEPTH}/{}", if everything { "*" } else { UNKNOWN });
    shell.access(Name, &found);
    match command {
        [_, command @ ..] => shell.run(&[command, &[found]].concat(), ""),
        [] => found,
    }
}

fn xargs(shell: &mut ShellAnalyzer, call: &ProgramCall) -> String {
    let arguments = call.leading(XARGS_OPTIONS);
    shell.access_all(Read, arguments.values("-a --arg-file"));
    let mut parts = arguments.operands.split(|word| word == ":::");
    let mut command = parts.next().unwrap_or_default().to_vec();
    let mut items: Vec<String> = parts.flatten().cloned().collect();
    let braces = arguments.has("-i --replace") || call.is("parallel");
    let slot = arguments.value("-I -J").map(String::as_str).or(braces.then_some("{}"));
    let parts_items = |c: char| c == '\n' || c == '\0' || c == ' ' && slot.is_none();
    items.extend(call.input.split(parts_items).filter(|item| !item.is_empty()).map(String::from));
    if items.is_empty() {
        items.push(UNKNOWN.into());
    }
    if call.is("parallel") {
        let mut script = command.join(" ");
        if !script.contains("{}") {
            script += " {}";
        }
        command = vec!["sh".into(), "-c".into(), script];
    }
    match slot {
        _ if command.is_empty() => items.join(" "),
        Some(slot) => items.iter().map(|item| each(shell, &command, slot, item)).collect(),
        None => shell.subshell(|shell| shell.run(&[command, items].concat(), "")),
    }
}

fn each(shell: &mut ShellAnalyzer, command: &[String], slot: &str, item: &str) -> String {
    if !shell.take_step() {
        return String::new();
    }
    let words: Vec<_> = command.iter().map(|word| word.replace(slot, item)).collect();
    shell.subshell(|shell| shell.run(&words, ""))
}
