//! The manual's workflow for GitHub Actions. Each day has a new machine, with no checkout.

use std::path::Path;

use super::*;

const MANUAL: &str = include_str!("../../../docs/operations.md");

/// What follows the last `before` in the manual, up to a comma or the line's end.
fn from_manual(before: &str) -> &'static str {
    let (_, rest) = MANUAL.rsplit_once(before).expect(before);
    rest.split([',', '\n']).next().unwrap()
}

/// Removes all that hedgerow has stored but what the workflow caches.
fn keep_the_cache(home: &Path) {
    let cached = from_manual("path: /tmp/hedgerow/").strip_suffix('*').unwrap();
    let old = home.with_extension("old");
    std::fs::rename(home, &old).unwrap();
    std::fs::create_dir(home).unwrap();
    for entry in old.read_dir().unwrap().flatten() {
        if entry.file_name().to_str().unwrap().starts_with(cached) {
            std::fs::copy(entry.path(), home.join(entry.file_name())).unwrap();
        }
    }
    std::fs::remove_dir_all(old).unwrap();
}

#[track_caller]
fn run_the_step(garden: &Garden) {
    let step = format!("hedgerow run {}", from_manual("- run: hedgerow run "));
    let programs = Path::new(PROGRAM).parent().unwrap().display();
    let mut shell = garden.command("bash");
    shell.args(["-e", "-c", &step]).current_dir(tempfile::env::temp_dir());
    shell.env("PATH", format!("{programs}:{}", garden.env["PATH"]));
    shell.envs([("CI", "true"), ("GITHUB_ACTIONS", "true"), ("GITHUB_REPOSITORY", "acme/garden")]);
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    keep_the_cache(&garden.path("home"));
}

#[test]
fn it_goes_on_from_the_cached_log_alone() {
    let reviewer =
        counting(|round, seen| if round == 0 { fails("Once more.") } else { passes(seen) });
    let garden = Garden::new(Size::Embedded).with_models(fixes, reviewer);
    let forge = GitHub::create(&garden.repo.dir);
    let garden = attach(garden.set("limits.retries", "0"), &forge);
    run_the_step(&garden);
    assert_eq!(forge.pull(1).labels, ["needs-human"]);

    forge.comment(Person::Writer, 1, "/hedgerow retry");
    run_the_step(&garden);
    assert_eq!(forge.pull(1).labels, ["review-passed"]);

    forge.merge(1, Merge::Squash, true);
    run_the_step(&garden);
    assert_eq!((garden.task("1")["state"].as_str(), forge.pulls().len()), (Some("done"), 1));
    garden.cli(&["verify"]).exits(0);
}

#[test]
fn a_dropped_cache_leads_to_no_second_pull_request() {
    let garden = Garden::new(Size::Embedded).with_models(fixes, passes);
    let forge = GitHub::create(&garden.repo.dir);
    let garden = attach(garden, &forge);
    run_the_step(&garden);
    let head = forge.pull(1).head;

    std::fs::remove_dir_all(garden.path("home")).unwrap();
    run_the_step(&garden);
    let [pull] = &forge.pulls()[..] else { panic!("{:#?}", forge.pulls()) };
    assert_eq!((pull.draft, &pull.head, garden.asked("gardener").len()), (false, &head, 1));

    forge.merge(1, Merge::Squash, true);
    run_the_step(&garden);
    assert_eq!(garden.task("fix-add")["state"], "done");
}
