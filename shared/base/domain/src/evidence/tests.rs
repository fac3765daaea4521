use super::*;

fn names(name: &str) -> Vec<String> {
    vec![name.to_owned()]
}

/// A fix that one test shows.
fn fix() -> EvidenceFacts {
    let commit = CommitId::synthetic;
    let mut facts = EvidenceFacts::new(commit("head"), commit("base"), ChangePurpose::Behaviour);
    facts.tests = TestFacts { passed: 2, fixed: names("test_ten"), ..TestFacts::default() };
    facts
}

fn lines(not_run: &[u32], unknown: &[u32]) -> Measured<Vec<FileCoverage>> {
    let (not_run, unknown) = (not_run.to_vec(), unknown.to_vec());
    Measured::Done(vec![FileCoverage { path: "a.py".into(), run: vec![1], not_run, unknown }])
}

fn hunk(outcome: UndoOutcome) -> Measured<Vec<UndoneHunk>> {
    Measured::Done(vec![UndoneHunk { path: "a.py".into(), first_line: 4, last_line: 5, outcome }])
}

fn broken() -> Measured<BaseTestRun> {
    let failure = TestFailure { test: "test_discount".into(), message: "9 != 8".into() };
    Measured::Done(BaseTestRun { rerun: 1, failures: vec![failure] })
}

fn finding(remaining: Option<Vec<String>>) -> ChangePurpose {
    ChangePurpose::Findings { detector: "ruff".into(), count: 1, remaining }
}

fn upgrade(was_tested: bool) -> ChangePurpose {
    let (name, from, to) = ("six".into(), "1".into(), "2".into());
    ChangePurpose::Upgrade { packages: vec![UpgradedPackage { name, from, to, was_tested }] }
}

#[test]
fn each_fact_gives_its_grade_and_heads_the_evidence() {
    use Grade::{Checked, Failed, Proven, Unchecked};
    type Edit = fn(&mut EvidenceFacts);
    let rows: &[(Edit, Grade, &str)] = &[
        (|_| {}, Proven, "fixes `test_ten`"),
        (
            |it| it.tests.fixed = vec!["t[1]".into(), "t[2]".into(), "t[3]".into()],
            Proven,
            "3 cases of `t`,",
        ),
        (|it| it.files_without_coverage = names("A.java"), Proven, "fixes"),
        (|it| it.tests.already_failing = names("test_red"), Proven, "fixes"),
        (
            |it| (it.lines, it.hunks) = (lines(&[], &[5]), hunk(UndoOutcome::Noticed)),
            Proven,
            "fixes",
        ),
        (|it| (it.purpose, it.tests.fixed) = (finding(Some(vec![])), vec![]), Proven, "no longer"),
        (|it| (it.purpose, it.tests.fixed) = (upgrade(true), vec![]), Proven, "`six 2`"),
        (
            |it| (it.purpose, it.files_without_coverage) = (finding(Some(vec![])), names("a.c")),
            Checked,
            "not followed in `a.c`",
        ),
        (|it| it.purpose = upgrade(false), Checked, "`six 2`"),
        (|it| (it.purpose, it.tests.fixed) = (finding(None), vec![]), Checked, "can confirm"),
        (|it| it.tests.fixed.clear(), Checked, "No test fails without"),
        (
            |it| it.base_tests = broken(),
            Checked,
            "`test_discount` fails on the new code, with `9 != 8`",
        ),
        (|it| it.lines = lines(&[3, 12, 13, 14], &[]), Checked, "No test runs `a.py:3,12-14`"),
        (|it| it.lines = lines(&[], &[5]), Checked, "`a.py:5` is not known"),
        (|it| it.hunks = hunk(UndoOutcome::Unnoticed), Checked, "`a.py:4-5` is undone"),
        (|it| it.hunks = hunk(UndoOutcome::NotTried), Checked, "`a.py:4-5`"),
        (|it| it.api = Measured::Unknown("it does not parse".into()), Checked, "does not parse"),
        (|it| it.gates.allowed = names("A test was deleted"), Checked, "deleted"),
        (|it| it.tests = TestFacts::default(), Unchecked, "No test"),
        (|it| it.gates.refused = names("A test was deleted"), Failed, "deleted"),
        (|it| it.tests.new_flaky = names("test_ten"), Failed, "`test_ten`"),
        (|it| (it.purpose, it.base_tests) = (finding(Some(vec![])), broken()), Failed, "discount"),
        (|it| it.purpose = finding(Some(names("`a.py:1`"))), Failed, "still reports `a.py:1`"),
    ];
    for (edit, grade, words) in rows {
        let mut facts = fix();
        edit(&mut facts);
        let evidence = Evidence::of(facts);
        assert!(evidence.grade == *grade && evidence.headline().contains(words), "{evidence:#?}");
        let json = serde_json::to_string(&evidence).unwrap();
        assert_eq!(serde_json::from_str::<Evidence>(&json).unwrap(), evidence);
    }
}

#[test]
fn a_new_test_that_passes_either_way_is_a_gap_only_if_no_test_is_fixed() {
    let mut facts = fix();
    facts.new_tests =
        Measured::Done(NewTestRun { pass_either_way: names("test_nine"), ..NewTestRun::default() });
    assert!(Evidence::of(facts.clone()).notes[0].text.contains("`test_nine`"));
    facts.tests.fixed.clear();
    assert!(Evidence::of(facts).gaps[1].text.contains("`test_nine`"));
}

#[test]
fn a_sources_proof_heads_the_evidence_and_decides_whether_a_model_is_needed() {
    let judge = |edit: fn(&mut EvidenceFacts, &mut SourceProof)| {
        let mut facts = EvidenceFacts { purpose: finding(None), ..fix() };
        let mut proof = SourceProof { shown: "Seen".into(), suffices: true, ..Default::default() };
        facts.tests.fixed.clear();
        edit(&mut facts, &mut proof);
        let evidence = Evidence::of(EvidenceFacts { proof: Some(proof), ..facts });
        (evidence.grade, evidence.is_enough_without_model(), evidence.headline() == "Seen")
    };
    assert_eq!(judge(|_, _| {}), (Grade::Proven, true, true));
    assert_eq!(judge(|facts, _| facts.lines = lines(&[2], &[])), (Grade::Checked, true, false));
    assert_eq!(judge(|_, proof| proof.failures = names("No")), (Grade::Failed, false, false));
    assert_eq!(judge(|facts, _| facts.base_tests = broken()), (Grade::Failed, false, false));
    assert_eq!(
        judge(|facts, it| (facts.is_inert, it.gaps, it.suffices) = (true, names("Unseen"), false)),
        (Grade::Checked, false, false)
    );
}
