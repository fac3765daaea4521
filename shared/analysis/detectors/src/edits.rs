//! The byte ranges that a linter suggests replacing.

use std::ops::Range;

use crate::fix::with_line_ends_of;

#[derive(PartialEq)]
pub(crate) struct ByteEdit {
    pub bytes: Range<usize>,
    pub text: String,
}

impl ByteEdit {
    pub(crate) fn collides(&self, other: &Self) -> bool {
        let (a, b) = (&self.bytes, &other.bytes);
        a.start == b.start || a.start < b.end && b.start < a.end
    }
}

/// Edits that collide are alternatives for a person to choose between, not one fix.
pub(crate) fn are_one_fix(edits: &[ByteEdit]) -> bool {
    let is_clear = |(at, edit): (usize, &ByteEdit)| !edits[..at].iter().any(|it| it.collides(edit));
    !edits.is_empty() && edits.iter().enumerate().all(is_clear)
}

/// Applies each fix whole, unless it collides with an earlier one.
pub(crate) fn apply<'a>(file: &[u8], fixes: impl Iterator<Item = &'a Vec<ByteEdit>>) -> Vec<u8> {
    let mut accepted: Vec<&ByteEdit> = Vec::new();
    for fix in fixes {
        let fits = |edit: &ByteEdit| {
            file.get(edit.bytes.clone()).is_some() && !accepted.iter().any(|it| it.collides(edit))
        };
        if fix.iter().all(fits) {
            accepted.extend(fix);
        }
    }
    splice(file, accepted)
}

/// Applies edits, which must lie within the file and not collide.
pub(crate) fn splice(file: &[u8], mut accepted: Vec<&ByteEdit>) -> Vec<u8> {
    accepted.sort_by_key(|edit| edit.bytes.start);
    let mut fixed = file.to_vec();
    for edit in accepted.iter().rev() {
        fixed.splice(edit.bytes.clone(), with_line_ends_of(file, &edit.text).into_bytes());
    }
    fixed
}
