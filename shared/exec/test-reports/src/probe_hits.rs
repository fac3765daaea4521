//! Reads which probes a test run reached, and ties them to tests.
//!
//! A probe appends a line `NUMBER<tab>GROUP`. The group is what the hooks put in `HEDGEROW_TEST`:
//! the id of a test, a file or a program, or nothing. Rust and Go add U+001F and what may be the
//! name of a test in that program.

use std::collections::{BTreeSet, HashMap};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use crate::chosen::is_within;
use crate::{files, merge};

const MAX_BYTES: u64 = 256 << 20;
const MAX_LABELS: usize = 200_000;

/// The probes that a test run reached, and under which tests.
#[derive(Clone, Debug, Default)]
pub struct ProbeHits {
    reached: BTreeSet<u32>,
    by_label: HashMap<(String, String), BTreeSet<u32>>,
    /// A limit was reached, so some tests may be missing.
    is_partial: bool,
}

impl ProbeHits {
    /// No hits unless `file` is a regular file. Lines that are not hits are ignored.
    pub fn read(file: &Path, checkout: &Path) -> Self {
        let Some((file, size)) = files::open_regular(file) else { return Self::default() };
        let root = format!("{}/", checkout.display());
        let mut hits = Self { is_partial: size > MAX_BYTES, ..Self::default() };
        for line in BufReader::new(file.take(MAX_BYTES)).split(b'\n').map_while(Result::ok) {
            let line = String::from_utf8_lossy(&line);
            let Some((Ok(probe), label)) = line.split_once('\t').map(|it| (it.0.parse(), it.1))
            else {
                continue;
            };
            hits.reached.insert(probe);
            hits.is_partial |= hits.by_label.len() >= MAX_LABELS;
            if !hits.is_partial {
                let (group, name) = label.split_once('\u{1f}').unwrap_or((label, ""));
                let label = (merge::plain_id(group, &root), name.to_owned());
                hits.by_label.entry(label).or_default().insert(probe);
            }
        }
        hits
    }

    pub fn has(&self, probe: u32) -> bool {
        self.reached.contains(&probe)
    }

    /// Those of `ids` that reached any of the probes. `None` if some hit cannot be tied to one of
    /// them, as at import time or under an unknown runner, so that all tests may matter.
    pub fn tests_of(&self, probes: &[u32], ids: &[String]) -> Option<Vec<String>> {
        if self.is_partial {
            return None;
        }
        let sorted: BTreeSet<&str> = ids.iter().map(String::as_str).collect();
        let within = |group: &str| -> Vec<String> {
            let near = sorted.range(group..).take_while(|it| it.starts_with(group));
            let inside = near.filter(|it| !group.is_empty() && is_within(it, group));
            inside.map(|it| (*it).to_owned()).collect()
        };
        let mut found = BTreeSet::new();
        for ((group, name), reached) in &self.by_label {
            if probes.iter().any(|it| reached.contains(it)) {
                // A thread may not be a test's, and a parameter may differ between runs.
                let named = format!("{group} {name}");
                let wider = [&named, group, group.split('[').next()?];
                found.extend(wider.into_iter().map(within).find(|it| !it.is_empty())?);
            }
        }
        Some(found.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hit_is_tied_to_the_narrowest_group_of_tests() {
        let ids = [
            "a.js::x > y",
            "a.py::t[1]",
            "a.py::t[2]",
            "a.py::tt",
            "shop TestA",
            "shop TestA/b",
            "shop TestAB",
            "shop/sub TestA",
            "shop::api sums",
        ]
        .map(str::to_owned);
        let file = tempfile::NamedTempFile::new().unwrap();
        let lines = "0\t/tree/a.js\n1\ta.py::t[1]\n2\ta.py::t[0x7f]\n3\tshop\u{1f}TestA\n\
                     4\tshop\u{1f}worker\n5\t\n6\tother\n-1\tx\nnoise\n";
        std::fs::write(&file, lines).unwrap();
        let hits = ProbeHits::read(file.path(), Path::new("/tree"));
        let tests = |probes: &[u32]| hits.tests_of(probes, &ids).map(|it| it.join(", "));
        assert_eq!(tests(&[0, 1]).unwrap(), "a.js::x > y, a.py::t[1]");
        assert_eq!(tests(&[2]).unwrap(), "a.py::t[1], a.py::t[2]");
        assert_eq!(tests(&[3]).unwrap(), "shop TestA, shop TestA/b");
        assert_eq!(tests(&[4]).unwrap(), "shop TestA, shop TestA/b, shop TestAB");
        assert_eq!([tests(&[1, 5]), tests(&[6]), tests(&[7])], [None, None, Some(String::new())]);
        assert!(hits.has(5) && !hits.has(7));
    }
}
