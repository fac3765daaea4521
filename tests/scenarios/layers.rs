//! The layers of the workspace, as `docs/contributing/architecture.md` draws them.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// From the bottom up. Groups in one layer do not use each other.
const LAYERS: [&[&str]; 7] = [
    &["shared/base"],
    &["shared/eventlog"],
    &["shared/exec"],
    &["shared/vcs", "shared/analysis", "shared/agents"],
    &["shared/job"],
    &["services"],
    &["tests"],
];

/// `base` holds pure logic: no network, process or database.
const IO_CRATES: [&str; 7] = ["axum", "hyper", "lapin", "octocrab", "reqwest", "sqlx", "tokio"];

/// Both are folders of crates, named from the workspace's root.
fn may_use(user: &Path, used: &Path) -> bool {
    let layer = |folder: &Path| {
        let found = LAYERS.iter().position(|it| it.iter().any(|group| folder.starts_with(group)));
        found.unwrap_or_else(|| panic!("{} is in no layer", folder.display()))
    };
    let is_same_group = user.parent() == used.parent() && !user.starts_with("services");
    layer(used) < layer(user)
        || is_same_group
        || user == "services/cli" && layer(used) == layer(user)
}

#[test]
fn a_crate_uses_only_its_own_group_and_lower_layers() {
    let arguments = ["metadata", "--format-version=1", "--no-deps", "--offline"];
    let printed = Command::new(env!("CARGO")).args(arguments).output().unwrap().stdout;
    let metadata: Value = serde_json::from_slice(&printed).unwrap();
    let root = metadata["workspace_root"].as_str().unwrap();
    let relative =
        |path: &Value| Some(Path::new(path.as_str()?).strip_prefix(root).ok()?.to_owned());

    let (mut edges, mut broken) = (0, Vec::new());
    for package in metadata["packages"].as_array().unwrap() {
        let user = relative(&package["manifest_path"]).unwrap().parent().unwrap().to_owned();
        let dependencies = package["dependencies"].as_array().unwrap();
        for dependency in dependencies.iter().filter(|it| it["kind"] != "dev") {
            let name = dependency["name"].as_str().unwrap();
            let is_allowed = match relative(&dependency["path"]) {
                Some(used) => {
                    edges += 1;
                    may_use(&user, &used)
                }
                None => !(user.starts_with("shared/base") && IO_CRATES.contains(&name)),
            };
            broken.extend((!is_allowed).then(|| format!("{} uses {name}", user.display())));
        }
    }
    assert!(edges > 0 && broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_rule_refuses_a_higher_layer_a_neighbouring_group_and_another_service() {
    for (user, used, is_allowed) in [
        ("shared/vcs/forge", "shared/vcs/git", true),
        ("shared/vcs/git", "shared/exec/sandbox", true),
        ("services/cli", "services/gardener", true),
        ("shared/exec/project", "shared/analysis/syntax", false),
        ("shared/agents/agent", "shared/vcs/git", false),
        ("services/reviewer", "services/gardener", false),
        ("services/cli", "tests/kit", false),
    ] {
        assert_eq!(may_use(Path::new(user), Path::new(used)), is_allowed, "{user} uses {used}");
    }
}
