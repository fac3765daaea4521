//! Broken or endless input leaves the rest of the plan as it is.

use super::*;

#[test]
fn a_broken_ci_file_is_named_and_the_manifests_are_used() {
    let doubling = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    let doubling = format!("a0: &a0 [x]\n{}", String::from_iter(doubling));
    for (text, word) in
        [("on: [push", "line"), (&doubling, "too large"), (&"[".repeat(5000), "YAML")]
    {
        let plan = plan(&[CRATE, (WORKFLOW, text)]);
        assert_eq!(always(&plan), ["cargo test --workspace"]);
        assert!(reason(&plan, "ci.yml").contains(word), "{word}");
    }
}

#[test]
fn a_script_that_cannot_be_parsed_is_left_out() {
    for script in ["pytest 'open", "if true; then pytest", &"(".repeat(200), "cat <<''"] {
        assert!(
            reason(&plan_of_script(script, &[]), "ci.yml").contains("could not be read"),
            "{script}"
        );
    }
}

#[test]
fn files_that_call_themselves_come_to_an_end() {
    let files = [
        ("Makefile", "A = $(A) $(A)\nloop: loop\n\t$(MAKE) loop $(A)\n\tpytest\n"),
        ("loop.sh", "sh loop.sh\nsh loop.sh\nmypy\n"),
        ("package.json", r#"{"scripts": {"loop": "npm run loop && eslint ."}}"#),
    ];
    let plan = plan_of_script("make loop\nsh loop.sh\nnpm run loop", &files);
    assert_eq!(commands(&plan.units[0]), ["make loop", "sh loop.sh", "npm run loop"]);
    let own = "on: push\njobs: {a: {uses: ./.github/workflows/ci.yml}}";
    assert!(reason(&super::plan(&[(WORKFLOW, own)]), "job a").contains("too deeply"));
}

#[test]
fn a_huge_matrix_gives_one_unit() {
    let axes: String = (0..30).map(|n| format!("a{n}: [1, 2, 3], ")).collect();
    let text = format!(
        "on: push\njobs: {{a: {{strategy: {{matrix: {{{axes}}}}}, steps: [run: cargo test]}}}}"
    );
    assert_eq!(always(&plan(&[CRATE, (WORKFLOW, &text)])), ["cargo test"]);
}

#[test]
fn a_command_that_is_cut_short_never_hides_the_next() {
    let commands = [
        "uv run --with a -m pytest x",
        "uvx --from a b",
        "uv tool install a",
        "pipx inject a b",
        "poetry self add a",
        "pdm run a",
        "hatch run +py=3 a:b",
        "python -W x -m coverage run -m a",
        "pip install -r a",
        "cargo +a hack test",
        "go run a@b",
        "npx -p a b",
        "yarn workspace a run b",
        "npm exec a",
        "bundle exec rake a",
        "sh -c a",
        "env A=é timeout 5 a",
        "make -C a b",
        "just a",
        "tox -e a",
        "nox -s a",
        "mvn -f a test",
        "gradle -p a test",
        "cmake --build a",
        "cd é",
    ];
    for command in commands {
        let words: Vec<_> = command.split(' ').collect();
        for count in 1..=words.len() {
            let script = format!("({})\nruff check", words[..count].join(" "));
            assert!(always(&plan_of_script(&script, &[])).contains(&"ruff check"), "{script}");
        }
    }
}

#[test]
fn manifests_are_still_read_after_a_script_with_endless_calls() {
    let script = "sh wide.sh\n".repeat(10);
    let plan = plan_of_script("sh wide.sh", &[CRATE, ("wide.sh", &script)]);
    assert_eq!(always(&plan), ["cargo test --workspace"]);
}
