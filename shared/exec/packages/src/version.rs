//! Package names and versions: their forms, their order, and which steps are compatible.

use std::cmp::Ordering;
use std::str::FromStr;

use hedgerow_formats::pattern;

use crate::PackageEcosystem;

const MAX_NAME_BYTES: usize = 214;
const MAX_VERSION_BYTES: usize = 128;

impl PackageEcosystem {
    /// The spelling under which the registry lists a package.
    pub fn normalize(self, name: &str) -> String {
        match self {
            Self::Python => pattern!("[-_.]+").replace_all(name, "-").to_lowercase(),
            Self::Cargo | Self::Go | Self::Npm => name.to_owned(),
        }
    }

    /// Whether this can name a package in a registry. An option, a path or a URL cannot.
    pub fn is_name(self, name: &str) -> bool {
        let form = match self {
            Self::Python => pattern!(r"^[[:alnum:]]([[:word:].-]*[[:alnum:]])?$"),
            Self::Cargo => pattern!(r"^[[:alpha:]_][[:word:]-]*$"),
            Self::Go => {
                pattern!(r"^[a-z0-9][a-z0-9-]*(\.[a-z0-9-]+)+(/[[:word:]~][[:word:].~+-]*)*$")
            }
            Self::Npm => pattern!(r"^(@[[:alnum:]][[:word:].-]*/)?[[:alnum:]][[:word:].-]*$"),
        };
        // pip and npm take such a name for a file.
        let is_file =
            [".whl", ".zip", ".tar", ".tar.gz", ".tgz"].iter().any(|it| name.ends_with(it));
        name.len() <= MAX_NAME_BYTES && form.is_match(name) && !is_file
    }

    /// Whether this is one whole version.
    pub fn is_version(self, version: &str) -> bool {
        let is_semver = |it: &str| semver::Version::parse(it).is_ok();
        version.len() <= MAX_VERSION_BYTES
            && match self {
                Self::Python => !version.contains(char::is_whitespace) && python(version).is_some(),
                Self::Go => version.strip_prefix('v').is_some_and(is_semver),
                Self::Cargo | Self::Npm => is_semver(version),
            }
    }

    /// `None` if either is not a version. Missing parts count as 0.
    pub fn compare(self, a: &str, b: &str) -> Option<Ordering> {
        match self {
            Self::Python => Some(python(a)?.cmp(&python(b)?)),
            Self::Cargo | Self::Go | Self::Npm => Some(semantic(a)?.cmp_precedence(&semantic(b)?)),
        }
    }

    pub fn is_prerelease(self, version: &str) -> bool {
        match self {
            Self::Python => python(version).is_some_and(|it| it.any_prerelease()),
            _ => semantic(version).is_some_and(|it| !it.pre.is_empty()),
        }
    }

    /// Whether the versions agree up to their first part that is not 0.
    pub fn is_compatible(self, from: &str, to: &str) -> bool {
        let (old, new) = (numbers(from), numbers(to));
        let epoch = |version: &str| version.split_once('!').map(|it| it.0.to_owned());
        match old.iter().position(|it| *it != 0) {
            Some(at) => old.get(..=at) == new.get(..=at) && epoch(from) == epoch(to),
            None => self.is_same(from, to),
        }
    }

    pub(crate) fn is_same(self, a: &str, b: &str) -> bool {
        self.compare(a, b) == Some(Ordering::Equal)
    }

    /// An order for sorting.
    pub(crate) fn order(self, a: &str, b: &str) -> Ordering {
        let is_valid = |it: &str| self.compare(it, it).is_some();
        self.compare(a, b).unwrap_or_else(|| is_valid(a).cmp(&is_valid(b)))
    }
}

/// The numbers that a version starts with.
pub(crate) fn numbers(version: &str) -> Vec<u64> {
    let found = pattern!(r"^v?(?:[0-9]+!)?([0-9]+(?:\.[0-9]+)*)").captures(version);
    let parts = found.iter().flat_map(|it| it[1].split('.'));
    parts.map_while(|part| part.parse().ok()).collect()
}

pub(crate) fn dotted(numbers: &[u64]) -> String {
    Vec::from_iter(numbers.iter().map(u64::to_string)).join(".")
}

pub(crate) fn python(version: &str) -> Option<pep440_rs::Version> {
    pep440_rs::Version::from_str(version).ok()
}

pub(crate) fn semantic(version: &str) -> Option<semver::Version> {
    let version = version.strip_prefix('v').unwrap_or(version);
    let padded = ["", ".0", ".0.0"].into_iter().map(|zeros| format!("{version}{zeros}"));
    padded.filter_map(|it| semver::Version::parse(&it).ok()).next()
}
