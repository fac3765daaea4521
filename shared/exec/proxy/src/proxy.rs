//! Starts a proxy for one command, and sets the variables and files that point its programs at it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hedgerow_formats::HostPattern;
use hedgerow_sandbox::{CommandSpec, Runner};
use tokio_util::sync::DropGuard;
use url::Url;

use crate::certificates::CertAuthority;
use crate::server::{EgressServer, ProxyClient, TaskSpawner};
use crate::{CodeTrust, Egress, ProcessEnv, Registries};

const PROXY_VARIABLES: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY http_proxy https_proxy all_proxy";
/// These win over a proxy in the system's or the repository's settings files.
const TOOLS_PROXY_VARIABLES: &str = "PIP_PROXY CARGO_HTTP_PROXY NPM_CONFIG_PROXY \
    NPM_CONFIG_HTTPS_PROXY YARN_HTTP_PROXY YARN_HTTPS_PROXY";
const CERTIFICATE_VARIABLES: &str = "SSL_CERT_FILE NIX_SSL_CERT_FILE CURL_CA_BUNDLE \
    REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO PIP_CERT CARGO_HTTP_CAINFO \
    NPM_CONFIG_CAFILE DENO_CERT";
/// What an external agent needs to trust a company's certificate authority.
const AGENTS_VARIABLES: [&str; 3] = ["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"];
const USER: &str = "hedgerow";

/// A running proxy for one command. Dropping it closes its port and its connections.
pub struct EgressProxy {
    server: Arc<EgressServer>,
    port: u16,
    password: Option<String>,
    variables: ProcessEnv,
    /// Java takes its proxy and its certificates only as options.
    java_options: String,
    readable: Vec<PathBuf>,
    _stop: DropGuard,
}

impl Registries {
    pub(crate) fn authority(&self) -> io::Result<&CertAuthority> {
        if let Some(authority) = self.authority.get() {
            return Ok(authority);
        }
        CertAuthority::new().map(|new| self.authority.get_or_init(|| new))
    }
}

impl Egress {
    /// Gives a setup command the registry settings, and the setup secrets or their placeholders.
    /// `folder` is one that commands can read and cannot write.
    pub fn configure(
        &self,
        command: CommandSpec,
        trust: CodeTrust,
        folder: &Path,
    ) -> io::Result<CommandSpec> {
        let mut variables = self.registries.variables.clone();
        for (name, masked) in &self.masked {
            let real =
                self.registries.host_env.get(name).filter(|_| trust == CodeTrust::DefaultBranch);
            variables.insert(name.clone(), real.unwrap_or(masked).clone());
        }
        for (variable, text) in &self.registries.files {
            let file = write(folder, &variable.to_lowercase(), text.as_bytes())?;
            variables.insert((*variable).to_owned(), file);
        }
        // The global npmrc may be hidden, and its settings are merged into the user's copy.
        variables.insert("NPM_CONFIG_GLOBALCONFIG".to_owned(), "/dev/null".to_owned());
        let command = self.registries.folders.iter().fold(command, CommandSpec::may_read);
        Ok(variables.into_iter().fold(command, |command, (name, value)| command.env(name, value)))
    }

    /// Starts a proxy for a setup command. `folder` is as for [`Self::configure`].
    pub async fn for_setup(
        self: &Arc<Self>,
        runner: &Runner,
        trust: CodeTrust,
        folder: &Path,
    ) -> io::Result<EgressProxy> {
        let mut proxy = self.listen(runner, ProxyClient::Setup(trust)).await?;
        let authority = self.registries.authority()?;
        let pem = write(folder, "proxy.pem", authority.pem().as_bytes())?;
        let store = write(folder, "proxy.jks", &authority.java_store())?;
        proxy.set(TOOLS_PROXY_VARIABLES, &proxy.url());
        proxy.set(CERTIFICATE_VARIABLES, &pem);
        // Loopback requests also go through the proxy, where they mean the machine's loopback.
        proxy.set("NO_PROXY no_proxy", "");
        proxy.set("NODE_USE_ENV_PROXY", "1");

        let mut options = vec![
            format!("javax.net.ssl.trustStore={store}"),
            "http.nonProxyHosts=".to_owned(),
            "aether.connector.http.useSystemProperties=true".to_owned(),
            "jdk.http.auth.tunneling.disabledSchemes=".to_owned(),
        ];
        for scheme in ["http", "https"] {
            options.push(format!("{scheme}.proxyHost=127.0.0.1"));
            options.push(format!("{scheme}.proxyPort={}", proxy.port));
            if let Some(password) = &proxy.password {
                options.push(format!("{scheme}.proxyUser={USER}"));
                options.push(format!("{scheme}.proxyPassword={password}"));
            }
        }
        proxy.java_options = options.iter().map(|option| format!(" \"-D{option}\"")).collect();
        Ok(proxy)
    }

    /// Starts a proxy that lets an external agent reach only `provider`. Also returns the
    /// provider's URL as the agent must write it.
    pub async fn for_agent(
        self: &Arc<Self>,
        runner: &Runner,
        provider: &Url,
    ) -> io::Result<(EgressProxy, Url)> {
        let mut proxy =
            self.listen(runner, ProxyClient::Agent { provider: provider.clone() }).await?;
        for name in AGENTS_VARIABLES {
            if let Some(path) = self.registries.host_env.get(name) {
                proxy.set(name, path);
                proxy.readable.push(path.into());
            }
        }
        // 127.0.0.1 is the job's loopback, so a provider on the machine's is named `localhost`.
        let (mut provider, mut direct) = (provider.clone(), "127.0.0.1,localhost");
        if HostPattern::of(&provider).is_some_and(|host| host.is_loopback()) {
            provider.set_host(Some("localhost")).map_err(io::Error::other)?;
            direct = "127.0.0.1";
        }
        proxy.set("NO_PROXY no_proxy", direct);
        Ok((proxy, provider))
    }

    async fn listen(
        self: &Arc<Self>,
        runner: &Runner,
        client: ProxyClient,
    ) -> io::Result<EgressProxy> {
        let listener = runner.listen().await.map_err(io::Error::other)?;
        let password =
            (!runner.has_own_loopback()).then(|| uuid::Uuid::new_v4().simple().to_string());
        let header =
            |password| format!("Basic {}", BASE64_STANDARD.encode(format!("{USER}:{password}")));
        let server = Arc::new(EgressServer {
            egress: self.clone(),
            client,
            password: password.as_ref().map(header),
            problems: Default::default(),
            outage: Default::default(),
            tasks: TaskSpawner::default(),
        });
        let mut proxy = EgressProxy {
            port: listener.local_addr()?.port(),
            password,
            variables: ProcessEnv::new(),
            java_options: String::new(),
            readable: Vec::new(),
            _stop: server.tasks.0.clone().drop_guard(),
            server: server.clone(),
        };
        proxy.set(PROXY_VARIABLES, &proxy.url());
        server.tasks.spawn(server.clone().accept(listener));
        Ok(proxy)
    }
}

impl EgressProxy {
    /// Routes the command through this proxy. `java_options` is the command's `JAVA_TOOL_OPTIONS`.
    pub fn apply(&self, command: CommandSpec, java_options: Option<&str>) -> CommandSpec {
        let command = self.readable.iter().fold(self.connect(command), CommandSpec::may_read);
        let java = java_options.map(|own| format!("{own}{}", self.java_options));
        let java = java.iter().map(|options| ("JAVA_TOOL_OPTIONS", options));
        let variables = self.variables.iter().map(|(name, value)| (name.as_str(), value));
        variables.chain(java).fold(command, |command, (name, value)| command.env(name, value))
    }

    /// A message for each host that was refused or unreachable, which may explain a failed command.
    pub fn problems(&self) -> Vec<String> {
        let problems = self.server.problems.lock().unwrap_or_else(PoisonError::into_inner);
        let of_settings = self.server.egress.registries.problems.iter();
        problems.iter().chain(of_settings.filter(|_| !problems.is_empty())).cloned().collect()
    }

    /// A host that responded during the default branch's setup, but not to this command.
    pub fn outage(&self) -> Option<&str> {
        self.server.outage.get().map(String::as_str)
    }

    /// Removes the proxy's port and password from a command's output, as they differ on each run.
    pub fn normalize_output(&self, output: &str) -> String {
        let output = output.replace(&self.java_options, "").replace(&self.url(), "[proxy]");
        output.replace(&format!("port={}", self.port), "port=[proxy]")
    }

    /// An agent's package managers stay offline, as its proxy would refuse them.
    fn connect(&self, command: CommandSpec) -> CommandSpec {
        match self.server.client {
            ProxyClient::Setup(_) => command.through_proxy(self.port),
            ProxyClient::Agent { .. } => command.may_connect(self.port),
        }
    }

    pub(crate) fn url(&self) -> String {
        let credential =
            self.password.as_ref().map(|it| format!("{USER}:{it}@")).unwrap_or_default();
        format!("http://{credential}127.0.0.1:{}", self.port)
    }

    fn set(&mut self, names: &str, value: &str) {
        let names = names.split_whitespace();
        self.variables.extend(names.map(|name| (name.to_owned(), value.to_owned())));
    }
}

fn write(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<String> {
    std::fs::create_dir_all(folder)?;
    std::fs::write(folder.join(name), bytes)?;
    Ok(folder.join(name).to_string_lossy().into_owned())
}
