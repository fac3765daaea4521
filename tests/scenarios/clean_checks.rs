//! The checks run on the exact commit that is pushed, in a workspace like a clone in CI.

use crate::harness::*;

const EDIT: &str = "# The answer.\nVALUE = 1\n";
const CRATE: (&str, &str) = ("Cargo.toml", "[package]\nname = 'tool'\nedition = '2021'\n");

fn checked_by(checks: &[&str], files: &[(&str, &str)]) -> TestEnv {
    project(&[&[ANSWER, ("hedgerow.toml", &settings_with(checks))], files].concat())
}

#[test]
fn checks_do_not_see_an_ignored_file_and_the_agent_is_told_and_keeps_it() {
    let imports = writes("answer.py", "from lib.sums import VALUE\n");
    let first = then_finishes(and_writes(imports, "lib/sums.py", "VALUE = 1\n"));
    let env = project(&[ANSWER, ANSWER_TEST, (".gitignore", "lib/\n")]).with_models(
        move |request| {
            if request.turn == 0 { first.clone() } else { then_finishes(writes(".gitignore", "")) }
        },
        passes,
    );
    env.run_to_ready();
    let feedback = env.requests_to("gardener")[1].last_text();
    assert_mentions(&feedback, "Left out of the commit, as ignored by git: `lib/sums.py`");
    assert_mentions(&feedback, "No module named 'lib'");
    assert_eq!(env.pushed(), [".gitignore", "answer.py", "lib/sums.py"]);
}

#[test]
fn an_ignored_file_is_reported_even_if_the_checks_pass_without_it() {
    let env = project(&[ANSWER, ANSWER_TEST, (".gitignore", "lib/\n")]).with_edits(and_writes(
        writes("answer.py", EDIT),
        "lib/sums.py",
        "A = 1\n",
    ));
    assert_mentions(env.run_to_ready(), "as ignored by git: `lib/sums.py`");
    assert_mentions(env.requests_to("gardener")[1].last_text(), "would not be committed");
}

#[test]
fn checks_do_not_see_what_an_agent_or_an_earlier_check_installed() {
    let install = "import sysconfig\n\
        open(sysconfig.get_path('purelib') + '/undeclared.py', 'w').write('VALUE = 1')\n";
    let imports = writes("answer.py", "from undeclared import VALUE\n");
    let env = project(&[ANSWER, ANSWER_TEST, ("install.py", install)])
        .with_edits(and_runs(imports.clone(), "python3 install.py && python3 -m unittest"));
    assert_mentions(env.run_to_escalation(), "No module named 'undeclared'");
    assert_mentions(env.requests_to("gardener")[1].text(), "Ran 1 test");

    // This time the default branch's own test installs it, on every run.
    let test = format!("{}\n    def test_z(self):\n        import install\n", ANSWER_TEST.1);
    let env =
        project(&[ANSWER, ("test_answer.py", &test), ("install.py", install)]).with_edits(imports);
    assert_mentions(env.run_to_escalation(), "No module named 'undeclared'");
}

#[test]
fn checks_do_not_see_what_an_agent_left_in_its_home_or_temporary_folders() {
    let places = "~/left $TMPDIR/left /tmp/left";
    let check = format!("for it in {places}; do [ ! -e $it ] || exit 1; done");
    let env = checked_by(&[&check], &[("leave.sh", &format!("touch {places} && echo left"))])
        .with_edits(and_runs(writes("answer.py", EDIT), "sh leave.sh"));
    env.run_to_ready();
    assert_mentions(env.requests_to("reviewer")[0].text(), "| Checks | 1 passed |");
}

#[test]
fn a_new_file_is_tracked_when_it_is_checked() {
    let env = checked_by(&["git ls-files '*.py' | xargs ruff check --select F"], &[])
        .with_edits(writes("new.py", "import os\n"));
    assert_mentions(env.run_to_escalation(), "F401");
}

#[test]
fn what_a_check_rewrites_is_checked_again_and_pushed() {
    let env = checked_by(&["ruff check"], &[("ruff.toml", "fix = true\nlint.select = ['F']\n")])
        .with_edits(writes("answer.py", "import os\nVALUE = 2\n"));
    env.run_to_ready();
    assert_eq!(env.repo.read(BRANCH, "answer.py"), "VALUE = 2");

    let env = checked_by(&["echo '#' >> answer.py"], &[]).with_edits(writes("answer.py", EDIT));
    assert_mentions(env.run_to_escalation(), "changes answer.py again");
}

#[test]
fn checks_see_the_pushed_commit_as_head_and_can_read_the_default_branch() {
    let checks = [
        "sh gen.sh && git diff --exit-code",
        "git diff --check origin/develop",
        "echo checked $(git rev-parse HEAD)",
    ];
    let files = [("gen.sh", "cp answer.py answer.out"), ("answer.out", ANSWER.1)];
    let env =
        checked_by(&checks, &files).with_edits(and_runs(writes("answer.py", EDIT), "sh gen.sh"));
    env.run_to_ready();
    assert_eq!(env.pushed(), ["answer.out", "answer.py"]);
    let pushed = env.repo.git(&["rev-parse", BRANCH]);
    assert_mentions(env.requests_to("reviewer")[0].text(), &format!("checked {pushed}"));

    let env = checked_by(&checks, &files).with_edits(writes("answer.py", EDIT));
    assert_mentions(env.run_to_escalation(), "`sh gen.sh && git diff --exit-code` failed");
}

#[test]
fn only_the_agents_own_edits_are_pushed_and_the_rest_is_named() {
    let tests = "[ -e test.db ] || echo rows > test.db; date +%N > stamp";
    let files = [("run.sh", tests), ("stamp", "0\n"), ("data.json", "1\n")];
    let shell = "sh run.sh; sed -i.bak s/1/2/ data.json; cp answer.py answer.py.orig; \
                 echo hello > .aider.chat.history.md";
    let env =
        checked_by(&["sh run.sh"], &files).with_edits(and_runs(writes("answer.py", EDIT), shell));
    let body = env.run_to_ready();
    assert_eq!(env.pushed(), ["answer.py", "data.json"]);
    assert_mentions(&body, "as written by running the checks: `stamp`, `test.db`");
    assert_mentions(&body, "`.aider.chat.history.md`, `answer.py.orig`, `data.json.bak`");
}

#[test]
fn a_lock_file_is_committed_when_that_is_the_task_and_not_otherwise() {
    let files = [CRATE, ("src/lib.rs", "#[test]\nfn it_works() {}\n")];
    let env = project(&[&files[..], &[(TASK, "# Commit Cargo.lock\n")]].concat())
        .with_edits(runs("cargo generate-lockfile"));
    env.run_to_ready();
    assert_eq!(env.pushed(), ["Cargo.lock"]);

    let env = project(&files).with_edits(and_runs(writes("README.md", "Tool\n"), "cargo test"));
    assert!(!env.run_to_ready().contains("Left out of the commit"));
    assert_eq!(env.pushed(), ["README.md"]);
}

#[test]
fn a_lock_file_follows_its_manifest() {
    let lock = "version = 4\n\n[[package]]\nname = \"tool\"\nversion = \"0.0.0\"\n";
    let env =
        project(&[CRATE, ("src/lib.rs", "#[test]\nfn it_works() {}\n"), ("Cargo.lock", lock)])
            .with_edits(writes(CRATE.0, &format!("{}version = '2.0.0'\n", CRATE.1)));
    env.run_to_ready();
    assert_eq!(env.pushed(), ["Cargo.lock", "Cargo.toml"]);
    assert_mentions(env.repo.read(BRANCH, "Cargo.lock"), "2.0.0");
}

#[test]
fn a_change_that_no_test_runs_must_at_least_parse_and_is_not_called_tested() {
    let env = project(&[ANSWER]).with_edits(writes("answer.py", "VALUE = (\n"));
    assert_mentions(env.run_to_escalation(), "SyntaxError");

    let env = project(&[ANSWER]).with_edits(writes("answer.py", EDIT));
    let body = env.run_to_ready();
    assert_mentions(&body, "No test ran.");
    assert_mentions(&body, "Left out: `python3 -m unittest discover`, as it ran no test.");
    assert_eq!(env.doctor_checks()["status"], "warning");
}

#[test]
fn a_name_that_differs_only_in_case_is_refused() {
    let env = checked_by(&["true"], &[("README.md", "A\n")]).with_edits(writes("readme.md", "B\n"));
    assert_mentions(env.run_to_escalation(), "readme.md and README.md differ only in letter case");

    let files = [("Docs/a.md", "A\n"), ("docs/b.md", "B\n")];
    let env = checked_by(&["true"], &files).with_edits(writes("docs/A.md", "C\n"));
    assert_mentions(env.run_to_escalation(), "docs/A.md and Docs/a.md differ only in letter case");
}

#[test]
fn tests_get_the_same_environment_as_in_ci() {
    let tests = "import multiprocessing, os, socket, tempfile, unittest
class T(unittest.TestCase):
    def test_variables(self):
        self.assertEqual([os.getenv(it) for it in ('NO_COLOR', 'TERM', 'CI')], [None, None, 'true'])
    def test_a_manager(self):
        with multiprocessing.Manager() as manager:
            self.assertEqual(list(manager.list([1])), [1])
    def test_a_socket_as_deep_as_pytests(self):
        folder = os.path.realpath(tempfile.gettempdir()) + '/pytest-of-nobody/pytest-0/' + 'x' * 31
        os.makedirs(folder)
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(folder + '/socket')
    def test_a_rename(self):
        open('made', 'w').close()
        os.rename('made', tempfile.mkdtemp() + '/made')
    def test_the_checkout_itself_stays_where_it_is(self):
        self.assertRaises(OSError, os.rename, os.getcwd(), tempfile.mkdtemp() + '/moved')
";
    let env = project(&[("test_it.py", tests)]);
    // On the same file system as /var/tmp, wherever /tmp is.
    let home = tempfile::Builder::new().prefix(&"long-".repeat(20)).tempdir_in("/var/tmp").unwrap();
    std::os::unix::fs::symlink(home.path(), env.path("home")).unwrap();
    env.assert_tests_pass(5);
}

#[test]
fn a_test_can_run_the_program_in_target_but_never_an_old_one() {
    let test = "#[test]\nfn runs() {\n    \
        assert!(std::process::Command::new(\"target/debug/tool\").status().unwrap().success());\n}\n";
    let files =
        [CRATE, ("src/lib.rs", ""), ("src/main.rs", "fn main() {}\n"), ("tests/it.rs", test)];
    let env = project(&files);
    env.assert_tests_pass(1);
    assert_mentions(env.with_edits(runs("rm src/main.rs")).run_to_escalation(), "runs fails");
}

#[test]
fn setup_in_the_settings_is_run_for_the_commit_that_is_checked() {
    let settings =
        format!("setup = ['cp answer.py made.py']\n{}", settings_with(&["cmp answer.py made.py"]));
    let env =
        project(&[ANSWER, ("hedgerow.toml", &settings)]).with_edits(writes("answer.py", EDIT));
    env.run_to_ready();
    assert_eq!(env.pushed(), ["answer.py"]);
}

#[test]
fn an_agent_can_run_the_checks_as_they_will_be_run() {
    let env = checked_by(&["echo one", "grep -q answer answer.py"], &[]).with_models(
        |request| {
            if request.turn == 0 {
                runs("run-checks")
            } else {
                then_finishes(writes("answer.py", EDIT))
            }
        },
        passes,
    );
    env.run_to_ready();
    let feedback = env.requests_to("gardener")[1].last_text();
    assert_mentions(&feedback, "== 1. echo one\none\n== 2. grep -q answer answer.py\n");
    assert_mentions(&feedback, "check 1 passed\ncheck 2 failed");
}

#[test]
fn a_checks_fix_is_pushed_even_when_the_agent_also_left_the_tests_output() {
    let files =
        [("ruff.toml", "fix = true\nlint.select = ['F']\n"), ("run.sh", "date +%N > test.db")];
    let env = checked_by(&["ruff check", "sh run.sh"], &files)
        .with_edits(and_runs(writes("answer.py", "import os\nVALUE = 2\n"), "sh run.sh"));
    env.run_to_ready();
    assert_eq!(env.pushed(), ["answer.py"]);
    assert_eq!(env.repo.read(BRANCH, "answer.py"), "VALUE = 2");
}

#[test]
fn a_file_that_a_check_only_links_to_is_not_taken_for_its_output() {
    let env = checked_by(&["ln rates.json packaged"], &[("rates.json", "1\n")])
        .with_edits(runs("sed -i s/1/2/ rates.json"));
    env.run_to_ready();
    assert_eq!(env.pushed(), ["rates.json"]);
}

#[test]
fn a_stale_lock_file_stays_out_of_a_change_that_has_nothing_to_do_with_it() {
    let lock = "version = 4\n\n[[package]]\nname = \"tool\"\nversion = \"0.0.1\"\n";
    let env =
        project(&[CRATE, ("src/lib.rs", "#[test]\nfn it_works() {}\n"), ("Cargo.lock", lock)])
            .with_edits(and_runs(writes("README.md", "Tool\n"), "cargo test"));
    assert_mentions(env.run_to_ready(), "as written by running the checks: `Cargo.lock`");
    assert_eq!(env.pushed(), ["README.md"]);
}

#[test]
fn work_inside_another_repository_is_named() {
    let env = checked_by(&["true"], &[("nest.sh", "git init -q inner && echo a > inner/a.py")])
        .with_edits(and_runs(writes("answer.py", EDIT), "sh nest.sh"));
    assert_mentions(env.run_to_ready(), "as part of a submodule or another repository: `inner`");
}

#[test]
fn a_file_that_an_install_writes_can_stop_being_tracked() {
    let manifest =
        r#"{"scripts": {"postinstall": "echo 1 > made.txt", "test": "test -e made.txt"}}"#;
    let env = project(&[("package.json", manifest), ("made.txt", "1\n")])
        .with_edits(and_runs(writes(".gitignore", "made.txt\n"), "rm made.txt"));
    assert_mentions(env.run_to_ready(), "`npm test` passed");
    assert_eq!(env.pushed(), [".gitignore", "made.txt"]);
}
