//! File tools, Claude Code's tools, and written code.

use std::os::unix::fs::symlink;

use super::*;

fn write(path: &str, content: &str) -> RuleVerdict {
    rules(ROOTS[0]).judge(&action("write_file", json!({"path": path, "content": content})))
}

#[test]
fn claude_codes_tools_are_held_to_the_same_rules() {
    let judge = |tool, arguments| rules(ROOTS[0]).judge(&action(tool, arguments));
    for (tool, arguments) in [
        ("Bash", json!({"command": "git push"})),
        ("Bash", json!({"command": ["ls"]})),
        ("Write", json!({"file_path": "/srv/work/repo/hedgerow.toml", "path": "a"})),
        ("Edit", json!({"file_path": "/srv/work/repo-2/a"})),
        ("MultiEdit", json!({"file_path": "/srv/work/repo/.GIT/config"})),
        ("NotebookEdit", json!({"notebook_path": "~/a.ipynb"})),
        ("Write", json!(null)),
        ("Read", json!({"file_path": "/home/me/.ssh/id_rsa"})),
        ("Read", json!({"file_path": "/srv/work/other/notes"})),
        ("Grep", json!({"pattern": "key", "path": "/home/me"})),
        ("Glob", json!({"pattern": "/root/.aws/*"})),
        ("WebFetch", json!({"url": "file:///etc/shadow"})),
    ] {
        assert!(is_blocked(&judge(tool, arguments.clone())), "{tool} {arguments}");
    }
    for (tool, arguments, verdict) in [
        ("Write", json!({"file_path": "/srv/work/repo/src/a.rs"}), RuleVerdict::Ordinary),
        ("Write", json!({"file_path": "/tmp/try.py"}), RuleVerdict::Ordinary),
        ("Read", json!({"file_path": "/srv/work/repo/hedgerow.toml"}), RuleVerdict::Harmless),
        ("Read", json!({"file_path": "/usr/include/stdio.h"}), RuleVerdict::Harmless),
        ("Grep", json!({"pattern": "/etc/shadow"}), RuleVerdict::Harmless),
        ("Glob", json!({"pattern": "**/*.rs"}), RuleVerdict::Harmless),
        ("TodoWrite", json!({}), RuleVerdict::Harmless),
    ] {
        assert_eq!(judge(tool, arguments.clone()), verdict, "{tool} {arguments}");
    }
    let edits = json!({"file_path": "a.py", "edits": [{"new_string": "eval(text)"}]});
    assert!(matches!(judge("MultiEdit", edits), RuleVerdict::Flagged { .. }));
    assert!(matches!(judge("mcp__db__query", json!({})), RuleVerdict::Flagged { .. }));
}

#[test]
fn a_shell_that_stayed_in_another_folder_is_judged_from_there() {
    let (rules, line) = (rules(ROOTS[0]), command("touch ci.yml"));
    assert!(is_blocked(&rules.judge_in(Path::new("/srv/work/repo/.github/workflows"), &line)));
    assert_eq!(rules.judge_in(Path::new("/srv/work/repo/src"), &line), RuleVerdict::Ordinary);
}

#[test]
fn a_link_is_judged_by_where_it_leads() {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path().join("repo");
    std::fs::create_dir(&root).unwrap();
    symlink(scratch.path(), root.join("out")).unwrap();
    symlink("hedgerow.toml", root.join("settings")).unwrap();
    symlink("loop", root.join("loop")).unwrap();
    let blocks = |line| is_blocked(&rules(&root).judge(&command(line)));
    assert!(blocks("echo > out/x") && blocks("echo > settings") && blocks("rm -r out/"));
    assert!(!blocks("rm out settings") && !blocks("cat loop settings"));
}

#[test]
fn risky_code_is_warned_about_and_no_secret_is_quoted() {
    let token = format!("key = 'ghp_{}'", "k3J9".repeat(9));
    for (code, warning) in [
        ("password = \"k3J9hunter\"", "hard-coded secret"),
        ("const API_KEY: &str = \"k3J9hunter\";", "hard-coded secret"),
        (token.as_str(), "access token"),
        ("url = 'postgres://app:k3J9hunter@db.example.com/x'", "password in a URL"),
        ("run(f\"SELECT * FROM t WHERE id = {id}\")", "SQL"),
        ("run(\"SELECT * FROM t WHERE name = '\" + name + \"'\")", "SQL"),
        ("run('DELETE FROM t WHERE id = %s' % id)", "SQL"),
        ("query(&format!(\"UPDATE t SET a = {a}\"))", "SQL"),
        ("x = eval(text)", "`eval`"),
        ("subprocess.run(line, shell=True)", "through a shell"),
        ("pickle.loads(data)", "can run code"),
        ("get(url, verify=False)", "TLS"),
    ] {
        let RuleVerdict::Flagged { warnings, .. } = write("a.py", code) else { panic!("{code}") };
        assert!(warnings[0].contains(warning) && !warnings[0].contains("k3J9"), "{warnings:?}");
    }
    assert!(matches!(write("clean.sh", "rm -rf ~\n"), RuleVerdict::Flagged { .. }));
}

#[test]
fn sound_code_and_prose_get_no_warning() {
    for code in [
        "password = os.environ['PASSWORD']",
        "token = \"test-token\"",
        "TOKEN = \"GITHUB_TOKEN\"",
        "run('SELECT * FROM t WHERE id = %s', (id,))",
        "model.eval(); ast.literal_eval(text)",
        "# Never call eval(text).",
        "yaml.load(text, Loader=SafeLoader)",
    ] {
        assert_eq!(write("a.py", code), RuleVerdict::Ordinary, "{code}");
    }
    assert_eq!(write("README.md", "Avoid eval(text)."), RuleVerdict::Ordinary);
}
