//! The commands that are never run, and why.

use hedgerow_formats::in_list;

use super::{CommandInfo, cannot_run, forbidden};
use crate::shell::Argv;

pub(crate) const PUBLISHES: &str = "it publishes, deploys or pushes";
pub(crate) const SECRET: &str = "it needs a secret";
pub(crate) const NETWORK: &str = "it needs the network";
pub(crate) const SYSTEM: &str = "it changes the system, or needs root";
pub(crate) const CONTAINERS: &str = "it needs containers";
pub(crate) const MAY_FAIL: &str = "CI ignores its failure";
pub(crate) const ONLY_IN_CI: &str = "it uses a value that exists only in CI";
pub(crate) const VERIFIES_NOTHING: &str = "it is not known to verify anything";
pub(crate) const COVERAGE: &str = "it only reports coverage";
pub(crate) const CHANGES_VERSIONS: &str = "it changes the versions of dependencies";
pub(crate) const PACKAGES: &str = "it makes or checks a package for release";

const PUBLISHERS: &str = "gh glab hub aws gcloud gsutil az kubectl helm ssh scp sftp netlify \
    vercel wrangler firebase flyctl heroku surge semantic-release release-it release-plz goreleaser \
    changeset ghp-import gh-pages mike pkg-pr-new np bumpversion bump2version cosign chromatic";
const UPLOADERS: &str = "codecov codecovcli coveralls goveralls smokeshow sonar-scanner \
    python-codacy-coverage cc-test-reporter";
const ONLINE: &str = "curl wget pip-audit safety govulncheck nancy snyk trivy lychee linkchecker \
    markdown-link-check bundle-audit bundler-audit osv-scanner nc ping";
const SYSTEM_TOOLS: &str = "sudo su apt apt-get add-apt-repository apt-key dpkg apk yum dnf zypper \
    pacman brew choco snap systemctl service sysctl update-alternatives locale-gen useradd adduser";

pub(super) fn read(args: &Argv) -> Option<CommandInfo> {
    let (program, action) = (args.program(), args.at(args.first_operand("-C -c")));
    let is_manager = in_list(
        "npm pnpm yarn bun lerna jsr deno cargo uv poetry pdm hatch flit maturin twine gem vsce",
        program,
    );
    Some(match (program, action) {
        _ if in_list(PUBLISHERS, program) => forbidden(PUBLISHES),
        (
            _,
            "publish" | "upload" | "push" | "login" | "release" | "deploy" | "yank" | "unpublish",
        ) if is_manager => forbidden(PUBLISHES),
        ("yarn", "npm") if args.has("publish") => forbidden(PUBLISHES),
        ("git" | "docker" | "podman", "push" | "login") | ("mkdocs", "gh-deploy") => {
            forbidden(PUBLISHES)
        }
        ("terraform" | "tofu" | "pulumi", "apply" | "destroy" | "up") => forbidden(PUBLISHES),
        _ if in_list(UPLOADERS, program) => cannot_run("it uploads a report"),
        _ if in_list(SYSTEM_TOOLS, program) => cannot_run(SYSTEM),
        _ if in_list(ONLINE, program) => cannot_run(NETWORK),
        (_, "audit" | "outdated") if is_manager => cannot_run(NETWORK),
        ("git", "clone" | "fetch" | "pull" | "ls-remote") => cannot_run(NETWORK),
        ("docker" | "docker-compose" | "podman" | "cross" | "cibuildwheel" | "kind", _) => {
            cannot_run(CONTAINERS)
        }
        (
            "conda" | "mamba" | "micromamba" | "pixi" | "nix" | "nix-shell" | "bazel" | "dotnet",
            _,
        ) => cannot_run(format!("hedgerow does not set up {program}")),
        ("composer" | "php" | "cpanm" | "prove" | "mix" | "swift" | "dart" | "flutter", _) => {
            cannot_run(format!("hedgerow does not set up {program}"))
        }
        _ if args.at(0).contains("vendor/bin/") => cannot_run("hedgerow does not set up php"),
        ("wasm-pack" | "playwright" | "cypress", "test" | "run" | "install") => {
            cannot_run("it needs a browser")
        }
        ("twine" | "check-wheel-contents", _) => cannot_run(PACKAGES),
        ("towncrier" | "commitlint" | "gitlint" | "cz" | "diff-cover", _) => {
            cannot_run("it checks a pull request, not a commit's files")
        }
        _ => return None,
    })
}
