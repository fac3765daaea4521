//! Each registry's index pages, and OSV's answers.

use aws_lc_rs::digest::{SHA256, SHA512, digest};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::{TestRelease, archives};

const JSON: &str = "application/json";
const TEXT: &str = "text/plain";

type PublishedRelease = (TestRelease, Vec<u8>);
/// A content type and a body.
type IndexPage = Option<(&'static str, String)>;

/// Below its ecosystem's address.
pub(super) fn archive_path((release, archive): &PublishedRelease) -> String {
    let TestRelease { name, version, .. } = release;
    match release.folder {
        "pypi" => {
            let (hash, name) = (sha256(archive), name.replace('-', "_"));
            let folders = [&hash[..2], &hash[2..4], &hash[4..]].join("/");
            format!("packages/{folders}/{name}-{version}-py3-none-any.whl")
        }
        "cargo" => format!("files/{name}/{version}/download"),
        "go" => format!("{name}/@v/{version}.zip"),
        _ => format!("{name}/-/{}-{version}.tgz", name.rsplit('/').next().unwrap_or(name)),
    }
}

pub(super) fn python(
    all: &[&PublishedRelease],
    (base, path): (&str, &str),
    as_json: bool,
) -> IndexPage {
    let name = path.strip_prefix("simple/")?.trim_end_matches('/');
    let files = Vec::from_iter(named(all, name)?.into_iter().map(|published| {
        let ((release, archive), path) = (published, archive_path(published));
        json!({
            "filename": path.rsplit('/').next(), "url": format!("{base}/{path}"),
            "hashes": {"sha256": sha256(archive)}, "size": archive.len(),
            "requires-python": release.language, "upload-time": release.published.to_string(),
            "yanked": release.is_yanked,
        })
    }));
    if as_json {
        let page = json!({"meta": {"api-version": "1.1"}, "name": name, "files": files});
        return Some(("application/vnd.pypi.simple.v1+json", page.to_string()));
    }
    let links = files.iter().map(|file| {
        let text = |value: &Value| {
            value.as_str().unwrap_or_default().replace('>', "&gt;").replace('<', "&lt;")
        };
        let [url, hash, python, name] =
            [&file["url"], &file["hashes"]["sha256"], &file["requires-python"], &file["filename"]]
                .map(text);
        let yanked = if file["yanked"] == true { " data-yanked" } else { "" };
        format!(
            "<a href=\"{url}#sha256={hash}\" data-requires-python=\"{python}\"{yanked}>{name}</a>\n"
        )
    });
    Some(("text/html", format!("<!DOCTYPE html>\n{}", String::from_iter(links))))
}

pub(super) fn cargo(all: &[&PublishedRelease], (base, path): (&str, &str)) -> IndexPage {
    if path == "config.json" {
        return Some((JSON, json!({"dl": format!("{base}/files")}).to_string()));
    }
    let lines = named(all, path.rsplit('/').next()?)?.into_iter().map(|(release, archive)| {
        let needs = Vec::from_iter(release.needs.iter().map(|(name, range)| {
            json!({"name": name, "req": range, "features": [], "optional": false, "default_features": true})
        }));
        let line = json!({
            "name": release.name, "vers": release.version, "deps": needs, "features": {},
            "cksum": sha256(archive), "yanked": release.is_yanked,
            "rust_version": release.language, "pubtime": release.published.to_string(),
        });
        format!("{line}\n")
    });
    Some((TEXT, lines.collect()))
}

pub(super) fn go(all: &[&PublishedRelease], path: &str) -> IndexPage {
    let (module, file) = path.split_once("/@v/")?;
    let mut releases = named(all, module)?.into_iter().map(|it| &it.0);
    let Some((version, kind)) = file.rsplit_once('.') else {
        return Some((TEXT, releases.map(|it| format!("{}\n", it.version)).collect()));
    };
    let release = releases.find(|it| it.version == version)?;
    let info = json!({"Version": version, "Time": release.published.to_string()});
    Some((TEXT, if kind == "mod" { archives::go_mod(release) } else { info.to_string() }))
}

pub(super) fn npm(all: &[&PublishedRelease], (base, name): (&str, &str)) -> IndexPage {
    let mut page = json!({"name": name});
    for published @ (release, archive) in named(all, name)? {
        let mut about = archives::package_json(release);
        let integrity = format!("sha512-{}", BASE64_STANDARD.encode(digest(&SHA512, archive)));
        about["dist"] = json!({"tarball": format!("{base}/{}", archive_path(published)), "integrity": integrity});
        if release.is_yanked {
            about["deprecated"] = json!("do not use");
        }
        page["versions"][&release.version] = about;
        page["time"][&release.version] = json!(release.published.to_string());
        page["dist-tags"]["latest"] = json!(release.version);
    }
    Some((JSON, page.to_string()))
}

/// As in OSV, a batch gives only ids.
pub(super) fn osv(records: &[Value], path: &str, body: &[u8]) -> IndexPage {
    if let Some(id) = path.strip_prefix("vulns/") {
        return Some((JSON, records.iter().find(|it| it["id"] == id)?.to_string()));
    }
    let request: Value = serde_json::from_slice(body).ok().filter(|_| path == "querybatch")?;
    let numbers = |version: &Value| {
        let parts = version.as_str().unwrap_or_default().split('.');
        Vec::from_iter(parts.map_while(|it| it.parse::<u64>().ok()))
    };
    let results = Vec::from_iter(request["queries"].as_array()?.iter().map(|query| {
        let ids = Vec::from_iter(records.iter().filter_map(|record| {
            let affected = &record["affected"][0];
            let events = &affected["ranges"][0]["events"];
            let range = numbers(&events[0]["introduced"])..numbers(&events[1]["fixed"]);
            (affected["package"] == query["package"] && range.contains(&numbers(&query["version"])))
                .then(|| json!({"id": record["id"]}))
        }));
        if ids.is_empty() { json!({}) } else { json!({"vulns": ids}) }
    }));
    Some((JSON, json!({"results": results}).to_string()))
}

fn named<'a>(all: &[&'a PublishedRelease], name: &str) -> Option<Vec<&'a PublishedRelease>> {
    Some(Vec::from_iter(all.iter().copied().filter(|it| it.0.name == name)))
        .filter(|it| !it.is_empty())
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}
