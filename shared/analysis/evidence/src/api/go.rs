//! Go's public API: the exported names of each package that others can import, and the types in
//! its functions' signatures.

use std::collections::{BTreeMap, BTreeSet};

use hedgerow_formats::shorten;
use hedgerow_syntax::tree_sitter::Node;
use hedgerow_syntax::{Language, walk};

use super::findings::{ApiFindings, ApiName, REMOVED, code, compare_variants};
use super::is_outer_folder;
use super::source::{ApiSides, ApiSource, SideOutlines, field_parts, folder_of, parts};

/// What one file declares.
#[derive(Default, PartialEq)]
pub(super) struct GoOutline {
    package: String,
    /// `Name` or `Type.Name`, with the signature if it is a function.
    names: BTreeMap<String, String>,
    aliases: BTreeMap<String, String>,
    /// Each type, and a type that it embeds or is an alias of.
    embedded: Vec<(String, String)>,
}

pub(super) fn context<'a>(touched: &[&str], all: &BTreeSet<&'a str>) -> BTreeSet<&'a str> {
    let folders = package_folders(touched);
    all.iter().copied().filter(|it| is_importable(it) && folders.contains(folder_of(it))).collect()
}

pub(super) fn compare(touched: &[&str], sides: &ApiSides<'_>, findings: &mut ApiFindings) {
    let [before, after] = sides.outlines(Language::Go, outline);
    for folder in package_folders(touched) {
        let (old, new) = (files_in(&before, folder), files_in(&after, folder));
        for (path, file) in &old {
            for name in file.names.keys().filter(|it| it.split('.').all(is_exported)) {
                let symbol = format!("{}.{name}", file.package);
                let (origin, paths) = (format!("{folder}/{symbol}"), vec![(*path).to_owned()]);
                let (was, is) = (signatures(&old, name), signatures(&new, name));
                let breaks = compare_variants(&was, &is, |old, new| {
                    let is_same = old == new || old.is_empty() || new.is_empty();
                    let what = format!("is now {}, not {}", code(new), code(old));
                    Vec::from_iter((!is_same && without_variadic(new) != **old).then_some(what))
                });
                let breaks = if is.is_empty() { vec![REMOVED.to_owned()] } else { breaks };
                findings.add_all(&ApiName { symbol, origin, paths }, breaks);
            }
        }
    }
}

pub(super) fn outline(source: &ApiSource<'_>) -> GoOutline {
    let (mut outline, mut nodes) = (GoOutline::default(), walk(source.root()));
    let mut owner = "";
    while let Some(node) = nodes.next() {
        let names = Vec::from_iter(node.children_by_field_name("name", &mut node.walk()));
        let (prefix, signature) = match node.kind() {
            "package_identifier" if outline.package.is_empty() => {
                source.text(node).clone_into(&mut outline.package);
                continue;
            }
            "type_spec" | "type_alias" => {
                owner = source.field(node, "name");
                outline.names.insert(owner.to_owned(), String::new());
                if node.kind() == "type_alias" {
                    let target = node.child_by_field_name("type").map(|it| type_text(source, it));
                    outline.embedded.extend(target.clone().map(|it| (owner.to_owned(), it)));
                    outline.aliases.extend(target.map(|it| (owner.to_owned(), it)));
                }
                continue;
            }
            "const_spec" | "var_spec" => ("", String::new()),
            "function_declaration" => ("", signature_of(source, node)),
            "method_declaration" => {
                let receiver = node.child_by_field_name("receiver").into_iter().flat_map(walk);
                let mut types = receiver.filter(|it| it.kind() == "type_identifier");
                (types.next().map_or("", |it| source.text(it)), signature_of(source, node))
            }
            "method_elem" => (owner, signature_of(source, node)),
            "field_declaration" | "type_elem" => (owner, String::new()),
            _ => continue,
        };
        nodes.skip_children();
        if names.is_empty() {
            let embedded = parts(node).first().map_or("", |it| source.text(*it));
            outline.embedded.push((owner.to_owned(), embedded.to_owned()));
        }
        for name in names.into_iter().filter(Node::is_named).map(|it| source.text(it)) {
            let name = if prefix.is_empty() { name.to_owned() } else { format!("{prefix}.{name}") };
            outline.names.insert(name, signature.clone());
        }
    }
    outline
}

/// The types of the parameters and results, without their names.
fn signature_of(source: &ApiSource<'_>, function: Node<'_>) -> String {
    let text = |node| type_text(source, node);
    let list = |field| match function.child_by_field_name(field) {
        Some(single) if single.kind() != "parameter_list" => text(single),
        _ => {
            let types = field_parts(function, field).into_iter().flat_map(|parameter| {
                let count = parameter.children_by_field_name("name", &mut parameter.walk()).count();
                vec![text(parameter).trim_start_matches(',').to_owned(); count.max(1)]
            });
            Vec::from_iter(types).join(", ")
        }
    };
    format!("func({}) ({})", list("parameters"), list("result")).replace(" ()", "")
}

fn type_text(source: &ApiSource<'_>, node: Node<'_>) -> String {
    let words = walk(node).filter(|it| it.child_count() == 0 && it.kind() != "comment");
    // The only plain identifiers in a type are the names of a function's parameters.
    let words = words.filter(|it| it.kind() != "identifier").map(|it| source.text(it));
    String::from_iter(words).replace("interface{}", "any")
}

/// Replaces each of the package's aliases by its type, a few levels deep.
fn without_aliases(files: &[(&str, &GoOutline)], signature: &str) -> String {
    let is_letter = |it: char| it.is_alphanumeric() || it == '_' || it == '.';
    (0..3).fold(signature.to_owned(), |text, _| {
        String::from_iter(shorten(&text, 2000).split_inclusive(|it| !is_letter(it)).map(|piece| {
            let (word, end) = piece.split_at(piece.trim_end_matches(|it| !is_letter(it)).len());
            let target = files.iter().find_map(|it| it.1.aliases.get(word));
            format!("{}{end}", target.map_or(word, String::as_str))
        }))
    })
}

/// A new variadic parameter breaks no call.
fn without_variadic(signature: &str) -> String {
    let Some((start, rest)) = signature.split_once("...") else { return signature.to_owned() };
    let results = rest.split_once(") (").map(|(_, results)| format!(" ({results}"));
    format!("{}){}", start.trim_end_matches(", "), results.unwrap_or_default())
}

/// One for each file that declares the name. A member may come from an embedded type.
fn signatures(files: &[(&str, &GoOutline)], name: &str) -> Vec<String> {
    let declared = |name: &str| {
        let found = files.iter().filter_map(|it| it.1.names.get(name));
        Vec::from_iter(found.map(|it| without_aliases(files, it)))
    };
    let Some((owner, member)) = name.split_once('.') else { return declared(name) };
    let mut owners = vec![owner];
    for at in 0.. {
        let Some(&owner) = owners.get(at) else { break };
        let found = declared(&format!("{owner}.{member}"));
        if !found.is_empty() {
            return found;
        }
        for (_, inner) in files.iter().flat_map(|it| &it.1.embedded).filter(|it| it.0 == owner) {
            owners.extend((!owners.contains(&&**inner)).then_some(&**inner));
        }
    }
    Vec::new()
}

fn files_in<'a>(
    all: &'a SideOutlines<'_, GoOutline>,
    folder: &str,
) -> Vec<(&'a str, &'a GoOutline)> {
    let files = all.iter().filter(|(path, _)| folder_of(path) == folder && is_importable(path));
    files.filter(|(_, it)| it.package != "main").map(|(path, it)| (*path, &**it)).collect()
}

fn package_folders<'a>(touched: &[&'a str]) -> BTreeSet<&'a str> {
    touched.iter().filter(|path| is_importable(path)).map(|path| folder_of(path)).collect()
}

fn is_importable(path: &str) -> bool {
    path.ends_with(".go")
        && !path.ends_with("_test.go")
        && !path.split('/').any(|name| name == "internal" || name.starts_with('_'))
        && !is_outer_folder(folder_of(path))
}

fn is_exported(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}
