//! Generates `docs/reference/events.md` from the declarations and doc comments of the event types.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::{
    Attribute, Expr, ExprLit, Fields, GenericArgument, Item, Lit, Meta, PathArguments, Type,
};

use crate::{Event, Stream};

/// Each stream's heading, an example of its name, and its event type.
const STREAMS: [(&str, &str, &str); 6] = [
    ("`task:ID`", "task:a", "TaskEvent"),
    ("`repo:ADDRESS`", "repo:a", "RepoEvent"),
    ("`audit:ADDRESS`", "audit:a", "AuditEvent"),
    ("`org:FORGE:OWNER/*`", "org:a", "OrganisationEvent"),
    ("`day:DATE`", "day:2030-01-01", "DayEvent"),
    ("`fleet` and `import:STREAM`", "fleet", "FleetEvent"),
];

const INTRODUCTION: &str = "\
# Events

<!-- Generated from the event types of the crate hedgerow-domain. To update it, run that crate's tests with HEDGEROW_UPDATE_DOCS=1. -->

This page lists every event that the log can contain, by stream. An event has a `type`, and its fields are in `data`. The [export format](export-format.md) describes the rest of a stored event, and [compatibility](compatibility.md) says what may change between releases.

A *blob* is the SHA-256 of content that is stored beside the events, such as a patch or a command's output. A *commit* is a git commit's full hash. The names of the [nested values](#nested-values) are only headings on this page, and are not stored.
";

struct Generator {
    declarations: BTreeMap<String, Item>,
    /// The structs and enums that the text so far links to.
    linked: BTreeSet<String>,
}

impl Generator {
    fn new() -> Self {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let priority = source.join("../../formats/src/priority.rs");
        let entries =
            [source.join("task"), source].into_iter().flat_map(|it| it.read_dir().unwrap());
        let files = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
        let parse = |path| syn::parse_file(&std::fs::read_to_string(path).unwrap()).unwrap().items;
        let declarations = files.chain([priority]).flat_map(parse).filter_map(|item| match &item {
            Item::Struct(it) => Some((it.ident.to_string(), item)),
            Item::Enum(it) => Some((it.ident.to_string(), item)),
            _ => None,
        });
        Self { declarations: declarations.collect(), linked: BTreeSet::new() }
    }

    fn page(mut self) -> String {
        let mut page = INTRODUCTION.to_owned();
        for (heading, _, name) in STREAMS {
            page += &format!("\n## {heading}\n\n{}", self.describe(name).1);
        }
        let mut nested = BTreeMap::new();
        while let Some(name) = self.linked.iter().find(|it| !nested.contains_key(*it)).cloned() {
            let (doc, table) = self.describe(&name);
            nested.insert(name.clone(), format!("\n### {name}\n\n{doc}\n\n{table}"));
        }
        page + "\n## Nested values\n" + &nested.into_values().collect::<String>()
    }

    /// A type's doc comment, and a table of its fields or variants.
    fn describe(&mut self, name: &str) -> (String, String) {
        match self.declarations[name].clone() {
            Item::Struct(it) => {
                let rows = it.fields.iter().map(|field| {
                    let (name, kind) = self.field(field);
                    format!("| `{name}` | {kind} | {} |\n", doc(&field.attrs, &name))
                });
                let rows = String::from_iter(rows);
                (doc(&it.attrs, name), format!("| Field | Type | Meaning |\n|---|---|---|\n{rows}"))
            }
            Item::Enum(it) => {
                let tag = serde_option(&it.attrs, "tag");
                let has_fields = it.variants.iter().any(|variant| !variant.fields.is_empty());
                let mut table = match (&tag, has_fields) {
                    (Some(tag), true) => format!("| `{tag}` | Fields | Meaning |\n|---|---|---|\n"),
                    (Some(tag), false) => format!("| `{tag}` | Meaning |\n|---|---|\n"),
                    (None, true) => "| Its only key | Value | Meaning |\n|---|---|---|\n".into(),
                    (None, false) => "| Text | Meaning |\n|---|---|\n".into(),
                };
                for variant in &it.variants {
                    let name = snake_case(&variant.ident.to_string());
                    let name = serde_option(&variant.attrs, "rename").unwrap_or(name);
                    let fields = variant.fields.iter().map(|field| match &variant.fields {
                        Fields::Unnamed(_) if tag.is_some() => {
                            format!("those of {}", self.type_of(&field.ty))
                        }
                        Fields::Unnamed(_) => self.type_of(&field.ty),
                        _ => {
                            let (name, kind) = self.field(field);
                            format!("`{name}`: {kind}")
                        }
                    });
                    let fields = Vec::from_iter(fields).join("<br>");
                    let fields = if has_fields { format!(" {fields} |") } else { String::new() };
                    table += &format!("| `{name}` |{fields} {} |\n", doc(&variant.attrs, &name));
                }
                (doc(&it.attrs, name), table)
            }
            _ => unreachable!("only structs and enums are collected"),
        }
    }

    /// A named field's stored name, and its type in words.
    fn field(&mut self, field: &syn::Field) -> (String, String) {
        let name = field.ident.as_ref().unwrap().to_string();
        let omitted = serde_option(&field.attrs, "skip_serializing_if");
        let kind = self.type_of(&field.ty) + omitted.map_or("", |_| ", omitted if empty");
        (serde_option(&field.attrs, "rename").unwrap_or(name), kind)
    }

    fn type_of(&mut self, kind: &Type) -> String {
        let segment = match kind {
            Type::Path(it) => it.path.segments.last().unwrap(),
            Type::Tuple(it) => {
                let items = it.elems.iter().map(|item| self.type_of(item));
                return format!("\\[{}\\]", Vec::from_iter(items).join(", "));
            }
            _ => panic!("an event has a field of a type that the reference cannot describe"),
        };
        let inner = match &segment.arguments {
            PathArguments::AngleBracketed(it) => match it.args.first() {
                Some(GenericArgument::Type(inner)) => self.type_of(inner),
                _ => String::new(),
            },
            _ => String::new(),
        };
        match segment.ident.to_string().as_str() {
            "Option" => format!("{inner} or null"),
            "Vec" | "BTreeSet" => format!("list of {inner}"),
            "String" => "text".into(),
            "bool" => "boolean".into(),
            "u32" | "u64" | "usize" => "integer".into(),
            "Timestamp" => "time".into(),
            "BlobId" => "blob".into(),
            "CommitId" => "commit".into(),
            "RepoId" => "repository address".into(),
            "TaskId" => "task id".into(),
            "Stream" => "stream name".into(),
            name => {
                self.linked.insert(name.to_owned());
                format!("[{name}](#{})", name.to_lowercase())
            }
        }
    }
}

fn doc(attributes: &[Attribute], owner: &str) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(it) if it.path.is_ident("doc") => match &it.value {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value()),
            _ => None,
        },
        _ => None,
    });
    let text = String::from_iter(lines).trim().to_owned();
    assert!(!text.is_empty(), "`{owner}` is part of an event, and needs a doc comment");
    text
}

/// The value in `#[serde(key = "value")]`.
fn serde_option(attributes: &[Attribute], key: &str) -> Option<String> {
    attributes.iter().filter(|it| it.path().is_ident("serde")).find_map(|attribute| {
        let options = attribute.meta.require_list().ok()?.tokens.to_string();
        Some(options.split_once(&format!("{key} = \""))?.1.split_once('"')?.0.to_owned())
    })
}

fn snake_case(name: &str) -> String {
    let parts = name.chars().map(|c| if c.is_uppercase() { format!("_{c}") } else { c.into() });
    String::from_iter(parts)[1..].to_lowercase()
}

#[test]
fn the_events_page_is_up_to_date() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../docs/reference/events.md");
    let page = Generator::new().page();
    if std::env::var("HEDGEROW_UPDATE_DOCS").as_deref() == Ok("1") {
        std::fs::write(path, &page).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == page;
    assert!(is_current, "{path} is out of date: run this test with HEDGEROW_UPDATE_DOCS=1");
}

/// serde's error for an unknown event type lists the known ones.
#[test]
fn the_page_names_exactly_the_event_types_that_are_stored() {
    for (_, stream, name) in STREAMS {
        let stream = Stream::try_from(stream.to_owned()).unwrap();
        let error = Event::from_json(&stream, serde_json::json!({"type": "?"})).unwrap_err();
        let (error, (_, table)) = (error.to_string(), Generator::new().describe(name));
        let listed = table.lines().skip(2).filter_map(|row| row.split('`').nth(1));
        assert_eq!(Vec::from_iter(listed), Vec::from_iter(error.split('`').skip(3).step_by(2)));
    }
}
