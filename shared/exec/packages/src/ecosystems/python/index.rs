//! Which index has a Python package, and what its page in the simple API says.

use std::collections::BTreeMap;

use hedgerow_formats::{parse_ini, pattern};
use hedgerow_plan::repo_paths::join;
use hedgerow_proxy::Registries;
use html5gum::{Token, Tokenizer};
use serde_json::{Value, json};
use url::Url;

use super::PYTHON;
use crate::ecosystems::{PackageIndex, is_among, items};
use crate::model::IndexSettings;
use crate::read::ManifestReader;
use crate::spans::SpannedNode;
use crate::version::python;
use crate::{
    DependencySet, PackageManager, PackageRelease, PackageSource, RegistryClient, RegistryError,
};

const ACCEPT: &str = "application/vnd.pypi.simple.v1+json, text/html;q=0.1";

pub(super) fn of_project(
    repo: &ManifestReader,
    dir: &str,
    pyproject: &SpannedNode,
) -> IndexSettings {
    let (tool, mut settings) = (&pyproject["tool"], IndexSettings::default());
    add_uv(&mut settings, &tool["uv"]);
    repo.document(&join(dir, "uv.toml")).iter().for_each(|it| add_uv(&mut settings, it));
    for source in tool["poetry"]["source"].children.iter().chain(&tool["pdm"]["source"].children) {
        let is_explicit = source["priority"].text() == Some("explicit");
        add_index(&mut settings, source, source["name"].text() == Some("pypi"), is_explicit);
    }
    settings
}

fn add_uv(settings: &mut IndexSettings, uv: &SpannedNode) {
    settings.default = uv["index-url"].owned().or(settings.default.take());
    settings.extra.extend(uv["extra-index-url"].texts());
    for index in &uv["index"].children {
        add_index(settings, index, index["default"].is(true), index["explicit"].is(true));
    }
}

/// An explicit index serves only the packages that name it.
fn add_index(
    settings: &mut IndexSettings,
    index: &SpannedNode,
    is_default: bool,
    is_explicit: bool,
) {
    let Some(url) = index["url"].owned() else { return };
    settings.named.extend(index["name"].owned().map(|name| (name, url.clone())));
    if is_default {
        settings.default = Some(url);
    } else if !is_explicit {
        settings.extra.push(url);
    }
}

/// Takes pip's options, with or without their dashes.
pub(super) fn add_options(
    settings: &mut IndexSettings,
    options: impl IntoIterator<Item = (String, String)>,
) {
    for (option, value) in options {
        // uv lets a name come before the URL.
        let urls =
            value.split_whitespace().map(|it| pattern!(r"^[\w.-]+=").replace(it, "").into_owned());
        match option.trim_start_matches('-') {
            "i" | "index-url" | "default-index" => settings.default = urls.into_iter().next(),
            "extra-index-url" | "index" => settings.extra.extend(urls),
            _ => {}
        }
    }
}

/// Poetry and PDM read neither pip's settings nor uv's.
fn of_operator(registries: &Registries, manager: PackageManager) -> IndexSettings {
    let (mut settings, file) =
        (IndexSettings::default(), |it| registries.setting(it).unwrap_or_default());
    let (prefix, variables) = match manager {
        PackageManager::Uv | PackageManager::UvCompile => {
            SpannedNode::toml(file("UV_CONFIG_FILE"))
                .iter()
                .for_each(|it| add_uv(&mut settings, it));
            ("UV", "index-url default-index extra-index-url index")
        }
        PackageManager::Pip | PackageManager::PipCompile => {
            let sections = parse_ini(file("PIP_CONFIG_FILE")).unwrap_or_default();
            add_options(&mut settings, sections.into_values().flatten());
            ("PIP", "index-url extra-index-url")
        }
        _ => return settings,
    };
    let options = variables.split(' ').filter_map(|option| {
        let variable = format!("{prefix}_{}", option.replace('-', "_").to_uppercase());
        Some((option.to_owned(), registries.setting(&variable)?.to_owned()))
    });
    add_options(&mut settings, options);
    settings
}

pub(super) async fn indexes(
    client: &RegistryClient,
    set: &DependencySet,
    source: &PackageSource,
) -> Vec<PackageIndex> {
    let public = client.public_registries("python3").await;
    let (own, operators) = (&set.indexes, of_operator(client.registries(), set.manager));
    if let PackageSource::Registry(name) = source {
        let url = own.named.get(name).or(operators.named.get(name)).unwrap_or(name);
        let is_public = is_among(&public, url);
        let mirror = operators.default.as_ref().filter(|_| is_public);
        return Vec::from_iter(PackageIndex::new(mirror.unwrap_or(url), is_public));
    }
    let default = own.default.as_deref().or(operators.default.as_deref());
    let default = default.or(public.first().map(Url::as_str));
    let urls = own.extra.iter().chain(&operators.extra).map(String::as_str).chain(default);
    // An index that cannot be read may have the package, so no other can speak for it.
    Option::from_iter(urls.map(|it| PackageIndex::new(it, is_among(&public, it))))
        .unwrap_or_default()
}

pub(super) async fn releases(
    client: &RegistryClient,
    index: &Url,
    name: &str,
) -> Result<Option<Vec<PackageRelease>>, RegistryError> {
    let Some((page, body)) = client.page(index, &format!("{name}/"), ACCEPT).await? else {
        return Ok(None);
    };
    let listing = match body.trim_ascii_start().starts_with(b"{") {
        true => serde_json::from_slice(&body)
            .map_err(|_| RegistryError::InvalidPage(name.to_owned()))?,
        false => json!({"files": files_in_html(&body)}),
    };
    let mut releases = BTreeMap::new();
    for file in items(&listing["files"]) {
        let filename = file["filename"].as_str().unwrap_or_default();
        let Some(version) = version_of(name, filename).and_then(python) else { continue };
        let new =
            PackageRelease { version: version.to_string(), is_yanked: true, ..Default::default() };
        let release = releases.entry(version).or_insert(new);
        let published = file["upload-time"].as_str().and_then(|it| it.parse().ok());
        release.published = release.published.into_iter().chain(published).min();
        release.is_yanked &= file["yanked"] == true || file["yanked"].is_string();
        let language = file["requires-python"].as_str().filter(|it| !it.is_empty());
        release.language = release.language.take().or(language.map(str::to_owned));
        if release.archive.is_none() || filename.ends_with(".tar.gz") {
            release.archive = file["url"].as_str().and_then(|it| page.join(it).ok());
        }
        let is_hash = |it: &&str| pattern!("^[0-9a-f]{64}$").is_match(it);
        release.hashes.extend(file["hashes"]["sha256"].as_str().filter(is_hash).map(str::to_owned));
        release.hashes.sort();
    }
    Ok(Some(Vec::from_iter(releases.into_values())).filter(|it| !it.is_empty()))
}

/// The links of an HTML page, in the form of the JSON one.
fn files_in_html(html: &[u8]) -> Vec<Value> {
    let files = Tokenizer::new(html).flatten().filter_map(|token| {
        let Token::StartTag(tag) = token else { return None };
        let get = |name: &str| {
            Some(String::from_utf8_lossy(tag.attributes.get(name.as_bytes())?).into_owned())
        };
        let link = get("href").filter(|_| tag.name.as_slice() == b"a")?;
        let (url, hash) = link.split_once('#').unwrap_or((&link, ""));
        Some(json!({
            "filename": url.split('?').next()?.rsplit('/').next()?.replace("%2B", "+"),
            "url": url,
            "hashes": {"sha256": hash.strip_prefix("sha256=")},
            "requires-python": get("data-requires-python"),
            "upload-time": get("data-upload-time"),
            "yanked": get("data-yanked"),
        }))
    });
    files.collect()
}

/// An old source archive may have hyphens in its name and in its version.
fn version_of<'a>(name: &str, filename: &'a str) -> Option<&'a str> {
    if filename.ends_with(".whl") {
        return filename.split('-').nth(1);
    }
    let stem = [".tar.gz", ".zip", ".tar.bz2"].iter().find_map(|it| filename.strip_suffix(it))?;
    let (at, _) = stem.match_indices('-').find(|(at, _)| PYTHON.normalize(&stem[..*at]) == name)?;
    Some(&stem[at + 1..])
}
