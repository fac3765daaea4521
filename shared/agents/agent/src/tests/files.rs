//! The tools, on real files.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::Duration;

use hedgerow_model::ToolCall;
use serde_json::{Value, json};

use super::Scratch;
use crate::Tools;

async fn call(tools: &Tools, name: &str, arguments: Value) -> Result<String, String> {
    let call = ToolCall { id: "1".into(), name: name.into(), arguments: arguments.to_string() };
    tools.perform(tools.parse(&call)?).await
}

impl Scratch {
    async fn call(&self, name: &str, arguments: Value) -> Result<String, String> {
        call(&self.tools(), name, arguments).await
    }

    async fn edit(&self, path: &str, old: &str, new: &str) -> Result<String, String> {
        self.call("edit_file", json!({"path": path, "old": old, "new": new})).await
    }

    async fn write(&self, path: &str, content: &str) -> Result<String, String> {
        self.call("write_file", json!({"path": path, "content": content})).await
    }
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(order).collect()
}

#[tokio::test]
async fn a_secret_is_never_shown_and_survives_edits_moves_and_commands() {
    let token = format!("ghp_{}", "Ab3Cd4".repeat(6));
    let scratch = Scratch::new().with("a.py", format!("KEY = '{token}'\r\nN = 1\r\n"));
    let read = scratch.call("read_file", json!({"path": "a.py"})).await.unwrap();
    let line = read.lines().next().unwrap().trim_start_matches("1\t");
    assert!(line.starts_with("KEY = '[redacted:"), "{read}");
    for (tool, arguments) in [
        ("read_file", json!({"path": "a.py", "column": 12})),
        ("search", json!({"pattern": "ghp_"})),
        ("run_command", json!({"command": "cat a.py"})),
    ] {
        let shown = scratch.call(tool, arguments).await.unwrap();
        assert!(shown.contains("]'") && !shown.contains("Ab3"), "{shown}");
    }

    scratch.edit("a.py", &format!("{line}\nN = 1"), &format!("{line}\nN = 2")).await.unwrap();
    scratch.write("a.py", &format!("N = 3\n{line}\n")).await.unwrap();
    assert_eq!(scratch.read("a.py"), format!("N = 3\r\nKEY = '{token}'\r\n").as_bytes());
    scratch
        .call("run_command", json!({"command": format!("echo \"{line}\" > b.py")}))
        .await
        .unwrap();
    assert_eq!(scratch.read("b.py"), format!("KEY = '{token}'\n").as_bytes());

    let unknown = format!("[redacted:{}]", "0123abcd");
    assert!(scratch.write("c.py", &unknown).await.unwrap_err().contains("stands for a secret"));
    assert!(!scratch.path("c.py").exists());
}

#[tokio::test]
async fn no_tool_shows_a_credential_file() {
    let line = "DB_TOKEN=opensesame";
    let scratch = Scratch::new().with("app/.env", line).with("notes", "DB_TOKEN is the login");
    symlink("app/.env", scratch.path("link")).unwrap();
    for tools in [scratch.tools(), Tools::read_only(scratch.path(""))] {
        for (tool, path) in [("read_file", "app/.env"), ("read_file", "link"), ("search", "link")] {
            let refusal = call(&tools, tool, json!({"path": path, "pattern": "DB"})).await;
            assert!(refusal.unwrap_err().contains("may hold credentials"));
        }
        let found = call(&tools, "search", json!({"pattern": "DB_TOKEN"})).await.unwrap();
        assert!(found.contains("notes:1:DB_TOKEN") && !found.contains("opensesame"), "{found}");
    }
    let found = scratch.call("run_command", json!({"command": "grep -r DB_ ."})).await.unwrap();
    assert!(
        found.contains("app/.env:DB_TOKEN=[redacted:") && found.contains("is the login"),
        "{found}"
    );
}

#[tokio::test]
async fn only_the_secret_values_of_an_env_file_are_masked_and_an_edit_keeps_them() {
    let env = "# Database\nNODE_ENV=development\nDB_PASSWORD=opensesame\nAPI_KEY=only-in-env\n";
    let script = "# Database\nNODE_ENV=development login opensesame";
    let scratch = Scratch::new().with(".env", env).with("run.sh", script);
    let tools = scratch.tools();
    let run = async |line: &str| call(&tools, "run_command", json!({"command": line})).await;
    let hidden = hedgerow_formats::placeholder_for(b"opensesame");
    let masked = script.replace("opensesame", &hidden);
    assert!(run("cat run.sh").await.unwrap().starts_with(&masked));
    assert!(call(&tools, "read_file", json!({"path": "run.sh"})).await.unwrap().contains(&hidden));
    call(&tools, "write_file", json!({"path": "copy.sh", "content": masked})).await.unwrap();
    assert_eq!(scratch.read("copy.sh"), script.as_bytes());

    let hidden = hedgerow_formats::placeholder_for(b"only-in-env");
    assert!(run("grep -rh API_KEY . | cut -d= -f2").await.unwrap().starts_with(&hidden));
    let copy = call(&tools, "write_file", json!({"path": "key", "content": hidden})).await;
    assert!(copy.unwrap_err().contains("no readable file holds"));
}

#[tokio::test]
async fn a_command_shows_no_line_of_a_private_key_even_without_its_header() {
    let pem = |kind: &str, seed: &str| {
        let [first, second] = ["MIIa", "MIIb"].map(|it| it.to_owned() + &seed.repeat(15));
        format!("-----BEGIN {kind}-----\n{first}\n{second}\n-----END {kind}-----\n")
    };
    let scratch = Scratch::new().with("key.pem", pem("PRIVATE KEY", "Ab3C"));
    let scratch = scratch.with("cert.pem", pem("CERTIFICATE", "Pub1"));
    let run = async |line: &str| scratch.call("run_command", json!({"command": line})).await;
    assert!(run("grep -rn MII .").await.unwrap().contains("MIIaPub1"));
    for line in [
        "grep -rn MII .",
        "tail -n 2 key.pem; false",
        "sed 3d key.pem | diff -U0 - key.pem",
        "sed s/Ab3C/Ab3D/g key.pem > new.pem; tail -n 2 new.pem",
        "tail -n 2 key.pem; rm key.pem",
    ] {
        let (Ok(output) | Err(output)) = run(line).await;
        assert!(output.contains("[redacted:") && !output.contains("Ab3"), "{line}: {output}");
    }
}

#[tokio::test]
async fn edits_and_rewrites_keep_line_ends_encodings_and_every_untouched_byte() {
    let (le, be) = (u16::to_le_bytes, u16::to_be_bytes);
    let cases: [(&[u8], &[u8]); 9] = [
        (b"top\r\na\r\nb\r\nend", b"top\r\na\r\n\xc3\xa9\r\nc\r\nend"),
        (b"top\ra\rb\r", b"top\ra\r\xc3\xa9\rc\r"),
        (b"1\n2\n3\na\r\nb\r\n4\n", b"1\n2\n3\na\r\n\xc3\xa9\r\nc\r\n4\n"),
        (b"a\r\nb", b"a\r\n\xc3\xa9\r\nc"),
        (b"# caf\xe9 \x81\na\nb\n", b"# caf\xe9 \x81\na\n\xe9\nc\n"),
        (b"\xe9\n\xc3\xb1\na\nb\n", b"\xe9\n\xc3\xb1\na\n\xc3\xa9\nc\n"),
        (b"\xef\xbb\xbfa\nb\n", b"\xef\xbb\xbfa\n\xc3\xa9\nc\n"),
        (&utf16("🌿\r\na\r\nb\r\n", le), &utf16("🌿\r\na\r\né\r\nc\r\n", le)),
        (&utf16("a\nb\n", be), &utf16("a\né\nc\n", be)),
    ];
    for (before, after) in cases {
        let scratch = Scratch::new().with("edited", before).with("rewritten", before);
        scratch.edit("edited", "a\nb", "a\né\nc").await.unwrap();
        assert_eq!(scratch.read("edited"), after, "{}", before.escape_ascii());

        let shown = scratch.call("read_file", json!({"path": "edited"})).await.unwrap();
        let lines: Vec<_> = shown.lines().map(|line| line.split_once('\t').unwrap().1).collect();
        let end = if before.ends_with(b"end") || before.ends_with(b"b") { "" } else { "\n" };
        scratch.write("rewritten", &(lines.join("\n") + end)).await.unwrap();
        assert_eq!(scratch.read("rewritten"), after, "{}", before.escape_ascii());
    }
}

#[tokio::test]
async fn a_byte_order_mark_is_never_doubled() {
    let forms: [fn(&str) -> Vec<u8>; 2] =
        [|text| format!("\u{feff}{text}").into(), |text| utf16(text, u16::to_le_bytes)];
    for marked in forms {
        let scratch = Scratch::new().with("f", marked("a\n"));
        scratch.write("f", "\u{feff}b\n").await.unwrap();
        assert_eq!(scratch.read("f"), marked("b\n"));
        scratch.edit("f", "b", "\u{feff}c").await.unwrap();
        assert_eq!(scratch.read("f"), marked("c\n"));
        scratch.edit("f", "\u{feff}c", "\u{feff}d").await.unwrap();
        assert_eq!(scratch.read("f"), marked("d\n"));
    }
    let scratch = Scratch::new().with("plain", "a\n");
    for name in ["plain", "new"] {
        scratch.write(name, "\u{feff}b\n").await.unwrap();
        assert_eq!(scratch.read(name), "\u{feff}b\n".as_bytes());
    }
}

#[tokio::test]
async fn lines_between_two_replacements_keep_their_bytes() {
    let scratch = Scratch::new().with("f", b"x\n-\r\n-\n\xe9\nx\n");
    let edit = json!({"path": "f", "old": "x", "new": "y", "replace_all": true});
    let said = scratch.call("edit_file", edit).await.unwrap();
    assert_eq!(said, "Edited f in 2 places. `old` was at lines 1, 5.");
    assert_eq!(scratch.read("f"), b"y\n-\r\n-\n\xe9\ny\n");
}

#[tokio::test]
async fn an_edit_that_cannot_be_made_says_why_and_changes_nothing() {
    let content = b"caf\xe9\n  aaa\n  two\n";
    let scratch = Scratch::new().with("f", content).with("image", b"two\0");
    for (path, old, new, advice) in [
        ("f", "aaa\ntwo", "x", "first line is at line 2"),
        ("f", "aa", "x", "more than once"),
        ("f", "", "x", "write_file"),
        ("f", "two", "two", "the same"),
        ("f", "two", "二", "not UTF-8"),
        ("image", "two", "x", "binary"),
        ("missing", "two", "x", "list_files"),
        (".", "two", "x", "folder"),
    ] {
        let error = scratch.edit(path, old, new).await.unwrap_err();
        assert!(error.contains(advice), "{error}");
    }
    assert_eq!(scratch.read("f"), content);
}

#[tokio::test]
async fn an_edit_through_a_link_keeps_the_link_and_the_mode() {
    let scratch = Scratch::new().with("bin/año uno.sh", "old\n");
    let target = scratch.path("bin/año uno.sh");
    fs::set_permissions(&target, fs::Permissions::from_mode(0o751)).unwrap();
    symlink("bin/año uno.sh", scratch.path("link")).unwrap();
    scratch.edit("link", "old", "newer").await.unwrap();
    scratch.write(scratch.path("link").to_str().unwrap(), "newest\n").await.unwrap();
    assert!(scratch.path("link").is_symlink());
    assert_eq!(scratch.read("bin/año uno.sh"), b"newest\n");
    assert_eq!(fs::metadata(target).unwrap().permissions().mode() & 0o777, 0o751);
    assert_eq!(fs::read_dir(scratch.path("bin")).unwrap().count(), 1);
}

#[tokio::test]
async fn nothing_outside_in_git_or_protected_is_written() {
    let guarded = ["../outside", ".git/config", ".github/ci.yml"];
    let scratch = guarded.iter().fold(Scratch::new(), |scratch, name| scratch.with(name, "kept"));
    let scratch = scratch.with("plain", "kept");
    for (link, target) in [
        ("out", "../outside"),
        ("up", ".."),
        ("dangling", "../created"),
        ("git", ".git"),
        ("ci", ".github/ci.yml"),
        (".github/alias", "../plain"),
        ("loop", "loop"),
    ] {
        symlink(target, scratch.path(link)).unwrap();
    }
    let absolute = scratch.path("../outside");
    let outside = ["../outside", "out", "up/outside", "dangling", "new/../../created", "no/../out"];
    for (paths, cause) in [
        (&outside[..], "outside the repository"),
        (&[absolute.to_str().unwrap()], "outside the repository"),
        (&[".git/config", "git/hooks/new", "sub/.GIT/config", "sub/.git"], ".git"),
        (&[".github/ci.yml", "./x/../.github/new", "ci", ".github/alias"], "protected"),
        (&["loop"], "loop of"),
    ] {
        for path in paths {
            assert!(scratch.write(path, "changed").await.unwrap_err().contains(cause), "{path}");
            assert!(scratch.edit(path, "kept", "x").await.unwrap_err().contains(cause), "{path}");
        }
    }
    fs::hard_link(absolute, scratch.path("hard")).unwrap();
    scratch.write("hard", "changed").await.unwrap();
    assert!(guarded.iter().chain(&["plain"]).all(|name| scratch.read(name) == b"kept"));
    assert!(!scratch.path("../created").exists());
}

#[tokio::test]
async fn nothing_outside_or_in_git_is_read() {
    let scratch = Scratch::new().with("../outside", "secret").with(".git/config", "secret");
    symlink("../outside", scratch.path("out")).unwrap();
    symlink("..", scratch.path("up")).unwrap();
    for path in ["out", "up", "../outside", ".git/config"] {
        for tool in ["read_file", "search", "list_files"] {
            let error =
                scratch.call(tool, json!({"path": path, "pattern": "s"})).await.unwrap_err();
            assert!(error.contains("outside the") || error.contains("in .git"), "{error}");
        }
    }
    assert_eq!(
        scratch.call("search", json!({"pattern": "secret"})).await.unwrap(),
        "No matches.\n"
    );
}

#[tokio::test]
async fn a_rewrite_with_a_placeholder_is_refused_but_a_real_one_is_not() {
    let original: String = (0..300).map(|n| format!("line {n}\n")).collect();
    let scratch = Scratch::new().with("f", &original);
    for placeholder in [
        "// rest unchanged",
        "rest unchanged",
        "# ... existing code ...",
        "/* The rest of the file remains the same */",
        "<!-- … remaining sections -->",
        "    // rest of the code",
        "# other functions as before",
    ] {
        let short = format!("line 0\nchanged\n{placeholder}\n");
        assert!(scratch.write("f", &short).await.unwrap_err().contains("edit_file"));
        assert!(scratch.edit("f", &original, &short).await.is_err(), "{placeholder}");
    }
    assert_eq!(scratch.read("f"), original.as_bytes());
    scratch.write("f", &format!("{original}// Leaves the rest unchanged.\n")).await.unwrap();
    scratch
        .write("f", "// Leaves the rest unchanged.\nlet [a, ...rest] = b;\nf(...rest);\n")
        .await
        .unwrap();
    scratch.write("new/folder/f", "fresh\r\n").await.unwrap();
    assert_eq!(scratch.read("new/folder/f"), b"fresh\r\n");
}

#[tokio::test]
async fn a_huge_line_is_capped_and_can_be_read_on() {
    let line = format!("{}MARK{}", "é".repeat(12 * 1024), "x".repeat(5 << 20));
    let scratch = Scratch::new().with("f", line).with("larger", "x".repeat(11 << 20));
    let first = scratch.call("read_file", json!({"path": "f"})).await.unwrap();
    assert!(first.len() < 25_000 && first.contains("start_line=1, column=12289"));
    let next = scratch.call("read_file", json!({"path": "f", "column": 12289})).await.unwrap();
    assert!(next.starts_with("1\tMARKxx"));
    let found = scratch.call("search", json!({"pattern": "MARK"})).await.unwrap();
    assert!(found.len() < 500 && found.contains("éMARKx") && found.contains("not searched: 1"));
    let error = scratch.call("read_file", json!({"path": "larger"})).await.unwrap_err();
    assert!(error.contains("over 10 MiB"));
}

#[tokio::test]
async fn a_long_file_is_read_in_pages_that_miss_no_line() {
    let scratch = Scratch::new().with("f", "a line of text\n".repeat(5000));
    let page = scratch.call("read_file", json!({"path": "f", "end_line": null})).await.unwrap();
    let next = page.lines().count();
    assert!(page.len() < 25_000 && page.ends_with(&format!("start_line={next}.]")));
    let range = json!({"path": "f", "start_line": next, "end_line": next});
    assert_eq!(
        scratch.call("read_file", range).await.unwrap(),
        format!("{next}\ta line of text\n")
    );
    let past = scratch.call("read_file", json!({"path": "f", "start_line": 5001})).await;
    assert!(past.unwrap_err().contains("1 to 5000"));
}

#[tokio::test]
async fn search_and_listing_follow_paths_globs_and_the_repositorys_ignores() {
    let scratch = Scratch::new()
        .with("../.gitignore", "*.rs\n")
        .with(".gitignore", "target/\n*.log\n")
        .with("a.py", b"# caf\xe9\r\nneedle\r\n")
        .with("src/b.rs", utf16("needle\n", u16::to_le_bytes))
        .with("src/run.log", "needle")
        .with("target/c.rs", "needle");
    for (tool, arguments, expected) in [
        (
            "search",
            json!({"pattern": "needle$", "context": 0}),
            "a.py:2:needle\nsrc/b.rs:1:needle\n",
        ),
        ("search", json!({"pattern": "café", "path": "a.py"}), "a.py:1:# café\n2-needle\n"),
        ("search", json!({"pattern": "needle", "glob": "*.rs"}), "src/b.rs:1:needle\n"),
        ("search", json!({"pattern": "needle", "path": "target"}), "target/c.rs:1:needle\n"),
        ("list_files", json!({}), ".gitignore\na.py\nsrc/b.rs\n"),
        ("list_files", json!({"path": "src/"}), "src/b.rs\n"),
        ("list_files", json!({"glob": "b.rs"}), "src/b.rs\n"),
    ] {
        assert_eq!(scratch.call(tool, arguments).await.unwrap(), expected);
    }
    let error = scratch.call("search", json!({"pattern": "f("})).await.unwrap_err();
    assert!(error.contains("unclosed group"), "{error}");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_name_that_is_not_utf8_or_a_pipe_stops_nothing() {
    use std::os::unix::ffi::OsStrExt;
    let scratch = Scratch::new().with(std::ffi::OsStr::from_bytes(b"a\xff"), "needle");
    scratch.call("run_command", json!({"command": "mkfifo pipe"})).await.unwrap();
    let found = scratch.call("search", json!({"pattern": "needle"})).await.unwrap();
    assert_eq!(found, "a\u{fffd}:1:needle\n");
    assert!(scratch.write("pipe", "x").await.unwrap_err().contains("not an ordinary file"));
}

#[tokio::test]
async fn many_matches_or_files_are_capped_with_advice() {
    let scratch = (0..400).fold(Scratch::new(), |s, n| s.with(format!("many/{n}"), "needle"));
    let found = scratch.call("search", json!({"pattern": "needle"})).await.unwrap();
    assert!(found.lines().count() == 101 && found.contains("Narrow"));
    let listed = scratch.with("top", "").call("list_files", json!({})).await.unwrap();
    assert!(listed.starts_with("many/ (400 files)\ntop\n[401 files in all. Narrow"), "{listed}");
}

#[tokio::test]
async fn a_command_reports_its_output_and_how_it_ended() {
    let scratch = Scratch::new().with("f", "here");
    let run = |command: &str| scratch.call("run_command", json!({"command": command}));
    assert_eq!(run("echo $GREETING; cat f").await.unwrap(), "hello\nhere\n[exit code 0]");
    let long = run("seq 200000; echo broken >&2; exit 3").await.unwrap_err();
    assert!(
        long.len() < 26_000 && long.contains("broken\n") && long.contains("grep, head or tail")
    );
    assert!(long.ends_with("[exit code 3]"));
    assert!(run("echo \0").await.is_err());
    let hasty = scratch.tools_with_timeout(Duration::from_millis(100));
    let late = call(&hasty, "run_command", json!({"command": "sleep 600"})).await;
    assert_eq!(late.unwrap_err(), "[timed out after 100ms]");
}

#[tokio::test]
async fn read_only_tools_cannot_write_run_or_finish() {
    let scratch = Scratch::new();
    let tools = Tools::read_only(scratch.path(""));
    let arguments = json!({"path": "f", "content": "", "command": "touch f", "summary": ""});
    for tool in ["write_file", "edit_file", "run_command", "finish"] {
        let error = call(&tools, tool, arguments.clone()).await.unwrap_err();
        assert!(error.ends_with("The tools are: read_file, search, list_files."), "{error}");
    }
    assert!(!scratch.path("f").exists());
}

#[tokio::test]
async fn a_search_shows_each_line_of_context_once() {
    let scratch = Scratch::new().with("f", "x\na\nx\nb\nc\nd\nx\n").with("g", "e\nx\n");
    let found = scratch.call("search", json!({"pattern": "x", "context": 1})).await.unwrap();
    assert_eq!(found, "f:1:x\n2-a\nf:3:x\n4-b\n--\n6-d\nf:7:x\n--\n1-e\ng:2:x\n");
}

#[tokio::test]
async fn an_edit_shows_the_lines_around_it_unless_the_file_may_not_be_read() {
    let text = "a\nb\nc\nd\n  e\nf\n";
    let scratch = Scratch::new().with("f", text).with(".env", text);
    let missed = scratch.edit("f", "e\n  f", "x").await.unwrap_err();
    assert!(missed.ends_with("4\td\n5\t  e\n6\tf"), "{missed}");
    let edited = scratch.edit("f", "e", "x\ny").await.unwrap();
    assert_eq!(edited, "Edited f at line 5.\n2\tb\n3\tc\n4\td\n5\t  x\n6\ty\n7\tf");
    assert_eq!(scratch.edit(".env", "e", "x").await.unwrap(), "Edited .env at line 5.");
}

#[tokio::test]
async fn a_conversation_with_the_first_tools_keeps_their_definitions_and_results() {
    let scratch = Scratch::new().with("f", "a\nb\n");
    let names = ["read_file", "search", "edit_file"].map(String::from);
    let tools = scratch.tools().limited_to(Some(&names));
    assert_eq!(tools.names(), names);
    assert!(tools.definitions()[1].parameters["properties"].get("context").is_none());
    assert_eq!(call(&tools, "search", json!({"pattern": "b"})).await.unwrap(), "f:2:b\n");
    let edit = json!({"path": "f", "old": "b", "new": "c"});
    assert_eq!(call(&tools, "edit_file", edit).await.unwrap(), "Edited f at line 2.");

    let resumed = scratch.tools().limited_to(Some(&scratch.tools().names()));
    assert_eq!(resumed.definitions(), scratch.tools().definitions());
}
