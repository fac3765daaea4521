mod rules;
#[cfg(target_os = "linux")]
mod serving;
mod settings;

use std::path::Path;

use tempfile::TempDir;

use crate::Registries;

/// The settings of a user with these variables, and these files in their home. `etc` is the system's.
fn registries(variables: &[(&str, &str)], files: &[(&str, &str)]) -> (Registries, TempDir) {
    let home = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = home.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let host_env =
        [("HOME", home.path().to_str().unwrap())].into_iter().chain(variables.iter().copied());
    let host_env = host_env.map(|(name, value)| (name.to_owned(), value.to_owned()));
    (Registries::read(host_env.collect(), &Path::join(home.path(), "etc")), home)
}
