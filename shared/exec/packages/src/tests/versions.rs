use crate::PackageEcosystem::{Cargo, Go, Npm, Python};

#[test]
fn versions_are_ordered_by_their_ecosystems_rules() {
    for (ecosystem, ascending) in [
        (Python, "1.0.dev1 1.0rc1 1.0 1.0.post1 1.9 1.10 1!0.1"),
        (Cargo, "0.9.0 1.0.0-rc.2 1.0.0-rc.10 1.0.0 1.2"),
        (Go, "v0.0.0-20240101000000-abcdefabcdef v0.1.0 v2.0.0+incompatible"),
    ] {
        for pair in Vec::from_iter(ascending.split(' ')).windows(2) {
            assert!(ecosystem.compare(pair[0], pair[1]).unwrap().is_lt(), "{pair:?}");
        }
    }
    assert_eq!(Npm.compare("latest", "1.0.0"), None);
}

#[test]
fn a_step_is_compatible_if_the_first_part_that_is_not_zero_stays() {
    let steps = [
        ("1.2.0", "1.9.1"),
        ("0.4.1", "0.4.9"),
        ("0.4.1", "0.5.0"),
        ("0.0.1", "0.0.2"),
        ("1.9", "2.0"),
    ];
    assert_eq!(
        steps.map(|(from, to)| Cargo.is_compatible(from, to)),
        [true, true, false, false, false]
    );
}

#[test]
fn a_requirement_is_widened_in_its_own_style() {
    for (ecosystem, old, version, keep_lower, new) in [
        (Python, ">=1, <2", "1.5", true, Some(">=1, <2")),
        (Python, ">=1, <2", "2.3.1", true, Some(">=1, <3")),
        (Python, ">=0.3,<0.5.0", "1.2", true, Some(">=0.3,<2.0.0")),
        (Python, ">=1.2,<1.5", "1.7.2", true, Some(">=1.2,<1.8")),
        (Python, "== 1.2", "2.0.1", true, Some("== 2.0.1")),
        (Python, "==1.*", "2.0.1", false, Some("==2.*")),
        (Python, "~=1.2", "2.1.3", false, Some("~=2.1")),
        (Python, "~=1.2", "2.1.3", true, Some(">=1.2,<3")),
        (Python, "^1.2", "2.1.3", true, Some(">=1.2,<3")),
        (Python, ">=1,!=2.1", "2.1", true, None),
        (Python, ">=3", "2.1", true, None),
        (Cargo, "1", "2.3.1", true, Some("2")),
        (Cargo, "1.2", "2.0.4", true, Some("2.0")),
        (Cargo, "0.4", "0.5.2", true, Some("0.5")),
        (Cargo, "=1.2.3", "1.2.4", true, Some("=1.2.4")),
        (Npm, "^1.2.0", "2.1.0", false, Some("^2.1.0")),
        (Npm, "^1.2.0", "2.1.0", true, Some("^1.2.0 || ^2.1.0")),
        (Npm, "1.x", "2.1.0", false, Some("2.x")),
        (Go, "v1.2.0", "v1.3.0", true, Some("v1.3.0")),
    ] {
        assert_eq!(ecosystem.requirement_for(old, version, keep_lower).as_deref(), new, "{old}");
    }
}

#[test]
fn bounds_include_those_that_an_operator_implies() {
    for (ecosystem, range, expected) in [
        (Python, ">=3.9,<4", "3.9 4"),
        (Python, ">=2.7, !=3.0.*", "2.7 "),
        (Python, "~=1.4.2", "1.4.2 1.5"),
        (Python, "^3.8", "3.8 4"),
        (Cargo, "0.4.1", "0.4.1 0.5"),
        (Npm, "^18.17.0 || >=20", "18.17.0 "),
        (Npm, "", " "),
    ] {
        let bounds = ecosystem.bounds(range);
        let [lower, upper] = [bounds.lower, bounds.upper].map(Option::unwrap_or_default);
        assert_eq!(format!("{lower} {upper}"), expected, "{range}");
    }
}

#[test]
fn an_option_a_url_or_shell_text_is_no_name_version_or_range() {
    let bad = [
        "-e",
        "--index-url=x",
        "a b",
        "a;b",
        "$(id)",
        "../a",
        "git+https://a.test/b",
        "a.tgz",
        "a\n",
        "a\"",
        "file:a",
        "npm:a@1",
    ];
    for (ecosystem, text) in
        [Python, Cargo, Go, Npm].into_iter().flat_map(|it| bad.map(|text| (it, text)))
    {
        let is_valid =
            ecosystem.is_name(text) || ecosystem.is_version(text) || ecosystem.is_requirement(text);
        assert!(!is_valid, "{ecosystem} {text}");
    }
    assert!(
        Npm.is_name("@a/b.js")
            && Go.is_name("example.test/A/v2")
            && Python.is_requirement(">=1, <2")
    );
}
