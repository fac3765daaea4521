//! The certificate authority with which the proxy intercepts TLS. Its key never leaves this
//! process's memory, and only sandboxed commands trust it.

use std::io;
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;

pub(crate) struct CertAuthority(CertifiedIssuer<'static, KeyPair>);

impl CertAuthority {
    pub(crate) fn new() -> io::Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "hedgerow proxy");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let issuer = KeyPair::generate().and_then(|key| CertifiedIssuer::self_signed(params, key));
        issuer.map(Self).map_err(io::Error::other)
    }

    pub(crate) fn pem(&self) -> String {
        self.0.pem()
    }

    /// The certificate as a JKS key store, since Java reads no PEM. Java checks the final digest
    /// only when it is given a password, so that is left blank.
    pub(crate) fn java_store(&self) -> Vec<u8> {
        let der: &[u8] = self.0.der();
        let (magic, version, entries, trusted_certificate) = (0xfeed_feed_u32, 2, 1, 2);
        let header = [magic, version, entries, trusted_certificate].map(u32::to_be_bytes).concat();
        let (alias, date, format) = (b"\0\x08hedgerow", [0; 8], b"\0\x05X.509");
        let length = (der.len() as u32).to_be_bytes();
        [&header[..], alias, &date, format, &length, der, &[0; 20]].concat()
    }

    /// A TLS acceptor with a certificate for `host`.
    pub(crate) fn acceptor(&self, host: &str) -> io::Result<TlsAcceptor> {
        let configure = || -> Result<_, Box<dyn std::error::Error + Send + Sync>> {
            let mut params = CertificateParams::new([host.trim_matches(['[', ']']).to_owned()])?;
            params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
            // Python 3.13 refuses a certificate without it.
            params.use_authority_key_identifier_extension = true;
            let key = KeyPair::generate()?;
            let chain = vec![params.signed_by(&key, &self.0)?.der().clone()];
            let mut config = ServerConfig::builder_with_provider(default_provider().into())
                .with_safe_default_protocol_versions()?
                .with_no_client_auth()
                .with_single_cert(chain, key.into())?;
            config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
            Ok(Arc::new(config).into())
        };
        configure().map_err(io::Error::other)
    }
}
