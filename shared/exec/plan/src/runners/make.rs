//! Makefiles, read far enough to know what a target runs.

use std::collections::{BTreeMap, BTreeSet};

use hedgerow_formats::{in_list, pattern};

use crate::commands::{CommandInfo, Context, cannot_run, refusals};
use crate::ecosystems::Ecosystem;
use crate::repo::RepoTree;
use crate::shell::{Argv, follow};
use crate::{CheckKind, ROOT};

pub(crate) const NAMES: &str = "GNUmakefile makefile Makefile";
const VALUED: &str = "-C --directory -f --file -j -l";
const MAX_DEPTH: usize = 8;
const MAX_EXPANSIONS: usize = 500;
const MAX_TARGETS: usize = 64;

#[derive(Default)]
pub(crate) struct Makefile {
    variables: BTreeMap<String, String>,
    rules: BTreeMap<String, MakeRule>,
    first: Option<String>,
}

#[derive(Default)]
struct MakeRule {
    prerequisites: String,
    recipe: Vec<String>,
}

pub(crate) fn read(args: &Argv, context: &Context) -> Vec<CommandInfo> {
    let inner = context.in_dir(args.value("-C --directory"));
    let name = args.value("-f --file").or(context.repo.first(&inner.dir, NAMES));
    let mut makefile = Makefile::read(context.repo, &inner.dir, name.unwrap_or("Makefile"));
    // `-j` may come with no number.
    let is_target = |index: &usize| {
        !args.at(*index).contains('=')
            && !args.at(*index).starts_with(|c: char| c.is_ascii_digit() || c == '$')
    };
    let indexes: Vec<_> =
        args.operand_indexes(&VALUED.replace(" -j", "")).into_iter().filter(is_target).collect();
    let given = context.env.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    for (name, value) in given {
        makefile.variables.entry(name.to_owned()).or_insert(value.to_owned());
    }
    for (name, value) in args.texts().filter_map(|it| it.split_once('=')) {
        makefile.variables.insert(name.to_owned(), value.to_owned());
    }
    let finish = |info: CommandInfo| info.requiring("make");
    if indexes.is_empty() {
        let default = makefile.variables.get(".DEFAULT_GOAL").or(makefile.first.as_ref());
        let mut info = default.map(|it| makefile.goal(it, &inner)).unwrap_or_default();
        if info.kinds.is_empty() && info.installs.is_empty() && info.refusal.is_none() {
            info.add_kind(CheckKind::Build);
        }
        return vec![finish(info)];
    }
    // Each goal is a separate check, so one that cannot run does not exclude the others.
    let alone = |index: &usize| {
        let kept = args.0.iter().enumerate().filter(|(at, _)| at == index || !indexes.contains(at));
        let command = Argv(kept.map(|(_, word)| word.clone()).collect());
        finish(makefile.goal(args.at(*index), &inner)).run_as(command)
    };
    indexes.iter().map(alone).collect()
}

impl Makefile {
    pub fn read(repo: &RepoTree, dir: &str, name: &str) -> Self {
        let mut makefile = Self::default();
        for (name, value) in
            [("MAKE", "make"), ("CC", "cc"), ("CXX", "c++"), ("RM", "rm -f"), ("CURDIR", ".")]
        {
            makefile.variables.insert(name.to_owned(), value.to_owned());
        }
        makefile.add(repo, dir, name, &mut BTreeSet::new());
        makefile
    }

    pub fn has(&self, target: &str) -> bool {
        self.rules.contains_key(target)
    }

    /// Both sides of a conditional are read, since either may apply.
    fn add(&mut self, repo: &RepoTree, dir: &str, name: &str, seen: &mut BTreeSet<String>) {
        if seen.len() > MAX_DEPTH || !seen.insert(name.to_owned()) {
            return;
        }
        let text = repo.text(dir, name).replace("\\\n", " ");
        let assignment =
            pattern!(r"^\s*(?:export\s+|override\s+)?([\w.-]+)\s*([:?+!]*)=\s*([^#]*)");
        let mut targets: Vec<String> = Vec::new();
        for line in text.lines() {
            if let Some(command) = line.strip_prefix('\t').filter(|_| !targets.is_empty()) {
                for target in &targets {
                    self.rules.entry(target.clone()).or_default().recipe.push(command.to_owned());
                }
            } else if let Some(found) = assignment.captures(line) {
                let (name, value) = (found[1].to_owned(), found[3].trim());
                let value = match (&found[2], self.variables.get(&name)) {
                    ("?", Some(_)) => continue,
                    ("+", Some(old)) => format!("{old} {value}"),
                    ("!", _) => format!("$(shell {value})"),
                    _ => value.to_owned(),
                };
                self.variables.insert(name, value);
            } else if let Some(files) = line.trim_start_matches('-').strip_prefix("include ") {
                for file in self.expand(files, "").split_whitespace() {
                    self.add(repo, dir, file, seen);
                }
            } else if let Some(found) =
                pattern!(r"^([^\s#:][^#:=]*)::?([^#;]*)(?:;(.*))?").captures(line)
            {
                if found[2].contains('=') {
                    continue;
                }
                let names = self.expand(&found[1], "");
                targets = names.split_whitespace().take(MAX_TARGETS).map(str::to_owned).collect();
                for target in &targets {
                    let rule = self.rules.entry(target.clone()).or_default();
                    rule.prerequisites += &format!(" {}", &found[2]);
                    rule.recipe.extend(found.get(3).map(|it| it.as_str().to_owned()));
                    if !target.starts_with(['.', '%']) {
                        self.first.get_or_insert_with(|| target.clone());
                    }
                }
            }
        }
    }

    fn goal(&self, target: &str, context: &Context) -> CommandInfo {
        let mut info = self.target(target, context, &mut BTreeSet::new());
        if target == "install" && info.installs.is_empty() {
            return cannot_run(refusals::SYSTEM);
        }
        // By GNU convention, `make check` runs the tests.
        let is_compiled =
            info.kinds.contains(&CheckKind::Build) || self.rules.is_empty() || info.is_unknown;
        info = info.classify_as(if target == "check" && is_compiled { "test" } else { target });
        if info.kinds.contains(&CheckKind::Test) && info.suites.is_empty() {
            let mut sources = context.clone();
            let found = context.repo.nearest(&context.dir, &format!("{NAMES} CMakeLists.txt"));
            sources.dir = found.unwrap_or(ROOT.to_owned());
            info.merge(CommandInfo::tests(
                Ecosystem::Make,
                &sources,
                if in_list("test check", target) { "" } else { target },
            ));
        }
        info
    }

    fn target(&self, target: &str, context: &Context, seen: &mut BTreeSet<String>) -> CommandInfo {
        if seen.len() > MAX_TARGETS || !seen.insert(target.to_owned()) {
            return CommandInfo::default();
        }
        let catch_all = self.rules.get("%").filter(|_| seen.len() == 1);
        let Some(rule) = self.rules.get(target).or(catch_all) else {
            return CommandInfo::default();
        };
        let mut info = CommandInfo::default();
        for prerequisite in self.expand(&rule.prerequisites, target).split_whitespace() {
            info.merge(self.target(prerequisite, context, seen));
        }
        for line in &rule.recipe {
            let line = self.expand(line, target);
            let command = line.trim_start_matches(['@', '+', '-', ' ', '\t']);
            let mut part = follow(command, context);
            if line[..line.len() - command.len()].contains('-') {
                part.ignore_failure();
            }
            info.merge(part);
        }
        info
    }

    fn expand(&self, text: &str, target: &str) -> String {
        self.expand_within(text, target, 0, &mut 0)
    }

    fn expand_within(&self, text: &str, target: &str, depth: usize, count: &mut usize) -> String {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            expanded += before;
            *count += 1;
            let Some(first) =
                after.chars().next().filter(|_| depth < MAX_DEPTH && *count < MAX_EXPANSIONS)
            else {
                return expanded;
            };
            let mut open = 0;
            let end = after.char_indices().find(|&(_, c)| {
                open += i32::from("({".contains(c)) - i32::from(")}".contains(c));
                open <= 0
            });
            let Some((end, last)) = end else { return expanded };
            rest = &after[end + last.len_utf8()..];
            let inside = after.get(first.len_utf8()..end).unwrap_or_default();
            let mut again = |text: &str| self.expand_within(text, target, depth + 1, count);
            expanded += &match (first, inside.split_once(' ')) {
                ('$', _) => "$".to_owned(),
                ('@', _) => target.to_owned(),
                (_, Some(("shell", command))) => {
                    match command.strip_prefix("which ").or(command.strip_prefix("command -v ")) {
                        Some(program) => again(program.split(' ').next().unwrap_or_default()),
                        None => format!("$({})", again(command)),
                    }
                }
                (_, None) => self.variables.get(inside).map(|it| again(it)).unwrap_or_default(),
                _ => String::new(),
            };
        }
        expanded + rest
    }
}
