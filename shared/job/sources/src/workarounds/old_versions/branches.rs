//! Finds the code in one Python file that only older versions reach, and rewrites what is around it.

use std::ops::Range;

use hedgerow_formats::{in_list, pattern};
use hedgerow_syntax::tree_sitter::Node;
use hedgerow_syntax::{is_test_path, walk};

use super::{LeastPython, stdlib};
use crate::workarounds::kind::Workaround;
use crate::workarounds::python_imports::{bound_name, imported_names, imports_of};
use crate::workarounds::removal::{Removal, comments_above, line_end, line_start, whole_lines};
use crate::workarounds::snapshot::{ParsedFile, parts};

/// Python 3 always behaves as these ask.
const DEFAULT_FEATURES: &str = "absolute_import division generators nested_scopes print_function unicode_literals with_statement";
/// Old code rebinds these to what they mean in Python 3.
const PYTHON_3_BUILTINS: &str = "bytes chr filter input int map open range str zip \
    FileNotFoundError ModuleNotFoundError RecursionError TimeoutError";

/// Only the outermost. One within it is found once that is gone.
pub(super) fn find(file: &ParsedFile<'_>, least: LeastPython) -> Vec<Workaround> {
    let (finder, mut nodes, mut found) = (BranchFinder { file, least }, file.nodes(), Vec::new());
    while let Some(node) = nodes.next() {
        let workaround = match node.kind() {
            "if_statement" => finder.version_branch(node),
            "try_statement" => finder.import_fallback(node),
            "conditional_expression" => finder.version_choice(node),
            "decorator" => finder.version_skip(node),
            "future_import_statement" => finder.future_import(node),
            _ => None,
        };
        if let Some(workaround) = workaround {
            found.push(workaround);
            nodes.skip_children();
        }
    }
    found
}

struct BranchFinder<'a> {
    file: &'a ParsedFile<'a>,
    least: LeastPython,
}

impl BranchFinder<'_> {
    fn version_branch(&self, statement: Node<'_>) -> Option<Workaround> {
        let (file, text) = (self.file, self.file.text);
        let mut clauses = vec![statement];
        clauses.extend(statement.children_by_field_name("alternative", &mut statement.walk()));
        let (at, condition, holds) = clauses.iter().enumerate().find_map(|(at, clause)| {
            let condition = clause.child_by_field_name("condition")?;
            Some((at, condition, self.least.decide(file, condition)?))
        })?;
        let (clause, later) = (clauses[at], &clauses[at + 1..]);
        let dead = match holds {
            true => later.iter().filter_map(|it| block_of(*it)).collect(),
            false => vec![block_of(clause)?],
        };
        let lines = whole_lines(text, statement.byte_range());
        let start = line_start(text, clause.start_byte());
        let removal = match (at, holds, later.first()) {
            (0, true, _) => self.replace(statement, Some(clause))?,
            (0, false, None) => self.replace(statement, None)?,
            (0, false, Some(next)) if next.kind() == "else_clause" => {
                self.replace(statement, Some(*next))?
            }
            (0, false, Some(next)) => {
                Removal::delete(statement.start_byte()..next.start_byte() + "el".len())
            }
            (_, true, _) => {
                let indent = &text[start..clause.start_byte()];
                Removal::Replace(
                    start..lines.end,
                    format!("{indent}else:\n{}", &text[self.body_lines(clause)?]),
                )
            }
            (_, false, next) => Removal::delete(
                start..next.map_or(lines.end, |it| line_start(text, it.start_byte())),
            ),
        };
        let code = format!("if {}", file.text_of(condition));
        Some(self.workaround(statement, &code, removal, &dead))
    }

    fn import_fallback(&self, statement: Node<'_>) -> Option<Workaround> {
        let file = self.file;
        let [body, handler] = parts(statement)[..] else { return None };
        let header = &file.text[handler.start_byte()..block_of(handler)?.start_byte()];
        let catches = pattern!(r"^except\s*\(?(\s*(ImportError|ModuleNotFoundError)\s*,?)+\)?\s*:");
        catches.is_match(header).then_some(())?;
        let names = Vec::from_iter(parts(body).into_iter().map(|it| imports_of(file, it)));
        let is_there = |name: &String| stdlib::added_in(name).is_some_and(|it| it <= self.least);
        let (kept, dead) = if names.iter().all(|it| !it.is_empty() && it.iter().all(is_there)) {
            (statement, block_of(handler)?)
        } else if self.has_only_python_3()
            && names.first()?.first().is_some_and(|it| stdlib::is_python_2_only(it))
        {
            (handler, body)
        } else {
            return None;
        };
        let code = format!("try: {}", file.text_of(*parts(body).first()?));
        let workaround =
            self.workaround(statement, &code, self.replace(statement, Some(kept))?, &[dead]);
        let stands_in = |it: Node<'_>| {
            it.kind() == "assignment"
                && matches!(file.field(it, "right"), "None" | "False")
                && !is_test_path(file.path)
        };
        Some(
            workaround
                .kept_if(walk(dead).any(stands_in), "other code tests whether the import worked"),
        )
    }

    fn version_choice(&self, expression: Node<'_>) -> Option<Workaround> {
        let [yes, condition, no] = parts(expression)[..] else { return None };
        let kept = if self.least.decide(self.file, condition)? { yes } else { no };
        let removal = Removal::Replace(expression.byte_range(), self.file.text_of(kept).to_owned());
        let code = format!("if {}", self.file.text_of(condition));
        Some(self.workaround(expression, &code, removal, &[]))
    }

    /// A skip that no supported version meets.
    fn version_skip(&self, decorator: Node<'_>) -> Option<Workaround> {
        let call = *parts(decorator).first()?;
        let name = self.file.field(call, "function").rsplit('.').next()?;
        let condition = *parts(call.child_by_field_name("arguments")?).first()?;
        let is_idle = match self.least.decide(self.file, condition)? {
            true => name == "skipUnless",
            false => in_list("skipif skipIf xfail", name),
        };
        let removal = Removal::delete(self.with_comments(decorator)?);
        let code = format!("{name}({})", self.file.text_of(condition));
        is_idle.then(|| self.workaround(decorator, &code, removal, &[]))
    }

    fn future_import(&self, statement: Node<'_>) -> Option<Workaround> {
        let (file, names) = (self.file, imported_names(statement));
        let lines = whole_lines(file.text, statement.byte_range());
        let is_default = |name: &Node<'_>| in_list(DEFAULT_FEATURES, file.text_of(*name));
        let is_alone = file.text[lines.clone()].trim() == file.text_of(statement);
        (self.has_only_python_3() && is_alone && names.iter().all(is_default)).then(|| {
            self.workaround(statement, file.text_of(statement), Removal::delete(lines), &[])
        })
    }

    fn has_only_python_3(&self) -> bool {
        self.least >= LeastPython::new(3, 0)
    }

    fn workaround(
        &self,
        node: Node<'_>,
        code: &str,
        removal: Removal,
        dead: &[Node<'_>],
    ) -> Workaround {
        let file = self.file;
        let refuses = |block: &Node<'_>| {
            pattern!(r"\braise\b|\bexit\(|\bwarn(ing)?\(|\bprint\b|stderr")
                .is_match(file.text_of(*block))
        };
        let has_tests =
            dead.iter().any(|it| pattern!(r"def test|class Test").is_match(file.text_of(*it)));
        let marked = &file.text[whole_lines(file.text, node.byte_range())];
        let alias = pattern!(r"(?m)^\s*\w+ = \(?(\w+),?\)?\s*(#.*)?$");
        let leaves_alias = matches!(&removal, Removal::Replace(_, new)
            if alias.captures_iter(new).any(|it| in_list(PYTHON_3_BUILTINS, &it[1])));
        Workaround::new((file.path, file.text, node.start_byte()), code, code, removal)
            .kept_if(leaves_alias, "it gives a built-in another name, whose uses should go too")
            .kept_if(dead.iter().any(refuses), "it tells users of an old version what is wrong")
            .kept_if(marked.contains("UP036"), "a comment says that it is meant to stay")
            .kept_if(has_tests, "it holds tests")
            .kept_if(self.strands_a_name(node, dead), "other code uses a name that only it defines")
    }

    /// Whether the rest of the file mentions a name that only the dead code binds.
    fn strands_a_name(&self, statement: Node<'_>, dead: &[Node<'_>]) -> bool {
        let file = self.file;
        let is_dead =
            |node: &Node<'_>| dead.iter().any(|it| it.byte_range().contains(&node.start_byte()));
        let (gone, staying): (Vec<_>, Vec<_>) = file.nodes().partition(is_dead);
        let bound = |nodes: Vec<Node<'_>>| {
            Vec::from_iter(nodes.into_iter().flat_map(|it| names_bound_by(file, it)))
        };
        let staying = bound(staying);
        bound(gone).iter().filter(|name| !staying.contains(name)).any(|name| {
            let uses =
                file.nodes().filter(|it| it.kind() == "identifier" && file.text_of(*it) == *name);
            let mut uses = uses.filter(|it| !statement.byte_range().contains(&it.start_byte()));
            uses.next().is_some() && !in_list(PYTHON_3_BUILTINS, name)
        })
    }

    /// Replaces a statement with the body of the clause `kept`, at its own indentation.
    fn replace(&self, statement: Node<'_>, kept: Option<Node<'_>>) -> Option<Removal> {
        let (text, mut new) = (self.file.text, String::new());
        let siblings = parts(statement.parent()?);
        if let Some(clause) =
            kept.filter(|it| block_of(*it).is_none_or(|block| self.file.text_of(block) != "pass"))
        {
            let block = block_of(clause)?;
            let last = *parts(block).last()?;
            // What follows would become unreachable, and re-indenting would change a string.
            let leaves = in_list(
                "return_statement raise_statement continue_statement break_statement",
                last.kind(),
            );
            if leaves && siblings.last() != Some(&statement)
                || walk(block)
                    .any(|it| it.kind() == "string" && self.file.text_of(it).contains('\n'))
            {
                return None;
            }
            let extra = parts(block)
                .first()?
                .start_position()
                .column
                .checked_sub(statement.start_position().column)?;
            for line in text[self.body_lines(clause)?].split_inclusive('\n') {
                let is_indented = line.get(..extra).is_some_and(|it| it.trim().is_empty());
                new += if line.trim().is_empty() {
                    "\n"
                } else {
                    is_indented.then(|| &line[extra..])?
                };
            }
        }
        (!new.is_empty() || siblings.len() > 1).then_some(())?;
        Some(Removal::Replace(self.with_comments(statement)?, new))
    }

    /// `None` if the body is on the header's line.
    fn body_lines(&self, clause: Node<'_>) -> Option<Range<usize>> {
        let (text, block) = (self.file.text, block_of(clause)?);
        let colon = clause.children(&mut clause.walk()).find(|it| it.kind() == ":")?;
        let start = line_end(text, colon.start_byte());
        (start <= parts(block).first()?.start_byte())
            .then(|| start..whole_lines(text, block.byte_range()).end)
    }

    /// Its lines, with a short comment above that is about versions. `None` if that is a long one.
    fn with_comments(&self, node: Node<'_>) -> Option<Range<usize>> {
        let (text, lines) = (self.file.text, whole_lines(self.file.text, node.byte_range()));
        let above = comments_above(text, lines.start);
        let comments = &text[above.clone()];
        if !pattern!(r"(?i)py(thon)? ?[23]|\b[23]\.[\dx]|compat|backport|fallback|older")
            .is_match(comments)
        {
            return Some(lines);
        }
        (comments.lines().count() <= 2 && above.start > 0).then_some(above.start..lines.end)
    }
}

fn block_of(clause: Node<'_>) -> Option<Node<'_>> {
    parts(clause).into_iter().find(|it| it.kind() == "block")
}

fn names_bound_by<'a>(file: &ParsedFile<'a>, node: Node<'_>) -> Vec<&'a str> {
    match node.kind() {
        "import_statement" | "import_from_statement" => {
            imported_names(node).into_iter().map(|it| bound_name(file, it)).collect()
        }
        "function_definition" | "class_definition" => vec![file.field(node, "name")],
        "assignment" => vec![file.field(node, "left")],
        _ => Vec::new(),
    }
}
