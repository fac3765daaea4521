//! The words of a task that may lead to code.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hedgerow_formats::{in_list, pattern};

const MAX_WORDS: usize = 200;
const MAX_NAMED_FILES: usize = 5;
/// Words that nearly every task has, and the keywords of its code samples.
const COMMON: &str = "about acceptance actual add added after all also and any are assert because \
    been before bug but call called can case class code const could criteria def does doesn each \
    else error example expected fail fails false file fix for from func function get gets gives \
    has have here import instead into issue its last let like line main make module more most must \
    new none not now one only other output print problem python recent report reproduce result \
    return returns run same see self set should some str such test tests than that the their them \
    then there these they this traceback true use used using value version was were what when \
    where which while will with without work works would you";

pub(super) struct TaskWords {
    /// Each word as written, with how likely it is to be a name in the code. The likeliest is first.
    pub all: Vec<(String, u32)>,
    paths: BTreeSet<String>,
}

impl TaskWords {
    /// The least weight of a word that is written as code.
    pub const CODE: u32 = 4;

    pub fn of(task: &str) -> Self {
        let title = task.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
        let text = pattern!(r"https?://\S+").replace_all(task, " ");
        let mut weights = BTreeMap::<String, u32>::new();
        for found in pattern!(r"--[a-z][a-z0-9-]+|[A-Za-z_][A-Za-z0-9_]{2,79}").find_iter(&text) {
            let (before, after) = (&text[..found.start()], &text[found.end()..]);
            // An option's code is usually named after it.
            let word = found.as_str().trim_start_matches('-').replace('-', "_");
            let is_marked = before.ends_with(['`', '.', '@'])
                || before.ends_with("::")
                || after.starts_with(['`', '(']);
            let is_compound = pattern!(r"[a-z][A-Z]|[A-Za-z0-9]_[A-Za-z0-9]").is_match(&word);
            if word.starts_with("__") || !is_marked && in_list(COMMON, &word.to_lowercase()) {
                continue;
            }
            let weight = 1
                + 3 * u32::from(is_marked)
                + 4 * u32::from(is_compound)
                + 2 * u32::from(title.contains(found.as_str()));
            let known = weights.entry(word).or_default();
            *known = weight.max(*known);
        }
        let mut all = Vec::from_iter(weights);
        all.sort_by_key(|(_, weight)| Reverse(*weight));
        all.truncate(MAX_WORDS);
        let paths = pattern!(r"[\w./\\-]+\.[A-Za-z]{1,6}\b").find_iter(task);
        Self {
            all,
            paths: paths.map(|it| it.as_str().replace('\\', "/")).take(MAX_WORDS).collect(),
        }
    }

    pub fn count_in_path(&self, path: &Path) -> usize {
        let path = path.to_string_lossy().to_lowercase();
        let parts = Vec::from_iter(path.split(['/', '.', '-', '_']));
        let is_part = |word: &str| parts.iter().any(|part| part.eq_ignore_ascii_case(word));
        self.all.iter().take(30).filter(|(word, _)| is_part(word)).count()
    }

    /// The files that the task names, as a traceback or a link does, or by the end of their path.
    pub fn named_files<'a>(&self, files: &[&'a Path]) -> Vec<&'a Path> {
        let names =
            BTreeSet::from_iter(self.paths.iter().filter_map(|it| Path::new(it).file_name()));
        let files = files.iter().filter(|it| it.file_name().is_some_and(|it| names.contains(it)));
        let is_named = |file: &&Path| {
            self.paths.iter().any(|named| Path::new(named).ends_with(file) || file.ends_with(named))
        };
        files.copied().filter(is_named).take(MAX_NAMED_FILES).collect()
    }
}
