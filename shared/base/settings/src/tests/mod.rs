mod docs;
mod environment;
mod layers;
mod values;

use crate::*;

fn environment(variables: &[(&str, &str)]) -> Result<Environment, SettingsError> {
    Environment::from_map(variables.iter().copied().chain([("HEDGEROW_HOME", "/data")]))
}

fn load(
    text: &str,
    environment: &Environment,
    model: Option<&str>,
) -> Result<OperatorSettings, SettingsError> {
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("config.toml");
    std::fs::write(&config, text).unwrap();
    OperatorSettings::load(
        environment,
        SettingsFlags {
            config: Some(config),
            model: model.map(str::to_owned),
            ..SettingsFlags::default()
        },
    )
}

fn operator(text: &str) -> Result<OperatorSettings, SettingsError> {
    load(text, &environment(&[])?, None)
}

fn from_operator(text: &str) -> Settings {
    operator(text).unwrap().settings(&[], None).unwrap()
}

fn from_repo(bytes: impl AsRef<[u8]>) -> Result<Settings, SettingsError> {
    OperatorSettings::load(&environment(&[])?, SettingsFlags::default())?
        .settings(&[], Some(bytes.as_ref()))
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, SettingsError>, words: &str) {
    let message = result.expect_err(words).to_string();
    assert!(message.contains(words), "expected {words:?} in {message:?}");
}
