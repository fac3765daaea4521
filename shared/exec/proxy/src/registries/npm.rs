//! `.npmrc`, which pnpm, Bun and Yarn 1 read too.

use std::collections::BTreeMap;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hedgerow_formats::HostPattern;
use url::Url;

use super::{Registries, RegistryCredential, RegistryKind::Npm, key_values, without_credentials};

/// A setting whose name contains one of these words is not passed on to setup.
const SECRET_WORDS: &str = "auth token secret password username email otp key cert";

const USER_FILE: &str = "NPM_CONFIG_USERCONFIG";

type Settings = BTreeMap<String, String>;

impl Registries {
    /// The user's npm settings without secrets, if there are any.
    pub fn npmrc(&self) -> Option<&str> {
        self.files
            .iter()
            .find(|(variable, _)| *variable == USER_FILE)
            .map(|(_, text)| text.as_str())
    }

    pub(super) fn read_npm(&mut self, system: &Path) {
        let variable = |key: &str| {
            let name = format!("npm_config_{key}");
            self.host_env.get(&name).or(self.host_env.get(&name.to_uppercase())).cloned()
        };
        let node = self
            .host_env
            .get("PATH")
            .and_then(|path| which::which_in("node", Some(path), "/").ok());
        let beside_node =
            node.and_then(|it| Some(it.canonicalize().ok()?.ancestors().nth(2)?.join("etc/npmrc")));
        let files = [
            Some(system.join("npmrc")),
            variable("globalconfig").map(Into::into).or(beside_node),
            variable("userconfig").map(Into::into).or(self.in_home(".npmrc")),
        ];
        let overrides = ["registry", "cafile", "https_proxy"].map(|key| (key, variable(key)));
        let mut settings = Settings::new();
        for file in files.into_iter().flatten() {
            let parsed = self.parse("npm", &file, key_values);
            for (key, value) in parsed.into_iter().flatten() {
                settings.insert(key, value.trim_matches(['"', '\'']).to_owned());
            }
        }
        for (key, value) in overrides {
            settings.extend(value.map(|value| (key.replace('_', "-"), value)));
        }

        let mut text = String::new();
        for (key, value) in &settings {
            let is_secret = SECRET_WORDS.split(' ').any(|word| key.to_lowercase().contains(word));
            match key.as_str() {
                _ if key == "registry" || key.ends_with(":registry") => {
                    self.default_disabled.extend((key == "registry").then_some("npm"));
                    let value = self.expand(value);
                    text += &format!("{key}={}\n", self.take(Npm, &value));
                }
                "proxy" | "https-proxy" => self.upstream.use_proxy(Npm, &self.expand(value)),
                "cafile" => self.upstream.tls.root_files.push(self.expand(value).into()),
                "ca" | "ca[]" => self.upstream.tls.roots += &(value.replace("\\n", "\n") + "\n"),
                "noproxy" => self.upstream.no_proxy += &format!(",{value}"),
                // Setup must not see the values of hedgerow's variables.
                _ if is_secret || key.starts_with("//") || value.contains("${") => {}
                _ => text += &format!("{key}={}\n", without_credentials(value)),
            }
        }
        self.files.extend((!text.is_empty()).then_some((USER_FILE, text)));
        self.take_variables(Npm, "NPM_CONFIG_REGISTRY npm_config_registry");
        self.take_npm_credentials(&settings);
        if settings.get("strict-ssl").is_some_and(|it| it == "false") {
            let indexes = self.indexes.iter().filter(|index| index.ecosystem == Npm);
            let hosts = indexes.filter_map(|index| index.url.host_str().map(str::to_owned));
            self.upstream.unverified.extend(hosts);
        }
    }

    /// Reads `//HOST/PATH/:_authToken` and similar keys. A key without a URL applies to `registry`.
    fn take_npm_credentials(&mut self, settings: &Settings) {
        for (key, value) in settings {
            let (place, name) = key.rsplit_once(':').unwrap_or(("", key));
            let Some(scope) = self.npm_scope(place, settings) else { continue };
            let value = self.expand(value);
            let decoded = || String::from_utf8(BASE64_STANDARD.decode(&value).ok()?).ok();
            let credential = match name {
                _ if value.is_empty() => None,
                "_authToken" => Some(RegistryCredential::token(&scope, "Bearer", &value)),
                "_auth" => decoded().and_then(|pair| {
                    pair.split_once(':')
                        .map(|(user, password)| RegistryCredential::basic(&scope, user, password))
                }),
                "_password" => {
                    let user = settings.get(&key.replace("_password", "username"));
                    user.zip(decoded()).map(|(user, password)| {
                        RegistryCredential::basic(&scope, &self.expand(user), &password)
                    })
                }
                _ => None,
            };
            if let Some(credential) = credential {
                // Allow the registry too: the project's `.npmrc` may map a scope to it.
                self.indexes.push(super::RegistryIndex::new(scope, Npm));
                self.credentials.push(credential);
            }
        }
    }

    /// These keys have no scheme. Plain HTTP is used only for loopback or an `http://` registry.
    fn npm_scope(&self, place: &str, settings: &Settings) -> Option<Url> {
        if place.is_empty() {
            return without_credentials(&self.expand(settings.get("registry")?)).parse().ok();
        }
        let place = self.expand(place.strip_prefix("//")?);
        let plain = Url::parse(&format!("http://{place}")).ok()?;
        let is_plain = HostPattern::of(&plain)?.is_loopback()
            && self
                .indexes
                .iter()
                .all(|it| it.url.scheme() == "http" || it.url.port() != plain.port())
            || self.indexes.iter().any(|index| index.url.origin() == plain.origin());
        if is_plain { Some(plain) } else { format!("https://{place}").parse().ok() }
    }

    /// Fills in `${NAME}` and `${NAME?}`.
    fn expand(&self, text: &str) -> String {
        let mut parts = text.split("${");
        let start = parts.next().unwrap_or_default().to_owned();
        parts.fold(start, |done, part| {
            let (name, rest) = part.split_once('}').unwrap_or((part, ""));
            done + self.host_env.get(name.trim_end_matches('?')).map_or("", String::as_str) + rest
        })
    }
}
