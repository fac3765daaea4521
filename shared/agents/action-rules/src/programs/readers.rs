//! Programs that read files and print.

use super::{ProgramCall, derived};
use crate::access::PathAccess::{Name, Read, ReadTree, Write};
use crate::credentials::seeks_secrets;
use crate::shell::ShellAnalyzer;
use crate::text::{ANY_DEPTH, ENVIRONMENT, UNKNOWN, UNTRUSTED, in_table};
use crate::verdict::Harm;

/// They print lines of their input as they are.
const PASSING: &str = "cat head tail tac less more bat sort uniq shuf";
const DIGESTING: &str = "wc nl od hexdump strings cmp comm diff paste join column fold fmt cut \
    expand unexpand md5sum sha1sum sha256sum sha512sum shasum cksum b2sum nm readelf objdump";
const LISTING: &str = "ls dir tree stat file du";
/// These decode their input, which could hide a command from the rules.
const DECODING: &str = "base64 base32 basenc xxd rev tr zcat bzcat xzcat uudecode";
const SEARCHING: &str = "grep egrep fgrep zgrep rg ag ack";
const SEARCH_OPTIONS: &str = "-e -f -m -A -B -C -g -t -T --regexp --file --glob --type --include \
    --exclude --exclude-dir --max-count --context --pre";

pub(super) fn judge(shell: &mut ShellAnalyzer, call: &ProgramCall) -> Option<String> {
    if call.is(SEARCHING) {
        return Some(search(shell, call));
    }
    if call.is(LISTING) {
        let arguments = call.arguments(if call.is("tree") { "-I -L -P -o" } else { "" });
        shell.access_all(Name, &arguments.operands);
        shell.access_all(Write, arguments.values("-o"));
        shell.access(Name, ".");
        let listed = arguments.operands.iter().map(|path| match path.contains('*') {
            true => format!("{path}\n"),
            false => format!("{path}/{UNKNOWN}\n"),
        });
        let is_everything = call.is("ls") && arguments.operands.is_empty();
        return Some(if is_everything { "*\n".into() } else { listed.collect() });
    }
    if !call.is(PASSING) && !call.is(DIGESTING) && !call.is(DECODING) && !call.is("jq") {
        return None;
    }
    let arguments = call.arguments(match call.name {
        "sort" | "shuf" => "-o --output -t -k",
        "cut" => "-d -f -c",
        "head" | "tail" => "-n -c",
        _ => "",
    });
    let mut files = match call.name {
        "tr" => &[],
        "jq" => arguments.after(1),
        _ => arguments.after(0),
    };
    if let ("uniq" | "xxd", [_, output]) = (call.name, files) {
        shell.access(Write, output);
        files = &files[..1];
    }
    shell.access_all(Write, arguments.values("-o --output"));
    if arguments.has("--compress-program") {
        shell.findings.note_effect();
    }
    shell.access_all(if arguments.has("-r") { ReadTree } else { Read }, files);
    let content = |file: &String| if file == "-" { call.input.into() } else { shell.content(file) };
    let text =
        if files.is_empty() { call.input.into() } else { files.iter().map(content).collect() };
    Some(match call.name {
        "tr" if arguments.operands.iter().all(|set| in_table(r"\n \0 \r", set) || set == " ") => {
            text
        }
        _ if call.is(PASSING) => text,
        _ if call.is(DECODING) && (call.name != "tr" || !text.contains(UNKNOWN)) => {
            UNTRUSTED.into()
        }
        _ => derived(&text),
    })
}

fn search(shell: &mut ShellAnalyzer, call: &ProgramCall) -> String {
    let arguments = call.arguments(SEARCH_OPTIONS);
    let skipped = usize::from(!arguments.has("-e -f --regexp --file --files"));
    let mut patterns =
        arguments.values("-e --regexp").chain(arguments.operands.iter().take(skipped));
    if call.input.contains(ENVIRONMENT)
        && !arguments.has("-v")
        && patterns.any(|p| seeks_secrets(p))
    {
        shell.findings.block(Harm::Credentials, "It searches the environment for secrets.");
    }
    for program in arguments.values("--pre") {
        shell.findings.note_effect();
        shell.script(program, "");
    }
    let recursive = call.is("rg ag ack") || arguments.has("-r -R --recursive");
    let here = [".".to_owned()];
    let paths = match arguments.after(skipped) {
        [] if recursive && call.input.is_empty() => &here,
        paths => paths,
    };
    shell.access_all(if recursive { ReadTree } else { Read }, paths);
    shell.access_all(Read, arguments.values("-f --file"));
    if arguments.has("-l -L --files-with-matches --files") {
        let found = |path| format!("{path}/{ANY_DEPTH}/{UNKNOWN}\n");
        return paths.iter().map(found).collect();
    }
    // The output is a subset of the input, so `*` (every file) becomes unknown.
    if paths.is_empty() {
        call.input.replace("*\n", &format!("{UNKNOWN}\n"))
    } else {
        UNKNOWN.into()
    }
}
