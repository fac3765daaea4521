//! CI's results, logs and reruns, and the trials of access, on both forges.

use hedgerow_domain::CommitId;
use hedgerow_testkit::forge::{JobEnd, Person, TestActions, TestForge, workflow};
use hedgerow_testkit::github::{GitHub, Options, SignIn};

use super::fixture::{self, BASE, BRANCH, ForgeFixture, denial, environment};
use crate::CiState::{Failed, Passed, Running, Stopped};
use crate::{CiRun, CiState, Forge, ForgeAccess, Forges, RepoAddress, Result, WebUrls};

const BUILD: &str = "ci.yml / build (push)";
const ACCESS: [ForgeAccess; 3] =
    [ForgeAccess::PullRequests, ForgeAccess::Labels, ForgeAccess::Issues];

impl dyn Forge {
    pub(super) async fn failed_checks(&self, commit: &CommitId) -> Result<Vec<CiRun>> {
        Ok(self.ci_runs(commit).await?.into_iter().filter(|run| run.state == Failed).collect())
    }
}

macro_rules! on {
    ($($forge:ident: $fixture:expr,)*) => {$(
        mod $forge {
            use super::*;

            #[tokio::test]
            async fn jobs_are_told_apart_by_workflow_event_and_ending() {
                super::jobs_are_told_apart_by_workflow_event_and_ending($fixture).await;
            }

            #[tokio::test]
            async fn trying_access_leaves_nothing_even_when_each_request_fails_twice() {
                super::trying_access_leaves_nothing($fixture.failing()).await;
            }
        }
    )*};
}

on! {
    github: usual(),
    github_enterprise_as_an_app:
        fixture::github(Options { sign_in: SignIn::App, enterprise: true, ..Options::default() }),
    gitea: fixture::gitea(),
}

fn usual() -> ForgeFixture<GitHub> {
    fixture::github(Options::default())
}

/// Pushes a branch with the workflows `ci.yml` and `docs.yml`, which each have a job `build`.
fn push_workflows<H: TestForge>(fixture: &ForgeFixture<H>) -> CommitId {
    fixture.commit(BRANCH);
    let folder = fixture.git(&["rev-parse", "--show-toplevel"]) + "/.github/workflows";
    std::fs::create_dir_all(&folder).unwrap();
    for file in ["ci.yml", "docs.yml"] {
        std::fs::write(format!("{folder}/{file}"), workflow(file, &["build"])).unwrap();
    }
    fixture.git(&["add", "."]);
    fixture.git(&["commit", "-m", "Add workflows"]);
    fixture.git(&["push", &fixture.host.git_url(), BRANCH]);
    fixture.git(&["rev-parse", "HEAD"]).parse().unwrap()
}

/// Fails one job with this output.
async fn failed_job<H: TestActions>(fixture: &ForgeFixture<H>, output: &str) -> (CommitId, CiRun) {
    let head = push_workflows(fixture);
    fixture.host.run_job(head.as_str(), BUILD, JobEnd::Failed(output));
    let mut failed = fixture.forge.failed_checks(&head).await.unwrap();
    assert_eq!(failed.len(), 1, "{failed:?}");
    (head, failed.remove(0))
}

async fn jobs_are_told_apart_by_workflow_event_and_ending<H: TestActions>(
    fixture: ForgeFixture<H>,
) {
    let head = push_workflows(&fixture);
    fixture.host.open_pull(Person::Writer, BRANCH, "By hand", "", false);
    let token = fixture.forge.remote().await.unwrap().credentials.unwrap().password;
    let output = format!("\x1b[31mred\x1b[0m {}", secrecy::ExposeSecret::expose_secret(&token));
    for (job, end) in [
        ("ci.yml / build (pull_request)", JobEnd::Failed(&output)),
        (BUILD, JobEnd::Passed),
        ("docs.yml / build (pull_request)", JobEnd::NotYet),
        ("docs.yml / build (push)", JobEnd::Cancelled),
    ] {
        fixture.host.run_job(head.as_str(), job, end);
    }
    let runs = fixture.forge.ci_runs(&head).await.unwrap();
    let state_of = |workflow, event| -> Vec<CiState> {
        let job = CiRun::new("build", Passed).in_workflow(workflow, event);
        let same = runs.iter().filter(|run| run.covers(&job) && run.event == job.event);
        same.map(|run| run.state).collect()
    };
    assert_eq!(runs.len(), 4, "{runs:#?}");
    assert_eq!(state_of("ci.yml", "pull_request"), [Failed]);
    assert_eq!(state_of("ci.yml", "push"), [Passed]);
    assert_eq!(state_of("docs.yml", "pull_request"), [Running]);
    assert_eq!(state_of("docs.yml", "push"), [Stopped]);

    assert_eq!(runs[0].full_name(), "ci.yml / build (pull_request)");
    assert!(runs[0].updated_at.is_some());
    let log = fixture.forge.job_log(&runs[0]).await.unwrap().unwrap();
    assert!(log.starts_with("Setting up the job\n") && log.contains("\nred [redacted]\n"), "{log}");
}

async fn trying_access_leaves_nothing<H: TestForge>(fixture: ForgeFixture<H>) {
    for access in ACCESS {
        fixture.forge.probe_access(access).await.unwrap();
    }
    fixture.forge.require_write_access().await.unwrap();
    assert_eq!(fixture.writes().len(), 3 * ACCESS.len());
    assert!(fixture.host.pulls().is_empty() && fixture.host.issues().is_empty());
}

#[tokio::test]
async fn github_names_each_permission_that_a_trial_lacks() {
    let fixture = usual();
    fixture.host.withhold("issues=write");
    fixture.host.withhold("pull_requests=write");
    for (access, name) in ACCESS.into_iter().zip(["Pull requests", "Pull requests", "Issues"]) {
        let message = denial(fixture.forge.probe_access(access).await);
        assert!(message.contains(&format!("`{name}: write`")), "{message}");
    }
}

#[tokio::test]
async fn the_end_of_a_huge_log_is_read_and_its_host_never_gets_the_token() {
    let fixture = usual();
    let output = format!("{}the cause", format!("{}\n", ".".repeat(100_000)).repeat(90));
    let (_, run) = failed_job(&fixture, &output).await;
    assert!(run.text.starts_with("The step \"Run make\" failed."), "{}", run.text);
    let log = fixture.forge.job_log(&run).await.unwrap().unwrap();
    assert!(log.contains("\nthe cause\n") && log.len() <= 8 << 20);
    assert_eq!(log.lines().next().unwrap().len(), 100_000, "it begins with a whole line");
    assert_eq!(fixture.host.log_authorizations(), ["", ""]);
}

#[tokio::test]
async fn a_failure_is_rerun_once_however_often_the_request_is_repeated_or_fails() {
    for fixture in [usual(), usual().failing()] {
        let (head, run) = failed_job(&fixture, "red").await;
        assert!(fixture.forge.rerun(&run).await.unwrap());
        assert!(fixture.other_worker().rerun(&run).await.unwrap());
        assert_eq!(fixture.forge.ci_runs(&head).await.unwrap()[0].state, Running);
        assert_eq!(fixture.forge.failed_checks(&head).await.unwrap(), []);

        fixture.host.run_job(head.as_str(), BUILD, JobEnd::Failed("red again"));
        assert!(!fixture.forge.rerun(&run).await.unwrap());
        assert_eq!(fixture.host.reruns(), 1);
    }
}

#[tokio::test]
async fn a_fine_grained_token_reads_ci_through_actions() {
    let fixture = usual();
    fixture.host.use_fine_grained_token();
    let (head, run) = failed_job(&fixture, "the cause").await;
    assert!(fixture.forge.job_log(&run).await.unwrap().unwrap().contains("the cause"));
    fixture.host.withhold("actions=write");
    assert!(!fixture.forge.rerun(&run).await.unwrap());
    fixture.host.withhold("actions=read");
    assert!(denial(fixture.forge.ci_runs(&head).await).contains("`Actions: read`"));
}

#[tokio::test]
async fn without_the_actions_permission_a_failure_is_still_seen() {
    let fixture = usual();
    fixture.host.withhold("actions=read");
    let (_, run) = failed_job(&fixture, "the cause").await;
    assert_eq!(run.full_name(), "build");
    assert!(denial(fixture.forge.job_log(&run).await).contains("`Actions: read`"));
    assert!(!fixture.forge.rerun(&run).await.unwrap());
}

#[tokio::test]
async fn only_a_rule_that_a_plain_commit_could_break_protects_a_branch_on_github() {
    let fixture = usual();
    fixture.host.add_rules(&["deletion", "non_fast_forward"]);
    assert!(!fixture.forge.is_protected(BASE).await.unwrap());
    fixture.host.add_rules(&["required_signatures"]);
    assert!(fixture.forge.is_protected(BASE).await.unwrap());
}

#[tokio::test]
async fn a_rule_that_lets_hedgerow_push_does_not_protect_a_branch_on_gitea() {
    let fixture = fixture::gitea();
    let rules = fixture.host.address().replace("gitea:", "/repos/") + "/branch_protections";
    let rule = serde_json::json!({"rule_name": "release/*", "enable_push": true});
    fixture.host.administer("POST", &rules, rule);
    assert!(!fixture.forge.is_protected(BASE).await.unwrap());
    fixture.host.revoke_write_access();
    assert!(fixture.forge.is_protected(BASE).await.unwrap());
    assert!(denial(fixture.forge.require_write_access().await).contains("give it write access"));
    assert!(denial(fixture.forge.probe_access(ForgeAccess::Labels).await).contains("write access"));
}

#[tokio::test]
async fn a_private_log_on_gitea_is_read_by_the_owner_or_else_explained() {
    let fixture = fixture::gitea().failing();
    fixture.host.make_private();
    let (_, run) = failed_job(&fixture, "the cause").await;
    assert!(denial(fixture.forge.job_log(&run).await).contains("needs to own it"));

    let environment = environment(fixture.host.owners_env());
    let address = RepoAddress::parse(&fixture.host.address(), &WebUrls::of(&environment)).unwrap();
    let owner = Forges::new(&environment).open(&address, fixture.throttle.clone()).unwrap();
    assert!(owner.job_log(&run).await.unwrap().unwrap().contains("\nthe cause\n"));
    // This version has no route for a rerun.
    assert!(!owner.rerun(&run).await.unwrap() && !fixture.forge.rerun(&run).await.unwrap());
}
