//! A package registry for pip, uv, Cargo, Go and npm, with OSV's API beside it.
//!
//! At [`TestRegistry::url`] it is a private registry, with a folder for each ecosystem. With
//! [`TestRegistry::variables`] it also answers for the public ones, as the machine's HTTPS proxy.

mod archives;
mod pages;
mod tunnel;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use jiff::{SignedDuration, Timestamp};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::loopback::{Loopback, lock};
use tunnel::RegistryTunnel;

/// Each ecosystem's folder, and words in the names of its public hosts.
const HOSTS: [(&str, [&str; 2]); 4] = [
    ("pypi", ["pypi", "pythonhosted"]),
    ("cargo", ["crates", "crates"]),
    ("go", ["golang", "golang"]),
    ("npm", ["npmjs", "yarnpkg"]),
];

/// One version of a package. It is 30 days old, and has a module with its `VERSION`.
#[derive(Clone, Debug)]
pub struct TestRelease {
    folder: &'static str,
    name: String,
    version: String,
    files: BTreeMap<String, String>,
    needs: Vec<(String, String)>,
    published: Timestamp,
    language: Option<String>,
    is_yanked: bool,
}

/// Serves until it is dropped.
pub struct TestRegistry {
    server: Loopback,
    tunnel: RegistryTunnel,
    state: Arc<Mutex<RegistryState>>,
}

#[derive(Default)]
struct RegistryState {
    /// Each with its archive.
    releases: Vec<(TestRelease, Vec<u8>)>,
    /// OSV's records.
    advisories: Vec<Value>,
    requests: Vec<String>,
    is_html_only: bool,
}

impl TestRelease {
    pub fn python(name: &str, version: &str) -> Self {
        let module = format!("{}/__init__.py", name.replace('-', "_"));
        Self::new("pypi", name, version).file(&module, &format!("VERSION = \"{version}\"\n"))
    }

    pub fn cargo(name: &str, version: &str) -> Self {
        let code = format!("pub const VERSION: &str = \"{version}\";\n");
        Self::new("cargo", name, version).file("src/lib.rs", &code)
    }

    pub fn go(module: &str, version: &str) -> Self {
        let package = module.rsplit('/').next().unwrap_or(module);
        let code = format!("package {package}\n\nconst VERSION = \"{version}\"\n");
        Self::new("go", module, version).file("lib.go", &code)
    }

    pub fn npm(name: &str, version: &str) -> Self {
        Self::new("npm", name, version)
            .file("index.js", &format!("exports.VERSION = '{version}';\n"))
    }

    fn new(folder: &'static str, name: &str, version: &str) -> Self {
        let release = Self {
            folder,
            name: name.to_owned(),
            version: version.to_owned(),
            files: BTreeMap::new(),
            needs: Vec::new(),
            published: Timestamp::MIN,
            language: None,
            is_yanked: false,
        };
        release.days_old(30)
    }

    /// Adds or replaces a file of the archive.
    pub fn file(mut self, path: &str, text: &str) -> Self {
        self.files.insert(path.to_owned(), text.to_owned());
        self
    }

    pub fn changelog(self, text: &str) -> Self {
        self.file("CHANGELOG.md", text)
    }

    /// The requirement is in the ecosystem's own form.
    pub fn needs(mut self, name: &str, requirement: &str) -> Self {
        self.needs.push((name.to_owned(), requirement.to_owned()));
        self
    }

    pub fn days_old(self, days: i64) -> Self {
        let now = Timestamp::from_second(Timestamp::now().as_second()).expect("the time");
        Self { published: now - SignedDuration::from_hours(24 * days), ..self }
    }

    /// Such as `>=3.9` for Python and Node.js, or `1.70` for Rust and Go.
    pub fn language(self, version: &str) -> Self {
        Self { language: Some(version.to_owned()), ..self }
    }

    /// For npm, deprecated. Go retracts in a later release's `go.mod` instead.
    pub fn yanked(self) -> Self {
        Self { is_yanked: true, ..self }
    }
}

impl TestRegistry {
    pub fn start() -> Self {
        let (server, state) = (Loopback::bind(), Arc::<Mutex<RegistryState>>::default());
        let shared = state.clone();
        server.serve(move |parts, body| lock(&shared).answer(&parts, &body));
        Self { tunnel: RegistryTunnel::start(&server), server, state }
    }

    pub fn with(releases: impl IntoIterator<Item = TestRelease>) -> Self {
        let registry = Self::start();
        releases.into_iter().for_each(|it| registry.publish(it));
        registry
    }

    /// Publish a package's releases oldest first.
    pub fn publish(&self, release: TestRelease) {
        let archive = archives::build(&release);
        lock(&self.state).releases.push((release, archive));
    }

    /// Adds a vulnerability to OSV. It is in each release from `introduced` until `fixed`.
    pub fn advise(&self, id: &str, ecosystem: &str, name: &str, introduced: &str, fixed: &str) {
        let events = [("introduced", introduced), ("fixed", fixed)]
            .map(|(event, version)| json!({event: version.trim_start_matches('v')}));
        let package = json!({"ecosystem": ecosystem, "name": name});
        let affected =
            json!({"package": package, "ranges": [{"type": "ECOSYSTEM", "events": events}]});
        let record =
            json!({"id": id, "summary": format!("A flaw in {name}"), "affected": [affected]});
        lock(&self.state).advisories.push(record);
    }

    /// Serves Python's index as HTML without dates, as many private registries do.
    pub fn serve_html_only(&self) {
        lock(&self.state).is_html_only = true;
    }

    /// OSV's address. The indexes are `/pypi/simple`, `/cargo/`, `/go` and `/npm/` below it.
    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// The variables with which this registry takes the place of every public one, and of OSV.
    /// Any other HTTPS host is refused.
    pub fn variables(&self) -> Vec<(String, String)> {
        let variables = [
            ("HTTPS_PROXY", self.tunnel.url.clone()),
            ("SSL_CERT_FILE", self.tunnel.certificate.path().display().to_string()),
            ("GOSUMDB", "off".to_owned()),
            ("HEDGEROW_OSV_URL", self.url().to_owned()),
        ];
        variables.map(|(name, value)| (name.to_owned(), value)).into()
    }

    /// Each request since the last call, as `GET /pypi/simple/left/`. OSV's are followed by their body.
    pub fn requests(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.state).requests)
    }
}

impl RegistryState {
    fn answer(&mut self, request: &Parts, body: &Bytes) -> Response {
        let header =
            |name| request.headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default();
        let (host, path) =
            (header("host"), percent_decode_str(request.uri.path()).decode_utf8_lossy());
        let (folder, path, base) = match (folder_of(host), path[1..].split_once('/')) {
            (Some(folder), _) => (folder, &path[1..], format!("https://{host}")),
            (None, Some((folder, path))) => (folder, path, format!("http://{host}/{folder}")),
            (None, None) => return StatusCode::NOT_FOUND.into_response(),
        };
        let line = format!("{} /{folder}/{path} {}", request.method, String::from_utf8_lossy(body));
        self.requests.push(line.trim_end().to_owned());
        let releases = Vec::from_iter(self.releases.iter().filter(|it| it.0.folder == folder));
        if let Some((_, archive)) = releases.iter().find(|it| pages::archive_path(it) == path) {
            return archive.clone().into_response();
        }
        let wants_json = header("accept").contains("json") && !self.is_html_only;
        let page = match folder {
            "pypi" => pages::python(&releases, (&base, path), wants_json),
            "cargo" => pages::cargo(&releases, (&base, path)),
            "go" => pages::go(&releases, path),
            "npm" => pages::npm(&releases, (&base, path)),
            _ => pages::osv(&self.advisories, path, body),
        };
        page.map_or(StatusCode::NOT_FOUND.into_response(), |(kind, text)| {
            ([("content-type", kind), ("cache-control", "no-cache")], text).into_response()
        })
    }
}

fn folder_of(public_host: &str) -> Option<&'static str> {
    HOSTS.iter().find(|it| it.1.iter().any(|word| public_host.contains(word))).map(|it| it.0)
}
