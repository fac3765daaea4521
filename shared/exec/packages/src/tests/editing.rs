use super::*;
use crate::edit_manifest;

fn edited(file: &str, text: &str, edit: &DependencyEdit) -> Result<String, String> {
    edit_manifest(&only_set(&[(file, text)]), file, text, edit).map_err(|it| it.to_string())
}

/// Adding the package gives the second text, and removing it gives the first again.
fn assert_round_trip(file: &str, (name, range): (&str, &str), without: &str, with: &str) {
    assert_eq!(edited(file, without, &added(name, range, false)).unwrap(), with);
    assert_eq!(edited(file, with, &removed(name)).unwrap(), without);
}

#[test]
fn an_entry_comes_and_goes_in_the_layout_of_its_neighbours() {
    let project = |list: &str| format!("[project]\ndependencies = {list}\nname = 'shop'\n");
    for (without, with) in [
        ("[]", "[\"m>=1\"]"),
        ("['a', 'z']", "['a', 'm>=1', 'z']"),
        ("['z']", "['m>=1', 'z']"),
        ("['z', 'a']", "['z', 'a', 'm>=1']"),
        ("[\n  'a',  # why\n]", "[\n  'a',  # why\n  'm>=1',\n]"),
        ("[\n  'a'\n]", "[\n  'a',\n  'm>=1'\n]"),
    ] {
        assert_round_trip("pyproject.toml", ("m", ">=1"), &project(without), &project(with));
    }
    assert_round_trip("requirements.txt", ("m", "==1"), "a  # why\nz\n", "a  # why\nm==1\nz\n");
    let cargo = |entry: &str| {
        format!(
            "[package]\n[dependencies]\na.version = '1'\n{entry}\n[dependencies.b]\nversion = '1'\n"
        )
    };
    assert_round_trip("Cargo.toml", ("m", "1"), &cargo(""), &cargo("m = \"1\"\n"));
    let json =
        |entry: &str| format!("{{\n\t\"dependencies\": {{\n\t\t\"a\": \"1\"{entry}\n\t}}\n}}\n");
    assert_round_trip("package.json", ("m", "^1"), &json(""), &json(",\n\t\t\"m\": \"^1\""));
    let go = |entry: &str| format!("module s.test\n\nrequire (\n\ta.test/a v1.0.0\n{entry})\n");
    assert_round_trip("go.mod", ("m.test/m", "v1.0.0"), &go(""), &go("\tm.test/m v1.0.0\n"));
}

#[test]
fn a_missing_table_is_started() {
    for (file, old, new) in [
        ("Cargo.toml", "[package]\n", "[package]\n\n[dev-dependencies]\nm = \">=1\"\n"),
        ("pyproject.toml", "[project]\n", "[project]\n\n[dependency-groups]\ndev = [\"m>=1\"]\n"),
        (
            "pyproject.toml",
            "[tool.poetry]\n",
            "[tool.poetry]\n\n[tool.poetry.group.dev.dependencies]\nm = \">=1\"\n",
        ),
        (
            "package.json",
            "{\n  \"name\": \"s\"\n}\n",
            "{\n  \"name\": \"s\",\n  \"devDependencies\": {\n    \"m\": \">=1\"\n  }\n}\n",
        ),
    ] {
        assert_eq!(edited(file, old, &added("m", ">=1", true)).unwrap(), new);
    }
}

#[test]
fn only_the_range_changes() {
    for (file, old, range, new) in [
        (
            "requirements.txt",
            "A[x] >=1,<2 ; os_name=='nt' # why\n",
            ">=1",
            "A[x] >=1 ; os_name=='nt' # why\n",
        ),
        ("requirements.txt", "a (<2)\n", "", "a\n"),
        ("requirements.txt", "a; os_name=='nt'\n", ">=1", "a>=1; os_name=='nt'\n"),
        (
            "Cargo.toml",
            "[dependencies]\nb = { package = 'a', version = '1' }\n",
            "2",
            "[dependencies]\nb = { package = 'a', version = '2' }\n",
        ),
        (
            "package.json",
            r#"{"dependencies": {"b": "npm:a@^1"}}"#,
            "^2",
            r#"{"dependencies": {"b": "npm:a@^2"}}"#,
        ),
    ] {
        assert_eq!(edited(file, old, &required("a", range)).unwrap(), new);
    }
}

#[test]
fn a_table_of_its_own_goes_whole() {
    let text =
        "[package]\n\n[dependencies.a]\nversion = '1'\nfeatures = [\n  'x',\n]\n\n[features]\n";
    assert_eq!(edited("Cargo.toml", text, &removed("a")).unwrap(), "[package]\n\n[features]\n");
}

#[test]
fn an_edit_that_would_mean_something_else_is_refused() {
    for (text, edit, problem) in [
        ("a\n", added("m", "1.2", false), "would not be valid"),
        ("a\n", required("a", "^1"), "would not be valid"),
        ("a\n", added("--pre", "", false), "not a package name"),
        ("a\n", removed("b"), "not declared"),
        ("a @ https://a.test/a.zip\n", required("a", ">=1"), "no range from a registry"),
    ] {
        let error = edited("requirements.txt", text, &edit).unwrap_err();
        assert!(error.contains(problem), "{error}");
    }
}
