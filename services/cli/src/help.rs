//! What `--help` adds to the command line's own comments: examples, and the arguments that many
//! commands share.

use clap::{Arg, Command, CommandFactory, FromArgMatches};
use hedgerow_forge::PROVIDERS;

use crate::args::Cli;

const TASK: &str =
    "A task's name, branch or id, or its pull request as a number, OWNER/NAME#N or URL";

const OVERVIEW: &str = "\
Examples:
  hedgerow demo                           See the loop run, with no key and no server
  hedgerow run .                          Tend this repository until nothing can move
  hedgerow run . --model anthropic/NAME   The same, with a model for what linters can't fix
  hedgerow why fix-add                    Why a task stands where it does, and what to do

Exit status: 0 fine; 1 failed; 2 wrong usage or settings; 3 `run` left a task that needs attention.";

/// Each line is shown in the help of the commands that it runs.
const EXAMPLES: &str = include_str!("examples.txt");

pub fn parse() -> Cli {
    Cli::from_arg_matches(&command().get_matches()).unwrap_or_else(|error| error.exit())
}

pub fn command() -> Command {
    Cli::command().after_help(OVERVIEW).mut_subcommands(|inner| explained(inner, "hedgerow"))
}

fn explained(command: Command, parent: &str) -> Command {
    let name = format!("{parent} {}", command.get_name());
    let is_its_own = |line: &&str| format!("{line} ").contains(&format!("{name} "));
    let examples: Vec<_> = EXAMPLES.lines().filter(is_its_own).collect();
    let command = command.mut_args(described).mut_subcommands(|inner| explained(inner, &name));
    match examples.is_empty() {
        true => command,
        false => command.after_help(format!("Examples:\n  {}", examples.join("\n  "))),
    }
}

fn described(argument: Arg) -> Arg {
    match (argument.get_help(), argument.get_id().as_str()) {
        (None, "repo") => {
            let hosted = PROVIDERS.iter().map(|kind| format!("{}:OWNER/NAME", kind.id()));
            let hosted = hosted.collect::<Vec<_>>().join(", ");
            argument.help(format!("A local path, a git URL, {hosted}, or a web URL on a forge"))
        }
        (None, "task") => argument.help(TASK),
        _ => argument,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_example_is_a_valid_command_line() {
        for line in EXAMPLES.lines() {
            let words = shlex::split(line).unwrap().into_iter();
            let own = words.skip_while(|word| word != "hedgerow").take_while(|word| word != ">");
            if let Err(error) = command().try_get_matches_from(own) {
                panic!("{line}\n{error}");
            }
        }
    }

    #[test]
    fn a_command_that_takes_arguments_explains_them_and_has_an_example() {
        let root = command();
        // The benchmarks are for those who have read the manual.
        let mut commands: Vec<_> =
            root.get_subcommands().filter(|it| it.get_name() != "bench").collect();
        while let Some(command) = commands.pop() {
            commands.extend(command.get_subcommands());
            for argument in command.get_arguments() {
                assert!(argument.get_help().is_some(), "{command}: {}", argument.get_id());
                assert!(command.get_after_help().is_some(), "{command} has no example");
            }
        }
    }
}
