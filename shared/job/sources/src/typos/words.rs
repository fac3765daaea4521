//! Decides which misspelt words can be corrected with no doubt. The dictionary only nominates: the
//! sentence around a word, and the rest of the repository, can each veto it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use hedgerow_formats::{in_list, pattern};
use strsim::osa_distance;

use super::files::ProseFormat;
use super::prose::{Passage, passages};
use super::repeats::repeated_words;
use super::settings::SpellingSettings;
use super::{Correction, MistakeKind, TextSurvey};

/// Lines of `typo correction`.
const DICTIONARY: &str = include_str!(concat!(env!("OUT_DIR"), "/corrections.txt"));
/// Words that are common in English, and in no other language that is written in plain letters.
const ENGLISH: &str = "the and that with this for from not are was be it is of to if when which \
    should you we can have has or by all only but then than will what would its their there they \
    how use does any";
const OTHER_LANGUAGES: &str = "le les des une est pour dans avec sur qui que pas vous der das und \
    ist nicht mit ein eine wird von auf el los las una por para con del como il che di sono het \
    een niet och att dla jest nie yang dan lorem ipsum dolor amet";
/// A shorter word is often an abbreviation.
const MIN_LETTERS: usize = 5;
/// A word this long is no name or term that happens to look like a typo.
const SURE_LETTERS: usize = 8;
/// The line lengths at which linters and formatters usually object.
const LINE_LIMITS: [usize; 7] = [79, 80, 88, 99, 100, 119, 120];

/// Collects the words of each file, and then judges the misspelt ones.
pub(super) struct WordSurvey {
    dictionary: HashMap<&'static str, &'static str>,
    /// How often each word occurs anywhere, in lower case.
    counts: HashMap<String, usize>,
    /// The misspelt words that also occur in code, data or settings, or are quoted.
    names: HashSet<&'static str>,
    found: BTreeMap<&'static str, Vec<Correction>>,
    repeats: Vec<Correction>,
}

impl WordSurvey {
    pub(super) fn new() -> Self {
        Self {
            dictionary: DICTIONARY.lines().filter_map(|line| line.split_once(' ')).collect(),
            counts: HashMap::new(),
            names: HashSet::new(),
            found: BTreeMap::new(),
            repeats: Vec::new(),
        }
    }

    /// With no `format`, the file only shows which words the project uses.
    pub(super) fn read(
        &mut self,
        (path, text): (&str, &str),
        format: Option<ProseFormat>,
        settings: &SpellingSettings,
    ) {
        let mut misspelt = Vec::new();
        for word in pattern!(r"[A-Z]?[a-z]+|[A-Z]+").find_iter(text) {
            let lower = word.as_str().to_ascii_lowercase();
            let entry = self.dictionary.get_key_value(lower.as_str());
            let entry = entry.filter(|(typo, right)| is_plain_slip(typo, right));
            misspelt.extend(entry.map(|(typo, right)| (word.range(), *typo, *right)));
            *self.counts.entry(lower).or_default() += 1;
        }
        let repeated = format.map(|_| repeated_words(text)).unwrap_or_default();
        let Some(format) = format.filter(|_| !misspelt.is_empty() || !repeated.is_empty()) else {
            return self.names.extend(misspelt.iter().map(|(_, typo, _)| *typo));
        };
        let (passages, ignored) = (passages(format, text), settings.ignored_in(text));
        let is_english_file = is_english(&words_of(text, &passages));
        let passage_at = |at: &Range<usize>| {
            let passage = passages.iter().find(|it| it.parts.iter().any(|part| holds(part, at)));
            passage.filter(|_| is_ordinary_word(text, at))
        };
        let may_correct = |passage: &Passage, at: &Range<usize>, right: &str| {
            let (words, line) = (words_of(text, std::slice::from_ref(passage)), line_at(text, at));
            let width = line.chars().count();
            let passes = |limit: &usize| width <= *limit && width + right.len() > limit + at.len();
            let spoils_layout = passage.has_fixed_width && right.len() != at.len()
                || matches!(format, ProseFormat::Source(_)) && LINE_LIMITS.iter().any(passes);
            let has_english = words.iter().any(|word| in_list(ENGLISH, word));
            is_english_file
                && (has_english || at.len() >= SURE_LETTERS)
                && !words.iter().any(|word| is_foreign(word) || forbids_changes(word))
                && !looks_like_code(line, format)
                && !spoils_layout
                && !ignored.iter().any(|part| holds(part, at))
                && !settings.ignores_word(&text[at.clone()])
        };
        let correction = |at, to| Correction::new(MistakeKind::Typo, (path, text), at, to);
        for (at, typo, right) in misspelt {
            let Some(passage) = passage_at(&at) else {
                self.names.insert(typo);
                continue;
            };
            if may_correct(passage, &at, right) {
                let to = match &text[at.clone()] == typo {
                    true => right.to_owned(),
                    false => right[..1].to_ascii_uppercase() + &right[1..],
                };
                self.found.entry(typo).or_default().push(correction(at, to));
            }
        }
        for (at, word) in repeated {
            if passage_at(&at).is_some_and(|passage| may_correct(passage, &at, word)) {
                self.repeats.push(correction(at, word.to_owned()));
            }
        }
    }

    pub(super) fn finish(mut self, survey: &mut TextSurvey) {
        survey.corrections.append(&mut self.repeats);
        for (typo, corrections) in std::mem::take(&mut self.found) {
            match self.doubt_about(typo) {
                Some(why) => survey.doubtful.push((format!("\"{typo}\""), why)),
                None => survey.corrections.extend(corrections),
            }
        }
    }

    fn doubt_about(&self, typo: &str) -> Option<String> {
        let right = *self.dictionary.get(typo)?;
        let count = |word: &str| self.counts.get(word).copied().unwrap_or_default();
        if self.names.contains(typo) {
            return Some("it is also in code, data or a name".to_owned());
        }
        if count(typo) >= 3 && count(typo) > count(right) {
            return Some("it is how this project writes the word".to_owned());
        }
        // Two letters in the wrong order leave little doubt about the word that was meant.
        let is_swap = has_same_letters(typo, right);
        if count(right) == 0 && typo.len() + usize::from(is_swap) < SURE_LETTERS {
            return Some(format!("it may not mean \"{right}\", which the project never uses"));
        }
        let distance = osa_distance(typo, right);
        let rivals = self.counts.iter().filter(|(word, uses)| {
            word.len().abs_diff(typo.len()) <= distance
                && **uses * 4 >= count(right)
                && *word != right
                && !self.dictionary.contains_key(word.as_str())
                && osa_distance(typo, word) <= distance
        });
        let rival = rivals.map(|(word, _)| word).min().filter(|_| !is_swap)?;
        Some(format!("it may mean \"{right}\" or \"{rival}\""))
    }
}

fn holds(part: &Range<usize>, at: &Range<usize>) -> bool {
    part.start <= at.start && at.end <= part.end
}

/// Whether `typo` is a slip of the hand, and not an abbreviation or another accepted spelling.
fn is_plain_slip(typo: &str, right: &str) -> bool {
    if typo.len() < MIN_LETTERS {
        return typo.len() > 2 && in_list(ENGLISH, right) && has_same_letters(typo, right);
    }
    let usual = |word: &str| {
        let word = pattern!(r"e?[ai]b(le|ly|ility|ilities)$").replace(word, "ab$1");
        let word = pattern!(r"or(s?)$").replace(&word, "er$1");
        pattern!(r"is(e|ing|ation)").replace(&word, "iz$1").replace("our", "or")
    };
    let most = if typo.len() < SURE_LETTERS { 1 } else { 2 };
    // A word that is only cut short, or has another prefix, may be meant.
    let is_form = right.starts_with(typo) && right.len() > typo.len() + 1
        || typo.starts_with("un") != right.starts_with("un")
        || typo.strip_suffix('s') == Some(right) && !typo.ends_with("ss");
    // British English doubles these letters before an ending.
    let is_doubled = pattern!(r"(?:(s)s|(l)l)(es|ed|ing|er)$").replace(typo, "$1$2$3") == right;
    osa_distance(typo, right) <= most && usual(typo) != usual(right) && !is_form && !is_doubled
}

fn has_same_letters(one: &str, other: &str) -> bool {
    let sorted = |word: &str| {
        let mut letters = Vec::from(word);
        letters.sort_unstable();
        letters
    };
    sorted(one) == sorted(other)
}

/// Whether the word stands in a sentence: not quoted, not part of a path or an identifier, and not
/// capitalised as a name is.
fn is_ordinary_word(text: &str, at: &Range<usize>) -> bool {
    let start = text[..at.start].rfind('\n').map_or(0, |end| end + 1);
    let (before, word) = (text[start..at.start].trim_start_matches('\u{feff}'), &text[at.clone()]);
    let after = text[at.end..].lines().next().unwrap_or_default();
    let starts = pattern!(r#"(?:^|\s|"""|^\s*(?:#|//))(?:\(|\[|\*\*|(?:non|un|re|pre)-)?$"#);
    let ends = pattern!(r#"^(?:\*\*)?\)?[.,;:!?]?\)?(?:\*\*)?(?:\s|$|""")|^\]\("#);
    let is_wrapped = before.ends_with(['(', '*']) && after.starts_with([')', '*']);
    let is_quoted = before.replace("\"\"\"", "").matches(['"', '“', '”']).count() % 2 == 1;
    let is_first = pattern!(r"^\W*$|[.!?] +$").is_match(before);
    let is_label = is_first && after.starts_with(':');
    let is_name = match word.bytes().filter(u8::is_ascii_uppercase).count() {
        0 => false,
        1 => !is_first || pattern!(r"^ [A-Z]").is_match(after) || word.len() < SURE_LETTERS - 1,
        _ => true,
    };
    starts.is_match(before)
        && ends.is_match(after)
        && !(is_wrapped || is_quoted || is_label || is_name)
}

fn line_at<'t>(text: &'t str, at: &Range<usize>) -> &'t str {
    let start = text[..at.start].rfind('\n').map_or(0, |end| end + 1);
    text[start..].lines().next().unwrap_or_default()
}

/// Whether the line is a template's tag, or code that was commented out.
fn looks_like_code(line: &str, format: ProseFormat) -> bool {
    let code = pattern!(
        r"^\s*(?:#|//)\s*(?:(?:import|let|var|const|def|fn|func) |[\w.]+ [-+:]?= |.*(?:[{}]|\);)$)"
    );
    line.contains("{%") || matches!(format, ProseFormat::Source(_)) && code.is_match(line)
}

fn words_of(text: &str, passages: &[Passage]) -> Vec<String> {
    let parts = passages.iter().flat_map(|passage| &passage.parts);
    let words = parts.flat_map(|part| text[part.clone()].split_whitespace());
    let words = words.map(|word| word.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase());
    words.filter(|word| !word.is_empty()).collect()
}

fn is_foreign(word: &str) -> bool {
    in_list(OTHER_LANGUAGES, word) || word.chars().any(|c| c.is_alphabetic() && !c.is_ascii())
}

fn is_english(words: &[String]) -> bool {
    let english = words.iter().filter(|word| in_list(ENGLISH, word)).count();
    english * 20 >= words.len() && english > 4 * words.iter().filter(|it| is_foreign(it)).count()
}

/// Whether a paragraph with this word is legal text, credits people, or is about spelling.
fn forbids_changes(word: &str) -> bool {
    pattern!(r"^(?:copyright|warrant|thanks|authors?$|typos?\b|misspel|mistyp|spell|codespell|cspell|sic$)")
        .is_match(word)
}
