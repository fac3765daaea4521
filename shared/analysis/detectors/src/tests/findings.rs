use serde_json::json;

use crate::tests::{Fixture, places};
use crate::*;

fn long(name: &str, statements: u32) -> String {
    let body: String = (0..statements).map(|at| format!("    {name}_step({at})\n")).collect();
    format!("def {name}():\n{body}")
}

#[tokio::test]
async fn builtin_reads_only_the_projects_own_code_and_follows_no_link() {
    let todo = "# TODO: a\n";
    let mut files = vec![
        (".gitignore", "out/\n"),
        (".gitmodules", "[submodule \"b\"]\n\tpath = sub\n"),
        ("src/.gitattributes", "*_pb.py linguist-generated=true\n"),
        ("made.py", "# @generated\n# TODO: a\n"),
        ("broken.py", "def (:\n"),
        ("../outside/a.py", todo),
    ];
    let paths = ["a.py", "out/a.py", "sub/a.py", "src/a_pb.py", "vendor/a.py", "tests/a.py"];
    files.extend(paths.map(|path| (path, todo)));
    let fixture = Fixture::new(&files);
    std::os::unix::fs::symlink("../outside", fixture.dir.join("folder")).unwrap();
    std::os::unix::fs::symlink("../outside/a.py", fixture.dir.join("link.py")).unwrap();
    let found = BuiltinDetector::default().find(&fixture.project()).await.unwrap();
    assert_eq!(places(&found), ["a.py:1 todo", "broken.py:1 skipped-file"]);
}

#[tokio::test]
async fn a_long_function_is_resolved_only_by_becoming_short_enough() {
    let other = long("other", 70);
    let fixture = Fixture::new(&[("a.py", &(long("f", 90) + &other))]);
    let before = BuiltinDetector::default().find(&fixture.project()).await.unwrap();
    let wanted = &before[..1];
    for (source, present, left) in [
        (format!("{other}\n\n{}", long("f", 90).replace('(', "(\n")), 1, 1),
        (long("f", 65) + &other, 1, 1),
        (long("renamed", 90) + &other, 0, 1),
        (long("f", 5) + &long("helper", 85) + &other, 0, 1),
        (format!("# @generated\n{}{other}", long("f", 90)), 1, 1),
        (long("f", 90) + &other + "def (:", 0, 1),
        (long("f", 45) + &long("helper", 45) + &other, 0, 0),
    ] {
        fixture.write("a.py", &source);
        let after = BuiltinDetector::watching(wanted).find(&fixture.project()).await.unwrap();
        assert_eq!(still_present(wanted, &after).len(), present, "{source}");
        assert_eq!(unresolved(wanted, &before, &after).len(), left, "{source}");
    }
}

fn sarif(commands: &[&str]) -> SarifDetector {
    SarifDetector::new(commands.iter().map(ToString::to_string).collect(), &[])
}

#[tokio::test]
async fn sarif_needs_no_rule_or_plain_text_and_may_follow_a_progress_line() {
    let place = json!({"physicalLocation": {"artifactLocation": {"uri": "a.c"}}});
    let result = json!({"message": {"markdown": "`teh` should be `the`"}, "locations": [place]});
    let report = json!({"runs": [{"tool": {"driver": {"name": "typos"}}, "results": [result]}]});
    let fixture = Fixture::new(&[("a.c", "teh\n"), ("r", &format!("Working... 100%\n{report:#}"))]);
    let found = sarif(&["cat r"]).find(&fixture.project()).await.unwrap();
    assert_eq!(places(&found), ["a.c:1 typos"]);
    assert_eq!(found[0].message, "`teh` should be `the`");

    let commands = vec!["false".to_owned(), "cat r".to_owned()];
    let again = SarifDetector::new(commands, &found).find(&fixture.project()).await.unwrap();
    assert_eq!(places(&again), ["a.c:1 typos", ":1 failed-command"]);

    // The finding must not look fixed because its own command now fails.
    fixture.write("r", "");
    let commands = vec![r#"echo '{"runs": [{"results": []}]}'"#.to_owned(), "cat r".to_owned()];
    let outcome = SarifDetector::new(commands, &found).find(&fixture.project()).await;
    assert!(outcome.unwrap_err().to_string().contains("`cat r`"));
}

#[tokio::test]
async fn sarif_reads_a_real_linter_that_exits_with_one() {
    let fixture = Fixture::new(&[("año dos.py", "\nimport os\n")]);
    let ruff = sarif(&["ruff check --no-cache --select F --output-format sarif"]);
    assert_eq!(places(&ruff.find(&fixture.project()).await.unwrap()), ["año dos.py:2 F401"]);
    fixture.write("año dos.py", "");
    assert_eq!(ruff.find(&fixture.project()).await.unwrap(), []);
}

#[tokio::test]
async fn sarif_follows_indexes_and_bases_and_leaves_out_what_is_suppressed() {
    let locations = json!([{"physicalLocation": {"artifactLocation": {"index": 0}}}]);
    let report = json!({"runs": [{
        "tool": {"driver": {"rules": [{"id": "R1"}]}},
        "originalUriBaseIds": {"SRC": {"uri": "src/"}},
        "artifacts": [{"location": {"uri": "a%20b.c", "uriBaseId": "SRC"}}],
        "results": [
            {"ruleIndex": 0, "locations": locations},
            {"ruleId": "R2", "locations": locations, "suppressions": [{"kind": "inSource"}]},
        ],
    }]});
    let fixture = Fixture::new(&[("src/a b.c", "a\n"), ("r", &report.to_string())]);
    assert_eq!(
        places(&sarif(&["cat r"]).find(&fixture.project()).await.unwrap()),
        ["src/a b.c:1 R1"]
    );
}

#[tokio::test]
async fn a_sarif_command_that_gives_no_result_is_never_clean() {
    let fixture = Fixture::new(&[("clean", r#"{"runs": [{"results": []}]}"#)]);
    for line in [
        "true",
        "echo rubbish",
        "echo {}",
        "no-such-linter",
        "cat clean; exit 2",
        "cat clean; kill -9 $$",
        r#"echo '{"runs": [{}]}'"#,
        r#"echo '{"runs": [{"results": [7]}]}'"#,
        r#"echo '{"runs": [{"results": [], "invocations": [{"executionSuccessful": false}]}]}'"#,
    ] {
        let outcome = sarif(&[line]).find(&fixture.project()).await;
        assert!(outcome.unwrap_err().to_string().contains(line), "{line}");
    }
}

#[tokio::test]
async fn sarif_with_too_many_results_is_refused_by_name_but_repeats_count_once() {
    let result = |column: usize| {
        let place = format!(
            r#"{{"artifactLocation":{{"uri":"a.c"}},"region":{{"startColumn":{column}}}}}"#
        );
        format!(r#"{{"ruleId":"R1","locations":[{{"physicalLocation":{place}}}]}}"#)
    };
    let report = |distinct: usize| {
        let results: Vec<_> = (0..=100_000).map(|number| result(1 + number % distinct)).collect();
        format!(r#"{{"runs":[{{"results":[{}]}}]}}"#, results.join(","))
    };
    let fixture =
        Fixture::new(&[("a.c", "a\n"), ("many", &report(usize::MAX)), ("repeats", &report(2))]);
    let refusal = sarif(&["cat many"]).find(&fixture.project()).await.unwrap_err().to_string();
    assert!(refusal.contains("`cat many` reports more than 100000 results"), "{refusal}");
    assert_eq!(sarif(&["cat repeats"]).find(&fixture.project()).await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_models_finding_lasts_as_long_as_the_code_that_it_quotes() {
    let source = "def f(a):\n    b = a.first\n    return divide(a, b)\n";
    let cite = |quote: &str| {
        let advice =
            ModelProposal { title: quote.into(), quote: quote.into(), criteria: Vec::new() };
        ModelFindings::finding("bug", ("a.py", source.as_bytes()), quote.into(), advice)
    };
    assert_eq!((cite("return invented(a)"), cite("a, b")), (None, None));
    let finding = cite("return divide(a,b)").unwrap();
    assert_eq!(finding.fingerprint, cite("b = a.first").unwrap().fingerprint);

    let fixture = Fixture::new(&[("a.py", &format!("\n{source}"))]);
    let cited = ModelFindings(vec![finding]);
    let moved = cited.find(&fixture.project()).await.unwrap();
    assert_eq!((places(&moved), moved[0].last_line), (vec!["a.py:4 bug".to_owned()], 4));
    fixture.write("a.py", &source.replace("divide", "fixed"));
    assert_eq!(cited.find(&fixture.project()).await.unwrap(), []);
}

#[test]
fn only_a_projects_own_files_call_for_a_linter() {
    let others = ["vendor/a/Cargo.toml", ".github/release.py", "vendor/a/b.py", "main.go"];
    assert_eq!(linters_for(&others), Vec::<&str>::new());
    assert_eq!(linters_for(&["tools/release.py"]), ["ruff"]);
}
