//! A program's arguments, sorted into options and operands.

use crate::text::in_table;

pub(crate) struct ProgramCall<'a> {
    /// The program's name, without its folder.
    pub name: &'a str,
    pub words: &'a [String],
    pub input: &'a str,
}

#[derive(Default)]
pub(crate) struct Arguments {
    options: Vec<(String, Option<String>)>,
    pub operands: Vec<String>,
}

impl ProgramCall<'_> {
    /// Parses the arguments. `valued` lists the options that take a value.
    pub fn arguments(&self, valued: &str) -> Arguments {
        Arguments::parse(self.words, valued, false)
    }

    /// For a program whose options end at its first operand.
    pub fn leading(&self, valued: &str) -> Arguments {
        Arguments::parse(self.words, valued, true)
    }

    pub fn is(&self, table: &str) -> bool {
        in_table(table, self.name)
    }

    pub fn has_word(&self, table: &str) -> bool {
        self.words.iter().any(|word| in_table(table, word))
    }

    pub fn only_asks_for_help(&self) -> bool {
        matches!(self.words, [only] if only == "--help" || only == "--version")
    }
}

impl Arguments {
    fn parse(words: &[String], valued: &str, stop_at_operand: bool) -> Self {
        let mut parsed = Self::default();
        let mut words = words.iter();
        while let Some(word) = words.next() {
            if word == "--" {
                break;
            } else if word == "-" || !word.starts_with('-') {
                parsed.operands.push(word.clone());
                if stop_at_operand {
                    break;
                }
            } else if word.starts_with("--") || in_table(valued, word) {
                parsed.options.push(match word.split_once('=') {
                    Some((name, value)) => (name.into(), Some(value.into())),
                    None if in_table(valued, word) => (word.clone(), words.next().cloned()),
                    None => (word.clone(), None),
                });
            } else {
                for (at, letter) in word.char_indices().skip(1) {
                    let name = format!("-{letter}");
                    if in_table(valued, &name) {
                        let attached =
                            Some(&word[at + letter.len_utf8()..]).filter(|v| !v.is_empty());
                        let value = attached.map(String::from).or_else(|| words.next().cloned());
                        parsed.options.push((name, value));
                        break;
                    }
                    parsed.options.push((name, None));
                }
            }
        }
        parsed.operands.extend(words.cloned());
        parsed
    }

    pub fn has(&self, table: &str) -> bool {
        self.options.iter().any(|(name, _)| in_table(table, name))
    }

    pub fn values<'s>(&'s self, table: &'s str) -> impl Iterator<Item = &'s String> {
        let named = self.options.iter().filter(move |(name, _)| in_table(table, name));
        named.filter_map(|(_, value)| value.as_ref())
    }

    pub fn value<'s>(&'s self, table: &'s str) -> Option<&'s String> {
        self.values(table).last()
    }

    /// The operand at this index, or "" if there is none.
    pub fn operand(&self, at: usize) -> &str {
        self.operands.get(at).map_or("", String::as_str)
    }

    pub fn after(&self, count: usize) -> &[String] {
        self.operands.get(count..).unwrap_or_default()
    }
}
