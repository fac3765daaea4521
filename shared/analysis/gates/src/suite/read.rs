//! Reads one file's tests and helpers.

use hedgerow_syntax::tree_sitter::Node;
use hedgerow_syntax::{Language, is_test_path, walk};

use super::assertions::{self, WordKind, words};
use super::declarations::{Declared, declared, decorations, is_cfg_test, may_hold_tests};
use super::tables::Bindings;
use super::{Skip, TestCheckKind, TestItem, TestItemRole, skips};
use crate::change::{FileVersion, line_of};

/// A file, module, class or `describe` block.
struct TestGroup<'a> {
    depth: usize,
    name: &'a str,
    is_test_code: bool,
    skips: Vec<Skip>,
    /// The index of its first item among those read so far.
    first_item: usize,
}

pub(super) fn items<'a>(index: usize, file: &'a FileVersion<'a>) -> Vec<TestItem<'a>> {
    let Some((language, tree)) = &file.syntax else { return Vec::new() };
    if !may_hold_tests(file, *language) {
        return Vec::new();
    }
    let mut bindings = Bindings::of(file);
    let mut items: Vec<TestItem<'a>> = Vec::new();
    let mut groups = vec![TestGroup {
        depth: 0,
        name: "",
        is_test_code: *language != Language::Rust || is_test_path(file.path),
        skips: Vec::from_iter(skips::of_file(file, *language)),
        first_item: 0,
    }];
    // Loops and tables outside any test, each with the end of the code that it repeats.
    let mut loops: Vec<(usize, Node<'a>)> = Vec::new();
    let mut nodes = walk(tree.root_node());
    nodes.next();
    while let Some(node) = nodes.next() {
        while let Some(group) = groups.pop_if(|group| group.depth >= nodes.depth()) {
            group.close(&mut items);
        }
        loops.retain(|(end, _)| *end > node.start_byte());
        let Some(group) = groups.last_mut() else { break };
        match declared(file, *language, node, group.is_test_code) {
            Some(Declared::Group(name)) => {
                let is_test_code = group.is_test_code || is_cfg_test(file, node);
                let skips = skips::of_declaration(file, node);
                groups.push(TestGroup {
                    depth: nodes.depth(),
                    name,
                    is_test_code,
                    skips,
                    first_item: items.len(),
                });
            }
            Some(Declared::Item(role, name))
                if role != TestItemRole::Helper || !holds_tests(file, *language, node) =>
            {
                nodes.skip_children();
                let mut item = TestItem {
                    role,
                    file: index,
                    path: file.path,
                    line: line_of(node),
                    lines: line_of(decorations(node).pop().unwrap_or(node))
                        ..=node.end_position().row + 1,
                    name,
                    body: file.text_of(node).replacen(name, "", 1).split_whitespace().collect(),
                    scope: groups.iter().map(|group| group.name).collect(),
                    skips: skips::of_declaration(file, node),
                    checks: loops.iter().flat_map(|(_, it)| bindings.cases(file, *it)).collect(),
                    words: Default::default(),
                    data: Vec::new(),
                };
                read_body(&mut item, file, node, &mut bindings);
                items.push(item);
            }
            _ if group.is_test_code || node.kind() == "inner_attribute_item" => {
                bindings.note(file, node);
                group.skips.extend(skips::of_statement(file, node));
                if !bindings.cases(file, node).is_empty() {
                    let is_each = file.field(node, "function").ends_with(".each");
                    let repeated = node.parent().filter(|_| is_each).unwrap_or(node);
                    loops.push((repeated.end_byte(), node));
                }
            }
            _ => {}
        }
    }
    groups.into_iter().for_each(|group| group.close(&mut items));
    items
}

impl TestGroup<'_> {
    fn close(self, items: &mut [TestItem<'_>]) {
        for item in
            items[self.first_item..].iter_mut().filter(|item| item.role != TestItemRole::Helper)
        {
            item.skips.extend(self.skips.iter().cloned());
        }
    }
}

/// In JavaScript, a function may declare tests when it is called.
fn holds_tests<'a>(file: &'a FileVersion<'a>, language: Language, node: Node<'a>) -> bool {
    let mut calls = walk(node).filter(|it| it.kind() == "call_expression");
    calls.any(|it| declared(file, language, it, true).is_some())
}

fn read_body<'a>(
    item: &mut TestItem<'a>,
    file: &'a FileVersion<'a>,
    whole: Node<'a>,
    bindings: &mut Bindings<'a>,
) {
    let roots: Vec<_> = decorations(whole).into_iter().chain([whole]).collect();
    let mut early_return = None;
    let mut has_asserted = false;
    for node in roots.iter().flat_map(|root| walk(*root)) {
        bindings.note(file, node);
        item.checks.extend(bindings.cases(file, node));
        if node != whole {
            item.skips.extend(skips::of_statement(file, node));
        }
        // Returning on a condition after something was checked is ordinary control flow.
        let exit = skips::of_return(file, node, whole).filter(|_| item.role == TestItemRole::Test);
        early_return = early_return.or(exit.filter(|skip| !skip.is_conditional || !has_asserted));
        let Some(check) = assertions::at(file, node) else { continue };
        if check.weight > 0 {
            has_asserted = true;
            item.skips.extend(early_return.take());
        }
        // Go may report one failed condition in several calls.
        if item.checks.last().is_none_or(|last| !std::ptr::eq(last.source, check.source)) {
            item.checks.push(check);
        }
    }
    let start_of = |source: &str| source.as_ptr().addr().saturating_sub(file.text.as_ptr().addr());
    let checks = item.checks.iter().filter(|check| !matches!(check.kind, TestCheckKind::Call(_)));
    let spans: Vec<_> =
        checks.map(|it| start_of(it.source)..start_of(it.source) + it.source.len()).collect();
    for (kind, at, word) in roots.iter().flat_map(|root| words(file, *root)) {
        if word != item.name {
            item.words.insert(word);
            if kind == WordKind::Literal && !spans.iter().any(|span| span.contains(&at)) {
                item.data.push(word);
            }
        }
    }
}
