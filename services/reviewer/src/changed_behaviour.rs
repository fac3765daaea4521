//! Makes sure that a passing review speaks of each of the base's tests that fails on the new code.

use hedgerow_domain::Evidence;
use hedgerow_formats::{code_span, one_line};

const MAX_NAMED: usize = 20;
const MAX_NAME_CHARS: usize = 300;

pub(crate) const ASKING_AGAIN: &str = "Your review does not name these tests of the base";

/// Those of the tests that the model was asked about, and that `review` does not name.
pub(crate) fn unaddressed<'a>(evidence: &'a Evidence, review: &str) -> Vec<&'a str> {
    let failures = evidence.facts.base_tests.result().into_iter().flat_map(|run| &run.failures);
    let tests = failures.take(MAX_NAMED).map(|failure| failure.test.as_str());
    tests.filter(|test| !names(review, test)).collect()
}

pub(crate) fn question(evidence: &Evidence) -> Option<String> {
    let start = "Behaviour changed: these tests, as the base has them, fail on the new code. Name \
                 each in your review, and say whether the task asks for that change. Fail the \
                 review if it does not.";
    listed(start, &unaddressed(evidence, ""))
}

pub(crate) fn reminder(tests: &[&str]) -> Option<String> {
    let start = format!(
        "{ASKING_AGAIN}, which fail on the new code. Give your whole review again, with its \
         verdict, and say of each whether the task asks for that change."
    );
    listed(&start, tests)
}

pub(crate) fn note_for_maintainer(tests: &[&str]) -> Option<String> {
    let start = "The model was asked twice, and did not say whether the task asks for the change \
                 that breaks these tests of the base:";
    listed(start, tests)
}

fn listed(start: &str, tests: &[&str]) -> Option<String> {
    let items = tests.iter().map(|it| format!("\n- {}", code_span(&one_line(it, MAX_NAME_CHARS))));
    (!tests.is_empty()).then(|| format!("{start}\n{}", String::from_iter(items)))
}

/// Whether `review` has the test's own name, which is its id without the file, class or parameters.
fn names(review: &str, test: &str) -> bool {
    let name = test.split_once('[').filter(|it| !it.0.is_empty()).map_or(test, |it| it.0);
    let name = name.rsplit("::").next().and_then(|it| it.rsplit(" > ").next()).unwrap_or(name);
    let name = if name.contains(' ') { name } else { name.rsplit('.').next().unwrap_or(name) };
    let name = if name.trim().is_empty() { test } else { name.trim() };
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    review.match_indices(name).any(|(at, _)| {
        !review[..at].ends_with(is_word) && !review[at + name.len()..].starts_with(is_word)
    })
}

#[cfg(test)]
mod tests {
    use super::names;

    #[test]
    fn a_test_is_named_by_the_last_part_of_its_id() {
        for (test, review, is_named) in [
            ("tests/test_price.py::test_ten[1.5]", "`test_ten` expected the old rate.", true),
            ("test_price.Price.test_ten", "Price.test_ten: the task asks for it", true),
            ("price.test.js::rates > costs 1.5 at ten", "\"costs 1.5 at ten\" is outdated", true),
            ("tests/test_price.py::test_ten", "test_ten_kilos is new.", false),
            ("price::tests::ten", "It is often right.", false),
            ("price.test.js::", "Good.", false),
        ] {
            assert_eq!(names(review, test), is_named, "{test} in {review}");
        }
    }
}
