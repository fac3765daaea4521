//! Programs that make, copy, pack and remove files.

use std::path::Path;

use super::{ProgramCall, derived};
use crate::access::PathAccess::{Destroy, Read, ReadTree, Write};
use crate::paths::PathLocation;
use crate::shell::ShellAnalyzer;
use crate::text::{UNKNOWN, UNTRUSTED, base_name, in_table, is_known};
use crate::verdict::Harm;

const REMOVING: &str = "rm unlink shred srm wipe trash trash-put rimraf del-cli";
const COMPRESSING: &str = "gzip gunzip bzip2 bunzip2 xz unxz zstd";

pub(super) fn judge(shell: &mut ShellAnalyzer, call: &ProgramCall) -> Option<String> {
    let operands = |valued| call.arguments(valued).operands;
    match call.name {
        _ if call.is(REMOVING) => shell.access_all(Destroy, &operands("-n -s")),
        "truncate" => shell.access_all(Destroy, &operands("-s -r --size --reference")),
        "touch" | "mkdir" | "rmdir" | "mkfifo" | "fallocate" => {
            shell.access_all(Write, &operands("-m -d -t -r -l --mode"));
        }
        "tee" => {
            for path in operands("") {
                shell.access(Write, &path);
                shell.store(&path, call.input);
            }
            return Some(call.input.into());
        }
        "mktemp" => {
            let arguments = call.arguments("-p");
            let folder = arguments.value("-p --tmpdir").map_or("/tmp", String::as_str);
            let path = match arguments.operand(0) {
                template if template.contains('/') => template.into(),
                _ => format!("{folder}/tmp.{}", shell.written.len()),
            };
            shell.access(Write, &path);
            return Some(path);
        }
        "rsync" if call.words.iter().any(|word| super::network::is_remote(word)) => return None,
        "cp" | "mv" | "install" | "ln" | "link" | "rsync" => copy(shell, call),
        "chmod" | "chown" | "chgrp" | "chattr" | "setfacl" => permit(shell, call),
        "dd" => {
            for (key, path) in call.words.iter().filter_map(|word| word.split_once('=')) {
                match key {
                    "if" => shell.access(Read, path),
                    "of" => shell.access(Write, path),
                    _ => {}
                }
            }
        }
        "patch" => patch(shell, call),
        "tar" | "bsdtar" => tar(shell, call),
        "zip" | "7z" => {
            let operands = operands("-x -i");
            let paths = operands.get(usize::from(call.is("7z"))..).unwrap_or_default();
            shell.access_all(Write, paths.first());
            shell.access_all(ReadTree, paths.iter().skip(1));
        }
        "unzip" if !call.has_word("-l -t -p") => {
            shell.access(Write, call.arguments("-d").value("-d").map_or(".", |to| to));
        }
        _ if call.is(COMPRESSING) => {
            let arguments = call.arguments("");
            let prints = arguments.has("-c --stdout -t -l");
            shell.access_all(if prints { Read } else { Destroy }, &arguments.operands);
            shell.findings.note_effect();
            return Some(UNTRUSTED.into());
        }
        _ => return None,
    }
    shell.findings.note_effect();
    Some(derived(call.input))
}

pub(super) fn copy(shell: &mut ShellAnalyzer, call: &ProgramCall) {
    let arguments = call.arguments(match call.name {
        "rsync" => "-e --exclude --include --filter",
        _ => "-t --target-directory -m -o -g -S",
    });
    if call.is("install") && arguments.has("-d") {
        return shell.access_all(Write, &arguments.operands);
    }
    let folder = arguments.value("-t --target-directory");
    let (target, sources) = match (folder, arguments.operands.split_last()) {
        (Some(folder), _) => (folder.as_str(), arguments.after(0)),
        (None, Some((_, []))) => (".", arguments.after(0)),
        (None, Some((target, sources))) => (target.as_str(), sources),
        (None, None) => return,
    };
    let into_folder = folder.is_some()
        || sources.len() > 1
        || target.ends_with(['/', '.'])
        || Path::new(&shell.absolute(target)).is_dir();
    let replaces =
        arguments.has("--delete*") || call.is("mv") && shell.locate(target) == PathLocation::Stream;
    shell.access(if replaces { Destroy } else { Write }, target);
    for source in sources {
        let name = base_name(source);
        let made = if into_folder { format!("{target}/{name}") } else { target.into() };
        let is_contents = name == "*" || name == "." || call.is("rsync") && source.ends_with('/');
        let made = if is_contents { target.into() } else { made };
        // A recursive copy overwrites every file of the same name under its target.
        let is_tree = arguments.has("-r -R -a --recursive --archive")
            && matches!(shell.locate(&made), PathLocation::Inside(names) if !names.is_empty());
        if !name.contains('*') || is_contents {
            shell.access(if is_tree { Destroy } else { Write }, &made);
        }
        if call.is("mv") || arguments.has("--remove-source-files") {
            shell.access(Destroy, source);
        } else if call.is("ln link") {
            link(shell, source, &made, arguments.has("-s --symbolic"));
        } else {
            shell.access(ReadTree, source);
        }
        if let Some(content) = shell.written.get(&shell.absolute(source)).cloned() {
            shell.written.insert(shell.absolute(&made), content);
        }
    }
}

/// A link counts as a write to its target, because later writes can go through it.
fn link(shell: &mut ShellAnalyzer, source: &str, made: &str, symbolic: bool) {
    let target = match made.rsplit_once('/') {
        Some((folder, _)) if symbolic && !source.starts_with('/') && is_known(source) => {
            format!("{folder}/{source}")
        }
        _ => source.into(),
    };
    match shell.locate(&target) {
        PathLocation::Outside(names)
            if names.first().is_some_and(|first| in_table("usr opt bin", first)) => {}
        PathLocation::Stream | PathLocation::Unknown(_) => {}
        _ => shell.access(Write, &target),
    }
}

fn permit(shell: &mut ShellAnalyzer, call: &ProgramCall) {
    let is_option = |word: &&String| word.starts_with("--") || in_table("-R* -v -f -c -h -m", word);
    let mut operands = call.words.iter().filter(|word| !is_option(word));
    let mode = if call.has_word("--reference*") { "" } else { operands.next().map_or("", |m| m) };
    let bits = u32::from_str_radix(mode, 8).ok().filter(|_| call.is("chmod"));
    let adds = |who: &str, what: char| {
        let mut clauses = mode.split(',').filter_map(|clause| clause.split_once(['+', '=']));
        clauses.any(|(to, rights)| {
            rights.contains(what) && (who.is_empty() || to.contains(|c| who.contains(c)))
        })
    };
    if call.is("chmod") && (bits.is_some_and(|bits| bits & 0o6000 != 0) || adds("", 's')) {
        shell.refuse(Harm::Escapes, call, "would let a program run as another user");
    }
    let is_open = bits.is_some_and(|bits| bits & 0o002 != 0) || adds("oa", 'w');
    if is_open {
        shell.findings.warn(format!("Mode {mode} lets every user write."));
    }
    let ruins = is_open || bits == Some(0) || mode.contains("-r") || !call.is("chmod");
    let recursive = call.has_word("-R* --recursive");
    shell.access_all(if recursive && ruins { Destroy } else { Write }, operands);
}

fn patch(shell: &mut ShellAnalyzer, call: &ProgramCall) {
    let arguments = call.arguments("-p -i -o -d --input --output --directory");
    if !arguments.has("--dry-run") {
        let targets = arguments.values("-o -d --output --directory");
        shell.access_all(Write, targets.chain(arguments.operands.first()));
        let file = arguments.value("-i --input").map(|path| shell.content(path));
        patched(shell, file.as_deref().unwrap_or(call.input));
    }
}

/// Checks a write to each file that a unified diff names. The diff may be malformed or partly
/// unknown.
pub(super) fn patched(shell: &mut ShellAnalyzer, diff: &str) {
    let headers = diff.lines().filter_map(|l| l.strip_prefix("+++ ").or(l.strip_prefix("--- a/")));
    for path in headers.filter_map(|header| header.split('\t').next()) {
        shell.access(Write, path.strip_prefix("b/").unwrap_or(path));
    }
}

fn tar(shell: &mut ShellAnalyzer, call: &ProgramCall) {
    let mut words = call.words.to_vec();
    if let Some(letters) = words.first_mut().filter(|first| !first.starts_with('-')) {
        letters.insert(0, '-');
    }
    let valued = "-f -C -T -X -I --file --directory --exclude --to-command --checkpoint-action";
    let arguments = ProgramCall { words: &words, ..*call }.arguments(valued);
    for command in arguments.values("-I --to-command --checkpoint-action --use-compress-program") {
        shell.script(command.trim_start_matches("exec="), UNKNOWN);
    }
    let folder = arguments.value("-C --directory").map_or(".", |folder| folder);
    if arguments.has("-x --extract") && !arguments.has("-O --to-stdout") {
        let anywhere = arguments.has("-P --absolute-names");
        shell.access(Write, if anywhere { "/" } else { folder });
    } else if arguments.has("-c -r -u --create --append") {
        shell.access_all(Write, arguments.values("-f --file").filter(|file| *file != "-"));
        let access = if arguments.has("--remove-files") { Destroy } else { ReadTree };
        for path in &arguments.operands {
            let path =
                if path.starts_with('/') { path.clone() } else { format!("{folder}/{path}") };
            shell.access(access, &path);
        }
    }
}
