//! Inserts probes into source files, so that a test run records which lines it reached.
//!
//! `sites` finds the probe for each line, by the rules of a [`Dialect`]. Each probed file gets its
//! own copy of a helper from `helpers/`, which writes the lines that `ProbeHits` reads.

mod dialect;
mod go;
mod python;
mod rust;
mod script;
mod sites;

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use hedgerow_syntax::Language;
use hedgerow_syntax::tree_sitter::Tree;

use self::dialect::{Dialect, HelperValues, indent_at};
use self::sites::{LineOwner, ProbeSite, SiteMap};
use crate::{CodeFile, FileEdits, Hunk};

/// How one changed line is followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineProbe {
    /// The line ran if the probe with this number did.
    Probe(u32),
    /// It has code, but no probe can go there.
    Unknown,
}

/// The probes in one file.
#[derive(Clone, Debug, Default)]
pub struct ProbedFile {
    /// By line. A line with no code to run is absent.
    pub lines: BTreeMap<u32, LineProbe>,
}

/// Numbers the probes of one run, and collects the edited files.
pub struct Prober {
    hits: String,
    count: u32,
    files: BTreeMap<String, (ParsedSource, BTreeMap<ProbeSite, u32>)>,
}

/// A file with no syntax error.
#[derive(Clone)]
struct ParsedSource {
    bytes: Vec<u8>,
    tree: Tree,
    dialect: &'static dyn Dialect,
}

impl Prober {
    /// The probes append to the file at `hits`.
    pub fn new(hits: &Path) -> Self {
        Self { hits: hits.to_string_lossy().into_owned(), count: 0, files: BTreeMap::new() }
    }

    /// Probes the lines that the file's hunks add, and the places where they only remove code.
    pub fn probe_changes(&mut self, file: &CodeFile) -> ProbedFile {
        let Some(after) = file.after.as_ref().filter(|_| !has_only_types(&file.path)) else {
            return ProbedFile::default();
        };
        let hunks = file.hunks.iter().filter(|it| !it.is_inert);
        let Some(source) = ParsedSource::new(file.language, after) else {
            let lines = hunks.flat_map(|it| it.after.start..it.after.end.max(it.after.start + 1));
            return ProbedFile { lines: lines.map(|it| (it, LineProbe::Unknown)).collect() };
        };
        let before = file.before.as_deref().unwrap_or_default();
        let parsed_before = LazyCell::new(|| ParsedSource::new(file.language, before));
        let sites_before = LazyCell::new(|| parsed_before.as_ref().map(|it| it.sites()));
        let sites = source.sites();
        let mut owners = BTreeMap::new();
        for hunk in hunks {
            let added = Vec::from_iter(sites.lines(hunk.after.clone()));
            if added.is_empty()
                && let Some(indent) = removed_indent(before, sites_before.as_ref(), hunk)
                && let Some(owner) = sites.in_place_of(line_start(after, hunk.after.start), indent)
            {
                owners.entry(hunk.after.start).or_insert(owner);
            }
            owners.extend(added);
        }
        let lines = owners.into_iter().map(|(line, owner)| match owner {
            LineOwner::Site(site) => {
                (line, LineProbe::Probe(self.number(&file.path, &source, &site)))
            }
            LineOwner::Unknown => (line, LineProbe::Unknown),
        });
        ProbedFile { lines: lines.collect() }
    }

    /// Probes the start of every named function. Returns each one's probe and plain name.
    pub fn probe_functions(&mut self, path: &str, source: &[u8]) -> Vec<(u32, String)> {
        let language = Language::of(path).filter(|_| !has_only_types(path));
        let Some(source) = language.and_then(|it| ParsedSource::new(it, source)) else {
            return Vec::new();
        };
        let functions = source.sites().functions.into_iter();
        functions.map(|(site, name)| (self.number(path, &source, &site), name)).collect()
    }

    /// Every call for one path must pass the same source.
    fn number(&mut self, path: &str, source: &ParsedSource, site: &ProbeSite) -> u32 {
        let file = self.files.entry(path.to_owned());
        let (_, numbers) = file.or_insert_with(|| (source.clone(), BTreeMap::new()));
        *numbers.entry(site.clone()).or_insert_with(|| {
            self.count += 1;
            self.count - 1
        })
    }

    pub fn into_edits(self) -> FileEdits {
        let edit = |(path, (source, numbers)): (_, (ParsedSource, _))| {
            (path, Some(source.with_probes(&numbers, &self.hits)))
        };
        self.files.into_iter().map(edit).collect()
    }
}

impl ParsedSource {
    fn new(language: Language, bytes: &[u8]) -> Option<Self> {
        let dialect: &dyn Dialect = match language {
            Language::Python => &python::PythonProbes,
            Language::Rust => &rust::RustProbes,
            Language::Go => &go::GoProbes,
            Language::JavaScript => &script::ScriptProbes { is_typed: false },
            Language::TypeScript | Language::Tsx => &script::ScriptProbes { is_typed: true },
        };
        // The parser reads only UTF-8. Letters in place of other bytes keep the offsets.
        let letters = |it: std::str::Utf8Chunk<'_>| {
            [it.valid().as_bytes(), &b"x".repeat(it.invalid().len())].concat()
        };
        let readable = Vec::from_iter(bytes.utf8_chunks().flat_map(letters));
        let tree = hedgerow_syntax::parse(language, readable)?;
        (!tree.root_node().has_error()).then(|| Self { bytes: bytes.to_vec(), tree, dialect })
    }

    fn sites(&self) -> SiteMap<'_> {
        SiteMap::of(self.tree.root_node(), &self.bytes, self.dialect)
    }

    fn with_probes(&self, numbers: &BTreeMap<ProbeSite, u32>, hits: &str) -> Vec<u8> {
        let all = || numbers.values().copied();
        let (first, last) = (all().min().unwrap_or_default(), all().max().unwrap_or_default());
        let values = HelperValues { hits, probes: first..last + 1 };
        // At one offset: the ends of wrapped code, innermost first, then the helper, then probes.
        let helper = self.dialect.helper(self.tree.root_node(), &self.bytes, &values);
        let mut inserts = Vec::from_iter(helper.into_iter().map(|it| (it.0, 1, Reverse(0), it.1)));
        for (ProbeSite { place, is_on_import }, &number) in numbers {
            let call = self.dialect.call(&values, number, *is_on_import);
            let end = place.closing.map_or(usize::MAX, |it| it.0);
            let text = format!("{}{call}{}", place.prefix, place.suffix);
            inserts.push((place.at, 2, Reverse(end), text));
            inserts.extend(place.closing.map(|it| (it.0, 0, Reverse(place.at), it.1.to_owned())));
        }
        inserts.sort();
        let (mut probed, mut copied) = (Vec::new(), 0);
        for (at, _, _, text) in inserts {
            probed.extend(&self.bytes[copied..at]);
            probed.extend(text.as_bytes());
            copied = at;
        }
        [&probed, &self.bytes[copied..]].concat()
    }
}

fn has_only_types(path: &str) -> bool {
    [".pyi", ".d.ts", ".d.mts", ".d.cts"].iter().any(|it| path.ends_with(it))
}

/// The indentation of the code that a hunk removes. `None` if that is only whole definitions.
fn removed_indent<'a>(
    before: &'a [u8],
    sites: Option<&SiteMap<'_>>,
    hunk: &Hunk,
) -> Option<&'a [u8]> {
    let removed: &Range<u32> = &hunk.before;
    let line = match sites {
        Some(sites) => sites.first_line_outside_definitions(removed)?,
        None => removed.clone().next()?,
    };
    Some(indent_at(before, line_start(before, line)))
}

fn line_start(source: &[u8], line: u32) -> usize {
    let lines = source.split_inclusive(|it| *it == b'\n');
    lines.take(line.saturating_sub(1) as usize).map(<[u8]>::len).sum()
}
