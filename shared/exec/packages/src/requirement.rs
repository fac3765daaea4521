//! Ranges of versions: what they allow, and how to widen one.

use std::ops::Range;
use std::str::FromStr;

use hedgerow_formats::pattern;
use pep440_rs::VersionSpecifiers;

use crate::PackageEcosystem;
use crate::version::{dotted, numbers, python, semantic};

const MAX_BYTES: usize = 200;

/// The ends of a requirement's range.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct VersionBounds {
    pub lower: Option<String>,
    /// Written, or implied by an operator such as `^`.
    pub upper: Option<String>,
}

/// An operator and a version.
struct RangeClause<'a> {
    /// As it is meant, where none is written.
    operator: &'a str,
    version: &'a str,
    span: Range<usize>,
    version_start: usize,
}

impl PackageEcosystem {
    /// Whether this is a range of versions, and so not an option, a path, a URL or a tag.
    pub fn is_requirement(self, requirement: &str) -> bool {
        let is_plain = pattern!(r"^([0-9v*<>=!~^][[:alnum:].*+!<>=~^,| -]*)?$");
        let some_version = if self == Self::Go { requirement } else { "1.0.0" };
        requirement.len() <= MAX_BYTES
            && is_plain.is_match(requirement)
            && (self != Self::Go || self.is_version(requirement))
            && self.allows(requirement, some_version).is_some()
    }

    /// `None` if either cannot be read.
    pub fn allows(self, requirement: &str, version: &str) -> Option<bool> {
        let requirement = requirement.trim();
        if requirement.is_empty() || requirement == "*" {
            return Some(true);
        }
        match self {
            Self::Python => {
                let version = python(version)?;
                let mut ranges = requirement.split('|').filter(|it| !it.is_empty());
                ranges.try_fold(false, |any, it| Some(any | specifiers(it)?.contains(&version)))
            }
            Self::Cargo => {
                Some(semver::VersionReq::parse(requirement).ok()?.matches(&semantic(version)?))
            }
            Self::Go => Some(self.compare(version, requirement)?.is_ge()),
            Self::Npm => {
                let version = nodejs_semver::Version::parse(semantic(version)?.to_string()).ok()?;
                Some(nodejs_semver::Range::parse(requirement).ok()?.satisfies(&version))
            }
        }
    }

    pub fn bounds(self, requirement: &str) -> VersionBounds {
        let order = |a: &String, b: &String| self.order(a, b);
        let (mut lowers, mut uppers) = (Vec::new(), Vec::new());
        for range in requirement.split('|').filter(|it| !it.is_empty()) {
            let clauses = self.clauses(range);
            lowers.push(clauses.iter().filter_map(RangeClause::lower).max_by(order));
            uppers.push(clauses.iter().filter_map(RangeClause::upper).min_by(order));
        }
        // One alternative without a bound leaves the whole without it.
        let all =
            |ends: Vec<Option<String>>| Option::<Vec<_>>::from_iter(ends).into_iter().flatten();
        VersionBounds { lower: all(lowers).min_by(order), upper: all(uppers).max_by(order) }
    }

    /// The least edit, in the requirement's own style, that allows `version`. With `keep_lower`, an
    /// operator such as `^` goes on allowing what it did. `None` if the version is excluded on
    /// purpose, or is below the range.
    pub fn requirement_for(
        self,
        requirement: &str,
        version: &str,
        keep_lower: bool,
    ) -> Option<String> {
        if self == Self::Go {
            return Some(version.to_owned());
        }
        if self.allows(requirement, version)? {
            return Some(requirement.to_owned());
        }
        let new = Some(numbers(version)).filter(|it| !it.is_empty())?;
        let (clauses, mut edited) = (self.clauses(requirement), requirement.to_owned());
        let is_implied = clauses.iter().any(|it| matches!(it.operator, "^" | "~"));
        if requirement.contains('|') || keep_lower && is_implied && self == Self::Npm {
            let parts = clauses.last().map_or(3, |it| numbers(it.version).len());
            return Some(format!("{requirement} || ^{}", cut(&new, parts)));
        }
        for clause in clauses.iter().rev() {
            let own = match clause.operator {
                "<=" => format!("<={}", clause.version),
                _ => requirement[clause.span.clone()].to_owned(),
            };
            if self.allows(&own, version)? {
                continue;
            }
            let old = numbers(clause.version);
            let at_version = clause.version_start..clause.span.end;
            let (span, text) = match clause.operator {
                "<" => (at_version, next_cap(&old, &new)),
                "^" | "~" | "~=" | "*" if keep_lower && self == Self::Python => {
                    let cap = next_cap(&numbers(&clause.upper()?), &new);
                    (clause.span.clone(), format!(">={},<{cap}", clause.lower()?))
                }
                "^" | "~" | "~=" => (at_version, cut(&new, old.len())),
                "*" => {
                    let rest = clause.version.get(dotted(&old).len()..)?;
                    (at_version, dotted(new.get(..old.len())?) + rest)
                }
                "<=" | "==" => (at_version, version.to_owned()),
                _ => return None,
            };
            edited.replace_range(span, &text);
        }
        self.allows(&edited, version)?.then_some(edited)
    }

    pub(crate) fn pin(self, requirement: &str) -> Option<&str> {
        let [clause] = &self.clauses(requirement)[..] else { return None };
        let is_whole =
            requirement[clause.span.clone()] == *requirement.trim().trim_end_matches(',');
        let version = if self == Self::Go { requirement } else { clause.version };
        (is_whole && (clause.operator == "==" || self == Self::Go) && self.is_version(version))
            .then_some(version)
    }

    fn clauses(self, range: &str) -> Vec<RangeClause<'_>> {
        let form = pattern!(r"(?:(===?|~=|!=|<=|>=|[<>=^~])\s*)?v?([0-9][[:word:].*+!-]*)");
        let clauses = form.captures_iter(range).filter_map(|found| {
            let (span, version) = (found.get(0)?.range(), found.get(2)?);
            let is_partial = pattern!(r"\.[*xX]$").is_match(version.as_str())
                || self != Self::Python
                    && !version.as_str().contains(['-', '+'])
                    && numbers(version.as_str()).len() < 3;
            let operator = match (found.get(1).map(|it| it.as_str()), self) {
                (None, Self::Go) => ">=",
                (None, Self::Cargo) if !version.as_str().contains('*') => "^",
                (None, Self::Npm) if range[span.end..].starts_with(" - ") => ">=",
                (None, Self::Npm) if range[..span.start].ends_with(" - ") => "<=",
                (None | Some("=" | "==" | "==="), _) if is_partial => "*",
                (None | Some("=" | "==" | "==="), _) => "==",
                (Some(operator), _) => operator,
            };
            let (version, version_start) = (version.as_str(), version.start());
            Some(RangeClause { operator, version, span, version_start })
        });
        clauses.collect()
    }
}

impl RangeClause<'_> {
    fn lower(&self) -> Option<String> {
        match self.operator {
            "<" | "<=" | "!=" => None,
            "*" => Some(dotted(&numbers(self.version))),
            _ => Some(self.version.to_owned()),
        }
    }

    fn upper(&self) -> Option<String> {
        let parts = numbers(self.version);
        let last = parts.len().checked_sub(1)?;
        let raised = match self.operator {
            "<" | "<=" | "==" => return Some(self.version.to_owned()),
            "^" => significant(&parts),
            "~" => last.min(1),
            "~=" => last.checked_sub(1)?,
            "*" => last,
            _ => return None,
        };
        Some(dotted(&raise(&parts, raised)))
    }
}

/// PEP 440's specifiers, or Poetry's.
fn specifiers(range: &str) -> Option<VersionSpecifiers> {
    let range = range.trim().trim_end_matches(',');
    VersionSpecifiers::from_str(range).ok().or_else(|| {
        let clauses = PackageEcosystem::Python.clauses(range);
        let mut rest = range.to_owned();
        clauses.iter().rev().for_each(|it| rest.replace_range(it.span.clone(), ""));
        let standard = clauses.iter().map(|it| match it.operator {
            "^" | "~" | "*" => Some(format!(">={},<{}", it.lower()?, it.upper()?)),
            operator => Some(format!("{operator}{}", it.version)),
        });
        let standard = Option::<Vec<_>>::from_iter(standard)?.join(",");
        VersionSpecifiers::from_str(&standard)
            .ok()
            .filter(|_| rest.trim_matches([' ', ',']).is_empty())
    })
}

/// The position of the part whose change breaks compatibility.
fn significant(parts: &[u64]) -> usize {
    parts.iter().position(|it| *it != 0).unwrap_or(parts.len().saturating_sub(1))
}

fn raise(parts: &[u64], at: usize) -> Vec<u64> {
    let part = |position: usize| parts.get(position).copied().unwrap_or_default();
    (0..at).map(part).chain([part(at).saturating_add(1)]).collect()
}

/// A version with as many parts as the old one had, but with its significant part.
fn cut(new: &[u64], parts: usize) -> String {
    let mut kept = new.to_vec();
    kept.resize(parts.max(significant(new) + 1), 0);
    dotted(&kept)
}

/// The cap above `new` that is as tight, and written with as many parts, as `old` was.
fn next_cap(old: &[u64], new: &[u64]) -> String {
    let tightest = old.iter().rposition(|it| *it != 0).unwrap_or_default();
    let at = if tightest == significant(old) { significant(new) } else { tightest };
    let mut cap = raise(new, at);
    let zeros = old.len().saturating_sub(tightest + 1);
    cap.resize(if zeros > 0 { old.len().max(at + 1) } else { at + 1 }, 0);
    dotted(&cap)
}
