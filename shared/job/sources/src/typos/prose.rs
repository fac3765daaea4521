//! Finds the prose in a file: a document's paragraphs, and a source file's comments and docstrings.

use std::ops::Range;

use hedgerow_formats::{in_list, pattern};
use hedgerow_syntax::tree_sitter::Node;
use hedgerow_syntax::{Language, parse, walk};
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};

use super::files::ProseFormat;

/// The directives of reStructuredText whose body is prose. Any other's is taken for code.
const PROSE_DIRECTIVES: &str = "note warning tip hint important caution attention danger seealso \
    admonition topic deprecated versionadded versionchanged function method class attribute data \
    exception module property option py:function py:method py:class py:attribute py:data";
/// Text that is indented this much more than its comment is an example.
const EXAMPLE_INDENT: usize = 3;

/// One paragraph, without the code in it.
#[derive(Default)]
pub(super) struct Passage {
    pub parts: Vec<Range<usize>>,
    /// Whether it is in a table or underlined, so that a word must keep its length.
    pub has_fixed_width: bool,
}

pub(super) fn passages(format: ProseFormat, text: &str) -> Vec<Passage> {
    match format {
        ProseFormat::Markdown => markdown(text),
        ProseFormat::RestructuredText => paragraphs(text, &lines_in(text, 0..text.len()), false),
        ProseFormat::Plain => paragraphs(text, &lines_in(text, 0..text.len()), true),
        ProseFormat::Source(language) => {
            let groups = comments(language, text).unwrap_or_default();
            groups.iter().flat_map(|lines| paragraphs(text, lines, true)).collect()
        }
    }
}

/// The events of a Markdown file, with their places in `text`.
pub(super) fn markdown_events(text: &str) -> impl Iterator<Item = (Event<'_>, Range<usize>)> {
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_MATH
        | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS
        | Options::ENABLE_PLUSES_DELIMITED_METADATA_BLOCKS;
    let body = text.trim_start_matches('\u{feff}');
    let skipped = text.len() - body.len();
    let events = Parser::new_ext(body, options).into_offset_iter();
    events.map(move |(event, at)| (event, at.start + skipped..at.end + skipped))
}

fn markdown(text: &str) -> Vec<Passage> {
    let (mut passages, mut current) = (Vec::new(), Passage::default());
    // A quotation is someone else's text, and stays as they wrote it.
    let (mut skip_until, mut is_in_tag) = (0, false);
    for (event, at) in markdown_events(text) {
        match event {
            Event::Start(
                Tag::CodeBlock(_)
                | Tag::BlockQuote(_)
                | Tag::MetadataBlock(_)
                | Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. },
            ) => skip_until = skip_until.max(at.end),
            Event::Start(Tag::TableCell) => current.has_fixed_width = true,
            Event::Start(Tag::Heading { .. }) => {
                current.has_fixed_width = !text[at].starts_with('#')
            }
            Event::InlineHtml(tag)
                if pattern!(r"(?i)^</?(code|kbd|samp|tt|var)\b").is_match(&tag) =>
            {
                is_in_tag = !tag.starts_with("</");
            }
            Event::Text(_) if at.start >= skip_until && !is_in_tag => current.parts.push(at),
            Event::End(
                TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Item | TagEnd::TableCell,
            ) => {
                passages.push(std::mem::take(&mut current));
            }
            _ => {}
        }
    }
    passages
}

fn lines_in(text: &str, range: Range<usize>) -> Vec<Range<usize>> {
    let mut start = range.start;
    let lines = text[range].split_inclusive('\n').map(|line| {
        start += line.len();
        start - line.len()..start - line.len() + line.trim_end().len()
    });
    lines.collect()
}

/// The lines of each docstring and each run of comments, without their markers. `None` if the file
/// does not parse, as then a string could be taken for a comment.
fn comments(language: Language, text: &str) -> Option<Vec<Vec<Range<usize>>>> {
    let tree = parse(language, text).filter(|tree| !tree.root_node().has_error())?;
    // Code that reads a docstring may parse it, as docopt does.
    let has_docstrings = language == Language::Python && !text.contains("__doc__");
    let (mut groups, mut next_row) = (Vec::<Vec<_>>::new(), None);
    let mut nodes = walk(tree.root_node());
    while let Some(node) = nodes.next() {
        if node.kind().ends_with("comment") {
            nodes.skip_children();
            let lines = lines_in(text, node.byte_range()).into_iter().map(|line| {
                let marker = pattern!(r"^\s*(?://[/!]?|/\*[*!]?|\*|#:?)").find(&text[line.clone()]);
                line.start + marker.map_or(0, |marker| marker.len())..line.end
            });
            let (lines, row) = (Vec::from_iter(lines), node.start_position().row);
            let continues = next_row.replace(row + lines.len()) == Some(row);
            match groups.last_mut().filter(|_| continues) {
                Some(group) => group.extend(lines),
                None => groups.push(lines),
            }
        } else if has_docstrings && node.kind() == "string_content" && is_docstring(node, text) {
            next_row = None;
            groups.push(lines_in(text, node.byte_range()));
        }
    }
    Some(groups)
}

fn is_docstring(content: Node<'_>, text: &str) -> bool {
    let owner = || {
        let mut statement = content.parent()?;
        if statement.parent()?.kind() == "expression_statement" {
            statement = statement.parent().filter(|it| it.named_child_count() == 1)?;
        }
        let (body, mut cursor) = (statement.parent()?, statement.walk());
        let first = body.named_children(&mut cursor).find(|it| it.kind() != "comment")?;
        (first == statement)
            .then(|| if body.kind() == "block" { body.parent() } else { Some(body) })?
    };
    let Some(owner) = owner() else { return false };
    // A command's or a route's docstring is text that the program shows.
    let decorated = owner.parent().filter(|it| it.kind() == "decorated_definition");
    let decorators = decorated.map_or("", |it| &text[it.start_byte()..owner.start_byte()]);
    matches!(owner.kind(), "module" | "function_definition" | "class_definition")
        && !pattern!(r"(?i)command|group|route|tool|task|\b(app|api|router)\.").is_match(decorators)
}

/// What the lines that are being skipped belong to.
#[derive(Clone, Copy)]
enum CodeBlock {
    Fence,
    /// It ends at a blank line.
    Session,
    /// It ends at a line that is indented no more than this.
    Indented(usize),
    /// JSDoc's example ends at the next tag.
    Example,
}

/// Splits lines at the blank ones, and leaves out examples in any of the usual markups.
fn paragraphs(text: &str, lines: &[Range<usize>], indent_means_code: bool) -> Vec<Passage> {
    let indent_of = |line: &str| -> usize {
        line.chars().take_while(|c| c.is_whitespace()).map(|c| if c == '\t' { 8 } else { 1 }).sum()
    };
    // A docstring's first line follows its quotes, so it says nothing of the margin.
    let later = lines.iter().skip(1).filter(|line| !line.is_empty());
    let margin = later.map(|line| indent_of(&text[line.clone()])).min().unwrap_or_default();
    let is_comment = lines.first().is_some_and(|it| !text[..it.start].ends_with(['"', '\'']));
    let margin = if is_comment { margin.min(1) } else { margin };
    let (mut passages, mut current) = (Vec::new(), Passage::default());
    let (mut block, mut is_quoted, mut after_blank) = (None, false, false);
    for (number, range) in lines.iter().enumerate() {
        let line = text[range.clone()].trim_start();
        let indent = if number == 0 { margin } else { indent_of(&text[range.clone()]) };
        let is_fence = line.starts_with("```") || line.starts_with("~~~") && after_blank;
        let was_after_blank = std::mem::replace(&mut after_blank, line.is_empty());
        if line.is_empty() {
            passages.push(std::mem::take(&mut current));
            is_quoted = false;
        }
        match block {
            Some(CodeBlock::Fence) if is_fence || line.starts_with("~~~") => {
                block = None;
                continue;
            }
            Some(CodeBlock::Session) if line.is_empty() => {}
            Some(CodeBlock::Indented(outer)) if !line.is_empty() && indent <= outer => {}
            Some(CodeBlock::Example) if line.starts_with('@') => {}
            Some(_) => continue,
            None => {}
        }
        let directive = pattern!(r"^\.\. +([\w:-]+)::").captures(line);
        block = match directive {
            _ if is_fence => Some(CodeBlock::Fence),
            Some(found) if in_list(PROSE_DIRECTIVES, &found[1]) => {
                block = None;
                continue;
            }
            _ if line == ".." || line.starts_with(".. ") => Some(CodeBlock::Indented(indent)),
            _ if line.starts_with(['>', '$']) => Some(CodeBlock::Session),
            _ if line.starts_with("@example") => Some(CodeBlock::Example),
            _ if indent_means_code && was_after_blank && indent >= margin + EXAMPLE_INDENT => {
                Some(CodeBlock::Indented(indent - 1))
            }
            _ => None,
        };
        if block.is_some() {
            continue;
        }
        if pattern!(r"(?i)(::|\b(examples?|usage|output|e\.g\.|like):)$").is_match(line) {
            block = Some(CodeBlock::Indented(indent));
        }
        current.has_fixed_width |= pattern!(r"^\||\|$|^[-=~^+*#_ ]{3,}$|\S {3,}\S").is_match(line);
        let mut start = range.start;
        for quote in pattern!("`+").find_iter(&text[range.clone()]) {
            current.parts.extend((!is_quoted).then_some(start..range.start + quote.start()));
            (start, is_quoted) = (range.start + quote.end(), !is_quoted);
        }
        current.parts.extend((!is_quoted).then_some(start..range.end));
    }
    passages.push(current);
    passages
}
