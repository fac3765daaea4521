use serde_json::Value;

use super::*;

const CONFIG: &str = "
exclude: ^generated/
repos:
- repo: https://example.test/astral-sh/ruff-pre-commit
  rev: 0123456789abcdef  # frozen: v0.4.2
  hooks:
  - {id: ruff, args: [--fix, --select, F], files: ^src/}
  - id: ruff-format
- repo: https://example.test/pre-commit/mirrors-mypy.git
  rev: v1.10.0
  hooks: [{id: mypy, additional_dependencies: [attrs]}, {id: mypy, stages: [manual]}]
- repo: https://example.test/someone/rare
  rev: v1
  hooks: [id: rare]
- repo: local
  hooks: [{id: own, name: own, entry: uv run pylint, language: unsupported}]
";

fn planned() -> BuildPlan {
    plan_of_script(
        "pip install pre-commit\npre-commit run -a",
        &[(".pre-commit-config.yaml", CONFIG)],
    )
}

#[test]
fn each_known_hook_comes_from_its_package_at_the_pinned_version() {
    let plan = planned();
    let first_tools: Vec<_> = plan.units.iter().map(|it| tools(it).join(", ")).collect();
    assert_eq!(
        first_tools,
        ["ruff==0.4.2, pre-commit", "mypy==1.10.0 attrs, pre-commit", "pre-commit, uv"]
    );
    let kinds: Vec<_> = plan.checks().map(|it| it.kind.to_string()).collect();
    assert_eq!(kinds, ["lint", "format", "types", "lint"]);
    assert!(reason(&plan, "run rare").contains("no package"));
    assert!(reason(&plan, "run -a").contains("of their own"));
}

#[test]
fn the_projects_own_options_reach_pre_commit_and_the_audit() {
    let unit = &planned().units[0];
    let written: Value = serde_json::from_str(&unit.files["pre-commit.json"]).unwrap();
    let hook = &written["repos"][0]["hooks"][0];
    assert_eq!(
        [&written["exclude"], &hook["files"], &hook["args"][0]],
        ["^generated/", "^src/", "--fix"]
    );
    let call = &unit.checks[0].linters[0];
    assert_eq!(call.args, ["--force-exclude", "--select", "F"]);
    assert_eq!(
        (call.only.concat(), call.except.concat()),
        ("^src/".to_owned(), "^generated/".to_owned())
    );
    assert!(unit.checks[0].fix.is_none() && unit.checks[1].fix.is_some());
}
