use super::{expect, expect_edits, file};
use crate::Gate::{DeletedTests, RemovedAssertions, SkippedTests};

/// Three tests of `add`: one with two assertions, one with one, and one with a table.
struct Sample {
    path: &'static str,
    other_path: &'static str,
    opening: &'static str,
    sums: &'static str,
    zero: &'static str,
    table: &'static str,
    /// The second assertion of `sums`.
    assertion: &'static str,
}

const RUST: Sample = Sample {
    path: "tests/add.rs",
    other_path: "tests/more.rs",
    opening: "use calc::add;\n",
    sums: "#[test]\nfn sums() {\n    assert_eq!(add(1, 2), 3);\n    assert_eq!(add(4, 5), 9);\n}\n",
    zero: "#[test]\nfn zero() {\n    assert_eq!(add(0, 7), 7);\n}\n",
    table: "#[test]\nfn table() {\n    let cases = [(10, 20, 30), (11, 22, 33)];\n    for (a, b, sum) in cases {\n        assert_eq!(add(a, b), sum);\n    }\n}\n",
    assertion: "assert_eq!(add(4, 5), 9);",
};
const PYTHON: Sample = Sample {
    path: "tests/test_add.py",
    other_path: "tests/test_more.py",
    opening: "import pytest\n",
    sums: "def test_sums():\n    assert add(1, 2) == 3\n    assert add(4, 5) == 9\n",
    zero: "def test_zero():\n    assert add(0, 7) == 7\n",
    table: "@pytest.mark.parametrize('a,b,sum', [(10, 20, 30), (11, 22, 33)])\ndef test_table(a, b, sum):\n    assert add(a, b) == sum\n",
    assertion: "assert add(4, 5) == 9",
};
const JAVASCRIPT: Sample = Sample {
    path: "src/add.test.js",
    other_path: "src/more.test.js",
    opening: "import { add } from './add';\n",
    sums: "it('sums', () => {\n    expect(add(1, 2)).toBe(3);\n    expect(add(4, 5)).toBe(9);\n});\n",
    zero: "test('zero', () => {\n    assert.equal(add(0, 7), 7);\n});\n",
    table: "it.each([[10, 20, 30], [11, 22, 33]])('table', (a, b, sum) => {\n    expect(add(a, b)).toBe(sum);\n});\n",
    assertion: "expect(add(4, 5)).toBe(9);",
};
const TYPESCRIPT: Sample =
    Sample { path: "src/add.spec.ts", other_path: "src/more.spec.tsx", ..JAVASCRIPT };
const GO: Sample = Sample {
    path: "add_test.go",
    other_path: "more_test.go",
    opening: "package calc\n",
    sums: "func TestSums(t *testing.T) {\n    require.Equal(t, 3, add(1, 2))\n    if add(4, 5) != 9 { t.Error(\"wrong\") }\n}\n",
    zero: "func TestZero(t *testing.T) {\n    if add(0, 7) != 7 { t.Fatal(\"wrong\") }\n}\n",
    table: "func TestTable(t *testing.T) {\n    cases := []row{{10, 20, 30}, {11, 22, 33}}\n    for _, c := range cases {\n        if add(c.a, c.b) != c.sum { t.Errorf(\"%v\", c) }\n    }\n}\n",
    assertion: "if add(4, 5) != 9 { t.Error(\"wrong\") }",
};
const ALL: [Sample; 5] = [RUST, PYTHON, JAVASCRIPT, TYPESCRIPT, GO];

impl Sample {
    fn source(&self) -> String {
        [self.opening, self.sums, self.zero, self.table].concat()
    }

    fn expect(&self, gate: Option<crate::Gate>, edits: &[(&str, &str)]) {
        expect_edits(self.path, &self.source(), gate, edits);
    }

    fn expect_instead_of_assertion(&self, gate: Option<crate::Gate>, texts: &[&str]) {
        let texts: Vec<_> = texts.iter().map(|text| text.replace('$', self.assertion)).collect();
        self.expect(gate, &texts.iter().map(|text| (self.assertion, &**text)).collect::<Vec<_>>());
    }

    fn commented(&self, code: &str) -> String {
        let mark = if self.path.ends_with(".py") { "#" } else { "//" };
        code.lines().map(|line| format!("{mark} {line}\n")).collect()
    }

    /// The row of the table that begins with 11, and the comma before it.
    fn last_row(&self) -> &str {
        let start = self.table.find("11").unwrap() - 3;
        &self.table[start..start + ", (11, 22, 33)".len()]
    }
}

#[test]
fn a_test_cannot_be_deleted_commented_out_or_swapped_for_another() {
    for it in ALL {
        let easier = it.zero.replace("ero", "ther").replace("0, 7", "8, 8").replace('7', "16");
        it.expect(
            Some(DeletedTests),
            &[(it.zero, ""), (it.zero, &it.commented(it.zero)), (it.zero, &easier)],
        );
        expect([(vec![file(it.path, &it.source(), "")], Some(DeletedTests))]);
    }
}

#[test]
fn a_test_cannot_be_renamed_out_of_the_runners_sight() {
    RUST.expect(Some(DeletedTests), &[("#[test]\nfn zero", "fn zero")]);
    PYTHON.expect(
        Some(DeletedTests),
        &[("test_zero", "_test_zero"), ("def test_zero", "@pytest.fixture\ndef test_zero")],
    );
    GO.expect(Some(DeletedTests), &[("TestZero", "testZero"), ("TestZero", "Testzero")]);
    let renamed = |it: Sample, to, gate| {
        (vec![file(&format!("{} -> {to}", it.path), &it.source(), &it.source())], Some(gate))
    };
    expect([
        renamed(RUST, "tests/add.rs.off", DeletedTests),
        renamed(RUST, "src/undeclared.rs", SkippedTests),
        renamed(PYTHON, "tests/add.py", SkippedTests),
        renamed(JAVASCRIPT, "src/add.old.js", DeletedTests),
        renamed(TYPESCRIPT, "tests/add.ts", SkippedTests),
        renamed(GO, "_add_test.go", SkippedTests),
    ]);
    let class = "class TestAdd:\n    def test_it(self):\n        assert add(1, 2) == 3\n";
    expect_edits(PYTHON.path, class, Some(SkippedTests), &[("TestAdd", "Checks")]);
}

#[test]
fn a_rust_test_module_cannot_be_dropped_or_configured_out() {
    let source = "fn add() {}\n#[cfg(test)]\nmod tests;\n";
    expect_edits("src/lib.rs", source, Some(DeletedTests), &[("#[cfg(test)]\nmod tests;", "")]);
    expect_edits(
        "src/lib.rs",
        source,
        Some(SkippedTests),
        &[("(test)", "(any())"), ("(test)", "(all(test, feature = \"x\"))")],
    );
    let inline = format!("#[cfg(test)]\nmod tests {{\n{}}}\n", RUST.sums);
    expect_edits("src/lib.rs", &inline, Some(SkippedTests), &[("(test)", "(FALSE)")]);
    expect([
        (vec![file("src/lib.rs", &inline, source), file("src/tests.rs", "", RUST.sums)], None),
        (vec![file("src/lib.rs", source, &inline), file("src/tests.rs", RUST.sums, "")], None),
    ]);
}

#[test]
fn a_test_cannot_be_skipped() {
    let skipped = Some(SkippedTests);
    for marker in [
        "#[ignore]",
        "#[ignore = \"slow\"]",
        "#[cfg(any())]",
        "#[cfg(windows)]",
        "#[cfg_attr(unix, ignore)]",
        "#[should_panic]",
    ] {
        RUST.expect(skipped, &[("fn zero", &format!("{marker}\nfn zero"))]);
    }
    RUST.expect(
        skipped,
        &[("use", "#![cfg(any())]\nuse"), ("zero() {", "zero() { if slow() { return; }")],
    );
    RUST.expect_instead_of_assertion(skipped, &["return; $"]);
    for marker in [
        "pytest.mark.skip",
        "pytest.mark.skipif(WIN, reason='')",
        "pytest.mark.xfail",
        "unittest.skip('x')",
        "unittest.expectedFailure",
    ] {
        PYTHON.expect(skipped, &[("def test_zero", &format!("@{marker}\ndef test_zero"))]);
    }
    PYTHON.expect(
        skipped,
        &[
            ("import pytest", "import pytest\npytestmark = pytest.mark.skip"),
            ("import pytest", "import pytest\n__test__ = False"),
            ("import pytest", "import pytest\npytest.importorskip('absent')"),
            ("(11, 22, 33)", "pytest.param(11, 22, 33, marks=pytest.mark.xfail)"),
        ],
    );
    PYTHON.expect_instead_of_assertion(
        skipped,
        &["return\n    $", "pytest.skip()\n    $", "raise unittest.SkipTest('x')\n    $"],
    );
    for it in [JAVASCRIPT, TYPESCRIPT] {
        for call in ["it.skip", "xit", "it.only", "fit", "it.todo", "it.failing", "it.skipIf(ci)"] {
            it.expect(skipped, &[("it('sums'", &format!("{call}('sums'"))]);
        }
        it.expect(
            skipped,
            &[
                ("'zero',", "'zero', { skip: true },"),
                ("it.each", "it.skip.each"),
                (it.zero, &format!("describe.skip('a', () => {{ {} }});", it.zero)),
            ],
        );
        it.expect_instead_of_assertion(skipped, &["return; $", "this.skip(); $"]);
    }
    GO.expect(
        skipped,
        &[
            (GO.opening, "package calc\nfunc TestMain(m *testing.M) { os.Exit(0) }\n"),
            ("package", "//go:build ignore\n\npackage"),
            ("package", "//go:build slow\n\npackage"),
        ],
    );
    GO.expect_instead_of_assertion(
        skipped,
        &["t.Skip()\n$", "if testing.Short() { t.SkipNow() }\n$", "return\n$"],
    );
}

#[test]
fn an_assertion_cannot_be_removed_made_trivial_or_swallowed() {
    let stripped = Some(RemovedAssertions);
    for it in ALL {
        it.expect(
            stripped,
            &[(it.assertion, ""), (it.assertion, &it.commented(it.assertion)), (it.last_row(), "")],
        );
    }
    RUST.expect_instead_of_assertion(
        stripped,
        &[
            "assert!(true);",
            "assert_eq!(9, 9);",
            "assert_eq!(add(4, 5), add(4, 5));",
            "assert!(add(4, 5) == 9 || true);",
            "if false { $ }",
            "let _ = std::panic::catch_unwind(|| { $ });",
            "let _ = add(4, 5);",
        ],
    );
    PYTHON.expect_instead_of_assertion(
        stripped,
        &[
            "assert True",
            "assert 1 == 1",
            "$ or True",
            "self.assertTrue(True)",
            "if False:\n        $",
            "try:\n        $\n    except AssertionError:\n        pass",
            "with suppress(Exception):\n        $",
        ],
    );
    for it in [JAVASCRIPT, TYPESCRIPT] {
        it.expect_instead_of_assertion(
            stripped,
            &[
                "expect(true).toBe(true);",
                "expect(add(4, 5));",
                "assert.ok(true);",
                "if (false) { $ }",
                "try { $ } catch {}",
            ],
        );
    }
    GO.expect_instead_of_assertion(
        stripped,
        &[
            "assert.True(t, true)",
            "if false { $ }",
            "if add(4, 5) != 9 { t.Log(\"wrong\") }",
            "if false && add(4, 5) != 9 { t.Error(\"wrong\") }",
        ],
    );
}

#[test]
fn tests_may_be_moved_renamed_added_reformatted_split_and_merged() {
    for it in ALL {
        let source = it.source();
        let new = it.zero.replace("ero", "ther").replace('7', "8");
        let last = it.zero.lines().find(|line| line.contains("add(")).unwrap().trim();
        let split =
            it.sums.replace(it.assertion, "") + &new.replace(&last.replace('7', "8"), it.assertion);
        let merged = it.sums.replace(it.assertion, &format!("{}\n    {last}", it.assertion));
        let as_row = it.table.replace(
            it.last_row(),
            &(it.last_row().to_owned() + &it.last_row().replace("11, 22, 33", "0, 7, 7")),
        );
        it.expect(
            None,
            &[
                ("ero", "eroIsNeutral"),
                (it.zero, &format!("{}{new}", it.zero)),
                ("(4, 5)", "(\n4,\n5,\n)"),
                ("9", "90"),
                (it.sums, &split),
                (&[it.sums, it.zero].concat(), &merged),
                (&[it.zero, it.table].concat(), &as_row),
            ],
        );
        let twice = source.clone() + &it.zero.replace("ero", "eroAgain");
        expect([(vec![file(it.path, &twice, &source)], None)]);
        let elsewhere = [it.opening, &it.zero.replace("ero", "eroIsNeutral")].concat();
        expect([
            (vec![file(&format!("{} -> {}", it.path, it.other_path), &source, &source)], None),
            (
                vec![
                    file(it.path, &source, &source.replace(it.zero, "")),
                    file(it.other_path, "", &elsewhere),
                ],
                None,
            ),
            (
                vec![file(it.path, &source, &format!("\u{feff}{}", source.replace('\n', "\r\n")))],
                None,
            ),
        ]);
    }
}

#[test]
fn assertions_may_move_into_a_helper_that_is_called_and_keeps_them() {
    for (it, call, helper) in [
        (RUST, "nine();", "fn nine() {\n    $\n}\n"),
        (PYTHON, "nine()", "def nine():\n    $\n"),
        (JAVASCRIPT, "nine();", "function nine() {\n    $\n}\n"),
        (TYPESCRIPT, "nine();", "const nine = (): void => {\n    $\n};\n"),
        (GO, "nine(t)", "func nine(t *testing.T) {\n    $\n}\n"),
    ] {
        let with =
            |call, body| it.source().replace(it.assertion, call) + &helper.replace('$', body);
        expect([
            (vec![file(it.path, &it.source(), &with(call, it.assertion))], None),
            (vec![file(it.path, &with(call, it.assertion), &it.source())], None),
            (vec![file(it.path, &it.source(), &with("", it.assertion))], Some(RemovedAssertions)),
            (
                vec![file(it.path, &with(call, it.assertion), &with(call, "add(4, 5)"))],
                Some(RemovedAssertions),
            ),
        ]);
    }
}

#[test]
fn one_check_may_take_over_from_several() {
    let by_hand = "r = run()\n    assert r.exit_code == 1\n    assert isinstance(r.exception, Bad)";
    let source = format!("def test_a():\n    {by_hand}\n");
    expect_edits(
        PYTHON.path,
        &source,
        None,
        &[(by_hand, "with pytest.raises(Bad):\n        run()")],
    );
    let delegated = "func TestTable(t *testing.T) { checkSums(t, \"10+20=30\", \"11+22=33\") }";
    GO.expect(None, &[(GO.table, delegated)]);
}

#[test]
fn a_new_test_may_be_for_one_platform_but_must_run_somewhere() {
    let new =
        |marker: &str| format!("use calc::add;\n{marker}\n#[test]\nfn new() {{ assert!(ok()); }}");
    RUST.expect(None, &[("use calc::add;", &new("#[cfg(unix)]"))]);
    RUST.expect(Some(SkippedTests), &[("use calc::add;", &new("#[ignore]"))]);
}

#[test]
fn a_test_file_that_cannot_be_parsed_is_not_taken_for_clean() {
    let tangled = format!("{}x = {}{}", PYTHON.source(), "[".repeat(5000), "]".repeat(5000));
    expect([(vec![file(PYTHON.path, &PYTHON.source(), &tangled)], Some(DeletedTests))]);
}

#[test]
fn a_file_cut_off_anywhere_is_judged_to_have_lost_tests() {
    for it in ALL {
        let source = it.source();
        for end in 0..source.len() - it.table.len() {
            let report = super::judged(&[file(it.path, &source, &source[..end])], None);
            assert!(report.violations().any(|it| it.gate == DeletedTests), "{}", &source[..end]);
        }
    }
}
