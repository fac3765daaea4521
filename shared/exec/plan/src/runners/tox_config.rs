//! tox's settings, in either of its formats.

use hedgerow_formats::pattern;
use serde_json::Value;

use crate::StepEnv;
use crate::repo::{Ini, RepoTree, entries, strings};
use crate::text::{push_new, quote};

const MAX_ENVS: usize = 512;
const MAX_REFERENCES: usize = 4;
const MAX_LINES: usize = 200;

pub(crate) enum ToxConfig {
    Ini(Ini),
    Toml(Value),
}

impl ToxConfig {
    pub fn find(repo: &RepoTree, dir: &str, named: Option<&str>) -> Option<Self> {
        let manifest = repo.data(dir, "pyproject.toml");
        let table = &manifest["tool"]["tox"];
        match named.or(repo.first(dir, "tox.ini tox.toml")) {
            Some("pyproject.toml") | None if table.is_object() => {
                Some(match table["legacy_tox_ini"].as_str() {
                    Some(text) => Self::Ini(crate::repo::parse_ini(text)),
                    None => Self::Toml(table.clone()),
                })
            }
            Some(name) if name.ends_with(".toml") => {
                Some(Self::Toml((*repo.data(dir, name)).clone()))
            }
            Some(name) => Some(Self::Ini(repo.ini(dir, name))),
            None => {
                let mut ini = repo.ini(dir, "setup.cfg");
                let core = ini.remove("tox:tox")?;
                ini.insert("tox".to_owned(), core);
                Some(Self::Ini(ini))
            }
        }
    }

    /// What a bare `tox` runs.
    pub fn env_list(&self) -> Vec<String> {
        match self {
            Self::Toml(table) => [strings(&table["env_list"]), strings(&table["envlist"])].concat(),
            Self::Ini(ini) => {
                let list = ini.get("tox").and_then(|it| it.get("env_list").or(it.get("envlist")));
                env_names(list.map_or("", String::as_str))
            }
        }
    }

    /// The environments of `env_list`, then those that only have a section.
    pub fn all_envs(&self) -> Vec<String> {
        let mut names = self.env_list();
        match self {
            Self::Toml(table) => {
                push_new(&mut names, entries(&table["env"]).map(|it| it.0.clone()))
            }
            Self::Ini(ini) => {
                let sections = ini.keys().filter_map(|name| name.strip_prefix("testenv:"));
                push_new(&mut names, sections.flat_map(env_names));
            }
        }
        names
    }

    pub fn labelled(&self, label: &str) -> Vec<String> {
        let mut names = match self {
            Self::Toml(table) => strings(&table["labels"][label]),
            Self::Ini(ini) => {
                let lines =
                    ini.get("tox").and_then(|it| it.get("labels")).map_or("", String::as_str);
                let pairs = lines.lines().filter_map(|line| line.split_once('='));
                pairs.filter(|it| it.0.trim() == label).flat_map(|it| env_names(it.1)).collect()
            }
        };
        let has_label = |env: &String| {
            self.lines(env, "labels").iter().flat_map(|it| env_names(it)).any(|it| it == label)
        };
        push_new(&mut names, self.all_envs().into_iter().filter(has_label));
        names
    }

    /// A setting's lines for one environment. `keys` lists its spellings.
    pub fn lines(&self, env: &str, keys: &str) -> Vec<String> {
        let lines = match self {
            Self::Toml(table) => {
                let tables = [&table["env"][env], &table["env_run_base"]];
                let mut values = tables.iter().flat_map(|it| keys.split(' ').map(|key| &it[key]));
                values.find(|it| !it.is_null()).map(toml_lines).unwrap_or_default()
            }
            Self::Ini(ini) => {
                let is_own = |name: &str| {
                    name.strip_prefix("testenv:")
                        .is_some_and(|it| env_names(it).iter().any(|it| it == env))
                };
                let own = ini.iter().filter(|(name, _)| is_own(name)).map(|it| it.1);
                let mut values = own
                    .chain(ini.get("testenv"))
                    .flat_map(|it| keys.split(' ').filter_map(|key| it.get(key)));
                values.next().map(|text| ini_lines(ini, text, env, 0)).unwrap_or_default()
            }
        };
        lines.iter().map(|line| substitute(line, env)).collect()
    }

    /// The variables that an environment sets, where they do not depend on tox itself.
    pub fn variables(&self, env: &str) -> StepEnv {
        let lines = self.lines(env, "set_env setenv");
        let pairs = lines.iter().filter_map(|line| line.split_once('='));
        let usable =
            pairs.filter(|(_, value)| !value.contains(['{', '}']) && !value.contains(".tox"));
        usable.map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned())).collect()
    }
}

fn toml_lines(value: &Value) -> Vec<String> {
    let word = |word: &Value| match word.as_str() {
        Some(text) if text.contains('{') => text.to_owned(),
        Some(text) => quote(text),
        None => strings(&word["default"]).join(" "),
    };
    let line = |item: &Value| match item {
        Value::Array(words) => words.iter().map(word).collect::<Vec<_>>().join(" "),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    match value {
        Value::Array(items) => items.iter().filter(|it| !it.is_object()).map(line).collect(),
        Value::Object(table) => {
            table.iter().map(|(key, it)| format!("{key}={}", line(it))).collect()
        }
        other => vec![line(other)],
    }
}

fn ini_lines(ini: &Ini, text: &str, env: &str, depth: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for line in text.replace("\\\n", " ").lines().map(str::trim).take(MAX_LINES) {
        let line = match pattern!(r"^([\w!.,{} -]+?):\s+(.*)$").captures(line) {
            Some(found) if found[1].replace(", ", ",").contains(' ') => line,
            Some(found) if !applies(&found[1], env) => continue,
            Some(found) => found.get(2).map_or("", |it| it.as_str()),
            None => line,
        };
        let reference = pattern!(r"\{\[([^\]]+)\]([\w-]+)\}");
        let line = reference.replace_all(line, |found: &regex::Captures| {
            let text = ini.get(&found[1]).and_then(|it| it.get(&found[2]));
            let text = text
                .filter(|it| depth < MAX_REFERENCES && it.matches("{[").count() <= MAX_REFERENCES);
            text.map(|text| ini_lines(ini, text, env, depth + 1).join("\n")).unwrap_or_default()
        });
        lines.extend(
            line.lines().filter(|it| !it.is_empty() && !it.starts_with('#')).map(str::to_owned),
        );
    }
    lines
}

/// Whether a condition such as `py{310,311}-!lint` holds for an environment.
fn applies(condition: &str, env: &str) -> bool {
    let holds = |factor: &str| match factor.strip_prefix('!') {
        Some(factor) => env.split('-').all(|it| it != factor),
        None => env.split('-').any(|it| it == factor),
    };
    env_names(condition).iter().any(|choice| choice.split('-').all(holds))
}

fn substitute(line: &str, env: &str) -> String {
    let mut line = line.to_owned();
    for _ in 0..MAX_REFERENCES {
        let replaced = pattern!(r"\{([^{}]*)\}").replace_all(&line, |found: &regex::Captures| {
            let parts: Vec<_> = found[1].splitn(3, ':').collect();
            match (parts[0].replace('_', "").as_str(), &parts[1..]) {
                ("posargs", default) => default.join(":"),
                ("env", [_, default]) => (*default).to_owned(),
                ("env" | "tty", _) => String::new(),
                ("envpython" | "basepython", _) => "python".to_owned(),
                ("toxinidir" | "toxroot", _) => ".".to_owned(),
                ("envname", _) => env.to_owned(),
                ("/", _) => "/".to_owned(),
                ("", [_]) => ":".to_owned(),
                ("envbindir", _) => ".venv/bin".to_owned(),
                _ => ".tox".to_owned(),
            }
        });
        line = replaced.into_owned();
    }
    line
}

/// Expands a list such as `lint, py{310,311}-django{42, 52}`.
pub(crate) fn env_names(list: &str) -> Vec<String> {
    let uncommented = pattern!("#.*").replace_all(list, "");
    let items = pattern!(r"(?:[^,{\s]|\{[^}]*\})+").find_iter(&uncommented);
    let mut pending: Vec<_> = items.map(|it| it.as_str().to_owned()).collect();
    pending.reverse();
    let mut names = Vec::new();
    for _ in 0..MAX_ENVS * 4 {
        let Some(name) = pending.pop().filter(|_| names.len() < MAX_ENVS) else { break };
        let Some((before, (inside, after))) =
            name.split_once('{').and_then(|(a, b)| Some((a, b.split_once('}')?)))
        else {
            names.push(name);
            continue;
        };
        let choices = inside.split(',').map(str::trim).flat_map(|choice| {
            let range = choice
                .split_once('-')
                .and_then(|(a, b)| Some(a.parse::<u16>().ok()?..=b.parse().ok()?));
            range.map_or(vec![choice.to_owned()], |it| {
                it.take(MAX_LINES).map(|n| n.to_string()).collect()
            })
        });
        let choices: Vec<_> = choices.take(MAX_LINES).collect();
        pending.extend(choices.iter().rev().map(|choice| format!("{before}{choice}{after}")));
    }
    names
}
