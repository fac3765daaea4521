//! Reads a project's dependencies, looks up their releases, and changes them.
//!
//! This crate owns the formats of manifests, lock files and registries, and the commands that make
//! a package manager change a lock file. It must not know about git, tasks or models, and it does
//! not decide what to upgrade.
//!
//! [`read_dependencies`] finds each [`DependencySet`]. [`RegistryClient`] and [`OsvClient`] say what
//! is published, and [`apply`] changes a set. What differs between ecosystems is in `ecosystems`.

mod archives;
mod change;
mod ecosystems;
mod lock_run;
mod manifest_edits;
mod model;
mod osv;
mod read;
mod release_notes;
mod releases;
mod requirement;
mod spans;
#[cfg(test)]
mod tests;
mod version;

pub use change::{AppliedEdits, DependencyEdit, DependencyError, VersionMove, apply};
pub use manifest_edits::edit_manifest;
pub use model::{
    DeclaredDependency, DependencyRole, DependencySet, LockedPackage, PackageEcosystem,
    PackageManager, PackageSource, RepoDependencies, UnreadableFile,
};
pub use osv::{AdvisoryReport, OsvClient, PackageAdvisory};
pub use read::{dependencies_of_checkout, locked_in, read_dependencies};
pub use release_notes::ReleaseNotes;
pub use releases::{PackageRelease, RegistryClient, RegistryError};
pub use requirement::VersionBounds;
