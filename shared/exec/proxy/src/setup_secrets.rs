//! `sandbox.setup_secrets`. The default branch's setup gets the real values. Other code gets
//! placeholders, which the proxy fills in only where the default branch sent that secret.

use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bstr::ByteSlice;
use percent_encoding::percent_decode_str;

use crate::registries::URL_PATTERN;

/// A shorter value would match file contents by chance.
const MIN_CHARS: usize = 8;
const CHUNK_BYTES: u64 = 1 << 20;

/// A variable's value, or the password of a URL in it.
pub(crate) struct SetupSecret {
    pub name: String,
    pub secret: String,
    placeholder: String,
}

impl SetupSecret {
    /// The secrets in a variable's value, and the value with placeholders in their place.
    pub(crate) fn all_in(name: &str, value: &str) -> (Vec<Self>, String) {
        let (mut secrets, mut masked) = (Vec::new(), value.to_owned());
        let new = |secret: &str, placeholder: &str| Self {
            name: name.to_owned(),
            secret: secret.to_owned(),
            placeholder: placeholder.to_owned(),
        };
        for credential in URL_PATTERN.captures_iter(value).filter_map(|found| found.name("login")) {
            let credential = credential.as_str();
            let written = credential.split_once(':').map(|it| it.1).filter(|it| !it.is_empty());
            let written = written.unwrap_or(credential.trim_end_matches(':'));
            let placeholder = format!("held-by-hedgerow-{name}-{}-", secrets.len());
            let (user, _) = credential.rsplit_once(written).unwrap_or_default();
            masked =
                masked.replace(&format!("//{credential}@"), &format!("//{user}{placeholder}@"));
            secrets.push(new(&percent_decode_str(written).decode_utf8_lossy(), &placeholder));
            secrets.push(new(written, &placeholder));
        }
        if secrets.is_empty() {
            // Programs split `USER:PASSWORD`, and join it again.
            let parts = 1 + usize::from(value.contains(':'));
            masked = vec![format!("held-by-hedgerow-{name}-"); parts].join(":");
            secrets.push(new(value, &masked));
        }
        (secrets, masked)
    }

    /// Whether to search files and responses for it. User names, such as `__token__`, are not
    /// secret and may occur in installed packages.
    pub(crate) fn is_searchable(&self) -> bool {
        self.secret.len() >= MIN_CHARS && !self.name.to_uppercase().contains("USER")
    }

    pub(crate) fn is_in(&self, header: &str) -> bool {
        header.contains(&self.secret) || basic(header).is_some_and(|it| it.contains(&self.secret))
    }

    /// The `Authorization` header, with the secret in place of its placeholder.
    pub(crate) fn fill_in(&self, header: &str) -> String {
        match basic(header).filter(|pair| pair.contains(&self.placeholder)) {
            Some(pair) => {
                let pair = pair.replace(&self.placeholder, &self.secret);
                format!("Basic {}", BASE64_STANDARD.encode(pair))
            }
            None => header.replace(&self.placeholder, &self.secret),
        }
    }
}

fn basic(header: &str) -> Option<String> {
    let (_, encoded) = header.split_once(' ').filter(|it| it.0.eq_ignore_ascii_case("basic"))?;
    String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()
}

/// Puts placeholders in the files below `path` that have changed since `since`. No command may be
/// running there, as it could put a link in a file's place.
pub(crate) fn mask_files(
    secrets: &[&SetupSecret],
    path: &Path,
    since: SystemTime,
) -> io::Result<()> {
    let found = path.symlink_metadata()?;
    if found.is_dir() {
        return fs::read_dir(path)?
            .try_for_each(|entry| mask_files(secrets, &entry?.path(), since));
    }
    // Two seconds of margin: ctime lags by a kernel tick, and is read in whole seconds.
    let changed = UNIX_EPOCH + Duration::from_secs(found.ctime().unsigned_abs() + 2);
    if !found.is_file() || changed < since || !holds_any(secrets, path)? {
        return Ok(());
    }
    let mask = |bytes: Vec<u8>, it: &&SetupSecret| bytes.replace(&it.secret, &it.placeholder);
    let masked = secrets.iter().fold(fs::read(path)?, mask);
    fs::set_permissions(path, PermissionsExt::from_mode(0o600))?;
    fs::write(path, masked)?;
    fs::set_permissions(path, found.permissions())
}

fn holds_any(secrets: &[&SetupSecret], path: &Path) -> io::Result<bool> {
    let overlap = secrets.iter().map(|it| it.secret.len()).max().unwrap_or_default();
    let (mut file, mut window) = (fs::File::open(path)?, Vec::new());
    while file.by_ref().take(CHUNK_BYTES).read_to_end(&mut window)? > 0 {
        if secrets.iter().any(|it| window.contains_str(&it.secret)) {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(overlap));
    }
    Ok(false)
}
