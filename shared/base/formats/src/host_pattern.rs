//! An entry of an allow-list of hosts.

use std::fmt;
use std::str::FromStr;

use url::{Host, Url};

/// An allowed host: `HOST` or `*.DOMAIN`, with an optional `:PORT`. With no port, it matches ports
/// 80 and 443.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostPattern {
    host: Host,
    port: Option<u16>,
    is_wildcard: bool,
}

impl HostPattern {
    /// The pattern that matches only the host and port of `url`.
    pub fn of(url: &Url) -> Option<Self> {
        let host = canonical(&Host::parse(url.host_str()?).ok()?);
        Some(Self { host, port: Some(url.port_or_known_default()?), is_wildcard: false })
    }

    pub fn is_wildcard(&self) -> bool {
        self.is_wildcard
    }

    pub fn matches(&self, url: &Url) -> bool {
        let Some(Self { host, port, .. }) = Self::of(url) else { return false };
        let is_host = match (&host, &self.host) {
            (Host::Domain(name), Host::Domain(domain)) if self.is_wildcard => {
                name.strip_suffix(domain).is_some_and(|rest| rest.ends_with('.'))
            }
            _ => host == self.host,
        };
        is_host && self.port.map_or(matches!(port, Some(80 | 443)), |_| self.port == port)
    }

    pub fn is_loopback(&self) -> bool {
        self.host == Host::Domain("localhost")
    }
}

/// Removes a trailing dot, and treats `127.0.0.1` and `::1` as `localhost`.
fn canonical(host: &Host) -> Host {
    match host {
        Host::Domain(name) => Host::Domain(name.trim_end_matches('.').to_owned()),
        Host::Ipv4(std::net::Ipv4Addr::LOCALHOST) | Host::Ipv6(std::net::Ipv6Addr::LOCALHOST) => {
            Host::Domain("localhost".to_owned())
        }
        _ => host.clone(),
    }
}

impl FromStr for HostPattern {
    type Err = String;

    /// The message does not repeat the text, which may be an address with a password.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().trim_end_matches('/');
        let (scheme, text) = text.split_once("://").map_or((None, text), |it| (Some(it.0), it.1));
        let (is_wildcard, text) = text.strip_prefix("*.").map_or((false, text), |it| (true, it));
        let parse = || {
            let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
                Some((host, port)) => (host, Some(port.parse().ok().filter(|it| *it > 0)?)),
                None => (text, None),
            };
            let host = Host::parse(host).ok().filter(|_| !host.contains(['*', ',']))?;
            let is_usable = (!is_wildcard || matches!(host, Host::Domain(_)))
                && matches!(scheme, None | Some("http" | "https"));
            is_usable.then(|| Self { host: canonical(&host), port, is_wildcard })
        };
        parse().ok_or_else(|| {
            "takes entries such as \"files.example.com\", \"*.example.com\" or \"mirror:8080\", \
             with no path or login"
                .to_owned()
        })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_wildcard { "*." } else { "" }, self.host)?;
        self.port.filter(|port| ![80, 443].contains(port)).map_or(Ok(()), |it| write!(f, ":{it}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_its_host_and_ports_alone() {
        let cases = [
            ("Files.Example.test", "https://files.example.test./a", true),
            ("https://files.example.test/", "http://files.example.test", true),
            ("files.example.test", "https://files.example.test:8443", false),
            ("files.example.test", "https://files.example.test.other.test", false),
            ("files.example.test", "https://files.example.test@other.test", false),
            ("*.example.test", "https://a.b.example.test", true),
            ("*.example.test", "https://example.test", false),
            ("*.example.test", "https://anexample.test", false),
            ("localhost:81", "http://127.0.0.1:81", true),
            ("[::1]:81", "http://0x7f000001:81", true),
            ("localhost:81", "http://localhost:82", false),
        ];
        for (pattern, url, matches) in cases {
            let pattern: HostPattern = pattern.parse().unwrap();
            assert_eq!(pattern.matches(&url.parse().unwrap()), matches, "{pattern} {url}");
        }
    }

    #[test]
    fn what_is_not_one_host_is_refused() {
        for text in ["", "*", "a.*.test", "a.test/b", "me:pw@a.test", "a:0", "*.10.0.0.1", "a,b"] {
            assert!(text.parse::<HostPattern>().is_err(), "{text}");
        }
    }
}
