//! The wrappers and hooks that make runners write reports, and the variables that load them.
//!
//! They are active only while the wrappers' folder is on `PATH`. The outermost runner removes it,
//! so a runner that a test starts is neither changed nor counted.

use std::collections::BTreeMap;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::{PYTHON_HOOK_FILES, files};

/// The scripts hard-code these two names.
const WRAPPERS_FOLDER: &str = "hedgerow-test-runners";
pub const REPORTS_FOLDER: &str = "reports";

macro_rules! embedded {
    ($folder:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!("../scripts/", $folder, "/", $name)))),*]
    };
}

const WRAPPERS: &[(&str, &str)] = embedded!("path": "cargo", "ctest", "go", "node");
const PYTHON: &[(&str, &str)] = embedded!("python": "sitecustomize.py");
const SUPPORT: &[(&str, &str)] = embedded!("support":
    "cargo-chosen.sh", "cargo-runner", "common.sh", "go-text.awk", "libtest.sh", "linters",
    "node-hook.cjs", "node-test-reporter.cjs", "node-tests-only.cjs", "python-tests-only.py",
    "ruby-hook.rb", "rustdoc"
);
const LINTERS: &str = include_str!("../scripts/support/linters");
const SKIP_LINTER: &str = include_str!("../scripts/support/skip-linter");

pub fn write(scratch: &Path) -> io::Result<()> {
    let support = scratch.join("support");
    // A JSON string is a TOML string too.
    let quoted = |name| serde_json::to_string(&support.join(name));
    let cargo = format!(
        "build.rustdoc = {}\ntarget.'cfg(all())'.runner = [{}]\n",
        quoted("rustdoc")?,
        quoted("cargo-runner")?
    );
    write_all(&support, &[SUPPORT, &[("cargo.toml", &cargo)]].concat())?;
    write_all(&scratch.join(WRAPPERS_FOLDER), WRAPPERS)?;
    write_all(&scratch.join("python"), &[PYTHON, PYTHON_HOOK_FILES].concat())?;
    fs::create_dir(scratch.join(REPORTS_FOLDER))
}

pub fn write_linter_wrappers(scratch: &Path) -> io::Result<()> {
    let wrappers = Vec::from_iter(LINTERS.lines().chain(["uv", "uvx"]).map(|it| (it, SKIP_LINTER)));
    write_all(&scratch.join(WRAPPERS_FOLDER), &wrappers)
}

fn write_all(folder: &Path, files: &[(&str, &str)]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    files.iter().try_for_each(|(name, text)| {
        let mut options = OpenOptions::new();
        options.write(true).create_new(true).mode(0o755);
        options.open(folder.join(name))?.write_all(text.as_bytes())
    })
}

pub fn activate(scratch: &Path, dir: &Path, env: &mut BTreeMap<String, String>) {
    let Some(path) = env.get("PATH") else { return };
    // `PATH` and `NODE_OPTIONS` have no way to quote these characters.
    let Some(scratch) = scratch.to_str().filter(|it| !it.contains([':', '"', '\\'])) else {
        return;
    };
    let wrappers = format!("{scratch}/{WRAPPERS_FOLDER}");
    for wrapper in files::regular_files(Path::new(&wrappers)) {
        let name = wrapper.file_name().unwrap_or_default();
        // Remove wrappers of missing programs, so that `command -v` gives the true answer.
        if !path.split(':').any(|folder| dir.join(folder).join(name).is_file()) {
            // If removal fails, the wrapper itself reports that the program was not found.
            let _ = fs::remove_file(&wrapper);
        }
    }

    let mut prepend = |name: &str, value: String, separator: char| {
        let joined = match env.get(name).filter(|it| !it.is_empty()) {
            Some(rest) => format!("{value}{separator}{rest}"),
            None => value,
        };
        env.insert(name.to_owned(), joined);
    };
    prepend("PATH", wrappers, ':');
    prepend("PYTHONPATH", format!("{scratch}/python"), ':');
    prepend("NODE_OPTIONS", format!("--require \"{scratch}/support/node-hook.cjs\""), ' ');
    if !scratch.contains(char::is_whitespace) {
        prepend("RUBYOPT", format!("-r{scratch}/support/ruby-hook.rb"), ' ');
    }
}
