//! YAML as CI systems read it: keys in order, anchors and merges, and numbers as they were written.

use std::collections::BTreeMap;

use saphyr_parser::{Event, Parser, ScalarStyle};

const MAX_DEPTH: usize = 64;
/// The limit on the size of all nodes and their text. An alias counts again each time it is used.
const MAX_SIZE: usize = 4_000_000;
const NODE_SIZE: usize = 16;
const MAX_REPAIRS: usize = 100;
const DEEP_INDENT: &str = "                                ";
/// The key under which GitLab's `!reference [a, b]` is kept.
pub const REFERENCE: &str = "!reference";

/// A YAML value. Maps keep their order, and numbers keep their original text.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Yaml {
    #[default]
    Null,
    Bool(bool),
    Number(String),
    Text(String),
    List(Vec<Yaml>),
    Map(Vec<(String, Yaml)>),
}

impl Yaml {
    /// Parses the last document of a file, because GitLab allows a header document before it.
    pub fn parse(text: &str) -> Result<Self, String> {
        Ok(Self::documents(text)?.pop().unwrap_or_default())
    }

    /// Parses every document that is not empty.
    pub fn documents(text: &str) -> Result<Vec<Self>, String> {
        let mut lines: Vec<_> = text.split('\n').map(str::to_owned).collect();
        let mut first_error = None;
        // CI systems allow any indentation within brackets, but the parser does not. Indent each
        // line that it rejects, and try again.
        for _ in 0..MAX_REPAIRS {
            let text = lines.join("\n");
            let parser = Parser::new_from_str(&text);
            let mut loader =
                Loader { parser, anchors: BTreeMap::new(), size: 0, misindented: None };
            match loader.documents() {
                Ok(documents) => return Ok(documents),
                Err(error) => first_error.get_or_insert(error),
            };
            match loader.misindented.and_then(|number| lines.get_mut(number.checked_sub(1)?)) {
                Some(line) if !line.starts_with(DEEP_INDENT) => line.insert_str(0, DEEP_INDENT),
                _ => break,
            }
        }
        Err(first_error.unwrap_or_default())
    }

    /// A scalar's text. Empty for any other value.
    pub fn text(&self) -> &str {
        match self {
            Self::Bool(true) => "true",
            Self::Bool(false) => "false",
            Self::Number(text) | Self::Text(text) => text,
            _ => "",
        }
    }

    /// A list's items. Null has none, and any other value is treated as a list of one.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::Null => &[],
            Self::List(items) => items,
            other => std::slice::from_ref(other),
        }
    }

    pub fn texts(&self) -> Vec<String> {
        self.items().iter().map(|item| item.text().to_owned()).collect()
    }

    pub fn entries(&self) -> &[(String, Self)] {
        match self {
            Self::Map(entries) => entries,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub fn is_null(&self) -> bool {
        *self == Self::Null
    }

    /// Sets `key`, first replacing this value with a map if it is not one.
    pub fn set(&mut self, key: &str, value: Self) {
        let Self::Map(entries) = self else {
            *self = Self::Map(vec![(key.to_owned(), value)]);
            return;
        };
        match entries.iter_mut().find(|(name, _)| name == key) {
            Some(entry) => entry.1 = value,
            None => entries.push((key.to_owned(), value)),
        }
    }

    pub fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Null => serde_json::Value::Null,
            Self::Bool(value) => (*value).into(),
            Self::Number(text) | Self::Text(text) => text.as_str().into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(entries) => {
                entries.iter().map(|(key, value)| (key.clone(), value.to_json())).collect()
            }
        }
    }

    fn depth(&self) -> usize {
        match self {
            Self::List(items) => 1 + items.iter().map(Self::depth).max().unwrap_or(0),
            Self::Map(entries) => 1 + entries.iter().map(|it| it.1.depth()).max().unwrap_or(0),
            _ => 0,
        }
    }
}

impl From<&str> for Yaml {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl std::ops::Index<&str> for Yaml {
    type Output = Self;

    fn index(&self, key: &str) -> &Self {
        self.get(key).unwrap_or(&Self::Null)
    }
}

struct Loader<'a> {
    parser: Parser<'a, saphyr_parser::StrInput<'a>>,
    anchors: BTreeMap<usize, (Yaml, usize)>,
    size: usize,
    /// The number of the line whose indentation the parser refused.
    misindented: Option<usize>,
}

impl<'a> Loader<'a> {
    fn documents(&mut self) -> Result<Vec<Yaml>, String> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                Event::StreamEnd => return Ok(documents),
                Event::DocumentStart(_) => {
                    let event = self.next()?;
                    let document = self.node(event, 0)?;
                    if !document.is_null() {
                        documents.push(document);
                    }
                }
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<Event<'a>, String> {
        match self.parser.next() {
            Some(Ok((event, _))) => Ok(event),
            Some(Err(error)) => {
                let line = error.marker().line();
                self.misindented = error.info().contains("invalid indentation").then_some(line);
                Err(format!("{}, in line {line}", error.info()))
            }
            None => Ok(Event::StreamEnd),
        }
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Yaml, String> {
        let before = self.size;
        self.size += NODE_SIZE;
        if depth > MAX_DEPTH || self.size > MAX_SIZE {
            return Err("it is too large or too deeply nested".to_owned());
        }
        let (value, anchor) = match event {
            Event::Alias(anchor) => {
                let (value, size) = self.anchors.get(&anchor).ok_or("an alias has no anchor")?;
                if depth + value.depth() > MAX_DEPTH {
                    return Err("it is too deeply nested".to_owned());
                }
                self.size += size;
                return Ok(value.clone());
            }
            Event::Scalar(text, style, anchor, _) => {
                self.size += text.len();
                (scalar(&text, style), anchor)
            }
            Event::SequenceStart(anchor, tag) => {
                let mut items = Vec::new();
                loop {
                    match self.next()? {
                        Event::SequenceEnd => break,
                        event => items.push(self.node(event, depth + 1)?),
                    }
                }
                if tag.is_some_and(|tag| tag.suffix == "reference") {
                    (Yaml::Map(vec![(REFERENCE.to_owned(), Yaml::List(items))]), anchor)
                } else {
                    (Yaml::List(items), anchor)
                }
            }
            Event::MappingStart(anchor, _) => (self.map(depth)?, anchor),
            _ => return Err("it ends too early".to_owned()),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, (value.clone(), self.size - before));
        }
        Ok(value)
    }

    fn map(&mut self, depth: usize) -> Result<Yaml, String> {
        let mut map = Yaml::Map(Vec::new());
        loop {
            let key = match self.next()? {
                Event::MappingEnd => return Ok(map),
                event => self.node(event, depth + 1)?,
            };
            let event = self.next()?;
            let value = self.node(event, depth + 1)?;
            if key.text() != "<<" {
                map.set(key.text(), value);
                continue;
            }
            for (key, value) in value.items().iter().flat_map(Yaml::entries) {
                if map.get(key).is_none() {
                    map.set(key, value.clone());
                }
            }
        }
    }
}

fn scalar(text: &str, style: ScalarStyle) -> Yaml {
    match text {
        _ if style != ScalarStyle::Plain => text.into(),
        "" | "~" | "null" => Yaml::Null,
        "true" | "True" | "TRUE" => Yaml::Bool(true),
        "false" | "False" | "FALSE" => Yaml::Bool(false),
        _ if text.parse().is_ok_and(f64::is_finite) => Yaml::Number(text.to_owned()),
        _ => text.into(),
    }
}
