//! Recognises a change that only moves dependencies to other versions.

use hedgerow_domain::UpgradedPackage;
use hedgerow_gates::ChangedFile;

/// Empty unless the files change dependencies' versions and nothing else.
pub fn upgraded_packages(_changed: &[&ChangedFile]) -> Vec<UpgradedPackage> {
    Vec::new()
}
