//! Filing a merged task under done.

use crate::audits::{TIDY_TASK, untidy};
use crate::harness::*;

#[test]
fn emptying_the_backlog_does_not_make_an_open_pull_request_conflict() {
    let garden = untidy(Size::Embedded).with_models(fixes, passes);
    garden.repo.commit(&[(TASK, "# Fix add\n")]);
    garden.run().exits(0);
    garden.repo.git(&["merge", BRANCH]);
    garden.run().exits(0);
    assert_eq!(garden.task("fix-add")["state"], "done");
    assert_eq!(garden.count_events(TIDY_TASK, "rework_asked"), 0);

    garden.repo.git(&["merge", "--no-edit", &format!("gardener/{TIDY_TASK}")]);
    let files = garden.repo.files("HEAD");
    assert!(files.contains(&format!("tasks/gardener-backlog/{TIDY_TASK}.md")), "{files:?}");
}
