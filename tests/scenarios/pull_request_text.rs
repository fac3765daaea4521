//! Pull requests and commits follow the repository's conventions, and keep what people wrote.

use hedgerow_testkit::forge::{Merge, Person, TestForge, TestPeople};
use hedgerow_testkit::gitea::Gitea;
use hedgerow_testkit::github::GitHub;

use crate::audits::{TIDY_TASK, untidy};
use crate::harness::*;
use crate::hosted::{on_forge, push};

const TEMPLATE: &str = "## Description\n<!-- Say what it does. -->\nFixes #(number)\n\n\
                        ## How was it tested?\n\n## Checklist\n- [ ] I signed the CLA\n";

macro_rules! on_a_forge {
    ($module:ident, $forge:ident) => {
        mod $module {
            #[test]
            fn a_pull_request_follows_the_repository_and_keeps_peoples_edits() {
                super::follows_the_repository_and_keeps_peoples_edits::<super::$forge>();
            }

            #[test]
            fn with_no_code_owner_whoever_committed_the_task_is_asked_once() {
                super::whoever_committed_the_task_is_asked::<super::$forge>();
            }
        }
    };
}

on_a_forge!(first_on_github, GitHub);
on_a_forge!(again_on_gitea, Gitea);

/// A history of Conventional Commits, each with an entry in the changelog.
fn with_habits(env: TestEnv) -> TestEnv {
    for number in 1..=5 {
        env.repo.write("CHANGELOG.md", format!("- Part {number}\n"));
        env.repo.write("parts.txt", format!("{number}\n"));
        env.repo.git(&["add", "--all"]);
        env.repo.git(&["commit", "--message", &format!("feat: add part {number} (#{number})")]);
    }
    env
}

fn last_commit(env: &TestEnv, branch: &str, format: &str) -> String {
    env.repo.git(&["log", "-1", &format!("--format={format}"), branch])
}

fn follows_the_repository_and_keeps_peoples_edits<F: TestForge>() {
    let gardener = counting(|call, _| {
        let words = json!({
            "summary": format!("Summary {call}."),
            "title": format!("Return the sum, take {call}"),
            "commit": format!("fix(add): do part {call}\n\nIt subtracted."),
        });
        writes("add.sh", &format!("{FIXED}# {call}\n")).and_call("finish", words)
    });
    let env = with_habits(TestEnv::embedded().with_models(gardener, fails_once("Not yet.")));
    let (env, forge) = on_forge::<F>(env);
    let issue = forge.open_issue(Person::Outsider, "add subtracts", "It does.", &[]);
    let (writer, number) = (forge.login(Person::Writer), issue + 1);
    env.repo.write(TASK, format!("# Fix add\n\nFixes #{issue}\n"));
    env.repo.write("CODEOWNERS", format!("add.sh @{writer}\ncheck.sh @nobody\n"));
    env.repo.write(".github/PULL_REQUEST_TEMPLATE.md", TEMPLATE);
    env.repo.git(&["add", "--all"]);
    env.repo.git(&[
        "commit",
        "--message",
        "chore: add a task",
        "--author",
        "Ann <ann@example.invalid>",
    ]);
    push(&env, &forge, Repo::TRUNK);
    env.run().exits(0);

    let prompt = &env.requests_to("gardener")[0].system;
    assert_mentions(prompt, "\n- feat: add part 5\n");
    assert_mentions(prompt, "add an entry to `CHANGELOG.md`");
    let pull = forge.pull(number);
    assert_eq!(pull.title, "chore: return the sum, take 1");
    assert!(pull.body.starts_with("**Evidence: ") && !pull.body.contains("Summary 0"), "{pull:#?}");
    assert_mentions(&pull.body, "## Description\n\nWritten by a model:\n\n> Summary 1.\n");
    assert_mentions(&pull.body, "## How was it tested?\n\n`sh check.sh` passed on ");
    assert_mentions(&pull.body, "- [ ] I signed the CLA");
    assert_mentions(&pull.body, &format!("\nCloses #{issue}\n"));
    assert_eq!(forge.review_requests(number), [writer]);

    env.repo.git(&["fetch", &forge.git_url(), &format!("{BRANCH}:{BRANCH}")]);
    let message = format!("fix(add): do part 1\n\nIt subtracted.\n\nTask: {TASK}");
    assert_eq!(last_commit(&env, BRANCH, "%B"), message);
    for address in ["%ae", "%ce"].map(|field| last_commit(&env, BRANCH, field).to_lowercase()) {
        assert_mentions(address, &format!("{}@", forge.login(Person::Hedgerow).to_lowercase()));
    }

    forge.edit_title(number, "Make add add");
    forge.add_to_body(number, "Closes #99");
    forge.comment(Person::Writer, number, "/hedgerow revise Once more.");
    env.run().exits(0);
    let pull = forge.pull(number);
    assert_eq!((pull.title.as_str(), pull.draft), ("Make add add", false));
    assert_mentions(&pull.body, "> Summary 2.");
    assert_mentions(&pull.body, "Closes #99");
    let lasts = pull.comments.iter().map(|it| it.body.trim_end().lines().last().unwrap());
    assert_eq!(
        Vec::from_iter(lasts),
        ["[REVIEW_FAILED]", "[REVIEW_PASSED]", "/hedgerow revise Once more.", "[REVIEW_PASSED]"]
    );

    forge.merge(number, Merge::Squash, true);
    until("the issue is closed", || !forge.issue(issue).is_open);
    env.run().exits(0);
    env.repo.git(&["pull", &forge.git_url(), Repo::TRUNK]);
    assert_eq!(last_commit(&env, "HEAD", "%s"), "chore: file task fix-add under done");
}

fn whoever_committed_the_task_is_asked<F: TestForge>() {
    let (env, forge) = on_forge::<F>(TestEnv::succeeding());
    env.repo.write(TASK, "# Fix add\n\nIt subtracts.\n");
    let author = format!("Writer <{}>", forge.email(Person::Writer));
    env.repo.git(&["commit", "--all", "--message", "Add a task", "--author", &author]);
    push(&env, &forge, Repo::TRUNK);
    env.run().exits(0);
    assert_eq!(forge.review_requests(1), [forge.login(Person::Writer)]);

    forge.decline_review(1);
    forge.comment(Person::Writer, 1, "/hedgerow revise Once more.");
    env.run().exits(0);
    assert_eq!((env.calls_to("gardener"), forge.review_requests(1).len()), (2, 1));
}

#[test]
fn explicit_settings_win_and_a_written_trailer_is_a_trailer() {
    let env = with_habits(TestEnv::succeeding())
        .set("pull_request.title", "'[bot] {title}'")
        .set(
            "pull_request.commit_message",
            r#""garden: {title}\n\nSigned-off-by: Op <op@a.invalid>""#,
        )
        .set("pull_request.request_reviews", "false")
        .set("git.name", "'Op'")
        .set("git.email", "'op@a.invalid'");
    let (env, forge) = on_forge::<GitHub>(env);
    env.run().exits(0);
    assert_eq!(forge.pull(1).title, "[bot] Fix add");
    assert!(forge.review_requests(1).is_empty());
    assert!(!env.requests_to("gardener")[0].system.contains("Conventional"));
    env.repo.git(&["fetch", &forge.git_url(), &format!("{BRANCH}:{BRANCH}")]);
    assert_eq!(
        last_commit(&env, BRANCH, "%an <%ae>%n%s%n%(trailers)"),
        format!(
            "Op <op@a.invalid>\ngarden: Fix add\nTask: {TASK}\nSigned-off-by: Op <op@a.invalid>"
        )
    );
}

#[test]
fn on_plain_git_a_linters_commit_is_the_users_and_is_signed_off_when_asked() {
    let env = with_habits(untidy(Deployment::Embedded)).set("pull_request.sign_off", "true");
    env.repo.git(&["config", "user.name", "Ann Éire"]);
    env.repo.git(&["config", "user.email", "ann@example.invalid"]);
    env.run().exits(0);
    let ann = "Ann Éire <ann@example.invalid>";
    assert_eq!(
        last_commit(&env, &format!("gardener/{TIDY_TASK}"), "%cn <%ce>%n%s%n%(trailers)"),
        format!("{ann}\nchore: fix ruff's F401 in app.py\nTask: {TIDY_TASK}\nSigned-off-by: {ann}")
    );
}
