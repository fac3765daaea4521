//! A newcomer's first commands, and the manual that lists them all.

use crate::harness::*;

const COMMANDS: &str = include_str!("../../docs/commands.md");

/// The first word of each line under a heading of `--help`.
fn listed(help: &str, heading: &str) -> Vec<String> {
    let section = help.split_once(&format!("\n{heading}:\n")).map_or("", |(_, rest)| rest);
    let lines = section.lines().take_while(|line| line.is_empty() || line.starts_with(' '));
    let entries = lines.filter(|line| !line.starts_with("        "));
    let words =
        entries.filter_map(|line| line.split_whitespace().find(|word| !word.ends_with(',')));
    words.filter(|word| !["help", "--help"].contains(word)).map(str::to_owned).collect()
}

#[test]
fn the_manual_has_every_command_and_option_and_no_other_command() {
    let env = TestEnv::empty(Deployment::Embedded);
    let help = |words: &[&str]| env.cli(&[words, &["-h"]].concat()).exits(0).stdout;
    let table = COMMANDS.split("\n## ").next().unwrap();
    let rows: Vec<_> =
        table.lines().filter_map(|line| line.strip_prefix("| `")?.split(" | ").next()).collect();
    let commands = listed(&help(&[]), "Commands");
    assert!(commands.len() > 20, "{commands:?}");
    for command in &commands {
        let is_about = |row: &&&str| {
            format!("`{row}").replace('`', "` ").contains(&format!("` {command} "))
                || format!("`{row}").contains(&format!("`{command}`"))
        };
        let entry: String = rows.iter().filter(is_about).copied().collect();
        assert!(!entry.is_empty(), "{command} is not in docs/commands.md");
        let own = help(&[command]);
        let mut words = listed(&own, "Options");
        for inner in listed(&own, "Commands") {
            words.extend(listed(&help(&[command, &inner]), "Options"));
            words.push(inner);
        }
        words.iter().for_each(|word| assert_mentions(&entry, word));
    }
    for row in rows {
        let first = row.split([' ', '`']).next().unwrap();
        assert!(commands.iter().any(|command| command == first), "there is no command {first}");
    }
    listed(&help(&[]), "Global options")
        .iter()
        .for_each(|option| assert_mentions(COMMANDS, option));
}

#[test]
fn init_writes_settings_that_load_with_or_without_their_comments() {
    let env = TestEnv::empty(Deployment::Embedded);
    env.repo.commit(&[("Cargo.toml", "[package]\nname = 'a'\n"), ("src/lib.rs", "")]);
    let written = env.json(&["init"]);
    assert_eq!(written["detectors"], json!(["clippy", "builtin"]));
    assert_mentions(&written["checks"][0], "cargo test");
    assert_mentions(env.cli(&["init"]).exits(2).stderr, "already there");
    assert_mentions(env.cli(&["init", "github:a/b"]).exits(2).stderr, "clone");

    let text = std::fs::read_to_string(env.repo.dir.join("hedgerow.toml")).unwrap();
    for text in [text.clone(), text.replace("\n# ", "\n")] {
        env.repo.commit(&[("hedgerow.toml", &text)]);
        env.cli(&["repo", "add", "."]).exits(0);
    }
}

#[test]
fn completions_know_the_commands() {
    let env = TestEnv::empty(Deployment::Embedded);
    for shell in ["bash", "zsh", "fish"] {
        assert_mentions(env.cli(&["completions", shell]).exits(0).stdout, "add-tokens");
    }
}
