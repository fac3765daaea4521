//! Bundler, Rake and what they run.

use hedgerow_formats::{in_list, pattern};

use super::{CommandInfo, Context, cannot_run, read_wrapped, refusals};
use crate::CheckKind;
use crate::ecosystems::Ecosystem::Bundler;
use crate::shell::Argv;
use crate::text::kind_of_name;

pub(super) fn read(args: &Argv, context: &Context) -> Vec<CommandInfo> {
    let tests = || CommandInfo::tests(Bundler, context, "");
    let infos = match (args.program(), args.at(1)) {
        ("bundle" | "bundler", "exec") => read_wrapped(args, 2, context),
        ("bundle" | "bundler", first)
            if in_list("install", first) || !first.starts_with(char::is_alphabetic) =>
        {
            vec![CommandInfo::install(Bundler, args.without("", "--path"), context)]
        }
        ("bundle" | "bundler", "update" | "add") => {
            return vec![cannot_run(refusals::CHANGES_VERSIONS)];
        }
        ("bundle" | "bundler" | "gem", _) | ("ruby", "-v" | "-e") => {
            return vec![CommandInfo::default()];
        }
        ("rspec", _) => vec![tests()],
        ("rubocop" | "standardrb", _) => {
            let checking = args.without("-a -A --autocorrect --autocorrect-all --fix", "");
            vec![CommandInfo::check(CheckKind::Lint).run_as(checking)]
        }
        ("rake", _) => vec![rake(args, context)],
        _ => vec![CommandInfo::unknown().classify_as(args.at(args.first_operand("-I -r")))],
    };
    let finish = |info: CommandInfo| {
        let mut info = info.requiring("bundle").in_project(Bundler, context);
        // Unlike `BUNDLE_PATH`, this lets the machine's gems serve where the Gemfile allows them.
        info.needs.env.insert("GEM_HOME".to_owned(), "$HEDGEROW_ENV/gems".to_owned());
        info
    };
    infos.into_iter().map(finish).collect()
}

/// A Rakefile is a program, so only the names of tasks, and the default's list, are read.
fn rake(args: &Argv, context: &Context) -> CommandInfo {
    let rakefile = context.repo.text(&context.dir, "Rakefile");
    let mut tasks = args.operands("-f");
    tasks.retain(|task| !task.contains('=') && *task != "default");
    if tasks.is_empty() {
        let default = pattern!(r#"task\W+default\W[^\n]*"#).find(&rakefile);
        let names = pattern!(r"[a-z][\w:]+").find_iter(default.map_or("", |it| it.as_str()));
        tasks = names
            .map(|it| it.as_str())
            .filter(|it| !in_list("task default default: do", it))
            .collect();
        if !tasks.iter().any(|task| kind_of_name(task).is_some()) {
            tasks.push("test");
        }
    }
    CommandInfo::sum(tasks.into_iter().map(|task| match CommandInfo::unknown().classify_as(task) {
        info if info.kinds == [CheckKind::Test] => {
            CommandInfo::tests(Bundler, context, if in_list("test spec", task) { "" } else { task })
        }
        info => info,
    }))
}
