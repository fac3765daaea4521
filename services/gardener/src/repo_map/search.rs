//! Where the task's words are in the code: their definitions, their tests, and the files that have
//! the most of the rare ones.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use hedgerow_syntax::is_test_path;
use regex::Regex;

use super::definitions::{self, NameDefinition};
use super::shown;
use super::task_words::TaskWords;

const MAX_NAMES_BYTES: usize = 480;
const MAX_PLACES: usize = 2;
/// A word that is defined more often than this points nowhere, and is no longer looked for.
const MAX_DEFINITIONS: usize = 12;
const MAX_RELATED_FILES: usize = 3;
const MAX_RELATED_TESTS: usize = 2;

pub(super) struct WordSearch<'a> {
    pub words: &'a TaskWords,
    /// Matches any of the words, in any case, also as a part of a name with underscores.
    pattern: Option<Regex>,
    /// The weight of each word, in lower case.
    weights: HashMap<String, u32>,
    files: Vec<SearchedFile>,
    /// By name, with indexes into `files`.
    definitions: HashMap<String, Vec<(usize, NameDefinition)>>,
}

struct SearchedFile {
    path: PathBuf,
    is_test: bool,
    lines: usize,
    /// For each word in lower case: how often it occurs, and on which line it first does.
    uses: BTreeMap<String, (usize, usize)>,
}

impl<'a> WordSearch<'a> {
    pub fn new(words: &'a TaskWords) -> Self {
        let mut longest_first = Vec::from_iter(words.all.iter().map(|(word, _)| word.as_str()));
        longest_first.sort_by_key(|word| Reverse(word.len()));
        let pattern = format!(r"(?i-u)(?:\b|_)(?:{})", longest_first.join("|"));
        let pattern = Regex::new(&pattern).ok().filter(|_| !words.all.is_empty());
        let weights = words.all.iter().rev().map(|(word, weight)| (key(word), *weight)).collect();
        Self { words, pattern, weights, files: Vec::new(), definitions: HashMap::new() }
    }

    pub fn add(&mut self, path: &Path, content: &[u8]) {
        let (Some(pattern), text) = (&self.pattern, String::from_utf8_lossy(content)) else {
            return;
        };
        let (mut uses, mut line, mut counted) = (BTreeMap::new(), 1, 0);
        for found in pattern.find_iter(&text) {
            if !text[found.end()..].starts_with(|c: char| c.is_ascii_lowercase()) {
                line += text[counted..found.start()].matches('\n').count();
                counted = found.start();
                uses.entry(key(found.as_str())).or_insert((0, line)).0 += 1;
            }
        }
        let is_test = is_test_path(path);
        let is_open =
            |name: &str| self.definitions.get(name).map_or(0, Vec::len) <= MAX_DEFINITIONS;
        let names = self.words.all.iter().map(|(word, _)| word.as_str());
        let wanted = Vec::from_iter(names.filter(|it| is_open(it) && uses.contains_key(&key(it))));
        if !is_test && !wanted.is_empty() {
            for found in definitions::find(path, &text, |name| wanted.contains(&name)) {
                let places = self.definitions.entry(found.name.clone()).or_default();
                places.push((self.files.len(), found));
            }
        }
        self.files.push(SearchedFile {
            path: path.into(),
            is_test,
            lines: text.lines().count(),
            uses,
        });
    }

    /// Lines for the map, and the files that they name.
    pub fn findings(&self) -> (String, Vec<&Path>) {
        let (scores, mut related) = (self.scores(), Vec::new());
        let mut names = String::new();
        for (word, weight) in &self.words.all {
            let Some(places) = self.definitions.get(word) else { continue };
            let limit = if *weight >= TaskWords::CODE { MAX_DEFINITIONS } else { 2 };
            let mut places = Vec::from_iter(places);
            places.sort_by(|(a, _), (b, _)| scores[*b].total_cmp(&scores[*a]));
            let line = self.line_for(word, &places, &scores);
            if places.len() <= limit && names.len() + line.len() <= MAX_NAMES_BYTES {
                names += &line;
                related.extend(places.first().map(|(file, _)| self.files[*file].path.as_path()));
            }
        }
        if !names.is_empty() {
            names.insert_str(0, "Where the task's names are defined:\n");
        }
        let mut ranked = Vec::from_iter((0..self.files.len()).filter(|at| scores[*at] > 0.0));
        ranked.sort_by(|a, b| scores[*b].total_cmp(&scores[*a]));
        let best = |is_test, count| {
            let files = ranked.iter().map(|at| &self.files[*at]);
            files.filter(move |file| file.is_test == is_test).take(count)
        };
        let best =
            Vec::from_iter(best(false, MAX_RELATED_FILES).chain(best(true, MAX_RELATED_TESTS)));
        if !best.is_empty() {
            let files = best.iter().map(|file| format!("{} ({})", shown(&file.path), file.lines));
            let files = Vec::from_iter(files).join(", ");
            names += &format!("Files that share the most words with the task (lines): {files}\n");
        }
        related.extend(best.iter().map(|file| file.path.as_path()));
        (names, related)
    }

    fn line_for(&self, word: &str, places: &[&(usize, NameDefinition)], scores: &[f64]) -> String {
        let place = |(file, found): &&(usize, NameDefinition)| {
            let (path, first) = (shown(&self.files[*file].path), found.first_line);
            match found.last_line {
                last if last > first => format!("{path}:{first}-{last}"),
                _ => format!("{path}:{first}"),
            }
        };
        let mut line = Vec::from_iter(places.iter().take(MAX_PLACES).map(place)).join(", ");
        if places.len() > MAX_PLACES {
            line += &format!(" and {} more", places.len() - MAX_PLACES);
        }
        let (key, tests) = (key(word), self.files.iter().zip(scores).filter(|(it, _)| it.is_test));
        let tests = tests.filter_map(|(file, score)| {
            let (count, first) = file.uses.get(&key)?;
            Some((file, first, score * (*count as f64).ln_1p()))
        });
        if let Some((file, first, _)) = tests.max_by(|a, b| a.2.total_cmp(&b.2)) {
            line += &format!("; tested from {}:{first}", shown(&file.path));
        }
        format!("{word}: {line}\n")
    }

    /// Each file's BM25 score for the task's words: rare words count most, and length counts against.
    fn scores(&self) -> Vec<f64> {
        let mut files_with = HashMap::<&str, f64>::new();
        for word in self.files.iter().flat_map(|file| file.uses.keys()) {
            *files_with.entry(word).or_default() += 1.0;
        }
        let total = self.files.len() as f64;
        let usual_lines = self.files.iter().map(|it| it.lines as f64).sum::<f64>().max(1.0) / total;
        let score = |file: &SearchedFile| {
            let damping = 1.2 * (0.5 + 0.5 * file.lines as f64 / usual_lines);
            let of_word = |(word, (count, _)): (&String, &(usize, usize))| {
                let (count, files) = (*count as f64, files_with[word.as_str()]);
                let weight = f64::from(self.weights.get(word).copied().unwrap_or(1));
                weight * ((total - files + 0.5) / (files + 0.5)).ln_1p() * count / (count + damping)
            };
            file.uses.iter().map(of_word).sum()
        };
        self.files.iter().map(score).collect()
    }
}

fn key(word: &str) -> String {
    word.trim_start_matches('_').to_ascii_lowercase()
}
