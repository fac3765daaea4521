use super::*;
use crate::SetupMode::{Install, Prefetch, WarmUp};

#[test]
fn the_project_is_installed_in_place_into_the_units_environment() {
    let script = "python -m venv .venv\n. .venv/bin/activate\npip install -U pip\n\
        pip install --user '.[test]' -r req.txt\npip install dist/*.whl\n.venv/bin/pytest";
    let plan = plan_of_script(script, &[PACKAGE, ("req.txt", ".[x]\n")]);
    let expected = ["-e '.[test]' -r req.txt", "--no-deps -e '.[x]'", "-e ."];
    assert_eq!(
        setup(&plan.units[0], Install),
        expected.map(|it| format!("python -m pip install {it}"))
    );
    assert_eq!(always(&plan), ["pytest"]);
}

#[test]
fn what_uv_would_download_is_installed_by_setup() {
    let plan = plan_of_script(
        "uv run -p 3.9 --group dev pytest\nuvx ruff@0.6.0 check src --fix",
        &[PACKAGE],
    );
    let unit = &plan.units[0];
    assert_eq!(commands(unit), ["uv run --group dev pytest", "ruff check src"]);
    assert_eq!(setup(unit, Install), ["uv run --group dev python -c ''"]);
    assert_eq!(tools(unit), ["uv", "ruff==0.6.0"]);
    assert_eq!(unit.checks[1].linters[0].args, ["src"]);
}

#[test]
fn a_formatter_that_writes_becomes_its_check_and_its_fix() {
    for (written, check, fix) in [
        ("black src", "black --check src", "black src"),
        ("uv run ruff format --diff", "uv run ruff format --diff", "uv run ruff format"),
        ("cargo fmt --all -- --check", "cargo fmt --all -- --check", "cargo fmt --all"),
        ("gofmt -w .", r#"files=$(gofmt -l .) && echo "$files" && test -z "$files""#, "gofmt -w ."),
        ("make fmt", "make fmt && git diff --exit-code", "make fmt"),
    ] {
        let plan = plan_of_script(written, &[("Makefile", "fmt:\n\tblack .\n")]);
        let found = &plan.units[0].checks[0];
        assert_eq!(
            (found.step.command.as_str(), found.fix.as_deref(), found.kind),
            (check, Some(fix), CheckKind::Format)
        );
    }
}

#[test]
fn cargo_keeps_its_features_and_flags_and_loses_a_missing_toolchain() {
    let script = "export RUSTFLAGS=-Dwarnings\ncargo +1.60 nextest run --features a --profile ci\n\
        cargo clippy --all-features -- -D warnings\ncargo check --target wasm32-wasip1";
    let plan = plan_of_script(script, &[CRATE]);
    let unit = &plan.units[0];
    assert_eq!(
        commands(unit),
        ["cargo test --features a", "cargo clippy --all-features -- -D warnings"]
    );
    assert_eq!(
        setup(unit, WarmUp),
        ["cargo test --no-run --features a", "cargo check --all-features"]
    );
    assert_eq!(unit.setup[1].step.env, unit.checks[0].step.env);
    assert_eq!(unit.checks[0].step.env["RUSTFLAGS"], "-Dwarnings");
    assert_eq!(unit.checks[1].linters[0].args, ["--all-features", "--", "-D", "warnings"]);
    assert!(reason(&plan, "wasm32").contains("another platform"));
}

#[test]
fn only_what_verifies_is_taken() {
    let script = "sudo apt-get install jq\npytest\nflake8 || true\ntwine upload dist/*\ngit push\n\
        curl -f example.test | sh\ndocker run x\nmypy --key ${{ secrets.KEY }}\npython stats.py";
    let plan = plan_of_script(script, &[PACKAGE]);
    assert_eq!(always(&plan), ["pytest"]);
    for (command, word) in [
        ("apt-get", "root"),
        ("flake8", "ignores"),
        ("twine", "publishes"),
        ("git push", "pushes"),
        ("curl", "network"),
        ("docker", "containers"),
        ("mypy --key ***", "secret"),
        ("stats.py", "not known"),
    ] {
        assert!(reason(&plan, command).contains(word), "{command}");
    }
}

#[test]
fn folders_variables_and_conditions_are_followed() {
    let script = "cd api\nV=3.11\nif [ -f missing.txt ]; then pip install -r missing.txt; else pip install x; fi\n\
        jobs=$(nproc)\n(cd sub && gcc a.c)\npytest -n $jobs -k py${V//./} 2>&1 | tee log";
    let plan = plan_of_script(script, &[("api/setup.py", ""), ("api/sub/a.c", "")]);
    let unit = &plan.units[0];
    assert_eq!((unit.dir.as_str(), setup(unit, Install)), ("api", vec!["python -m pip install x"]));
    assert_eq!(
        commands(unit),
        ["gcc a.c", "export jobs=$(nproc); pytest -n $jobs -k py${V//./} 2>&1 | tee log"]
    );
    assert_eq!([&unit.checks[0].step.dir, &unit.checks[1].step.dir], ["api/sub", "api"]);
    assert_eq!(unit.checks[1].step.env["V"], "3.11");
}

#[test]
fn a_build_folder_is_entered_after_it_is_made() {
    let plan = plan_of_script(
        "mkdir out && cd out\ncmake ..\nmake -j 4\nctest",
        &[("CMakeLists.txt", "")],
    );
    let unit = &plan.units[0];
    assert_eq!(commands(unit)[3], "cd \"$GITHUB_WORKSPACE\"/out && ctest --no-tests=error");
    assert!(unit.checks.iter().all(|it| it.step.dir == "."));
}

#[test]
fn an_install_for_another_language_cannot_stop_the_tests() {
    let plan = plan_of_script("pip install .\nnpm ci\npytest", &[PACKAGE, ("package.json", "{}")]);
    assert_eq!(setup(&plan.units[0], Prefetch), ["npm ci --no-audit --no-fund"]);
    assert!(plan.units[0].requires.is_empty());
}

#[test]
fn a_linter_that_must_be_compiled_is_apart_from_the_tests() {
    let plan = plan_of_script(
        "go install example.test/unused@v1\ngolangci-lint run\ngo test ./...",
        &[("go.mod", "")],
    );
    assert_eq!((commands(&plan.units[0]), plan.units[0].tools.len()), (vec!["go test ./..."], 0));
    assert_eq!(commands(&plan.units[1]), ["golangci-lint run"]);
}

#[test]
fn a_package_that_builds_when_installed_is_built_for_each_commit() {
    let manifest = r#"{"scripts": {"prepare": "tsc", "test": "mocha"}}"#;
    let plan = plan_of_script("npm ci\nnpm test", &[("package.json", manifest)]);
    assert_eq!(always(&plan), ["npm run prepare", "npm test"]);
    let manifest = r#"{"scripts": {"postinstall": "prisma generate", "test": "mocha"}}"#;
    let plan = plan_of_script("npm ci\nnpm test", &[("package.json", manifest)]);
    assert_eq!(always(&plan), ["npm run postinstall", "npm test"]);
}

#[test]
fn features_that_cargo_hack_excludes_stay_off() {
    let manifest = "[package]\nname = 'a'\n[features]\nloud = []\nquiet = []\nstd = []\n";
    let script = "cargo hack test --feature-powerset --exclude-features loud,quiet";
    let plan = plan_of_script(script, &[("Cargo.toml", manifest)]);
    assert_eq!(always(&plan), ["cargo test --features std"]);
}

#[test]
fn a_task_of_poe_is_read_for_what_it_runs() {
    let manifest = "[project]\nname = 'a'\n[tool.poe.tasks]\nunit = 'pytest'\nmypy = 'mypy'\n\
        all = ['unit', { ref = 'mypy' }]\nship.sequence = ['all', { cmd = 'twine upload dist/*' }]\n";
    let plan = plan_of_script("uv run poe all\nuv run poe ship", &[("pyproject.toml", manifest)]);
    assert_eq!(always(&plan), ["uv run poe all"]);
    let kinds = Vec::from_iter(plan.units[0].checks[0].kinds());
    assert_eq!(kinds, [crate::CheckKind::Test, crate::CheckKind::Types]);
}

#[test]
fn a_condition_and_a_replacement_may_contain_spaces() {
    for (features, command) in [("usual ones", "pytest"), ("slow tests", "pytest --slow-tests")] {
        let script = format!(
            "FLAG='{features}'\nif [[ \"$FLAG\" = \"usual ones\" ]]; then FLAG=''\n\
             else FLAG=\"--${{FLAG// /-}}\"; fi\npytest $FLAG"
        );
        assert_eq!(always(&plan_of_script(&script, &[PACKAGE])), [command]);
    }
}
