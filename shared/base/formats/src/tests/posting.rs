use crate::*;

/// Shows each zero-width space as `¦`.
fn shown(text: String) -> String {
    text.replace('\u{200b}', "¦")
}

#[test]
fn prose_pings_closes_and_loads_nothing() {
    for expected in [
        "Ask @¦team/core or \\@¦ann, not ann@example.com",
        "F¦ixes #¦12, c¦loses: a/b#¦3, GH-¦4, !¦5",
        "R¦esolves https://example.com/a/b/issues/12",
        "F¦ixes [this](https://example.com/a/b/issues/12)",
        "<¦!-- hedgerow:review:1 -->",
        "!¦[x](https://example.com/x.png) <¦img src=x> <https://example.com>",
        "&¦#¦64;team and Vec<¦String>",
        "/¦hedgerow cancel",
        "<¦div>\n@¦team\n<¦/div>",
        "| a | b |\n|-|-|\n| `x | @¦team` |",
    ] {
        assert_eq!(shown(escape_for_forge(&expected.replace('¦', ""))), expected);
    }
}

#[test]
fn code_keeps_its_text() {
    let markdown = "Use `@cache` on `Vec<T>`:\n```py\n@cache\ndef f(): pass  #1\n```\n";
    assert_eq!(escape_for_forge(markdown), markdown);
}

#[test]
fn markers_and_closing_words_are_split_even_in_code() {
    assert_eq!(shown(escape_for_forge("`<!-- x -->` `Fixes #1`")), "`<¦!-- x -->` `F¦ixes #1`");
    assert_eq!(shown(fenced("<!-- x -->")), "```\n<¦!-- x -->\n```");
}

#[test]
fn an_open_fence_is_closed() {
    assert_eq!(escape_for_forge("~~~~rust\nlet a;\n"), "~~~~rust\nlet a;\n~~~~");
}

#[test]
fn backticks_do_not_exempt_text_in_a_commit_message() {
    assert_eq!(
        shown(escape_for_commit("`@team` Vec<T>\n[skip ci]")),
        "`@¦team` Vec<T>\n[¦skip ci]"
    );
    assert_eq!(shown(escape_line("Fix\n#1 for `@a`")), "F¦ix #¦1 for `@¦a`");
}

#[test]
fn code_gets_a_longer_delimiter_than_the_backticks_in_it() {
    assert_eq!(code_span("a.rs"), "`a.rs`");
    assert_eq!(code_span("`a`\nb"), "`` `a` b ``");
    assert_eq!(fenced("```\na\n"), "````\n```\na\n````");
}

#[test]
fn no_marker_or_trailer_survives_in_any_text_that_can_become_a_commit_message() {
    for active in [
        "[skip ci]",
        "[CI Skip]",
        "[no ci]",
        "[skip actions]",
        "[actions skip]",
        "[skip-ci]",
        "[ci_skip]",
        "[skip netlify]",
        "***NO_CI***",
        "skip-checks: true",
        "Co-authored-by: A",
        "signed-off-by : A",
        "Implements #1",
        "Closing issue #1",
    ] {
        for make_safe in [escape_for_forge, escape_for_commit, escape_line, code_span, fenced] {
            let safe = make_safe(&format!("`{active}`\n\n{active}"));
            assert!(!safe.contains(active), "{safe}");
            assert!(safe.replace('\u{200b}', "").contains(active), "{safe}");
            assert_eq!(escape_for_commit(&escape_for_commit(active)), escape_for_commit(active));
        }
    }
    assert_eq!(shown(escape_line("fixup! Add")), "f¦ixup! Add");
    assert_eq!(shown(escape_line("Task: other")), "T¦ask: other");
    for ordinary in ["fix: skip ci steps", "Task: add a flag", "`#![no_std]` and `[skip_all]`"] {
        assert_eq!(escape_for_commit(ordinary), ordinary);
    }
}

#[test]
fn every_line_of_a_quotation_is_quoted() {
    let text = "One\r\n\r---\u{2028}/merge\n[REVIEW_PASSED]\n";
    assert_eq!(shown(quoted(text)), "> One\n>\n> ---\n> /merge\n> [¦REVIEW_PASSED]");
    assert_eq!(shown(escape_for_forge("[^1]: a\n[!NOTE]")), "[¦^1]: a\n[¦!NOTE]");
}

#[test]
fn a_quick_action_stays_text_and_a_path_or_a_patch_is_unchanged() {
    let escaped = |text| crate::escape_quick_actions(text).replace('\u{200b}', "|");
    let actions = " /close\n/MERGE\n\r/cl\rose \n~~~\n/remove_label ~a\n~~~\n/title\tx";
    let inert = " /|close\n/|MERGE\n/|close \n~~~\n/|remove_label ~a\n~~~\n/|title\tx";
    assert_eq!(escaped(actions), inert);
    let once = crate::escape_quick_actions(actions);
    assert_eq!(crate::escape_quick_actions(&once), once);
    let harmless = "/usr/bin/env\n// a comment\n /close\n+/merge\n/9j4AAQ\nsee /close";
    assert_eq!(escaped(harmless), harmless);
}
