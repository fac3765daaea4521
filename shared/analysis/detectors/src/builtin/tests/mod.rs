mod suppressions;

use std::path::Path;

use crate::builtin::functions::{MAX_LEVELS, MAX_STATEMENTS};
use crate::builtin::*;

const PATHS: [&str; 6] = ["a.rs", "a.py", "a.js", "a.ts", "a.tsx", "a.go"];

fn all(files: &[(&str, &str)]) -> Vec<Smell> {
    let analyses: Vec<_> =
        files.iter().map(|(path, text)| analyze(path, text.as_bytes())).collect();
    assert!(analyses.iter().all(|it| matches!(it, FileAnalysis::Read(_))), "{files:?}");
    smells(
        &files.iter().map(|file| file.0).zip(&analyses).collect::<Vec<_>>(),
        &LinterLimits::default(),
    )
    .concat()
}

fn rules(path: &str, source: &str) -> Vec<SmellRule> {
    all(&[(path, source)]).iter().map(|smell| smell.rule).collect()
}

fn function(path: &str, name: &str, lines: &[String]) -> String {
    let body: String = lines.iter().map(|line| format!("    {line}\n")).collect();
    match path {
        "a.rs" => format!("fn {name}() {{\n{body}}}\n"),
        "a.py" => format!("def {name}():\n{body}"),
        "a.go" => format!("func {name}() {{\n{body}}}\n"),
        _ => format!("const {name} = () => {{\n{body}}};\n"),
    }
}

fn calls(count: u32) -> Vec<String> {
    (0..count).map(|number| format!("total = total + step(\"a\", {number}) * 2;")).collect()
}

#[test]
fn a_function_is_too_long_from_one_statement_over_the_limit() {
    for path in PATHS {
        assert_eq!(rules(path, &function(path, "f", &calls(MAX_STATEMENTS))), [], "{path}");
        let found = all(&[(path, &function(path, "f", &calls(MAX_STATEMENTS + 1)))]);
        assert_eq!(found.len(), 1, "{path}");
        assert!(found[0].message.starts_with("`f` has 61 statements"), "{found:?}");
    }
}

#[test]
fn joining_lines_does_not_shorten_a_function() {
    let joined = calls(70).chunks(4).map(|chunk| chunk.join(" ")).collect::<Vec<_>>();
    for path in PATHS {
        assert_eq!(rules(path, &function(path, "f", &joined)), [SmellRule::LongFunction], "{path}");
    }
}

#[test]
fn a_function_is_too_deep_from_one_level_over_the_limit() {
    for path in PATHS {
        let nested = |levels: usize| match path {
            "a.py" => (0..=levels)
                .map(|at| " ".repeat(at) + if at < levels { "if a:" } else { "pass" })
                .collect(),
            _ => vec!["if (a) { ".repeat(levels) + &"}".repeat(levels)],
        };
        let limit = MAX_LEVELS as usize;
        assert_eq!(rules(path, &function(path, "f", &nested(limit))), [], "{path}");
        assert_eq!(rules(path, &function(path, "f", &nested(limit + 1))), [SmellRule::DeepNesting]);
    }
}

#[test]
fn a_chain_of_else_ifs_is_one_level() {
    let chain = ["if (a) {}".to_owned() + &" else if (b) {}".repeat(9)];
    for path in ["a.rs", "a.js", "a.go"] {
        assert_eq!(rules(path, &function(path, "f", &chain)), [], "{path}");
    }
}

#[test]
fn a_duplicate_is_one_smell_whatever_its_layout_and_order() {
    for path in PATHS {
        let relaid: Vec<_> = calls(20).iter().map(|line| line.replace(", ", ",\n  ")).collect();
        let (f, g) = (function(path, "f", &calls(20)), function(path, "g", &relaid));
        let (found, swapped) = (all(&[(path, &(f.clone() + &g))]), all(&[(path, &(g + &f))]));
        assert_eq!(found.len(), 1, "{found:?}");
        assert_eq!(found[0].message, format!("40 lines in `g` repeat those at {path}:2 in `f`"));
        assert_eq!(found[0].identity, swapped[0].identity);
        let short = function(path, "f", &calls(5)) + &function(path, "g", &calls(5));
        assert_eq!(rules(path, &short), []);
    }
}

#[test]
fn many_copies_make_one_smell_each_and_not_one_for_each_pair() {
    let source = function("a.py", "f", &calls(12));
    let paths: Vec<_> = (0..200).map(|number| format!("{number:03}.py")).collect();
    let found = all(&paths.iter().map(|path| (&**path, &*source)).collect::<Vec<_>>());
    assert_eq!(found.len(), 199);
    assert!(found.iter().all(|smell| smell.original == Some(("000.py".into(), 2))));
}

#[test]
fn unwrap_counts_only_outside_tests_and_idioms() {
    let source = r#"
        fn a() { text.parse::<u8>().unwrap(); println!("{}", b.unwrap()); }
        fn b() { m.lock().unwrap(); Regex::new("a").unwrap(); "1".parse::<u8>().unwrap(); }
        fn c() { write!(s, "a").unwrap(); a.unwrap_or(1); "a.unwrap()"; /* a.unwrap() */ }
        #[cfg(all(test, unix))] mod tests { fn d() { a.unwrap(); } }
        #[tokio::test] #[ignore] async fn e() { a.unwrap(); }
        mod aids { #![cfg(test)] fn f() { a.unwrap(); } }
        #[cfg(not(test))] impl<T> G<T> { fn h() { a.unwrap(); } }
    "#;
    let found = all(&[("a.rs", source)]);
    let seen: Vec<_> = found.iter().map(|smell| (&*smell.scope, smell.weight)).collect();
    assert_eq!(seen, [("a", 12), ("a", 1), ("G::h", 1)]);
}

#[test]
fn a_todo_is_a_comment_that_opens_with_the_word_and_names_no_issue() {
    let source = "// TODO: one\n/* a\n * FIXME(2020-01-31) #4 */\n// TODO(#12): tracked\n\
        // TODOS\n// the TODO list\nlet a = '// TODO: text';\n";
    let found = all(&[("a.js", source)]);
    let seen: Vec<_> =
        found.iter().map(|it| (it.line, &*it.message, due_date(&it.message))).collect();
    assert_eq!(seen, [(1, "TODO: one", None), (3, "FIXME(2020-01-31) #4", Some("2020-01-31"))]);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let source = function("a.py", "f", &calls(70));
    let crlf = source.replace('\n', "\r\n");
    let expected = all(&[("a.py", &source)]);
    for bytes in
        [[b"\xef\xbb\xbf", crlf.as_bytes()].concat(), [crlf.as_bytes(), b"# caf\xe9"].concat()]
    {
        assert_eq!(
            smells(&[("a.py", &analyze("a.py", &bytes))], &LinterLimits::default()).concat(),
            expected
        );
    }
}

#[test]
fn what_cannot_be_read_says_why() {
    assert!(matches!(analyze("a.py", b"def (:"), FileAnalysis::Unparsable));
    assert!(matches!(analyze("a.py", &vec![b'\n'; MAX_FILE_BYTES + 1]), FileAnalysis::TooLarge));
    assert!(matches!(analyze("a.js", "a();".repeat(2000).as_bytes()), FileAnalysis::MachineMade));
}

#[test]
fn a_line_belongs_to_the_innermost_named_function() {
    let source = b"package a\nfunc (s *S[T]) f() {\n\tg(func() {\n\t\th()\n\t})\n}\nvar b = 1\n";
    assert_eq!(enclosing_function("a.go", source, 4).as_deref(), Some("S.f"));
    assert_eq!(enclosing_function("a.go", source, 7), None);
}

#[test]
fn tests_samples_and_bundles_are_not_product_code() {
    for path in ["tests/a.rs", "examples/a.go", "dist/a.js", "a.min.js", "build.rs", "a.txt"] {
        assert!(!is_product_code(Path::new(path)), "{path}");
    }
    assert!(is_product_code(Path::new("src/build.rs")));
}
