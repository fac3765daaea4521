use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use pulldown_cmark::{Event, Parser, Tag};

use super::saved_forms;
use crate::*;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\n", "\n", "\n\n", " ", "    ", "\t", "\u{a0}", "word", "é", "🌱", "# ", "## Steps\n", "Files:",
    "Criteria", "- ", "1. ", "[ ]", "> ", "`", "``", "```", "~~~", "**", "---\n", "===", "title: ",
    "|", "\\", "\"", ".", ":", "(", ")", "[", "]", "{", "}", "![a](b)", "<", ">", "<div>", "<!--",
    "-->", "<think>", "</think>", "@team", "Fixes #1", "/hedgerow revise", "[REVIEW_PASSED]",
    "para finish", "a/b.rs:1", "../", "Task: ", "tasks/gardener-backlog/", ".md",
];

fn markdown() -> impl Strategy<Value = String> {
    prop::collection::vec(select(PIECES), 0..30).prop_map(|pieces| pieces.concat())
}

/// Words that are no heading, label or path.
fn phrase() -> impl Strategy<Value = String> {
    prop::collection::vec(select(&["año", "it", "`add`", "works,", "🌱", "C#", "__a__"][..]), 1..5)
        .prop_map(|words| format!("Make {}", words.join(" ")))
}

fn verdict_line(marker: &'static str) -> impl Strategy<Value = String> {
    let forms = &["@", "**@**", "`@`", "Verdict: @", "**Final verdict:** @", "## @", "@ \n"];
    select(&forms[..]).prop_map(move |form| form.replace('@', marker))
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_bytes_are_refused_or_read_as_plain_text(bytes in prop::collection::vec(any::<u8>(), 0..60)) {
        if let Ok(task) = TaskFile::parse("a.md", &bytes) {
            prop_assert_eq!(strip_control(&task.text), task.text);
        }
    }

    #[test]
    fn saved_forms_of_any_task_read_alike(body in markdown()) {
        let text = format!("{body}\nend\n");
        let clean = TaskFile::parse("a.md", text.as_bytes());
        prop_assert!(!clean.as_ref().is_ok_and(|task| task.title.is_empty()));
        for bytes in saved_forms(&text) {
            prop_assert_eq!(&TaskFile::parse("a.md", &bytes), &clean);
        }
    }

    #[test]
    fn a_task_in_any_style_is_read_as_it_was_meant(
        title in phrase(),
        criteria in prop::collection::vec(phrase(), 0..4),
        steps in prop::collection::vec(phrase(), 0..4),
        files in prop::collection::btree_set("[a-z]{1,3}/[a-z]{1,3}[.]rs", 0..4),
        heading in select(&["## @", "### @:", "**@**", "@:", "@\n---", "##@", "\\#\\# @"][..]),
        bullet in select(&["- ", "* [ ] ", "1. ", "2) ", "• ", "-\t"][..]).prop_union(
            select(&["\t- ", "    1. ", "\t•\t", "\\- ", "1\\. "][..])
        ),
        line_end in select(&["\n", "\r\n", "\n\n", "  \n"][..]),
        order in Just([0, 1, 2]).prop_shuffle(),
    ) {
        let files = Vec::from_iter(files);
        let sections = [("Acceptance criteria", &criteria), ("Steps", &steps), ("Files", &files)];
        let mut text = format!("# {title}\n");
        for (name, items) in order.map(|index| sections[index]) {
            text.push_str(&format!("\n{}{line_end}", heading.replace('@', name)));
            text.extend(items.iter().map(|item| format!("{bullet}{item}{line_end}")));
        }
        let task = TaskFile::parse("a.md", text.as_bytes())?;
        prop_assert_eq!((task.title, task.criteria, task.steps, task.files), (title, criteria, steps, files));
    }

    #[test]
    fn a_last_line_gives_the_verdict_whatever_is_shown_as_code(
        text in markdown(),
        passed in verdict_line("[REVIEW_PASSED]"),
        failed in verdict_line("[REVIEW_FAILED]"),
    ) {
        let code = fenced(&format!("{text}\n{failed}\n{passed}"));
        prop_assert_eq!(Verdict::of(&code), Verdict::Unclear);
        prop_assert_eq!(Verdict::of(&format!("{code}\n{passed}")), Verdict::Passed);
        prop_assert_eq!(Verdict::of(&format!("{code}\n{failed}")), Verdict::Failed);
    }

    #[test]
    fn no_reply_passes_that_goes_on_or_only_quotes_a_pass(
        text in markdown(),
        passed in verdict_line("[REVIEW_PASSED]"),
        after in phrase(),
    ) {
        // All that follows an open `<think>` is thinking.
        let text = text.replace("<think>", "");
        for ending in [format!("{passed}\n{after}"), format!("> {passed}"), format!("{after} {passed}")] {
            prop_assert_ne!(Verdict::of(&format!("{text}\n\n{after}\n\n{ending}")), Verdict::Passed);
        }
    }

    #[test]
    fn a_task_of_any_name_is_found_amid_any_prose(
        name in "([a-z]{1,4}/)?[a-zA-Zñ0-9][a-zñ0-9_ (),-]{0,12}[.](md|MD|markdown)",
        form in select(&[
            "Task: @", "**Task file:** `@`", "Does @.", "(see ./@)", "| Task | @ |", "[it](/@)",
            "https://example.com/a/b/blob/main/@#L1",
        ][..]),
        (before, after) in (phrase(), phrase()),
        gap in select(&[" ", "\n", "\r\n\r\n"][..]),
    ) {
        let path = format!("{BACKLOG_DIR}/{name}");
        let body = [before, form.replace('@', &path), after].join(gap);
        prop_assert_eq!(find_task_path(&body), Ok(Some(path)));
    }

    #[test]
    fn what_is_read_from_any_reply_is_well_formed(text in markdown()) {
        prop_assert!(Verdict::of(&text) != Verdict::Passed || text.contains("[REVIEW_PASSED]"));
        prop_assert!(extract_json(&text).is_none_or(|json| json.is_object() || json.is_array()));
        prop_assert!(cited_lines(&text).iter().all(|cited| !cited.path.starts_with("../")));
        prop_assert!(find_task_path(&text).ok().flatten().is_none_or(|path| is_task_path(&path)));
        prop_assert!(SlashCommand::of(&text).is_none() || text.contains("/hedgerow"));
    }

    #[test]
    fn any_text_can_be_escaped_for_a_forge(text in markdown()) {
        for safe in [escape_for_forge(&text), escape_line(&text), fenced(&text), code_span(&text)] {
            prop_assert!(!safe.contains("<!--") && !safe.contains("Fixes #1"), "{safe:?}");
            prop_assert_eq!(SlashCommand::of(&safe), None);
            let mut in_code = false;
            let posted = format!("{safe}\n\nend");
            let mut last = None;
            for event in Parser::new(&posted) {
                match event {
                    Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }) => prop_assert!(false, "{safe:?}"),
                    Event::Start(tag) => in_code = matches!(tag, Tag::CodeBlock(_)),
                    Event::Text(words) if !in_code => {
                        prop_assert!(!words.starts_with("@team") && !words.contains(" @team"), "{safe:?}");
                        last = Some(words.to_string());
                    }
                    _ => {}
                }
            }
            prop_assert_eq!(last.as_deref(), Some("end"), "{:?}", safe);
        }
    }

    #[test]
    fn any_file_name_gives_a_usable_name(file in "\\PC{0,80}") {
        let name = task_name(&file);
        prop_assert!((1..=64).contains(&name.len()) && !name.starts_with('-'));
        prop_assert!(name.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_')));
    }
}
