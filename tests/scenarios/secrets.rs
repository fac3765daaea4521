//! No secret and no oversized change leaves the machine, and an edit beside a secret keeps it.

use hedgerow_testkit::model::ModelServer;

use crate::harness::*;

fn token() -> String {
    ["ghp_", "k3Jd9Xq2Lm7Vb4Zt8Rw1Yc6Nf5Hs0Pa3Ge9U"].concat()
}

fn env() -> TestEnv {
    TestEnv::embedded().set("limits.debug_attempts", "1")
}

fn allow(env: &TestEnv, phrase: &str) {
    env.repo.commit(&[(TASK, &format!("# Fix add\n\nAllow: {phrase}\n"))]);
}

fn history(env: &TestEnv) -> String {
    env.repo.git(&["log", "--patch", &format!("{}..{BRANCH}", Repo::TRUNK)])
}

/// The export, with every event and blob.
fn log(env: &TestEnv) -> String {
    env.cli(&["export"]).exits(0).stdout
}

fn requests(env: &TestEnv) -> String {
    let all = [env.requests_to("gardener"), env.requests_to("reviewer")].concat();
    all.into_iter().map(|request| request.raw).collect()
}

#[track_caller]
fn assert_lacks(text: &str, secret: &str) {
    assert!(!text.contains(secret), "{secret} is in:\n{text}");
}

#[test]
fn a_token_in_a_new_file_is_never_pushed_unless_the_task_allows_it() {
    let env = env().with_edits(and_writes(writes("add.sh", FIXED), "deploy.cfg", &token()));
    assert_mentions(env.run_to_escalation(), "`deploy.cfg:1` holds a key or token");
    assert_eq!(env.repo.git(&["branch", "--list", BRANCH]), "");
    let why = env.cli(&["why", "fix-add"]).exits(0).stdout;
    assert_mentions(&why, "- `deploy.cfg:1` holds a key or token");
    assert_mentions(&why, "`Allow: adding secrets`");
    assert_lacks(&[why, log(&env), requests(&env)].concat(), &token());

    allow(&env, "adding secrets");
    env.cli(&["retry", "fix-add"]).exits(0);
    env.run_to_ready();
    assert_mentions(history(&env), &token());
    assert_lacks(&log(&env), &token());
}

#[test]
fn a_token_that_the_agent_takes_out_again_is_in_no_commit() {
    let gardener = |request: &ModelRequest| match request.turn {
        0 => and_writes(writes("add.sh", FIXED), "key", &token()),
        1 => Answer::finish("Made add add."),
        _ => then_finishes(runs("rm key")),
    };
    let env = env().with_models(gardener, passes);
    env.run_to_ready();
    assert_mentions(env.requests_to("gardener")[2].last_text(), "`key:1` holds a key or token");
    assert_lacks(&history(&env), &token());
}

#[test]
fn secrets_in_a_summary_a_review_and_output_are_redacted_everywhere() {
    let password = ["Xq2Lm7", "Vb4Zt8"].concat();
    let words = format!("Saw {} at https://ci:{password}@127.0.0.1/simple.", token());
    let (summary, review) = (words.clone(), format!("{words}\n\n[REVIEW_PASSED]"));
    let gardener = move |request: &ModelRequest| {
        let fix = writes("add.sh", if request.turn == 0 { "# not yet\n" } else { FIXED });
        fix.and_call("finish", json!({ "summary": summary }))
    };
    let env = env().with_models(gardener, move |_| Answer::text(&review));
    let check = env.repo.read("HEAD", "check.sh");
    let prints = format!("echo 'Printed {} {words}'\n{check}", ModelServer::KEY);
    env.repo.commit(&[("check.sh", &prints)]);
    let result = env.run().exits(0);
    let message = env.repo.git(&["log", "-1", "--format=%B", BRANCH]);
    let (task, log, requests) = (env.task("fix-add"), log(&env), requests(&env));
    for text in [&message, task["pr"]["body"].as_str().unwrap(), comments(&task)[0]] {
        assert_mentions(text, "Saw [redacted] at https://ci:[redacted]@");
    }
    assert_mentions(&log, "Printed [redacted");
    assert_mentions(&requests, "Printed [redacted");
    let all = [message, task.to_string(), log, requests, result.stdout, result.stderr].concat();
    for secret in [&token(), &password, ModelServer::KEY] {
        assert_lacks(&all, secret);
    }
}

/// `add.sh`, with a token on the line before the bug.
fn with_token(add: &str) -> String {
    format!("KEY={}\n{add}", token())
}

#[test]
fn a_file_with_a_token_is_rewritten_across_an_outage_and_rerun_with_its_token_intact() {
    let gardener = counting(|call, request| match (call, request.turn) {
        (_, 0) => Answer::call("read_file", json!({ "path": "add.sh" })),
        (_, 1) => {
            let read = request.last_text();
            let key = read.lines().next().unwrap().trim_start_matches("1\t");
            writes("add.sh", &format!("{key}\n{FIXED}"))
        }
        (2, _) => Answer::outage(),
        _ => Answer::finish("Made add add."),
    });
    let env = env().with_models(gardener, passes);
    env.repo.commit(&[("add.sh", &with_token(BROKEN))]);
    let env = env.start();
    env.wait_for("fix-add", "ready");
    let env = env.kill();
    assert_eq!(env.count_events("fix-add", "waited"), 1);
    assert_eq!(env.repo.read(BRANCH, "add.sh"), with_token(FIXED).trim_end());
    assert_mentions(env.requests_to("reviewer")[0].text(), " KEY=[redacted:");
    assert_lacks(&[log(&env), requests(&env)].concat(), &token());
    env.cli(&["replay", "fix-add", "--rerun"]).exits(0);
}

#[test]
fn a_placeholder_that_an_external_agent_writes_is_restored_or_refused() {
    let placeholder = hedgerow_formats::placeholder_for(token().as_bytes());
    let run_writing = |key: &str| {
        let line = format!("cat > add.sh <<'END'\nKEY={key}\n{FIXED}END\necho Fixed.");
        let env = env().with_models(fixes, passes).with_gardener_command(&line);
        env.repo.commit(&[("add.sh", &with_token(BROKEN))]);
        env.run();
        env
    };
    let env = run_writing(&placeholder);
    assert_eq!(env.repo.read(BRANCH, "add.sh"), with_token(FIXED).trim_end());

    let env = run_writing(&hedgerow_formats::placeholder_for(b"another"));
    assert_mentions(&env.task("fix-add")["reason"], "replaced by a placeholder: `add.sh:1`");
    assert_eq!(env.repo.git(&["branch", "--list", BRANCH]), "");
}

#[test]
fn what_an_external_agent_sends_through_the_proxy_is_masked() {
    let line = r#"said=$(cat add.sh .env notes.txt | tr '\n' ' ')
        curl -s "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" -d \
            '{"model":"gardener","max_tokens":9,"messages":[{"role":"user","content":"'"$said"'"}]}'
        sed -i 's/ - / + /' add.sh"#;
    let env =
        env().with_models(|_| Answer::text("Hello"), passes).set("reviewer.engine", "'agent'");
    let env = env.with_gardener_command(line);
    let notes = ("notes.txt", "PASSWORD=in-the-notes\n");
    env.repo.commit(&[("add.sh", &with_token(BROKEN)), (".env", "PASSWORD=opensesame\n"), notes]);
    env.run_to_ready();
    let sent = requests(&env);
    assert_mentions(&sent, "PASSWORD=in-the-notes");
    assert_lacks(&sent, "opensesame");
    assert_mentions(log(&env), "PASSWORD=in-the-notes");
    assert_lacks(&log(&env), "opensesame");
    assert_lacks(&sent, &token());
}

#[test]
fn a_secret_from_a_tracked_env_file_is_masked_in_check_output_and_a_setting_is_not() {
    let gardener = |request: &ModelRequest| {
        let fix = writes("add.sh", if request.turn == 0 { "# not yet\n" } else { FIXED });
        fix.and_call("finish", json!({ "summary": "Made add add." }))
    };
    let env = env().with_models(gardener, passes);
    let check = env.repo.read("HEAD", "check.sh");
    let prints = format!(". ./.env; echo \"Printed $NODE_ENV $DB_PASSWORD\"\n{check}");
    let dotenv = "NODE_ENV=development\nDB_PASSWORD=opensesame\n";
    env.repo.commit(&[("check.sh", &prints), (".env", dotenv)]);
    env.run_to_ready();
    for text in [log(&env), requests(&env)] {
        assert_mentions(&text, "Printed development [redacted");
        assert_lacks(&text, "opensesame");
    }
}

#[test]
fn an_external_agent_may_copy_a_masked_password_from_an_unchanged_file() {
    let url = |password: &str| format!("postgres://app:{password}@db/app");
    let masked = url(&hedgerow_formats::placeholder_for(b"dev4pass"));
    let run_with = |password: &str| {
        let line = format!("echo '# {masked}' > db.sh; sed -i 's/ - / + /' add.sh; echo Fixed.");
        let env = env().with_models(fixes, passes).with_gardener_command(&line);
        env.repo.commit(&[("services.txt", &url(password))]);
        env.run();
        env
    };
    assert_mentions(run_with("dev4pass").repo.read(BRANCH, "db.sh"), &url("dev4pass"));
    assert_mentions(&run_with("other4pass").task("fix-add")["reason"], "by a placeholder");
}

#[test]
fn work_with_a_new_password_is_resumed_exactly_or_has_it_written_again() {
    for (password, calls) in [("devpass", 3), ("dev4pass", 4)] {
        let url = format!("postgres://app:{password}@db/app");
        let written = url.clone();
        let gardener = counting(move |call, request| match (call, request.turn) {
            (_, 0) => and_writes(writes("add.sh", FIXED), "db.txt", &written),
            (1, _) => Answer::outage(),
            _ if request.last_text().contains("looks like a secret") => writes("db.txt", &written),
            _ => Answer::finish("Made add add."),
        });
        let env = env().with_models(gardener, passes).start();
        env.wait_for("fix-add", "ready");
        let env = env.kill();
        assert_eq!(env.count_events("fix-add", "waited"), 1);
        assert_eq!(env.repo.read(BRANCH, "db.txt"), url);
        assert_eq!(env.calls_to("gardener"), calls);
    }
}

#[test]
fn neither_agent_is_shown_a_tracked_env_file() {
    let search = || Answer::call("search", json!({ "pattern": "PASSWORD" }));
    let gardener = move |request: &ModelRequest| match request.turn {
        0 => and_runs(search(), "echo PORT=1 >> .env; git diff"),
        _ => fixes(request),
    };
    let reviewer = move |request: &ModelRequest| match request.turn {
        0 => search().and_call("read_file", json!({ "path": ".env" })),
        _ => passes(request),
    };
    let env = env().with_models(gardener, reviewer);
    env.repo.commit(&[(".env", "PASSWORD=opensesame\n"), ("notes.txt", "PASSWORD=in-the-notes\n")]);
    env.run_to_ready();
    for model in ["gardener", "reviewer"] {
        assert_mentions(env.requests_to(model)[1].last_text(), "PASSWORD=in-the-notes");
    }
    assert_eq!(env.pushed().iter().filter(|path| *path == ".env").count(), 1);
    assert_lacks(&requests(&env), "opensesame");
}

#[test]
fn too_many_lines_are_refused_before_the_push_unless_the_task_allows_them() {
    let env = env().with_edits(and_runs(writes("add.sh", FIXED), "seq 2001 > numbers.txt"));
    assert_mentions(env.run_to_escalation(), "`limits.changed_lines` is 2000");
    assert_mentions(env.cli(&["why", "fix-add"]).stdout, "`Allow: large changes`");
    allow(&env, "large changes");
    env.cli(&["retry", "fix-add"]).exits(0);
    env.run_to_ready();
}

#[test]
fn an_oversized_change_is_refused_by_name_before_git_stores_any_of_it() {
    for (command, words) in [
        ("mkdir gen && cd gen && seq 50000 | xargs touch", "50000 are in `gen/`"),
        ("truncate -s 200M dump.dat", "the largest is `dump.dat`, with 200 MiB"),
    ] {
        let env = env().with_edits(and_runs(writes("add.sh", FIXED), command));
        allow(&env, "large changes, binary files");
        assert_mentions(env.run_to_escalation(), words);
        assert_mentions(env.cli(&["why", "fix-add"]).stdout, words);
        assert_eq!(env.repo.git(&["branch", "--list", BRANCH]), "");
        let fixed = env.path("fixed");
        std::fs::write(&fixed, FIXED).unwrap();
        let is_stored = |file: &str| {
            let object = env.repo.git(&["hash-object", file]);
            let mirror = std::fs::read_dir(env.path("home/repos")).unwrap().next().unwrap();
            let mut git = env.command("git");
            git.current_dir(mirror.unwrap().path().join("git/mirror.git"))
                .args(["cat-file", "-e", &object]);
            git.status().unwrap().success()
        };
        assert!(is_stored("add.sh") && !is_stored(fixed.to_str().unwrap()));
    }
}

#[test]
fn an_oversized_commit_that_a_person_pushed_fails_its_review_by_name() {
    let env = env().set("limits.retries", "0").with_edits(writes("add.sh", FIXED));
    env.run_to_ready();
    let names = Vec::from_iter((0..20_001).map(|number| format!("gen/{number}")));
    env.repo.commit_on(BRANCH, &Vec::from_iter(names.iter().map(|name| (&**name, ""))));
    env.run().exits(3);
    assert_mentions(&env.task("fix-add")["reason"], "20001 are in `gen/`");
    assert_eq!(env.calls_to("reviewer"), 1);
}

#[test]
fn why_shows_the_violation_that_a_gate_found_in_review() {
    let settings = "[pytest]\naddopts: -q";
    let env_adding = |options: &str| {
        let edit = and_writes(writes("add.sh", FIXED), "pytest.ini", &[settings, options].concat());
        let env = env().set("limits.retries", "0").with_edits(edit);
        env.repo.commit(&[("pytest.ini", settings)]);
        env
    };
    let env = env_adding(" --deselect test_a.py::test_b");
    env.run().exits(3);
    let why = env.cli(&["why", "fix-add"]).stdout;
    assert_mentions(&why, "- `pytest.ini:2` replaces `-q` with");
    assert_mentions(&why, "`Allow: loosening checks`");
    env_adding(" --durations 5").run_to_ready();
}
