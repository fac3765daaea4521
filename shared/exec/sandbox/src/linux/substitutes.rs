//! Harmless substitutes for hidden settings files, because some tools fail on an unreadable one.
//! With mounts, each covers the original. Without mounts, variables point the tools at it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::credentials;
use crate::environment::OsEnv;

#[derive(Clone, Debug, Default)]
pub(super) struct SubstituteFiles {
    /// The folder that contains the substitutes, if there are any.
    pub folder: Option<PathBuf>,
    /// Maps each hidden file to its substitute.
    pub files: BTreeMap<PathBuf, PathBuf>,
    pub variables: OsEnv,
}

impl SubstituteFiles {
    pub(super) fn write(hidden: &[PathBuf], folder: &Path) -> io::Result<Self> {
        let mut made = Self::default();
        for (number, file) in hidden.iter().filter(|file| file.is_file()).enumerate() {
            let (name, place) =
                (file.file_name().unwrap_or_default(), folder.join(number.to_string()));
            let (mut substitute, mut text) = (place.join(name), String::new());
            fs::create_dir_all(&place)?;
            // pip and npm ignore an unreadable file, so they need no variable.
            let variable: Option<(&str, OsString)> = match name.to_str() {
                Some("gitconfig") => Some(("GIT_CONFIG_NOSYSTEM", "1".into())),
                Some("uv.toml") => {
                    // uv reads the first file that it finds here, instead of the one in `/etc/uv`.
                    fs::create_dir(place.join("uv"))?;
                    substitute = place.join("uv").join(name);
                    Some(("XDG_CONFIG_DIRS", place.into()))
                }
                Some("settings.xml") => {
                    text = credentials::maven_without_credentials(
                        &fs::read_to_string(file).unwrap_or_default(),
                    );
                    std::os::unix::fs::symlink(
                        file.with_file_name("logging"),
                        place.join("logging"),
                    )?;
                    Some((
                        "MAVEN_OPTS",
                        [OsStr::new("-Dmaven.conf="), place.as_ref()].into_iter().collect(),
                    ))
                }
                _ => None,
            };
            fs::write(&substitute, text)?;
            made.variables.extend(variable.map(|(name, value)| (name.into(), value)));
            made.files.insert(file.clone(), substitute);
            made.folder = Some(folder.to_owned());
        }
        Ok(made)
    }
}
