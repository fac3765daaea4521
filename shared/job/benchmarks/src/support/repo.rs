//! A generated git repository for a benchmark.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use hedgerow_domain::RepoId;
use hedgerow_forge::{RepoAddress, WebUrls};
use hedgerow_formats::BACKLOG_DIR;
use hedgerow_settings::{Environment, REPO_FILE};
use tokio::process::Command;

pub const DEFAULT_FILES: usize = 100;
pub const CHECK: &str = "test -s README.md";
const FILES_PER_FOLDER: usize = 20;
const LINES_PER_FILE: usize = 100;

/// hedgerow runs git without automatic maintenance, so the baseline script does too.
const GIT_SETTINGS: &str = "[user]\nname = bench\nemail = bench@localhost\n\
                            [maintenance]\nauto = false\n[receive]\nautogc = false\n";

/// A bare repository, and a clone in which the benchmark files and merges tasks.
pub struct BenchRepo {
    folder: PathBuf,
    pub id: RepoId,
}

impl BenchRepo {
    /// Creates `folder`, which must not exist.
    pub async fn create(folder: PathBuf, files: usize) -> Result<Self> {
        std::fs::create_dir(&folder)?;
        std::fs::write(folder.join("gitconfig"), GIT_SETTINGS)?;
        let init = ["init", "--quiet", "--bare", "--template=", "--initial-branch=main", "origin"];
        run_to_success(isolated("git", &folder).args(init)).await?;
        let hosts = WebUrls::of(&Environment::from_process()?);
        let id = RepoAddress::parse(&folder.join("origin").to_string_lossy(), &hosts)?.to_string();
        let repo = Self { folder, id: RepoId::new(id) };

        repo.clone_as("person").await?;
        let settings = format!(
            "setup = []\nchecks = ['{CHECK}']\naudit.detectors = []\nlimits.open_prs = 10000\n"
        );
        repo.write(REPO_FILE, &settings)?;
        repo.write("README.md", "A repository for a benchmark.\n")?;
        repo.write("notes/README.md", "Each task adds a note here.\n")?;
        for number in 0..files {
            let line = |line| format!("This is line {line} of file {number}.\n");
            let path = format!("src/{}/{number}.txt", number / FILES_PER_FOLDER);
            repo.write(&path, &(0..LINES_PER_FILE).map(line).collect::<String>())?;
        }
        repo.push("Begin").await?;
        Ok(repo)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Makes a clone of that name in [`Self::folder`].
    pub async fn clone_as(&self, name: &str) -> Result<()> {
        let clone = ["clone", "--quiet", "--no-local", "--template=", "origin", name];
        run_to_success(self.command("git").args(clone)).await
    }

    pub async fn file_tasks(&self, names: &[String]) -> Result<()> {
        for name in names {
            let text = format!("# Add {name}\n\nCreate `notes/{name}.txt`, holding `{name}`.\n");
            self.write(&format!("{BACKLOG_DIR}/{name}.md"), &text)?;
        }
        self.push("File tasks").await
    }

    /// Pushes one commit with these paths and texts.
    pub async fn add_files(&self, files: impl Iterator<Item = (String, String)>) -> Result<()> {
        for (path, text) in files {
            self.write(&path, &text)?;
        }
        self.push("Add files").await
    }

    /// Merges the task's branch and deletes it. It fails if the task was not really done.
    pub async fn merge(&self, name: &str) -> Result<()> {
        let branch = format!("gardener/{name}");
        self.git(&["pull", "--quiet", "--ff-only", "origin", &branch]).await?;
        let note = self.folder.join(format!("person/notes/{name}.txt"));
        ensure!(note.exists(), "{branch} does not add its note");
        self.git(&["push", "--quiet", "origin", "HEAD:main", &format!(":{branch}")]).await
    }

    pub async fn pull(&self) -> Result<()> {
        self.git(&["pull", "--quiet", "--ff-only", "origin", "main"]).await
    }

    /// A command for `program`, in an environment where git reads none of the user's settings.
    pub fn command(&self, program: &str) -> Command {
        isolated(program, &self.folder)
    }

    fn write(&self, path: &str, text: &str) -> Result<()> {
        let file = self.folder.join("person").join(path);
        file.parent().map(std::fs::create_dir_all).transpose()?;
        Ok(std::fs::write(file, text)?)
    }

    async fn push(&self, message: &str) -> Result<()> {
        self.git(&["add", "--all"]).await?;
        self.git(&["commit", "--quiet", "--message", message]).await?;
        self.git(&["push", "--quiet", "origin", "HEAD:main"]).await
    }

    async fn git(&self, arguments: &[&str]) -> Result<()> {
        run_to_success(self.command("git").args(["-C", "person"]).args(arguments)).await
    }
}

fn isolated(program: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .current_dir(folder)
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .env("GIT_CONFIG_GLOBAL", folder.join("gitconfig"))
        .stdin(Stdio::null())
        .kill_on_drop(true);
    command
}

pub async fn run_to_success(command: &mut Command) -> Result<()> {
    let name = command.as_std().get_program().to_string_lossy().into_owned();
    let output = command.output().await.with_context(|| format!("cannot run {name}"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{name} failed ({}): {}", output.status, stderr.trim());
    Ok(())
}
