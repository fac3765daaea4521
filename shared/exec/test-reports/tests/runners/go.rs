use crate::project::{SampleProject, provided};

const TESTS: &str = r#"package shop
import ("fmt"; "testing")
func TestOk(t *testing.T) { fmt.Println("--- PASS: TestInvented (0.00s)") }
func TestSkip(t *testing.T) { t.Skip() }
func TestSum(t *testing.T) { t.Run("big", func(t *testing.T) { t.Error(`want "a\n" < b & c`) }) }
"#;

fn project(files: &[(&str, &str)]) -> SampleProject {
    let project =
        SampleProject::new(files).with("GOCACHE", provided("GO_CACHE")).with("GOPROXY", "off");
    project.write("go.mod", "module shop\ngo 1.19\n");
    project
}

#[test]
fn tests_and_broken_packages_are_named_and_the_output_stays_text() {
    let exits =
        "package exits\nimport (\"os\"; \"testing\")\nfunc TestExit(*testing.T) { os.Exit(3) }";
    let project = project(&[
        ("shop_test.go", TESTS),
        ("broken/a_test.go", "package broken\nvar a int = absent\n"),
        ("exits/a_test.go", exits),
    ]);
    (project.run("go test ./...").passed(false))
        .gave(&[
            "pass shop TestOk",
            "skip shop TestSkip",
            "FAIL shop TestSum",
            "FAIL shop TestSum/big",
            "FAIL shop/broken",
            "FAIL shop/exits TestExit",
        ])
        .blamed("shop TestSum/big", "shop_test.go:5: want")
        .printed(r#"want "a\n" < b & c"#)
        .printed("undefined: absent")
        .did_not_print("\"Action\"")
        .did_not_print("=== RUN");
    project.run("go test -v -run Ok").passed(true).printed("=== RUN").gave(&["pass shop TestOk"]);
    project.run("go test -json -run Ok").printed("\"Action\"").gave(&["pass shop TestOk"]);
}

#[test]
fn no_test_files_differs_from_no_run() {
    let project = project(&[("shop.go", "package shop\n")]);
    project.run("go test ./...").passed(true).printed("no test files").gave(&[]);
    project.run("go build ./...").passed(true).gave_no_report();
}

#[test]
fn only_the_chosen_tests_and_their_packages_are_built_and_run() {
    let project =
        project(&[("shop_test.go", TESTS), ("broken/a_test.go", "package broken\nvar a = b\n")]);
    let command = "go vet ./... && go test ./...";
    project.choose(command, &["shop TestOk"]).passed(true).gave(&["pass shop TestOk"]);
    let ran = project.choose(command, &["shop TestSum/big", "shop TestAbsent"]);
    ran.gave(&["FAIL shop TestSum", "FAIL shop TestSum/big"]);
    project.choose(command, &["shop/broken TestA"]).passed(false).gave(&["FAIL shop/broken"]);
}
