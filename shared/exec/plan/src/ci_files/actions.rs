//! What well-known GitHub actions do.

use hedgerow_formats::{in_list, pattern};

use crate::commands::{Context, python_tool, refusals};
use crate::draft::UnitDraft;
use crate::ecosystems::python_version;
use crate::text::{UNKNOWN, mentions, names_publishing, option_args, quote};
use crate::{Installer, StepEnv, ToolSpec};

/// Words in the names of actions that neither verify nor install the project.
const PLUMBING: &str = "checkout cache artifact setup install toolchain harden filter changed \
    alls cancel skip matcher matchers ccache sccache disk";
/// Actions that only install a Python tool: the action, its package, and its version input.
const PYTHON_INSTALLERS: &[(&str, &str, &str)] = &[
    ("astral-sh/setup-uv", "uv", "version"),
    ("snok/install-poetry", "poetry", "version"),
    ("abatilo/actions-poetry", "poetry", "poetry-version"),
    ("pdm-project/setup-pdm", "pdm", "version"),
];

/// Applies an action to the job. Returns an equivalent shell script, if the action needs one.
pub(super) fn apply(
    uses: &str,
    with: &StepEnv,
    draft: &mut UnitDraft,
    context: &mut Context,
) -> Option<String> {
    let (name, revision) = uses.split_once('@').unwrap_or((uses, ""));
    // Gitea and Forgejo allow a full URL.
    let name = pattern!("^https?://[^/]+/").replace(name, "").to_lowercase();
    let input = |key: &str| {
        with.get(key).map(|it| it.trim()).filter(|it| !it.is_empty() && !it.contains(UNKNOWN))
    };
    let or = |key: &str, default: &'static str| input(key).unwrap_or(default).replace('\n', " ");
    let exact = |key: &str| {
        input(key)
            .map(|it| it.trim_start_matches('v'))
            .filter(|it| pattern!(r"^\d+\.\d+\.\d+$").is_match(it))
    };
    let mut offer = |package: &str, key: &str| {
        draft.offered.extend(exact(key).map(|it| python_tool(&format!("{package}=={it}"), &[])));
    };
    if let Some(versions) = input("python-version") {
        // With several versions the last is the default, but steps can call the others by name.
        let is_default =
            |it: &&str| context.repo.machine.pythons.first().is_some_and(|own| own == it);
        let wanted =
            versions.split_whitespace().find(is_default).or(versions.split_whitespace().last());
        context.python = python_version(context.repo, &context.dir, wanted);
    }
    if let Some((_, package, key)) = PYTHON_INSTALLERS.iter().find(|it| it.0 == name) {
        offer(package, key);
        return None;
    }
    let enter =
        input("working-directory").map(|it| format!("cd {}\n", quote(it))).unwrap_or_default();
    let script = match name.as_str() {
        "dtolnay/rust-toolchain"
        | "actions-rs/toolchain"
        | "actions-rust-lang/setup-rust-toolchain"
        | "hecrj/setup-rust-action" => {
            let is_named = name.starts_with("dtolnay")
                && pattern!(r"^(stable|beta|nightly|1\.)").is_match(revision);
            context.rust = input("toolchain")
                .or(input("rust-version"))
                .or(is_named.then_some(revision))
                .map(str::to_owned);
            if name.starts_with("actions-rust-lang") && !context.env.contains_key("RUSTFLAGS") {
                let flags = with.get("rustflags").map_or("-D warnings", String::as_str);
                context.for_later_steps.insert("RUSTFLAGS".to_owned(), flags.to_owned());
            }
            return None;
        }
        "pnpm/action-setup" => {
            let version = input("version").filter(|it| *it != "latest");
            draft.offered.extend(
                version.map(|it| ToolSpec::exactly(Installer::Npm, vec![format!("pnpm@{it}")])),
            );
            return None;
        }
        "ruby/setup-ruby" if input("bundler-cache") == Some("true") => "bundle install".to_owned(),
        "pre-commit/action" | "j178/prek-action" | "tox-dev/action-pre-commit-uv" => {
            "pre-commit run".to_owned()
        }
        "astral-sh/ruff-action" | "chartboost/ruff-action" => {
            offer("ruff", "version");
            format!("ruff {} {}", or("args", "check"), or("src", "."))
        }
        "psf/black" => {
            offer("black", "version");
            format!("black {} {}", or("options", "--check --diff"), or("src", "."))
        }
        "isort/isort-action" => format!(
            "isort {} {}",
            or("configuration", "--check-only --diff"),
            or("sort-paths", ".")
        ),
        "jakebailey/pyright-action" => format!("pyright {}", or("extra-args", "")),
        "codespell-project/actions-codespell" => {
            let options = [
                ("skip", "--skip"),
                ("ignore_words_file", "-I"),
                ("ignore_words_list", "-L"),
                ("exclude_file", "-x"),
            ];
            let options = options.map(|(key, option)| option_args(option, input(key).as_slice()));
            format!("codespell{} {}", options.concat(), or("path", ""))
        }
        "crate-ci/typos" => {
            let version =
                Some(revision.trim_start_matches('v')).filter(|it| it.matches('.').count() == 2);
            draft.offered.extend(version.map(|it| python_tool(&format!("typos=={it}"), &[])));
            format!(
                "typos{} {}",
                option_args("--config", input("config").as_slice()),
                or("files", "")
            )
        }
        "golangci/golangci-lint-action" => {
            if let Some(version) =
                input("version").filter(|it| pattern!(r"^v[12]\.\d").is_match(it))
            {
                let major = if version.starts_with("v2") { "/v2" } else { "" };
                let package =
                    format!("github.com/golangci/golangci-lint{major}/cmd/golangci-lint@{version}");
                draft.offered.push(ToolSpec::exactly(Installer::Go, vec![package]));
            }
            format!("golangci-lint run {}", or("args", ""))
        }
        "zizmorcore/zizmor-action" => format!("zizmor --offline {}", or("inputs", ".")),
        "dominikh/staticcheck-action" => "staticcheck ./...".to_owned(),
        "actions-rs/cargo" | "clechasseur/rs-cargo" => {
            let toolchain = input("toolchain").map(|it| format!("+{it}")).unwrap_or_default();
            format!("cargo {toolchain} {} {}", or("command", ""), or("args", ""))
        }
        "actions-rs/clippy-check" | "clechasseur/rs-clippy-check" | "auguwu/clippy-action" => {
            format!("cargo clippy {}", or("args", ""))
        }
        "giraffate/clippy-action" => format!("cargo clippy {}", or("clippy_flags", "")),
        "actions-rust-lang/rustfmt" => "cargo fmt --all --check".to_owned(),
        "gradle/gradle-build-action"
        | "gradle/actions/setup-gradle"
        | "eskatos/gradle-command-action" => {
            format!("./gradlew {}", input("arguments")?.replace('\n', " "))
        }
        "nick-fields/retry" | "nick-invision/retry" | "wandalen/wretry.action" => {
            input("command")?.to_owned()
        }
        "coactions/setup-xvfb" | "gabrielbb/xvfb-action" => input("run")?.to_owned(),
        _ => {
            let reason = if names_publishing(&name) && !name.contains("upload-artifact")
                || mentions(&name, "pages commit")
            {
                refusals::PUBLISHES
            } else if mentions(&name, "codecov coveralls coverage") {
                refusals::COVERAGE
            } else if mentions(&name, "audit deny codeql lychee link links scorecard dependency") {
                refusals::NETWORK
            } else if mentions(&name, PLUMBING) || in_list("wntrblm/nox pypa/hatch", &name) {
                return None;
            } else {
                "hedgerow does not know this action"
            };
            draft.leave_out(&format!("uses: {name}"), reason);
            return None;
        }
    };
    Some(enter + &script)
}
