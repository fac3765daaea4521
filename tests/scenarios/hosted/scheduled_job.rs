//! The manual's workflow for GitHub Actions. Each run starts on a new machine, with no checkout.

use std::path::Path;

use super::*;

const MANUAL: &str = include_str!("../../../docs/guides/github.md");

/// The script of the named step in the manual's workflow.
fn script(name: &str) -> String {
    let (_, step) = MANUAL.split_once(&format!("- name: {name}")).expect(name);
    let lines = step.split_once("run: |\n").unwrap().1.lines();
    Vec::from_iter(lines.take_while(|line| line.starts_with("          "))).join("\n")
}

/// Runs the workflow once, and then removes everything but the file that it caches.
#[track_caller]
fn run_the_step(env: &TestEnv) {
    let run = MANUAL.split_once("- run: hedgerow run ").unwrap().1.lines().next().unwrap();
    let steps = [script("Decrypt"), format!("hedgerow run {run}"), script("Encrypt")].join("\n");
    let programs = Path::new(PROGRAM).parent().unwrap().display();
    let mut shell = env.command("bash");
    shell.args(["-e", "-o", "pipefail", "-c", &steps]).current_dir(env.path(""));
    shell.env("PATH", format!("{programs}:{}", env.vars["PATH"])).env("LOG_KEY", "dummy");
    shell.envs([("CI", "true"), ("GITHUB_ACTIONS", "true"), ("GITHUB_REPOSITORY", "acme/garden")]);
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let names_the_task =
        |file| String::from_utf8_lossy(&std::fs::read(env.path(file)).unwrap()).contains("fix-add");
    assert_eq!(["home/hedgerow.db", "log.enc"].map(names_the_task), [true, false]);
    env.delete_data_folder();
}

fn decrypt(env: &TestEnv) {
    let mut shell = env.command("bash");
    shell.args(["-e", "-c", &script("Decrypt")]).current_dir(env.path(""));
    assert!(shell.env("LOG_KEY", "dummy").status().unwrap().success());
}

#[test]
fn each_run_continues_from_the_cached_log_alone() {
    let reviewer = fails_once("Once more.");
    let env = TestEnv::embedded().with_models(fixes, reviewer);
    let (env, forge) = on_forge::<GitHub>(env.set("limits.retries", "0"));
    run_the_step(&env);
    assert_eq!(forge.pull(1).labels, ["needs-human"]);

    forge.comment(Person::Writer, 1, "/hedgerow retry");
    run_the_step(&env);
    assert_eq!(forge.pull(1).labels, ["review-passed"]);

    forge.merge(1, Merge::Squash, true);
    run_the_step(&env);
    decrypt(&env);
    assert_eq!((env.task("1")["state"].as_str(), forge.pulls().len()), (Some("done"), 1));
    env.cli(&["verify"]).exits(0);
}

#[test]
fn a_dropped_cache_leads_to_no_second_pull_request() {
    let env = TestEnv::succeeding();
    let (env, forge) = on_forge::<GitHub>(env);
    run_the_step(&env);
    let head = forge.pull(1).head;

    std::fs::remove_file(env.path("log.enc")).unwrap();
    run_the_step(&env);
    let [pull] = &forge.pulls()[..] else { panic!("{:#?}", forge.pulls()) };
    assert_eq!((pull.draft, &pull.head, env.calls_to("gardener")), (false, &head, 1));

    forge.merge(1, Merge::Squash, true);
    run_the_step(&env);
    decrypt(&env);
    assert_eq!(env.task("fix-add")["state"], "done");
}
