//! The parsers of text that people and models write.

use std::path::Path;

use hedgerow_formats::{
    TaskFile, Verdict, cited_lines, extract_json, fenced, find_task_path, is_task_path,
    strip_control,
};
use hedgerow_settings::{Environment, OperatorSettings, SettingsFlags};

use crate::FuzzTarget;

fn is_inside(path: &str) -> bool {
    path.split('/').all(|part| !matches!(part, "" | ".."))
}

pub(crate) fn task_file() -> FuzzTarget {
    let seeds = [
        "# Fix add\n\nIt subtracts.\n\n## Acceptance criteria\n- [ ] It adds\n  - always\n\n\
         ## Steps\n1. Test\n2. Fix\n\n## Files\n- `src/a.rs:12` (here)\n- [b](../../b.rs)\n",
        "---\ntitle: 'Fix add'\nfiles: [a.rs, \"b/c d.rs\"]\nsteps:\n  - One\n---\nFix\n===\n",
        "Rename it\neverywhere. Soon.\n\n**Criteria:**\n• a\nFile: docs/a b.md\nSteps:\n### Move\n",
        "```md\n  Title: Año\n\n  When done, run:\n  ~~~\n  para finish \"x\" \\\n  y\n  ~~~\n```",
    ];
    let words = &["<<<<<<< ", "<!--", "-->", "+++\n", "\n---\n", "Files:", "para finish", "1. "];
    let utf16 = "\u{feff}# A\r\nFile: a.rs".encode_utf16().flat_map(u16::to_le_bytes).collect();
    FuzzTarget::new(seeds.map(Vec::from).into_iter().chain([utf16]), words, move |bytes| {
        let Ok(task) = TaskFile::parse("a.md", bytes) else { return false };
        assert!(!task.title.is_empty() && !task.title.contains('\n'), "{task:?}");
        assert!(task.criteria.iter().chain(&task.steps).all(|item| !item.is_empty()), "{task:?}");
        assert!(task.files.iter().all(|path| is_inside(path)), "{task:?}");
        assert_eq!(strip_control(&task.text), task.text);
        true
    })
}

pub(crate) fn verdict() -> FuzzTarget {
    let seeds = [
        "<think>\n[REVIEW_FAILED]\n</think>\nIt drops `<think>`.\n\n**Verdict:** [REVIEW_PASSED]",
        "1. `src/a.rs:12-14` is off\n   by one.\n   - b.py#L3\n\n> c.rs:1\n\n[REVIEW_FAILED]\n",
        "```json\n{\"steps\": [\"a\"]}\n[REVIEW_PASSED]\n```\n## Final verdict: `[REVIEW_FAILED]`",
    ];
    let words =
        &["[REVIEW_PASSED]", "<think>", "</think>", "<reasoning>", "~~~", "<div>", "a.rs:1"];
    FuzzTarget::new(seeds, words, move |bytes| {
        let reply = String::from_utf8_lossy(bytes);
        assert!(cited_lines(&reply).iter().all(|it| it.line > 0 && !it.path.starts_with("../")));
        assert!(extract_json(&reply).is_none_or(|json| json.is_object() || json.is_array()));
        assert_eq!(Verdict::of(&fenced(&reply)), Verdict::Unclear, "code gives no verdict");
        Verdict::of(&reply) != Verdict::Unclear
    })
}

pub(crate) fn pull_request_body() -> FuzzTarget {
    let seeds = [
        "**Task file:** `tasks/gardener-backlog/fix_add.md`\r\nSee tasks/gardener-backlog/b.md.",
        "Does [it](https://example.com/a/b/blob/main/tasks/gardener-backlog/a%20b.MD#L1).",
        "The task in docs/a.md, or .\\tasks\\gardener-backlog\\sub\\Año (v2).markdown",
    ];
    let words = &["Task: ", "tasks/gardener-backlog/", "../", "%2e", "%2f", "%00", "%1b", ".md"];
    FuzzTarget::new(seeds, words, move |bytes| {
        let Ok(Some(path)) = find_task_path(&String::from_utf8_lossy(bytes)) else { return false };
        assert!(is_task_path(&path) && is_inside(&path), "{path:?}");
        assert_eq!(strip_control(&path), path);
        true
    })
}

pub(crate) fn settings() -> FuzzTarget {
    let seeds = [
        "checks = [\"make\"]\nprotected = [\"vendor/\", \"**/*.{a,b}\", \"[a-z]?\"]\n",
        "[audit]\nschedule = \"*/5 1-3 L * mon#2\"\ndetectors = \"ruff\"\nmax_tasks = 3\n",
        "[Pull-Request]\ntitle = \"{{x}} {title} ({name})\"\ncleanup = \"in-pr\"\n",
        "[limits]\nturns = 2\nwork_timeout = \"1h 30m\"\n[fleet]\npoll = \"0.5s\"\n",
        "[prices]\n\"openai/a\" = { input = 0.3, output = \"$15\" }\n[budget]\nday_usd = 2\n",
        "[repos.\"a/b\".sandbox]\nenabled = true\nread = [\"~/a\"]\nsetup_secrets = \"A\"\n",
    ];
    let words =
        &["@daily", "inf", "nan", "1979-05-27", "[[repos]]", "```toml\n", "years", "W", "-"];
    let folder = tempfile::tempdir().unwrap();
    let environment = Environment::from_map([("HEDGEROW_HOME", folder.path())]).unwrap();
    let bare = OperatorSettings::load(&environment, SettingsFlags::default()).unwrap();
    FuzzTarget::new(seeds, words, move |bytes| {
        if let Ok(settings) = bare.settings(&[], Some(bytes)) {
            assert!(settings.is_protected(Path::new("hedgerow.toml")));
            assert_eq!(settings.sandbox, Default::default());
        }
        let config = folder.path().join("config.toml");
        std::fs::write(&config, bytes).unwrap();
        let flags = SettingsFlags { config: Some(config), ..SettingsFlags::default() };
        // A file that loads must not fail later for a single repository.
        let loaded = OperatorSettings::load(&environment, flags);
        loaded.map(|operator| operator.settings(&["a/b"], None).unwrap()).is_ok()
    })
}
