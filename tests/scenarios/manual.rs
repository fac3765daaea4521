//! A newcomer's first commands: `init` and `completions`.

use crate::harness::*;

#[test]
fn init_writes_settings_that_load_with_or_without_their_comments() {
    let env = TestEnv::empty(Deployment::Embedded);
    env.repo.commit(&[("Cargo.toml", "[package]\nname = 'a'\n"), ("src/lib.rs", "")]);
    let written = env.json(&["init"]);
    assert_eq!(written["detectors"].as_array().unwrap()[..3], ["clippy", "builtin", "typos"]);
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
