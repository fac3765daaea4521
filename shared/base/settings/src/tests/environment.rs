use secrecy::ExposeSecret;

use super::*;

#[test]
fn empty_variables_and_a_bare_database_url_are_not_read() {
    let variables = [
        ("GITHUB_TOKEN", " "),
        ("GH_TOKEN", "b"),
        ("HEDGEROW_MODEL", ""),
        ("DATABASE_URL", "postgres://a/b"),
    ];
    let environment = environment(&variables).unwrap();
    assert!(environment.database_url.is_none() && environment.model.is_none());
    assert!(
        matches!(environment.github.auth, Some(GitHubAuth::Token(token)) if token.expose_secret() == "b")
    );
}

#[test]
fn a_secret_file_is_read_and_trimmed() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\u{feff}the-key\r\n").unwrap();
    let variables = [
        ("GITHUB_APP_ID", "7"),
        ("GITHUB_APP_KEY_FILE", file.path().to_str().unwrap()),
        ("GH_TOKEN", "b"),
    ];
    let auth = environment(&variables).unwrap().github.auth;
    assert!(
        matches!(auth, Some(GitHubAuth::App { id: 7, key }) if key.expose_secret() == "the-key")
    );
}

#[test]
fn the_redactor_knows_every_secret() {
    let environment = environment(&[
        ("GITHUB_TOKEN", "secret-1"),
        ("GH_TOKEN", "secret-2"),
        ("GITEA_TOKEN", "secret-3"),
        ("ANTHROPIC_API_KEY", "secret-4"),
        ("OPENAI_API_KEY", "secret-5"),
        ("HEDGEROW_WEBHOOK_SECRET", "secret-6"),
        ("HEDGEROW_DASHBOARD_TOKEN", "secret-7"),
        ("HEDGEROW_AMQP_URL", "amqp://a:secret%2D8@localhost"),
        ("HEDGEROW_DATABASE_URL", "postgres://localhost/a?password=secret-9"),
        ("OPENAI_BASE_URL", "http://a:secret-A@localhost/v1"),
        ("REGISTRY_TOKEN", "secret-B"),
        ("GITLAB_TOKEN", "secret-C"),
    ])
    .unwrap();
    let redactor = environment.redactor();
    load("[repos.'a/b'.sandbox]\nsetup_secrets = 'REGISTRY_TOKEN'", &environment, None).unwrap();
    for index in 1..=12 {
        assert_eq!(redactor.redact(&format!("secret-{index:X}")), "[redacted]");
    }
    assert!(!format!("{environment:?}").contains("secret"));
}

#[test]
fn gitlab_com_is_the_default_unless_another_tool_names_a_different_server() {
    let url =
        |variables: &[(&str, &str)]| environment(variables).unwrap().gitlab.url.map(String::from);
    assert_eq!(url(&[]).unwrap(), "https://gitlab.com/");
    assert_eq!(url(&[("GITLAB_HOST", "https://gitlab.com/")]), url(&[]));
    assert_eq!(url(&[("GITLAB_HOST", "my-gitlab.com")]), None);
    assert_eq!(url(&[("GITLAB_URL", "git.example.org")]), None);
    let both = [("CI_SERVER_HOST", "localhost"), ("GITLAB_URL", "http://localhost")];
    assert_eq!(url(&both).unwrap(), "http://localhost/");
}

#[test]
fn the_whole_address_for_notices_is_a_secret() {
    let url = "http://localhost/services/T1/token";
    let variables = [("HEDGEROW_NOTIFY_URL", url), ("HEDGEROW_NOTIFY_FORMAT", "Slack")];
    let environment = environment(&variables).unwrap();
    assert_eq!(environment.redactor().redact(url), "[redacted]");
    assert_eq!(environment.notify.unwrap().format, crate::NotifyFormat::Slack);
}

#[test]
fn a_stock_password_is_redacted_only_within_its_url() {
    let url = "postgres://app:hedgerow@localhost/app";
    let redactor = environment(&[("HEDGEROW_DATABASE_URL", url)]).unwrap().redactor();
    assert_eq!(redactor.redact(url), "postgres://[redacted]localhost/app");
    assert_eq!(redactor.redact("hedgerow.toml"), "hedgerow.toml");
}

#[test]
fn a_wrong_variable_is_named_and_its_value_is_not() {
    for (variables, words) in [
        (&[("HEDGEROW_DATABASE_URL", "mysql://a:hidden@b")][..], "starts with postgres://"),
        (&[("GITEA_URL", "localhost:3000")], "GITEA_URL must be a URL"),
        (&[("GITHUB_APP_ID", "7")], "go together"),
        (&[("GITHUB_APP_ID", "app"), ("GITHUB_APP_KEY", "hidden")], "a number"),
        (&[("GITEA_TOKEN", "hidden"), ("GITEA_TOKEN_FILE", "a")], "both set"),
        (&[("GITEA_TOKEN_FILE", "no-such-file")], "GITEA_TOKEN_FILE at no-such-file"),
        (&[("HEDGEROW_NOTIFY_URL", "localhost/hidden")], "HEDGEROW_NOTIFY_URL must be a URL"),
        (&[("HEDGEROW_NOTIFY_FORMAT", "xml")], "must be json or slack"),
        (&[("HEDGEROW_MODEL", "gpt")], "HEDGEROW_MODEL must be"),
    ] {
        let message = environment(variables).expect_err(words).to_string();
        assert!(message.contains(words) && !message.contains("hidden"), "{message}");
    }
}
