//! The lock files of npm, pnpm and Yarn.

use hedgerow_formats::yaml::Yaml;
use serde_json::Value;

use super::NPM;
use crate::{LockedPackage, PackageSource};

pub(super) fn of_npm(text: &str) -> Result<Vec<LockedPackage>, String> {
    let lock: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let mut entries = Vec::new();
    match lock["packages"].as_object() {
        Some(packages) => entries.extend(packages.iter().filter_map(|(folder, package)| {
            let (_, name) = folder.rsplit_once("node_modules/")?;
            Some((package["name"].as_str().unwrap_or(name), package))
        })),
        // The first version of the format nests the packages.
        None => {
            let mut lists = Vec::from_iter(lock["dependencies"].as_object());
            while let Some(list) = lists.pop() {
                entries.extend(list.iter().map(|(name, package)| (name.as_str(), package)));
                lists.extend(list.values().filter_map(|it| it["dependencies"].as_object()));
            }
        }
    }
    // A bundled package is part of another's archive, and moves only with it.
    entries.retain(|(_, package)| package["inBundle"] != true && package["bundled"] != true);
    let packages = entries.into_iter().filter_map(|(name, package)| {
        let version = package["version"].as_str()?;
        let (name, version) =
            version.strip_prefix("npm:").and_then(split_name).unwrap_or((name, version));
        let place = package["resolved"].as_str().unwrap_or(version);
        Some(LockedPackage::new(name, version, source_of_address(name, place)))
    });
    Ok(packages.collect())
}

pub(super) fn of_pnpm(text: &str) -> Result<Vec<LockedPackage>, String> {
    let lock = Yaml::parse(text)?;
    let is_old = lock["lockfileVersion"].text().starts_with('5');
    let packages = lock["packages"].entries().iter().filter_map(|(key, package)| {
        // After the version come those of its peers.
        let key = key.trim_start_matches('/').split('(').next()?;
        let (name, version) = match is_old {
            true => key.rsplit_once('/').and_then(|it| Some((it.0, it.1.split('_').next()?)))?,
            false => split_name(key).unwrap_or((key, "")),
        };
        let field = |key: &str| package.get(key).map(Yaml::text);
        let (name, resolution) = (field("name").unwrap_or(name), &package["resolution"]);
        let source = match (resolution.get("tarball"), resolution.get("repo")) {
            (Some(url), _) => source_of_address(name, url.text()),
            (_, Some(url)) => PackageSource::Git(url.text().to_owned()),
            _ if NPM.is_version(version) => PackageSource::DefaultRegistry,
            _ => PackageSource::Path(resolution["directory"].text().to_owned()),
        };
        Some(LockedPackage::new(name, field("version").unwrap_or(version), source))
    });
    Ok(packages.collect())
}

/// Each package, with the requests that it answers, such as `left@npm:^1.0.0`.
pub(super) fn of_yarn(text: &str) -> Result<Vec<(LockedPackage, Vec<String>)>, String> {
    if !text.contains("\n__metadata:") {
        if text.lines().all(|it| it.is_empty() || it.starts_with('#')) {
            return Ok(Vec::new());
        }
        let lock = yarn_lock_parser::parse_str(text).map_err(|error| error.to_string())?;
        let packages = lock.entries.iter().map(|entry| {
            let range = entry.descriptors.first().map_or("", |it| it.1);
            let name =
                range.strip_prefix("npm:").and_then(split_name).map_or(entry.name, |it| it.0);
            let place = if entry.resolved.is_empty() { range } else { entry.resolved };
            (LockedPackage::new(name, entry.version, source_of_address(name, place)), Vec::new())
        });
        return Ok(packages.collect());
    }
    let lock = Yaml::parse(text)?;
    let packages = lock.entries().iter().filter_map(|(requests, package)| {
        let (name, place) = split_name(package.get("resolution")?.text())?;
        let source = source_of_range(place.strip_prefix("npm:").map_or(place, |_| ""));
        let locked = LockedPackage::new(name, package["version"].text(), source);
        // A patched package also has an entry of its own.
        (!place.starts_with("patch:"))
            .then(|| (locked, requests.split(", ").map(str::to_owned).collect()))
    });
    Ok(packages.collect())
}

/// Splits `name@rest`. A scope starts with `@` too.
pub(super) fn split_name(text: &str) -> Option<(&str, &str)> {
    let (at, _) = text.match_indices('@').find(|(at, _)| *at > 0)?;
    Some((&text[..at], &text[at + 1..]))
}

pub(super) fn source_of_range(range: &str) -> PackageSource {
    let starts = |prefixes: &str| prefixes.split(' ').any(|it| range.starts_with(it));
    match range.to_owned() {
        path if starts("file: link: portal: workspace: . / ~/") => PackageSource::Path(path),
        url if starts("http: https:") && !range.contains(".git") => PackageSource::Url(url),
        url if range.contains([':', '/']) && !starts("catalog:") => PackageSource::Git(url),
        _ => PackageSource::DefaultRegistry,
    }
}

/// A registry's address for an archive is the registry, the package's name, `/-/` and a file name.
fn source_of_address(name: &str, address: &str) -> PackageSource {
    let page = address.split_once("/-/").filter(|_| address.starts_with("http"));
    let page = page.map(|it| it.0.replace("%2f", "/").replace("%2F", "/").replace("%40", "@"));
    match page.as_deref().and_then(|it| it.strip_suffix(name)) {
        Some(registry) => PackageSource::Registry(registry.to_owned()),
        None => source_of_range(address),
    }
}
