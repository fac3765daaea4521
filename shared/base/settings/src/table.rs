//! Applies one file's TOML to the settings built so far, key by key.

use std::collections::HashSet;

use hedgerow_formats::one_line;
use toml::{Table, Value};

use crate::value::wrong_type;
use crate::{Settings, SettingsError};

const MAX_KEY_CHARS: usize = 80;

/// A field of the settings: a value that a layer replaces, or a table that it merges into.
pub(crate) trait Setting {
    fn apply(&mut self, value: &Value, at: &KeyLocation) -> Result<(), SettingsError>;

    /// Adds `key` and, for a table, every key in it.
    fn list_keys(key: String, keys: &mut Vec<String>) {
        keys.push(key);
    }
}

/// Who wrote a value. It also marks the keys that a repository may set.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SetBy {
    Operator,
    Repository,
}

/// The file and key of a value, for error messages, and who wrote it.
pub(crate) struct KeyLocation<'a> {
    file: &'a str,
    author: SetBy,
    /// The `repos."KEY"` table that contains it, if any.
    within: String,
    key: String,
}

impl<'a> KeyLocation<'a> {
    pub(crate) fn top(file: &'a str, author: SetBy) -> Self {
        Self { file, author, within: String::new(), key: String::new() }
    }

    pub(crate) fn repo(file: &'a str, repo: &str) -> Self {
        Self { within: format!("repos.{repo:?}"), ..Self::top(file, SetBy::Operator) }
    }

    pub(crate) fn child(&self, name: &str) -> Self {
        let key = dotted(&self.key, &one_line(name, MAX_KEY_CHARS));
        Self { file: self.file, author: self.author, within: self.within.clone(), key }
    }

    /// Refuses the value unless its author is the operator, or among `others`.
    pub(crate) fn check_author(
        &self,
        value: &Value,
        others: &[SetBy],
    ) -> Result<(), SettingsError> {
        if self.author == SetBy::Operator || others.contains(&self.author) {
            return Ok(());
        }
        let key = canonical(&self.key);
        let what = if value.is_table() { format!("[{key}]") } else { format!("`{key}`") };
        Err(SettingsError::OperatorOnly { file: self.file.to_owned(), what })
    }

    pub(crate) fn refuse(&self, problem: impl Into<String>) -> SettingsError {
        let key = dotted(&self.within, &self.key);
        SettingsError::Value { file: self.file.to_owned(), key, problem: problem.into() }
    }

    /// The error for an unknown key. It suggests the nearest known key, preferring the same name in
    /// another table to a similar name in this one.
    pub(crate) fn unknown(&self) -> SettingsError {
        let key = canonical(&self.key);
        let (table, name) = table_and_name(&key);
        let distance = |known: &String| {
            let (known_table, known_name) = table_and_name(known);
            2 * strsim::damerau_levenshtein(name, known_name) + usize::from(table != known_table)
        };
        let nearest = known_keys().into_iter().min_by_key(distance).unwrap_or_default();
        let key = dotted(&self.within, &self.key);
        SettingsError::UnknownKey { file: self.file.to_owned(), key, nearest }
    }
}

/// Every table and key, dotted.
pub(crate) fn known_keys() -> Vec<String> {
    let mut keys = Vec::new();
    Settings::list_keys(String::new(), &mut keys);
    keys.retain(|key| !key.is_empty());
    keys
}

fn table_and_name(key: &str) -> (&str, &str) {
    key.rsplit_once('.').unwrap_or(("", key))
}

pub(crate) fn dotted(table: &str, name: &str) -> String {
    format!("{table}.{name}").trim_matches('.').to_owned()
}

/// The canonical spelling of a key or a keyword: lower case, with underscores.
pub(crate) fn canonical(name: &str) -> String {
    name.trim().to_lowercase().replace(['-', ' '], "_")
}

/// The table in `value`. It is an error if it has one key in two spellings.
pub(crate) fn entries<'v>(value: &'v Value, at: &KeyLocation) -> Result<&'v Table, SettingsError> {
    let table = value.as_table().ok_or_else(|| at.refuse(wrong_type("a table", value)))?;
    let mut seen = HashSet::new();
    match table.keys().find(|name| !seen.insert(canonical(name))) {
        Some(name) => Err(at.child(name).refuse("is set twice, in different spellings; keep one")),
        None => Ok(table),
    }
}

/// Declares tables of settings. A key is `key: Type = default;`. Before the semicolon it may have,
/// in this order: `, within RANGE`, `, checked FUNCTION`, and `, by Repository` if a repository may
/// set it.
macro_rules! table {
    ($($(#[$doc:meta])* $table:ident {
        $($(#[doc = $key_doc:literal])* $key:ident: $type:ty = $default:expr
            $(, within $range:expr)? $(, checked $check:ident)? $(, by $author:ident)?;)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq)]
        pub struct $table {
            $($(#[doc = $key_doc])* pub $key: $type,)*
        }

        impl Default for $table {
            fn default() -> Self {
                Self { $($key: $default,)* }
            }
        }

        impl $crate::table::Setting for $table {
            fn apply(
                &mut self,
                value: &toml::Value,
                at: &$crate::table::KeyLocation,
            ) -> Result<(), $crate::SettingsError> {
                for (name, value) in $crate::table::entries(value, at)? {
                    let at = at.child(name);
                    match $crate::table::canonical(name).as_str() {
                        $(stringify!($key) => {
                            at.check_author(value, &[$($crate::table::SetBy::$author)?])?;
                            self.$key.apply(value, &at)?;
                            $($crate::value::within(&self.$key, $range).map_err(|why| at.refuse(why))?;)?
                            $($check(&self.$key).map_err(|why| at.refuse(why))?;)?
                        })*
                        _ => return Err(at.unknown()),
                    }
                }
                Ok(())
            }

            fn list_keys(key: String, keys: &mut Vec<String>) {
                $(<$type>::list_keys($crate::table::dotted(&key, stringify!($key)), keys);)*
                keys.push(key);
            }
        }

        #[cfg(test)]
        impl $crate::reference::Documented for $table {
            fn keys() -> Vec<$crate::reference::DocumentedKey> {
                vec![$($crate::reference::DocumentedKey::new::<$type>(
                    stringify!($key),
                    concat!($($key_doc),*),
                    $default,
                    &[$(*($range).start(), *($range).end())?],
                    &[$($crate::table::SetBy::$author)?],
                ),)*]
            }
        }
    )*};
}
pub(crate) use table;
