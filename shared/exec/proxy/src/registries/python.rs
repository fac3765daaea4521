//! pip's and uv's settings.

use std::collections::BTreeMap;
use std::path::Path;

use hedgerow_formats::parse_ini;
use toml::{Table, Value};
use url::Url;

use super::{Registries, RegistryCredential, RegistryKind::Python, without_credentials};

const PIP_VARIABLES: &str = "PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_NO_INDEX PIP_FIND_LINKS \
    PIP_TRUSTED_HOST PIP_DEFAULT_TIMEOUT";
const UV_VARIABLES: &str = "UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL \
    UV_FIND_LINKS UV_NATIVE_TLS UV_OFFLINE";
const URL_KEYS: [&str; 4] = ["index-url", "extra-index-url", "find-links", "url"];

impl Registries {
    pub(super) fn read_pip(&mut self, system: &Path) {
        let named = self.path("PIP_CONFIG_FILE");
        // pip's order of precedence. `PIP_CONFIG_FILE` replaces the user's files.
        let mut files = vec![system.join("xdg/pip/pip.conf"), system.join("pip.conf")];
        match named {
            Some(none) if none == Path::new("/dev/null") => {
                self.variables.insert("PIP_CONFIG_FILE".to_owned(), "/dev/null".to_owned());
                files.clear();
            }
            Some(file) if file.exists() => files.push(file),
            _ => {
                files.extend(self.in_home(".pip/pip.conf"));
                files.extend(self.in_config("pip/pip.conf"));
            }
        }
        let mut settings = BTreeMap::new();
        for file in files {
            let parsed = self.parse("pip", &file, |text| parse_ini(text).ok());
            for (section, values) in parsed.unwrap_or_default() {
                for (key, value) in values {
                    let key = key.to_lowercase().trim_start_matches('-').replace('_', "-");
                    settings.insert((section.to_lowercase(), key), value);
                }
            }
        }
        let (mut text, mut last_section) = (String::new(), String::new());
        for ((section, key), value) in settings {
            let Some(value) = self.take_pip_setting(&key, &value) else { continue };
            if section != last_section {
                text += &format!("[{section}]\n");
                last_section = section;
            }
            text += &format!("{key} = {}\n", value.replace('\n', "\n    "));
        }
        self.files.extend((!text.is_empty()).then_some(("PIP_CONFIG_FILE", text)));

        self.take_variables(Python, PIP_VARIABLES);
        for key in ["proxy", "cert", "client-cert", "trusted-host"] {
            let name = format!("PIP_{}", key.replace('-', "_").to_uppercase());
            if let Some(value) = self.host_env.get(&name).cloned() {
                self.take_pip_setting(key, &value);
            }
        }
        self.default_disabled.extend(self.host_env.contains_key("PIP_INDEX_URL").then_some("pip"));
    }

    /// Records a setting, and returns the value that setup gets, if any.
    fn take_pip_setting(&mut self, key: &str, value: &str) -> Option<String> {
        match key {
            "proxy" => self.upstream.use_proxy(Python, value),
            "cert" => self.upstream.tls.root_files.push(value.into()),
            "client-cert" => self.upstream.tls.identity = Some(value.into()),
            "trusted-host" => {
                self.upstream.unverified.extend(value.split_whitespace().map(str::to_owned));
                return Some(value.to_owned());
            }
            _ if URL_KEYS.contains(&key) => {
                self.default_disabled.extend((key == "index-url").then_some("pip"));
                return Some(self.take(Python, value));
            }
            _ => return Some(without_credentials(value)),
        }
        None
    }

    pub(super) fn read_uv(&mut self, system: &Path) {
        let files = match self.path("UV_CONFIG_FILE") {
            Some(named) => vec![Some(named)],
            None => vec![Some(system.join("uv/uv.toml")), self.in_config("uv/uv.toml")],
        };
        let mut settings = Table::new();
        for file in files.into_iter().flatten() {
            let table = self.parse("uv", &file, |text| text.parse::<Table>().ok());
            for (key, mut value) in table.unwrap_or_default() {
                // uv joins lists, with the later file's entries first.
                if let (Some(list), Some(Value::Array(earlier))) =
                    (value.as_array_mut(), settings.remove(&key))
                {
                    list.extend(earlier);
                }
                settings.insert(key, value);
            }
        }
        if !settings.is_empty() {
            self.take_uv_table(&mut settings);
            self.files.push(("UV_CONFIG_FILE", settings.to_string()));
        }

        self.take_variables(Python, UV_VARIABLES);
        let lists = ["UV_INDEX", "UV_DEFAULT_INDEX"].map(|name| self.variables.get(name).cloned());
        for index in lists.iter().flatten().flat_map(|list| list.split_whitespace()) {
            if let Some((name, url)) = index.split_once('=') {
                self.take_uv_credential(name, url);
            }
        }
        let has_default =
            ["UV_DEFAULT_INDEX", "UV_INDEX_URL"].iter().any(|it| self.host_env.contains_key(*it));
        self.default_disabled.extend(has_default.then_some("uv"));
    }

    fn take_uv_table(&mut self, table: &mut Table) {
        // With these keys set, uv refuses to send a request unless it has credentials itself.
        table.retain(|key, _| !matches!(key, "authenticate" | "keyring-provider"));
        for key in ["http-proxy", "https-proxy"] {
            if let Some(Value::String(proxy)) = table.remove(key) {
                self.upstream.use_proxy(Python, &proxy);
            }
        }
        if table.contains_key("index-url") || table.get("default") == Some(&Value::Boolean(true)) {
            self.default_disabled.insert("uv");
        }
        table.iter_mut().for_each(|(key, value)| self.take_uv_value(key, value));
        let text = |key| table.get(key).and_then(Value::as_str);
        if let (Some(name), Some(url)) = (text("name"), text("url")) {
            self.take_uv_credential(name, url);
        }
    }

    fn take_uv_value(&mut self, key: &str, value: &mut Value) {
        match value {
            Value::Table(table) => self.take_uv_table(table),
            Value::Array(list) => list.iter_mut().for_each(|it| self.take_uv_value(key, it)),
            Value::String(text) if URL_KEYS.contains(&key) => *text = self.take(Python, text),
            Value::String(host) if key == "allow-insecure-host" => {
                self.upstream.unverified.push(host.clone());
            }
            Value::String(text) => *text = without_credentials(text),
            _ => {}
        }
    }

    fn take_uv_credential(&mut self, index: &str, url: &str) {
        let index = index.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let [user, password] =
            ["USERNAME", "PASSWORD"].map(|it| self.host_env.get(&format!("UV_INDEX_{index}_{it}")));
        if let (Ok(url), Some(password)) = (Url::parse(url), password) {
            self.credentials.push(RegistryCredential::basic(
                &url,
                user.map_or("", String::as_str),
                password,
            ));
        }
    }
}
