//! The oldest version of each language that CI runs. This machine seldom has it, so no check here
//! would notice an upgrade that needs a newer one.

use hedgerow_formats::pattern;
use hedgerow_formats::yaml::Yaml;
use hedgerow_packages::{DependencySet, PackageEcosystem, PackageRelease};
use hedgerow_plan::RepoFiles;
use jiff::{SignedDuration, Timestamp};

/// 25 June 2015. Each later release of Rust followed the one before by six weeks.
const RUST_1_1: Timestamp = Timestamp::constant(1_435_190_400, 0);
const RUST_CYCLE: SignedDuration = SignedDuration::from_hours(6 * 7 * 24);

/// Minor versions of Python 3 and Rust 1, and a major version of Node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct TestedLanguages {
    python: Option<u16>,
    rust: Option<u16>,
    node: Option<u16>,
}

impl TestedLanguages {
    pub(super) fn read(files: &dyn RepoFiles) -> Self {
        let is_ci = pattern!(r"^(\.(github|gitea|forgejo)/workflows/[^/]+|\.gitlab-ci)\.ya?ml$");
        let mut tested = Self::default();
        for path in files.paths().iter().filter(|path| is_ci.is_match(path)) {
            let yaml = files.read(path).and_then(|text| Yaml::parse(&text).ok());
            tested.visit("", &yaml.unwrap_or_default());
        }
        tested
    }

    fn visit(&mut self, key: &str, value: &Yaml) {
        match value {
            Yaml::Map(entries) => entries.iter().for_each(|(key, value)| self.visit(key, value)),
            Yaml::List(items) => items.iter().for_each(|item| self.visit(key, item)),
            _ => {
                // The language may be in the key, as in a matrix, or in an action's or image's name.
                let text = format!("{key}:{}", value.text()).to_lowercase();
                for (least, version) in [
                    (&mut self.python, pattern!(r"\bpy(?:thon)?[\w-]*:(?:pypy-?)?3\.(\d+)")),
                    (&mut self.rust, pattern!(r"\b(?:rust|toolchain|msrv)[\w-]*[:@]1\.(\d\d+)")),
                    (&mut self.node, pattern!(r"\bnode(?:[_-]version)?:v?(\d+)")),
                ] {
                    let found = version.captures(&text).and_then(|it| it[1].parse().ok());
                    *least = found.into_iter().chain(*least).min();
                }
            }
        }
    }

    /// Gives the set a least version of its language, if its manifests state none.
    pub(super) fn complete(&self, set: &mut DependencySet) {
        let tested = match set.ecosystem() {
            PackageEcosystem::Python => self.python.map(|minor| format!("3.{minor}")),
            PackageEcosystem::Cargo => self.rust.map(|minor| format!("1.{minor}")),
            // CI installs the newest release of a major version.
            PackageEcosystem::Npm => self.node.map(|major| format!("{major}.999.0")),
            PackageEcosystem::Go => None,
        };
        set.least_language = set.least_language.take().or(tested);
    }

    /// Why the release may not work on the set's least version of its language, as a clause.
    pub(super) fn objection(
        &self,
        set: &DependencySet,
        release: &PackageRelease,
    ) -> Option<String> {
        if !release.supports(set) {
            let needed = release.language.as_deref().unwrap_or_default();
            return Some(format!("it needs a newer version of the language ({needed})"));
        }
        // A crate that states no version is safe only if no newer Rust existed at the time.
        let minor = self.rust.filter(|_| set.ecosystem() == PackageEcosystem::Cargo)?;
        let next_rust = RUST_1_1.checked_add(RUST_CYCLE * i32::from(minor)).ok()?;
        (release.language.is_none() && release.published.is_none_or(|at| at > next_rust))
            .then(|| format!("it does not say whether it builds on Rust 1.{minor}, which CI runs"))
    }
}
