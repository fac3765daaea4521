//! The command can write anything where the reports go.

use std::time::{Duration, Instant};

use crate::project::SampleProject;

const LINE: &str = "{\"name\": \"a\", \"outcome\": \"passed\"}\n";

#[test]
fn links_pipes_and_huge_files_are_not_read() {
    let project = SampleProject::new(&[("own/lines.1", LINE)]);
    project.run("cp own/lines.1 $SCRATCH/reports").gave(&["pass a"]);
    for command in [
        "ln -s $PWD/own/lines.1 $SCRATCH/reports",
        "rmdir $SCRATCH/reports && ln -s $PWD/own $SCRATCH/reports",
        "mkfifo $SCRATCH/reports/lines.1",
        "cd $SCRATCH/reports && printf 'a\\nb\\n' >libtest.1 && mkfifo libtest.1.log",
        "cp own/lines.1 $SCRATCH/reports && truncate -s 1G $SCRATCH/reports/lines.1",
    ] {
        project.run(command).passed(true).gave_no_report();
    }
}

#[test]
fn malformed_reports_are_skipped() {
    let copy = "for name in lines.1 go.1 jest.1 ctest.1.xml libtest.1; do cp bad $SCRATCH/reports/$name; done";
    let deep = |start: &str, open: &str| format!("{start}{}", open.repeat(100_000));
    for text in [
        "\0é",
        "<testsuite tests='1'><testcase name='a'>",
        &deep("", "<testsuite>"),
        &deep("{\"a\":", "["),
    ] {
        SampleProject::new(&[("bad", text)]).run(copy).passed(true).gave_no_report();
    }
}

#[test]
fn many_tests_are_read_quickly_and_their_messages_shortened() {
    let mut lines: String =
        (0..15_000).map(|n| LINE.replace("\"a\"", &format!("\"{n}\""))).collect();
    let long = "é".repeat(50_000);
    lines +=
        &format!(r#"{{"name": "0", "outcome": "failed", "message": "\u001b[31mred\u0000{long}"}}"#);
    let started = Instant::now();
    let ran = SampleProject::new(&[("lines.1", &lines)]).run("cp lines.1 $SCRATCH/reports");
    assert!(started.elapsed() < Duration::from_secs(10));
    assert_eq!(ran.message("0"), format!("red{}…", "é".repeat(1_997)));
    assert_eq!(ran.run.unwrap().tests.len(), 15_000);
}
