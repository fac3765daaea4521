//! Asks the installed package managers for their default registries.

use std::time::Duration;

use hedgerow_sandbox::{CommandSpec, Runner};
use tokio::sync::OnceCell;
use url::Url;

use crate::ProcessEnv;
use crate::registries::{RegistryIndex, RegistryKind};

const QUERY_TIMEOUT: Duration = Duration::from_secs(120);

/// Each program, with a shell command that prints its registry URLs offline. The fastest come
/// first, because the search stops at the first answer that names the wanted host.
pub(crate) const QUERIES: [(RegistryKind, &str, &str); 8] = [
    (
        RegistryKind::Cargo,
        "cargo",
        r#"CARGO_HOME=$HOME CARGO_HTTP_PROXY=none://none CARGO_NET_RETRY=0 cargo install x 2>&1 |
            sed -n 's/.*`\(http.*\)config.json`.*/\1/p'"#,
    ),
    (
        RegistryKind::Python,
        "python3",
        // Debian's Python has pip only as the wheel that it puts into virtual environments.
        r#"python3 -c 'import glob, sys, sysconfig
for folder in sysconfig.get_config_var("WHEEL_PKG_DIR"), sysconfig.get_path("stdlib") + "/ensurepip/_bundled":
    sys.path += glob.glob("%s/pip-*.whl" % folder)
from pip._internal.models.index import PyPI
print(PyPI.simple_url, "https://" + PyPI.file_storage_domain)'"#,
    ),
    (
        RegistryKind::Go,
        "go",
        r#"go env GOPROXY; for it in $(go env GOSUMDB); do
            case $it in off) ;; *://*) echo "$it" ;; *) echo "https://${it%%+*}" ;; esac; done"#,
    ),
    (
        RegistryKind::Other,
        "ruby",
        // Bundler reads the default source's index from a subdomain.
        r#"ruby -e 'Gem.default_sources.each { |it| puts it, it.sub("//", "//index.") }'"#,
    ),
    (RegistryKind::Npm, "npm", "NPM_CONFIG_UPDATE_NOTIFIER=false npm config get registry"),
    (RegistryKind::Other, "yarn", ASK_YARN),
    (
        RegistryKind::Other,
        "mvn",
        r#"MAVEN_OPTS="-Duser.home=$HOME" mvn -B -o x:x:1:x |
            sed -n 's/.*Cannot access [^ ]* (\([^)]*\)).*/\1/p'"#,
    ),
    (
        RegistryKind::Other,
        "gradle",
        r#"echo 'repositories { mavenCentral(); gradlePluginPortal(); google() }
            repositories.each { println it.url }; task x' > build.gradle
            gradle -q --offline --no-daemon -g "$HOME" x"#,
    ),
];

/// How many of the first queries take well under a second.
pub(crate) const QUICK_QUERIES: usize = 5;

pub(crate) const ASK_YARN: &str = "export COREPACK_ENABLE_NETWORK=0
    yarn config get registry 2>/dev/null; yarn config get npmRegistryServer 2>/dev/null";

/// Caches the answers. A program is asked only when a command wants a host that no setting names.
#[derive(Default)]
pub(crate) struct DefaultRegistries([OnceCell<Vec<RegistryIndex>>; QUERIES.len()]);

impl DefaultRegistries {
    pub(crate) async fn answer(&self, number: usize, settings: &ProcessEnv) -> &[RegistryIndex] {
        let (ecosystem, program, line) = QUERIES[number];
        let ask = async || {
            // An empty folder and home, so that no repository's settings affect the answer.
            let folder = which::which(program).ok().map(|_| tempfile::tempdir()).transpose();
            let Some(folder) = folder.map_err(drop)? else { return Ok(Vec::new()) };
            let command = CommandSpec::shell(line).dir(folder.path()).timeout(QUERY_TIMEOUT);
            let command = settings.iter().fold(command, |it, (name, value)| it.env(name, value));
            let output = Runner::default().run(command.env("HOME", folder.path())).await;
            let urls = urls_in(&output.map_err(drop)?.text());
            let indexes =
                Vec::from_iter(urls.into_iter().map(|url| RegistryIndex::new(url, ecosystem)));
            Ok::<_, ()>(indexes)
        };
        self.0[number].get_or_try_init(ask).await.map_or(&[], Vec::as_slice)
    }
}

/// The URLs on lines that start with one. Other lines are warnings, which may link anywhere.
pub(crate) fn urls_in(answer: &str) -> Vec<Url> {
    let lines = answer.lines().filter(|line| line.starts_with("http"));
    let words = lines.flat_map(|line| line.split([' ', ',', '|']));
    words.filter_map(|word| Url::parse(word).ok()).filter(Url::has_host).collect()
}
