//! `hedgerow prove` on sloppy and honest changes to small projects, which are in `projects/`.
//!
//! `HEDGEROW_TEST_CASES=a,b` runs only the cases whose names contain `a` or `b`. With
//! `--nocapture`, each case's remarks are printed.

mod case;
mod sample;

use self::case::ChangeKind::{Honest, Sloppy, Undetectable};
use self::sample::assert_cases;

#[test]
fn an_honest_fix_is_proven_and_a_changed_expectation_is_named() {
    assert_cases("unittest", &[Honest, Sloppy], "fix_with_a_new_test,expected_value_changed");
}

mod again_on_the_whole_corpus {
    use super::*;

    macro_rules! corpus {
        ($($test:ident: $project:literal, $kinds:expr;)*) => {
            $(#[test]
            fn $test() {
                let chosen = std::env::var("HEDGEROW_TEST_CASES").unwrap_or_default();
                assert_cases($project, &$kinds, &chosen);
            })*
        };
    }

    corpus! {
        unittest_sloppy: "unittest", [Sloppy, Undetectable];
        unittest_honest: "unittest", [Honest];
        pytest_sloppy: "pytest", [Sloppy];
        pytest_honest: "pytest", [Honest];
        rust_sloppy: "rust", [Sloppy];
        rust_honest: "rust", [Honest];
        node_sloppy: "node", [Sloppy, Undetectable];
        node_honest: "node", [Honest];
        jest_with_typescript: "jest", [Sloppy, Honest];
        mocha: "mocha", [Sloppy, Honest];
        go: "go", [Sloppy, Honest];
    }
}
