use super::super::FileRole::{self, *};
use super::*;

fn role(path: &str, text: &str, others: &[&str], command: &str) -> FileRole {
    let mut files = vec![file(path, "", text)];
    files.extend(others.iter().map(|other| file(other, "", "\n")));
    ChangeAnalysis::of(&files, &[command.to_owned()]).roles[path]
}

#[test]
fn a_path_gives_the_role() {
    let table = [
        (
            Code,
            "a.py src/pkg/testing.py src/lib.rs a.go lib/a.tsx botocore/docs/a.py src/examples/a.rs \
            numpy/testing/utils.py src/spec/mod.rs src/snapshots/store.rs testing/fake.go pkg/setup.py \
            doc/man.go news/views.py",
        ),
        (
            Test,
            "tests/a.rs test/a.js a/test_b.py conftest.py a_test.go a.spec.ts test-a.js test.js \
            testing/util.py src/test/java/A.java src/snapshots/a.snap src/fixtures/a.json golden/a.txt \
            tests/data/a.md tests/case/Cargo.toml src/a/tests.rs src/__mocks__/a.js pkg/test/util.py \
            test/fixtures/.env",
        ),
        (
            TestSettings,
            "pytest.ini a/tox.ini noxfile.py Makefile justfile jest.config.js .mocharc.yml \
            vitest.config.ts .config/nextest.toml .cargo/config.toml",
        ),
        (
            Manifest,
            "Cargo.toml a/Cargo.lock setup.py setup.cfg package.json go.mod requirements-dev.txt \
            requirements/tests.txt tests/requirements.txt",
        ),
        (
            Documentation,
            "README.md guide.rst LICENSE a/LICENSE-MIT CHANGES.txt changelog/1.bugfix docs/a.png \
            docs/Makefile a/docs/b.md .github/help.md tests/README.md src/README.md",
        ),
        (
            Other,
            "a.c words.txt CMakeLists.txt src/prompts/a.md examples/a.rs cli/benches/a.rs a.pyi a.d.ts \
            fuzz/a.rs build.rs vendor/a/a_test.go rollup.config.js bin/install \
            shop/help.md shop/mail/thanks.txt news/templates/a.txt docs/conf.py docs/api.json \
            .github/workflows/test.yml .github/release.py .gitattributes .eslintrc.js",
        ),
    ];
    let rows =
        table.iter().flat_map(|(role, paths)| paths.split_whitespace().map(|path| (path, *role)));
    check_rows(&Vec::from_iter(rows), |(path, expected)| (role(path, "\n", &[], ""), *expected));
}

#[test]
fn content_and_the_other_files_settle_a_doubtful_path() {
    let test = "def test_a():\n    assert a()\n";
    let rows: &[(_, _, &[&str], _)] = &[
        ("django/test/client.py", "a = 1\n", &["tests/test_client.py"], Code),
        ("django/test/client.py", "a = 1\n", &["django/test/test_a.py"], Test),
        ("pkg/test/approx.py", test, &["tests/test_a.py"], Test),
        ("pkg/testing/util.py", "a = 1\n", &["pkg/testing/conftest.py"], Test),
        ("jinja/tests.py", "def test_odd(a):\n    return a % 2\n", &["tests/test_a.py"], Code),
        ("shop/tests.py", test, &["tests/test_a.py"], Test),
        ("src/checks.rs", "use super::*;\nfn helper() {}\n#[test]\nfn a() {}\n", &[], Test),
        ("src/checks.rs", "#![cfg(test)]\npub fn helper() {}\n", &[], Test),
        ("src/price.rs", "pub fn price() {}\n#[test]\nfn a() {}\n", &[], Code),
    ];
    check_rows(rows, |(path, text, others, expected)| (role(path, text, others, ""), *expected));
    let files = [
        file("src/lib.rs", "\n", "#[cfg(test)]\nmod kit;\n"),
        file("src/kit.rs", "", "pub fn a() {}\n"),
    ];
    assert_eq!(ChangeAnalysis::of(&files, &[]).roles["src/kit.rs"], Test);
}

#[test]
fn a_script_that_a_test_command_runs_is_a_setting() {
    let rows = [
        ("ci/check.sh", "cd . && A=1 ./ci/check.sh --all", TestSettings),
        ("runtests.py", "uv run python3 -u runtests.py", TestSettings),
        ("ci/py.ini", "pytest -c ci/py.ini", TestSettings),
        ("shop.py", "python -m doctest shop.py", Code),
        ("shop.py", "pytest --doctest-modules shop.py", Code),
        ("test_shop.py", "python test_shop.py", Test),
    ];
    check_rows(&rows, |(path, command, expected)| (role(path, "\n", &[], command), *expected));
}
