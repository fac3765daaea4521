use std::path::Path;
use std::time::Duration;

use crate::{CommandExit, CommandOutput, CommandSpec, RunError, Runner, TrustLevel, file_equals};

/// Starts a background process and, where the platform can track it, one that leaves the session.
/// Writes their ids to `pids`.
const SPAWN: &str = r#"
    sleep 600 & echo $! > started
    if [ "$(uname)" = Linux ]; then
        env -i setsid sh -c 'echo $$ > escaped; exec sleep 600' &
        until [ -s escaped ]; do sleep 0.01; done
        cat escaped >> started
    fi
    mv started pids
"#;

fn short_sleeper() -> CommandSpec {
    CommandSpec::shell("echo $$ > started; mv started pids; exec sleep 600")
        .trust(TrustLevel::Host)
        .single_process()
}

async fn run(command: CommandSpec) -> CommandOutput {
    Runner::default().run(command).await.unwrap()
}

pub(crate) async fn until(what: &str, condition: impl Fn() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.expect(what);
}

async fn all_end(dir: &Path) {
    for pid in std::fs::read_to_string(dir.join("pids")).unwrap().lines() {
        until("the process ends", || {
            let ps = std::process::Command::new("ps").args(["-o", "stat=", "-p", pid]).output();
            matches!(ps.unwrap().stdout.trim_ascii(), [] | [b'Z', ..])
        })
        .await;
    }
}

#[tokio::test]
async fn both_streams_are_shown_in_order_with_the_exit() {
    let output = run(CommandSpec::shell("echo 1; echo 2 >&2; echo 3; exit 4")).await;
    assert_eq!((output.exit, output.text().as_str()), (CommandExit::Code(4), "1\n2\n3\n"));
    assert_eq!(run(CommandSpec::shell("kill -9 $$")).await.exit, CommandExit::Signal(9));
}

#[tokio::test]
async fn a_flood_keeps_its_head_and_tail() {
    let output = run(CommandSpec::shell("echo first; yes | head -c 100000000; echo last")).await;
    let text = output.text();
    assert!(text.starts_with("first\n") && text.ends_with("last\n") && text.len() < 25_000);
    assert!(text.contains("99975435 bytes left out"));
}

#[tokio::test]
async fn an_endless_printer_times_out() {
    let output = run(CommandSpec::program("yes").timeout(Duration::from_millis(100))).await;
    assert_eq!(output.exit, CommandExit::TimedOut);
}

#[tokio::test]
async fn large_input_comes_back_whole_and_apart_from_errors() {
    let input: Vec<u8> = (0..=255).cycle().take(2_000_000).collect();
    let command = CommandSpec::shell("cat; echo note >&2").stdin(input.clone());
    let output = run(command.whole_stdout(input.len())).await;
    assert!(output.stdout == input);
    assert_eq!(output.text(), "note\n");
    assert!(run(CommandSpec::program("true").stdin(input)).await.success());
}

#[tokio::test]
async fn whole_output_past_its_limit_is_an_error() {
    for line in ["yes", "printf 12345"] {
        let result = Runner::default().run(CommandSpec::shell(line).whole_stdout(4)).await;
        assert!(matches!(result, Err(RunError::TooMuchOutput { limit: 4, .. })), "{result:?}");
    }
}

#[tokio::test]
async fn nothing_waits_for_a_person() {
    assert!(run(CommandSpec::program("cat")).await.success());
    for line in ["$EDITOR notes", "read answer < /dev/tty"] {
        assert!(matches!(run(CommandSpec::shell(line)).await.exit, CommandExit::Code(1..)));
    }
}

#[tokio::test]
async fn the_environment_is_cleared() {
    let text = run(CommandSpec::program("env").env("GIVEN", "a b")).await.text();
    assert!(text.contains("GIVEN=a b\n"));
    assert!(!text.lines().any(|line| line.starts_with("HOME=") || line.starts_with("CARGO_PKG")));
}

#[tokio::test]
async fn a_missing_program_is_told_apart_from_a_missing_folder() {
    let runner = Runner::default();
    let result = runner.run(CommandSpec::program("no-such-program")).await;
    assert!(matches!(result, Err(RunError::NotFound { program }) if program == "no-such-program"));
    let result = runner.run(CommandSpec::program("true").dir("/no/such/folder")).await;
    assert!(matches!(result, Err(RunError::NoFolder { .. })));
}

#[tokio::test]
async fn nothing_outlives_a_command() {
    let dir = tempfile::tempdir().unwrap();
    assert!(run(CommandSpec::shell(SPAWN).dir(&dir)).await.success());
    all_end(dir.path()).await;
}

#[tokio::test]
async fn dropping_a_run_kills_its_processes() {
    for command in [CommandSpec::shell(format!("{SPAWN} wait")), short_sleeper()] {
        let dir = tempfile::tempdir().unwrap();
        tokio::select! {
            output = run(command.dir(&dir)) => panic!("{output:?}"),
            () = until("it starts", || dir.path().join("pids").exists()) => {}
        }
        all_end(dir.path()).await;
    }
}

#[tokio::test]
async fn killing_hedgerow_kills_its_commands() {
    // A second copy of this test plays hedgerow.
    if let Some(dir) = std::env::var_os("RUN_UNTIL_KILLED_IN") {
        let single_process = short_sleeper().dir(Path::new(&dir).join("short"));
        tokio::join!(
            run(CommandSpec::shell(format!("{SPAWN} wait")).dir(dir)),
            run(single_process)
        );
        return;
    }
    let dir = tempfile::tempdir().unwrap();
    let dirs = [dir.path().to_owned(), dir.path().join("short")];
    std::fs::create_dir(&dirs[1]).unwrap();
    let mut hedgerow = tokio::process::Command::new(std::env::current_exe().unwrap())
        .arg("killing_hedgerow_kills_its_commands")
        .env("RUN_UNTIL_KILLED_IN", dir.path())
        .stdout(std::process::Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    until("they start", || dirs.iter().all(|dir| dir.join("pids").exists())).await;
    hedgerow.kill().await.unwrap();
    for dir in dirs {
        all_end(&dir).await;
    }
}

#[tokio::test]
async fn a_short_command_reports_timeouts_and_missing_programs() {
    let single_process = |name| CommandSpec::program(name).trust(TrustLevel::Host).single_process();
    assert_eq!(
        run(single_process("yes").timeout(Duration::from_millis(100))).await.exit,
        CommandExit::TimedOut
    );
    let result = Runner::default().run(single_process("no-such-program")).await;
    assert!(matches!(result, Err(RunError::NotFound { .. })), "{result:?}");
}

#[tokio::test]
async fn file_equals_accepts_only_regular_files() {
    let dir = tempfile::tempdir().unwrap();
    let make =
        "mkdir real; printf ab > real/file; ln -s real/file link; ln -s real way; mkfifo pipe";
    assert!(run(CommandSpec::shell(make).dir(&dir)).await.success());
    let holds = |name, bytes| file_equals(&dir.path().canonicalize().unwrap().join(name), bytes);
    assert!(holds("real/file", b"ab"));
    assert!(!holds("real/file", b"a") && !holds("link", b"ab") && !holds("way/file", b"ab"));
    assert!(!holds("pipe", b"") && !holds("missing", b""));
}

#[tokio::test]
async fn lines_arrive_whole_and_in_order_through_a_small_channel() {
    let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
    let command = CommandSpec::shell(r"seq 20000; echo note >&2; printf 'a\377\r\nlast'");
    let collect = async {
        let mut lines = Vec::new();
        while let Some(line) = receiver.recv().await {
            lines.push(line);
        }
        lines
    };
    let (output, lines) = tokio::join!(run(command.lines(sender)), collect);
    let numbers = (1..=20000).map(|number| number.to_string());
    assert!(lines.into_iter().eq(numbers.chain(["a\u{fffd}".into(), "last".into()])));
    assert_eq!((output.exit, output.text().as_str()), (CommandExit::Code(0), "note\n"));
}

#[tokio::test]
async fn a_line_arrives_while_its_command_runs() {
    let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
    tokio::select! {
        output = run(CommandSpec::shell("echo one; sleep 600").lines(sender)) => panic!("{output:?}"),
        line = receiver.recv() => assert_eq!(line.unwrap(), "one"),
    }
}

#[tokio::test]
async fn an_endless_line_and_an_unread_channel_both_end() {
    let (sender, _receiver) = tokio::sync::mpsc::channel(1);
    let result =
        Runner::default().run(CommandSpec::shell("cat /dev/zero").lines(sender.clone())).await;
    assert!(matches!(
        result,
        Err(RunError::TooMuchOutput { limit: crate::streams::MAX_LINE_BYTES, .. })
    ));
    let unread = CommandSpec::shell("seq 5").lines(sender).timeout(Duration::from_millis(100));
    assert_eq!(run(unread).await.exit, CommandExit::TimedOut);
}
