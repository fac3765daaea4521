//! Packages from the real Gitea's registries, which need credentials.

use std::path::Path;

use hedgerow_testkit::servers;

use crate::harness::*;

const WHEEL: &str = "mkdir $NAME-1.0.dist-info && cd $NAME-1.0.dist-info
    printf 'Metadata-Version: 2.1\\nName: %s\\nVersion: 1.0\\n' $NAME >METADATA
    printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n' >WHEEL
    : >RECORD && cd .. && echo 'VALUE = 1' >$NAME.py && file=$NAME-1.0-py3-none-any.whl
    python3 -m zipfile -c $file $NAME.py $NAME-1.0.dist-info
    curl -fsS -u \"$LOGIN\" -F name=$NAME -F version=1.0 -F content=@$file \
        -F sha256_digest=$(sha256sum $file | cut -d' ' -f1) $REGISTRY/pypi";
const NPM_PACKAGE: &str = r#"echo 'exports.value = 1' >index.js
    echo '{"name": "'$NAME'", "version": "1.0.0"}' >package.json
    HOME=$PWD/.. npm publish --registry $REGISTRY/npm/ "--${REGISTRY#http:}/npm/:_authToken=${LOGIN#*:}" "#;
const CRATE: &str = r#"mkdir src && echo 'pub const VALUE: u8 = 1;' >src/lib.rs
    printf '[package]\nname = "%s"\nversion = "1.0.0"\nedition = "2021"\n' $NAME >Cargo.toml
    export CARGO_HOME=$PWD/.home CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS=cargo:token
    export CARGO_REGISTRIES_OWN_INDEX=sparse+$REGISTRY/cargo/ CARGO_REGISTRIES_OWN_TOKEN="Bearer ${LOGIN#*:}"
    cargo publish --registry own --no-verify"#;

/// A private account's packages.
struct Registry {
    url: String,
    user: String,
    token: String,
}

impl Registry {
    fn with(script: &str, packages: &[&str]) -> Self {
        let ((gitea, admin), user) = (servers::gitea(), format!("packages{}", fastrand::u64(..)));
        let post = |name: &str, password: &str, path: &str, body: Value| -> Value {
            let request = http_client().build().unwrap().post(format!("{gitea}/api/v1{path}"));
            let request = request.basic_auth(name, Some(password)).json(&body);
            runtime()
                .block_on(async { request.send().await?.error_for_status()?.json().await })
                .unwrap()
        };
        let account = json!({
            "username": user, "email": format!("{user}@example.invalid"), "visibility": "private",
            "password": "dummy-password", "must_change_password": false,
        });
        post("site-admin", &admin, "/admin/users", account);
        let scopes = json!({"name": "test", "scopes": ["write:package"]});
        let token = post(&user, "dummy-password", &format!("/users/{user}/tokens"), scopes);
        let (url, token) =
            (format!("{gitea}/api/packages/{user}"), token["sha1"].as_str().unwrap());
        for name in packages {
            let env = TestEnv::empty(Deployment::Embedded);
            std::fs::create_dir(env.path(name)).unwrap();
            let mut publish = env.command("sh");
            publish.args(["-ec", script]).current_dir(env.path(name)).env("NAME", name);
            let result = publish
                .env("REGISTRY", &url)
                .env("LOGIN", format!("{user}:{token}"))
                .output()
                .unwrap();
            assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stderr));
        }
        Self { url, user, token: token.to_owned() }
    }

    /// Setup must fail with a wrong token in `settings`, and the task must pass with the right one.
    fn assert_serves(
        &self,
        mut env: TestEnv,
        (variable, file): (&str, &str),
        settings: &str,
    ) -> TestEnv {
        let folder = env.path("settings");
        std::fs::create_dir(&folder).unwrap();
        let named = if variable.ends_with("HOME") { folder.clone() } else { folder.join(file) };
        env.vars.insert(variable.to_owned(), named.display().to_string());
        std::fs::write(folder.join(file), settings.replace(&self.token, "wrong-token")).unwrap();
        assert_ne!(env.doctor_checks()["status"], "ok");
        env.delete_data_folder();

        std::fs::write(folder.join(file), settings).unwrap();
        env.run_to_ready();
        // The data folder has the workspaces, caches, settings and log.
        assert!(contains_text(&env.path("home"), &self.url));
        assert!(!contains_text(&env.path("home"), &self.token));
        env
    }
}

fn contains_text(folder: &Path, text: &str) -> bool {
    std::process::Command::new("grep").args(["-rqF", text]).arg(folder).status().unwrap().success()
}

fn python_project() -> TestEnv {
    let (test, settings) = (python_test("first"), settings_with(&["python -m unittest"]));
    project(&[
        ("requirements.txt", "first\n"),
        ("test_first.py", &test),
        ("hedgerow.toml", &settings),
    ])
}

fn python_test(package: &str) -> String {
    ANSWER_TEST.1.replace("answer", package)
}

#[test]
fn pip_installs_from_a_private_index_what_the_default_branch_and_a_change_need() {
    let registry = Registry::with(WHEEL, &["first", "second"]);
    let env = python_project();
    let change = and_writes(
        writes("requirements.txt", "first\nsecond\n"),
        "test_second.py",
        &python_test("second"),
    );
    let Registry { url, user, token } = &registry;
    let index = url.replace("//", &format!("//{user}:{token}@"));
    let settings = format!("[global]\nindex-url: {index}/pypi/simple\n");
    let env = env.with_edits(change);
    let env = registry.assert_serves(env, ("PIP_CONFIG_FILE", "pip.conf"), &settings);
    assert_mentions(&env.task("fix-add")["pr"]["body"], "Tests: 2 passed");
}

#[test]
fn npm_fetches_a_new_private_package_and_then_runs_the_install_scripts() {
    let registry = Registry::with(NPM_PACKAGE, &["first", "second"]);
    let manifest = |last: &str| {
        let build = format!("cp node_modules/{last}/index.js node_modules/{last}.built");
        let scripts =
            json!({"postinstall": build, "test": format!("cat node_modules/{last}.built")});
        json!({"name": "shop", "dependencies": {last: "1"}, "scripts": scripts}).to_string()
    };
    let settings = settings_with(&["npm test"]);
    let env = project(&[("package.json", &manifest("first")), ("hedgerow.toml", &settings)]);
    let change = writes("package.json", &manifest("second"));
    let Registry { url, token, .. } = &registry;
    let settings =
        format!("registry={url}/npm/\n{}/npm/:_authToken=\"{token}\"\n", &url["http:".len()..]);
    let env = env.with_edits(change);
    registry.assert_serves(env, ("NPM_CONFIG_USERCONFIG", "npmrc"), &settings);
}

#[test]
fn cargo_fetches_from_a_private_registry_with_a_token_that_it_never_sees() {
    let registry = Registry::with(CRATE, &["first", "second"]);
    let uses = |name| format!("{name} = {{ version = '1', registry = 'own' }}\n");
    let manifest =
        "[package]\nname = 'shop'\nedition = '2021'\n[lib]\ndoctest = false\n[dependencies]\n";
    let manifest = manifest.to_owned() + &uses("first");
    let test = |name| format!("#[test]\nfn {name}() {{\n    assert_eq!({name}::VALUE, 1);\n}}\n");
    let env = project(&[("Cargo.toml", &manifest), ("src/lib.rs", &test("first"))]);
    let change = writes("Cargo.toml", &(manifest + &uses("second")));
    let change = and_writes(change, "src/lib.rs", &(test("first") + &test("second")));
    let Registry { url, token, .. } = &registry;
    let settings =
        format!("[registries.own]\nindex = 'sparse+{url}/cargo/'\ntoken = 'Bearer {token}'\n");
    let env = env.with_edits(change);
    let env = registry.assert_serves(env, ("CARGO_HOME", "config.toml"), &settings);
    assert_mentions(&env.task("fix-add")["pr"]["body"], "Tests: 2 passed");
}

#[test]
fn a_package_that_a_cancelled_task_installed_is_not_there_for_the_next() {
    let registry = Registry::with(WHEEL, &["first", "second"]);
    let mut env = python_project();
    let index = registry.url.replace("//", &format!("//{}:{}@", registry.user, registry.token));
    env.vars.insert("PIP_INDEX_URL".into(), format!("{index}/pypi/simple"));
    let imports = writes("test_second.py", &python_test("second"));
    let env = env.with_edits(and_writes(imports.clone(), "requirements.txt", "first\nsecond\n"));
    assert_mentions(env.run_to_ready(), "Tests: 2 passed");
    env.cli(&["cancel", "fix-add"]).exits(0);

    env.repo.commit(&[("tasks/gardener-backlog/later.md", "# Test more\n")]);
    let env = env.with_edits(imports);
    env.run();
    let later = env.task("later");
    assert_eq!((&later["state"], &later["pr"]), (&json!("escalated"), &Value::Null), "{later:#}");
    assert_mentions(env.requests_to("gardener")[1].last_text(), "No module named 'second'");
}

#[test]
fn a_registrys_password_is_redacted_wherever_it_turns_up() {
    let shown = "echo https://mirror.test/dummy-registry-password/dummy-other-word; exit 1";
    let settings = format!("setup = [{shown:?}]\n{}", settings_with(&["true"]));
    let mut env = project(&[("hedgerow.toml", &settings)]);
    env.vars
        .insert("PIP_INDEX_URL".into(), "https://me:dummy-registry-password@mirror.test/".into());
    let printed = env.doctor_checks().to_string();
    assert!(
        printed.contains("dummy-other-word") && !printed.contains("dummy-registry-password"),
        "{printed}"
    );
}
