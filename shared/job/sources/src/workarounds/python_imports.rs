//! Reads Python's imports, and removes those that only a workaround used.

use hedgerow_formats::{file_name, in_list};
use hedgerow_syntax::python_stdlib::has_no_side_effects;
use hedgerow_syntax::tree_sitter::Node;

use super::removal::{Removal, edit_of, spliced, whole_lines};
use super::snapshot::{ParsedFile, parts};

/// Besides the standard library, importing these does nothing that other code relies on.
const TEST_LIBRARIES: &str = "pytest";

/// `after`, without each top-level import that was used in `before` and is now not even mentioned.
pub(super) fn without_orphaned_imports(path: &str, before: &str, after: String) -> String {
    let Some(file) = ParsedFile::new(path, &after) else { return after };
    let mut edits = Vec::new();
    for statement in parts(file.tree.root_node()) {
        let lines = whole_lines(&after, statement.byte_range());
        let is_alone = after[lines.clone()].trim() == file.text_of(statement);
        // Another module may get a name through this one, or from what a `try` guarded.
        let is_private = statement.kind() == "import_statement"
            || statement.kind() == "import_from_statement" && file_name(path).starts_with("test_");
        if !is_alone || !is_private || !before.lines().any(|it| it == file.text_of(statement)) {
            continue;
        }
        let names = imported_names(statement);
        let is_orphan = |name: &Node<'_>| {
            let module = match file.field(statement, "module_name") {
                "" => original_name(&file, *name),
                module => module,
            };
            let bound = bound_name(&file, *name);
            (has_no_side_effects(module) || in_list(TEST_LIBRARIES, module))
                && mentions(&after, bound) == mentions(file.text_of(statement), bound)
                && mentions(before, bound) > mentions(&after, bound)
        };
        let items = Vec::from_iter(names.iter().map(Node::byte_range));
        let orphans = names.iter().enumerate().filter(|(_, name)| is_orphan(name));
        let removals = Vec::from_iter(orphans.map(|(index, _)| Removal::ListItem {
            whole: lines.clone(),
            items: items.clone(),
            index,
        }));
        let all = Vec::from_iter(&removals);
        edits.extend(all.iter().filter_map(|it| edit_of(it, &all)));
    }
    spliced(&after, edits)
}

/// What follows `import`: each a dotted name, with or without an alias.
pub(super) fn imported_names(statement: Node<'_>) -> Vec<Node<'_>> {
    statement.children_by_field_name("name", &mut statement.walk()).collect()
}

/// The dotted names that a statement imports. Empty if it is no import.
pub(super) fn imports_of(file: &ParsedFile<'_>, statement: Node<'_>) -> Vec<String> {
    let prefix = match statement.kind() {
        "import_statement" => String::new(),
        "import_from_statement" => format!("{}.", file.field(statement, "module_name")),
        _ => return Vec::new(),
    };
    imported_names(statement)
        .into_iter()
        .map(|it| prefix.clone() + original_name(file, it))
        .collect()
}

fn original_name<'a>(file: &ParsedFile<'a>, name: Node<'_>) -> &'a str {
    file.text_of(name.child_by_field_name("name").unwrap_or(name))
}

/// The name by which the file knows it.
pub(super) fn bound_name<'a>(file: &ParsedFile<'a>, name: Node<'_>) -> &'a str {
    let text = file.text_of(name.child_by_field_name("alias").unwrap_or(name));
    text.split('.').next().unwrap_or(text)
}

/// How often `name` occurs as a whole word, in code, strings or comments.
pub(super) fn mentions(text: &str, name: &str) -> usize {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| *word == name).count()
}
