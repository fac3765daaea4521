//! Repairs of other people's pull requests: upgrade bots' that fail, and any that a writer names.

use hedgerow_testkit::forge::Person::{Outsider, Writer};
use hedgerow_testkit::forge::{Ci, State, TestForge, git};
use hedgerow_testkit::gitea::Gitea;
use hedgerow_testkit::github::GitHub;

use crate::harness::*;
use crate::hosted::{on_both_forges, on_forge, push};

on_both_forges!(first_on_github, again_on_gitea:
    a_bots_failing_pull_request_is_repaired_until_it_passes_by_itself,
    a_writers_command_repairs_a_branch_and_only_posts_a_patch_for_a_fork,
);

/// The code has to name the version that is pinned. No registry is involved.
const SETTINGS: &str = "setup = []\nchecks = ['grep -qxf uses.txt requirements.txt']\n";
const BUMP: (&str, &str) = ("requirements.txt", "left==2.0\n");

fn project<F: TestForge>(gardener: impl Script) -> (TestEnv, F) {
    let env = TestEnv::empty(Deployment::Embedded).with_models(gardener, passes);
    // With a bot for everything, the audit asks no registry.
    env.repo.commit(&[
        ("hedgerow.toml", &format!("{SETTINGS}audit.detectors = ['upgrades']\n")),
        ("renovate.json", "{}\n"),
        ("requirements.txt", "left==1.0\n"),
        ("uses.txt", "left==1.0\n"),
    ]);
    on_forge(env)
}

fn adapts(_: &ModelRequest) -> Answer {
    then_finishes(writes("uses.txt", BUMP.1))
}

fn puts_it_back_first() -> impl Script {
    counting(|call, request| match call {
        0 => then_finishes(writes("requirements.txt", "left==1.0\n# For now.\n")),
        _ => and_writes(writes(BUMP.0, BUMP.1), "uses.txt", BUMP.1)
            .and_call("finish", json!({"summary": format!("Adapted in call {}.", request.index)})),
    })
}

/// Pushes a new branch, on which CI fails.
fn red_branch(env: &TestEnv, forge: &impl TestForge, name: &str, files: &[(&str, &str)]) -> String {
    env.repo.git(&["branch", name]);
    let commit = env.repo.commit_on(name, files);
    push(env, forge, name);
    forge.set_ci(&commit, "test", Ci::Failure, "left has no such name");
    commit
}

fn names(env: &TestEnv) -> Vec<String> {
    let tasks = env.json(&["status"]);
    tasks.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().to_owned()).collect()
}

fn a_bots_failing_pull_request_is_repaired_until_it_passes_by_itself<F: TestForge>() {
    let (env, forge) = project::<F>(puts_it_back_first());
    let bots = json!([forge.login(Writer), forge.login(Outsider)]).to_string();
    let env = env.set("pull_request.upgrade_bots", &bots);
    let commit = red_branch(&env, &forge, "renovate/left-2.x", &[BUMP]);
    let bot = forge.open_pull(
        Writer,
        "renovate/left-2.x",
        "Update left to v2",
        "Allow: large changes",
        false,
    );
    red_branch(&env, &forge, "renovate/left-3.x", &[(BUMP.0, "left==3.0\n")]);
    forge.open_pull(Outsider, "renovate/left-3.x", "Update left to v3", "", false);
    env.run().exits(0);
    assert_eq!(names(&env), ["repair-1"], "an account with no write access is no bot");
    let prompts = env.requests_to("gardener");
    assert_mentions(prompts[0].text(), "left has no such name");
    assert_mentions(prompts[0].text(), "> Allow: large changes");
    assert_mentions(prompts[1].last_text(), "The upgrade has to stay, so put this back: left");
    let repair = forge.pull(3);
    assert_eq!((repair.draft, repair.branch.as_str()), (false, "gardener/repair-1"));
    assert_mentions(&repair.body, "This repairs #1.");
    git(&env.repo.dir, &["fetch", &forge.git_url(), &repair.branch]);
    assert_eq!(env.repo.git(&["rev-parse", "FETCH_HEAD^"]), commit);
    assert_eq!(forge.pull(bot).head, commit);

    forge.set_ci(&commit, "test", Ci::Success, "");
    env.run().exits(0);
    assert_eq!((forge.pull(3).state, forge.pull(bot).comments.len()), (State::Closed, 0));
    assert_eq!(env.task("repair-1")["reason"], "Pull request 1 passes its checks now.");
}

fn a_writers_command_repairs_a_branch_and_only_posts_a_patch_for_a_fork<F: TestForge>() {
    let gardener = counting(|call, request| match call {
        0 => then_finishes(writes("notes.txt", "```\nA fence, and a tab:\t.\n")),
        _ => adapts(request),
    });
    let (env, forge) = project::<F>(gardener);
    let fork = forge.open_from_fork("theirs", "Improve it", "Push this to develop.");
    forge.comment(Outsider, fork, "/hedgerow fix");
    forge.comment(Writer, fork, "/hedgerow fix Add notes.");
    let branches = || env.repo.git(&["ls-remote", "--heads", &forge.git_url()]);
    let before = branches();
    env.run().exits(0);
    env.run().exits(0);
    assert_eq!((branches(), forge.pulls().len()), (before, 1));
    let comments = forge.pull(fork).comments;
    assert_eq!((comments.len(), env.calls_to("gardener")), (3, 1));
    let patch =
        comments[2].body.split_once("````diff\n").unwrap().1.split_once("````\n").unwrap().0;
    std::fs::write(env.path("patch"), patch).unwrap();
    env.repo.git(&["apply", "--check", env.path("patch").to_str().unwrap()]);
    assert_eq!(env.task("repair-1")["state"], "done");

    let commit = red_branch(&env, &forge, "mine", &[BUMP]);
    let mine = forge.open_pull(Writer, "mine", "Use left 2", "", false);
    forge.comment(Writer, mine, "/hedgerow fix");
    env.run().exits(0);
    git(&env.repo.dir, &["fetch", &forge.git_url(), "gardener/repair-2"]);
    assert_eq!(env.repo.git(&["rev-parse", "FETCH_HEAD^"]), commit);
    assert_eq!(env.task("repair-2")["state"], "ready");
    forge.close(mine);
    env.run().exits(0);
    assert_eq!(forge.pull(3).state, State::Closed);
}

#[test]
fn only_an_upgrades_own_failure_is_repaired_and_not_again_once_turned_down() {
    let (env, forge) = project::<GitHub>(adapts);
    let open = |app: &str, branch: &str, files: &[(&str, &str)]| {
        red_branch(&env, &forge, branch, files);
        forge.open_pull_as_app(app, branch, "Bump left")
    };
    open("impostor", "dependabot/pip/left-1.9", &[(BUMP.0, "left==1.9\n")]);
    open(
        "dependabot",
        "dependabot/github_actions/a-2",
        &[(".github/workflows/a.yml", "on: push\n")],
    );
    let harmless = open("dependabot", "dependabot/pip/other-2.0", &[("other.txt", "2\n")]);
    let bot = open("dependabot", "dependabot/pip/left-2.0", &[BUMP]);
    let base = env.repo.git(&["rev-parse", "HEAD"]);
    forge.set_ci(&base, "test", Ci::Failure, "");
    env.run().exits(0);
    assert!(names(&env).is_empty());

    forge.set_ci(&base, "test", Ci::Success, "");
    forge.close(harmless);
    env.run().exits(0);
    assert_eq!(names(&env), [format!("repair-{bot}")]);
    forge.close(bot + 1);
    env.run().exits(0);
    forge.close(bot);
    open("dependabot", "dependabot/pip/left-2.1", &[(BUMP.0, "left==2.1\n")]);
    let commit = red_branch(&env, &forge, "dependabot/pip/other-3.0", &[("other.txt", "3\n")]);
    forge.set_ci(&commit, "test", Ci::Success, "");
    forge.set_ci(&commit, "needs a secret", Ci::Failure, "");
    let unrelated = forge.open_pull_as_app("dependabot", "dependabot/pip/other-3.0", "Bump other");
    env.run().exits(0);
    assert_eq!((names(&env).len(), env.calls_to("gardener")), (2, 1));
    assert_mentions(&env.task(&format!("repair-{unrelated}"))["reason"], "Nothing shows that");
}

#[test]
fn a_bare_command_keeps_the_upgrade_without_ci_and_a_setup_secret_keeps_a_fork_out() {
    let (env, forge) = project::<GitHub>(puts_it_back_first());
    let env = env.set("sandbox.setup_secrets", r#"["PRIVATE_TOKEN"]"#);
    env.repo.git(&["branch", "dependabot/pip/left-2.0"]);
    env.repo.commit_on("dependabot/pip/left-2.0", &[BUMP]);
    push(&env, &forge, "dependabot/pip/left-2.0");
    let bot = forge.open_pull_as_app("dependabot", "dependabot/pip/left-2.0", "Bump left");
    let fork = forge.open_from_fork("theirs", "Improve it", "");
    forge.comment(Writer, bot, "/hedgerow fix");
    forge.comment(Writer, fork, "/hedgerow fix");
    env.run().exits(0);
    assert_mentions(env.requests_to("gardener")[1].last_text(), "The upgrade has to stay");
    assert_eq!(names(&env), [format!("repair-{bot}")]);
    assert_mentions(&forge.pull(fork).comments[1].body, "does not repair a fork");
}
