//! Tells a test that fails because of the code from one that fails by its own mistake.

use std::ops::RangeInclusive;
use std::path::Path;

use hedgerow_formats::{one_line, pattern};
use hedgerow_syntax::{Language, is_test_path};

/// What is needed to place the lines that a failure names.
pub(super) struct FailureContext<'a> {
    pub test_path: &'a str,
    /// The test's file, with the test in it.
    pub text: &'a str,
    /// The lines of every test in that file.
    pub test_lines: Vec<RangeInclusive<u32>>,
    /// The project's source files.
    pub sources: &'a [String],
}

impl FailureContext<'_> {
    /// Whether the message is that of an assertion, or of an error in the project's code.
    pub fn blames_the_code(&self, message: &str) -> bool {
        let (first, language) =
            (message.lines().next().unwrap_or(""), Language::of(self.test_path));
        let cannot_load = pattern!(concat!(
            r"^\s*(\w+\.)*(ImportError|ModuleNotFoundError|SyntaxError|IndentationError)\b",
            r"|^\s*fixture '.*' not found|Cannot find (module|package)",
        ));
        if cannot_load.is_match(first) {
            return false;
        }
        let places = places_in(message);
        let in_test = Vec::from_iter(places.iter().filter(|it| self.is_in_test(it)));
        let is_assertion = match language {
            // An assertion's own message takes the place of the usual one.
            Some(Language::Rust | Language::Go) => {
                let asserts = pattern!(r"assert|require\.|panic!|\.(Error|Fatal|Fail)|_err\(");
                let line = |number: u32| self.text.lines().nth((number as usize).saturating_sub(1));
                message.contains("test did not panic as expected")
                    || in_test.iter().any(|it| line(it.1).is_some_and(|it| asserts.is_match(it)))
            }
            _ => pattern!(
                r"^\s*(\w*AssertionError|assert |Failed: DID NOT|(Error: )?expect\(|Expected )"
            )
            .is_match(first),
        };
        // Python names the innermost frame last, and the others name it first.
        let innermost =
            if language == Some(Language::Python) { places.last() } else { places.first() };
        // A long traceback loses its outer frames, the test's among them.
        let reaches_the_code =
            in_test.is_empty() || places.iter().any(|it| self.is_in_source(it.0));
        is_assertion || innermost.is_some_and(|it| !self.is_in_test(it)) && reaches_the_code
    }

    fn is_in_test(&self, (path, line): &(&str, u32)) -> bool {
        is_same_file(path, self.test_path)
            && (is_test_path(self.test_path) || self.test_lines.iter().any(|it| it.contains(line)))
    }

    fn is_in_source(&self, path: &str) -> bool {
        self.sources.iter().any(|source| is_same_file(path, source))
    }
}

/// A runner prints a path from its own folder, or that of an installed copy.
fn is_same_file(printed: &str, path: &str) -> bool {
    let installed = printed.rsplit_once("/site-packages/").map_or(printed, |it| it.1);
    Path::new(printed).ends_with(path) || Path::new(path).ends_with(installed)
}

fn places_in(message: &str) -> Vec<(&str, u32)> {
    let place = pattern!(r#"([^\s"(:]+\.(?:py|rs|go|[cm]?[jt]sx?))(?:", line |:)(\d+)"#);
    let found = place.captures_iter(message).map(|it| it.extract::<2>().1);
    found.filter_map(|[path, line]| Some((path, line.parse().ok()?))).collect()
}

/// One line, without the traceback and this machine's paths in it.
pub(super) fn summary_of(message: &str) -> String {
    let panic = message.split_once("\nat ").map(|it| it.0);
    one_line(panic.or(message.lines().next()).unwrap_or_default(), 400)
}
