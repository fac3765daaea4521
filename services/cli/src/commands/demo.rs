//! `demo`: the real loop, on a small project that comes with the program.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use hedgerow_sandbox::{CommandSpec, Runner, Sandbox};
use hedgerow_settings::Environment;

use crate::app::CliContext;
use crate::args::GlobalOptions;
use crate::exit::usage;
use crate::logging::tell;

const PROJECT: [(&str, &str); 6] = [
    (".gitignore", "/target\n/Cargo.lock\n"),
    ("Cargo.toml", include_str!("../../demo/Cargo.toml.in")),
    ("src/lib.rs", include_str!("../../demo/src/lib.rs")),
    ("src/beds.rs", include_str!("../../demo/src/beds.rs")),
    ("src/harvest.rs", include_str!("../../demo/src/harvest.rs")),
    ("src/watering.rs", include_str!("../../demo/src/watering.rs")),
];

/// The user's own data folder, so that `show` and `why` work afterwards, and nothing else of
/// theirs: the demo spends no money and touches no fleet.
pub fn isolate(environment: Environment, options: &mut GlobalOptions) -> Result<Environment> {
    (options.model, options.config) = (None, None);
    // Its code is our own, so it can do without a sandbox where there is none.
    options.no_sandbox |= Sandbox::probe().is_err();
    Ok(Environment::from_map([("HEDGEROW_HOME", environment.home)])?)
}

pub async fn demo(app: &CliContext, folder: Option<PathBuf>) -> Result<ExitCode> {
    let folder = match folder {
        Some(folder) if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) => {
            return Err(usage(format!("{} is not empty; name a new folder", folder.display())));
        }
        Some(folder) => folder,
        None => tempfile::Builder::new().prefix("hedgerow-demo-").tempdir()?.keep(),
    };
    plant(&folder)
        .await
        .with_context(|| format!("cannot make the project in {}", folder.display()))?;
    let repo = app.repo(&std::path::absolute(&folder)?.to_string_lossy())?;
    tell(format!("A small untidy Rust project is in {repo}. Tending it now, with no model.\n"));
    let status = super::run::run(app, &repo, false, 2).await?;
    let audit = app.store().audit(&repo).await?;
    let has_failed = audit.outcome.is_some_and(|outcome| !outcome.failures.is_empty());
    Ok(if has_failed { ExitCode::FAILURE } else { status })
}

async fn plant(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder.join("src"))?;
    for (path, text) in PROJECT {
        std::fs::write(folder.join(path), text)?;
    }
    // The identity stays in this repository's settings, so that a merge works on a bare machine.
    let steps: [&[&str]; 5] = [
        &["init", "--initial-branch=main"],
        &["config", "user.name", "hedgerow demo"],
        &["config", "user.email", "hedgerow@localhost"],
        &["add", "."],
        &["commit", "--message=Plant the allotment"],
    ];
    for arguments in steps {
        let git = CommandSpec::program("git")
            .args(arguments)
            .dir(folder)
            .env("GIT_CONFIG_GLOBAL", "/dev/null");
        let output = Runner::default().run(git).await?;
        ensure!(output.success(), "git {} failed: {}", arguments[0], output.text());
    }
    Ok(())
}
