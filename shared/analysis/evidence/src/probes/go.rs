//! Probes for Go. The helper is in the probed file, so the same build tags apply to it.

use hedgerow_syntax::tree_sitter::Node;

use super::dialect::{
    Dialect, HelperValues, NodeRole, ProbePlace, child, code_end, is_field, quoted,
};

const IMPORTS: &str = "; import (hedgerowOs \"os\"; hedgerowRuntime \"runtime\"; \
    hedgerowDebug \"runtime/debug\"; hedgerowStrconv \"strconv\"; hedgerowStrings \"strings\"; \
    hedgerowSync \"sync\"; hedgerowAtomic \"sync/atomic\")";
/// `break` and `continue` need a label to be directly before one of these.
const TARGETS: [&str; 4] =
    ["expression_switch_statement", "for_statement", "select_statement", "type_switch_statement"];

pub struct GoProbes;

impl Dialect for GoProbes {
    fn role(&self, node: Node<'_>, parent: Node<'_>, source: &[u8]) -> Option<NodeRole> {
        let body = || entry(node.child_by_field_name("body")?, "{");
        Some(match node.kind() {
            "const_declaration" | "import_declaration" | "package_clause" | "type_declaration" => {
                NodeRole::Ignored
            }
            "function_declaration" | "method_declaration" => NodeRole::Function(body()?),
            "func_literal" => NodeRole::Closure(body()?),
            "var_declaration" if parent.kind() == "source_file" => {
                NodeRole::Statement(ProbePlace::new(node.start_byte(), "func init() { ", " }; "))
            }
            "communication_case" | "default_case" | "expression_case" | "type_case" => {
                NodeRole::Statement(entry(node, ":")?)
            }
            "else" => NodeRole::Statement(branch(parent.child_by_field_name("alternative")?)?),
            "if_statement" if is_field(node, parent, "alternative") => {
                NodeRole::Statement(branch(node)?)
            }
            _ => NodeRole::Statement(self.before(node, parent, source)?),
        })
    }

    fn before(&self, node: Node<'_>, parent: Node<'_>, _: &[u8]) -> Option<ProbePlace> {
        let is_statement = match parent.kind() {
            // `goto` skips the probe before a label.
            "labeled_statement" => node.kind() != "label_name" && !TARGETS.contains(&node.kind()),
            kind => kind == "statement_list",
        };
        (is_statement && node.is_named() && node.kind() != "empty_statement")
            .then(|| ProbePlace::new(node.start_byte(), "", "; "))
    }

    fn call(&self, values: &HelperValues<'_>, number: u32, _: bool) -> String {
        format!("hedgerowProbe{}({number})", values.probes.start)
    }

    fn helper(&self, root: Node<'_>, source: &[u8], values: &HelperValues) -> Vec<(usize, String)> {
        let Some(package) = child(root, "package_clause") else { return Vec::new() };
        let code = values.fill(include_str!("helpers/go.txt"), &quoted(values.hits));
        vec![(code_end(package), IMPORTS.to_owned()), (source.len(), format!("\n{code}"))]
    }
}

fn entry(node: Node<'_>, opening: &str) -> Option<ProbePlace> {
    Some(ProbePlace::new(child(node, opening)?.end_byte(), " ", "; "))
}

fn branch(alternative: Node<'_>) -> Option<ProbePlace> {
    match alternative.kind() {
        "block" => entry(alternative, "{"),
        _ => Some(ProbePlace::around(alternative, "{ ", "; ", " }")),
    }
}
