//! Cargo's settings and tokens. A sandboxed cargo has its own home, with a copy of the settings.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::{Registries, RegistryCredential, RegistryKind::Cargo, without_credentials};

/// The settings that say where crates come from, which offline builds need too. A `*` is any name.
const KEPT: &str = "source.*.* registries.*.index registries.*.protocol registry.default net.retry \
    net.git-fetch-with-cli http.timeout http.multiplexing http.check-revoke";
const VARIABLES: &str = "CARGO_REGISTRIES_CRATES_IO_PROTOCOL CARGO_HTTP_TIMEOUT \
    CARGO_HTTP_MULTIPLEXING CARGO_HTTP_LOW_SPEED_LIMIT CARGO_HTTP_CHECK_REVOKE CARGO_NET_RETRY \
    CARGO_NET_GIT_FETCH_WITH_CLI CARGO_NET_OFFLINE";
/// Cargo does not contact a private registry without a token. The proxy replaces this placeholder.
const NO_TOKEN: &str = "held-by-hedgerow";

impl Registries {
    /// The text of a `config.toml` that says where the user's cargo gets crates, with no secret.
    pub fn cargo_config(&self) -> String {
        self.cargo.to_string()
    }

    /// The folders of vendored crates that the settings name.
    pub fn cargo_folders(&self) -> Vec<PathBuf> {
        let sources = self.cargo.get("source").and_then(Value::as_table).into_iter().flatten();
        let values = sources.filter_map(|(_, source)| source.as_table()).flat_map(Table::values);
        let paths = values.filter_map(Value::as_str).map(Path::new);
        paths.filter(|path| path.is_absolute()).map(Path::to_owned).collect()
    }

    pub(super) fn read_cargo(&mut self) {
        let home = self.path("CARGO_HOME").or_else(|| self.in_home(".cargo"));
        let [settings, credentials] = ["config", "credentials"].map(|name| {
            let names = [name.to_owned(), format!("{name}.toml")];
            let files = home.iter().flat_map(|home| names.iter().map(|name| home.join(name)));
            let file = files.into_iter().find(|file| file.is_file());
            let table = file.and_then(|it| self.parse("cargo", &it, |text| text.parse().ok()));
            Value::Table(table.unwrap_or_default())
        });
        self.keep(&[], &settings);
        for (name, index) in self.host_env.clone() {
            let name =
                name.strip_prefix("CARGO_REGISTRIES_").and_then(|it| it.strip_suffix("_INDEX"));
            if let Some(name) = name.map(str::to_lowercase) {
                for spelling in [name.replace('_', "-"), name] {
                    self.keep(&["registries", &spelling, "index"], &index.as_str().into());
                }
            }
        }

        let text = |file: &Value, key: &[&str]| {
            let variable = format!("CARGO_{}", key.join("_").replace('-', "_").to_uppercase());
            let in_file = key.iter().try_fold(file, |value, name| value.get(name));
            self.host_env
                .get(&variable)
                .cloned()
                .or(in_file.and_then(Value::as_str).map(str::to_owned))
        };
        let (proxy, roots) =
            (text(&settings, &["http", "proxy"]), text(&settings, &["http", "cainfo"]));
        let mut tokens = Vec::new();
        for (name, registry) in
            self.cargo.get("registries").and_then(Value::as_table).into_iter().flatten()
        {
            let key = ["registries", name, "token"];
            let index = registry.get("index").and_then(Value::as_str);
            let index = index.and_then(|it| it.trim_start_matches("sparse+").parse().ok());
            if let (Some(index), Some(token)) =
                (index, text(&credentials, &key).or(text(&settings, &key)))
            {
                tokens.push((
                    name.replace('-', "_").to_uppercase(),
                    RegistryCredential::token(&index, "", &token),
                ));
            }
        }
        for (name, credential) in tokens {
            self.variables.insert(format!("CARGO_REGISTRIES_{name}_TOKEN"), NO_TOKEN.to_owned());
            self.credentials.push(credential);
        }
        proxy.iter().for_each(|proxy| self.upstream.use_proxy(Cargo, proxy));
        self.upstream.tls.root_files.extend(roots.map(PathBuf::from));
        self.take_variables(Cargo, VARIABLES);
        let providers = "CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS";
        self.variables.insert(providers.to_owned(), "cargo:token".to_owned());
    }

    fn keep(&mut self, key: &[&str], value: &Value) {
        if let Value::Table(table) = value {
            return table
                .iter()
                .for_each(|(name, value)| self.keep(&[key, &[name]].concat(), value));
        }
        let Some((name, parents)) = key.split_last().filter(|_| is_kept(key)) else { return };
        let value = match value.as_str() {
            Some(url) if ["index", "registry"].contains(name) => self.take(Cargo, url).into(),
            Some(text) => without_credentials(text).into(),
            None => value.clone(),
        };
        self.default_disabled
            .extend((key == ["source", "crates-io", "replace-with"]).then_some("cargo"));
        let table = parents.iter().try_fold(&mut self.cargo, |table, parent| {
            table.entry(*parent).or_insert(Table::new().into()).as_table_mut()
        });
        table.and_then(|table| table.insert((*name).to_owned(), value));
    }
}

fn is_kept(key: &[&str]) -> bool {
    KEPT.split_whitespace().any(|kept| {
        kept.split('.').count() == key.len()
            && kept.split('.').zip(key).all(|(kept, name)| kept == "*" || kept == *name)
    })
}
