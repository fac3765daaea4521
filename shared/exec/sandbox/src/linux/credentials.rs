//! Detects credentials in package managers' settings. A doubtful file counts as containing some.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use quick_xml::events::Event;

use crate::environment::OsEnv;

/// World-readable settings files, and folders of them.
const SYSTEM_SETTINGS: &str = "/etc/pip.conf /etc/xdg/pip /etc/uv /etc/xdg/uv /etc/npmrc \
    /usr/etc/npmrc /usr/local/etc/npmrc /etc/yarnrc /etc/gemrc /etc/conda /etc/conda/condarc.d \
    /etc/gitconfig /usr/local/etc/gitconfig /etc/maven/settings.xml /etc/gradle /etc/wgetrc \
    /etc/apt/apt.conf /etc/apt/apt.conf.d /etc/apt/sources.list /etc/apt/sources.list.d \
    /etc/yum.conf /etc/yum.repos.d /etc/dnf/dnf.conf /etc/apk/repositories /etc/profile.d \
    /etc/docker";
/// The endings of setting names whose values are secret.
const SECRET_ENDINGS: &str = "token password passwd passphrase secret _auth authident apikey _key \
    -key extraheader authorization";
/// The sections of Maven's settings that exist to store credentials.
const MAVEN_CREDENTIALS: [&str; 2] = ["servers", "proxies"];

pub(super) fn in_system_settings(host_env: &OsEnv) -> Vec<PathBuf> {
    let places = SYSTEM_SETTINGS.split_whitespace().map(PathBuf::from);
    // Container images keep cargo's home in `/usr/local`.
    let cargo = host_env.get(OsStr::new("CARGO_HOME")).map(Path::new).into_iter();
    in_places(places.chain(cargo.flat_map(cargo_settings)))
}

pub(super) fn in_places(places: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let files = places.flat_map(|place| match fs::read_dir(&place) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) => vec![place],
    });
    files.filter(|file| found_in(file)).collect()
}

/// Cargo reads settings in every folder above a workspace, and fails on an unreadable one. So
/// without mounts, the user's cargo settings stay readable unless they contain credentials.
pub(super) fn harmless_cargo_settings(host_env: &OsEnv) -> Vec<PathBuf> {
    let home = host_env.get(OsStr::new("HOME")).map(|home| Path::new(home).join(".cargo"));
    let files = home.iter().flat_map(|home| cargo_settings(home));
    files.filter(|file| file.is_file() && !found_in(file)).collect()
}

fn cargo_settings(home: &Path) -> [PathBuf; 2] {
    ["config", "config.toml"].map(|name| home.join(name))
}

pub(super) fn found_in(file: &Path) -> bool {
    let Some(bytes) = file.is_file().then(|| fs::read(file).ok()).flatten() else { return false };
    let text = String::from_utf8_lossy(&bytes);
    match file.extension().and_then(OsStr::to_str) {
        Some("xml") => in_xml(&text),
        // Also scan the lines: the parser skips comments, which often contain old credentials.
        Some("toml") => in_toml(&text) || in_lines(&text),
        None if file.ends_with("config") => in_toml(&text) || in_lines(&text),
        _ => in_lines(&text),
    }
}

fn in_toml(text: &str) -> bool {
    fn holds(name: &str, value: &toml::Value) -> bool {
        match value {
            toml::Value::String(text) => is_secret(name, text) || in_url(text),
            toml::Value::Array(items) => items.iter().any(|item| holds(name, item)),
            // Cargo's `[env]` has the form `NAME = { value = "…" }`.
            toml::Value::Table(table) => {
                table.iter().any(|(key, it)| holds(if key == "value" { name } else { key }, it))
            }
            _ => false,
        }
    }
    text.parse().map_or(true, |table| holds("", &toml::Value::Table(table)))
}

/// Ignores comments, because Maven's default settings have example credentials in them.
fn in_xml(text: &str) -> bool {
    let (mut reader, mut name) = (quick_xml::Reader::from_str(text), String::new());
    loop {
        let start = reader.buffer_position() as usize;
        match reader.read_event() {
            Ok(Event::Start(tag)) => name = tag_name(&tag),
            Ok(Event::End(_)) => name.clear(),
            Ok(Event::Text(_) | Event::CData(_) | Event::GeneralRef(_)) => {
                let value = text.get(start..reader.buffer_position() as usize).unwrap_or(text);
                // A `<value>` element is the value of an HTTP header.
                let name = if name == "value" { "authorization" } else { &name };
                if is_secret(name, value) || in_url(value) {
                    return true;
                }
            }
            Ok(Event::Eof) => return false,
            Ok(_) => {}
            Err(_) => return true,
        }
    }
}

/// Maven's settings without the credential sections, or empty settings if credentials remain.
pub(super) fn maven_without_credentials(text: &str) -> String {
    let (mut reader, mut kept) = (quick_xml::Reader::from_str(text), String::new());
    loop {
        let start = reader.buffer_position() as usize;
        match reader.read_event() {
            Ok(Event::Start(tag)) if MAVEN_CREDENTIALS.contains(&tag_name(&tag).as_str()) => {
                if reader.read_to_end(tag.name()).is_err() {
                    break;
                }
            }
            Ok(Event::Comment(_)) => {}
            Ok(Event::Eof) if !in_xml(&kept) => return kept,
            Ok(Event::Eof) | Err(_) => break,
            Ok(_) => kept += text.get(start..reader.buffer_position() as usize).unwrap_or_default(),
        }
    }
    "<settings/>\n".to_owned()
}

fn tag_name(tag: &quick_xml::events::BytesStart) -> String {
    tag.local_name().as_ref().to_owned()
}

/// For the many formats that have a name and a value on each line.
fn in_lines(text: &str) -> bool {
    text.lines().any(|line| {
        let pair = line.split_once('=').or_else(|| line.split_once(": "));
        pair.is_some_and(|(name, value)| is_secret(name, value)) || in_url(line)
    })
}

fn is_secret(name: &str, value: &str) -> bool {
    let bare = |text: &str| text.trim().trim_matches(['"', '\'']).to_lowercase();
    let (name, value) = (bare(name), bare(value));
    let is_reference = value.starts_with("${") && value.ends_with('}');
    (name == "key" || SECRET_ENDINGS.split_whitespace().any(|ending| name.ends_with(ending)))
        && !(value.is_empty() || is_reference || value == "true" || value == "false")
}

fn in_url(text: &str) -> bool {
    text.split(|c: char| c.is_whitespace() || "\"',".contains(c)).any(|word| {
        let (scheme, rest) = word.split_once("://").unwrap_or(("", word));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let user = authority.rsplit_once('@').map(|(user, _)| user);
        // In an HTTP URL, a user name with no password is often a token. conda's is in the path.
        let is_http = scheme.ends_with("http") || scheme.ends_with("https");
        user.is_some_and(|user| is_http || user.contains(':'))
            || is_http && (path.starts_with("t/") || path.contains("token="))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_told_from_other_settings() {
        let folder = tempfile::tempdir().unwrap();
        for (name, text, holds) in [
            ("pip.conf", "[global]\nindex-url = https://me:dummy@a.test/simple", true),
            ("pip.conf", "[global]\nextra-index-url =\n  https://dummy@a.test/simple", true),
            ("pip.conf", "[global]\nproxy = me:dummy@a.test:3128", true),
            ("pip.conf", "[global]\nindex-url = https://a.test/simple\ncert = /etc/ca", false),
            ("npmrc", "//a.test/:_authToken=dummy", true),
            ("npmrc", "; //a.test/:_auth=ZHVtbXk=", true),
            ("npmrc", "//a.test/:_authToken=${NPM_TOKEN}\nalways-auth=true", false),
            ("npmrc", "@scope:registry=https://a.test/@scope/", false),
            (".condarc", "channels:\n  - https://a.test/t/dummy/main", true),
            (".condarc", "channels:\n  - https://a.test/main\nadd_anaconda_token: true", false),
            ("gitconfig", "[http]\nextraHeader = Authorization: Bearer dummy", true),
            ("gitconfig", "[url \"https://x:dummy@a.test/\"]\ninsteadOf = https://a.test/", true),
            ("gitconfig", "[url \"ssh://git@a.test/\"]\n[user]\nemail = me@a.test", false),
            ("config.toml", "registries = { a = { index = 'x', token = 'dummy' } }", true),
            ("config.toml", "[env]\nAPI_KEY = { value = 'dummy', force = true }", true),
            ("config.toml", "# token = 'dummy'", true),
            ("config", "not toml", true),
            ("config.toml", "# My keys\n[registry]\ncredential-provider = 'cargo:token'", false),
            ("config.toml", "[alias]\nkeygen = 'run -p a@1'", false),
            ("settings.xml", "<a><password><![CDATA[dummy]]></password></a>", true),
            ("settings.xml", "<a><url>https://me:dummy@a.test</url></a>", true),
            ("settings.xml", "<a><!-- <password>example</password> --></a>", false),
        ] {
            fs::write(folder.path().join(name), text).unwrap();
            assert_eq!(found_in(&folder.path().join(name)), holds, "{text}");
        }
    }

    #[test]
    fn maven_keeps_its_mirrors() {
        let mirrors = "<mirrors><url>https://a.test/?a&amp;b</url></mirrors>";
        let servers = "<servers><server><password>dummy</password></server></servers>";
        let kept = maven_without_credentials(&format!("<settings>{servers}{mirrors}</settings>"));
        assert_eq!(kept, format!("<settings>{mirrors}</settings>"));
        let elsewhere =
            "<settings><profiles><db.password>dummy</db.password></profiles></settings>";
        assert_eq!(maven_without_credentials(elsewhere), "<settings/>\n");
    }
}
