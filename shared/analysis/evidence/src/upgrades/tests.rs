use super::*;

const CARGO_LOCK: &str = "[[package]]\nname = 'shop'\nversion = '0.1.0'\n\
    [[package]]\nname = 'log'\nversion = '0.3.9'\nsource = 'registry+r'\n\
    [[package]]\nname = 'log'\nversion = '0.4.1'\nsource = 'registry+r'\n";
const CARGO_TOML: &str = "[package]\nname = 'shop'\nversion = '0.1.0'\n\
    [dependencies]\nlogs = { package = 'log', version = '0.4.1', features = ['std'] }\n";
const UV_LOCK: &str = "[[package]]\nname = 'shop'\nversion = '0.1.0'\nsource = { editable = '.' }\n\
    [[package]]\nname = 'a-b'\nversion = '0.4.1'\nsource = { registry = 'r' }\n";
const PYPROJECT: &str = "[project]\ndependencies = ['A_b[x] >=0.4.1; os_name == \"posix\"', 'c>=1']\n\
    [tool.pytest]\naddopts = '-q'\n";
const NPM_LOCK: &str = r#"{"packages": {"": {"version": "0.1.0"},
    "node_modules/a/node_modules/@b/c": {"version": "0.4.1", "resolved": "r/@b/c/-/c-0.4.1.tgz"}}}"#;
const PACKAGE_JSON: &str = r#"{"scripts": {"test": "jest"}, "dependencies": {"@b/c": "^0.4.1"}}"#;
const GO_MOD: &str = "module shop\n\ngo 1.22\n\nrequire (\n\tx.test/a v0.4.1 // indirect\n)\n";

/// Moves 0.4.1 to 0.4.2 in each file, and makes one more replacement.
fn upgraded(files: &[(&str, &str)], (from, to): (&str, &str)) -> Vec<String> {
    let files = Vec::from_iter(files.iter().map(|(path, text)| ChangedFile {
        path: (*path).to_owned(),
        old_path: None,
        before: FileContent::Bytes(text.as_bytes().to_vec()),
        after: FileContent::Bytes(text.replace("0.4.1", "0.4.2").replace(from, to).into()),
        added: 1,
        removed: 1,
    }));
    let packages = upgraded_packages(&Vec::from_iter(&files));
    packages.iter().map(|it| format!("{} {} {}", it.name, it.from, it.to)).collect()
}

#[test]
fn each_format_gives_the_package_that_moved() {
    let poetry = "[tool.poetry.group.dev.dependencies]\na = '^0.4.1'\n";
    let compiled = "a==0.4.1 \\\n  --hash=sha256:0.4.1\n  # via b\ngone==1\n";
    for (files, name) in [
        (&[("Cargo.lock", CARGO_LOCK)][..], "log"),
        (&[("Cargo.lock", CARGO_LOCK), ("Cargo.toml", CARGO_TOML)], "log"),
        (&[("py/uv.lock", UV_LOCK), ("py/pyproject.toml", PYPROJECT)], "a-b"),
        (
            &[
                ("poetry.lock", "[[package]]\nname='a'\nversion='0.4.1'"),
                ("pyproject.toml", poetry),
            ],
            "a",
        ),
        (&[("pyproject.toml", "[dependency-groups]\ntest = ['a==0.4.1']")], "a"),
        (&[("requirements/dev.txt", "\u{feff}-r base.txt\r\nA == 0.4.1  # why\r\nb")], "a"),
        (&[("requirements.txt", compiled)], "a"),
        (&[("package-lock.json", NPM_LOCK), ("package.json", PACKAGE_JSON)], "@b/c"),
    ] {
        assert_eq!(upgraded(files, ("gone", "new")), [format!("{name} 0.4.1 0.4.2")], "{files:?}");
    }
    let go = [("go.mod", GO_MOD), ("go.sum", "x.test/a v0.4.1 h1:a=")];
    assert_eq!(upgraded(&go, (" // indirect", "")), ["x.test/a v0.4.1 v0.4.2"]);
}

#[test]
fn any_other_edit_makes_it_no_upgrade() {
    let cargo = [("Cargo.lock", CARGO_LOCK), ("Cargo.toml", CARGO_TOML)];
    let python = [("uv.lock", UV_LOCK), ("pyproject.toml", PYPROJECT)];
    let node = [("package-lock.json", NPM_LOCK), ("package.json", PACKAGE_JSON)];
    for (files, edit) in [
        (&cargo[..1], ("0.1.0", "0.2.0")),
        (&cargo[..1], ("registry+r", "git+r")),
        (&cargo[..1], ("[[package]]", "[[package")),
        (&cargo[..], ("'std'", "'kv'")),
        (&cargo[1..], ("", "")),
        (&python[..], ("-q", "-k nothing")),
        (&python[..], ("c>=1", "c>=2")),
        (&python[..], ("'c>=1'", "'c>=1', 'd'")),
        (&python[..], ("posix", "nt")),
        (&node[..], ("jest", "true")),
        (&node[..], ("r/@b", "elsewhere/@b")),
        (&node[..], ("0.1.0", "0.2.0")),
        (&[("go.mod", GO_MOD)], ("go 1.22", "go 1.22\nreplace x.test/a => ./a")),
        (&[("requirements.txt", "a==0.4.1\n")], ("\n", "\n--index-url x\n")),
        (&[("Cargo.lock", CARGO_LOCK), ("src/lib.rs", "// 0.4.1")], ("", "")),
    ] {
        assert_eq!(upgraded(files, edit), [""; 0], "{edit:?}");
    }
}
