//! Reads download URLs from a registry's index pages.

use html5gum::{Token, Tokenizer};
use serde_json::Value;
use url::Url;

use crate::registries::{RegistryIndex, RegistryKind};

/// A page that most indexes of this kind have. An install from a lock file requests no index page.
pub(crate) fn well_known_page(index: &RegistryIndex) -> Option<Url> {
    let name = match index.ecosystem {
        RegistryKind::Cargo => "config.json",
        RegistryKind::Python => "pip/",
        RegistryKind::Npm => "npm",
        RegistryKind::Go | RegistryKind::Other => return None,
    };
    index.url.join(name).ok()
}

/// One download URL per host, from fields that the registry sets. Authors control other links.
pub(crate) fn files(ecosystem: RegistryKind, page: &Url, body: &[u8]) -> Vec<Url> {
    let json = || serde_json::from_slice::<Value>(body).unwrap_or_default();
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let links = match ecosystem {
        RegistryKind::Cargo => Vec::from_iter(text(&json()["dl"])),
        RegistryKind::Npm => {
            let json = json();
            let versions = json["versions"].as_object().into_iter().flat_map(|it| it.values());
            versions.filter_map(|version| text(&version["dist"]["tarball"])).collect()
        }
        RegistryKind::Python => match json()["files"].as_array() {
            Some(files) => files.iter().filter_map(|file| text(&file["url"])).collect(),
            None => anchors(body),
        },
        RegistryKind::Go | RegistryKind::Other => Vec::new(),
    };
    let mut files = Vec::from_iter(links.iter().filter_map(|link| page.join(link).ok()));
    files.retain(|file| ecosystem != RegistryKind::Python || is_package(file));
    files.dedup_by_key(|file| file.origin());
    files
}

pub(crate) fn is_package(url: &Url) -> bool {
    let endings = ".whl .tar.gz .tar.bz2 .tgz .zip .crate .metadata /download";
    endings.split(' ').any(|ending| url.path().ends_with(ending))
}

fn anchors(html: &[u8]) -> Vec<String> {
    let links = Tokenizer::new(html).flatten().filter_map(|token| match token {
        Token::StartTag(tag) if tag.name.as_slice() == b"a" => {
            Some(String::from_utf8_lossy(tag.attributes.get(b"href".as_slice())?).into_owned())
        }
        _ => None,
    });
    links.collect()
}
