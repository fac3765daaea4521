//! Updates hedgerow's part of a pull request's title and body, and keeps what people edited.
//!
//! A hidden last line has a hash of the title and of each Markdown block that hedgerow last wrote.
//! A block with another hash is a person's, and a hash with no block was deleted by one.

use sha2::{Digest, Sha256};

use super::text::{DraftMarks, MAX_TEXT_CHARS, block_starts, shorten_to_fit};

const RECORD_START: &str = "<!-- hedgerow-wrote ";
const RECORD_END: &str = "-->";
/// For the blocks that shortening adds.
const SPARE_CHARS: usize = 50;

/// The title and body that hedgerow wants.
pub(super) struct Description {
    marks: DraftMarks,
    title: String,
    body: String,
}

impl Description {
    pub fn new(marks: DraftMarks, title: &str, body: &str) -> Self {
        let body = body.replace("\r\n", "\n");
        let title = marks.title(title, false);
        let mut own = Self { marks, title, body: shorten_to_fit(&body, MAX_TEXT_CHARS) };
        let room = MAX_TEXT_CHARS.saturating_sub(own.record().len() + SPARE_CHARS);
        // A quarter of the limit leaves room for the record of any number of blocks.
        own.body = shorten_to_fit(&body, room.max(MAX_TEXT_CHARS / 4));
        own
    }

    /// The body of a new pull request.
    pub fn first_body(&self) -> String {
        format!("{}{}", self.body, self.record())
    }

    /// What a pull request's title and body should become. `None` if it has no record, so that all
    /// of its text may be a person's, or if both parts do not fit.
    pub fn update(&self, title: &str, body: &str) -> Option<(String, String)> {
        let (text, record) = split_record(body)?;
        let record: Vec<_> = record.split_whitespace().map(str::to_owned).collect();
        let (title_hash, written) = record.split_first()?;
        let title = match hash(&self.marks.title(title, false)) == *title_hash {
            true => self.marks.title(&self.title, self.marks.is_on(title)),
            false => title.to_owned(),
        };
        let body = self.merge(&text.replace("\r\n", "\n"), written) + &self.record();
        (body.chars().count() <= MAX_TEXT_CHARS).then_some((title, body))
    }

    fn record(&self) -> String {
        let parts = std::iter::once(self.title.as_str()).chain(blocks(&self.body));
        let hashes: Vec<_> = parts.map(hash).collect();
        format!("\n\n{RECORD_START}{} {RECORD_END}", hashes.join(" "))
    }

    fn merge(&self, current: &str, written: &[String]) -> String {
        let (current, wanted) = (blocks(current), blocks(&self.body));
        if current.iter().map(|block| hash(block)).eq(written.iter().cloned()) {
            return self.body.clone();
        }
        let was_written = |block: &str| written.contains(&hash(block));
        let is_own = |block: &str| was_written(block) || wanted.contains(&block);
        let mut merged = wanted.clone();
        merged.retain(|block| current.contains(block) || !was_written(block));
        let last_own = current.iter().rposition(|block| is_own(block));
        // A person's block goes after the block that it followed, or after what replaced that.
        let mut next = 0;
        for (index, block) in current.iter().enumerate() {
            if last_own.is_some_and(|last| index > last) {
                merged.push(block);
            } else if !is_own(block) {
                merged.insert(next, block);
                next += 1;
            } else if let Some(offset) = merged[next..].iter().position(|it| it == block) {
                next += offset + 1;
            } else if merged.get(next).is_some_and(|new| !current.contains(new)) {
                next += 1;
            }
        }
        merged.join("\n\n")
    }
}

pub(super) fn without_record(body: &str) -> String {
    split_record(body).map_or_else(|| body.to_owned(), |(text, _)| text)
}

/// The text around the record, and the record's hashes.
fn split_record(body: &str) -> Option<(String, &str)> {
    let (before, rest) = body.rsplit_once(RECORD_START)?;
    let (record, after) = rest.split_once(RECORD_END)?;
    Some((format!("{}\n\n{}", before.trim_end(), after.trim()).trim_end().to_owned(), record))
}

fn blocks(markdown: &str) -> Vec<&str> {
    let mut starts = block_starts(markdown);
    starts.insert(0, 0);
    starts.push(markdown.len());
    let blocks = starts.windows(2).map(|pair| markdown[pair[0]..pair[1]].trim_end());
    blocks.filter(|block| !block.is_empty()).collect()
}

fn hash(text: &str) -> String {
    hex::encode(&Sha256::digest(text.trim())[..3])
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "Old summary.\n\n- [ ] Tested\n\n```\na\n\nb\n```\n\nCost: 1";
    const NEW: &str = "New summary.\n\n- [ ] Tested\n\n```\na\n\nb\n```\n\nCost: 2";

    fn described(title: &str, body: &str) -> Description {
        Description::new(DraftMarks::WIP, title, body)
    }

    fn updated(edit: impl Fn(String) -> String) -> String {
        let (old, new) = (described("Old", OLD), described("New", NEW));
        let (title, body) = new.update("WIP: Old", &edit(old.first_body())).unwrap();
        assert_eq!(title, "WIP: New");
        assert_eq!(new.update(&title, &body), Some((title, body.clone())), "it settles at once");
        without_record(&body)
    }

    #[test]
    fn what_a_person_added_stays_in_its_place() {
        assert_eq!(updated(|body| body), NEW);
        assert_eq!(updated(|body| body.replace('\n', "\r\n")), NEW);
        assert_eq!(updated(|body| body + "\nCloses #2"), format!("{NEW}\n\nCloses #2"));
        assert_eq!(updated(|body| format!("Urgent.\n\n{body}")), format!("Urgent.\n\n{NEW}"));
        let between = |body: String| body.replace("summary.", "summary.\n\nMine.");
        assert_eq!(updated(between), between(NEW.to_owned()));
    }

    #[test]
    fn what_a_person_changed_or_deleted_does_not_come_back() {
        for (from, to) in [("[ ]", "[x]"), ("- [ ] Tested\n\n", ""), ("a\n\nb", "c")] {
            assert_eq!(updated(|body| body.replace(from, to)), NEW.replace(from, to));
        }
    }

    #[test]
    fn a_persons_title_stays_and_a_body_with_no_record_is_left_alone() {
        let (old, new) = (described("Old", OLD), described("New", NEW));
        assert_eq!(new.update("Mine", &old.first_body()), Some(("Mine".into(), new.first_body())));
        assert_eq!(new.update("Old", "All mine."), None);
    }

    #[test]
    fn a_body_of_many_blocks_fits_with_its_record() {
        let body = described("Many", &"a\n\n".repeat(30_000)).first_body();
        assert!(body.chars().count() <= MAX_TEXT_CHARS);
    }
}
