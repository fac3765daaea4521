//! Sorts the blocks of a task file into its sections.

use pulldown_cmark::HeadingLevel;

use super::blocks::{MarkdownBlock, blocks};
use super::files;
use super::labels::{self, Section};
use crate::markdown::without_bullet;
use crate::text::single_spaced;

#[derive(Default)]
pub(super) struct TaskOutline {
    /// From a "Title" section or a top-level heading.
    pub stated_title: Option<String>,
    pub first_words: Option<String>,
    pub has_content: bool,
    pub criteria: Vec<String>,
    pub steps: Vec<String>,
    /// The lines that name files, as they were written.
    pub files: Vec<String>,
}

impl TaskOutline {
    pub(super) fn of(text: &str) -> Self {
        let markdown = labels::as_markdown(text);
        let blocks = blocks(&markdown);
        let mut outline = Self::default();
        let mut rest = blocks.as_slice();
        if let [MarkdownBlock::Heading(HeadingLevel::H1, title), after @ ..] = rest
            && is_title(title)
        {
            outline.stated_title = Some(without_emphasis(title));
            rest = after;
        }
        while let [block, after @ ..] = rest {
            rest = after;
            match block {
                MarkdownBlock::Heading(level, name) => match Section::named(name) {
                    Some(Section::Prose) => {}
                    Some(section) => {
                        let end = rest.iter().position(|block| ends(block, *level));
                        let (body, after) = rest.split_at(end.unwrap_or(rest.len()));
                        outline.read_section(section, *level, body);
                        rest = after;
                    }
                    None if *level == HeadingLevel::H1 => {
                        outline.stated_title.get_or_insert_with(|| without_emphasis(name));
                    }
                    None => outline.offer_heading(name),
                },
                MarkdownBlock::Item(text) => outline.offer_words(&item_text(text)),
                MarkdownBlock::Paragraph(text) => outline.offer_words(text),
                MarkdownBlock::Code(_) => outline.has_content = true,
            }
        }
        outline
    }

    fn offer_heading(&mut self, heading: &str) {
        if heading.contains(char::is_alphanumeric) {
            self.first_words.get_or_insert_with(|| without_emphasis(heading));
        }
    }

    /// Takes the first line, or the first sentence if the line is only a part of it.
    fn offer_words(&mut self, text: &str) {
        let text = text.trim_start_matches(['>', ' ']);
        if self.first_words.is_some() || !text.contains(char::is_alphanumeric) {
            return;
        }
        let mut lines = text.lines();
        let first = lines.next();
        let wrapped = lines.take_while(|line| line.starts_with(char::is_lowercase));
        let line = first.into_iter().chain(wrapped).collect::<Vec<_>>().join(" ");
        let is_end = |(at, _): &(usize, &str)| {
            line[at + 2..].starts_with(char::is_uppercase) && can_be_a_sentence(&line[..*at])
        };
        let end = line.match_indices(". ").find(is_end).map_or(line.len(), |(at, _)| at + 1);
        self.first_words = Some(without_emphasis(&line[..end]));
    }

    fn read_section(&mut self, section: Section, level: HeadingLevel, body: &[MarkdownBlock]) {
        self.has_content |= !body.is_empty();
        match (section, body) {
            (Section::Title, [first, ..]) => {
                self.stated_title.get_or_insert_with(|| first.source().to_owned());
            }
            (Section::Criteria, _) => self.criteria.extend(criteria(body)),
            (Section::Steps, _) => self.steps.extend(steps(body)),
            (Section::Files, _) => {
                self.files.extend(files::listed_lines(body, level == HeadingLevel::H6))
            }
            _ => {}
        }
    }
}

/// False for text such as "1", "Step 2" or "Compare A vs", where a full stop does not end a
/// sentence.
fn can_be_a_sentence(text: &str) -> bool {
    let words: Vec<_> = text.split([' ', '(', '*']).filter(|word| !word.is_empty()).collect();
    let Some(last) = words.last() else { return false };
    let is_numbering = words.len() <= 2 && last.ends_with(|c: char| c.is_ascii_digit());
    !is_numbering && !["e.g", "i.e", "vs", "cf"].contains(&last.to_lowercase().as_str())
}

/// "# Update requirements" is a title, and "# Acceptance criteria" is not.
fn is_title(heading: &str) -> bool {
    let name = heading.to_lowercase();
    let is_generic = !name.contains(' ')
        || ["acceptance", "success", "task"].iter().any(|word| name.starts_with(word));
    !(is_generic && Section::named(heading).is_some())
}

/// Whether `block` ends a section. A lower-level heading does so only if it names a known section.
fn ends(block: &MarkdownBlock, section: HeadingLevel) -> bool {
    matches!(block, MarkdownBlock::Heading(level, name) if *level <= section || Section::named(name).is_some())
}

fn criteria(body: &[MarkdownBlock]) -> Vec<String> {
    let listed = items(body);
    if !listed.is_empty() {
        return listed;
    }
    let paragraphs = body.iter().filter(|block| matches!(block, MarkdownBlock::Paragraph(_)));
    paragraphs.map(|block| single_spaced(block.source())).collect()
}

/// One step for each list item, or for each subheading with its content.
fn steps(body: &[MarkdownBlock]) -> Vec<String> {
    let is_step = |block: &MarkdownBlock| matches!(block, MarkdownBlock::Heading(level, _) if *level < HeadingLevel::H6);
    if !body.first().is_some_and(is_step) {
        return items(body);
    }
    let step = |blocks: &[MarkdownBlock]| {
        let parts: Vec<_> = blocks.iter().map(|block| item_text(block.source())).collect();
        parts.join("; ")
    };
    body.chunk_by(|_, next| !is_step(next)).map(step).collect()
}

fn items(body: &[MarkdownBlock]) -> Vec<String> {
    let items = body.iter().filter(|block| matches!(block, MarkdownBlock::Item(_)));
    items.map(|item| item_text(item.source())).filter(|text| !text.is_empty()).collect()
}

/// An item on one line, with its nested items folded in.
fn item_text(source: &str) -> String {
    let mut text = String::new();
    for line in source.lines() {
        let words = without_bullet(line);
        let is_nested = words != line.trim() && !text.is_empty();
        if is_nested && !text.ends_with([':', ';', '.', ',']) {
            text.push(';');
        }
        if !words.is_empty() {
            text.push(' ');
            text.push_str(words);
        }
    }
    single_spaced(&text)
}

fn without_emphasis(text: &str) -> String {
    let inner = ["**", "*"].iter().find_map(|mark| text.strip_prefix(mark)?.strip_suffix(mark));
    inner
        .filter(|inner| !inner.contains('*') && !inner.trim().is_empty())
        .unwrap_or(text)
        .to_owned()
}
