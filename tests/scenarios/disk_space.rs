//! Downloads are shared, caches have a limit, and a removed repository's are deleted.

use std::fs::File;
use std::path::{Path, PathBuf};

use hedgerow_testkit::registry::{TestRegistry, TestRelease};

use crate::harness::*;

fn children(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

#[test]
fn a_repositorys_slots_share_downloads_and_prune_frees_what_no_job_uses() {
    let releases = [TestRelease::cargo("left", "1.0.0"), TestRelease::npm("left", "1.0.0")];
    let registry = TestRegistry::with(releases);
    let mut env = project(&[
        ("Cargo.toml", "[package]\nname = 'tool'\nedition = '2021'\n[dependencies]\nleft = '1'\n"),
        ("src/lib.rs", "#[test]\nfn it_works() {\n    assert_eq!(left::VERSION, \"1.0.0\");\n}\n"),
        ("package.json", r#"{"dependencies": {"left": "1"}, "scripts": {"test": "node --test"}}"#),
        ("left.test.js", "require('node:test')('loads', () => { require('left') })\n"),
    ]);
    env.vars.extend(registry.variables());
    let downloads_for = |repo: &str| {
        let findings = env.cli(&["doctor", repo, "--json"]).json();
        let checks = findings.as_array().unwrap().iter().find(|it| it["check"] == "checks");
        assert_eq!(checks.unwrap()["tests"]["passed"], 2, "{findings:#}");
        registry.requests().iter().filter(|request| request.contains("1.0.0")).count()
    };
    assert_eq!(downloads_for("."), 2);
    let cache = children(&env.path("home/repos")).remove(0);
    let slots = ["benches/0", "benches/1"].map(|slot| cache.join(slot));
    // As a job in another process would.
    let in_use = File::open(slots[0].with_extension("lock")).unwrap();
    in_use.lock().unwrap();
    assert_eq!((downloads_for("."), slots[1].exists()), (0, true));
    env.repo.git(&["clone", ".", "../other"]);
    assert_eq!(downloads_for("../other"), 2, "repositories share nothing");

    assert_eq!(env.json(&["prune"])["caches"]["freed_bytes"], 0);
    let env = env.set("fleet.max_cache", "'1 KiB'");
    assert_mentions(env.cli(&["prune", "--dry-run"]).exits(0).stdout, "Would free");
    assert!(slots[1].exists());
    assert_mentions(env.cli(&["prune"]).exits(0).stdout, "What remains is in use");
    assert_eq!(slots.map(|slot| slot.exists()), [true, false]);

    drop(in_use);
    let env = env.set("fleet.max_cache", "'1 GiB'");
    env.cli(&["repo", "add", "."]).exits(0);
    env.cli(&["repo", "remove", "."]).exits(0);
    let pruned = &env.json(&["prune"])["caches"];
    assert!(pruned["removed_repos"] == 1 && pruned["freed_bytes"].as_u64() > Some(1 << 20));
    assert_eq!((cache.exists(), children(&env.path("home/repos")).len()), (false, 1));
}

#[test]
fn workers_evict_while_they_run_and_each_gives_back_a_removed_repositorys_folder() {
    let env = TestEnv::new(Deployment::Fleet).with_models(fixes, passes);
    let env = env.set("fleet.max_cache", "'1 KiB'").start();
    env.wait_for("fix-add", "ready");
    let caches = || {
        let homes = children(&env.path("")).into_iter().filter(|it| *it != env.path("home"));
        Vec::from_iter(homes.flat_map(|home| children(&home.join("repos"))))
    };
    let count = |path: &str| caches().iter().filter(|cache| cache.join(path).exists()).count();
    until("the slots are evicted", || count("benches/0") == 0);
    assert!(count("benches/0.lock") > 0 && count("git") == 3, "{:?}", caches());
    env.cli(&["repo", "remove", &env.address]).exits(0);
    until("no worker has a cache", || caches().is_empty());
}
