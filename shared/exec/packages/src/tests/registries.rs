use hedgerow_testkit::listener::Listener;
use hedgerow_testkit::registry::TestRelease;

use super::*;
use crate::release_notes::{in_changelog, in_guide};
use crate::{OsvClient, PackageEcosystem, RegistryClient, ReleaseNotes};

const CHANGELOG: &str =
    "# Changes\n## [1.2.0] - 2026-01-01\nRenamed f.\n## 1.1.0\nFixed g.\n## 1.0.0\nFirst.\n";

#[tokio::test]
async fn each_registry_gives_dates_withdrawals_language_versions_and_notes() {
    type Make = fn(&str, &str) -> TestRelease;
    let cases: [(Make, _, _, _, _); 4] = [
        (
            TestRelease::python,
            "left",
            "",
            ">=3.12",
            ("pyproject.toml", "[project]\nrequires-python = '>=3.9'"),
        ),
        (
            TestRelease::cargo,
            "left",
            "",
            "1.80",
            ("Cargo.toml", "[package]\nrust-version = '1.70'"),
        ),
        (TestRelease::go, "a.test/left", "v", "1.24", ("go.mod", "module s.test\ngo 1.22\n")),
        (
            TestRelease::npm,
            "@a/left",
            "",
            ">=22",
            ("package.json", r#"{"engines": {"node": ">=18"}}"#),
        ),
    ];
    for (release, name, v, language, manifest) in cases {
        let [first, second, third] = ["1.0.0", "1.1.0", "1.2.0"].map(|it| format!("{v}{it}"));
        let newest = release(name, &third).days_old(2).language(language).changelog(CHANGELOG);
        let newest = newest
            .file("docs/upgrading.md", "# To 1.2\nCall h.\n")
            .file("go.mod", "module a.test/left\ngo 1.24\nretract [v1.0.1, v1.1.0] // broken\n");
        let registry =
            TestRegistry::with([release(name, &first), release(name, &second).yanked(), newest]);
        let (client, set) = (RegistryClient::new(egress(&registry, &[])), only_set(&[manifest]));

        let releases = client.releases(&set, name).await.unwrap();
        let facts = releases.iter().map(|it| {
            let days = jiff::Timestamp::now().duration_since(it.published.unwrap()).as_hours() / 24;
            (it.version.clone(), days, it.is_yanked, it.supports(&set))
        });
        let expected = [
            (first.clone(), 30, false, true),
            (second, 30, true, true),
            (third.clone(), 2, false, false),
        ];
        assert_eq!(Vec::from_iter(facts), expected);
        let notes = client.release_notes(&set, name, &first, &third).await.unwrap();
        assert_eq!(
            Vec::from_iter(notes.iter().map(|it| &*it.text)),
            ["# To 1.2\nCall h.", "## 1.1.0\nFixed g.\n\n## [1.2.0] - 2026-01-01\nRenamed f."]
        );
    }
}

#[test]
fn long_notes_keep_the_release_that_broke() {
    let changelog = format!(
        "Version 2.1\n-----------\n{}\nv2.0 (2026-01-01)\n- Needs Python\n3.12\n\n1.0\n===\nOld.",
        "é\n".repeat(9000)
    );
    let published = ["1.0.0", "2.0.0", "2.1.0"].map(str::to_owned);
    let text = in_changelog(PackageEcosystem::Python, &changelog, &published, ("1.0", "2.1"));
    let ReleaseNotes { text, is_cut, .. } = ReleaseNotes::of("a/NEWS", &text, 1000).unwrap();
    assert!(
        is_cut && text.starts_with("v2.0 (2026-01-01)\n- Needs Python\n3.12\n\nVersion 2.1"),
        "{text}"
    );
}

#[test]
fn a_guide_gives_only_the_steps_between_the_two_versions() {
    let steps = |guide| in_guide(PackageEcosystem::Python, guide, ("2.0.5", "3.1.0"));
    let wanted = "Upgrade from v2 to v3\n-----\nLinks\n~~~~~\nSwap them.";
    let guide = format!("Guide\n=====\n{wanted}\n\nUpgrading to 2.0\n-----\nOld.\n");
    assert_eq!(steps(&guide), wanted);
    let wanted = "## 2.x -> 3.x\n```python\n# 2.x\nf()\n```\nSet the size to 1";
    let guide = format!("## Migrating to left 4\nLater.\n{wanted}\n");
    assert_eq!(steps(&guide), wanted);
    assert_eq!(steps("# Migrating from another library\nUse this one.\n"), "");
}

#[tokio::test]
async fn a_repository_cannot_choose_a_host_for_hedgerow_to_call() {
    let (registry, other) = (TestRegistry::start(), Listener::start());
    let set = only_set(&[("requirements.txt", &format!("-i {}/simple\nleft==1.0\n", other.url()))]);
    let error =
        RegistryClient::new(egress(&registry, &[])).releases(&set, "left").await.unwrap_err();
    assert!(error.to_string().contains("sandbox.allow_hosts"), "{error}");
    assert_eq!(other.take(), [""; 0]);
}

#[tokio::test]
async fn the_operators_index_gets_the_operators_credential() {
    let (registry, index) = (TestRegistry::start(), Listener::start());
    let url = format!("http://me:dummy@{}/simple", index.host());
    let client = RegistryClient::new(egress(&registry, &[("PIP_INDEX_URL", &url)]));
    client.releases(&only_set(&[("requirements.txt", "A_b\n")]), "A_b").await.unwrap_err();
    assert_eq!(index.take(), ["GET /simple/a-b/ Basic bWU6ZHVtbXk="]);
}

#[tokio::test]
async fn osv_hears_only_of_public_packages_and_a_public_namesake_is_not_offered() {
    let public = TestRegistry::with([
        TestRelease::python("left", "1.0"),
        TestRelease::python("ours", "99"),
        TestRelease::go("a.test/left", "v1.0.1"),
    ]);
    let private = TestRegistry::with([TestRelease::python("ours", "1.0").language(">=3.9")]);
    private.serve_html_only();
    public.advise("TEST-1", "PyPI", "left", "0", "1.1");
    public.advise("TEST-2", "Go", "a.test/left", "1.0.0", "1.0.2");
    let index = format!("{}/pypi/simple", private.url());
    let settings = [("PIP_EXTRA_INDEX_URL", index.as_str()), ("GOPRIVATE", "*.corp.test")];
    let client = RegistryClient::new(egress(&public, &settings));
    let go = "module s.test\nrequire a.test/left v1.0.1\nrequire git.corp.test/ours/x v1.0.0\n\
              require a.test/unlisted v1.0.0\n";
    let sets = read(&[("requirements.txt", "left==1.0\nours==1.0\n"), ("go.mod", go)]).sets;

    let report = OsvClient::new(public.url().parse().ok()).advisories(&client, &sets).await;
    let found = Vec::from_iter(report.found.iter().map(|it| (&*it.id, it.fixed.as_deref())));
    assert_eq!(found, [("TEST-1", Some("1.1")), ("TEST-2", Some("v1.0.2"))]);
    assert_eq!((report.asked, report.problem), (2, None));
    let ours = client.releases(&sets[0], "ours").await.unwrap();
    assert_eq!(
        (ours.len(), &*ours[0].version, ours[0].language.as_deref()),
        (1, "1.0", Some(">=3.9"))
    );
    assert!(!public.requests().concat().contains("ours"));

    let down = OsvClient::new(hedgerow_testkit::closed_url().parse().ok());
    assert!(
        down.advisories(&client, &sets).await.problem.unwrap().contains("could not be reached")
    );
}
