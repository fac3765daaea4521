//! Filing a merged task under done.

use crate::audits::{TIDY_TASK, untidy};
use crate::harness::*;

#[test]
fn emptying_the_backlog_does_not_make_an_open_proposal_conflict() {
    let garden = untidy(Deployment::Embedded)
        .with_models(fixes, passes)
        .set("audit.approval", "'pull-request'");
    garden.repo.commit(&[(TASK, "# Fix add\n")]);
    garden.run().exits(0);
    garden.repo.git(&["merge", BRANCH]);
    garden.run().exits(0);
    assert_eq!(garden.task("fix-add")["state"], "done");

    let proposal = garden.repo.git(&["branch", "--list", "--format=%(refname:short)", "auditor/*"]);
    garden.repo.git(&["merge", "--no-edit", &proposal]);
    let files = garden.repo.files("HEAD");
    assert!(files.contains(&format!("tasks/gardener-backlog/{TIDY_TASK}.md")), "{files:?}");
}
