use super::registries;
use crate::Registries;
use crate::default_registries::{DefaultRegistries, QUERIES};
use crate::setup_secrets::SetupSecret;

const SECRET: &str = "dummy-secret-1";
/// `me` and the secret.
const BASIC: &str = "Basic bWU6ZHVtbXktc2VjcmV0LTE=";

fn shown_to_setup(registries: &Registries) -> String {
    format!("{:?} {:?} {}", registries.variables, registries.files, registries.cargo_config())
}

fn credential<'a>(registries: &'a Registries, url: &str) -> Option<&'a str> {
    registries.credential_for(&url.parse().unwrap()).map(|credential| credential.header.as_str())
}

#[test]
fn every_kind_of_credential_goes_to_the_proxy_and_not_to_setup() {
    let address = "https://me:dummy-secret-1@own.test/r/";
    let uv = "[[index]]\nname = 'my-own'\nurl = 'https://own.test/r/'\nauthenticate = 'always'";
    let cargo = "registries.own.index = 'sparse+https://own.test/r/'";
    let npm = "@me:registry=https://own.test/r/\n//own.test/r/:";
    let cases: &[(&[_], &[(_, &str)], &str)] = &[
        (
            &[("PIP_EXTRA_INDEX_URL", "https://a.test https://me:dummy%2Dsecret-1@own.test/r")],
            &[],
            BASIC,
        ),
        (&[], &[("etc/pip.conf", &format!("[global]\nindex_url = {address}"))], BASIC),
        (
            &[],
            &[(
                ".pip/pip.conf",
                &format!("\u{feff}[install]\r\nfind-links:\r\n  /wheels\r\n  {address}\r\n"),
            )],
            BASIC,
        ),
        (&[("UV_INDEX", &format!("own={address}"))], &[], BASIC),
        (&[], &[(".config/uv/uv.toml", &format!("pip.extra-index-url = ['{address}']"))], BASIC),
        (
            &[("UV_INDEX_MY_OWN_USERNAME", "me"), ("UV_INDEX_MY_OWN_PASSWORD", SECRET)],
            &[("etc/uv/uv.toml", uv)],
            BASIC,
        ),
        (
            &[("TOKEN", SECRET)],
            &[(".npmrc", &format!("{npm}_authToken=${{TOKEN}}"))],
            "Bearer dummy-secret-1",
        ),
        (&[], &[(".npmrc", &format!("{npm}_auth={}", &BASIC[6..]))], BASIC),
        (
            &[],
            &[(
                ".npmrc",
                &format!("{npm}_password=ZHVtbXktc2VjcmV0LTE=\n//own.test/r/:username=me"),
            )],
            BASIC,
        ),
        (&[("GOPROXY", &format!("{address},direct"))], &[], BASIC),
        (&[("GOPROXY", &format!("https://a.test,{address}"))], &[], BASIC),
        (&[], &[(".config/go/env", &format!("GOPROXY={address}"))], BASIC),
        (&[("CARGO_REGISTRIES_OWN_TOKEN", SECRET)], &[(".cargo/config.toml", cargo)], SECRET),
        (
            &[],
            &[
                (".cargo/config", cargo),
                (".cargo/credentials.toml", "registries.own.token = 'dummy-secret-1'"),
            ],
            SECRET,
        ),
    ];
    for (variables, files, header) in cases {
        let (registries, _home) = registries(variables, files);
        let shown = shown_to_setup(&registries);
        assert_eq!(
            credential(&registries, "https://own.test/r/package"),
            Some(*header),
            "{variables:?} {files:?}"
        );
        assert!(shown.contains("https://own.test/r"), "{shown}");
        assert!(registries.secrets().contains(&SECRET.to_owned()), "{shown}");
        let forms = registries.secrets().into_iter().chain(["secret-1".to_owned()]);
        assert!(forms.into_iter().all(|secret| !shown.contains(&secret)), "{shown}");
    }
}

#[test]
fn a_credential_is_only_for_downloads_from_its_own_registry() {
    let (registries, _home) =
        registries(&[("PIP_INDEX_URL", "https://me:dummy-secret-1@own.test/r/simple")], &[]);
    let cases = [
        ("https://own.test/r/simple/six/", true),
        ("https://own.test/files/six-1.0.tar.gz", true),
        ("https://own.test/api/key", false),
        ("https://own.test/api/npm/r/auth/me.tgz", false),
        ("https://own.test/api/npm/r/auth/-/auth-1.tgz", true),
        ("https://own.test/api/key;.whl", false),
        ("https://own.test/r/simple/..%2f..%2fapi/key", false),
        ("https://own.test/r/simple/-/tokens", false),
        ("http://own.test:443/r/simple/six/", false),
        ("https://other.test/r/simple/six/", false),
    ];
    for (url, has_credential) in cases {
        assert_eq!(credential(&registries, url).is_some(), has_credential, "{url}");
    }
}

#[test]
fn cargo_keeps_its_mirrors_and_folders_and_nothing_else() {
    let user = r#"
        build.rustc-wrapper = "sccache"
        env.KEY = "secret"
        http = { proxy = "me:dummy-secret-1@proxy.test:80", timeout = 5 }
        registries.own = { index = "ssh://git@own.test/index", token = "secret" }
        source.crates-io.replace-with = "mirror"
        source.mirror.registry = "sparse+https://me:secret@mirror.test/a@b/"
        source.vendored.directory = "/crates"
    "#;
    let kept = r#"
        http.timeout = 5
        registries.own.index = "ssh://git@own.test/index"
        registries.more.index = "https://more.test/"
        source.crates-io.replace-with = "mirror"
        source.mirror.registry = "sparse+https://mirror.test/a@b/"
        source.vendored.directory = "/crates"
    "#;
    let variables = [("CARGO_REGISTRIES_MORE_INDEX", "https://more.test/")];
    let (registries, _home) = registries(&variables, &[(".cargo/config.toml", user)]);
    assert_eq!(registries.cargo_config().parse::<toml::Table>().unwrap(), kept.parse().unwrap());
    assert_eq!(registries.cargo_folders(), [std::path::Path::new("/crates")]);
    assert!(
        registries.secrets().contains(&SECRET.to_owned())
            && registries.default_disabled.contains("cargo")
    );
}

#[test]
fn settings_that_do_not_parse_are_named_and_do_not_fall_back_on_the_public_registry() {
    let (registries, _home) = registries(&[], &[(".cargo/config.toml", "token = dummy-secret-1")]);
    assert!(registries.default_disabled.contains("cargo"));
    assert!(registries.problems[0].ends_with("config.toml is not valid for cargo"));
}

/// Gradle and Yarn are not among the programs that the tests install.
#[tokio::test]
async fn each_package_manager_names_its_default_registry() {
    let (defaults, settings) = (DefaultRegistries::default(), Default::default());
    for (number, (_, program, _)) in QUERIES.iter().enumerate() {
        if !["gradle", "yarn"].contains(program) {
            let indexes = defaults.answer(number, &settings).await;
            assert!((1..=2).contains(&indexes.len()), "{program}: {indexes:?}");
            assert!(indexes.iter().all(|index| index.url.scheme() == "https"), "{indexes:?}");
        }
    }
}

#[test]
fn a_setup_secret_keeps_the_addresses_in_it_and_loses_each_password() {
    let value = "https://me:p%40ssword-1@a.test/ https://token-two@b.test/";
    let (secrets, masked) = SetupSecret::all_in("URLS", value);
    let [first, second] = [0, 2].map(|it| format!("held-by-hedgerow-URLS-{it}-"));
    assert_eq!(masked, format!("https://me:{first}@a.test/ https://{second}@b.test/"));
    let sought = Vec::from_iter(secrets.iter().map(|it| it.secret.as_str()));
    assert_eq!(sought[..3], ["p@ssword-1", "p%40ssword-1", "token-two"]);
    assert_eq!(secrets[0].fill_in(&format!("Bearer {first}")), "Bearer p@ssword-1");
}

#[test]
fn one_package_managers_proxy_is_not_used_for_anothers_registry() {
    let npmrc = "proxy=http://proxy.test:3128\nnoproxy=.corp.test\nregistry=https://npm.test/";
    let (registries, _home) =
        registries(&[("PIP_INDEX_URL", "https://pip.test/")], &[(".npmrc", npmrc)]);
    let is_proxied =
        |host| registries.upstream.proxy_for(&format!("https://{host}").parse().unwrap()).is_some();
    assert_eq!(["npm.test", "a.corp.test", "pip.test"].map(is_proxied), [true, false, false]);
}
