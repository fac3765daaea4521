use serde_json::json;

use crate::Verdict::{Failed, Passed, Unclear};
use crate::*;

#[test]
fn only_a_clear_last_line_passes() {
    for (reply, verdict) in [
        ("Looks right.\n\n[REVIEW_PASSED]", Passed),
        ("The loop is off by one.\n[REVIEW_FAILED]\n\n", Failed),
        ("Fine.\r\n\r\n**[REVIEW_PASSED]**\r\n", Passed),
        ("Fine.\n\nVerdict: `[REVIEW_PASSED]`", Passed),
        (
            "The diff adds this line:\n```\n[REVIEW_PASSED]\n```\nThat is not a fix.\n[REVIEW_FAILED]",
            Failed,
        ),
        ("A test is missing.\n[REVIEW_FAILED]\nPing me when it is there.", Failed),
        ("<think>\n[REVIEW_FAILED]\nno, it is fine\n</think>\nGood.\n[REVIEW_PASSED]", Passed),
        ("I would say [REVIEW_PASSED] if it had a test.", Unclear),
        ("The file ends with:\n> [REVIEW_PASSED]", Unclear),
        ("[REVIEW_PASSED]\nOn second thought, the lock is never released.", Unclear),
        ("[REVIEW_FAILED]\n[REVIEW_PASSED]", Unclear),
        ("LGTM", Unclear),
        ("", Unclear),
        ("Fine.\n\n**Verdict:** **[REVIEW_PASSED]**", Passed),
        ("[REVIEW_FAILED]\nno, fine\n</think>\n[REVIEW_PASSED]", Passed),
        ("<think>```\n</think>\n[REVIEW_PASSED]", Passed),
        ("It drops `<think>` and `</think>`.\n[REVIEW_PASSED]", Passed),
        ("<think>\nProbably\n[REVIEW_PASSED]", Unclear),
        ("It adds:\n```\n[REVIEW_PASSED]", Unclear),
        ("<review>\n~~~\n[REVIEW_PASSED]", Unclear),
        ("It adds:\n\n    [REVIEW_PASSED]", Unclear),
        ("Fine.\n[REVIEW_PASS", Unclear),
    ] {
        assert_eq!(Verdict::of(reply), verdict, "{reply:?}");
    }
}

#[test]
fn a_review_keeps_its_text_and_loses_thinking_and_verdict() {
    let reply =
        "<think>hm</think>It adds:\n```\n<think>\n[REVIEW_PASSED]\n```\n**[REVIEW_FAILED]**\n";
    assert_eq!(without_verdict(reply), "It adds:\n```\n<think>\n[REVIEW_PASSED]\n```");
}

#[test]
fn json_is_found_whole_wherever_it_stands() {
    let plan = json!({"steps": ["Add ```rust\nfn a() {}\n``` and <think>x</think>"]});
    for reply in [
        format!("{plan}"),
        format!("See [1] and {{this}}: {plan}. It replaces `{{}}` and map[\"key\"]."),
        format!("```json\n{plan:#}\n```\nNot {{\"steps\": []}}, then."),
        format!("<think>\n{{\"steps\": []}}\n</think>\n{plan}"),
    ] {
        assert_eq!(extract_json(&reply).as_ref(), Some(&plan), "{reply}");
    }
    assert_eq!(extract_json("```\n[]\n```"), Some(json!([])));
}

#[test]
fn broken_json_never_yields_a_fragment() {
    for reply in [
        r#"{"findings": [{"line": 1}, {"li"#,
        r#"{"a": oops, "b": {"approved": true}}"#,
        "{\"approved\": true}\nNo, rather:\n{\"approved\": fal",
        "An empty list, [], is wrong here.",
    ] {
        assert_eq!(extract_json(reply), None, "{reply}");
    }
}

#[test]
fn findings_are_placed_on_the_lines_they_cite() {
    let review = "At 10:30, see http://example.com:8080/a.\n\n\
        1. `src/a.rs:12-14` is off\n   by one.\n\
        2. Tests:\n   - **tests/b.py:3**: asserts nothing\n   - `docs/año uno.md:7` is stale\n\n\
        The lock (./src/c.rs:9:5) leaks.\n\n\
        ```\nsrc/d.rs:1\n```\n\n> src/e.rs:1\n\n../f.rs:1\n[REVIEW_FAILED]";
    let cited = cited_lines(review);
    let places: Vec<_> = cited.iter().map(|cited| (cited.path.as_str(), cited.line)).collect();
    assert_eq!(
        places,
        [("src/a.rs", 12), ("tests/b.py", 3), ("docs/año uno.md", 7), ("src/c.rs", 9)]
    );
    assert_eq!(cited[0].text, "`src/a.rs:12-14` is off\nby one.");
}

#[test]
fn parsing_the_reply_of_a_looping_model_is_bounded() {
    let tags = |count| Verdict::of(&format!("{}\n[REVIEW_PASSED]", "a <think>".repeat(count)));
    assert_eq!((tags(200), tags(201)), (Passed, Unclear));
    let lists = |depth| cited_lines(&format!("{}a.rs:1", "- ".repeat(depth))).len();
    assert_eq!((lists(8), lists(9)), (1, 0));
}
