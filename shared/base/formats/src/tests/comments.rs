use crate::*;

const PATH: &str = "tasks/gardener-backlog/fix_add.md";

#[test]
fn the_task_is_found_in_any_ordinary_wording() {
    for body in [
        format!("Task: {PATH}"),
        format!("**Task file:** `{PATH}`\r\nMoves to tasks/gardener-done/fix_add.md."),
        format!("This does what ./{PATH} asks. See README.md."),
        format!("See [{PATH}](https://example.com/a/b/blob/main/{PATH}#L1)."),
        format!("Implements [the task](../blob/main/{PATH})"),
        format!("Follows tasks/gardener-backlog/other.md.\n\nTask: {PATH}"),
        format!("> Task: tasks/gardener-backlog/other.md\n\nTask: {PATH}"),
        format!("> [!NOTE]\n> Task: {PATH}\n\nFollows tasks/gardener-backlog/other.md."),
        format!("From tasks/gardener-backlog/: {PATH}"),
        format!("Task: {}", PATH.replace('_', "\\_")),
        format!("Task: {}", PATH.replace('/', "\\")),
    ] {
        assert_eq!(find_task_path(&body), Ok(Some(PATH.to_owned())), "{body}");
    }
    let spaced = "tasks/gardener-backlog/Split it (v2).MD";
    for body in [format!("Does {spaced}."), format!("[it](/{})", spaced.replace(' ', "%20"))] {
        assert_eq!(find_task_path(&body), Ok(Some(spaced.to_owned())), "{body}");
    }
}

#[test]
fn a_description_may_name_no_task() {
    for body in ["", "Task: tidy src/a.rs", "Stops the task in src/pool.rs. See docs/a.md."] {
        assert_eq!(find_task_path(body), Ok(None), "{body}");
    }
}

#[test]
fn a_task_outside_the_backlog_is_refused_with_the_cause() {
    for (body, cause) in [
        ("Task: ../../x", "outside the repository"),
        ("Does the task in `../../x`.", "outside the repository"),
        ("Task file: /etc/passwd", "outside the repository"),
        ("See ../../tasks/gardener-backlog/a.md", "outside the repository"),
        ("Task: docs/plan.md", "not a task file"),
        ("Task: tasks/gardener-backlog/../../x", "not a task file"),
        ("Task: tasks/gardener-backlog/%2e%2e/a.md", "not a task file"),
        ("Task: tasks/gardener-backlog/a%00%1b[2J.md", "not a task file"),
        ("Task: tasks/gardener-backlog/a%0a.md", "not a task file"),
        ("Task: tasks/gardener-backlog/README.md", "not a task file"),
        ("tasks/gardener-backlog/a.md or tasks/gardener-backlog/b.md", "both"),
    ] {
        let error = find_task_path(body).expect_err(body).to_string();
        assert!(error.contains(cause), "{body}: {error}");
    }
}

#[test]
fn a_command_starts_a_line_outside_quotes_and_code() {
    let revise = |text: &str| Some(SlashCommand::Revise(text.to_owned()));
    for (comment, command) in [
        ("/hedgerow retry", Some(SlashCommand::Retry)),
        ("Fine by me.\n/hedgerow allow", Some(SlashCommand::Allow)),
        ("> /hedgerow allow", None),
        ("No.\r\n /Hedgerow  CANCEL.\r\n", Some(SlashCommand::Cancel)),
        ("/hedgerow revise: add a test\nfor zero", revise("add a test\nfor zero")),
        ("Add a test.\n/hedgerow revise", revise("Add a test.")),
        ("> /hedgerow cancel", None),
        ("```\n/hedgerow cancel\n```", None),
        ("Say /hedgerow cancel to stop", None),
        ("/hedgerow cancellation", Some(SlashCommand::Unknown("cancellation".into()))),
        ("/hedgerow", Some(SlashCommand::Unknown(String::new()))),
        ("/hedgerow rety\n/hedgerow retry", Some(SlashCommand::Retry)),
        ("/hedgerow fix in the parser", Some(SlashCommand::Fix("in the parser".into()))),
        ("/hedgerows are nice", None),
    ] {
        assert_eq!(SlashCommand::of(comment), command, "{comment}");
    }
}

#[test]
fn a_mention_is_the_whole_name_outside_quotes_and_code() {
    for comment in ["@hedge why?", "Ask @Hedge.", "(@hedge[bot], look)", "> old\n\n**@hedge** new"]
    {
        assert!(crate::mentions(comment, "hedge[bot]"), "{comment}");
    }
    for comment in [
        "@hedgerow",
        "@hedge-2 and @hedge.two and @hedge/team",
        "me@hedge",
        "`@hedge`",
        "> @hedge why?",
        "```\n@hedge\n```",
    ] {
        assert!(!crate::mentions(comment, "hedge"), "{comment}");
    }
}

#[test]
fn an_example_in_a_templates_hidden_instructions_names_no_task() {
    let template = "<!-- Name yours, as in\nTask: tasks/gardener-backlog/example.md\n-->\n";
    assert_eq!(find_task_path(template), Ok(None));
    assert_eq!(find_task_path(&format!("{template}Task: {PATH}")), Ok(Some(PATH.to_owned())));
}
