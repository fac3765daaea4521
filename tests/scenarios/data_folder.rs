//! Who can read the data folder, and what stays in it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use crate::harness::*;

fn mode(env: &TestEnv, name: &str) -> u32 {
    env.path(name).metadata().unwrap().permissions().mode() & 0o7777
}

fn set_mode(env: &TestEnv, name: &str, mode: u32) {
    fs::set_permissions(env.path(name), Permissions::from_mode(mode)).unwrap();
}

/// Runs a shell line in which `$0` is hedgerow, in the scenario's folder.
fn under_umask(env: &TestEnv, umask: &str, line: &str) {
    let mut shell = env.command("sh");
    let shell = shell.current_dir(env.path("")).arg("-c");
    let result = shell.args([&format!("umask {umask}; {line}"), PROGRAM]).output().unwrap();
    assert!(result.status.success(), "{result:?}");
}

#[test]
fn a_new_data_folder_and_an_export_are_private_under_any_umask() {
    for (umask, usual) in [("022", 0o644), ("000", 0o666)] {
        let env = TestEnv::embedded();
        let line = r#""$0" repo add project && "$0" export >export && "$0" status >control"#;
        under_umask(&env, umask, line);
        let modes = ["home", "home/hedgerow.db", "export", "control"].map(|it| mode(&env, it));
        assert_eq!(modes, [0o700, 0o600, 0o600, usual]);
        assert_mentions(fs::read_to_string(env.path("export")).unwrap(), "hedgerow_export");
    }
}

#[test]
fn a_readable_data_folder_is_made_private_but_a_sticky_one_keeps_its_mode() {
    let env = TestEnv::embedded();
    env.cli(&["repo", "add", "."]).exits(0);
    for (before, after) in [(0o755, 0o700), (0o1777, 0o1777)] {
        let names = ["home", "home/repos", "home/hedgerow.db"];
        names.iter().zip([before, 0o755, 0o644]).for_each(|(it, mode)| set_mode(&env, it, mode));
        assert_eq!(env.json(&["repo", "list"])[0]["repo"], env.address);
        assert_eq!(names.map(|name| mode(&env, name)), [after, 0o700, 0o600]);
    }
}

#[test]
fn an_interrupted_rerun_leaves_nothing_and_a_killed_one_is_cleaned_up_by_the_next() {
    let gardener =
        counting(|call, request| if call == 0 { runs("sh write.sh") } else { fixes(request) });
    let mut env = TestEnv::embedded().set("sandbox.env", "['WRITE']").with_models(gardener, passes);
    let script = "[ -z \"$WRITE\" ] && exit\nmkdir -p closed/in && chmod a-w closed\n\
                  n=0; while :; do n=$((n+1)); : >\"$WRITE.$((n % 500))\"; done\n";
    env.repo.commit(&[("write.sh", script)]);
    env.run().exits(0);

    // Distinguishes this scenario's workspaces from those of other tests.
    let mark = uuid::Uuid::new_v4().to_string();
    env.vars.insert("WRITE".into(), mark.clone());
    let within = |folder: &std::path::Path, prefix: &str| -> Vec<_> {
        let entries = folder.read_dir().unwrap().flatten();
        let named = entries.filter(|it| it.file_name().to_string_lossy().starts_with(prefix));
        named.map(|entry| entry.path()).collect()
    };
    let workspaces = || {
        let mut all =
            [within("/var/tmp".as_ref(), "hedgerow."), within(&env.path("home"), "hedgerow.")]
                .concat();
        all.retain(|folder| folder.join(format!("tree/{mark}.1")).exists());
        all
    };
    let scratch = || within(&env.path("home"), "rerun-");

    // The control: after SIGKILL, the folder stays.
    let killed = env.spawn(&["replay", "fix-add", "--rerun"]);
    until("the rerun begins", || !scratch().is_empty());
    drop(killed);
    assert_eq!(scratch().len(), 1);

    let rerun = env.spawn(&["replay", "fix-add", "--rerun"]);
    let in_use = eventually(|| workspaces().pop().ok_or_else(|| rerun.stderr()));
    rerun.signal(Signal::INT);
    assert_eq!(rerun.finish().exits(130).stderr, "");
    assert!(scratch().is_empty() && !in_use.exists(), "{:?} {in_use:?}", scratch());
}
