//! Says what was removed and what showed it dead, and why the rest stays.

use std::collections::BTreeMap;

use hedgerow_domain::plural;
use hedgerow_formats::code_span;
use hedgerow_project::name_list;

use super::kind::{KindWording, Workaround, WorkaroundVerdict};
use crate::{Discovery, Experimenter};

/// A description may have 4,000 characters.
const MAX_LIST_BYTES: usize = 3200;

/// Markdown for the pull request.
pub(super) fn of(dead: &[Workaround]) -> String {
    let mut by_proof = BTreeMap::<_, Vec<_>>::new();
    for workaround in dead {
        by_proof.entry(workaround.proof().unwrap_or_default()).or_default().push(workaround);
    }
    let (mut text, mut listed) = (String::new(), 0);
    for (proof, all) in by_proof {
        for (at, workaround) in all.into_iter().enumerate() {
            let heading = if at == 0 { format!("\n{proof}:\n\n") } else { String::new() };
            let (code, place) = (code_span(&workaround.code), code_span(&workaround.place()));
            let item = format!("{heading}- {code} in {place}\n");
            if text.len() + item.len() <= MAX_LIST_BYTES {
                (text, listed) = (text + &item, listed + 1);
            } else {
                break;
            }
        }
    }
    let text = text.trim_start();
    match dead.len() - listed {
        0 => text.to_owned(),
        more => format!("{text}\nThe diff has {more} more.\n"),
    }
}

/// One entry for each reason.
pub(super) fn note_kept(discovery: &mut Discovery, wording: KindWording, found: &[Workaround]) {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for workaround in found {
        let why = match &workaround.verdict {
            Some(WorkaroundVerdict::Dead(_)) => continue,
            Some(WorkaroundVerdict::Kept(why)) => why,
            None => Experimenter::OUT_OF_TIME,
        };
        by_reason.entry(why).or_default().push(workaround.place());
    }
    for (why, mut places) in by_reason {
        let count = plural(places.len(), wording.noun);
        places.dedup();
        discovery.leave(format!("{count} ({})", name_list(&places, 2)), why);
    }
}
