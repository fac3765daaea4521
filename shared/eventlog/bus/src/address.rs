//! Reads `HEDGEROW_AMQP_URL`.

use lapin::tcp::{RustlsConnector, RustlsConnectorConfig};
use lapin::uri::{AMQPScheme, AMQPUri};
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;

use crate::BusError;
use crate::topology::Topology;

/// Each side closes the connection after twice this many seconds of silence.
const HEARTBEAT_S: u16 = 10;

pub(crate) struct AmqpAddress {
    pub uri: AMQPUri,
    /// Trusts the CA that the URL names, and no other.
    pub own_ca: Option<RustlsConnector>,
    pub topology: Topology,
}

impl AmqpAddress {
    pub(crate) fn parse(url: &str) -> Result<Self, BusError> {
        // The parser's message never quotes the credentials.
        let mut uri = url.parse::<AMQPUri>().map_err(|cause| {
            BusError(format!(
                "HEDGEROW_AMQP_URL is not of the form amqp://USER:PASSWORD@HOST:PORT/VHOST: {cause}"
            ))
        })?;
        // The parser reads a bare trailing slash as a virtual host with no name.
        if uri.vhost.is_empty() {
            uri.vhost = "/".to_owned();
        }
        uri.query.heartbeat.get_or_insert(HEARTBEAT_S);
        let query = url.split_once('?').unwrap_or_default().1;
        let option = |name: &str| {
            let value =
                query.rsplit('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
            value.map(|value| percent_encoding::percent_decode_str(value).decode_utf8_lossy())
        };
        if option("certfile").or(option("keyfile")).is_some() {
            let rule = "client certificates are not supported: take certfile and keyfile out of HEDGEROW_AMQP_URL";
            return Err(BusError(rule.to_owned()));
        }
        let topology = parse_namespace(option("namespace").as_deref().unwrap_or("hedgerow"))?;
        let own_ca = option("cacertfile").map(|file| load_ca(&uri, &file)).transpose()?;
        Ok(Self { uri, own_ca, topology })
    }
}

fn parse_namespace(namespace: &str) -> Result<Topology, BusError> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    if !(1..=100).contains(&namespace.len()) || !namespace.chars().all(is_plain) {
        let rule = "the namespace in HEDGEROW_AMQP_URL must be 1 to 100 letters, digits, - or _";
        return Err(BusError(rule.to_owned()));
    }
    Ok(Topology(namespace.to_owned()))
}

fn load_ca(uri: &AMQPUri, file: &str) -> Result<RustlsConnector, BusError> {
    let refuse = |cause: &str| BusError(format!("cacertfile={file} in HEDGEROW_AMQP_URL: {cause}"));
    if uri.scheme != AMQPScheme::AMQPS {
        return Err(refuse("TLS is used only if the URL begins with amqps://"));
    }
    let text = std::fs::read(file).map_err(|error| refuse(&error.to_string()))?;
    let roots = CertificateDer::pem_slice_iter(&text).collect::<Result<Vec<_>, _>>().ok();
    let roots = roots.filter(|roots| !roots.is_empty());
    let mut config = RustlsConnectorConfig::default();
    config
        .add_root_certificates(
            roots.ok_or_else(|| refuse("it contains no certificate in PEM form"))?,
        )
        .and_then(|()| config.connector_with_no_client_auth())
        .map_err(|error| refuse(&error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::AmqpAddress;

    #[test]
    fn a_client_certificate_is_refused_rather_than_ignored() {
        let refusal = AmqpAddress::parse("amqps://broker.test?certfile=me.pem").err().unwrap();
        assert!(refusal.to_string().contains("client certificates are not supported"));
    }
}
