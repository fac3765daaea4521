//! Completes the command line's definition for `--help`: it groups the commands, adds examples,
//! and hides each global option from the commands that it does not affect.

#[cfg(test)]
mod reference;

use clap::{Arg, Command, CommandFactory, FromArgMatches};
use hedgerow_forge::PROVIDERS;

use crate::args::Cli;

/// Every command, in the order of `hedgerow --help` and the reference page.
const GROUPS: [(&str, &str); 6] = [
    ("Daily use", "run prove task status show why log retry allow cancel"),
    ("Setup", "demo trial init doctor checks audit completions"),
    ("Operations", "repo worker serve pause resume stats health dead-letters"),
    ("Action review", "vet lessons"),
    ("The event log", "blob replay verify rebuild export import release prune"),
    ("Performance", "bench"),
];

const TASK_HELP: &str =
    "A task's name, branch or id, or its pull request as a number, OWNER/NAME#N or URL";

const FOOTER: &str = "\
Examples:
  hedgerow demo                           Try it, with no API key and no server
  hedgerow prove                          Show what the tests prove about this checkout's work
  hedgerow run .                          Maintain this repository, with what needs no model
  hedgerow run . --model anthropic/NAME   The same, with a model for the rest
  hedgerow why fix-add                    Explain a task's state, and what to do next

`hedgerow COMMAND --help` shows a command's options and examples.
Exit status: 0 success; 1 failure; 2 wrong usage or settings; 3 `run` left a task that needs a person.";

/// Each line is shown in the help of the command that it runs.
const EXAMPLES: &str = include_str!("examples.txt");

/// Whether a global option affects the command at `path`, such as `repo add`. The root's is empty.
fn applies(option: &str, path: &str) -> bool {
    let is_in = |commands: &str| commands.split(", ").any(|command| command == path);
    match option {
        "json" => !is_in("worker, serve, vet, blob, export, completions"),
        "config" => {
            path.is_empty()
                || is_in("run, status, retry, cancel, doctor, checks, audit, repo add, worker")
                || is_in("serve, vet, replay, prove, trial, task add, bench checks, bench evidence")
        }
        "model" => is_in("run, trial, doctor, audit, worker, vet, bench scale, bench memory"),
        "no_sandbox" => {
            is_in("run, prove, trial, demo, doctor, audit, worker, replay")
                || is_in("bench checks, bench evidence, bench scale, bench ready, bench memory")
        }
        "action_review" => is_in("run, trial, worker, vet"),
        "review_strictness" => is_in("run, trial, worker, vet, replay"),
        "log_format" => is_in("run, worker, serve"),
        _ => true,
    }
}

pub fn parse() -> Cli {
    Cli::from_arg_matches(&command().get_matches()).unwrap_or_else(|error| error.exit())
}

pub fn command() -> Command {
    let root = Cli::command();
    let globals: Vec<_> = root.get_arguments().filter(|arg| arg.is_global_set()).cloned().collect();
    let template = root_template(&root);
    root.help_template(template)
        .after_help(FOOTER)
        .mut_args(|option| {
            let is_shown = applies(option.get_id().as_str(), "");
            option.hide(!is_shown)
        })
        .mut_subcommands(|command| complete(command, "", &globals))
}

/// clap lists subcommands under one heading, so the groups are written into the template.
fn root_template(root: &Command) -> String {
    let (header, literal) = (root.get_styles().get_header(), root.get_styles().get_literal());
    let mut text = "{about-with-newline}\n{usage-heading} {usage}\n".to_owned();
    for (heading, names) in GROUPS {
        text += &format!("\n{header}{heading}:{header:#}\n");
        for name in names.split(' ') {
            let about = root.find_subcommand(name).and_then(Command::get_about);
            let about = about.map(ToString::to_string).unwrap_or_default();
            text += &format!("  {literal}{name:12}{literal:#}  {about}\n");
        }
    }
    text + &format!("\n{header}Options:{header:#}\n{{options}}{{after-help}}")
}

/// Gives the command its own copy of each global option. clap then uses that copy instead of the
/// root's, so the option can be hidden here and still be accepted anywhere on the line.
fn complete(command: Command, parent: &str, globals: &[Arg]) -> Command {
    let path = format!("{parent} {}", command.get_name()).trim_start().to_owned();
    let is_leaf = !command.has_subcommands();
    let copies = globals
        .iter()
        .map(|option| option.clone().hide(!(is_leaf && applies(option.get_id().as_str(), &path))));
    let command = command
        .mut_args(add_shared_help)
        .args(copies)
        .mut_subcommands(|inner| complete(inner, &path, globals));
    match examples(&path).as_slice() {
        [] => command,
        lines => command.after_help(format!("Examples:\n  {}", lines.join("\n  "))),
    }
}

fn examples(path: &str) -> Vec<&'static str> {
    let invocation = format!("hedgerow {path} ");
    EXAMPLES.lines().filter(|line| format!("{line} ").contains(&invocation)).collect()
}

/// Describes a `repo` or `task` argument that has no help of its own.
fn add_shared_help(argument: Arg) -> Arg {
    match (argument.get_help(), argument.get_id().as_str()) {
        (None, "repo") => {
            let hosted = PROVIDERS.iter().map(|forge| format!("{}:OWNER/NAME", forge.id()));
            let hosted = hosted.collect::<Vec<_>>().join(", ");
            argument.help(format!("A local path, a git URL, {hosted}, or a web URL on a forge"))
        }
        (None, "task") => argument.help(TASK_HELP),
        _ => argument,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_line(line: &str) -> Cli {
        let words = shlex::split(line).unwrap().into_iter();
        let own = words
            .skip_while(|word| word != "hedgerow")
            .take_while(|word| word != ">" && word != "<");
        let matches = command().try_get_matches_from(own);
        let parsed = matches.and_then(|matches| Cli::from_arg_matches(&matches));
        parsed.unwrap_or_else(|error| panic!("{line}\n{error}"))
    }

    #[test]
    fn every_example_is_a_valid_command_line() {
        EXAMPLES.lines().for_each(|line| drop(parse_line(line)));
    }

    #[test]
    fn every_command_is_in_exactly_one_group() {
        let root = command();
        let mut defined: Vec<_> = root.get_subcommands().map(Command::get_name).collect();
        let mut grouped: Vec<_> = GROUPS.iter().flat_map(|(_, names)| names.split(' ')).collect();
        defined.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, defined);
    }

    #[test]
    fn a_global_option_is_accepted_anywhere_even_where_it_is_hidden() {
        let help = command().find_subcommand_mut("why").unwrap().render_help().to_string();
        assert!(help.contains("--json") && !help.contains("--model"), "{help}");

        let options = "--json --config c --model m --no-sandbox --action-review \
                       --review-strictness strict --log-format json";
        for line in
            ["{} why a", "why {} a", "why a {}", "{} repo list", "repo {} list", "repo list {}"]
        {
            let parsed = parse_line(&format!("hedgerow {}", line.replace("{}", options))).options;
            assert!(parsed.json && parsed.no_sandbox && parsed.action_review, "{line}");
            assert!(parsed.log_format == crate::logging::LogFormat::Json, "{line}");
            assert_eq!(
                (parsed.config, parsed.model, parsed.review_strictness),
                (Some("c".into()), Some("m".into()), Some("strict".into()))
            );
        }
    }

    #[test]
    fn a_command_that_takes_arguments_explains_them_and_has_an_example() {
        let root = command();
        // The manual explains the benchmarks.
        let mut commands: Vec<_> =
            root.get_subcommands().filter(|it| it.get_name() != "bench").collect();
        while let Some(command) = commands.pop() {
            commands.extend(command.get_subcommands());
            for argument in command.get_arguments().filter(|it| !it.is_global_set()) {
                assert!(argument.get_help().is_some(), "{command}: {}", argument.get_id());
                assert!(command.get_after_help().is_some(), "{command} has no example");
            }
        }
    }
}
