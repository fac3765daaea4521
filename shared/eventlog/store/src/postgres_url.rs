//! Parses a PostgreSQL URL, and rejects any parameter that sqlx would silently ignore.

use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

const CA_KEYS: [&str; 3] = ["sslrootcert", "ssl-root-cert", "ssl-ca"];
const OTHER_KEYS: &str = "sslmode ssl-mode sslcert ssl-cert sslkey ssl-key host hostaddr port dbname \
    user password application_name options statement-cache-capacity channel_binding";
/// These are accepted but unused, because every call has its own timeout.
const UNUSED_KEYS: &str =
    "connect_timeout keepalives keepalives_idle keepalives_interval keepalives_count";

pub(crate) struct PostgresTarget {
    pub options: PgConnectOptions,
    /// Set if the server's certificate must be signed by the operator's own CA.
    pub own_ca: Option<OwnCa>,
}

/// The TLS parameters that cannot be read back from sqlx's options.
pub(crate) struct OwnCa {
    pub root: String,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
    pub host_address: Option<String>,
}

pub(crate) fn parse(url: &str) -> Result<PostgresTarget, String> {
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err("it must begin with postgres://".to_owned());
    }
    let mut url = Url::parse(url).map_err(|error| error.to_string())?;
    let mut pairs: Vec<_> = url.query_pairs().into_owned().collect();
    if let Some((key, _)) = pairs.iter().find(|(key, _)| !is_known(key)) {
        return Err(format!("its parameter `{key}` is not supported: correct it, or leave it out"));
    }
    let value = |keys: &[&str], variable: &str| {
        let given = pairs.iter().rfind(|(key, _)| keys.contains(&key.as_str()));
        let inherited = || std::env::var(variable).ok().filter(|value| !value.is_empty());
        given.map(|(_, value)| value.clone()).or_else(inherited)
    };
    let root = value(&CA_KEYS, "PGSSLROOTCERT");
    // libpq's word for the system's CAs, which sqlx would take for a file.
    let names_system = root.as_deref() == Some("system");
    let own_ca = root.filter(|_| !names_system).map(|root| OwnCa {
        root,
        client_certificate: value(&["sslcert", "ssl-cert"], "PGSSLCERT"),
        client_key: value(&["sslkey", "ssl-key"], "PGSSLKEY"),
        host_address: value(&["hostaddr"], "PGHOSTADDR"),
    });
    let wants_binding = match value(&["channel_binding"], "PGCHANNELBINDING").as_deref() {
        Some("require") => true,
        Some("prefer" | "disable") | None => false,
        Some(_) => return Err("its channel_binding must be require, prefer or disable".to_owned()),
    };
    pairs.retain(|(key, _)| !CA_KEYS.contains(&key.as_str()) && key != "channel_binding");
    url.query_pairs_mut().clear().extend_pairs(pairs);

    let options = PgConnectOptions::from_url(&url).map_err(|error| error.to_string())?;
    // PgBouncer rejects a client that sets `extra_float_digits`.
    let options = options.extra_float_digits(None).disable_statement_logging();
    let is_local = options.get_socket().is_some() || options.get_host().starts_with('/');
    if wants_binding && (is_local || matches!(options.get_ssl_mode(), PgSslMode::Disable)) {
        return Err("channel_binding=require needs TLS, which a Unix socket or sslmode=disable \
                    rules out"
            .to_owned());
    }
    let mode = match (options.get_ssl_mode(), &own_ca) {
        // Channel binding shows that nobody is between the client and the server. sqlx cannot bind,
        // so the server's certificate and name have to show that.
        _ if names_system || wants_binding => PgSslMode::VerifyFull,
        // In the lower modes the CA would be ignored, and any server trusted.
        (PgSslMode::Allow | PgSslMode::Prefer, Some(_)) => PgSslMode::VerifyFull,
        (PgSslMode::Require, Some(_)) => PgSslMode::VerifyCa,
        // A public CA signs certificates for anyone, so the host name must be checked too.
        (PgSslMode::VerifyCa, None) => PgSslMode::VerifyFull,
        (mode, _) => mode,
    };
    let own_ca = own_ca.filter(|_| !is_local && !matches!(mode, PgSslMode::Disable));
    // sqlx has read PGSSLROOTCERT for itself, and must not look for a file named `system`.
    Ok(PostgresTarget {
        options: options.ssl_mode(mode).ssl_root_cert_from_pem(Vec::new()),
        own_ca,
    })
}

fn is_known(key: &str) -> bool {
    let mut known = [OTHER_KEYS, UNUSED_KEYS].into_iter().flat_map(str::split_whitespace);
    CA_KEYS.contains(&key) || key.starts_with("options[") || known.any(|known| known == key)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(query: &str) -> Result<PgConnectOptions, String> {
        parse(&format!("postgres://me:secret@db.test/log?{query}")).map(|target| target.options)
    }

    #[test]
    fn a_parameter_that_would_be_ignored_is_refused_by_name() {
        for key in ["ssl_mode", "target_session_attrs"] {
            let refusal = options(&format!("{key}=require")).unwrap_err();
            assert!(refusal.contains(key) && !refusal.contains("secret"), "{refusal}");
        }
        let kept = options("connect_timeout=5&options=-c%20search_path%3Da").unwrap();
        assert_eq!(kept.get_options(), Some("-c search_path=a"));
    }

    #[test]
    fn required_channel_binding_verifies_the_server_in_full_and_needs_tls() {
        for rest in ["", "&sslmode=require", "&sslmode=verify-ca&sslrootcert=ca.pem"] {
            let options = options(&format!("channel_binding=require{rest}")).unwrap();
            assert!(matches!(options.get_ssl_mode(), PgSslMode::VerifyFull), "{rest}");
        }
        let preferred = options("channel_binding=prefer&sslmode=require").unwrap();
        assert!(matches!(preferred.get_ssl_mode(), PgSslMode::Require));
        for wrong in ["require&sslmode=disable", "require&host=/run/postgresql", "yes"] {
            let refusal = options(&format!("channel_binding={wrong}")).unwrap_err();
            assert!(refusal.contains("channel_binding"), "{refusal}");
        }
    }

    #[test]
    fn sslrootcert_system_is_not_a_file_and_verifies_the_host() {
        let options = options("sslrootcert=system&sslmode=require").unwrap();
        assert!(matches!(options.get_ssl_mode(), PgSslMode::VerifyFull));
        assert!(!format!("{options:?}").contains("system"));
    }

    #[test]
    fn verify_ca_skips_the_host_check_only_with_the_operators_ca() {
        let mode = |query| options(query).unwrap().get_ssl_mode();
        assert!(matches!(mode("sslmode=verify-ca"), PgSslMode::VerifyFull));
        assert!(matches!(mode("sslmode=verify-ca&sslrootcert=ca.pem"), PgSslMode::VerifyCa));
    }
}
