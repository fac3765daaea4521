//! Evaluates GitHub's `${{ }}` expressions. `None` is a value that is known only in a real CI run.

use hedgerow_formats::pattern;

use crate::text::UNKNOWN;
use crate::yaml::Yaml;

const MAX_TOKENS: usize = 400;
const MAX_TEXT_BYTES: usize = 64 * 1024;
/// In order of increasing precedence.
const OPERATORS: &[&[&str]] = &[&["||"], &["&&"], &["==", "!="], &["<", "<=", ">", ">="]];

/// Gives the value of a path such as `matrix.os`.
pub(super) type Lookup<'a> = &'a dyn Fn(&[String]) -> Option<Yaml>;

fn placeholders() -> &'static regex::Regex {
    pattern!(r"(?s)\$\{\{((?:'[^']*'|.)*?)\}\}")
}

pub(super) fn interpolate(text: &str, lookup: Lookup) -> String {
    let mut length = 0;
    let replace = |found: &regex::Captures| {
        let value =
            evaluate(&found[1], lookup).filter(|it| !matches!(it, Yaml::List(_) | Yaml::Map(_)));
        length += value.as_ref().map_or(0, |it| it.text().len());
        value
            .filter(|_| length <= MAX_TEXT_BYTES)
            .map_or(UNKNOWN.to_owned(), |it| it.text().to_owned())
    };
    placeholders().replace_all(text, replace).into_owned()
}

/// Evaluates a setting. A setting that is a single expression keeps the type of its result.
pub(super) fn resolve(value: &Yaml, lookup: Lookup) -> Option<Yaml> {
    let Yaml::Text(text) = value else { return Some(value.clone()) };
    match placeholders().captures(text) {
        Some(found) if found[0].len() == text.trim().len() => evaluate(&found[1], lookup),
        _ => Some(Yaml::Text(interpolate(text, lookup))),
    }
}

/// Evaluates an `if`, whose braces are optional. A missing condition is true.
pub(super) fn holds(condition: &Yaml, lookup: Lookup) -> Option<bool> {
    match condition {
        Yaml::Null => Some(true),
        Yaml::Text(text) => {
            evaluate(&placeholders().replace_all(text, "($1)"), lookup).map(|it| is_true(&it))
        }
        other => Some(is_true(other)),
    }
}

pub(super) fn is_true(value: &Yaml) -> bool {
    match value {
        Yaml::Null => false,
        Yaml::Bool(value) => *value,
        Yaml::Number(_) => number(value) != Some(0.0),
        Yaml::Text(text) => !text.is_empty(),
        Yaml::List(_) | Yaml::Map(_) => true,
    }
}

fn evaluate(text: &str, lookup: Lookup) -> Option<Yaml> {
    let tokens = pattern!(r"'(?:[^']|'')*'|-?\d[\d.]*|[\w-]+|[=!<>]=|&&|\|\||\S").find_iter(text);
    let tokens: Vec<_> = tokens.map(|it| it.as_str()).collect();
    if tokens.len() > MAX_TOKENS {
        return None;
    }
    let mut parser = ExpressionParser { tokens: &tokens, lookup };
    parser.binary(0).filter(|_| parser.tokens.is_empty())
}

struct ExpressionParser<'a> {
    tokens: &'a [&'a str],
    lookup: Lookup<'a>,
}

impl<'a> ExpressionParser<'a> {
    fn next(&mut self) -> Option<&'a str> {
        self.tokens.split_off_first().copied()
    }

    fn take(&mut self, wanted: &[&str]) -> Option<&'a str> {
        self.tokens.first().filter(|it| wanted.contains(it))?;
        self.next()
    }

    fn binary(&mut self, level: usize) -> Option<Yaml> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand() };
        let mut left = self.binary(level + 1);
        while let Some(operator) = self.take(operators) {
            let right = self.binary(level + 1);
            left = match (operator, left) {
                ("||", Some(left)) if is_true(&left) => Some(left),
                ("&&", Some(left)) if !is_true(&left) => Some(left),
                ("||" | "&&", Some(_)) => right,
                // The right side can decide the result even if the left is unknown.
                ("||", None) => right.filter(|it| *it == Yaml::Bool(true)),
                ("&&", None) => right.filter(|it| !is_true(it)),
                (_, left) => left.zip(right).map(|(a, b)| Yaml::Bool(compare(&a, operator, &b))),
            };
        }
        left
    }

    fn operand(&mut self) -> Option<Yaml> {
        let token = self.next()?;
        let mut path = Vec::new();
        let value = match token {
            "!" => return self.operand().map(|it| Yaml::Bool(!is_true(&it))),
            "(" => {
                let value = self.binary(0);
                self.take(&[")"])?;
                value
            }
            "true" | "false" => Some(Yaml::Bool(token == "true")),
            "null" => Some(Yaml::Null),
            _ if token.len() > 1 && token.starts_with('\'') => {
                Some(Yaml::Text(token[1..token.len() - 1].replace("''", "'")))
            }
            _ if token.parse().is_ok_and(f64::is_finite) => Some(Yaml::Number(token.to_owned())),
            _ if self.take(&["("]).is_some() => {
                let mut arguments = Vec::new();
                while self.take(&[")"]).is_none() && !self.tokens.is_empty() {
                    arguments.push(self.binary(0));
                    self.take(&[","]);
                }
                arguments.into_iter().collect::<Option<Vec<_>>>().and_then(|it| call(token, &it))
            }
            _ => {
                path.push(Some(token.to_owned()));
                None
            }
        };
        let is_name = !path.is_empty();
        while let Some(opening) = self.take(&[".", "["]) {
            path.push(match opening {
                "." => self.next().map(str::to_owned),
                _ => self.binary(0).map(|it| it.text().to_owned()),
            });
            self.take(if opening == "[" { &["]"] } else { &[] });
        }
        let path = path.into_iter().collect::<Option<Vec<_>>>()?;
        let value = if is_name { (self.lookup)(&path)? } else { descend(&value?, &path) };
        (!value.text().contains(UNKNOWN)).then_some(value)
    }
}

/// Keys are matched without regard to case, and a missing one gives null.
pub(super) fn descend(value: &Yaml, path: &[String]) -> Yaml {
    let Some((key, rest)) = path.split_first() else { return value.clone() };
    let by_name = value.entries().iter().find(|it| it.0.eq_ignore_ascii_case(key)).map(|it| &it.1);
    let by_index = || value.items().get(key.parse::<usize>().ok()?);
    by_name.or_else(by_index).map_or(Yaml::Null, |inner| descend(inner, rest))
}

fn number(value: &Yaml) -> Option<f64> {
    match value {
        Yaml::Bool(value) => Some(f64::from(u8::from(*value))),
        Yaml::List(_) | Yaml::Map(_) => None,
        _ if value.text().is_empty() => Some(0.0),
        _ => value.text().parse().ok(),
    }
}

fn compare(left: &Yaml, operator: &str, right: &Yaml) -> bool {
    let order = match (left, right) {
        (Yaml::Text(a), Yaml::Text(b)) => Some(a.to_lowercase().cmp(&b.to_lowercase())),
        _ => number(left).zip(number(right)).and_then(|(a, b)| a.partial_cmp(&b)),
    };
    order.map_or(operator == "!=", |order| match operator {
        "==" => order.is_eq(),
        "!=" => order.is_ne(),
        "<" => order.is_lt(),
        "<=" => order.is_le(),
        ">" => order.is_gt(),
        _ => order.is_ge(),
    })
}

fn call(function: &str, arguments: &[Yaml]) -> Option<Yaml> {
    let lower = |value: &Yaml| value.text().to_lowercase();
    Some(match (function.to_lowercase().as_str(), arguments) {
        ("success" | "always", []) => Yaml::Bool(true),
        ("failure" | "cancelled", []) => Yaml::Bool(false),
        ("contains", [Yaml::List(items), item]) => {
            Yaml::Bool(items.iter().any(|it| compare(it, "==", item)))
        }
        ("contains", [text, part]) => Yaml::Bool(lower(text).contains(&lower(part))),
        ("startswith", [text, part]) => Yaml::Bool(lower(text).starts_with(&lower(part))),
        ("endswith", [text, part]) => Yaml::Bool(lower(text).ends_with(&lower(part))),
        ("format", [text, values @ ..]) => {
            let replace = |found: &regex::Captures| match found.get(1) {
                Some(index) => {
                    let value = index.as_str().parse().ok().and_then(|it: usize| values.get(it));
                    value.map_or("", Yaml::text).to_owned()
                }
                None => found[0][1..].to_owned(),
            };
            let longest = values.iter().map(|it| it.text().len()).max().unwrap_or(0);
            (longest * text.text().matches('{').count() <= MAX_TEXT_BYTES).then_some(())?;
            Yaml::Text(
                pattern!(r"\{\{|\}\}|\{(\d+)\}").replace_all(text.text(), replace).into_owned(),
            )
        }
        ("join", [list, rest @ ..]) => {
            Yaml::Text(list.texts().join(rest.first().map_or(",", Yaml::text)))
        }
        ("fromjson", [text]) => Yaml::parse(text.text()).ok()?,
        _ => return None,
    })
}
