use super::saved_forms;
use crate::*;

const LOADER: &str = "# Return errors from the loader\n\n\
    ## Task Description\nThe loader panics on a missing file.\n\n\
    ## Requirements\n1. Return an error in place of each panic\n2. Keep the messages useful\n\n\
    ## File to Fix\n`src/loader.rs`\n\n\
    ## Completion Command\n```bash\npara finish \"Return errors\" --branch \"gardener/loader\"\n```\n\n\
    ## Success Criteria\n- No panic on a missing file\n- All tests pass\n";
const PARSER: &str = "---\ntitle: Split the parser\npriority: high\n---\n\
    Split the parser\n================\n\n\
    ### ACCEPTANCE CRITERIA:\n* [ ] The lexer has its own module\n* [x] Public names are unchanged\n\n\
    ## Steps\n1) Add tests\n2) Move the lexer\n   to its own file\n";

fn task(text: &str) -> TaskFile {
    TaskFile::parse("fix-add.md", text.as_bytes()).expect(text)
}

fn refusal(text: &str) -> TaskFileError {
    TaskFile::parse("fix-add.md", text.as_bytes()).expect_err(text)
}

#[test]
fn sections_give_criteria_steps_and_files() {
    let loader = task(LOADER);
    assert_eq!(loader.title, "Return errors from the loader");
    assert_eq!(
        loader.criteria[1..],
        ["Keep the messages useful", "No panic on a missing file", "All tests pass"]
    );
    assert_eq!(loader.files, ["src/loader.rs"]);
    assert!(loader.steps.is_empty());

    let parser = task(PARSER);
    assert_eq!(parser.title, "Split the parser");
    assert_eq!(parser.criteria, ["The lexer has its own module", "Public names are unchanged"]);
    assert_eq!(parser.steps, ["Add tests", "Move the lexer to its own file"]);
}

#[test]
fn a_file_reads_alike_however_it_was_saved() {
    for text in [LOADER, PARSER] {
        let mut forms = saved_forms(text);
        let typed = [
            text.replace(' ', "\u{a0}"),
            format!("\n\n{}\n\n", text.replace("\n\n", "\n \n\n")),
            text.replace('\n', "  \n"),
            format!("```markdown\n{text}```\n"),
            text.lines().map(|line| format!("    {line}\n")).collect(),
        ];
        forms.extend(typed.map(String::into_bytes));
        for bytes in forms {
            assert_eq!(TaskFile::parse("a.md", &bytes), Ok(task(text)));
        }
    }
}

#[test]
fn labels_serve_as_headings() {
    for label in [
        "**Criteria**",
        "**criteria:**",
        "__Criteria__:",
        "CRITERIA:",
        "Criteria",
        "##Criteria",
        "Criteria\n--",
        "## 2. ✅ Criteria",
    ] {
        let task = task(&format!(
            "Fix add\n\n{label}\n- a\n• b\nSteps:\n1. c\nNotes:\n- d\n\nFiles: e.rs, f.rs"
        ));
        assert_eq!(task.title, "Fix add", "{label}");
        assert_eq!(task.criteria, ["a", "b"], "{label}");
        assert_eq!(task.steps, ["c"], "{label}");
        assert_eq!(task.files, ["e.rs", "f.rs"], "{label}");
    }
}

#[test]
fn a_lead_in_does_not_end_a_section() {
    for heading in ["## Criteria", "Criteria:"] {
        let text = format!(
            "# T\n{heading}\nAll of these must hold:\n- a\n\nPrior art:\n- b\n## Notes\n- c"
        );
        assert_eq!(task(&text).criteria[0], "a");
        assert!(!task(&text).criteria.contains(&"c".to_owned()));
    }
}

#[test]
fn nested_items_and_subheadings_belong_to_their_step() {
    assert_eq!(
        task("# T\n## Steps\n1. Move:\n   - `a`\n   - __b__.py\n\n2. Test").steps,
        ["Move: `a`; __b__.py", "Test"]
    );
    assert_eq!(task("# T\n## Steps\n### Move\n- a\n### Test").steps, ["Move; a", "Test"]);
    assert!(task("# T\n## Steps to reproduce\n1. Run it").steps.is_empty());
}

#[test]
fn a_list_may_be_indented_escaped_or_tight() {
    for list in ["\t1. One\n\t\t- -v\n\t2. Two", "1\\. One;\n-v\n\n2\\. Two", "1.One;\n-v\n2.Two"] {
        assert_eq!(task(&format!("# T\n## Steps\n{list}")).steps, ["One; -v", "Two"], "{list}");
    }
    assert!(task("# T\n## Steps\n```\n- a\n```\n\n    make -k").steps.is_empty());
}

#[test]
fn every_task_has_a_title() {
    for (text, title) in [
        ("# Spell \"receive\" correctly", "Spell \"receive\" correctly"),
        ("# Update requirements\n- a", "Update requirements"),
        ("<!-- template -->\n## Port to C#\ntext", "Port to C#"),
        ("Rename `a`\neverywhere. It is vague.\n\n## Notes\nx", "Rename `a` everywhere."),
        ("## 1. Parse the flag\n- [ ] 1.1 Add it", "1. Parse the flag"),
        ("## Be brief. Be kind\ntext", "Be brief. Be kind"),
        ("**1. Parse the flag**\n\ntext", "1. Parse the flag"),
        ("Step 2. Parse it. Then stop.", "Step 2. Parse it."),
        ("Time Vec vs. VecDeque. Then pick.", "Time Vec vs. VecDeque."),
        ("**Fix add**\n\ntext", "Fix add"),
        ("Title: Fix add\nPriority: high", "Fix add"),
        ("# Task\nFix add", "Fix add"),
        ("+++\ntitle = 'It''s wrong'\n+++\n# Other", "It's wrong"),
        ("## Criteria\n- a", "fix add"),
    ] {
        assert_eq!(task(text).title, title, "{text}");
    }
}

#[test]
fn front_matter_may_hold_the_lists() {
    let task =
        task("---\nfiles: [a.rs, \"b/c d.rs\"]\nacceptance_criteria:\n  - 'It works'\n---\nDo it");
    assert_eq!(task.files, ["a.rs", "b/c d.rs"]);
    assert_eq!(task.criteria, ["It works"]);
}

#[test]
fn front_matter_may_have_comments_and_lists_of_several_lines() {
    for text in [
        "---\n# Fill this in\ntitle: [WIP] Fix\nsteps: [One, 'Two, [x]'] # in order\n---\nDo it",
        "+++\ntitle = '[WIP] Fix'\nsteps = [\n  \"One\",\n  \"Two, [x]\",\n]\n+++\nDo it",
    ] {
        assert_eq!(task(text).title, "[WIP] Fix", "{text}");
        assert_eq!(task(text).steps, ["One", "Two, [x]"], "{text}");
    }
}

#[test]
fn a_backslash_in_a_path_is_an_escape_or_a_separator() {
    let text = "# T\n## Files\n- a/\\_\\_init\\_\\_.py\n- b/\\[id\\].tsx\n- c\\__init__.py";
    assert_eq!(task(text).files, ["a/__init__.py", "b/[id].tsx", "c/__init__.py"]);
}

#[test]
fn the_para_trailer_is_removed_and_nothing_else() {
    let trailer = LOADER.find("## Completion").unwrap()..LOADER.find("## Success").unwrap();
    assert_eq!(task(LOADER).text, LOADER.replace(&LOADER[trailer], ""));
    for text in [
        "Rename it.\n\nWhen done, run: para finish \"Rename get_cfg\"",
        "Rename it. Then run `para finish \"Done. Really\"`.",
        "Rename it.\n\nWhen done, run:\n```\npara finish x \\\n  --branch y\n```",
    ] {
        assert_eq!(task(text).text, "Rename it.\n", "{text}");
    }
    assert_eq!(task("# T\n## Steps\n1. a\n2. Run para finish\n3. b").steps, ["a", "b"]);
}

#[test]
fn files_are_relative_to_the_repository() {
    let text = "# T\n## File(s) to change\n- `./src/a.rs:12` (calls `b.c`)\n- src\\b.rs - and/or x.y\n\
        - [c](../../src/c.rs)\n- docs/año uno.md\n- pkg/__init__.py, src/a.rs\n- LICENSE\n- None\n\
        ## Files not to touch\n- d.rs";
    assert_eq!(
        task(text).files,
        ["src/a.rs", "src/b.rs", "src/c.rs", "docs/año uno.md", "pkg/__init__.py", "LICENSE"]
    );
    for path in ["../x", "a/../../x", "/etc/passwd", "~/.ssh/id", "C:\\x.rs"] {
        assert_eq!(
            refusal(&format!("# T\nFile: {path}")),
            TaskFileError::FileOutside(path.to_owned())
        );
    }
}

#[test]
fn prose_after_a_files_label_names_no_file() {
    for files in ["File: a.rs\n", "Files:\n- a.rs\n\n", "## Files\n### Source\n```\na.rs\n```\n"] {
        assert_eq!(task(&format!("# T\n{files}The route /api/users fails.")).files, ["a.rs"]);
    }
}

#[test]
fn a_list_of_files_ends_at_the_next_label() {
    for start in ["**Files to modify:**", "Files:", "## Files"] {
        for label in [
            "**Routes:**",
            "**New API routes to add:**",
            "**Routes that it must serve**",
            "**Routes (v1/v2):** both are new",
            "__Routes that it must serve__:",
            "It serves these four routes:",
        ] {
            for gap in ["\n", "\n\n"] {
                let text =
                    format!("# T\n{start}\n- `a.rs`\n- b/c.rs{gap}{label}\n- `/api/x`\n- GET /y");
                assert_eq!(task(&text).files, ["a.rs", "b/c.rs"], "{text}");
            }
        }
    }
    let text = "# T\n**Files:**\n- a.rs\n\n**Commands to run after that:**\n- `make test`";
    assert_eq!(task(text).files, ["a.rs"]);
}

#[test]
fn labels_may_group_the_files() {
    for files in [
        "## Files\n**Source:**\n- a.rs\n\n**The tests that cover it:**\n- b.rs",
        "**Files to modify:**\n- a.rs\n**Files to create:**\n- b.rs",
        "**Files:**\n- **Modify:** a.rs\n- Create:\n  - b.rs",
        "**Files:**\n**Modify:** a.rs\n**Create:** b.rs",
        "**Files:**\nChange both of these two:\n- a.rs\n- b.rs",
    ] {
        assert_eq!(task(&format!("# T\n{files}")).files, ["a.rs", "b.rs"], "{files}");
    }
}

#[test]
fn malformed_files_are_refused_with_the_cause() {
    for empty in
        ["", "\n  \n", "#\n", "<!-- fill me in -->", "---\npriority: high\n---\n", "para finish x"]
    {
        assert_eq!(refusal(empty), TaskFileError::Empty);
    }
    assert_eq!(
        refusal("\n<<<<<<< HEAD\n# A\n=======\n# B\n>>>>>>> other"),
        TaskFileError::Conflict(2)
    );
    assert_eq!(
        refusal("version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 1"),
        TaskFileError::LfsPointer
    );
    assert_eq!(refusal(r"{\rtf1\ansi # Fix add}"), TaskFileError::RichText);
    assert_eq!(task("Fix add\n=======\n```\n<<<<<<< HEAD\n```").title, "Fix add");
}

#[test]
fn limits_are_exact() {
    let steps = |count| format!("# T\n## Steps\n{}", "1. a\n".repeat(count));
    assert_eq!(task(&steps(20)).steps.len(), 20);
    assert_eq!(refusal(&steps(21)), TaskFileError::TooMany { what: "steps", count: 21, limit: 20 });
    assert_eq!(task(&"a".repeat(MAX_TASK_FILE_BYTES)).title.chars().count(), 120);
    assert_eq!(refusal(&"a".repeat(MAX_TASK_FILE_BYTES + 1)), TaskFileError::TooLarge(65_537));
}

#[test]
fn only_visible_markdown_in_the_backlog_is_a_task() {
    let is_task = |name| is_task_path(&format!("{BACKLOG_DIR}{name}"));
    assert!(["/a.md", "/sub/A b.MD", "/a.markdown"].into_iter().all(is_task));
    assert!(
        !["/.a.md", "/.old/a.md", "/Readme.md", "/a.txt", "/../a.md", "-2/a.md"]
            .into_iter()
            .any(is_task)
    );
    assert_eq!(done_path("tasks/gardener-backlog/sub/a.md"), "tasks/gardener-done/sub/a.md");
}

#[test]
fn names_are_safe_for_a_branch() {
    for (file, name) in [
        ("sub/fix-add.md", "fix-add"),
        ("fix_add.md", "fix_add"),
        ("an\u{303}o.md", "ano"),
        ("Split the Parser (v2).MD", "split-the-parser-v2"),
        ("--Año..$(x).lock.md", "ano-x-lock"),
    ] {
        assert_eq!(task_name(file), name);
    }
    assert_ne!(task_name("!.md"), task_name("?.md"));
    assert_ne!(task_name(&"a".repeat(70)), task_name(&"a".repeat(71)));
}

#[test]
fn a_file_with_a_generic_stem_is_named_after_its_folder() {
    for (file, name) in [
        ("changes/add-export/tasks.md", "add-export"),
        ("Add Export/TODO.md", "add-export"),
        ("add-export/design.md", "add-export-design"),
        ("add-export/fix-add.md", "fix-add"),
        ("tasks.md", "tasks"),
    ] {
        let path = format!("{BACKLOG_DIR}/{file}");
        assert_eq!([task_name(&path), task_name(&done_path(&path))], [name; 2]);
    }
    let untitled =
        TaskFile::parse(&format!("{BACKLOG_DIR}/add-export/tasks.md"), b"## Steps\n1. a");
    assert_eq!(untitled.unwrap().title, "add export");
}

#[test]
fn only_front_matter_gives_a_priority_and_another_tools_scale_is_normal() {
    for (text, priority) in [
        (PARSER, Priority::High),
        ("+++\nPriority = \"LOW\" # for now\n+++\nFix it.\n", Priority::Low),
        ("---\npriority: P2\n---\nFix it.\n", Priority::Normal),
        ("# Fix it\n\n## Priority\nhigh\n", Priority::Normal),
    ] {
        assert_eq!(task(text).priority, priority, "{text}");
    }
}
