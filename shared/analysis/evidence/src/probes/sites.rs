//! Finds, for each line of a file, the probe that says whether it ran.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use hedgerow_syntax::tree_sitter::Node;

use super::dialect::{Dialect, NodeRole, ProbePlace, code_end, indent_at, text};

const PUNCTUATION: [&str; 8] = ["{", "}", "(", ")", "[", "]", ",", ";"];
const STRINGS: [&str; 4] = ["string", "template_string", "string_literal", "raw_string_literal"];
/// Besides functions that take a probe.
const DEFINITIONS: [&str; 6] = [
    "class_definition",
    "class_declaration",
    "abstract_class_declaration",
    "function_definition",
    "function_item",
    "macro_definition",
];
/// The fields that name a function without a name of its own, in the node that holds it.
const NAME_FIELDS: [&str; 4] = ["name", "left", "key", "property"];

/// Where one probe goes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProbeSite {
    pub place: ProbePlace,
    /// It is outside every function, so it runs once, on behalf of every test.
    pub is_on_import: bool,
}

/// What says whether a line ran.
#[derive(Clone)]
pub enum LineOwner {
    Site(Rc<ProbeSite>),
    Unknown,
}

/// An owner, and how many owners are around it. The innermost on a line gets the line.
type RankedOwner = (usize, LineOwner);

/// What a node passes on to its children.
#[derive(Clone, Default)]
struct SiteScope {
    owner: Option<RankedOwner>,
    /// The line on which the owner starts.
    line: u32,
    /// On this line, that owner stands for everything inside.
    shared: Option<(u32, RankedOwner)>,
    is_closed: bool,
    is_in_function: bool,
}

/// Every place in one file where a probe may be wanted.
pub struct SiteMap<'a> {
    source: &'a [u8],
    dialect: &'a dyn Dialect,
    owners: BTreeMap<u32, RankedOwner>,
    /// The entry and name of each named function.
    pub functions: Vec<(Rc<ProbeSite>, String)>,
    /// The line of each definition's header, and all its lines.
    definitions: Vec<(u32, RangeInclusive<u32>)>,
    /// With the probe that may precede each.
    statements: Vec<(Node<'a>, ProbeSite)>,
    /// Outermost first, the bytes of each node that has a role, and its owner.
    spans: Vec<(Range<usize>, Option<LineOwner>)>,
    /// The bytes of everything but comments, in order.
    tokens: Vec<Range<usize>>,
}

impl<'a> SiteMap<'a> {
    pub fn of(root: Node<'a>, source: &'a [u8], dialect: &'a dyn Dialect) -> Self {
        let mut map = Self {
            source,
            dialect,
            owners: BTreeMap::new(),
            functions: Vec::new(),
            definitions: Vec::new(),
            statements: Vec::new(),
            spans: Vec::new(),
            tokens: Vec::new(),
        };
        let mut ancestors: Vec<(Node<'a>, SiteScope)> = Vec::new();
        let mut nodes = hedgerow_syntax::walk(root);
        while let Some(node) = nodes.next() {
            ancestors.truncate(nodes.depth());
            let (parent, outer) = ancestors.last().cloned().unwrap_or((root, SiteScope::default()));
            match map.visit(node, parent, outer) {
                Some(scope) => ancestors.push((node, scope)),
                None => nodes.skip_children(),
            }
        }
        map
    }

    /// `None` if the node's children need no visit.
    fn visit(&mut self, node: Node<'a>, parent: Node<'a>, outer: SiteScope) -> Option<SiteScope> {
        if node.is_extra() {
            return None;
        }
        if !outer.is_closed
            && let Some(place) = self.dialect.before(node, parent, self.source)
        {
            self.statements.push((node, ProbeSite { place, is_on_import: !outer.is_in_function }));
        }
        let role = self.dialect.role(node, parent, self.source).unwrap_or(NodeRole::Part);
        let lines = lines_of(node);
        if matches!(role, NodeRole::Function(_)) || DEFINITIONS.contains(&node.kind()) {
            let whole = if parent.kind() == "decorated_definition" { parent } else { node };
            self.definitions.push((*lines.start(), lines_of(whole)));
        }
        let (is_part, is_ignored) =
            (matches!(role, NodeRole::Part), matches!(role, NodeRole::Ignored));
        let scope = self.enter(node, parent, role, outer);
        if !is_part {
            let bytes = if node == parent { 0..usize::MAX } else { node.byte_range() };
            self.spans.push((bytes, scope.owner.clone().map(|it| it.1)));
        }
        if node == parent
            || (node.child_count() > 0 && !is_ignored && !STRINGS.contains(&node.kind()))
        {
            return Some(scope);
        }
        if self.source[node.byte_range()].trim_ascii().is_empty() {
            return None;
        }
        self.tokens.push(node.start_byte()..code_end(node));
        for line in lines.filter(|_| !is_ignored && !PUNCTUATION.contains(&node.kind())) {
            let shared = scope.shared.as_ref().filter(|it| it.0 == line).map(|it| &it.1);
            if let Some(owner) = shared.or(scope.owner.as_ref())
                && self.owners.get(&line).is_none_or(|known| known.0 < owner.0)
            {
                self.owners.insert(line, owner.clone());
            }
        }
        None
    }

    fn enter(
        &mut self,
        node: Node<'_>,
        parent: Node<'_>,
        role: NodeRole,
        mut scope: SiteScope,
    ) -> SiteScope {
        let line = *lines_of(node).start();
        let is_inline = match role {
            NodeRole::OneLine => true,
            NodeRole::Closure(_) => scope.line == line,
            _ => false,
        };
        if is_inline && scope.shared.as_ref().is_none_or(|it| it.0 != line) {
            scope.shared = scope.owner.clone().map(|it| (line, it));
        }
        let rank = scope.owner.as_ref().map_or(1, |it| it.0 + 1);
        let (place, is_function) = match role {
            NodeRole::Part | NodeRole::OneLine => return scope,
            NodeRole::Ignored | NodeRole::Declaration => {
                return SiteScope { owner: None, is_closed: true, ..scope };
            }
            NodeRole::Closed => return SiteScope { is_closed: true, ..scope },
            NodeRole::Unknown => {
                let owner = Some((rank, LineOwner::Unknown));
                return SiteScope { owner, is_closed: true, ..scope };
            }
            NodeRole::Statement(_) if scope.is_closed => return scope,
            NodeRole::Statement(place) => (place, false),
            NodeRole::Function(place) | NodeRole::Closure(place) => (place, true),
        };
        let is_in_function = scope.is_in_function || is_function;
        let site = Rc::new(ProbeSite { place, is_on_import: !is_in_function });
        if is_function {
            let given = || NAME_FIELDS.iter().find_map(|it| parent.child_by_field_name(it));
            let name = node.child_by_field_name("name").or_else(given);
            let plain = name.and_then(|it| text(it, self.source).rsplit('.').next());
            self.functions.extend(plain.map(|it| (site.clone(), it.to_owned())));
        }
        let owner = Some((rank, LineOwner::Site(site)));
        SiteScope { owner, line, shared: scope.shared, is_closed: false, is_in_function }
    }

    /// Those of the lines that have code to run.
    pub fn lines(&self, lines: Range<u32>) -> impl Iterator<Item = (u32, LineOwner)> {
        lines.filter_map(|line| Some((line, self.owners.get(&line)?.1.clone())))
    }

    /// The first of the lines that has code, and is not in a definition that starts among them.
    pub fn first_line_outside_definitions(&self, lines: &Range<u32>) -> Option<u32> {
        let whole = Vec::from_iter(self.definitions.iter().filter(|it| lines.contains(&it.0)));
        let mut with_code = self.lines(lines.clone()).map(|it| it.0);
        with_code.find(|line| !whole.iter().any(|it| it.1.contains(line)))
    }

    /// What runs where code with this indentation was removed: the next statement of the same
    /// block, the end of that block, or else the code around it.
    pub fn in_place_of(&self, offset: usize, indent: &[u8]) -> Option<LineOwner> {
        let (earlier, later) =
            self.tokens.split_at(self.tokens.partition_point(|it| it.start < offset));
        let mut in_block =
            self.statements.iter().filter(|it| indent_at(self.source, it.0.start_byte()) == indent);
        let next = in_block.clone().find(|(node, site)| {
            node.start_byte() >= offset && later.first().is_some_and(|it| site.place.at <= it.start)
        });
        let at_end = || {
            let (node, site) = in_block
                .find(|(node, _)| earlier.last().is_some_and(|it| it.end == code_end(*node)))?;
            let place = self.dialect.after(*node, self.source).unwrap_or(site.place.clone());
            Some(ProbeSite { place, ..*site })
        };
        match next.map(|it| it.1.clone()).or_else(at_end) {
            Some(site) => Some(LineOwner::Site(site.into())),
            None => {
                let is_around = |it: &Range<usize>| {
                    it.contains(&offset) && (it.start < offset || it.end == usize::MAX)
                };
                self.spans.iter().rfind(|it| is_around(&it.0))?.1.clone()
            }
        }
    }
}

fn lines_of(node: Node<'_>) -> RangeInclusive<u32> {
    node.start_position().row as u32 + 1..=node.end_position().row as u32 + 1
}
