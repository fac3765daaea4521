//! Changes an input by a byte, a word, a line or a JSON value.

use std::ops::Range;

use fastrand::Rng;
use serde_json::Deserializer;
use serde_json::value::RawValue;

const MAX_BYTES: usize = 32 * 1024;

/// What tends to upset any reader of text.
#[rustfmt::skip]
const MARKS: &[&str] = &[
    "\n", "\n\n", "\r", "\r\n", " ", "    ", "\t", "\0", "\x1b[", "\u{85}", "\u{a0}", "\u{2028}",
    "\u{feff}", "é", "İ", "٣", "：", "🌱", "\\", "\"", "'", "`", "```", "*", "#", "- ", "> ", ":",
    ".", "..", "/", "%", "(", ")", "[", "]", "{", "}", "<", ">",
];
#[rustfmt::skip]
const VALUES: &[&str] = &[
    "0", "1", "-1", "0.5", "1e999", "4294967295", "9223372036854775807", "-9223372036854775808",
    "18446744073709551615", "null", "true", "[]", "{}", "[null]", r#""""#, r#""é""#, r#""\u0000""#,
];

type Part = fn(&mut Rng, &[u8]) -> Range<usize>;

/// `donor` is another input to take parts from, and `words` mean something to the parser.
pub fn mutate(rng: &mut Rng, input: &mut Vec<u8>, donor: &[u8], words: &[&str]) {
    let parts: [Part; 5] = [point, few_bytes, word, line, json_value];
    let part = parts[rng.usize(..parts.len())];
    let place = part(rng, input);
    let mut pick = |list: &[&str]| rng.choice(list).map_or(Vec::new(), |it| it.as_bytes().into());
    let (mark, value, known) = (pick(MARKS), pick(VALUES), pick(words));
    let replacement = match rng.u8(..10) {
        0 => Vec::new(),
        1 => vec![rng.u8(..)],
        2 => input[place.clone()].repeat(1 << rng.u8(1..5)),
        3 | 4 => mark,
        5 | 6 => value,
        7 => known,
        _ => donor[part(rng, donor)].to_vec(),
    };
    input.splice(place, replacement);
    input.truncate(MAX_BYTES);
}

fn point(rng: &mut Rng, input: &[u8]) -> Range<usize> {
    let at = rng.usize(..=input.len());
    at..at
}

fn few_bytes(rng: &mut Rng, input: &[u8]) -> Range<usize> {
    let start = point(rng, input).start;
    start..input.len().min(start + rng.usize(1..9))
}

fn word(rng: &mut Rng, input: &[u8]) -> Range<usize> {
    between(rng, input, |byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
}

fn line(rng: &mut Rng, input: &[u8]) -> Range<usize> {
    let line = between(rng, input, |byte| *byte == b'\n');
    line.start..input.len().min(line.end + 1)
}

fn between(rng: &mut Rng, input: &[u8], is_edge: fn(&u8) -> bool) -> Range<usize> {
    let (before, after) = input.split_at(point(rng, input).start);
    let start = before.iter().rposition(is_edge).map_or(0, |edge| edge + 1);
    start..before.len() + after.iter().position(is_edge).unwrap_or(after.len())
}

/// The next that follows a `:` or an `=`, or else a word.
fn json_value(rng: &mut Rng, input: &[u8]) -> Range<usize> {
    let signs = (point(rng, input).start..input.len()).filter(|at| b":=".contains(&input[*at]));
    let mut values = signs.filter_map(|sign| {
        let mut values = Deserializer::from_slice(&input[sign + 1..]).into_iter::<&RawValue>();
        values.next()?.ok()?;
        Some(sign + 1..sign + 1 + values.byte_offset())
    });
    values.next().unwrap_or_else(|| word(rng, input))
}
