//! The repository's own shell scripts.

use hedgerow_formats::{file_name, in_list, pattern};

use crate::commands::{self, CommandInfo, Context};
use crate::repo::join;
use crate::shell::{Argv, follow};
use crate::text::names_publishing;

/// `None` if the command starts neither a shell nor a file of the repository.
pub(crate) fn read(args: &Argv, context: &Context) -> Option<CommandInfo> {
    let is_shell = in_list("sh bash dash zsh source .", args.at(0).trim_start_matches("/bin/"));
    let at = if is_shell { args.first_operand("-o") } else { 0 };
    if is_shell && pattern!("^-[a-z]*c$").is_match(args.at(at - 1)) {
        return Some(follow(args.at(at), context));
    }
    if is_shell && (args.at(at).ends_with("/activate") || args.at(at).starts_with('$')) {
        return Some(CommandInfo::default());
    }
    let path = join(&context.dir, args.at(at));
    if !context.repo.has(crate::ROOT, &path) || !is_shell && !args.at(0).contains('/') {
        return is_shell.then(|| commands::unknown(&args.from(at)));
    }
    if file_name(&path) == "configure" {
        return Some(CommandInfo::check(crate::CheckKind::Build));
    }
    let text = context.repo.text(crate::ROOT, &path);
    let first_line = text.lines().next().filter(|line| line.starts_with("#!")).unwrap_or("sh");
    if !is_shell && first_line.contains("python") {
        let infos = commands::read(&args.inserting(0, "python"), context);
        return Some(CommandInfo::sum(infos).run_as(args));
    }
    if !is_shell && !pattern!(r"\b(ba|da|z)?sh\b").is_match(first_line) {
        return Some(commands::unknown(args));
    }
    let mut inner = context.clone();
    inner.script = Some(path.clone());
    let passed = args.from(at + 1);
    for (index, word) in passed.0.iter().enumerate().filter(|(_, word)| word.is_known) {
        inner.set(&(index + 1).to_string(), &word.text);
    }
    let text = pattern!(r#""\$@"|"\$\{@\}"|\$@|\$\*"#)
        .replace_all(&text, regex::NoExpand(&passed.to_string()))
        .into_owned();
    let mut info = follow(&text, &inner);
    if info.refusal.as_ref().is_some_and(|it| it.reason.starts_with("its shell text")) {
        info = CommandInfo::unknown();
    }
    // Scripts test this variable to choose between the active environment and their own.
    if text.contains("GITHUB_ACTIONS") {
        info.needs.env.insert("GITHUB_ACTIONS".to_owned(), "true".to_owned());
    }
    let action = Some(passed.at(0)).filter(|it| names_publishing(it)).unwrap_or_default();
    Some(info.classify_as(&format!("{} {action}", file_name(&path))))
}
