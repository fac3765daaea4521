use super::runs::RunTally;
use super::*;

fn judged(before: &str, after: &str) -> SourceProof {
    let [before, after] =
        [before, after].map(|it| TextSnapshot::new(vec![("test_a.py".to_owned(), it.into())]));
    let mut proof = SourceProof::default();
    shortcuts::judge(&LineChanges { before, after }, &mut proof);
    proof
}

fn proof_after(failures: u32, later_runs: u32) -> SourceProof {
    let runs =
        |runs, failures| FlakyRuns { alone: RunTally { runs, failures }, ..FlakyRuns::default() };
    let mut proof = SourceProof::default();
    add_runs(&mut proof, "a", &runs(20, failures), &runs(later_runs, 0));
    proof
}

#[test]
fn a_sleep_a_retry_or_a_weaker_assertion_fails_the_fix() {
    let before = "time.sleep(1)\nassert a == 1\n";
    for after in [
        "time.sleep(1)\ntime.sleep(1)\nassert a == 1\n",
        "time.sleep(5)\nassert a == 1\n",
        "@pytest.mark.flaky(reruns=3)\nassert a == 1\n",
        "for attempt in range(3):\n    assert a == 1\n",
        "assert a == 1 or a == 2\n",
    ] {
        assert_eq!(judged(before, after).failures.len(), 1, "{after}");
    }
    assert_eq!(
        judged(before, "done.wait()  # No sleep() or retry.\nassert a == 1\n"),
        SourceProof::default()
    );
}

#[test]
fn another_change_to_an_assertion_is_a_gap() {
    let proof = judged("assert list(a) == b\n", "assert sorted(a) == b\n");
    assert_eq!((proof.failures.len(), proof.gaps.len()), (0, 1));
}

#[test]
fn passing_runs_prove_a_fix_only_if_luck_cannot_explain_them() {
    assert!(proof_after(0, 20).gaps[0].starts_with("The failure was not seen again in 20 runs"));
    assert!(proof_after(1, 20).gaps[0].ends_with("to rule out luck"));
    let needed = RunTally { runs: 20, failures: 1 }.runs_to_rule_out_luck(20, 150);
    assert_eq!((needed, proof_after(1, needed).gaps), (135, vec![]));
}

#[test]
fn a_test_is_found_from_its_id() {
    let files = [
        ("tests/test_a.py", "\ndef test_b(n): pass\n"),
        ("src/cart.rs", "\n\nfn adds() {}\n"),
        ("a.test.js", "it('adds two', f)\n"),
    ];
    let files = TextSnapshot::new(files.map(|it| (it.0.to_owned(), it.1.into())).into());
    for (id, place) in [
        ("tests/test_a.py::test_b[1.5]", ("tests/test_a.py", 2)),
        ("tests.test_a.T.test_b", ("tests/test_a.py", 2)),
        ("shop cart::tests::adds", ("src/cart.rs", 3)),
        ("a.test.js::cart > adds two", ("a.test.js", 1)),
    ] {
        let found = finding(&files, id).unwrap();
        assert_eq!((found.path.as_str(), found.line), place);
    }
}
