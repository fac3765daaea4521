//! `dependency`. The agent's caller carries it out, because it needs the network and a new setup.

use hedgerow_model::ToolDefinition;
use serde::Deserialize;
use serde_json::json;

use super::input;

pub(super) const DEPENDENCY: &str = "dependency";

/// The arguments of a `dependency` call, as the model wrote them.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct DependencyCall {
    pub action: DependencyAction,
    pub name: String,
    /// A version, or a range.
    pub version: Option<String>,
    /// The manifest.
    pub file: Option<String>,
    pub dev: Option<bool>,
}

/// What a [`DependencyCall`] asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DependencyAction {
    Versions,
    /// Adds the package, or changes its version.
    Add,
    Remove,
}

pub(super) fn definition() -> ToolDefinition {
    let description = "List a package's versions, or add, change (`add`) or remove a dependency: \
                       this updates the manifest and lock file, and installs. Commands have no \
                       network. `version` may be a range; `file` is the manifest.";
    let optional = [("version", "string"), ("file", "string"), ("dev", "boolean"), input::REASON];
    let mut tool = input::tool(DEPENDENCY, description, &["action", "name"], &optional);
    tool.parameters["properties"]["action"]["enum"] = json!(["versions", "add", "remove"]);
    tool
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_definition_is_small() {
        let ToolDefinition { name, description, parameters } = definition();
        let sent = json!({"name": name, "description": description, "input_schema": parameters});
        assert!(sent.to_string().len() < 600, "{}", sent.to_string().len());
    }
}
