//! Real programs through the proxy, to servers on the loopback that speak TLS.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use hedgerow_sandbox::{CommandSpec, Confinement, Runner, Sandbox, SandboxLevel};
use http::{Request, Response};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use tempfile::TempDir;
use tokio::net::TcpListener;

use crate::addresses::AddressClass;
use crate::certificates::CertAuthority;
use crate::{CodeTrust, Egress, EgressPolicy};

struct MockHost {
    url: String,
    /// Each path, with its `Authorization` header.
    requests: Arc<Mutex<Vec<String>>>,
}

/// `/to/URL` redirects, `/r/echo` echoes the credential, and any other path returns `page`.
async fn site(authority: &CertAuthority, page: &str) -> MockHost {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://localhost:{}", listener.local_addr().unwrap().port());
    let (acceptor, requests) =
        (authority.acceptor("localhost").unwrap(), Arc::<Mutex<Vec<_>>>::default());
    let (noted, page) = (requests.clone(), page.to_owned());
    let answer = move |request: Request<_>| {
        let credential =
            request.headers().get("authorization").map_or("", |it| it.to_str().unwrap());
        let path = request.uri().path();
        noted.lock().unwrap().push(format!("{path} {credential}").trim().to_owned());
        let response = match path.strip_prefix("/r/to/") {
            Some(target) => Response::builder().status(302).header("location", target),
            None => Response::builder().header("set-cookie", "session=1"),
        };
        let body = if path == "/r/echo" { credential } else { &page };
        std::future::ready(Ok::<_, Infallible>(response.body(body.to_owned()).unwrap()))
    };
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (accept, service) = (acceptor.accept(stream), service_fn(answer.clone()));
            tokio::spawn(async move {
                let stream = TokioIo::new(accept.await.ok()?);
                Builder::new(TokioExecutor::new()).serve_connection(stream, service).await.ok()
            });
        }
    });
    MockHost { url, requests }
}

struct ProxyFixture {
    egress: Arc<Egress>,
    runner: Runner,
    home: TempDir,
}

impl ProxyFixture {
    /// For an operator who trusts `authority`, and has credentials for `index`.
    fn new(authority: &CertAuthority, index: &MockHost, level: SandboxLevel) -> Self {
        let index = format!("{}/r/", index.url.replace("//", "//me:dummy-secret-1@"));
        let (mut registries, home) =
            super::registries(&[("PIP_INDEX_URL", &index)], &[("ca.pem", &authority.pem())]);
        registries.upstream.tls.root_files.push(home.path().join("ca.pem"));
        // No package manager is asked for its public registry.
        registries.default_disabled.extend(["cargo", "go", "ruby", "npm", "yarn", "mvn"]);
        let (sandbox, folder) =
            (Sandbox::probe().unwrap().at_most(level), home.path().join("settings"));
        std::fs::create_dir(&folder).unwrap();
        let confinement = Confinement { read: vec![folder], ..Confinement::default() };
        let runner = Runner::default().confined(&sandbox, confinement).unwrap();
        Self {
            egress: Egress::new(registries.into(), EgressPolicy::default()).into(),
            runner,
            home,
        }
    }

    /// The command's output, followed by the proxy's problems.
    async fn run(&self, line: String) -> String {
        let folder = self.home.path().join("settings");
        let proxy = self.egress.for_setup(&self.runner, CodeTrust::Change, &folder).await.unwrap();
        let output =
            self.runner.run(proxy.apply(CommandSpec::shell(line), Some(""))).await.unwrap();
        output.text() + &proxy.problems().join("\n")
    }
}

impl MockHost {
    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

const CREDENTIAL: &str = "Basic bWU6ZHVtbXktc2VjcmV0LTE=";

#[tokio::test]
async fn at_every_level_the_credential_is_added_inside_tls_and_other_hosts_are_refused() {
    let authority = CertAuthority::new().unwrap();
    let (index, other) = (site(&authority, "the page").await, site(&authority, "").await);
    for level in [SandboxLevel::Full, SandboxLevel::Namespaces, SandboxLevel::Landlock] {
        let job = ProxyFixture::new(&authority, &index, level);
        for version in ["--http1.1", "--http2"] {
            assert_eq!(
                job.run(format!("curl -sS {version} {}/r/six/", index.url)).await,
                "the page"
            );
            assert_eq!(index.take(), [format!("/r/six/ {CREDENTIAL}")]);
        }
        let output = job.run(format!("curl -sS {0}; curl -ksS --noproxy '*' {0}", other.url)).await;
        let host = other.url.trim_start_matches("https://");
        assert!(
            output.ends_with(&format!("refused {host}, which is not in `sandbox.allow_hosts`")),
            "{output}"
        );
        assert_eq!(other.take(), [""; 0]);
        assert_eq!(Vec::from_iter(job.egress.take_hosts().refused), [host]);
        index.take();
    }
}

#[tokio::test]
async fn python_node_and_java_trust_the_proxy() {
    let authority = CertAuthority::new().unwrap();
    let index = site(&authority, "the page").await;
    let job = ProxyFixture::new(&authority, &index, SandboxLevel::Full);
    let python = "import ssl, sys, urllib.request as r; c = ssl.create_default_context(); \
        c.verify_flags |= ssl.VERIFY_X509_STRICT; print(r.urlopen(sys.argv[1], context=c).read())";
    let java = "class A { public static void main(String[] a) throws Exception { \
        new java.net.URL(a[0]).openStream().transferTo(System.out); } }";
    for line in [
        format!("python3 -c '{python}' URL"),
        "HOME=/tmp npm view --registry URL six".to_owned(),
        format!("echo '{java}' >/tmp/A.java; java /tmp/A.java URL"),
    ] {
        let output = job.run(line.replace(" URL", &format!(" {}/r/", index.url))).await;
        assert!(index.take().iter().any(|it| it.ends_with(CREDENTIAL)), "{line}: {output}");
    }
}

#[tokio::test]
async fn the_download_hosts_of_an_index_are_allowed_and_get_no_credential() {
    let authority = CertAuthority::new().unwrap();
    let [files, store, linked] = [
        site(&authority, "file").await,
        site(&authority, "stored").await,
        site(&authority, "").await,
    ];
    let page = format!(
        "<a href='{}/'>home</a><A HREF={}/six-1.0.tar.gz#sha256=0>six</A>",
        linked.url, files.url
    );
    let index = site(&authority, &page).await;
    let job = ProxyFixture::new(&authority, &index, SandboxLevel::Full);
    assert_eq!(job.run(format!("curl -sS {}/six-1.0.tar.gz", files.url)).await, "file");
    assert_eq!(job.run(format!("curl -sSL {}/r/to/{}/six", index.url, store.url)).await, "stored");
    assert_eq!([files.take(), store.take()], [["/six-1.0.tar.gz"], ["/six"]]);
    for refused in [&linked.url, &format!("{}/other", store.url)] {
        assert!(
            job.run(format!("curl -sS {refused}")).await.contains("proxy refused"),
            "{refused}"
        );
    }
}

#[tokio::test]
async fn a_command_cannot_upload_or_have_the_registry_echo_the_credential() {
    let authority = CertAuthority::new().unwrap();
    let index = site(&authority, "").await;
    let job = ProxyFixture::new(&authority, &index, SandboxLevel::Full);
    let output = job.run(format!("curl -sS --http1.1 -d x {}/r/six", index.url)).await;
    assert!(
        output.contains("refused a non-download request") && index.take().is_empty(),
        "{output}"
    );
    let output = job.run(format!("curl -isS {0}/r/echo {0}/r/six", index.url)).await;
    assert_eq!(index.take()[0], format!("/r/echo {CREDENTIAL}"));
    assert!(
        output.contains("200") && !output.contains(&CREDENTIAL[6..]) && !output.contains("session"),
        "{output}"
    );
}

#[tokio::test]
async fn a_certificate_that_the_operator_does_not_trust_is_not_trusted_for_a_command() {
    let index = site(&CertAuthority::new().unwrap(), "the page").await;
    let job = ProxyFixture::new(&CertAuthority::new().unwrap(), &index, SandboxLevel::Full);
    let output = job.run(format!("curl -sS {}/r/six/", index.url)).await;
    assert!(output.contains("could not reach") && output.contains("certificate"), "{output}");
    assert_eq!(index.take(), [""; 0]);
}

#[tokio::test]
async fn a_port_on_the_machines_loopback_needs_a_password() {
    let authority = CertAuthority::new().unwrap();
    let index = site(&authority, "the page").await;
    let job = ProxyFixture::new(&authority, &index, SandboxLevel::Landlock);
    let output = job.run(format!("curl -sS -x ${{https_proxy#*@}} {}/r/", index.url)).await;
    assert!(output.contains("407") && index.take().is_empty(), "{output}");
}

#[tokio::test]
async fn a_wildcards_name_is_not_connected_to_at_a_private_address() {
    let authority = CertAuthority::new().unwrap();
    let index = site(&authority, "").await;
    let upstream =
        &ProxyFixture::new(&authority, &index, SandboxLevel::Full).egress.registries.upstream;
    for addresses in [AddressClass::Public, AddressClass::Any] {
        let client = upstream.client(&index.url.parse().unwrap(), addresses).await.unwrap();
        let _ = client.get(format!("{}/{addresses:?}", index.url)).send().await;
    }
    assert_eq!(index.take(), ["/Any"]);
}

#[tokio::test]
async fn an_agent_reaches_its_provider_unread_and_no_registry() {
    let authority = CertAuthority::new().unwrap();
    let (index, provider) = (site(&authority, "").await, site(&authority, "a reply").await);
    let job = ProxyFixture::new(&authority, &index, SandboxLevel::Full);
    std::fs::write(job.home.path().join("settings/ca.pem"), authority.pem()).unwrap();
    let (proxy, url) =
        job.egress.for_agent(&job.runner, &provider.url.parse().unwrap()).await.unwrap();
    // The mock replies without reading the body, which curl can take for an error over HTTP/2.
    let line = format!(
        "curl -sS --http1.1 --cacert {}/settings/ca.pem -d x {url} {}/r/",
        job.home.path().display(),
        index.url
    );
    let output = job.runner.run(proxy.apply(CommandSpec::shell(line), None)).await.unwrap().text();
    assert!(output.contains("a reply") && output.contains("403"), "{output}");
    assert_eq!(index.take(), [""; 0]);
}

#[tokio::test]
async fn a_self_signed_registry_works_once_pips_settings_name_its_certificate() {
    let port = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap().port();
    let (folder, url) = (tempfile::tempdir().unwrap(), format!("https://localhost:{port}/"));
    let serve = format!(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=own \
         -addext subjectAltName=DNS:localhost -keyout key.pem -out own.pem && \
         openssl s_server -www -accept 127.0.0.1:{port} -key key.pem -cert own.pem"
    );
    let (sender, mut lines) = tokio::sync::mpsc::channel(64);
    let (runner, own) = (Runner::default(), folder.path().join("own.pem"));
    let clients = async {
        while lines.recv().await.unwrap() != "ACCEPT" {}
        for (certificate, works) in [("", false), (own.to_str().unwrap(), true)] {
            let (registries, _home) = super::registries(&[("PIP_CERT", certificate)], &[]);
            let client = registries.upstream.client(&url.parse().unwrap(), AddressClass::Any).await;
            assert_eq!(client.unwrap().get(&url).send().await.is_ok(), works);
        }
    };
    tokio::select! {
        ended = runner.run(CommandSpec::shell(serve).dir(folder.path()).lines(sender)) => panic!("{}", ended.unwrap().text()),
        () = clients => {}
    }
}
