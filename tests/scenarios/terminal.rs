//! How the command line handles colour, closed pipes and Ctrl-C.

use rustix::process::Signal;

use crate::harness::*;

/// Runs hedgerow on a pseudo-terminal, and returns everything that it prints.
fn on_a_terminal(env: &TestEnv, variables: &[(&str, &str)], arguments: &str) -> String {
    let line = format!("{} {arguments}", shlex::try_quote(PROGRAM).unwrap());
    let mut script = env.command("script");
    script.envs(variables.iter().copied()).args(["--quiet", "--command", &line, "/dev/null"]);
    String::from_utf8(script.output().unwrap().stdout).unwrap()
}

#[test]
fn no_color_turns_colour_off_whatever_else_asks_for_it() {
    let env = TestEnv::embedded();
    env.run().exits(3);
    let plain = [("TERM", "xterm"), ("NO_COLOR", "1"), ("CLICOLOR_FORCE", "1")];
    for arguments in ["--help", "status", "log fix-add", "show no-such-task"] {
        assert_mentions(on_a_terminal(&env, &plain[..1], arguments), "\x1b[");
        for variables in [&plain[..2], &plain] {
            let shown = on_a_terminal(&env, variables, arguments);
            assert!(shown.contains("task") || shown.contains("fix-add"), "{shown}");
            assert!(!shown.contains('\x1b'), "{shown:?}");
        }
    }
}

#[test]
fn a_terminal_that_cannot_show_live_progress_gets_the_log() {
    let env = TestEnv::embedded();
    assert_mentions(on_a_terminal(&env, &[("TERM", "dumb")], "run ."), " WARN ");
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let env = TestEnv::succeeding();
    env.run().exits(0);
    let lines = "--help; completions bash; status; status --json; show fix-add; why fix-add; \
        log fix-add --full; log fix-add --follow; replay fix-add; export; verify; stats; \
        repo list; audit .; doctor";
    for line in lines.split(';') {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = env.command(PROGRAM);
        let output = command.args(line.split_whitespace()).stdout(closed).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !printed.contains("pipe"), "{line}: {output:?}");
    }
}

#[test]
fn an_interrupted_rerun_leaves_no_workspace_behind() {
    let gardener =
        counting(|call, request| if call == 0 { runs("sleep $NAP") } else { fixes(request) });
    let mut env = TestEnv::embedded().set("sandbox.env", "['NAP']").with_models(gardener, passes);
    env.vars.insert("NAP".into(), "0".into());
    env.run().exits(0);

    env.vars.insert("NAP".into(), "600".into());
    let has_workspace = || {
        let mut entries = env.path("home").read_dir().unwrap().flatten();
        entries.any(|entry| entry.file_name().to_string_lossy().starts_with("rerun-"))
    };
    let rerun = env.spawn(&["replay", "fix-add", "--rerun"]);
    until("the rerun begins", has_workspace);
    rerun.signal(Signal::INT);
    assert_eq!(rerun.finish().exits(130).stderr, "");
    assert!(!has_workspace());
}

#[test]
fn a_run_that_is_interrupted_in_its_audit_does_not_say_that_nothing_was_found() {
    let env = TestEnv::empty(Deployment::Embedded);
    let settings = "checks = []\nsetup = ['sleep 600']\naudit.detectors = ['ruff']\n";
    env.repo.commit(&[("hedgerow.toml", settings), ("pyproject.toml", ""), ("a.py", "")]);
    let run = env.spawn(&["run", "."]);
    until("the audit begins", || run.stderr().contains("auditing"));
    run.signal(Signal::INT);
    let printed = run.finish().exits(130);
    assert!(!printed.stdout.contains("Nothing to do"), "{}", printed.stdout);
}
