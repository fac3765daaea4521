//! Picks the part of a CI job's log that explains its failure.

use std::collections::BTreeSet;

use hedgerow_formats::{pattern, shorten};

const MAX_LINE_CHARS: usize = 400;
/// The lines kept from the start of a step, which give its command.
const COMMAND_LINES: usize = 3;
const LINES_BEFORE_AN_ERROR: usize = 2;
const LINES_AFTER_AN_ERROR: usize = 8;
/// What it takes to say that lines were left out.
const GAP_CHARS: usize = 32;

/// At most about `max_chars` of the failed steps' output. If that is too long, it keeps the
/// command, the end, and the earliest errors, of which later ones are often consequences.
pub(crate) fn excerpt(log: &str, max_chars: usize) -> String {
    let lines = Vec::from_iter(log.lines());
    let lines = Vec::from_iter(failed_steps(&lines).iter().map(|it| shorten(it, MAX_LINE_CHARS)));
    let error = pattern!(
        r"(?i)\b(\w*error|\w*exception|failed|failure|fatal|panicked|traceback|not ok)\b|(?-i:\bFAIL\b)"
    );
    let mut errors = (0..lines.len()).filter(|at| error.is_match(&lines[*at])).flat_map(|at| {
        at.saturating_sub(LINES_BEFORE_AN_ERROR)..lines.len().min(at + 1 + LINES_AFTER_AN_ERROR)
    });
    let (mut kept, mut used) = (BTreeSet::new(), 0);
    let mut keep = |wanted: &mut dyn Iterator<Item = usize>, limit: usize| {
        for at in wanted {
            if kept.contains(&at) {
                continue;
            }
            let is_joined = kept.contains(&(at + 1)) || kept.contains(&at.wrapping_sub(1));
            let cost = lines[at].chars().count() + 1 + if is_joined { 0 } else { GAP_CHARS };
            if used + cost > limit {
                break;
            }
            used += cost;
            kept.insert(at);
        }
    };
    keep(&mut (0..lines.len().min(COMMAND_LINES)), max_chars / 4);
    keep(&mut (0..lines.len()).rev(), max_chars / 2);
    keep(&mut errors, max_chars);
    keep(&mut (0..lines.len()).rev(), max_chars);

    let (mut text, mut next) = (String::new(), 0);
    for at in kept {
        if at > next {
            text += &format!("[lines left out: {}]\n", at - next);
        }
        text += &format!("{}\n", lines[at]);
        next = at + 1;
    }
    text
}

/// Leaves out the steps before the first failure, and the cleaning up after the last.
fn failed_steps<'a>(lines: &'a [&'a str]) -> &'a [&'a str] {
    // GitHub's runner writes the first of each, GitLab's the last, and Gitea's the others.
    let failure = pattern!(r"^##\[error\]|^\s*❌\s+Failure - |^ERROR: Job failed");
    let step =
        pattern!(r"^##\[group\]Run |^::group::Run |^\s*⭐ Run |^Executing .step_script. stage");
    let is_failure = |line: &&str| failure.is_match(line);
    let (Some(first), Some(last)) =
        (lines.iter().position(is_failure), lines.iter().rposition(is_failure))
    else {
        return lines;
    };
    &lines[lines[..first].iter().rposition(|line| step.is_match(line)).unwrap_or(0)..=last]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_failed_step_is_kept_on_each_forge() {
        for (start, end) in [
            ("##[group]Run ", "##[error]Process completed with exit code 1."),
            ("::group::Run ", "  ❌  Failure - Main make test"),
            ("Executing \"step_script\" stage\n$ ", "ERROR: Job failed: exit code 1"),
        ] {
            let failed = format!("{start}make test\n2 + 3 is not 5\n{end}\n");
            let log = format!("{start}checkout\nno error\n{failed}Post job cleanup.\n");
            assert_eq!(excerpt(&log, 1000), failed);
        }
    }

    #[test]
    fn a_long_step_keeps_its_command_its_first_error_and_its_end() {
        let noise = "Compiling a crate\n".repeat(5000);
        let log = format!(
            "##[group]Run make\n{noise}TypeError: no é\n  at add.js:3\n{noise}{}\n1 of 9 is red\n",
            "x".repeat(100_000)
        );
        let kept = excerpt(&log, 3000);
        assert!(kept.starts_with("##[group]Run make\n") && kept.ends_with("1 of 9 is red\n"));
        assert!(kept.contains("TypeError: no é\n  at add.js:3\n"), "{kept}");
        assert!(kept.contains("[lines left out: ") && kept.chars().count() <= 3000);
        assert_eq!(excerpt("", 3000), "");
    }
}
