//! Go's variables, and the file in which `go env -w` keeps them.

use super::{Registries, RegistryKind::Go, key_values};

const NAMES: [&str; 5] = ["GOPROXY", "GOPRIVATE", "GONOPROXY", "GOSUMDB", "GONOSUMDB"];

impl Registries {
    pub(super) fn read_go(&mut self) {
        let file = self.path("GOENV").or_else(|| self.in_config("go/env"));
        let stored = file.and_then(|file| self.parse("go", &file, key_values));
        for name in NAMES {
            let in_file = stored.iter().flatten().find(|(key, _)| key == name);
            let Some(value) = self.host_env.get(name).or(in_file.map(|it| &it.1)).cloned() else {
                continue;
            };
            // Go bypasses the proxy for loopback hosts, unless the name has a trailing dot.
            let value = ["//localhost:", "//127.0.0.1:"]
                .iter()
                .fold(self.take(Go, &value), |value, host| value.replace(host, "//localhost.:"));
            self.variables.insert(name.to_owned(), value);
        }
    }
}
