//! The proxy's upstream connections, which follow the operator's proxy and TLS settings.

use std::collections::HashMap;
use std::error::Error;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use reqwest::dns::{Name, Resolve, Resolving};
use reqwest::{Client, redirect};
use tokio::net::{TcpStream, lookup_host};
use tower_service::Service;
use url::Url;

use crate::ProcessEnv;
use crate::addresses::AddressClass;
use crate::registries::{RegistryIndex, RegistryKind};
use crate::tls::TlsSettings;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Pings detect a dead HTTP/2 connection, on which every later request would otherwise hang.
const PING_INTERVAL: Duration = Duration::from_secs(30);
const ROOT_VARIABLES: &str = "CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO \
    NIX_SSL_CERT_FILE SSL_CERT_FILE";

pub(crate) type UpstreamError = Box<dyn Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
#[error("it has a private address")]
pub(crate) struct PrivateAddress;

#[derive(Default)]
pub(crate) struct Upstream {
    /// The operator's own proxies, for HTTP and HTTPS.
    proxies: [Option<String>; 2],
    pub no_proxy: String,
    /// The ecosystems whose own settings name a proxy, where the variables name none.
    proxied: Vec<RegistryKind>,
    pub tls: TlsSettings,
    /// The hosts whose certificates the operator has told a package manager not to check.
    pub unverified: Vec<String>,
    clients: Mutex<HashMap<Route, Client>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Route {
    proxy: Option<Uri>,
    addresses: AddressClass,
    is_verified: bool,
}

impl Upstream {
    pub(crate) fn new(host_env: &ProcessEnv) -> Self {
        let get = |name: &str| host_env.get(name).or(host_env.get(&name.to_uppercase())).cloned();
        let roots = ROOT_VARIABLES.split_whitespace().filter_map(|name| host_env.get(name));
        Self {
            proxies: ["http_proxy", "https_proxy"].map(|name| get(name).or(get("all_proxy"))),
            no_proxy: get("no_proxy").unwrap_or_default(),
            tls: TlsSettings {
                root_files: roots.map(PathBuf::from).collect(),
                ..Default::default()
            },
            ..Self::default()
        }
    }

    /// Uses one package manager's proxy setting, unless the environment already names a proxy.
    pub(crate) fn use_proxy(&mut self, ecosystem: RegistryKind, address: &str) {
        let is_free = self.proxies == [None, None];
        if !["", "false", "null"].contains(&address) && (is_free || !self.proxied.is_empty()) {
            self.proxies.iter_mut().for_each(|it| _ = it.get_or_insert_with(|| address.to_owned()));
            self.proxied.push(ecosystem);
        }
    }

    /// Keeps other package managers' registries off a proxy that only some are set to use.
    pub(crate) fn bypass_for_others(&mut self, indexes: &[RegistryIndex]) {
        let is_other =
            |it: &&RegistryIndex| !self.proxied.is_empty() && !self.proxied.contains(&it.ecosystem);
        for host in indexes.iter().filter(is_other).filter_map(|index| index.url.host_str()) {
            self.no_proxy += &format!(",{host}");
        }
    }

    pub(crate) fn proxy_urls(&self) -> impl Iterator<Item = Url> {
        self.proxies.iter().flatten().filter_map(|address| {
            let scheme = if address.contains("://") { "" } else { "http://" };
            format!("{scheme}{address}").parse().ok()
        })
    }

    /// A client that follows no redirect, and connects to `url` only at one of these addresses.
    pub(crate) async fn client(
        &self,
        url: &Url,
        addresses: AddressClass,
    ) -> Result<Client, UpstreamError> {
        let (proxy, host) = (self.proxy_for(url), url.host_str().unwrap_or_default());
        // The operator's proxy resolves the name, and may know names that this machine does not.
        if proxy.is_some()
            && addresses != AddressClass::Any
            && resolve(host, addresses).await.is_err_and(|it| it.is::<PrivateAddress>())
        {
            return Err(PrivateAddress.into());
        }
        let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
        let route = Route {
            addresses: if proxy.is_some() { AddressClass::Any } else { addresses },
            proxy: proxy.as_ref().map(|proxy| proxy.uri().clone()),
            is_verified: !self.unverified.iter().any(|entry| {
                let entry = entry.trim_start_matches("https://").trim_end_matches('/');
                entry == host || entry == with_port
            }),
        };
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = clients.get(&route) {
            return Ok(client.clone());
        }
        let client = self.build(&route, proxy)?;
        clients.insert(route, client.clone());
        Ok(client)
    }

    /// A TCP connection to the host and port of `url`.
    pub(crate) async fn connect(&self, url: &Url) -> Result<TcpStream, UpstreamError> {
        let mut connector = HttpConnector::new();
        connector.enforce_http(false);
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
        connector.set_nodelay(true);
        let port = url.port_or_known_default().unwrap_or_default();
        let target = format!("{}://{}:{port}", url.scheme(), url.host_str().unwrap_or_default());
        let Some(proxy) = self.proxy_for(url) else {
            return Ok(connector.call(target.parse()?).await?.into_inner());
        };
        if proxy.uri().scheme_str() != Some("http") {
            return Err("the upstream proxy's URL must start with http://".into());
        }
        let mut tunnel = Tunnel::new(proxy.uri().clone(), connector);
        if let Some(credential) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credential.clone());
        }
        Ok(tunnel.call(target.parse()?).await?.into_inner())
    }

    pub(crate) fn proxy_for(&self, url: &Url) -> Option<Intercept> {
        let [http, https] = self.proxies.clone().map(Option::unwrap_or_default);
        let matcher = Matcher::builder().http(http).https(https).no(self.no_proxy.clone()).build();
        matcher.intercept(&url.origin().ascii_serialization().parse().ok()?)
    }

    fn build(&self, route: &Route, proxy: Option<Intercept>) -> Result<Client, UpstreamError> {
        let mut builder = Client::builder()
            .no_proxy()
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_adaptive_window(true)
            .http2_keep_alive_interval(PING_INTERVAL)
            .dns_resolver(route.addresses)
            .tls_backend_preconfigured(self.tls.config(route.is_verified)?);
        if let Some(proxy) = proxy {
            let through = reqwest::Proxy::all(proxy.uri().to_string())?;
            let credentials = proxy.basic_auth().into_iter().cloned();
            builder = builder.proxy(credentials.fold(through, reqwest::Proxy::custom_http_auth));
        }
        Ok(builder.build()?)
    }
}

/// The client connects to the addresses that were checked, which prevents DNS rebinding.
impl Resolve for AddressClass {
    fn resolve(&self, name: Name) -> Resolving {
        let addresses = *self;
        Box::pin(async move {
            Ok(Box::new(resolve(name.as_str(), addresses).await?.into_iter())
                as reqwest::dns::Addrs)
        })
    }
}

async fn resolve(name: &str, allowed: AddressClass) -> Result<Vec<SocketAddr>, UpstreamError> {
    let name = if name == "localhost." { "localhost" } else { name };
    let found = Vec::from_iter(lookup_host((name, 0)).await?);
    match found.iter().all(|address| allowed.include(address.ip())) {
        true => Ok(found),
        false => Err(PrivateAddress.into()),
    }
}
