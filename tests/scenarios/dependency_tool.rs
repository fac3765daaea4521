//! The gardener's `dependency` tool, with the real pip and a stand-in for the public registry.

use hedgerow_testkit::registry::{TestRegistry, TestRelease};

use crate::harness::*;

const TEST: &str = "import unittest\n\nimport left\n\n\nclass T(unittest.TestCase):\n    \
                    def test_left(self):\n        self.assertEqual(left.VERSION, '1.1')\n";

#[test]
fn a_dependency_is_looked_up_added_and_still_installed_when_the_conversation_resumes() {
    let registry = TestRegistry::with([
        TestRelease::python("base", "1.0"),
        TestRelease::python("left", "1.1"),
        TestRelease::python("left", "1.2").yanked(),
        TestRelease::python("left", "1.3").days_old(1),
    ]);
    let offline = format!(
        "python -c 'import left; print(left.VERSION)'; pip download -i {}/pypi/simple left",
        registry.url()
    );
    let gardener = move |request: &ModelRequest| {
        let tool = |arguments| Answer::call("dependency", arguments);
        match request.turn {
            0 => tool(json!({"action": "versions", "name": "left"})),
            1 => tool(json!({"action": "add", "name": "left", "version": "1.1 --pre"})),
            2 => tool(json!({"action": "add", "name": "left", "file": "docs/requirements.txt"})),
            3 => tool(json!({"action": "add", "name": "theme", "version": "2.0"})),
            4 => writes("test_left.py", TEST)
                .and_call("dependency", json!({"action": "add", "name": "left"})),
            5 => and_runs(Answer::text(""), &offline),
            6 => Answer::call("ask", json!({"question": "Is left fine?"})),
            7 => Answer::call("run_tests", json!({})),
            _ => Answer::finish("Used left."),
        }
    };
    registry.publish(TestRelease::python("theme", "2.0"));
    let settings = format!("protected = ['docs/**']\n{}", settings_with(&["python -m unittest"]));
    let mut env = project(&[
        ANSWER,
        ANSWER_TEST,
        ("requirements.txt", "base==1.0\r\n"),
        ("docs/requirements.txt", "theme==1.0\n"),
        ("hedgerow.toml", &settings),
    ])
    .with_models(gardener, passes);
    env.vars.extend(registry.variables());
    env.run().exits(3);
    env.cli(&["retry", "fix-add", "--note", "Yes."]).exits(0);
    let body = env.run_to_ready();

    let seen = Vec::from_iter(env.requests_to("gardener").iter().map(ModelRequest::last_text));
    assert_mentions(&seen[1], "(withdrawn)\n1.1 20");
    assert_mentions(&seen[2], "is not a version or a range");
    assert_mentions(&seen[3], "Status: BLOCKED");
    assert_mentions(&seen[4], "docs/requirements.txt is protected");
    assert_mentions(&seen[5], "Installed left 1.1.");
    assert_mentions(&seen[6], "1.1\n");
    assert_mentions(&seen[6], "No matching distribution");
    assert_mentions(&seen[8], "2 passed");
    assert_eq!(env.pushed(), ["requirements.txt", "test_left.py"]);
    assert_eq!(env.repo.read(BRANCH, "requirements.txt"), "base==1.0\r\nleft==1.1");
    assert_mentions(&body, "Tests: 2 passed");
    assert_eq!(env.json(&["replay", "fix-add", "--rerun"])["same"], true);
}
