//! What `doctor` finds out about a forge.

use hedgerow_testkit::forge::{JobEnd, TestActions, git, workflow};
use hedgerow_testkit::gitea::Gitea;
use hedgerow_testkit::github::GitHub;

use crate::harness::*;
use crate::hosted::on_forge;

/// Each finding's status and detail, by its name.
fn diagnose(env: &TestEnv, exit_code: i32) -> Value {
    let found = env.cli(&["doctor", &env.address, "--json"]).exits(exit_code).json();
    let named = |it: &Value| (it["check"].as_str().unwrap().to_owned(), it.clone());
    Value::Object(found.as_array().unwrap().iter().map(named).collect())
}

fn healthy<F: TestActions>() -> (TestEnv, F) {
    let env = TestEnv::succeeding();
    let ci = workflow("ci.yml", &["build"]);
    env.repo.commit(&[("add.sh", FIXED), (".github/workflows/ci.yml", &ci)]);
    let (env, forge) = on_forge::<F>(env);
    forge.run_job(&env.repo.git(&["rev-parse", "HEAD"]), "ci.yml / build (push)", JobEnd::Passed);
    let refs = || git(&env.repo.dir, &["ls-remote", &forge.git_url()]);
    let (before, found) = (refs(), diagnose(&env, 0));
    for check in ["push", "pulls", "labels", "issues", "ci"] {
        assert_eq!(found[check]["status"], "ok", "{found:#}");
    }
    assert_mentions(&found["ci"]["detail"], "and the log of ci.yml / build (push)");
    assert!(found["sign-off"].is_null());
    assert!(forge.pulls().is_empty() && forge.issues().is_empty() && refs() == before);
    (env, forge)
}

fn nothing_is_paid_for_that_cannot_be_pushed(env: &TestEnv) {
    let calls = env.model_calls();
    env.run().exits(3);
    assert_eq!((&env.task("fix-add")["state"], env.model_calls()), (&json!("waiting"), calls));
}

#[test]
fn each_missing_permission_is_found_before_any_work() {
    let (env, forge) = healthy::<GitHub>();
    for permission in ["contents=write", "pull_requests=write", "issues=write", "actions=read"] {
        forge.withhold(permission);
    }
    let found = diagnose(&env, 1);
    for (check, status, detail) in [
        ("push", "failed", "denied the push"),
        ("pulls", "failed", "`Pull requests: write`"),
        ("labels", "failed", "`Pull requests: write`"),
        ("issues", "warning", "`Issues: write`"),
        ("ci", "warning", "`Actions: read`"),
    ] {
        assert_eq!(found[check]["status"], status, "{found:#}");
        assert_mentions(&found[check]["detail"], detail);
    }
    nothing_is_paid_for_that_cannot_be_pushed(&env);
}

mod again_on_gitea {
    use super::*;

    #[test]
    fn an_account_that_can_only_read_is_found_before_any_work() {
        let (env, forge) = healthy::<Gitea>();
        forge.revoke_write_access();
        assert_mentions(&diagnose(&env, 1)["push"]["detail"], "give it write access");
        nothing_is_paid_for_that_cannot_be_pushed(&env);
    }
}

#[test]
fn sign_off_is_suggested_where_it_is_asked_for_until_it_is_set() {
    let env = TestEnv::embedded();
    let guide = "We use the Developer Certificate of Origin: add Signed-off-by to each commit.\n";
    env.repo.commit(&[("add.sh", FIXED), ("CONTRIBUTING.md", guide)]);
    assert_mentions(&diagnose(&env, 0)["sign-off"]["detail"], "`pull_request.sign_off = true`");
    assert!(diagnose(&env.set("pull_request.sign_off", "true"), 0)["sign-off"].is_null());
}
