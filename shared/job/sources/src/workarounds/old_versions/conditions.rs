//! Decides the conditions and markers that come out the same on every supported Python.

use std::cmp::Ordering;
use std::fmt;

use hedgerow_formats::pattern;
use hedgerow_syntax::tree_sitter::Node;
use hedgerow_syntax::walk;

use crate::workarounds::snapshot::{ParsedFile, parts};

/// Beyond any minor or micro version that code may name.
const FAR: u32 = 50;

/// The least version that a project supports: major, minor and micro.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::workarounds) struct LeastPython([u32; 3]);

impl LeastPython {
    pub fn new(major: u32, minor: u32) -> Self {
        Self([major, minor, 0])
    }

    pub fn parse(text: &str) -> Option<Self> {
        let numbers = numbers(text, '.')?;
        Some(Self([0, 1, 2].map(|at| numbers.get(at).copied().unwrap_or(0))))
    }

    /// What a condition is on every supported version, if it is otherwise on an older one.
    pub(super) fn decide(self, file: &ParsedFile<'_>, condition: Node<'_>) -> Option<bool> {
        let text = file.text_of(condition);
        // The limit on length bounds the recursion.
        (text.contains("sys.version_info") && text.len() < 400).then_some(())?;
        let test = VersionTest::of(file, condition);
        self.constant(|version| test.holds(version))
    }

    /// Whether a PEP 508 marker holds only for older versions.
    pub(super) fn rules_out(self, marker: &str) -> bool {
        let comparison = pattern!(r#"^python_(full_)?version\s*([<>=!]=?)\s*['"]([\d.]+)['"]$"#);
        let is_false = |clause: &str| {
            let found = comparison.captures(clause.trim())?;
            let length = if found.get(1).is_some() { 3 } else { 2 };
            let wanted = Self::parse(&found[3])?.0;
            let holds = |mut version: [u32; 3]| {
                version[length..].fill(0);
                compares(&found[2], version.cmp(&wanted))
            };
            self.constant(holds).map(|value| !value)
        };
        !marker.contains('(')
            && marker
                .split(" or ")
                .all(|all| all.split(" and ").any(|it| is_false(it) == Some(true)))
    }

    fn constant(self, holds: impl Fn([u32; 3]) -> Option<bool>) -> Option<bool> {
        let minors = [[2, 6], [2, 7]].into_iter().chain((0..FAR).map(|minor| [3, minor]));
        let versions =
            minors.flat_map(|[major, minor]| (0..FAR).map(move |micro| [major, minor, micro]));
        let (supported, older): (Vec<_>, Vec<_>) = versions.partition(|it| *it >= self.0);
        let value = holds(*supported.first()?)?;
        (supported.iter().all(|it| holds(*it) == Some(value))
            && older.iter().any(|it| holds(*it) != Some(value)))
        .then_some(value)
    }
}

impl fmt::Display for LeastPython {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [major, minor, 0] => write!(f, "{major}.{minor}"),
            [major, minor, micro] => write!(f, "{major}.{minor}.{micro}"),
        }
    }
}

enum VersionTest {
    /// These places of `sys.version_info`, an operator and the numbers.
    Compare(std::ops::Range<usize>, String, Vec<u32>),
    Not(Box<Self>),
    /// `true` for `or`, which a true operand decides, and `false` for `and`.
    Either(bool, Box<[Self; 2]>),
    Unknown,
}

impl VersionTest {
    fn of(file: &ParsedFile<'_>, node: Node<'_>) -> Self {
        match (node.kind(), &parts(node)[..]) {
            ("parenthesized_expression", [inner]) => Self::of(file, *inner),
            ("not_operator", [inner]) => Self::Not(Self::of(file, *inner).into()),
            // A call may have an effect, so it cannot be dropped.
            ("boolean_operator", [left, right]) if walk(node).all(|it| it.kind() != "call") => {
                let both = [left, right].map(|it| Self::of(file, *it));
                Self::Either(file.field(node, "operator") == "or", both.into())
            }
            ("comparison_operator", _) => {
                Self::comparison(file.text_of(node)).unwrap_or(Self::Unknown)
            }
            _ => Self::Unknown,
        }
    }

    fn comparison(text: &str) -> Option<Self> {
        let text = String::from_iter(text.split_whitespace());
        let found =
            pattern!(r"^sys\.version_info([^<>=!]*)([<>=!]=?)(\d+|\([\d,]+\))$").captures(&text)?;
        let is_tuple = found[3].contains(',');
        let places = match (&found[1], is_tuple) {
            ("[0]" | ".major", false) => 0..1,
            ("[1]" | ".minor", false) => 1..2,
            ("[:2]" | "[0:2]", true) => 0..2,
            ("[:3]" | "[0:3]", true) => 0..3,
            ("", true) => 0..4,
            _ => return None,
        };
        let wanted = numbers(found[3].trim_matches(['(', ')', ',']), ',')?;
        Some(Self::Compare(places, found[2].to_owned(), wanted))
    }

    fn holds(&self, version: [u32; 3]) -> Option<bool> {
        match self {
            Self::Compare(places, operator, wanted) => {
                // The real tuple goes on, and so is greater than its own start.
                let whole = [version[0], version[1], version[2], 0];
                compares(operator, whole[places.clone()].cmp(wanted))
            }
            Self::Not(inner) => inner.holds(version).map(|value| !value),
            Self::Either(decisive, both) => match both.each_ref().map(|it| it.holds(version)) {
                values if values.contains(&Some(*decisive)) => Some(*decisive),
                values => values[0].and(values[1]),
            },
            Self::Unknown => None,
        }
    }
}

fn numbers(text: &str, separator: char) -> Option<Vec<u32>> {
    text.split(separator).map(|number| number.parse().ok()).collect()
}

fn compares(operator: &str, order: Ordering) -> Option<bool> {
    Some(match operator {
        "<" => order.is_lt(),
        "<=" => order.is_le(),
        ">" => order.is_gt(),
        ">=" => order.is_ge(),
        "==" => order.is_eq(),
        "!=" => order.is_ne(),
        _ => return None,
    })
}
