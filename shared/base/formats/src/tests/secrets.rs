use crate::*;

fn filler(seed: usize, length: usize) -> String {
    format!("Ab3Cd{seed}").repeat(20)[..length].to_owned()
}

fn key() -> String {
    let (first, second, kind) = (filler(1, 64), filler(2, 64), "EC PRIVATE KEY");
    format!("-----BEGIN {kind}-----\n{first}\n+{second}\nAb3Cd9Q=\n-----END {kind}-----")
}

fn texts() -> [String; 5] {
    [
        format!("ghp_{}", filler(4, 36)),
        format!("token=%20npm_{}&a=b", filler(4, 36)),
        format!("https://me@a.io:{}@127.0.0.1:80/simple", filler(4, 6)),
        format!("redis://:p@{}@cache", filler(4, 9)),
        key(),
    ]
}

#[test]
fn a_matching_secret_is_redacted_raw_in_json_and_in_a_diff() {
    let redactor = Redactor::new();
    for secret in texts() {
        let text = format!("first\n{secret}\nlast");
        let json = serde_json::to_string(&text).unwrap();
        let nested = serde_json::to_string(&json).unwrap();
        let diffs = ["\n+", "\n-", "\n12\t"].map(|start| text.replace('\n', start));
        for form in [&text, &json, &nested].into_iter().chain(&diffs) {
            let clean = redactor.redact(form);
            assert!(!clean.contains("Ab3") && clean.contains("last"), "{clean}");
        }
        let read: String = serde_json::from_str(&redactor.mask(&json)).unwrap();
        assert_eq!(read, redactor.mask(&text));
    }
}

#[test]
fn a_placeholder_is_stable_and_restores_its_secret() {
    let redactor = Redactor::new();
    redactor.add("Ab3 the operator's");
    let text = texts().join("\n") + "\nAb3 the operator's";
    let masked = redactor.mask(&text);
    assert!(!masked.contains("Ab3") && masked.lines().count() == text.lines().count(), "{masked}");
    assert_eq!(redactor.mask(&masked), masked);
    assert_eq!(redactor.redact(&masked), redactor.redact(&text));

    let mut secrets = Placeholders::default();
    assert_eq!(secrets.restore(masked.as_bytes()), masked.as_bytes());
    assert!(secrets.add_secrets_from(&redactor, text.as_bytes()));
    assert_eq!(secrets.restore(masked.as_bytes()), text.as_bytes());
}

#[test]
fn a_diff_shows_no_part_of_a_key_or_of_a_token_in_a_hunks_heading() {
    let (redactor, mut secrets) = (Redactor::new(), Placeholders::default());
    let diff = format!("@@ -1,2 +1,3 @@ KEY = ghp_{}\n {}\n+new\n", filler(4, 20), filler(1, 64));
    assert_eq!(redactor.mask(&diff), diff);
    secrets.add_secrets_from(&redactor, key().as_bytes());
    let masked = String::from_utf8(secrets.mask_diff(&redactor, diff.as_bytes())).unwrap();
    assert!(masked.starts_with("@@ -1,2 +1,3 @@\n [redacted:") && !masked.contains("Ab3"));
}

#[test]
fn ordinary_text_has_no_secret() {
    for text in [
        "postgres://user:password@localhost/db https://a:${TOKEN}@b.io https://a:$TOKEN@b.io",
        "http://localhost:8080?to=ann@example.com docker://alpine:3.20.1@sha256:abcdef",
        "ssh://git@example.com:22/a.git git+ssh://git@example.com:a/b@v1",
        &format!("task-{} ghp_{}", filler(4, 48), "x".repeat(36)),
        &format!("{}-sk-{}", filler(4, 60), filler(4, 48)),
        &format!("if line == '-----BEGIN {} KEY-----' {{ read_the_key() }}", "PRIVATE"),
    ] {
        assert_eq!(Redactor::new().redact(text), text);
    }
}

#[test]
fn a_plain_fixture_password_is_redacted_but_not_masked() {
    let (redactor, url) = (Redactor::new(), "postgres://app:devpass@db/app");
    assert_eq!(redactor.mask(url), url);
    assert_eq!(redactor.for_storage(url.as_bytes()), url.as_bytes());
    assert_eq!(redactor.redact(url), "postgres://app:[redacted]@db/app");
    assert!(redactor.mask(&url.replace("devpass", &filler(4, 9))).contains("app:[redacted:"));
}

#[test]
fn an_extended_redactor_learns_later_secrets_and_keeps_its_own_apart() {
    let redactor = Redactor::new();
    let extended = redactor.with(["of-the-repository"]);
    redactor.add("minted-later");
    assert_eq!(extended.redact("of-the-repository minted-later"), "[redacted] [redacted]");
    assert_eq!(redactor.redact("of-the-repository minted-later"), "of-the-repository [redacted]");
}
