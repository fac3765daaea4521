//! Harmless files in place of hidden settings, because some tools stop at one that they cannot read.
//!
//! With mounts, each lies over the file that it replaces. Without, variables send the tools there.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::logins;
use crate::environment::OsEnv;

#[derive(Clone, Debug, Default)]
pub(super) struct SubstituteFiles {
    /// Holds them all, if there are any.
    pub folder: Option<PathBuf>,
    /// For each hidden file, the one in its place.
    pub files: BTreeMap<PathBuf, PathBuf>,
    pub variables: OsEnv,
}

impl SubstituteFiles {
    pub(super) fn write(hidden: &[PathBuf], folder: &Path) -> io::Result<Self> {
        let mut made = Self::default();
        for (number, file) in hidden.iter().filter(|file| file.is_file()).enumerate() {
            let (name, place) =
                (file.file_name().unwrap_or_default(), folder.join(number.to_string()));
            let (mut stand_in, mut text) = (place.join(name), String::new());
            fs::create_dir_all(&place)?;
            // pip and npm pass over a file that they cannot read.
            let variable: Option<(&str, OsString)> = match name.to_str() {
                Some("gitconfig") => Some(("GIT_CONFIG_NOSYSTEM", "1".into())),
                Some("uv.toml") => {
                    // uv reads the first that it finds here, and then not the one in `/etc/uv`.
                    fs::create_dir(place.join("uv"))?;
                    stand_in = place.join("uv").join(name);
                    Some(("XDG_CONFIG_DIRS", place.into()))
                }
                Some("settings.xml") => {
                    text = logins::maven_settings_without(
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
            fs::write(&stand_in, text)?;
            made.variables.extend(variable.map(|(name, value)| (name.into(), value)));
            made.files.insert(file.clone(), stand_in);
            made.folder = Some(folder.to_owned());
        }
        Ok(made)
    }
}
