//! A history that is exported from one store, and inspected or continued in another.

use super::{FORBIDDEN, every_version, export};
use crate::harness::*;

/// A gardener that reads, is blocked, writes risky code, fails the checks, fixes that, and revises.
fn eventful(request: &ModelRequest) -> Answer {
    match (request.text().contains("Say why"), request.turn) {
        (false, 0) => runs("cat add.sh; printf '\\033[2J\\n 99  forged line\\n'; pwd"),
        (false, 1) => runs(FORBIDDEN),
        (false, 2) => writes("calc.py", "print(eval(input()))\n"),
        (false, 3) => Answer::finish("Nothing more."),
        (true, 0) => runs("cat pr_review_feedback.txt add.sh"),
        _ => fixes(request),
    }
}

#[test]
fn an_incident_on_postgres_is_read_and_rerun_on_sqlite_with_no_model() {
    let reviewer = counting(|round, request| match round {
        0 => Answer::call("read_file", json!({ "path": "add.sh" })),
        1 => fails("Say why."),
        _ => passes(request),
    });
    let fleet = TestEnv::new(Deployment::Fleet).with_models(eventful, reviewer);
    fleet.repo.commit(&[(
        "hedgerow.toml",
        "checks = ['sh check.sh']\nformat = ['sed -i s/call/turn/ add.sh']\naudit.detectors = []\n",
    )]);
    let fleet = fleet.start();
    fleet.wait_for("fix-add", "ready");
    let follower = fleet.spawn(&["log", "fix-add", "--follow", "--json"]);
    assert_eq!(fleet.json(&["rebuild"])["mended_streams"], 0);
    fleet.repo.git(&["merge", "--squash", BRANCH]);
    fleet.repo.git(&["commit", "--message", "Squashed"]);
    let followed = follower.finish().exits(0).stdout;
    fleet.repo.git(&["branch", "-D", BRANCH]);
    let (fleet, laptop) = (fleet.kill(), TestEnv::empty(Deployment::Embedded));
    let followed = followed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert_eq!(followed.collect::<Value>(), fleet.json(&["log", "fix-add"]));

    let file = export(&fleet, &["fix-add"]);
    laptop.cli(&["import", &file]).exits(0);
    assert_eq!(every_version(&laptop), every_version(&fleet));
    assert_eq!(laptop.json(&["replay", "1"]), fleet.task("fix-add"));
    assert_log_is_complete(&laptop);

    let (calls, before) = (fleet.model_calls(), export(&laptop, &[]));
    let before = std::fs::read(before).unwrap();
    let clone = laptop.path("clone").display().to_string();
    fleet.repo.git(&["clone", "--no-local", ".", &clone]);
    std::fs::remove_dir_all(&fleet.repo.dir).unwrap();
    assert_mentions(laptop.cli(&["replay", "1", "--rerun"]).exits(1).stderr, "--clone PATH");
    let rerun = ["replay", "1", "--rerun", "--clone", &clone];
    let same = laptop.json(&rerun);
    let speakers = same["conversations"].as_array().unwrap().iter().map(|it| &it["speaker"]);
    assert_eq!(speakers.collect::<Vec<_>>(), ["gardener", "reviewer", "gardener", "reviewer"]);
    assert_eq!((&same["skipped"], &same["same"]), (&json!([]), &json!(true)));

    let strict = laptop.cli(&[&rerun[..], &["--review-strictness", "strict"]].concat()).exits(1);
    for words in ["Would now be blocked, at event", "calc.py", "Blocked, as it was", "│   Not run"]
    {
        assert_mentions(&strict.stdout, words);
    }
    let unformatted = laptop.set("format", "[]");
    let files = unformatted.cli(&[&rerun[..], &["--json"]].concat()).exits(1).json();
    assert_eq!(files["conversations"][0]["difference"]["files"], json!(["add.sh"]));
    let laptop = unformatted;
    assert_eq!(fleet.model_calls(), calls);
    assert_eq!(std::fs::read(export(&laptop, &[])).unwrap(), before);

    let shown = laptop.task("fix-add");
    assert!(laptop.json(&["prune", "--older-than", "0s"])["blobs"].as_u64() > Some(10));
    assert_eq!(laptop.task("fix-add"), shown);
    assert_mentions(laptop.cli(&["log", "1", "--full"]).exits(0).stdout, "was pruned");
    assert_mentions(laptop.cli(&["replay", "1", "--rerun"]).exits(0).stdout, "was pruned");
    for command in [&["verify"][..], &["stats"], &["why", "1"], &["replay", "1", "--to", "30"]] {
        laptop.cli(command).exits(0);
    }
}

fn assert_log_is_complete(env: &TestEnv) {
    let summary = env.cli(&["log", "1"]).exits(0).stdout;
    for words in ["← repo ", "← 2 ", "So far: ", "It is done, and has cost "] {
        assert_mentions(&summary, words);
    }
    let full = env.cli(&["log", "1", "--full"]).exits(0).stdout;
    for words in [
        "│ System prompt:",
        "│   Calls write_file:",
        "│     content: print(eval(input()))",
        "│ Status: BLOCKED",
        "│ error: 2 + 3 is not 5",
        "│ +add() { echo $(($1 + $2)); }",
        "│ Say why.",
    ] {
        assert_mentions(&full, words);
    }
    assert!(!full.contains('\x1b') && !full.contains("\n 99  forged"));
    assert_eq!(env.json(&["log", "1", "1"])[0]["blobs"][0]["kind"], "task file");
    env.cli(&["log", "1", "999"]).exits(2);
}

#[test]
fn an_imported_task_waits_for_a_person_while_others_continue() {
    let first = TestEnv::embedded();
    first.run().exits(3);
    let file = export(&first, &["fix-add"]);
    let mut second = TestEnv::empty(Deployment::Embedded).with_models(fixes, passes);
    second.address.clone_from(&first.address);
    first.repo.commit(&[("tasks/gardener-backlog/other.md", "# Another task\n")]);

    let text = std::fs::read(&file).unwrap();
    let refused = second.cli_with_input(&["import", "-"], &text[..text.len() - 5]).exits(1);
    assert_mentions(refused.stderr, "nothing was imported from standard input: line ");
    assert_mentions(second.cli(&["import", &file]).exits(0).stdout, "hedgerow release fix-add");
    second.cli(&["rebuild"]).exits(0);
    second.run().exits(3);
    assert_eq!(second.task("other")["state"], "ready");
    assert_eq!(second.json(&["log", "fix-add"]), first.json(&["log", "fix-add"]));
    for command in [&["status"][..], &["why", "fix-add"]] {
        assert_mentions(second.cli(command).stdout, "hedgerow release fix-add");
    }

    second.cli(&["release", "fix-add"]).exits(0);
    second.run().exits(0);
    assert_eq!(second.task("fix-add")["state"], "ready");
    assert_mentions(
        first.cli(&["import", &export(&second, &[])]).exits(1).stderr,
        "another history",
    );
}
