//! The variables that a command sees. Nothing is inherited unless a list here names it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::TrustLevel;

pub(crate) type OsEnv = BTreeMap<OsString, OsString>;

/// The names of extra environment variables that the operator passes to untrusted commands.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EnvPolicy {
    pub env: Vec<String>,
}

// Each list contains space-separated names. A `*` matches any text.
const BASICS: &str = "PATH LANG LANGUAGE LC_* TZ USER LOGNAME TMPDIR DEVELOPER_DIR SDKROOT";
const TOOLCHAINS: &str = "RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTUP_AUTO_INSTALL CARGO_HOME \
    CARGO_BUILD_JOBS PYENV_ROOT PYENV_VERSION GOROOT GOTOOLCHAIN JAVA_HOME NVM_DIR VOLTA_HOME \
    ASDF_DATA_DIR MISE_DATA_DIR PKG_CONFIG_PATH";
/// The variables that name the operator's proxy and certificates, separated by spaces.
pub const NETWORK_VARIABLES: &str = "\
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy \
    no_proxy SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE \
    NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO GIT_SSL_CAPATH";
const USER_GIT: &str = "HOME XDG_* SSH_AUTH_SOCK SSH_AGENT_PID SSH_ASKPASS* GIT_ASKPASS GIT_SSH* \
    GIT_SSL_* GIT_CONFIG* GIT_EXEC_PATH GNUPGHOME DBUS_SESSION_BUS_ADDRESS";

/// Toolchain folders under the real home. They are set explicitly, so `HOME` can point elsewhere.
const TOOLCHAIN_HOMES: &[(&str, &str)] = &[
    ("RUSTUP_HOME", ".rustup"),
    ("CARGO_HOME", ".cargo"),
    ("PYENV_ROOT", ".pyenv"),
    ("VOLTA_HOME", ".volta"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_DATA_DIR", ".local/share/mise"),
];

/// Disables prompts and pagers. `NO_COLOR` and `TERM` stay unset, as in CI: tests read them.
const UNATTENDED: &[(&str, &str)] = &[
    ("GIT_PAGER", "cat"),
    ("GIT_EDITOR", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("PIP_NO_INPUT", "1"),
];

impl EnvPolicy {
    /// Filters `host_env`, hedgerow's own environment, for a command with this trust level.
    pub(crate) fn variables(&self, trust: TrustLevel, host_env: &OsEnv) -> OsEnv {
        let (lists, named, derived): (&[&str], &[String], &[_]) = match trust {
            TrustLevel::Untrusted => (&[BASICS, TOOLCHAINS], &self.env, TOOLCHAIN_HOMES),
            TrustLevel::Host => (&[BASICS, NETWORK_VARIABLES, USER_GIT], &[], &[]),
        };
        let patterns: Vec<_> = lists.iter().flat_map(|list| list.split_whitespace()).collect();
        let allowed = |name: &str| {
            patterns.iter().any(|pattern| matches(pattern, name))
                || named.iter().any(|wanted| wanted == name)
        };

        let mut variables: OsEnv =
            UNATTENDED.iter().map(|(name, value)| (name.into(), value.into())).collect();
        variables.extend(
            host_env
                .iter()
                .filter(|(name, _)| name.to_str().is_some_and(allowed))
                .map(|(name, value)| (name.clone(), value.clone())),
        );
        if let Some(home) = host_env.get(OsStr::new("HOME")).map(Path::new) {
            for (name, place) in derived {
                let place = home.join(place);
                if place.exists() {
                    variables.entry(name.into()).or_insert(place.into());
                }
            }
        }
        variables
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_trust_level_gets_only_what_it_needs() {
        let names = "PATH HOME SSH_AUTH_SOCK GIT_DIR GIT_CONFIG_COUNT HTTPS_PROXY ANTHROPIC_API_KEY \
            HEDGEROW_DATABASE_URL GITHUB_TOKEN CARGO_REGISTRIES_X_INDEX CARGO_REGISTRIES_X_TOKEN \
            EXTRA NPM_TOKEN";
        let host_env = names.split_whitespace().map(|name| (name.into(), "own".into())).collect();
        let policy = EnvPolicy { env: vec!["EXTRA".into()] };
        let passed = |trust| {
            let variables = policy.variables(trust, &host_env);
            let kept = variables.iter().filter(|(_, value)| *value == "own");
            kept.map(|(name, _)| name.to_str().unwrap()).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(passed(TrustLevel::Untrusted), "EXTRA PATH");
        assert_eq!(
            passed(TrustLevel::Host),
            "GIT_CONFIG_COUNT HOME HTTPS_PROXY PATH SSH_AUTH_SOCK"
        );
    }

    #[test]
    fn toolchains_are_found_without_the_real_home() {
        let home = tempfile::tempdir().unwrap();
        for name in [".rustup", ".cargo", ".npmrc"] {
            std::fs::write(home.path().join(name), "").unwrap();
        }
        let host_env = OsEnv::from([
            ("HOME".into(), home.path().into()),
            ("CARGO_HOME".into(), "/elsewhere".into()),
        ]);
        let get =
            |trust, name| EnvPolicy::default().variables(trust, &host_env).remove(OsStr::new(name));
        assert_eq!(
            get(TrustLevel::Untrusted, "RUSTUP_HOME"),
            Some(home.path().join(".rustup").into())
        );
        assert_eq!(get(TrustLevel::Untrusted, "CARGO_HOME"), Some("/elsewhere".into()));
        assert_eq!(get(TrustLevel::Untrusted, "NPM_CONFIG_USERCONFIG"), None);
    }
}
