use std::time::Duration;

use super::*;

const CLEAN: &str = "checks = [\"make\"]\n[pull_request]\ncleanup = \"in-pr\"\n[limits]\nopen_prs = 2\nwork_timeout = \"90m\"\n";

#[test]
fn a_file_reads_alike_however_it_was_saved_or_spelled() {
    let clean = from_repo(CLEAN).unwrap();
    assert_eq!(clean.checks, Some(vec!["make".to_owned()]));
    assert_eq!(clean.pull_request.cleanup, CleanupMode::InPr);
    assert_eq!(clean.limits.work_timeout, Duration::from_mins(90));

    let windows = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n\r\n"));
    let spelled = "Checks = 'make'\n[PULL-REQUEST]\nCleanup = 'In_PR'\n[Limits]\nopen-prs = '2'\nwork-timeout = '1H 30M'";
    for bytes in [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into_bytes(),
        CLEAN.replace(' ', "\u{a0}").into_bytes(),
        spelled.into(),
        format!("```toml\n{CLEAN}```\n").into(),
    ] {
        assert_eq!(from_repo(bytes).unwrap(), clean);
    }
}

#[test]
fn an_empty_list_is_not_an_absent_one() {
    assert_eq!(from_repo("").unwrap().audit.detectors, None);
    assert_eq!(from_repo("audit.detectors = []").unwrap().audit.detectors, Some(vec![]));
    assert_eq!(
        from_repo("audit.detectors = 'Ruff'").unwrap().audit.detectors,
        Some(vec![DetectorName::Ruff])
    );
}

#[test]
fn a_wrong_value_is_refused_with_its_key_and_the_remedy() {
    for (text, words) in [
        ("limits.turns = 0", "`limits.turns` must be from 1 to 10000"),
        ("limits.retries = 99999999999", "from 0 to 100"),
        ("limits.retries = -1", "whole number"),
        ("limits.retries = 1.5", "whole number"),
        ("limits.changed_lines = 2.000", "no point"),
        ("limits.work_timeout = 60", "with a unit"),
        ("fleet.poll = '0s'", "from 10ms"),
        ("fleet.lease = '100years'", "to 1h"),
        ("limits = 3", "must be a table"),
        ("checks = ['']", "empty text"),
        ("checks = [['cargo', 'test']]", "text in quotes"),
        ("checks = []\nChecks = []", "set twice"),
        ("audit.approval = 'yes'", r#""none" or "pull-request""#),
        ("audit.schedule = '* * * * * *'", "five cron fields"),
        ("audit.schedule = '61 * * * *'", "five cron fields"),
        ("audit.schedule = '0 0 30 2 *'", "never comes"),
        ("pull_request.title = '{titel}'", "unknown placeholder {titel}"),
        ("pull_request.title = '{title'", "never closed"),
        ("protected = ['[a']", "invalid pattern"),
        ("protected = ['!.git']", "only add"),
        ("models.default = 'openai/'", "openai/NAME"),
        ("budget.day_usd = -1", "dollars, such as"),
        ("prices.gpt.input = 1", "openai/NAME"),
        ("sandbox.env = ['A=b']", "without values"),
        ("sandbox.env = ['GITHUB_TOKEN']", "would show the secret"),
    ] {
        assert_refused(operator(text), words);
    }
}

#[test]
fn the_next_slot_is_strictly_later_and_in_utc() {
    let next = |schedule: &str, time: &str| {
        let settings = from_repo(format!("audit.schedule = '{schedule}'")).unwrap();
        settings.audit.schedule.unwrap().next_after(time.parse().unwrap()).unwrap().to_string()
    };
    assert_eq!(next("0 5 * * *", "2030-01-01T04:59:59.9Z"), "2030-01-01T05:00:00Z");
    assert_eq!(next("0 5 * * *", "2030-01-01T07:00:00+02:00"), "2030-01-02T05:00:00Z");
    assert_eq!(next("0 5 * * mon", "2030-01-01T00:00:00Z"), "2030-01-07T05:00:00Z");
    assert_eq!(next("@Daily", "2030-01-01T00:00:00.5Z"), "2030-01-02T00:00:00Z");
}

#[test]
fn a_template_fills_each_placeholder_once() {
    let settings = from_repo("pull_request.title = '{{x}} {Title} ({name})'").unwrap();
    assert_eq!(settings.pull_request.title.render("Use {name}", "a"), "{x} Use {name} (a)");
    assert_eq!(settings.pull_request.commit_message.render("Fix add", "a"), "Fix add");
}
