//! The root certificates and client certificate for the proxy's upstream connections.

use std::path::PathBuf;
use std::sync::Arc;

use rustls_platform_verifier::Verifier;
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::client::verify_server_name;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};

use crate::upstream::UpstreamError;

#[derive(Default)]
pub(crate) struct TlsSettings {
    /// Files of root certificates to trust in addition to the system's.
    pub root_files: Vec<PathBuf>,
    /// More root certificates, as PEM.
    pub roots: String,
    /// A client certificate, with its key.
    pub identity: Option<PathBuf>,
}

impl TlsSettings {
    pub(crate) fn config(&self, is_verified: bool) -> Result<ClientConfig, UpstreamError> {
        let mut files =
            Vec::from_iter(self.root_files.iter().filter_map(|it| it.canonicalize().ok()));
        files.sort();
        files.dedup();
        let texts = files.iter().filter_map(|file| std::fs::read(file).ok());
        let mut roots = Vec::new();
        for pem in texts.chain([self.roots.clone().into_bytes()]) {
            roots.extend(CertificateDer::pem_slice_iter(&pem).flatten());
        }
        let provider = Arc::new(default_provider());
        let platform = Verifier::new_with_extra_roots(roots.clone(), provider.clone())?;
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(RootVerifier {
                platform,
                roots,
                is_verified,
            }));
        let mut config = match &self.identity {
            Some(file) => builder.with_client_auth_cert(
                CertificateDer::pem_file_iter(file)?.collect::<Result<_, _>>()?,
                PrivateKeyDer::from_pem_file(file)?,
            )?,
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(config)
    }
}

/// Like OpenSSL, and unlike rustls, this accepts a server whose own certificate is a trusted root.
#[derive(Debug)]
struct RootVerifier {
    platform: Verifier,
    roots: Vec<CertificateDer<'static>>,
    is_verified: bool,
}

impl ServerCertVerifier for RootVerifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.is_verified && self.roots.contains(leaf) {
            verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
        } else if self.is_verified {
            self.platform.verify_server_cert(leaf, chain, name, ocsp, now)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.platform.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.platform.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.platform.supported_verify_schemes()
    }
}
