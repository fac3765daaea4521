//! Picks values out of a large JSON text without building its tree, which can take thirty times
//! the text's size.

use std::fmt;

use serde::de::{DeserializeOwned, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// The limit for one string or number. It is longer than any comment that a forge accepts.
const MAX_SCALAR_BYTES: usize = 2 << 20;

/// An unparsed value within a JSON text. As with indexing `serde_json::Value`, a value that is
/// missing or has another type reads as null.
#[derive(Clone, Copy, Debug)]
pub struct LazyJson<'a>(&'a str);

impl<'a> LazyJson<'a> {
    pub const NULL: Self = Self("null");

    /// Checks the syntax of the whole text.
    pub fn parse(text: &'a [u8]) -> Result<Self, serde_json::Error> {
        serde_json::from_slice(text).map(|whole: &RawValue| Self(whole.get()))
    }

    /// Gets several fields of an object in one pass.
    pub fn fields<const N: usize>(self, names: [&str; N]) -> [Self; N] {
        let found =
            self.0.starts_with('{').then(|| self.reader().deserialize_map(FieldsVisitor(names)));
        found.and_then(Result::ok).unwrap_or([Self::NULL; N])
    }

    pub fn field(self, name: &str) -> Self {
        self.fields([name])[0]
    }

    /// Whether `predicate` is true for every item of a list. It stops at the first item that fails.
    pub fn all(self, predicate: impl FnMut(Self) -> bool) -> bool {
        !self.is_list() || self.reader().deserialize_seq(ItemsVisitor(predicate)).is_ok()
    }

    /// A list's first `max` items.
    pub fn first(self, max: usize) -> Vec<Self> {
        let mut items = Vec::new();
        self.all(|item| {
            items.push(item);
            items.len() < max
        });
        items
    }

    pub fn is_list(self) -> bool {
        self.0.starts_with('[')
    }

    pub fn is_null(self) -> bool {
        self.0 == Self::NULL.0
    }

    /// The string, number or boolean, if it has type `T` and is at most 2 MiB long.
    pub fn scalar<T: DeserializeOwned>(self) -> Option<T> {
        let is_worth_reading = !self.is_null() && self.0.len() <= MAX_SCALAR_BYTES;
        is_worth_reading.then(|| serde_json::from_str(self.0).ok()).flatten()
    }

    pub fn text(self) -> Option<String> {
        self.scalar()
    }

    fn reader(self) -> serde_json::Deserializer<serde_json::de::StrRead<'a>> {
        serde_json::Deserializer::from_str(self.0)
    }
}

struct FieldsVisitor<'n, const N: usize>([&'n str; N]);

impl<'a, const N: usize> Visitor<'a> for FieldsVisitor<'_, N> {
    type Value = [LazyJson<'a>; N];

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut found = [LazyJson::NULL; N];
        while let Some((name, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            let name = LazyJson(name.get()).text();
            if let Some(at) = self.0.iter().position(|wanted| Some(*wanted) == name.as_deref()) {
                found[at] = LazyJson(value.get());
            }
        }
        Ok(found)
    }
}

struct ItemsVisitor<F>(F);

impl<'a, F: FnMut(LazyJson<'a>) -> bool> Visitor<'a> for ItemsVisitor<F> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut list: A) -> Result<(), A::Error> {
        while let Some(item) = list.next_element::<&RawValue>()? {
            if !self.0(LazyJson(item.get())) {
                return Err(A::Error::custom("no more items are wanted"));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_what_a_tree_would_hold() {
        let text = br#" { "a": 1, "\u0062": [ "x\n", { "c": null }, 3 ], "a": 2 } "#;
        let [a, b, missing] = LazyJson::parse(text).unwrap().fields(["a", "b", "c"]);
        assert_eq!((a.scalar(), a.text(), missing.is_null()), (Some(2), None, true));
        let items = b.first(2);
        assert_eq!((items.len(), items[0].text().as_deref()), (2, Some("x\n")));
        assert!(items[1].field("c").is_null() && a.field("c").is_null() && a.first(1).is_empty());
        assert!(b.all(|item| !item.is_null()) && !b.all(|item| item.text().is_some()));
        assert!(LazyJson::parse(b"[1, 2").is_err());
    }
}
