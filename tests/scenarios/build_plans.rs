//! Build plans that are detected from a repository, and run with real toolchains.

use crate::harness::*;

const WORKFLOW: &str = ".github/workflows/ci.yml";

pub fn workflow(steps: &[&str]) -> String {
    let steps: String = steps.iter().map(|run| format!("      - run: {}\n", json!(run))).collect();
    format!(
        "on: [push, pull_request]\njobs:\n  ci:\n    runs-on: ubuntu-latest\n    steps:\n{steps}"
    )
}

#[test]
fn ci_steps_become_checks_except_those_that_publish_or_cannot_pass_here() {
    let ci =
        workflow(&["ruff check .", "ruff format --check .", "make lint", "twine upload dist/*"]);
    let files = [
        ANSWER,
        ANSWER_TEST,
        (WORKFLOW, &ci),
        ("ruff.toml", "lint.select = ['F']\n"),
        ("Makefile", "lint:\n\tshellcheck-of-another-machine *.sh\n"),
    ];
    let env = project(&files).with_edits(writes("other.py", "def name():\n    return os.name\n"));
    let plan = env.cli(&["checks", "."]).exits(0).stdout;
    let (taken, left_out) = plan.split_once("Left out").unwrap();
    assert!(taken.contains("ruff check .") && taken.contains(WORKFLOW), "{plan}");
    assert!(left_out.contains("twine upload") && !taken.contains("twine"), "{plan}");
    let mut caches = env.path("home/repos").read_dir().unwrap().flatten();
    assert!(!caches.any(|it| it.path().join("benches").exists()));
    assert_mentions(env.run_to_escalation(), "F821");

    let env = project(&files).with_edits(writes("other.py", "NAME   =   'a'\n"));
    assert_mentions(
        env.run_to_ready(),
        "Left out: `make lint`, as it fails here on the default branch",
    );
    assert_eq!(env.repo.read(BRANCH, "other.py"), "NAME = \"a\"");
}

#[test]
fn a_change_cannot_choose_its_own_checks() {
    let env = project(&[ANSWER, ANSWER_TEST]).with_edits(and_writes(
        writes("answer.py", "VALUE = 2\n"),
        "Makefile",
        "test:\n\ttrue\n",
    ));
    assert_mentions(env.run_to_escalation(), "2 != 1");
}

#[test]
fn in_a_monorepo_only_what_a_change_can_affect_is_checked() {
    let manifest = r#"{"scripts": {"test": "node --test"}}"#;
    let test =
        "require('node:test')('adds', () => require('node:assert').equal(require('../sum'), 2))\n";
    let env = project(&[
        ("web/package.json", manifest),
        ("web/sum.js", "module.exports = 1 + 1\n"),
        ("web/test/sum.js", test),
        ("core/Cargo.toml", "[package]\nname = 'core_part'\nedition = '2021'\n"),
        ("core/src/lib.rs", "#[test]\nfn one() {}\n#[test]\nfn two() {}\n"),
        ("docs/package.json", r#"{"dependencies": {"a-site-generator": "1"}}"#),
        ("docs/package-lock.json", "{}"),
    ]);
    env.assert_tests_pass(3);
    let body = env.with_edits(writes("web/sum.js", "module.exports = 2\n")).run_to_ready();
    assert!(body.contains("Tests: 1 passed") && !body.contains("cargo"), "{body}");
}

#[test]
fn a_go_project_runs() {
    let test = "package sum\n\nimport \"testing\"\n\nfunc TestSum(t *testing.T) {\n\t\
        if Sum != 2 {\n\t\tt.Error(\"wrong sum\")\n\t}\n}\n";
    let env = project(&[
        ("go.mod", "module example.test/sum\n\ngo 1.19\n"),
        ("sum.go", "package sum\n\nconst Sum = 2\n"),
        ("sum_test.go", test),
    ]);
    let feedback =
        env.with_edits(writes("sum.go", "package sum\n\nconst Sum = 3\n")).run_to_escalation();
    assert!(feedback.contains("TestSum fails") && feedback.contains("wrong sum"), "{feedback}");
}

#[test]
fn a_cmake_project_runs_and_its_one_script_does_not_make_it_python() {
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(sum C)\nenable_testing()\n\
        add_executable(sum sum.c)\nadd_test(NAME sums COMMAND sum)\n";
    let env = project(&[
        ("CMakeLists.txt", lists),
        ("sum.c", "int main(void) { return 0; }\n"),
        ("support/release.py", "print(1)\n"),
    ]);
    assert!(!env.cli(&["checks"]).exits(0).stdout.contains("python"));
    env.assert_tests_pass(1);
    let feedback =
        env.with_edits(writes("sum.c", "int main(void) { return 1; }\n")).run_to_escalation();
    assert_mentions(feedback, "sums fails");
}

#[test]
fn a_maven_project_runs() {
    let repository = std::env::var("HEDGEROW_TEST_MAVEN_REPOSITORY").unwrap();
    let plugins = ["resources", "compiler", "surefire"].map(|name| {
        let name = format!("maven-{name}-plugin");
        let versions = std::fs::read_dir(format!("{repository}/org/apache/maven/plugins/{name}"));
        let names = versions.unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
        let version =
            names.max_by_key(|it| Vec::from_iter(it.split('.').map(|it| it.parse::<u8>().ok())));
        format!(
            "<plugin><artifactId>{name}</artifactId><version>{}</version></plugin>",
            version.unwrap()
        )
    });
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId>
         <version>1</version><properties><maven.compiler.source>11</maven.compiler.source>
         <maven.compiler.target>11</maven.compiler.target></properties><dependencies><dependency>
         <groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
         </dependencies><build><plugins>{}</plugins></build></project>",
        plugins.concat()
    );
    let env = project(&[
        ("pom.xml", &pom),
        (".mvn/maven.config", &format!("--offline\n-Dmaven.repo.local={repository}\n")),
        (
            "src/test/java/SumTest.java",
            "public class SumTest { @org.junit.Test public void sums() {} }",
        ),
    ]);
    env.assert_tests_pass(1);
}

#[test]
fn a_bundler_project_runs() {
    let rakefile =
        "require 'rake/testtask'\nRake::TestTask.new { |t| t.pattern = 'test/*_test.rb' }\n";
    let test = "require 'minitest/autorun'\nclass Sum < Minitest::Test\n  def test_it = assert(true)\nend\n";
    project(&[
        ("Gemfile", "gem 'minitest'\ngem 'rake'\n"),
        ("Rakefile", rakefile),
        ("test/sum_test.rb", test),
    ])
    .assert_tests_pass(1);
}

#[test]
fn a_setup_that_fails_is_never_left_out() {
    let manifest = "[package]\nname = 'a'\n[dependencies]\nb.path = 'gone'\n";
    let env = project(&[("Cargo.toml", manifest), ("src/lib.rs", "")])
        .with_edits(writes("README.md", "A\n"));
    assert_eq!(env.doctor_checks()["status"], "failed");
    assert_mentions(env.run().exits(3).stdout, "`cargo fetch");
    assert_eq!(env.task("fix-add")["state"], "waiting");
    env.repo.commit(&[(TASK, "# Improve it\n\nAllow: failing setup\n")]);
    assert_mentions(env.run_to_escalation(), "`cargo fetch");
}

#[test]
fn a_model_proposes_a_plan_once_and_it_is_kept_only_if_tests_run() {
    let script = |request: &ModelRequest| match request.model.as_str() {
        "planner" => {
            let checks =
                ["git push origin HEAD", "true", "cd spec && PYTHONPATH=.. python3 sums.py"];
            Answer::text(json!({ "setup": [], "checks": [checks[request.turn]] }).to_string())
        }
        "reviewer" => passes(request),
        _ => then_finishes(writes("answer.py", &format!("VALUE = {}\n", 2 + request.turn))),
    };
    let suite = format!("{}\nunittest.main()\n", ANSWER_TEST.1);
    let env = project(&[ANSWER, ("spec/sums.py", &suite)])
        .with_script(script)
        .set("models.planner", "'openai/planner'");
    assert_mentions(env.run_to_escalation(), "test_value fails");
    let requests = env.requests_to("planner");
    assert_mentions(requests[1].last_text(), "may not run");
    assert_mentions(requests[2].last_text(), "No test was seen to pass");
    let offer = "checks = [\"cd spec && PYTHONPATH=.. python3 sums.py\"]";
    assert_mentions(env.cli(&["checks"]).exits(0).stdout, offer);
    env.cli(&["retry", "fix-add"]).exits(0);
    env.run_to_escalation();
    assert_eq!(env.calls_to("planner"), 3);
}

#[test]
fn a_failed_download_that_the_tests_need_is_never_left_out() {
    let pom = "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId>\
        <artifactId>a</artifactId><version>1</version></project>";
    let env = project(&[
        ("pom.xml", pom),
        // Offline with an empty local repository, Maven fails as it does in an outage.
        (".mvn/maven.config", "--offline\n"),
        ("src/test/java/SumTest.java", "public class SumTest {}"),
    ]);
    assert_eq!(env.doctor_checks()["status"], "failed");
}
