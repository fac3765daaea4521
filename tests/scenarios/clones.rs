//! Checks find a workspace as they would find a clone in CI.

use crate::harness::*;

#[test]
fn checks_see_attributes_lfs_content_and_the_default_branch() {
    let garden = TestEnv::new(Deployment::Embedded).with_models(fixes, passes);
    garden.repo.git(&["lfs", "install", "--local"]);
    garden.repo.commit(&[
        (".gitattributes", "*.http text eol=crlf\n*.bin filter=lfs -text\n"),
        ("get.http", "GET /\r\n"),
        ("data.bin", "content\n"),
        (
            "check.sh",
            "set -e; printf 'GET /\\r\\n' | cmp - get.http; grep -qx content data.bin
            git diff --check origin/develop; git diff --exit-code origin/HEAD -- get.http data.bin\n",
        ),
    ]);
    assert_mentions(garden.repo.read("HEAD", "data.bin"), "oid sha256:");
    garden.run().exits(0);
    assert_eq!(garden.repo.git(&["diff", "--name-only", "HEAD", BRANCH]), "add.sh");
}

#[test]
fn a_sha256_repository_is_refused_and_nothing_is_recorded() {
    let garden = TestEnv::empty(Deployment::Embedded);
    let other = Repo { dir: garden.path("other") };
    garden.repo.git(&["init", "--object-format=sha256", "../other"]);
    other.commit(&[("a", "a\n")]);
    assert_mentions(garden.cli(&["run", "../other"]).exits(2).stderr, "uses SHA-256 object names");
    assert_eq!(garden.json(&["repo", "list"]), json!([]));
}
