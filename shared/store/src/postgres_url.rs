//! Reads a PostgreSQL URL so that nothing that it asks for is silently left undone.

use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

const CA_KEYS: [&str; 3] = ["sslrootcert", "ssl-root-cert", "ssl-ca"];
const OTHER_KEYS: &str = "sslmode ssl-mode sslcert ssl-cert sslkey ssl-key host hostaddr port dbname \
    user password application_name options statement-cache-capacity";
/// Every call has hedgerow's own deadline, which does their work.
const NEEDLESS_KEYS: &str =
    "connect_timeout keepalives keepalives_idle keepalives_interval keepalives_count";

pub(crate) struct Target {
    pub options: PgConnectOptions,
    pub names_a_ca: bool,
}

pub(crate) fn parse(url: &str) -> Result<Target, String> {
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err("it must begin with postgres://".to_owned());
    }
    let mut url = Url::parse(url).map_err(|error| error.to_string())?;
    let mut pairs: Vec<_> = url.query_pairs().into_owned().collect();
    if let Some((key, _)) = pairs.iter().find(|(key, _)| !is_known(key)) {
        return Err(format!("its parameter `{key}` is not supported: correct it, or leave it out"));
    }
    let is_ca = |key: &String| CA_KEYS.contains(&key.as_str());
    let names_a_ca = std::env::var_os("PGSSLROOTCERT").is_some_and(|file| !file.is_empty())
        || pairs.iter().any(|(key, _)| is_ca(key));
    // libpq's word for the system's CAs, which sqlx trusts in any case and would take for a file.
    let names_system = pairs.extract_if(.., |(key, value)| is_ca(key) && value == "system").count();
    url.query_pairs_mut().clear().extend_pairs(pairs);

    let options = PgConnectOptions::from_url(&url).map_err(|error| error.to_string())?;
    // PgBouncer turns away a client that sets `extra_float_digits`.
    let options = options.extra_float_digits(None).disable_statement_logging();
    // In the lower modes sqlx would ignore the CA, and trust any server.
    let mode = match options.get_ssl_mode() {
        _ if names_system > 0 => PgSslMode::VerifyFull,
        PgSslMode::Allow | PgSslMode::Prefer if names_a_ca => PgSslMode::VerifyFull,
        PgSslMode::Require if names_a_ca => PgSslMode::VerifyCa,
        mode => mode,
    };
    Ok(Target { options: options.ssl_mode(mode), names_a_ca })
}

fn is_known(key: &str) -> bool {
    let mut known = [OTHER_KEYS, NEEDLESS_KEYS].into_iter().flat_map(str::split_whitespace);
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
        for key in ["ssl_mode", "channel_binding", "target_session_attrs"] {
            let refusal = options(&format!("{key}=require")).unwrap_err();
            assert!(refusal.contains(key) && !refusal.contains("secret"), "{refusal}");
        }
        let kept = options("connect_timeout=5&options=-c%20search_path%3Da").unwrap();
        assert_eq!(kept.get_options(), Some("-c search_path=a"));
    }

    #[test]
    fn the_systems_authorities_are_no_file_and_vouch_only_for_the_right_host() {
        let options = options("sslrootcert=system&sslmode=require").unwrap();
        assert!(matches!(options.get_ssl_mode(), PgSslMode::VerifyFull));
        assert!(!format!("{options:?}").contains("system"));
    }
}
