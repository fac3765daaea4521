//! Generates `docs/reference/commands.md` from the command line's definition.

use clap::{Arg, Command};

use super::{GROUPS, add_shared_help, command, examples};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/commands.md");
/// The page is hand-written up to the end of the line that starts with this.
const MARKER: &str = "<!-- Generated";

#[test]
fn the_reference_page_is_up_to_date() {
    let page = std::fs::read_to_string(PAGE).unwrap();
    let marker = page.find(MARKER).unwrap();
    let end = marker + page[marker..].find('\n').unwrap();
    let expected = format!("{}\n\n{}\n", &page[..end], generate());
    if std::env::var_os("HEDGEROW_UPDATE_DOCS").is_some_and(|value| value == "1") {
        std::fs::write(PAGE, &expected).unwrap();
    } else {
        assert!(page == expected, "{PAGE} is stale: run this test with HEDGEROW_UPDATE_DOCS=1");
    }
}

fn generate() -> String {
    let mut root = command();
    root.build();
    let globals = root.get_arguments().filter(|argument| argument.is_global_set());
    let mut blocks = vec!["## Common options".to_owned()];
    blocks.extend(table(globals));
    for (heading, names) in GROUPS {
        blocks.push(format!("## {heading}"));
        for name in names.split(' ') {
            describe(root.find_subcommand(name).unwrap(), name, &mut blocks);
        }
    }
    blocks.join("\n\n")
}

fn describe(command: &Command, path: &str, blocks: &mut Vec<String>) {
    if command.has_subcommands() {
        for inner in command.get_subcommands().filter(|inner| inner.get_name() != "help") {
            describe(inner, &format!("{path} {}", inner.get_name()), blocks);
        }
        return;
    }
    blocks.push(format!("### `{path}`"));
    let about = command.get_long_about().or(command.get_about()).unwrap().to_string();
    blocks.extend(about.split("\n\n").map(|text| format!("{}.", text.trim_end_matches('.'))));
    let usage = command.clone().render_usage().to_string();
    blocks.push(format!("`{}`", usage.trim_start_matches("Usage: ")));

    let shown = command.get_arguments().filter(|it| !it.is_hide_set() && it.get_id() != "help");
    let (common, own): (Vec<_>, Vec<_>) = shown.partition(|argument| argument.is_global_set());
    // The page explains REPO and TASK once, at its top.
    let shared_help = |it: &Arg| add_shared_help(Arg::new(it.get_id())).get_help().cloned();
    blocks.extend(table(own.into_iter().filter(|it| it.get_help() != shared_help(it).as_ref())));
    if !common.is_empty() {
        let names = common.iter().map(|option| format!("`--{}`", option.get_long().unwrap()));
        blocks.push(format!("Common options: {}.", names.collect::<Vec<_>>().join(", ")));
    }
    let examples = examples(path);
    if !examples.is_empty() {
        blocks.push(format!("```sh\n{}\n```", examples.join("\n")));
    }
}

fn table<'a>(arguments: impl Iterator<Item = &'a Arg>) -> Option<String> {
    let rows: String = arguments.map(row).collect();
    (!rows.is_empty()).then(|| format!("| Argument | Meaning |\n|---|---|{rows}"))
}

fn row(argument: &Arg) -> String {
    let short = argument.get_short().map(|letter| format!("-{letter}, ")).unwrap_or_default();
    let mut facts = vec![argument.get_help().unwrap().to_string()];
    if argument.get_action().takes_values() {
        let values = argument.get_possible_values();
        let values: Vec<_> = values.iter().map(|value| format!("`{}`", value.get_name())).collect();
        facts.extend((!values.is_empty()).then(|| format!("One of {}", values.join(", "))));
        let defaults = argument.get_default_values().iter();
        facts.extend(defaults.map(|value| format!("Default: `{}`", value.display())));
    }
    facts.extend(argument.get_env().map(|name| format!("Variable: `{}`", name.display())));
    format!("\n| `{short}{argument}` | {} |", facts.join(". "))
}
