//! TLS to PostgreSQL that trusts only the CA named in the URL.
//!
//! sqlx always trusts the system's CAs too. So sqlx connects to a private Unix socket, and this
//! module forwards each connection over TLS.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixListener, UnixStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use tokio_rustls::rustls::crypto::{
    WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature,
};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{
    self, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};

use crate::database::DEADLINE;
use crate::postgres_url::OwnCa;

/// The protocol's `SSLRequest`: its length, and its code.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// How long to wait for the TLS shutdown.
const LINGER: Duration = Duration::from_secs(5);

struct TlsServer {
    address: (String, u16),
    name: ServerName<'static>,
    connector: TlsConnector,
}

/// Starts the tunnel, and returns options that connect through it. It stays open as long as the
/// runtime.
pub(crate) fn tunnel(options: PgConnectOptions, ca: &OwnCa) -> Result<PgConnectOptions, String> {
    let host = options.get_host().trim_matches(['[', ']']).to_owned();
    let checks_name = matches!(options.get_ssl_mode(), PgSslMode::VerifyFull);
    let server = Arc::new(TlsServer {
        name: ServerName::try_from(host.clone())
            .map_err(|_| format!("`{host}` is not a valid host name"))?,
        address: (ca.host_address.clone().unwrap_or(host), options.get_port()),
        connector: Arc::new(config(ca, checks_name)?).into(),
    });
    let no_socket = |error| format!("cannot make a socket in the temporary folder: {error}");
    let folder = (tempfile::Builder::new().prefix("hedgerow-db-"))
        .permissions(Permissions::from_mode(0o700))
        .tempdir()
        .map_err(no_socket)?;
    let socket = folder.path().join(format!(".s.PGSQL.{}", options.get_port()));
    let listener = UnixListener::bind(socket).map_err(no_socket)?;
    let options = options.socket(folder.path()).ssl_mode(PgSslMode::Disable);
    tokio::spawn(async move {
        let _folder = folder;
        loop {
            match listener.accept().await {
                Ok((client, _)) if is_this_process(&client) => {
                    tokio::spawn(Arc::clone(&server).forward(client));
                }
                Ok(_) => {}
                Err(_) => sleep(ACCEPT_PAUSE).await,
            }
        }
    });
    Ok(options)
}

/// A repository's commands run as the same user, and must not be able to use the client
/// certificate.
fn is_this_process(client: &UnixStream) -> bool {
    let peer = client.peer_cred().ok().and_then(|peer| peer.pid());
    peer.is_some_and(|pid| u32::try_from(pid) == Ok(std::process::id()))
}

impl TlsServer {
    async fn forward(self: Arc<Self>, mut client: UnixStream) -> io::Result<()> {
        match timeout(DEADLINE, self.connect()).await? {
            Ok(server) => {
                let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
                    (client.split(), tokio::io::split(server));
                // Stop when either side closes, because an unreachable server never closes its
                // side.
                tokio::select! {
                    sent = tokio::io::copy(&mut from_client, &mut to_server) => sent?,
                    received = tokio::io::copy(&mut from_server, &mut to_client) => received?,
                };
                timeout(LINGER, to_server.shutdown()).await?
            }
            Err(error) => {
                client.write_all(&error_response(&error.to_string())).await?;
                // Drain the client first. Otherwise it would see a broken pipe instead of this
                // error.
                tokio::io::copy(&mut client, &mut tokio::io::sink()).await.map(drop)
            }
        }
    }

    async fn connect(&self) -> io::Result<TlsStream<TcpStream>> {
        let mut socket = TcpStream::connect(&self.address).await?;
        socket.set_nodelay(true)?;
        socket.write_all(&SSL_REQUEST).await?;
        if socket.read_u8().await? != b'S' {
            return Err(io::Error::other("the server does not support TLS"));
        }
        self.connector.connect(self.name.clone(), socket).await
    }
}

/// Encodes `cause` as a PostgreSQL `ErrorResponse`, so that sqlx reports it to the caller.
fn error_response(cause: &str) -> Vec<u8> {
    let fields = format!("SFATAL\0VFATAL\0C08001\0M{}\0\0", cause.replace('\0', " "));
    let length = u32::try_from(fields.len() + 4).unwrap_or(u32::MAX);
    [b"E", &length.to_be_bytes()[..], fields.as_bytes()].concat()
}

fn config(ca: &OwnCa, checks_name: bool) -> Result<ClientConfig, String> {
    let mut roots = RootCertStore::empty();
    for root in read_pem("sslrootcert", &ca.root)? {
        roots.add(root).map_err(|error| format!("cannot use its sslrootcert: {error}"))?;
    }
    let provider = Arc::new(aws_lc_rs::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { roots, algorithms, checks_name }));
    match (&ca.client_certificate, &ca.client_key) {
        (None, None) => Ok(config.with_no_client_auth()),
        (Some(chain), Some(key)) => {
            let key = read_pem::<PrivateKeyDer>("sslkey", key)?.swap_remove(0);
            (config.with_client_auth_cert(read_pem("sslcert", chain)?, key))
                .map_err(|error| format!("cannot use its sslcert and sslkey: {error}"))
        }
        _ => Err("its sslcert and sslkey go together: set both, or neither".to_owned()),
    }
}

/// Reads at least one PEM item. `source` is a file name or the PEM text itself.
fn read_pem<T: PemObject>(parameter: &str, source: &str) -> Result<Vec<T>, String> {
    let refuse = |cause: String| format!("cannot read its {parameter}: {cause}");
    let text = match source.trim_start().starts_with("-----BEGIN") {
        true => source.into(),
        false => std::fs::read(source).map_err(|error| refuse(error.to_string()))?,
    };
    match T::pem_slice_iter(&text).collect::<Result<Vec<_>, _>>() {
        Ok(items) if !items.is_empty() => Ok(items),
        Ok(_) => Err(refuse("it contains no PEM item of that kind".to_owned())),
        Err(error) => Err(refuse(error.to_string())),
    }
}

/// rustls's standard checks, with the host name check optional for `verify-ca`.
#[derive(Debug)]
struct Verifier {
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
    checks_name: bool,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let (parsed, all) = (ParsedCertificate::try_from(certificate)?, self.algorithms.all);
        verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, all)?;
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
