//! Goes through a script in order, keeping track of its folder and its variables.

use hedgerow_formats::{in_list, pattern};

use super::parse::{ParsedCommand, ScriptStatement, parse};
use super::{Argv, expand};
use crate::commands::{self, CommandInfo, Context, cannot_run, forbidden, refusals};
use crate::repo::{join, parent};
use crate::text::{SECRET, UNKNOWN};
use crate::{CheckKind, StepEnv};

/// One classified statement, with the folder and variables in effect when it runs.
pub(crate) struct ScriptCommand {
    /// As it was written.
    pub text: String,
    pub dir: String,
    pub env: StepEnv,
    /// The assignments that must run before it, each followed by `; `.
    pub preamble: String,
    pub info: CommandInfo,
}

pub(crate) fn walk(script: &str, context: &mut Context) -> Vec<ScriptCommand> {
    let mut found = Vec::new();
    match parse(script) {
        Ok(statements) => walk_all(&statements, context, &mut found),
        Err(cause) => {
            let reason = format!("its shell text could not be read: {cause}");
            found.push(ScriptCommand::new(script, cannot_run(reason), context));
        }
    }
    found
}

/// Classifies a script that runs whole and verbatim, by merging what its commands do.
pub(crate) fn follow(script: &str, context: &Context) -> CommandInfo {
    let Some(mut inner) = context.nested() else { return CommandInfo::unknown() };
    CommandInfo::sum(walk(script, &mut inner).into_iter().map(|found| found.info))
}

impl ScriptCommand {
    pub fn new(text: &str, info: CommandInfo, context: &Context) -> Self {
        let (dir, env) = (context.dir.clone(), context.env.clone());
        let preamble = context.preamble(&info.command);
        Self { text: text.to_owned(), dir, env, preamble, info }
    }
}

fn walk_all(statements: &[ScriptStatement], context: &mut Context, found: &mut Vec<ScriptCommand>) {
    for statement in statements {
        match statement {
            ScriptStatement::Simple(command) => simple(command, context, found),
            ScriptStatement::Subshell(inner) => walk_all(inner, &mut context.clone(), found),
            ScriptStatement::If { text, condition, then, otherwise } => {
                match decide(condition, context) {
                    Some(true) => walk_all(then, context, found),
                    Some(false) => walk_all(otherwise, context, found),
                    None => {
                        let parts = [condition.as_slice(), then, otherwise].concat();
                        found.push(whole(text, &parts, context));
                    }
                }
            }
            ScriptStatement::Compound { text, parts } => found.push(whole(text, parts, context)),
            ScriptStatement::MayFail { text, parts } => {
                let mut whole = whole(text, parts, context);
                whole.info.ignore_failure();
                found.push(whole);
            }
        }
    }
}

fn whole(text: &str, parts: &[ScriptStatement], context: &Context) -> ScriptCommand {
    let mut inner = context.clone();
    inner.is_verbatim = true;
    let mut found = Vec::new();
    walk_all(parts, &mut inner, &mut found);
    let mut info = CommandInfo::sum(found.into_iter().map(|found| found.info));
    let is_assertion = pattern!(r"^! |\bexit 1\b").is_match(text);
    if is_assertion && text.contains("git status")
        || text.starts_with("! ") && text.contains("grep")
    {
        info.add_kind(CheckKind::Other);
    }
    // Its installs may be conditional, so none is required to succeed.
    if info.kinds.is_empty() {
        info.needs.make_optional();
    }
    // The installed tool pins the version, and its program has no version suffix.
    info.command = pattern!(r"\bclang-format-\d+").replace_all(text, "clang-format").into_owned();
    info.check_formatter_by_diff(context);
    refuse_unknown_values(text, &mut info, context);
    ScriptCommand::new(text, info, context)
}

fn simple(command: &ParsedCommand, context: &mut Context, found: &mut Vec<ScriptCommand>) {
    let args = Argv::expand(&command.words, context);
    let text = command.around(&command.words.join(" "));
    let assigned: Vec<_> = match args.program() {
        _ if command.words.is_empty() => {
            command.assignments.iter().map(|(name, raw)| (name.as_str(), raw.as_str())).collect()
        }
        "export" | "local" | "declare" | "readonly" => {
            command.words.iter().filter_map(|word| word.split_once('=')).collect()
        }
        _ => Vec::new(),
    };
    for (name, raw) in &assigned {
        // In `out=$(pytest)`, the substitution is the command that matters.
        let scripts = expand(raw, context).scripts;
        let inner = CommandInfo::sum(scripts.iter().map(|script| follow(script, context)));
        if inner.refusal.is_some() {
            context.set(name, UNKNOWN);
        } else {
            context.assign(name, raw);
        }
        if context.is_verbatim {
            found.push(ScriptCommand::new(
                &text,
                CommandInfo { is_unknown: false, ..inner },
                context,
            ));
        }
    }
    if !assigned.is_empty() || changes_state(command, &args, context) {
        return;
    }
    let mut inner = context.clone();
    for (name, raw) in &command.assignments {
        inner.assign(name, raw);
    }
    let substitutions = args.0.iter().flat_map(|word| &word.scripts);
    let substituted = CommandInfo::sum(substitutions.map(|script| follow(script, context)));
    for mut info in commands::read(&args, &inner) {
        if substituted.refusal.is_some() || in_list("test [ [[", args.program()) {
            info.merge(substituted.clone());
        }
        let output = command.output.as_deref().unwrap_or("/dev/null");
        info.prepares |= !output.contains("/dev/") && !output.contains("GITHUB_");
        info.command = command.around(&info.command);
        info.check_formatter_by_diff(context);
        refuse_unknown_values(&format!("{text} {args}"), &mut info, context);
        found.push(ScriptCommand::new(&text, info, context));
    }
}

/// Applies `cd`, `unset` and similar commands. Returns whether the command was one of them.
fn changes_state(command: &ParsedCommand, args: &Argv, context: &mut Context) -> bool {
    let output = command.output.as_deref().unwrap_or_default();
    match args.program() {
        "cd" | "pushd" if args.at(1) != "-" => {
            let target = args.at(args.first_operand(""));
            let own_folder =
                pattern!(r"^(?:\$\(dirname [^)]*\)|\$\{0%/\*\})(.*)$").captures(target);
            let dir = match (own_folder, &context.script) {
                (Some(rest), Some(script)) => join(parent(script), &format!(".{}", &rest[1])),
                _ if target.contains("--show-toplevel") => crate::ROOT.to_owned(),
                _ => join(&context.dir, target),
            };
            context.earlier_dirs.push(std::mem::replace(&mut context.dir, dir));
        }
        "cd" | "popd" => {
            if let Some(dir) = context.earlier_dirs.pop() {
                context.dir = dir;
            }
        }
        "unset" => context.env.retain(|name, _| !args.has(name)),
        "echo" if output.contains("GITHUB_ENV") => {
            let line = args.from(1).texts().collect::<Vec<_>>().join(" ");
            if let Some((name, value)) = line.split_once('=') {
                let value = if args.0.iter().all(|word| word.is_known) { value } else { UNKNOWN };
                context.for_later_steps.insert(name.to_owned(), value.to_owned());
            }
        }
        "echo" if output.contains("GITHUB_PATH") => {
            if args.at(1).starts_with("$GITHUB_WORKSPACE") && !args.at(1).contains("venv") {
                context.for_later_steps.insert("PATH".to_owned(), format!("{}:$PATH", args.at(1)));
            }
        }
        "rustup" if in_list("default override", args.at(1)) => {
            context.rust = args.operands("").last().map(|name| (*name).to_owned());
        }
        _ => return false,
    }
    true
}

fn refuse_unknown_values(text: &str, info: &mut CommandInfo, context: &Context) {
    let used = pattern!(r"\$\{?(\w+)").captures_iter(text);
    let values: String = used.filter_map(|it| context.env.get(&it[1]).cloned()).collect();
    if info.is_noop() {
        return;
    }
    if text.contains(SECRET) || values.contains(SECRET) {
        info.merge(forbidden(refusals::SECRET));
        return;
    }
    // Check the rewritten command, which may have dropped the unknown value.
    let is_unknown = |command: &str| {
        let mut used = pattern!(r"\$\{?(\w+)").captures_iter(command);
        command.contains(UNKNOWN)
            || used.any(|it| context.env.get(&it[1]).is_some_and(|it| it.contains(UNKNOWN)))
    };
    let is_lost = match info.kinds.is_empty() && !info.installs.is_empty() {
        true => info.needs.setup.iter().any(|it| is_unknown(&it.step.command)),
        false => is_unknown(&info.command),
    };
    if is_lost && !context.is_verbatim {
        info.merge(forbidden(refusals::ONLY_IN_CI));
    }
}

/// Evaluates a condition, if the repository's files and the known variables determine it.
fn decide(condition: &[ScriptStatement], context: &Context) -> Option<bool> {
    let mut holds = true;
    for statement in condition {
        let ScriptStatement::Simple(command) = statement else { return None };
        let args = Argv::expand(&command.words, context);
        let is_known = |word: &super::ArgvWord| word.is_known && !word.text.contains(UNKNOWN);
        if !in_list("[ [[ test", args.program()) || !args.0.iter().all(is_known) {
            return None;
        }
        let words: Vec<_> = args.texts().skip(1).filter(|it| !in_list("] ]]", it)).collect();
        let (is_negated, words) = match words.split_first() {
            Some((&"!", rest)) => (true, rest),
            _ => (false, words.as_slice()),
        };
        let is_dir = |path| context.repo.is_dir(&join(&context.dir, path));
        let outcome = match *words {
            ["-f", path] => context.repo.has(&context.dir, path),
            ["-d", path] => is_dir(path),
            ["-e", path] => context.repo.has(&context.dir, path) || is_dir(path),
            ["-z", text] => text.is_empty(),
            ["-n", text] => !text.is_empty(),
            [left, "=" | "==", right] if !right.contains('*') => left == right,
            [left, "!=", right] if !right.contains('*') => left != right,
            _ => return None,
        };
        holds &= outcome != is_negated;
    }
    Some(holds)
}
