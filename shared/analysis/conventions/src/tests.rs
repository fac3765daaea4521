use super::*;
use crate::ChangeKind::{BugFix, Chore, Unknown};

/// Each line is a subject, and then after ` @ ` its paths.
fn history(lines: &str) -> Vec<PastCommit> {
    let commit = |line: &str| {
        let (message, paths) = line.trim().split_once(" @ ").unwrap_or((line.trim(), "a.rs"));
        let paths = paths.split(' ').map(str::to_owned).collect();
        PastCommit { author: "Ann".into(), message: message.replace('|', "\n"), paths }
    };
    lines.lines().map(commit).collect()
}

fn learn(lines: &str) -> Conventions {
    Conventions::learn(&history(lines), "")
}

const PLAIN: &str = "Add a flag\nRead the file once\nDrop the cache\nci: pin it\nName the error";
const CONVENTIONAL: &str = "feat(cli): add a flag (#12)\nfix: read the file once\nv1.2.0\n\
                            Tidy up\nchore!: drop the cache\ndocs: name the error";

#[test]
fn a_subject_gets_the_usual_prefix_and_case() {
    let style = learn(CONVENTIONAL).commit_style;
    for (subject, kind, expected) in [
        ("Fix ruff's F401 in app.py", Chore, "chore: fix ruff's F401 in app.py"),
        ("Fix add", Unknown, "fix: fix add"),
        ("Add a test", Unknown, "chore: add a test"),
        ("TypeError on an empty list", BugFix, "fix: TypeError on an empty list"),
        ("feat(sum)!: Take a list", Unknown, "feat(sum)!: Take a list"),
        ("Merge main into gardener/a", Unknown, "Merge main into gardener/a"),
        ("Ñandú", Chore, "chore: Ñandú"),
    ] {
        assert_eq!(style.apply(subject, kind, &[]), expected);
    }
    assert_eq!(learn(PLAIN).commit_style.apply("Fix add", BugFix, &[]), "Fix add");
    assert_eq!(learn(&PLAIN.to_lowercase()).commit_style.apply("Fix add", Chore, &[]), "fix add");
}

#[test]
fn the_area_is_that_of_earlier_commits_to_the_same_place() {
    let style = learn(
        "net: close it @ net/tcp.rs\nnet: open it @ net/udp.rs\ntime: round up @ time/a.rs\n\
         sync: wake all @ sync/a.rs net/udp.rs\nnet: bind it @ net/udp.rs",
    );
    let apply = |file: &str| style.commit_style.apply("Fix it", Chore, &[file.to_owned()]);
    assert_eq!(
        ["net/udp.rs", "time/new.rs", "fs/a.rs"].map(apply),
        ["net: fix it", "time: fix it", "fix it"]
    );
    let tickets = learn("AB-1: Add it\nAB-2: Read it\nAB-3: Drop it\nAB-4: Pin it\nAB-5: Name it");
    assert_eq!(tickets.commit_style.apply("Fix it", Chore, &["a.rs".into()]), "Fix it");
}

#[test]
fn bots_hedgerow_and_a_short_history_teach_nothing() {
    let mut commits = history(CONVENTIONAL);
    commits.iter_mut().for_each(|commit| commit.author = "renovate[bot]".into());
    commits.extend(history(&CONVENTIONAL.replace('\n', "||Task: a\n")));
    assert_eq!(Conventions::learn(&commits, "").advice(true), "");
}

#[test]
fn the_advice_has_examples_unless_a_setting_decides() {
    let advice = learn(CONVENTIONAL).advice(true);
    assert!(advice.contains("Conventional") && advice.contains("\n- feat(cli): add a flag\n"));
    assert!(!advice.contains("Tidy up") && !advice.contains("v1.2.0"), "{advice}");
    assert_eq!(learn(CONVENTIONAL).advice(false), "");
}

#[test]
fn the_changelog_is_kept_as_the_history_keeps_it() {
    for (commits, expected) in [
        ("Add x @ a.rs CHANGES.rst\nAdd y @ b.rs CHANGES.rst", "add an entry to `CHANGES.rst`"),
        ("Add x @ a.rs news/2.fix\nAdd y @ b.rs news/1.fix", "like `news/2.fix`"),
        ("Release 1.2 @ a.rs NEWS\nRelease 1.1 @ a.rs NEWS", "rarely edit `NEWS`"),
        ("Note x @ CHANGELOG.md\nNote y @ CHANGELOG.md", "rarely edit `CHANGELOG.md`"),
        ("Add x @ a.rs src/history.rs\nAdd y @ a.rs app/news/views.py", ""),
    ] {
        let advice = learn(&format!("{commits}\n{PLAIN}")).advice(false);
        assert!(advice.contains(expected) && advice.is_empty() == expected.is_empty(), "{advice}");
    }
}

#[test]
fn the_guide_is_followed_and_only_its_relevant_parts_are_quoted() {
    let guide = "# Help\n\nBe kind.\n\n- Run the tests\n- Update the changelog\n\n## Commit \
                 messages\n\nUse Conventional Commits.\n\nSign the DCO.\n\n## Chat\n\nSay hello.";
    let learnt = Conventions::learn(&history(PLAIN), guide);
    assert_eq!(learnt.commit_style.apply("Fix add", Chore, &[]), "chore: fix add");
    assert!(learnt.asks_for_sign_off);
    assert_eq!(
        learnt.guide,
        "- Update the changelog\n## Commit messages\nUse Conventional Commits.\nSign the DCO."
    );
    let refusing = "We don't use conventional commits. We do not require a DCO.";
    let learnt = Conventions::learn(&history(PLAIN), refusing);
    assert_eq!(learnt.commit_style.apply("Fix add", Chore, &[]), "Fix add");
    assert!(!learnt.asks_for_sign_off);
    assert!(learn(&PLAIN.replace('\n', "||Signed-off-by: A <a@b>\n")).asks_for_sign_off);
}

fn assert_owners(dialect: CodeOwnersDialect, file: &str, cases: &[(&str, &str)]) {
    for (paths, expected) in cases {
        let paths = Vec::from_iter(paths.split(',').map(str::to_owned));
        assert_eq!(Vec::from_iter(dialect.owners(file, &paths)).join(" "), *expected, "{paths:?}");
    }
}

#[test]
fn on_github_the_last_matching_pattern_decides() {
    let file = "# Owners\n* @all\n*.py @py @acme/snakes # why\n/guide/* @shallow\nlib/ @lib\n\
                /web/src @web\n/web/src/made\n**/cache @cache\nmy\\ notes.txt me@example.com\n\
                /app/[id]/ @route\n!*.py @never\n*.py nobody\r\n";
    assert_owners(
        CodeOwnersDialect::GitHub,
        file,
        &[
            ("a/b.rs", "all"),
            ("a/b.py,b.rs", "acme/snakes all py"),
            ("guide/a.md", "shallow"),
            ("guide/deep/a.md,x/guide/a.md,lib", "all"),
            ("x/lib/deep/a.py", "lib"),
            ("web/src/a/b.ts", "web"),
            ("web/src/made/a.ts", ""),
            ("a/cache/b/c", "cache"),
            ("a/my notes.txt", "me@example.com"),
            ("app/[id]/page.ts", "route"),
            ("app/i/page.ts,A.PY", "all"),
        ],
    );
}

#[test]
fn on_gitea_every_matching_expression_counts() {
    let file = r".*\\.py @py # why
        web/(?!made/).* @acme/web ann
        !(web|lib)/.* @rest
        /lib/a\ b\#c @odd
        (.* @invalid";
    assert_owners(
        CodeOwnersDialect::Gitea,
        file,
        &[
            ("web/a.py", "acme/web ann py"),
            ("web/made/a.ts,lib/apy", ""),
            ("x/web/a.ts", "rest"),
            ("lib/a b#c", "odd"),
        ],
    );
}

#[test]
fn on_gitlab_the_last_match_of_each_section_counts() {
    let file = "* @all
        lib/db/ @dba @@developer
        /docs @nobody
        ^[Prose][2] @acme/writers/en
        *.md
        !/docs/made/
        [PROSE]
        /README.md @ann";
    assert_owners(
        CodeOwnersDialect::GitLab,
        file,
        &[
            ("app/lib/db/x/a.rs", "dba"),
            ("docs/a.md", "acme/writers/en all"),
            ("docs/made/a.md", "all"),
            ("README.md", "all ann"),
        ],
    );
}

fn filled(template: &str) -> String {
    use DescriptionPart::{Change, Checks, Issues, Reason};
    let parts = [(Change, "CHANGE"), (Reason, "WHY"), (Issues, "Closes #7"), (Checks, "CHECKS")];
    fill_template(template, &parts.map(|(part, text)| (part, text.to_owned())))
}

#[test]
fn each_part_goes_under_the_heading_that_asks_for_it() {
    let template = "---\nname: Change\n---\n## Type of change\n- [x] Fix\n\n## What does it do?\r\n\
                    <!-- Say\nhere -->\n\nFixes #(number)\n\nMotivation\n---\n\n**Related issues**\n\n\
                    ```sh\n# test\n```\n### How was it tested?\n1. [X] By hand\n\n## Summary\n";
    assert_eq!(
        filled(template),
        "## Type of change\n- [ ] Fix\n\n## What does it do?\n\nCHANGE\n\nMotivation\n---\n\nWHY\n\n\
         **Related issues**\n\n```sh\n# test\n```\n\nCloses #7\n\n### How was it tested?\n\
         1. [ ] By hand\n\nCHECKS\n\n## Summary"
    );
}

#[test]
fn a_part_with_no_heading_follows_the_change() {
    assert_eq!(
        filled("## Before the change\n## After the change\n## Checklist"),
        "## Before the change\n\n## After the change\n\nCHANGE\n\n## Why\n\nWHY\n\nCloses #7\n\n\
         ## Checklist\n\n## Checks\n\nCHECKS"
    );
}

#[test]
fn a_template_with_no_headings_stays_and_acts_on_nothing() {
    let (before, after) =
        ("## What changed\n\nCHANGE\n\n## Why\n\nWHY\n\nCloses #7", "## Checks\n\nCHECKS");
    for empty in ["", "<!-- Describe it -->\n\n<!-- never closed"] {
        assert_eq!(filled(empty), format!("{before}\n\n{after}"));
    }
    let template = "- [ ] It says \"fixes #1\", and <b>@team</b> knows";
    let text = filled(template);
    assert_eq!(text.replace('\u{200b}', ""), format!("{before}\n\n{template}\n\n{after}"));
    assert!(!text.contains("#1") && !text.contains("@team") && text.contains("<b>"), "{text}");
}
