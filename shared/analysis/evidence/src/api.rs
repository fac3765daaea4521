//! Compares the public API on the two sides of a change.

use std::collections::BTreeMap;

use hedgerow_domain::ApiChange;
use hedgerow_gates::ChangedFile;

/// The unchanged files, among the commit's `paths`, that [`api_changes`] needs to read.
pub fn api_context_files(_changed: &[ChangedFile], _paths: &[String]) -> Vec<String> {
    Vec::new()
}

/// The error is a clause that says why the API could not be read.
pub fn api_changes(
    _changed: &[ChangedFile],
    _unchanged: &BTreeMap<String, String>,
) -> Result<Vec<ApiChange>, String> {
    Ok(Vec::new())
}
