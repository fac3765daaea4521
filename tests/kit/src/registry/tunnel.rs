//! An HTTPS proxy that connects to no host: it hands the public registries' requests to the stand-in.

use std::error::Error;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;

use crate::loopback::{Loopback, bind};

type TunnelAuthority = CertifiedIssuer<'static, KeyPair>;

pub(super) struct RegistryTunnel {
    pub url: String,
    /// The authority that signs each host's certificate.
    pub certificate: NamedTempFile,
}

impl RegistryTunnel {
    /// It stops with the server.
    pub fn start(server: &Loopback) -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "test registry");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let key = KeyPair::generate().expect("a key");
        let authority = Arc::new(CertifiedIssuer::self_signed(params, key).expect("a certificate"));
        let certificate = NamedTempFile::new().expect("a temporary file");
        std::fs::write(certificate.path(), authority.pem()).expect("a temporary file");
        let ((listener, port), target) = (bind(), server.url.replace("http://", ""));
        server.client.runtime.spawn(async move {
            let listener = TcpListener::from_std(listener).expect("a listener");
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve(stream, authority.clone(), target.clone()));
            }
        });
        Self { url: format!("http://127.0.0.1:{port}"), certificate }
    }
}

async fn serve(
    stream: TcpStream,
    authority: Arc<TunnelAuthority>,
    target: String,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    stream.set_nodelay(true)?;
    let (mut stream, mut head) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut head).await? > 2 {}
    let host = head.split([' ', ':']).nth(1).unwrap_or_default().to_owned();
    if super::folder_of(&host).is_none() {
        return Ok(stream.write_all(b"HTTP/1.1 403 Forbidden\r\n\r\n").await?);
    }
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    let key = KeyPair::generate()?;
    let chain = vec![CertificateParams::new([host])?.signed_by(&key, &authority)?.der().clone()];
    let config = ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key.into())?;
    let mut client = TlsAcceptor::from(Arc::new(config)).accept(stream).await?;
    copy_bidirectional(&mut client, &mut TcpStream::connect(target).await?).await?;
    Ok(())
}
