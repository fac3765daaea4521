//! The log that a Rust test program writes for `--logfile`. Ids are like nextest's.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{
    MAX_SHARED_MESSAGES, MAX_SHARED_NAME_BYTES, UNFINISHED, end_of, failure, result, start_of,
};
use crate::{TestOutcome, TestResult};

const MAX_TESTS: usize = 200_000;

/// The files that the Cargo runner script wrote for one test program.
pub struct LibtestFiles {
    /// Two lines: the package and the target.
    pub target: String,
    /// The output of `--list`. `None` for a program with its own harness.
    pub list: Option<String>,
    pub log: String,
    /// Used for messages alone, never for outcomes.
    pub output: String,
    /// `None` if the command was killed.
    pub status: Option<i32>,
}

pub fn parse(parts: &LibtestFiles) -> Option<Vec<TestResult>> {
    let (package, target) = parts.target.trim_end().split_once('\n')?;
    let program = match package.replace('-', "_") == target {
        true => package.to_owned(),
        false => format!("{package}::{target}"),
    };
    let mut listings = parts.list.iter().chain([&parts.log]);
    if program.len() > MAX_SHARED_NAME_BYTES || listings.any(|it| it.lines().count() > MAX_TESTS) {
        return None;
    }
    let succeeded = parts.status == Some(0);
    let ending = end_of(&parts.output);
    let whole_program_failed =
        || failure(program.clone(), format!("The test program failed.\n{ending}"));
    let Some(list) = &parts.list else {
        let passed = result(program.clone(), TestOutcome::Passed, None, None);
        return Some(vec![if succeeded { passed } else { whole_program_failed() }]);
    };

    let listed: HashSet<_> = list.lines().filter_map(|it| it.strip_suffix(": test")).collect();
    let logged = logged(&parts.log, &listed);
    let printed = printed_by_test(&parts.output);
    let numbered = number_doc_tests(logged.keys().copied());
    let mut endings = std::iter::repeat_n(ending, MAX_SHARED_MESSAGES);
    let mut next_ending = || endings.next().unwrap_or_default();
    let mut results = Vec::new();
    for (&name, &outcome) in &logged {
        let message = (outcome == TestOutcome::Failed).then(|| {
            printed.get(name).map_or_else(|| next_ending().to_owned(), |it| panic_first(it))
        });
        let name = numbered.get(name).map_or(name, String::as_str);
        results.push(result(format!("{program} {name}"), outcome, None, message));
    }
    if !succeeded {
        for name in listed.iter().filter(|it| !logged.contains_key(*it)) {
            let message = format!("{UNFINISHED}\n{}", next_ending());
            results.push(failure(format!("{program} {name}"), message));
        }
        if results.iter().all(|it| it.outcome != TestOutcome::Failed) {
            results.push(whole_program_failed());
        }
    }
    Some(results)
}

/// An entry is `ok NAME`, `failed NAME` or `ignored NAME`. The last two may have `: REASON`
/// before the name, and a reason may have several lines.
fn logged<'a>(log: &'a str, listed: &HashSet<&str>) -> BTreeMap<&'a str, TestOutcome> {
    let mut outcomes = BTreeMap::new();
    let mut with_reason = None;
    for line in log.lines() {
        if with_reason.is_none() {
            let (word, name) = line.split_once(' ').unwrap_or_default();
            let outcome = match word.trim_end_matches(':') {
                "ok" => TestOutcome::Passed,
                "failed" => TestOutcome::Failed,
                "ignored" => TestOutcome::Skipped,
                _ => continue,
            };
            if !word.ends_with(':') {
                outcomes.insert(name, outcome);
                continue;
            }
            with_reason = Some(outcome);
        }
        let last_word = line.rsplit(' ').next().filter(|it| listed.contains(it));
        if let Some(name) = last_word.or_else(|| doc_test_at_end(line)) {
            outcomes.extend(with_reason.take().map(|it| (name, it)));
        }
    }
    outcomes
}

fn doc_test_at_end(line: &str) -> Option<&str> {
    let (before, _) = line.split_once(" - ").filter(|_| line.contains("(line "))?;
    Some(&line[before.rfind(' ')? + 1..])
}

/// The sections headed `---- NAME stdout ----`.
fn printed_by_test(output: &str) -> HashMap<&str, &str> {
    let sections = output.split("\n---- ").filter_map(|it| it.split_once(" stdout ----\n"));
    sections.map(|(name, it)| (name, it.split("\n\nfailures:\n").next().unwrap_or(it))).collect()
}

/// Reorders a test's output: the panic message, its location, then what the test printed before.
fn panic_first(printed: &str) -> String {
    let Some((before, after)) = printed.rsplit_once(" panicked at ") else {
        return start_of(printed).to_owned();
    };
    let (place, text) = after.split_once(":\n").unwrap_or(("", after));
    let text = text.split("\nnote: run with `RUST_BACKTRACE").next().unwrap_or(text);
    let before = before.rsplit_once('\n').map_or("", |(it, _)| it);
    format!("{}\nat {place}\n{}", start_of(text).trim(), end_of(before))
}

/// Line numbers shift, so `src/lib.rs - add (line 40)` becomes `src/lib.rs - add (2)` if it is
/// the item's second example.
fn number_doc_tests<'a>(names: impl Iterator<Item = &'a str>) -> HashMap<&'a str, String> {
    let mut by_item = BTreeMap::<_, Vec<_>>::new();
    for name in names {
        if let Some((item, rest)) = name.rsplit_once("(line ")
            && let Some(Ok(line)) = rest.split(')').next().map(str::parse::<u64>)
        {
            by_item.entry(item).or_default().push((line, name));
        }
    }
    let mut numbered = HashMap::new();
    for (item, mut tests) in by_item {
        tests.sort_unstable();
        numbered.extend(tests.iter().zip(1..).map(|(it, n)| (it.1, format!("{item}({n})"))));
    }
    numbered
}
