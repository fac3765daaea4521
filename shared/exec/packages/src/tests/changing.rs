//! The real package managers, in the sandbox, against the stand-in registry.

use hedgerow_plan::{BuildPlan, BuildUnit, Installer, ShellStep, ToolSpec};
use hedgerow_project::{HostTools, Project};
use hedgerow_sandbox::{Confinement, DEFAULT_TIMEOUT, Runner, Sandbox};
use hedgerow_testkit::registry::TestRelease;
use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::{DependencyError, apply};

/// A project that depends on `left` 1.0.0, which depends on `leaf` 1.0.0.
struct LockedProject {
    fixture: Fixture,
    registry: TestRegistry,
    project: Project,
    /// Go's names and versions have a prefix.
    prefixes: (&'static str, &'static str),
}

impl LockedProject {
    /// `lock` makes the first lock file. The later releases are published afterwards.
    async fn new(
        release: fn(&str, &str) -> TestRelease,
        files: &[(&str, &str)],
        lock: &str,
    ) -> Self {
        let prefixes = if lock.starts_with("go") { ("a.test/", "v") } else { ("", "") };
        let one = |name: &str, version: &str| {
            release(&format!("{}{name}", prefixes.0), &format!("{}{version}", prefixes.1))
        };
        let left = |version: &str, leaf: &str| match prefixes.0 {
            "" => one("left", version).needs("leaf", &format!(">={leaf}")),
            _ => one("left", version)
                .needs("a.test/leaf", &format!("v{leaf}"))
                .file("use.go", "package left\nimport _ \"a.test/leaf\"\n"),
        };
        let registry = TestRegistry::with([
            one("leaf", "1.0.0"),
            left("1.0.0", "1.0.0"),
            one("other", "1.0.0"),
        ]);
        let fixture = Fixture::new(files);
        let project = project(&fixture, egress(&registry, &[])).await;
        let this = Self { fixture, registry, project, prefixes };
        this.run(lock).await;
        for release in [
            one("leaf", "1.1.0"),
            one("leaf", "1.2.0"),
            one("leaf", "1.3.0").days_old(1),
            left("1.1.0", "1.0.0"),
            left("1.2.0", "1.2.0"),
            left("1.3.0", "1.2.0").days_old(1),
        ] {
            this.registry.publish(release);
        }
        this.registry.publish(if prefixes.0.is_empty() {
            left("2.0.0", "1.0.0")
        } else {
            one("other", "1.1.0").days_old(1)
        });
        this
    }

    async fn run(&self, line: &str) {
        let unit = BuildUnit {
            env: [("UV_PYTHON".into(), "python3".into())].into(),
            ..Default::default()
        };
        let step = ShellStep { command: line.to_owned(), dir: ".".into(), ..Default::default() };
        self.project.run_package_manager(&unit, &step).await.unwrap_or_else(|it| panic!("{it}"));
    }

    async fn apply(&self, edits: &[DependencyEdit]) -> Result<String, DependencyError> {
        let set = dependencies_of_checkout(&self.fixture.dir).sets.remove(0);
        let week_ago = Timestamp::now() - SignedDuration::from_hours(7 * 24);
        let applied = apply(&self.project, &set, edits, Some(week_ago)).await?;
        let locked = applied.set.locked.iter().map(|it| format!("{} {}", it.name, it.version));
        Ok(Vec::from_iter(locked).join(", ").replace("a.test/", "").replace(" v", " "))
    }

    async fn assert_gives(&self, edits: &[DependencyEdit], locked: &str) {
        assert_eq!(self.apply(edits).await.unwrap_or_else(|it| panic!("{edits:?}: {it}")), locked);
    }

    /// What every package manager must do. `verify` is its check that the lock file is up to date.
    async fn assert_moves(&self, verify: &str) {
        let (name, v) = self.prefixes;
        let to = |package: &str, from: &str, to: &str| {
            moved(&format!("{name}{package}"), &format!("{v}{from}"), &format!("{v}{to}"))
        };
        self.assert_gives(&[to("left", "1.0.0", "1.1.0")], "leaf 1.0.0, left 1.1.0").await;
        self.assert_gives(&[to("leaf", "1.0.0", "1.1.0")], "leaf 1.1.0, left 1.1.0").await;
        self.run(verify).await;
        let newest = DependencyEdit::Newest { name: format!("{name}left") };
        self.assert_gives(&[newest], "leaf 1.2.0, left 1.2.0").await;
        self.run(verify).await;

        let files = dependencies_of_checkout(&self.fixture.dir).sets[0].files();
        let texts = || Vec::from_iter(files.iter().map(|it| self.fixture.read(it)));
        let before = texts();
        self.apply(&[to("left", "1.2.0", "1.9.0")]).await.unwrap_err();
        assert_eq!(texts(), before);

        let other = format!("{name}other");
        let range = if v.is_empty() { ">=1" } else { "v1.0.0" };
        self.assert_gives(&[added(&other, range, false)], "leaf 1.2.0, left 1.2.0, other 1.0.0")
            .await;
        self.assert_gives(&[removed(&other)], "leaf 1.2.0, left 1.2.0").await;
        if v.is_empty() {
            let edits = [required("left", ">=1"), to("left", "1.2.0", "2.0.0")];
            self.assert_gives(&edits, "leaf 1.2.0, left 2.0.0").await;
        }
        self.run(verify).await;
        assert!(!texts().concat().contains("127.0.0.1"), "{}", texts().concat());
    }

    /// From now on, the operator has the stand-in as a mirror.
    async fn use_mirror(&mut self, variable: &str, path: &str) {
        let url = format!("{}/{path}", self.registry.url());
        self.project = project(&self.fixture, egress(&self.registry, &[(variable, &url)])).await;
    }
}

async fn project(fixture: &Fixture, egress: Arc<Egress>) -> Project {
    let tools = std::env::var("HEDGEROW_TEST_PYTHON_TOOLS").expect("run this with tests/run");
    let uv = format!("{tools}/bin/uv");
    fixture.shadow("uv", &format!("exec '{uv}' \"$@\""));
    let folders = fixture.folders();
    let read = vec![tools.into(), folders.programs.clone()];
    let confinement = Confinement { write: folders.writable(), read, ..Default::default() };
    let runner = Runner::default().confined(&Sandbox::probe().unwrap(), confinement).unwrap();
    let uv = ToolSpec {
        installer: Installer::Pip,
        packages: vec!["uv".into()],
        unless_on_path: Some(uv),
    };
    let plan = BuildPlan {
        units: vec![BuildUnit { tools: vec![uv], ..Default::default() }],
        ..Default::default()
    };
    let host = HostTools::find(&["a.py".to_owned()]).await;
    Project::new((runner, egress), folders, plan.into(), host, DEFAULT_TIMEOUT)
}

const PYPROJECT: (&str, &str) = (
    "pyproject.toml",
    "[project]\nname = 'shop'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = ['left>=1,<2']\n",
);
const PACKAGE_JSON: (&str, &str) =
    ("package.json", "{\r\n  \"dependencies\": {\"left\": \"^1.0.0\"}\r\n}\r\n");

#[tokio::test]
async fn uv_changes_its_lock_file_and_the_export_of_it() {
    let lock = "uv lock && uv export -o requirements.txt";
    let project = LockedProject::new(TestRelease::python, &[PYPROJECT], lock).await;
    project.assert_moves("uv lock --check").await;
    assert!(project.fixture.read("requirements.txt").contains("left==2.0.0"));
}

#[tokio::test]
async fn a_compiled_file_keeps_its_header_and_gets_new_hashes() {
    let compile = "uv pip compile --generate-hashes requirements.in -o requirements.txt";
    let project =
        LockedProject::new(TestRelease::python, &[("requirements.in", "left>=1,<2\n")], compile)
            .await;
    project
        .assert_moves(&format!("cp requirements.txt was && {compile} && diff was requirements.txt"))
        .await;
}

#[tokio::test]
async fn cargo_changes_its_lock_file_and_keeps_an_old_format() {
    let files = [
        ("Cargo.toml", "[package]\nname = 'shop'\n[dependencies]\nleft = '1'\n"),
        ("src/lib.rs", ""),
    ];
    let lock = "cargo generate-lockfile && sed -i 's/^version = 4$/version = 3/' Cargo.lock";
    let project = LockedProject::new(TestRelease::cargo, &files, lock).await;
    project.assert_moves("cargo fetch --locked && grep -x 'version = 3' Cargo.lock").await;
}

#[tokio::test]
async fn go_changes_its_module_but_never_the_go_version() {
    let files = [
        ("go.mod", "module shop.test\n\ngo 1.21\n"),
        ("shop.go", "package shop\nimport _ \"a.test/left\"\n"),
    ];
    let project = LockedProject::new(TestRelease::go, &files, "go mod tidy").await;
    project.assert_moves("go mod tidy -diff").await;
    project.registry.publish(TestRelease::go("a.test/left", "v1.4.0").language("1.23.0"));
    let error = project.apply(&[moved("a.test/left", "v1.2.0", "v1.4.0")]).await.unwrap_err();
    assert!(error.to_string().contains("would change `go 1.21`"), "{error}");
}

#[tokio::test]
async fn npm_changes_its_lock_file_and_keeps_the_manifests_line_ends() {
    let project =
        LockedProject::new(TestRelease::npm, &[PACKAGE_JSON], "npm install --package-lock-only")
            .await;
    project.assert_moves("npm ci").await;
    assert_eq!(project.fixture.read("package.json"), PACKAGE_JSON.1.replace("^1.0.0", ">=1"));
}

#[tokio::test]
async fn the_operators_mirror_stays_out_of_the_lock_file() {
    let uv = LockedProject::new(TestRelease::python, &[PYPROJECT], "uv lock").await;
    let npm =
        LockedProject::new(TestRelease::npm, &[PACKAGE_JSON], "npm install --package-lock-only")
            .await;
    for (mut project, variable, path, lock) in [
        (uv, "UV_DEFAULT_INDEX", "pypi/simple", "uv.lock"),
        (npm, "NPM_CONFIG_REGISTRY", "npm/", "package-lock.json"),
    ] {
        let before = project.fixture.read(lock);
        project.use_mirror(variable, path).await;
        project.assert_gives(&[moved("left", "1.0.0", "1.1.0")], "leaf 1.0.0, left 1.1.0").await;
        let after = project.fixture.read(lock);
        let changed = Vec::from_iter(after.lines().filter(|it| !before.contains(it)));
        assert!(changed.len() <= 3 && !after.contains("127.0.0.1"), "{changed:#?}");
    }
}

#[tokio::test]
async fn a_plain_pin_is_edited_in_place_with_its_hashes_and_line_ends() {
    let text = "\u{feff}# pins\r\nLeft==1.0.0 \\\r\n    --hash=sha256:00 \\\r\n    --hash=sha256:11  # why\r\n";
    let project =
        LockedProject::new(TestRelease::python, &[("requirements.txt", text)], "true").await;
    project.assert_gives(&[moved("left", "1.0.0", "1.1.0")], "left 1.1.0").await;
    let after = project.fixture.read("requirements.txt");
    let after = hedgerow_formats::pattern!("[0-9a-f]{64}").replace(&after, "NEW");
    assert_eq!(after, "\u{feff}# pins\r\nLeft==1.1.0 \\\r\n    --hash=sha256:NEW  # why\r\n");
    project
        .run("python3 -m pip download -q --no-deps --require-hashes -d $TMPDIR -r requirements.txt")
        .await;
}
