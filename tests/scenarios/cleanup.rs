//! Archiving a merged task.

use crate::audits::{TIDY_TASK, untidy};
use crate::harness::*;

#[test]
fn emptying_the_backlog_does_not_make_an_open_proposal_conflict() {
    let env = untidy(Deployment::Embedded)
        .with_models(fixes, passes)
        .set("audit.approval", "'pull-request'");
    env.repo.commit(&[(TASK, "# Fix add\n")]);
    env.run().exits(0);
    env.repo.git(&["merge", BRANCH]);
    env.run().exits(0);
    assert_eq!(env.task("fix-add")["state"], "done");

    let proposal = env.repo.proposal_branch();
    env.repo.git(&["merge", "--no-edit", &proposal]);
    let files = env.repo.files("HEAD");
    assert!(files.contains(&format!("tasks/gardener-backlog/{TIDY_TASK}.md")), "{files:?}");
}
