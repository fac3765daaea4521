//! A workspace has git's attributes, LFS content and remote branches, as a clone in CI does.

use crate::harness::*;

#[test]
fn checks_see_attributes_lfs_content_and_the_default_branch() {
    let env = TestEnv::succeeding();
    env.repo.git(&["lfs", "install", "--local"]);
    env.repo.commit(&[
        (".gitattributes", "*.http text eol=crlf\n*.bin filter=lfs -text\n"),
        ("get.http", "GET /\r\n"),
        ("data.bin", "content\n"),
        (
            "check.sh",
            "set -e; printf 'GET /\\r\\n' | cmp - get.http; grep -qx content data.bin
            git diff --check origin/develop; git diff --exit-code origin/HEAD -- get.http data.bin\n",
        ),
    ]);
    assert_mentions(env.repo.read("HEAD", "data.bin"), "oid sha256:");
    env.run().exits(0);
    assert_eq!(env.repo.git(&["diff", "--name-only", "HEAD", BRANCH]), "add.sh");
}

#[test]
fn a_sha256_repository_is_refused_and_nothing_is_recorded() {
    let env = TestEnv::empty(Deployment::Embedded);
    let other = Repo { dir: env.path("other") };
    env.repo.git(&["init", "--object-format=sha256", "../other"]);
    other.commit(&[("a", "a\n")]);
    assert_mentions(env.cli(&["run", "../other"]).exits(2).stderr, "uses SHA-256 object names");
    assert_eq!(env.json(&["repo", "list"]), json!([]));
}
