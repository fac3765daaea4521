//! What a task costs follows its change, and not the size of the repository.

use crate::harness::*;

const FILES: usize = 300;
const NEXT_TASK: &str = "tasks/gardener-backlog/next.md";

#[test]
fn a_later_task_starts_few_programs_and_none_that_reads_every_file() {
    let names =
        Vec::from_iter((0..FILES).map(|number| format!("src/{}/{number}.txt", number / 20)));
    let files = Vec::from_iter(names.iter().map(|name| (name.as_str(), "text\n")));
    let settings = settings_with(&["true"]);
    let mut env = project(&[&[("hedgerow.toml", settings.as_str())], &files[..]].concat())
        .with_edits(writes("new.py", "VALUE = 1\n"));
    let (log, path) = (env.path("programs"), env.vars["PATH"].clone());
    let logging_git = format!(
        "#!/bin/sh\n(for word; do case $word in -* | *=*) ;; *) echo $word; break ;; esac; done) \
         >>'{}'\nPATH='{path}' exec git \"$@\"\n",
        log.display()
    );
    write_script(&env.path("bin/git"), &logging_git);
    env.run_to_ready();

    env.repo.commit(&[(NEXT_TASK, "# Improve it again\n")]);
    env.vars.insert("PATH".into(), format!("{}:{path}", env.path("bin").display()));
    env.run();
    assert_eq!(env.task("next")["state"], "ready");
    let programs = std::fs::read_to_string(log).unwrap();
    let reads_every_file = |name: &str| ["read-tree", "write-tree", "ls-tree"].contains(&name);
    assert!(!programs.lines().any(reads_every_file), "{programs}");
    assert!(programs.lines().count() <= 25, "{programs}");
}
