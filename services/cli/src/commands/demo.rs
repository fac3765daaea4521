//! `demo`: a real run on a small project that is compiled into the program.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use hedgerow_sandbox::{CommandSpec, Runner, Sandbox};
use hedgerow_settings::Environment;

use crate::args::GlobalOptions;
use crate::context::CliContext;
use crate::error::{CommandError, Result};
use crate::logging::notify;

const PROJECT: [(&str, &str); 8] = [
    (".gitignore", "/target\n/Cargo.lock\n"),
    ("Cargo.toml", include_str!("../../demo/Cargo.toml.in")),
    ("README.md", include_str!("../../demo/README.md.in")),
    ("src/lib.rs", include_str!("../../demo/src/lib.rs")),
    ("src/beds.rs", include_str!("../../demo/src/beds.rs")),
    ("src/harvest.rs", include_str!("../../demo/src/harvest.rs")),
    ("src/sowing.rs", include_str!("../../demo/src/sowing.rs")),
    ("src/watering.rs", include_str!("../../demo/src/watering.rs")),
];

pub async fn demo(
    environment: Environment,
    mut options: GlobalOptions,
    folder: Option<PathBuf>,
) -> Result<ExitCode> {
    // Keep only the user's data folder, so that `show` and `why` work afterwards. Without their
    // keys and servers, the demo cannot spend money or touch a fleet.
    let environment = Environment::from_map([("HEDGEROW_HOME", environment.home)])?;
    (options.model, options.config) = (None, None);
    // The project's code is trusted, so it may run on a machine that has no sandbox.
    options.no_sandbox |= Sandbox::probe().is_err();
    let app = CliContext::open(environment, &options).await?;
    let outcome = run_project(&app, folder).await;
    app.log.close().await;
    outcome
}

async fn run_project(app: &CliContext, folder: Option<PathBuf>) -> Result<ExitCode> {
    let folder = match folder {
        Some(folder) if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) => {
            return Err(CommandError::usage(format!("{} is not empty", folder.display()))
                .hint("Name a new folder."));
        }
        Some(folder) => folder,
        None => tempfile::Builder::new().prefix("hedgerow-demo-").tempdir()?.keep(),
    };
    create_project(&folder)
        .await
        .with_context(|| format!("cannot make the project in {}", folder.display()))?;
    let repo = app.repo(&std::path::absolute(&folder)?.to_string_lossy())?;
    notify(format!(
        "A small untidy Rust project is in {repo}. Running hedgerow on it, with no model.\n"
    ));
    let status = super::run::run(app, repo.clone().into(), false, 2).await?;
    let audit = app.store().audit(&repo).await?;
    let has_failed = audit.outcome.is_some_and(|outcome| !outcome.failures.is_empty());
    Ok(if has_failed { ExitCode::FAILURE } else { status })
}

async fn create_project(folder: &Path) -> anyhow::Result<()> {
    std::fs::create_dir_all(folder.join("src"))?;
    for (path, text) in PROJECT {
        std::fs::write(folder.join(path), text)?;
    }
    // Store an identity in the repository, so that a merge works on a machine that has none.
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
