//! Lines such as `# -*- coding: utf-8 -*-`, which state what Python 3 assumes.

use std::ops::Range;

use hedgerow_formats::pattern;

use super::{PythonSupport, is_for_other_pythons};
use crate::workarounds::kind::Workaround;
use crate::workarounds::removal::Removal;
use crate::workarounds::snapshot::TextSnapshot;

/// With more, some would stay for a later pull request, and so many are the project's habit.
const MAX_LINES: usize = 25;

/// They go all together or not at all.
pub(super) fn find(files: &TextSnapshot, support: &PythonSupport) -> Vec<Workaround> {
    let own = files.texts().filter(|(path, text)| {
        path.ends_with(".py")
            && !text.trim().is_empty()
            && files.is_own(path)
            && !is_for_other_pythons(text)
            && support.least(path).is_some_and(|it| it >= super::LeastPython::new(3, 0))
    });
    let own = Vec::from_iter(own);
    let found = Vec::from_iter(own.iter().filter_map(|&(path, text)| {
        let line = coding_line(text)?;
        let code = text[line.clone()].lines().next()?;
        Some(Workaround::new((path, text, line.start), code, "coding", Removal::delete(line)))
    }));
    let is_habit = found.len() > MAX_LINES || found.len() * 4 > own.len() * 3;
    let why = "so many files have the line that it may be the project's style";
    found.into_iter().map(|it| it.kept_if(is_habit, why)).collect()
}

/// A line that also has an editor's other settings does not match. An empty comment below it would be
/// left on top, so it goes too.
fn coding_line(text: &str) -> Option<Range<usize>> {
    let line = pattern!(
        r"\A(?:#!.*\n)?(# ?(?:-\*- )?(?:en)?coding ?[:=] ?(?i:utf-?8)(?: -\*-)? *\n(?:# *\n)?)"
    );
    Some(line.captures(text)?.get(1)?.range())
}
