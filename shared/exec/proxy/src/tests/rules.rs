//! The rules alone. Nothing here connects.

use url::Url;

use crate::CodeTrust::{self, Change, DefaultBranch};
use crate::addresses::AddressClass;
use crate::egress::forge_urls;
use crate::rules::Denial::{self, NotADownload, NotListed, PrivateAddress};
use crate::rules::{AllowReason, HostRule, decide};

fn url(text: &str) -> Url {
    text.parse().unwrap()
}

fn rule(address: &str, reason: AllowReason) -> HostRule {
    HostRule::new(&url(address), reason, AddressClass::Any).unwrap()
}

fn refusal(rules: &[HostRule], trust: CodeTrust, request: &str) -> Option<Denial> {
    let (method, address) = request.split_once(' ').unwrap();
    decide(rules, trust, &method.parse().unwrap(), &url(address)).err()
}

#[test]
fn only_listed_hosts_are_reached_and_a_change_only_downloads() {
    let rules = [
        rule("https://index.test/", AllowReason::Registry(url("https://index.test/"))),
        HostRule::listed("tools.test".parse().unwrap()),
    ];
    let cases = [
        ("GET https://index.test/a", None, None),
        ("PUT https://index.test/a", Some(NotADownload), Some(NotADownload)),
        ("POST https://tools.test/a", None, Some(NotADownload)),
        ("GET https://index.test:8443/a", Some(NotListed), Some(NotListed)),
        ("GET http://127.0.0.1:8080/api/pause", Some(NotListed), Some(NotListed)),
        ("GET http://169.254.169.254/", Some(NotListed), Some(NotListed)),
    ];
    for (request, by_default_branch, by_change) in cases {
        let refusals = [DefaultBranch, Change].map(|trust| refusal(&rules, trust, request));
        assert_eq!(refusals, [by_default_branch, by_change], "{request}");
    }
}

#[test]
fn a_change_can_only_fetch_from_the_forge_even_if_that_is_listed_and_a_registry() {
    let rules = [
        rule(
            "https://forge.test/api/packages/me/npm/",
            AllowReason::Registry(url("https://forge.test/api/packages/me/npm/")),
        ),
        rule("https://forge.test/", AllowReason::Registry(url("https://forge.test/nexus/npm/"))),
        HostRule::listed("forge.test".parse().unwrap()),
        rule("https://forge.test/", AllowReason::Forge),
    ];
    let allowed = [
        "GET /me/lib.git/info/refs?service=git-upload-pack",
        "POST /me/api/git-upload-pack",
        "GET /nexus/npm/lib",
        "GET /me/lib/archive/v1.tar.gz",
        "GET /group/lib/-/releases/v1/downloads/tool",
        "GET /api/packages/me/npm/@me%2flib",
        "GET /api/v4/projects/me%2flib/packages/npm/lib",
    ];
    let refused = [
        "GET /me/lib.git/info/refs?service=git-receive-pack",
        "POST /me/lib.git/git-receive-pack",
        "PUT /api/packages/me/npm/lib",
        "GET /api/v1/user",
        "GET /gitlab/%61pi/v4/projects/1/variables?go-get=1",
        "GET /api/v1/repos/me/private/raw/secret",
        "GET /api/packages/..%2fv1/user",
        "POST /api/v1/repos/me/lib/contents/a.git/git-upload-pack",
        "GET /me/lib/issues",
    ];
    let is_allowed = |request: &&str| {
        refusal(&rules, Change, &request.replace(" /", " https://forge.test/")).is_none()
    };
    assert_eq!(Vec::from_iter(allowed.into_iter().chain(refused).filter(is_allowed)), allowed);
}

#[test]
fn a_listed_name_may_be_private_and_a_wildcard_may_not() {
    let [name, wildcard] =
        ["a.corp.test", "*.corp.test"].map(|it| HostRule::listed(it.parse().unwrap()));
    let (private, public) = ("10.0.0.1".parse().unwrap(), "203.0.113.7".parse().unwrap());
    assert!(name.addresses.include(private) && wildcard.addresses.include(public));
    assert!(!wildcard.addresses.include(private));
}

#[test]
fn a_redirect_opens_one_address_and_never_this_machine() {
    let [registry, forge] = [AllowReason::Registry(url("https://a.test/")), AllowReason::Forge]
        .map(|it| rule("https://a.test/", it));
    let after = |rule: &HostRule, target: &str, wanted: &str| {
        let next = rule.for_target(
            &url("https://a.test/x"),
            &url(target),
            AllowReason::Redirect(url(target)),
        );
        refusal(&[next.unwrap()], Change, &format!("GET {wanted}"))
    };
    let signed = "https://store.test/x?sig=a%2Bb";
    assert_eq!(after(&forge, signed, "https://store.test/x?sig=a+b"), None);
    assert_eq!(after(&forge, signed, "https://store.test/x?leak"), Some(NotListed));
    for (rule, target, refusal) in [
        (&registry, "http://10.0.0.1/x", None),
        (&forge, "http://10.0.0.1/x", Some(PrivateAddress)),
        (&registry, "http://127.0.0.1:8080/x", Some(PrivateAddress)),
        (&registry, "http://169.254.169.254/x", Some(PrivateAddress)),
    ] {
        assert_eq!(after(rule, target, target), refusal, "{target}");
    }
}

#[test]
fn the_forge_follows_from_any_kind_of_remote() {
    let first = |remote| forge_urls(remote).first().map(|it| it.origin().ascii_serialization());
    for remote in [
        "https://forge.test/a/b.git",
        "ssh://git@forge.test:2222/a/b",
        "git@forge.test:a/b",
        "forge.test:a/b",
    ] {
        assert_eq!(first(remote).unwrap(), "https://forge.test", "{remote}");
    }
    assert_eq!(["/srv/a:b", "/srv/a", "file:///srv/a"].map(first), [None, None, None]);
}
