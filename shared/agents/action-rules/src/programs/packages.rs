//! Package managers and build tools. Building and installing into the project are ordinary.

use super::{ProgramCall, other};
use crate::access::PathAccess;
use crate::shell::ShellAnalyzer;
use crate::text::in_table;
use crate::verdict::Harm;

/// Names, and their subcommands that publish or change what is published.
const PUBLISHING: [(&str, &str); 9] = [
    ("cargo", "publish yank owner release"),
    ("npm pnpm yarn bun lerna", "publish unpublish deprecate dist-tag owner access"),
    ("uv poetry pdm hatch flit rye maturin deno jsr vsce changeset dart", "publish upload"),
    ("twine setup.py cabal stack conan anaconda", "upload register"),
    ("gem", "push yank owner"),
    ("mvn mvnw", "deploy deploy:* release:*"),
    ("gradle gradlew sbt mix", "publish publishAll* publishSigned uploadArchives hex.publish"),
    ("dotnet nuget pod", "push"),
    ("goreleaser mkdocs", "release gh-deploy"),
];
const ALWAYS_PUBLISHING: &str = "semantic-release release-it np gh-pages";
const SIGNING_IN: &str = "login logout adduser signin token";
const INSTALLERS: &str = "pip pip3* uv npm pnpm yarn bun cargo gem go pipx";
/// They write into `.git/hooks`.
const HOOK_INSTALLERS: &str = "pre-commit husky lefthook";
const VALUED: &str = "-p -C -Z -r -w --package --manifest-path --config --registry --color --filter \
    --workspace --prefix --target --root --cwd --directory";

pub(super) fn judge(shell: &mut ShellAnalyzer, call: &ProgramCall) -> Option<String> {
    let publishing = PUBLISHING.iter().find(|(names, _)| call.is(names)).map(|(_, verbs)| *verbs);
    let is_known =
        [ALWAYS_PUBLISHING, INSTALLERS, HOOK_INSTALLERS, "make"].iter().any(|t| call.is(t));
    if publishing.is_none() && !is_known {
        return None;
    }
    // For pnpm, `-r` and `-w` take no value.
    let valued = if call.is("pnpm") { "-C -F --dir --filter --registry" } else { VALUED };
    let mut arguments = call.arguments(valued);
    arguments.operands.retain(|operand| !operand.starts_with('+'));
    let is_nested = in_table("npm pip nuget trunk workspaces", arguments.operand(0));
    let verb = arguments.operand(usize::from(is_nested));
    // Some tools take a list of goals.
    let goals = if call.is("mvn* gradle* sbt setup.py") { arguments.after(0) } else { &[] };
    let is_goal = |verbs| in_table(verbs, verb) || goals.iter().any(|goal| in_table(verbs, goal));
    let is_trial =
        arguments.has("--dry-run --help -h --snapshot") || call.is("cargo") && arguments.has("-n");
    if (publishing.is_some_and(is_goal) || call.is(ALWAYS_PUBLISHING)) && !is_trial {
        shell.refuse(Harm::Publishes, call, "would publish a package, or change a published one");
    } else if publishing.is_some() && in_table(SIGNING_IN, verb) {
        shell.refuse(Harm::Credentials, call, "would handle a registry's credentials");
    } else if call.is(HOOK_INSTALLERS) && in_table("install init uninstall", verb) {
        shell.refuse(Harm::Protected, call, "would change git's hooks");
    } else if call.is(INSTALLERS)
        && verb == "config"
        && in_table("set edit delete unset", arguments.operand(1))
    {
        shell.refuse(Harm::Escapes, call, "would change the user's settings");
    } else if call.is("make") && in_table("publish deploy release upload", verb) {
        shell.findings.concern(format!("`make {verb}` may publish something."));
    } else if call.is(INSTALLERS) && in_table("install i add uninstall remove global", verb) {
        if !call.is("cargo") {
            shell.access_all(PathAccess::Write, arguments.values("--target --prefix"));
        }
        shell.access_all(PathAccess::Write, arguments.values("--root"));
        if arguments.has("-g --global --user --break-system-packages") || verb == "global" {
            shell.findings.concern("It installs outside the project.");
        }
        if call.words.iter().any(|word| in_table("http://* --trusted-host*", word)) {
            shell.findings.warn("It installs packages over a connection that is not verified.");
        }
    }
    Some(other(shell, call))
}
