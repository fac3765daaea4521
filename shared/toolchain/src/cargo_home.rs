//! Cargo's home for confined commands, which can neither write the user's nor read its credentials.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use crate::files;

/// In the cache.
pub(crate) const FOLDER: &str = "cargo";
/// The settings that say where crates come from, which offline builds need too. A `*` is any name.
const KEPT: &str = "source.*.* registries.*.index registries.*.protocol registry.default net.retry \
    net.git-fetch-with-cli http.cainfo http.proxy http.timeout http.multiplexing http.check-revoke";

/// Where the user's cargo gets crates, with nothing secret.
pub(crate) struct Settings(Table);

impl Settings {
    pub(crate) fn of_user() -> Self {
        let home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
        let home = home.or_else(|| Some(std::env::home_dir()?.join(".cargo")));
        let names = home.iter().flat_map(|home| [home.join("config"), home.join("config.toml")]);
        let text = names.map(|file| files::text(&file)).find(|text| !text.is_empty());
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self::new(&text.unwrap_or_default(), variables)
    }

    fn new(text: &str, variables: impl Iterator<Item = (String, String)>) -> Self {
        let mut settings = Self(Table::new());
        settings.keep_from(&[], &Value::Table(text.parse().unwrap_or_default()));
        // Only setup is given these variables.
        for (name, index) in variables {
            let name =
                name.strip_prefix("CARGO_REGISTRIES_").and_then(|it| it.strip_suffix("_INDEX"));
            if let Some(name) = name.map(str::to_lowercase) {
                for spelling in [name.replace('_', "-"), name] {
                    settings.keep_from(&["registries", &spelling, "index"], &index.as_str().into());
                }
            }
        }
        settings
    }

    pub(crate) fn text(&self) -> String {
        self.0.to_string()
    }

    /// The files and folders that the settings name: certificates, or vendored crates.
    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        let sources = self.0.get("source").and_then(Value::as_table).into_iter().flatten();
        let tables = sources.map(|(_, source)| source).chain(self.0.get("http"));
        let values = tables.filter_map(Value::as_table).flat_map(Table::values);
        let paths = values.filter_map(Value::as_str).map(Path::new);
        paths.filter(|path| path.is_absolute()).map(Path::to_owned).collect()
    }

    fn keep_from(&mut self, key: &[&str], value: &Value) {
        if let Value::Table(table) = value {
            table.iter().for_each(|(name, value)| self.keep_from(&[key, &[name]].concat(), value));
        } else if let Some((name, parents)) = key.split_last().filter(|_| is_kept(key)) {
            let table = parents.iter().try_fold(&mut self.0, |table, parent| {
                table.entry(*parent).or_insert(Table::new().into()).as_table_mut()
            });
            let value = value.as_str().map_or_else(|| value.clone(), |it| without_login(it).into());
            table.and_then(|table| table.insert((*name).to_owned(), value));
        }
    }
}

fn is_kept(key: &[&str]) -> bool {
    KEPT.split_whitespace().any(|kept| {
        kept.split('.').count() == key.len()
            && kept.split('.').zip(key).all(|(kept, name)| kept == "*" || kept == *name)
    })
}

fn without_login(address: &str) -> String {
    let (scheme, rest) = address.split_at(address.find("://").map_or(0, |at| at + "://".len()));
    match rest.split('/').next().and_then(|authority| authority.rfind('@')) {
        // Over SSH, that is only a user's name.
        Some(at) if !scheme.contains("ssh") => format!("{scheme}{}", &rest[at + 1..]),
        _ => address.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mirrors_are_kept_and_credentials_are_not() {
        let user = r#"
            build.rustc-wrapper = "sccache"
            env.KEY = "secret"
            registry.token = "secret"
            http = { proxy = "me:secret@proxy.test:80", cainfo = "/certs/ca.pem" }
            registries.own = { index = "ssh://git@own.test/index", token = "secret" }
            source.crates-io.replace-with = "mirror"
            source.mirror.registry = "sparse+https://me:secret@mirror.test/a@b/"
        "#;
        let kept = r#"
            http = { proxy = "proxy.test:80", cainfo = "/certs/ca.pem" }
            registries.own.index = "ssh://git@own.test/index"
            registries.more.index = "https://more.test/"
            source.crates-io.replace-with = "mirror"
            source.mirror.registry = "sparse+https://mirror.test/a@b/"
        "#;
        let variables = [("INDEX", "https://more.test/"), ("TOKEN", "secret")]
            .map(|(name, value)| (format!("CARGO_REGISTRIES_MORE_{name}"), value.to_owned()));
        let settings = Settings::new(user, variables.into_iter());
        assert_eq!(settings.text().parse::<Table>().unwrap(), kept.parse().unwrap());
        assert_eq!(settings.paths(), [Path::new("/certs/ca.pem")]);
    }
}
