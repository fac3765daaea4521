//! Parses source files with tree-sitter, within size and time limits, and says which paths are
//! tests. It must not read files or judge code.
//!
//! To add a language, add its grammar to `Cargo.toml` and a [`Language`] variant. The compiler then
//! shows which matches in `gates` and the detectors need a case for it.

pub mod python_stdlib;

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

pub use tree_sitter;
use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree, TreeCursor};

/// Larger files are generated or minified, and their trees take too much memory.
const MAX_SOURCE_BYTES: usize = 2 * 1024 * 1024;
/// Recovering from syntax errors can take time out of all proportion to a file's size.
const MAX_PARSE_TIME: Duration = Duration::from_secs(10);

const TEST_FOLDERS: [&str; 6] = ["test", "tests", "__tests__", "spec", "e2e", "testdata"];
const TEST_STEMS: [&str; 3] = ["test", "tests", "conftest"];
const TEST_ENDINGS: [&str; 7] = ["_test", "_tests", ".test", ".spec", "-test", "_spec", ".cy"];

/// A language that hedgerow has a grammar for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Language {
    Rust,
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Go,
}

impl Language {
    pub fn of(path: impl AsRef<Path>) -> Option<Self> {
        Some(match path.as_ref().extension()?.to_str()? {
            "rs" => Self::Rust,
            "py" | "pyi" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "go" => Self::Go,
            _ => return None,
        })
    }

    pub fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::Go => tree_sitter_go::LANGUAGE,
        }
        .into()
    }
}

thread_local! {
    static PARSER: RefCell<Parser> = RefCell::new(Parser::new());
}

/// `None` if the source is too large or too slow to parse. Syntax errors still give a tree.
pub fn parse(language: Language, source: impl AsRef<[u8]>) -> Option<Tree> {
    let source = source.as_ref();
    if source.len() > MAX_SOURCE_BYTES {
        return None;
    }
    let started = Instant::now();
    let mut watch = |_: &ParseState| match started.elapsed() < MAX_PARSE_TIME {
        true => ControlFlow::Continue(()),
        false => ControlFlow::Break(()),
    };
    PARSER.with_borrow_mut(|parser| {
        // A parse that was cut short would otherwise be resumed.
        parser.reset();
        parser.set_language(&language.grammar()).ok()?;
        let options = ParseOptions::new().progress_callback(&mut watch);
        let mut read = |at: usize, _| source.get(at..).unwrap_or_default();
        parser.parse_with_options(&mut read, None, Some(options))
    })
}

/// Whether a path, relative to the repository's root, is by convention a test or test support.
pub fn is_test_path(path: impl AsRef<Path>) -> bool {
    let path = path.as_ref();
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let mut folders = path.parent().into_iter().flatten();
    folders.any(|folder| TEST_FOLDERS.iter().any(|name| folder == *name))
        || TEST_STEMS.contains(&&*stem)
        || stem.starts_with("test_")
        || TEST_ENDINGS.iter().any(|ending| stem.ends_with(ending))
}

/// A node and everything under it, in source order. No depth of nesting can overflow the stack.
pub fn walk(node: Node<'_>) -> NodeWalk<'_> {
    NodeWalk { cursor: node.walk(), depth: 0, next: WalkStep::Start }
}

/// A pre-order iterator over a syntax tree, returned by [`walk`].
pub struct NodeWalk<'tree> {
    cursor: TreeCursor<'tree>,
    depth: usize,
    next: WalkStep,
}

#[derive(PartialEq)]
enum WalkStep {
    Start,
    Into,
    Over,
    End,
}

impl NodeWalk<'_> {
    /// Leaves out everything under the node last returned.
    pub fn skip_children(&mut self) {
        if self.next == WalkStep::Into {
            self.next = WalkStep::Over;
        }
    }

    /// The depth of the node last returned, relative to the starting node.
    pub fn depth(&self) -> usize {
        self.depth
    }
}

impl<'tree> Iterator for NodeWalk<'tree> {
    type Item = Node<'tree>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.next {
            WalkStep::End => return None,
            WalkStep::Start => {}
            WalkStep::Into if self.cursor.goto_first_child() => self.depth += 1,
            WalkStep::Into | WalkStep::Over => {
                while !self.cursor.goto_next_sibling() {
                    if !self.cursor.goto_parent() {
                        self.next = WalkStep::End;
                        return None;
                    }
                    self.depth -= 1;
                }
            }
        }
        self.next = WalkStep::Into;
        Some(self.cursor.node())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_is_parsed_by_its_own_grammar() {
        for (path, source) in [
            ("a.rs", "fn a() {}"),
            ("a.py", "\u{feff}def a():\r\n    pass\r\n"),
            ("a.jsx", "const a = <b />;"),
            ("a.ts", "const a = <number>b;"),
            ("a.tsx", "const a: B = <b />;"),
            ("a.go", "package a\n"),
        ] {
            let tree = parse(Language::of(path).unwrap(), source).unwrap();
            assert!(!tree.root_node().has_error(), "{path}");
        }
    }

    #[test]
    fn a_source_over_the_limit_is_refused() {
        assert!(parse(Language::Go, vec![b' '; MAX_SOURCE_BYTES + 1]).is_none());
    }

    #[test]
    fn a_walk_visits_each_node_once_at_any_depth() {
        let source = format!("a = {}{}", "[".repeat(20_000), "]".repeat(20_000));
        let tree = parse(Language::JavaScript, source).unwrap();
        assert_eq!(walk(tree.root_node()).count(), tree.root_node().descendant_count());
    }

    #[test]
    fn a_walk_stays_under_its_node_and_can_skip_children() {
        let tree = parse(Language::Rust, "fn a(b: C) {} fn d() {}").unwrap();
        let mut nodes = walk(tree.root_node().child(0).unwrap());
        let mut kinds = Vec::new();
        while let Some(node) = nodes.next() {
            kinds.push(node.kind());
            if nodes.depth() == 1 {
                nodes.skip_children();
            }
        }
        assert_eq!(kinds, ["function_item", "fn", "identifier", "parameters", "block"]);
    }

    #[test]
    fn test_paths_are_known_by_convention() {
        for path in ["tests/a.rs", "src/tests.rs", "a/test_b.py", "a_test.go", "a.spec.tsx"] {
            assert!(is_test_path(path), "{path}");
        }
        for path in ["src/contest.rs", "latest/a.py", "testing.go"] {
            assert!(!is_test_path(path), "{path}");
        }
    }
}
