//! Generates the keys in `docs/reference/settings.md`, and `hedgerow.schema.json`, from the
//! declarations in `settings.rs`.

use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use hedgerow_formats::HostPattern;
use hedgerow_formats::Schedule;
use serde_json::{Map, Value, json};

use crate::table::{SetBy, dotted};
use crate::{ModelName, Price, Prices, ProtectedPaths, Settings, TitleTemplate, Usd};

/// Stands for any model's name in `[prices]`.
const ANY_MODEL: &str = "\"openai/NAME\"";

/// What the reference says about one key or table. `table!` fills it in.
pub(crate) struct DocumentedKey {
    pub name: &'static str,
    pub doc: &'static str,
    pub schema: Value,
    /// Null if the key is unset by default.
    pub default: Value,
    /// The smallest and largest values, if the key has a range.
    pub range: Vec<Value>,
    pub by_repository: bool,
    /// Empty unless it is a table.
    pub keys: Vec<DocumentedKey>,
}

impl DocumentedKey {
    pub(crate) fn new<T: Documented>(
        name: &'static str,
        doc: &'static str,
        default: T,
        range: &[T],
        authors: &[SetBy],
    ) -> Self {
        let (default, range) = (default.written(), range.iter().map(T::written).collect());
        let by_repository = authors.contains(&SetBy::Repository);
        Self { name, doc, schema: T::schema(), default, range, by_repository, keys: T::keys() }
    }
}

/// Every type of setting implements this.
pub(crate) trait Documented {
    /// The JSON Schema of a value. Its `title` is the type's name on the page.
    fn schema() -> Value {
        Value::Null
    }

    fn keys() -> Vec<DocumentedKey> {
        Vec::new()
    }

    /// The value as a file would spell it. Only a type that has a default needs this.
    fn written(&self) -> Value {
        Value::Null
    }
}

macro_rules! documented {
    ($($type:ty: $title:literal, $json_type:tt $(, |$this:ident| $written:expr)?;)*) => {$(
        impl Documented for $type {
            fn schema() -> Value {
                json!({"title": $title, "type": $json_type})
            }

            $(fn written(&self) -> Value {
                let $this = self;
                json!($written)
            })?
        }
    )*};
}

documented! {
    String: "text", "string", |it| it;
    PathBuf: "path", "string";
    HostPattern: "host", "string";
    ModelName: "model", "string";
    bool: "boolean", "boolean", |it| it;
    u32: "integer", "integer", |it| it;
    u64: "integer", "integer", |it| it;
    Usd: "dollars", ["number", "string"], |it| it.micros as f64 / 1e6;
    Duration: "duration", "string", |it| humantime::format_duration(*it).to_string();
    ByteSize: "size", "string", |it| it.to_string().replace(".0 ", " ");
    Schedule: "cron schedule", "string", |it| it.as_str();
    TitleTemplate: "template", "string", |it| it.render("{title}", "{name}");
    ProtectedPaths: "list of patterns", ["array", "string"], |_it| [""; 0];
}

impl<T: Documented> Documented for Option<T> {
    fn schema() -> Value {
        T::schema()
    }

    fn written(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::written)
    }
}

impl<T: Documented> Documented for Vec<T> {
    fn schema() -> Value {
        let mut item = T::schema();
        let title = item.as_object_mut().unwrap().remove("title").unwrap();
        let title = format!("list of {}", title.as_str().unwrap());
        json!({"title": title, "anyOf": [{"type": "array", "items": item}, item]})
    }

    fn written(&self) -> Value {
        self.iter().map(T::written).collect()
    }
}

impl Documented for Prices {
    fn keys() -> Vec<DocumentedKey> {
        vec![DocumentedKey::new(ANY_MODEL, "", Price::default(), &[], &[])]
    }
}

/// Every key that is not a table, by its dotted name.
pub(crate) fn leaves<'a>(
    table: &str,
    keys: &'a [DocumentedKey],
) -> Vec<(String, &'a DocumentedKey)> {
    let each = keys.iter().flat_map(|key| match dotted(table, key.name) {
        name if key.keys.is_empty() => vec![(name, key)],
        name => leaves(&name, &key.keys),
    });
    each.collect()
}

/// The generated part of the page.
pub(crate) fn markdown() -> String {
    const HEADER: &str = "| Key | Type | Default | Set by | Meaning |\n|---|---|---|---|---|\n";
    let (plain, tables): (Vec<_>, Vec<_>) =
        Settings::keys().into_iter().partition(|key| key.keys.is_empty());
    let rows = |table, keys| String::from_iter(leaves(table, keys).into_iter().map(row));
    let mut page = format!("\n### Top level\n\n{HEADER}{}", rows("", &plain));
    for DocumentedKey { name, doc, keys, .. } in &tables {
        page += &format!("\n### `[{name}]`\n\n{}\n\n{HEADER}{}", doc.trim(), rows(name, keys));
    }
    page
}

fn row((name, key): (String, &DocumentedKey)) -> String {
    assert!(!key.doc.is_empty(), "the key `{name}` needs a doc comment");
    let mut kind = key.schema["title"].as_str().unwrap().to_owned();
    if let [min, max] = &key.range[..] {
        kind += &format!(", `{min}` to `{max}`");
    }
    let default = if key.default.is_null() { "unset".into() } else { format!("`{}`", key.default) };
    let set_by = if key.by_repository { "repository or operator" } else { "operator" };
    format!("| `{name}` | {kind} | {default} | {set_by} | {} |\n", key.doc.trim())
}

/// The schema of a repository's file, with that of the operator's file under `$defs`.
pub(crate) fn schema() -> Value {
    let keys = Settings::keys();
    let (mut root, mut operator) = (table_schema(&keys, true), table_schema(&keys, false));
    let mut for_one_repo = operator.clone();
    for DocumentedKey { name, .. } in &keys {
        if root["properties"].get(name) == operator["properties"].get(name) {
            operator["properties"][name] = json!({"$ref": format!("#/properties/{name}")});
        }
        let shared = format!("#/$defs/operator/properties/{name}");
        for_one_repo["properties"][name] = json!({"$ref": shared});
    }
    operator["title"] = json!("The operator's settings file");
    operator["properties"]["repos"] = json!({
        "description": "Settings for single repositories, by name or address.",
        "type": "object",
        "additionalProperties": for_one_repo,
    });
    root["$schema"] = json!("https://json-schema.org/draft/2020-12/schema");
    root["title"] = json!(crate::REPO_FILE);
    root["$defs"] = json!({"operator": operator});
    root
}

fn table_schema(keys: &[DocumentedKey], is_for_repository: bool) -> Value {
    if let [DocumentedKey { name: ANY_MODEL, keys, .. }] = keys {
        return json!({"type": "object", "additionalProperties": table_schema(keys, false)});
    }
    let link = regex::Regex::new(r"\[([^\]]+)\]\([^)]+\)").unwrap();
    let property = |key: &DocumentedKey| {
        let mut schema = match key.keys.is_empty() {
            true => key.schema.clone(),
            false => table_schema(&key.keys, is_for_repository),
        };
        schema.as_object_mut().unwrap().remove("title");
        schema["description"] = json!(link.replace_all(key.doc.trim(), "$1"));
        if !key.default.is_null() {
            schema["default"] = key.default.clone();
        }
        if let [min @ Value::Number(_), max] = &key.range[..] {
            (schema["minimum"], schema["maximum"]) = (min.clone(), max.clone());
        }
        (key.name.to_owned(), schema)
    };
    let allowed = keys.iter().filter(|key| key.by_repository || !is_for_repository);
    let properties = Map::from_iter(allowed.map(property));
    json!({"type": "object", "properties": properties, "additionalProperties": false})
}
