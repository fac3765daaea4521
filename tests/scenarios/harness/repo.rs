//! A person's checkout.

use std::path::{Path, PathBuf};

use hedgerow_testkit::forge::git;

/// A git repository that a test commits to as a user would.
pub struct Repo {
    pub dir: PathBuf,
}

impl Repo {
    /// The default branch. It is not `main`, to catch code that assumes that name.
    pub const TRUNK: &str = "develop";

    pub fn init(dir: &Path) -> Self {
        std::fs::create_dir_all(dir).unwrap();
        git(dir, &["init", "--initial-branch", Self::TRUNK]);
        Self { dir: dir.canonicalize().unwrap() }
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        git(&self.dir, arguments)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.dir.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn commit(&self, files: &[(&str, &str)]) {
        files.iter().for_each(|(path, content)| self.write(path, content));
        self.git(&["add", "--all"]);
        self.git(&["commit", "--message", "A person's commit"]);
    }

    /// Returns the new commit.
    pub fn commit_on(&self, branch: &str, files: &[(&str, &str)]) -> String {
        let side = Self { dir: self.dir.with_extension("side") };
        self.git(&["worktree", "add", "--detach", side.dir.to_str().unwrap(), branch]);
        side.commit(files);
        let commit = side.git(&["rev-parse", "HEAD"]);
        self.git(&["worktree", "remove", side.dir.to_str().unwrap()]);
        self.git(&["update-ref", &format!("refs/heads/{branch}"), &commit]);
        commit
    }

    pub fn read(&self, revision: &str, path: &str) -> String {
        self.git(&["show", &format!("{revision}:{path}")])
    }

    pub fn files(&self, revision: &str) -> Vec<String> {
        self.git(&["ls-tree", "-r", "--name-only", revision]).lines().map(str::to_owned).collect()
    }

    /// The branch of the auditor's proposal.
    pub fn proposal_branch(&self) -> String {
        self.git(&["branch", "--list", "--format=%(refname:short)", "auditor/*"])
    }

    /// The subjects of the commits that the branch adds, oldest first.
    pub fn subjects(&self, branch: &str) -> Vec<String> {
        let range = format!("{}..{branch}", Self::TRUNK);
        self.git(&["log", "--reverse", "--format=%s", &range]).lines().map(str::to_owned).collect()
    }
}
