//! Makes a function do nothing, while its callers still compile.

use hedgerow_formats::in_list;
use hedgerow_syntax::tree_sitter::Node;
use hedgerow_syntax::{Language, walk};

use super::equivalents::bare_string;
use super::outline::SourceUnit;
use super::source::{SourceText, Splice, children, parts, words};

const INTEGERS: &str = "i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize";
const COLLECTIONS: &str = "VecDeque HashMap HashSet BTreeMap BTreeSet PathBuf Duration";

/// `None` if there is no value that the function is sure to be able to return.
///
/// A compiled language gets an early return. Without the body, its parameters, imports and helpers
/// would be unused, and many projects make that an error.
pub(super) fn emptied(source: &SourceText, function: &SourceUnit<'_>) -> Option<Splice> {
    let (node, body) = (function.node, function.body()?);
    let statements = parts(body);
    let first = |code: String| Some((body.start_byte() + 1..body.start_byte() + 1, code.into()));
    let whole = |code: &str| Some((body.byte_range(), code.into()));
    let is_typed = source.language != Language::JavaScript;
    match source.language {
        Language::Python => {
            let start = statements.iter().find(|it| bare_string(source, **it).is_none());
            let start = start.map_or(body.end_byte(), Node::start_byte);
            let end = statements.last()?.end_byte().max(start);
            let code = if is_generator(body) { "return; yield" } else { "pass" };
            Some((start..end, if start < end { code.into() } else { Vec::new() }))
        }
        Language::Rust | Language::Go if statements.is_empty() => None,
        Language::Rust => {
            let value = match node.child_by_field_name("return_type") {
                Some(result) => rust_value(source, result)?,
                None => "()".to_owned(),
            };
            let is_already = statements.len() == 1 && source.of(statements[0]) == value;
            let is_possible = !is_already && statements[0].kind() != "inner_attribute_item";
            first(format!(" if true {{ return {value}; }}")).filter(|_| is_possible)
        }
        Language::Go => first(format!(" if true {{ {} }};", go_return(source, node))),
        _ if body.kind() != "statement_block" => {
            whole(if is_typed { "undefined as never" } else { "{}" })
        }
        _ if function.name == "constructor" => {
            let call = statements.iter().find(|it| source.of(**it).starts_with("super("));
            whole(&format!("{{{}}}", call.map_or("", |it| source.of(*it))))
        }
        _ if !is_typed || statements.is_empty() => whole("{}"),
        _ => {
            let is_setter = children(node).iter().any(|it| it.kind() == "set");
            let value = if is_setter { "" } else { " undefined as never" };
            first(format!(" if (true as boolean) return{value};"))
        }
    }
}

pub(super) fn does_nothing(source: &SourceText, function: &SourceUnit<'_>) -> bool {
    let is_idle =
        |it: Node<'_>| matches!(source.of(it), "pass" | "...") || bare_string(source, it).is_some();
    let is_block = |it: &Node<'_>| it.kind().ends_with("block");
    function.body().filter(is_block).is_some_and(|body| parts(body).into_iter().all(is_idle))
}

fn is_generator(body: Node<'_>) -> bool {
    let mut nodes = walk(body);
    while let Some(node) = nodes.next() {
        match node.kind() {
            "yield" => return true,
            "function_definition" | "lambda" => nodes.skip_children(),
            _ => {}
        }
    }
    false
}

fn rust_value(source: &SourceText, kind: Node<'_>) -> Option<String> {
    let path = source.of(kind).split('<').next().unwrap_or_default();
    let value = match (kind.kind(), words(path).last().unwrap_or_default()) {
        ("unit_type", _) => "()",
        ("tuple_type", _) => {
            let items = parts(kind).into_iter().map(|it| Some(rust_value(source, it)? + ","));
            return Some(format!("({})", items.collect::<Option<String>>()?));
        }
        ("reference_type", _) if words(path).all(|word| word != "mut") => {
            let target = kind.child_by_field_name("type")?;
            match target.kind() {
                "array_type" if target.child_by_field_name("length").is_none() => "&[]",
                _ if source.of(target) == "str" => "\"\"",
                _ => return None,
            }
        }
        ("primitive_type", "bool") => "false",
        ("primitive_type", "f32" | "f64") => "0.0",
        ("primitive_type", name) if in_list(INTEGERS, name) => "0",
        ("type_identifier" | "scoped_type_identifier" | "generic_type", name) => match name {
            "Option" => "None",
            "String" => "String::new()",
            "Vec" => "Vec::new()",
            "Result" if path.ends_with("fmt::Result") => "Ok(())",
            "Result" => {
                let success = *parts(kind.child_by_field_name("type_arguments")?).first()?;
                return Some(format!("Ok({})", rust_value(source, success)?));
            }
            _ if in_list(COLLECTIONS, name) => "Default::default()",
            _ => return None,
        },
        _ => return None,
    };
    Some(value.to_owned())
}

/// Every Go type has a zero value, which a new variable holds.
fn go_return(source: &SourceText, function: Node<'_>) -> String {
    let results = match function.child_by_field_name("result") {
        Some(list) if list.kind() == "parameter_list" => {
            let unnamed =
                parts(list).into_iter().filter(|it| it.child_by_field_name("name").is_none());
            unnamed.filter_map(|it| it.child_by_field_name("type")).collect()
        }
        single => Vec::from_iter(single),
    };
    let (mut declarations, mut values) = (String::new(), Vec::new());
    for (index, kind) in results.into_iter().enumerate() {
        // A parameter often hides the package of a pointer's type, as in `url *url.URL`.
        if matches!(kind.kind(), "pointer_type" | "slice_type" | "map_type") {
            values.push("nil".to_owned());
        } else {
            declarations += &format!("var zero{index} {}; ", source.of(kind));
            values.push(format!("zero{index}"));
        }
    }
    format!("{declarations}return {}", values.join(", "))
}
