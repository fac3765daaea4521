//! Builds a release's wheel, crate, Go module or npm archive.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Map, Value, json};

use super::TestRelease;

pub(super) fn build(release: &TestRelease) -> Vec<u8> {
    let TestRelease { name, version, needs, language, .. } = release;
    let mut files = release.files.clone();
    let lines = |line: fn(&str, &str) -> String| {
        String::from_iter(needs.iter().map(|it| line(&it.0, &it.1)))
    };
    let language = |before: &str, after: &str| {
        language.as_ref().map(|it| format!("{before}{it}{after}\n")).unwrap_or_default()
    };
    let mut add = |path: &str, text: String| _ = files.entry(path.to_owned()).or_insert(text);
    match release.folder {
        "pypi" => {
            let info = format!("{}-{version}.dist-info", name.replace('-', "_"));
            let fields = language("Requires-Python: ", "")
                + &lines(|name, range| format!("Requires-Dist: {name}{range}\n"));
            // A wheel has no changelog, but its description may.
            let description = release.files.get("CHANGELOG.md").cloned().unwrap_or_default();
            let metadata = format!(
                "Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{fields}\n{description}"
            );
            add(&format!("{info}/METADATA"), metadata);
            add(
                &format!("{info}/WHEEL"),
                "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".into(),
            );
            files.remove("CHANGELOG.md");
            files.insert(format!("{info}/RECORD"), String::new());
            let record = String::from_iter(files.keys().map(|path| format!("{path},,\n")));
            files.insert(format!("{info}/RECORD"), record);
            zip("", files)
        }
        "cargo" => {
            let package =
                format!("[package]\nname = '{name}'\nversion = '{version}'\nedition = '2021'\n");
            let needs = lines(|name, range| format!("{name} = '{range}'\n"));
            add(
                "Cargo.toml",
                package + &language("rust-version = '", "'") + "[dependencies]\n" + &needs,
            );
            tar(&format!("{name}-{version}/"), files)
        }
        "go" => {
            add("go.mod", go_mod(release));
            zip(&format!("{name}@{version}/"), files)
        }
        _ => {
            add("package.json", package_json(release).to_string());
            tar("package/", files)
        }
    }
}

pub(super) fn go_mod(release: &TestRelease) -> String {
    let needs = release.needs.iter().map(|(name, version)| format!("require {name} {version}\n"));
    let go = release.language.as_deref().unwrap_or("1.21");
    let text = format!("module {}\n\ngo {go}\n{}", release.name, String::from_iter(needs));
    release.files.get("go.mod").cloned().unwrap_or(text)
}

pub(super) fn package_json(release: &TestRelease) -> Value {
    let needs = release.needs.iter().map(|(name, range)| (name.clone(), json!(range)));
    let mut package = json!({"name": release.name, "version": release.version, "dependencies": Map::from_iter(needs)});
    release.language.iter().for_each(|it| package["engines"] = json!({"node": it}));
    package
}

fn zip(folder: &str, files: impl IntoIterator<Item = (String, String)>) -> Vec<u8> {
    let write = || -> Result<_, Box<dyn std::error::Error>> {
        let mut archive = rawzip::ZipArchiveWriter::new(Vec::new());
        for (path, text) in files {
            let path = format!("{folder}{path}");
            let file =
                archive.new_file(&path).compression_method(rawzip::CompressionMethod::Deflate);
            let (mut entry, config) = file.start()?;
            let mut writer =
                config.wrap(flate2::write::DeflateEncoder::new(&mut entry, Compression::fast()));
            writer.write_all(text.as_bytes())?;
            let (encoder, descriptor) = writer.finish()?;
            encoder.finish()?;
            entry.finish(descriptor)?;
        }
        Ok(archive.finish()?)
    };
    write().expect("an archive in memory")
}

fn tar(folder: &str, files: impl IntoIterator<Item = (String, String)>) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, text) in files {
        let mut header = tar::Header::new_ustar();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        let added = archive.append_data(&mut header, format!("{folder}{path}"), text.as_bytes());
        added.expect("an archive in memory");
    }
    archive.into_inner().and_then(GzEncoder::finish).expect("an archive in memory")
}
