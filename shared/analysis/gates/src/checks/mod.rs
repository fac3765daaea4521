//! The gate on configuration changes that loosen a linter, a type checker or a test runner.

mod settings;

use hedgerow_formats::{in_list, pattern};
use hedgerow_syntax::is_test_path;
use settings::{OPTION_LISTS, ToolSetting};

use crate::change::{FileEdit, FileVersion, surplus};
use crate::report::quote;
use crate::{Gate, Violation};

// Keys are compared in lower case, without dashes and underscores.
const EXEMPTING: &str = "ignore ignores extendignore exclude excludes extendexclude perfileignores \
    extendperfileignores disable disableerrorcode ignorepatterns testpathignorepatterns omit \
    modulepathignorepatterns collectignore norecursedirs skipdirs skipfiles exclusions \
    excluderules excludedirs excludefiles";
const SELECTING: &str = "select extendselect enable enableerrorcode";
const COVERING: &str = "testpaths pythonfiles testmatch include extends";
const STRICT_FLAGS: &str = "^(strict|noimplicit|nounused|nounchecked|nofallthrough|exactoptional|\
    disallow|warn|checkuntyped|checkjs|xfailstrict|enableall|alwaysstrict)";
const ON_BY_DEFAULT: &str = "test tests doctest autotests";
const LAX_FLAGS: &str = "^(ignoreerrors|ignoremissingimports|passwithnotests|disableall|nocheck|\
    allow.*intests|allowunreachablecode|allowuntyped)";
/// Linters that golangci-lint has dropped, renamed or folded into others.
const RETIRED: &str = "deadcode execinquery exhaustivestruct exportloopref gas goerr113 golint \
    gomnd gosimple ifshort interfacer maligned megacheck nosnakecase scopelint structcheck \
    stylecheck tenv typecheck varcheck vet";
const PYTHON_TOOLS: &str = "mypy pytest flake8 pylint coverage";
const MANIFESTS: &str = "Cargo.toml package.json pyproject.toml";

pub(crate) fn violations(edits: &[FileEdit<'_>]) -> Vec<Violation> {
    let mut found = Vec::new();
    let sides: Vec<_> = edits.iter().map(|edit| read_both(edit, &mut found)).collect();
    let added: Vec<_> = sides.iter().flat_map(|(old, new)| surplus(new, old, |it| *it)).collect();
    let removed: Vec<_> = sides.iter().flat_map(|(old, new)| surplus(old, new, |it| *it)).collect();
    for (edit, (before, after)) in edits.iter().zip(&sides) {
        let name = edit.after.name();
        // Adding or deleting a whole package does not loosen anything.
        let is_package =
            in_list(MANIFESTS, name) || name.ends_with(".rs") || name.starts_with("tsconfig");
        if is_package && !(edit.before.exists && edit.after.exists) {
            continue;
        }
        let mut report = |file: &FileVersion<'_>, setting: &ToolSetting, verb: &str| {
            let text = quote(&format!("{} = {}", setting.keys.join("."), setting.value));
            let (line, what) = (line_of(file, setting), format!("{verb} {text}"));
            found.push(Violation::new(Gate::LoosenedChecks, file.path, line, what));
        };
        for new in after
            .iter()
            .filter(|it| !before.contains(it) && !removed.iter().any(|old| old.is_like(it)))
        {
            let old: Vec<_> = before.iter().filter(|old| old.name() == new.name()).collect();
            if is_looser(new, &old) && !is_of_new_plugin(new, edit) {
                let verb = match old[..] {
                    [old] if !after.contains(old) => format!("replaces {} with", quote(&old.value)),
                    _ => "sets".to_owned(),
                };
                report(&edit.after, new, &verb);
            }
        }
        for old in before.iter().filter(|it| !after.contains(it)) {
            let successors: Vec<_> =
                added.iter().copied().filter(|new| new.name() == old.name()).collect();
            if is_missed(old, &successors, &added) {
                report(&edit.before, old, "removes");
            }
        }
    }
    found
}

/// Returns the settings before and after. A file that stops parsing is itself a violation.
fn read_both(
    edit: &FileEdit<'_>,
    found: &mut Vec<Violation>,
) -> (Vec<ToolSetting>, Vec<ToolSetting>) {
    let (path, before) = (edit.after.path, settings::read(&edit.before));
    match (before, settings::read(&edit.after)) {
        (Ok(before), Ok(after)) => (before, after),
        // If the change repairs a broken file, judge only the values that it adds.
        (Err(_), Ok(mut after)) => {
            after.retain(|setting| !edit.before.text.contains(&setting.value));
            (Vec::new(), after)
        }
        (before, Err(cause)) => {
            // A template, or a test's input, may never have been meant to parse.
            let was_whole = edit.before.exists && before.is_ok();
            if was_whole || !(is_test_path(path) || is_template(edit)) {
                let what = format!("does not parse, so it can't be judged: {}", quote(&cause));
                found.push(Violation::new(Gate::LoosenedChecks, path, 1, what));
            }
            (Vec::new(), Vec::new())
        }
    }
}

fn is_template(edit: &FileEdit<'_>) -> bool {
    pattern!(r"\{\{|(^|/)(?i:template)[^/]*/").is_match(edit.after.path)
        || pattern!(r"\{[{%]").is_match(&edit.before.text)
}

impl ToolSetting {
    fn plain_keys(&self) -> impl Iterator<Item = String> {
        self.keys
            .iter()
            .filter(|key| *key != "level")
            .map(|key| key.to_lowercase().replace(['-', '_'], ""))
    }

    fn key(&self) -> String {
        let key = self.plain_keys().last().unwrap_or_default();
        // Ignore the plugin's name, because ESLint rules move between plugins.
        match key.rsplit_once('/') {
            Some((_, rule)) if self.keys[0] == "eslint" => rule.to_owned(),
            _ => key,
        }
    }

    /// The tool and the last key, which stay the same when a setting moves between sections.
    fn name(&self) -> (&str, String) {
        (&self.keys[0], self.key().trim_start_matches("extend").to_owned())
    }

    fn is_like(&self, other: &Self) -> bool {
        (self.is(&other.value) || self.flag().is_some() && self.flag() == other.flag())
            && (self.name() == other.name() || self.exempts() && other.exempts())
    }

    fn exempts(&self) -> bool {
        let is_packaging = self.keys[0] == "package" || self.keys.iter().any(|key| key == "format");
        !is_packaging && self.plain_keys().any(|key| in_list(EXEMPTING, &key))
    }

    fn level(&self) -> Option<u8> {
        let is_rule = self.keys[0] == "lints" && self.key() != "priority"
            || self.keys.iter().rev().nth(1).is_some_and(|key| key == "rules")
            || self.keys[0] == "biome";
        match self.value.as_str() {
            "allow" | "off" | "0" if is_rule => Some(0),
            "warn" | "1" if is_rule => Some(1),
            "deny" | "forbid" | "error" | "2" if is_rule => Some(2),
            _ => None,
        }
    }

    /// Whether a strict or lax flag is on. Python's tools accept more spellings of true and false.
    fn flag(&self) -> Option<bool> {
        let key = self.key();
        if !(is_strict_flag(&key) || in_list(ON_BY_DEFAULT, &key) || is_lax_flag(&key)) {
            return None;
        }
        let is_python = in_list(PYTHON_TOOLS, &self.keys[0]);
        match self.value.to_lowercase().as_str() {
            "true" => Some(true),
            "false" => Some(false),
            "yes" | "on" | "1" | "y" | "t" if is_python => Some(true),
            "no" | "off" | "0" | "n" | "f" if is_python => Some(false),
            _ => None,
        }
    }

    fn is_command(&self) -> bool {
        self.keys[0] == "scripts"
            && pattern!("^(test|lint|check|typecheck)(:|$)").is_match(&self.key())
            || in_list(OPTION_LISTS, &self.key())
    }

    fn is(&self, value: &str) -> bool {
        self.value.eq_ignore_ascii_case(value)
    }
}

fn is_strict_flag(key: &str) -> bool {
    pattern!(STRICT_FLAGS).is_match(key)
}

fn is_lax_flag(key: &str) -> bool {
    pattern!(LAX_FLAGS).is_match(key)
}

/// Adding a plugin with some of its rules turned off does not loosen the existing checks.
fn is_of_new_plugin(rule: &ToolSetting, edit: &FileEdit<'_>) -> bool {
    let plugin = rule.keys.last().and_then(|key| key.trim_start_matches('@').split_once('/'));
    plugin.is_some_and(|(plugin, _)| {
        let is_loaded = edit.after.text.lines().any(|line| {
            line.contains(&format!("plugin:{plugin}")) || line.contains(&format!("plugin-{plugin}"))
        });
        rule.level().is_some()
            && edit.before.exists
            && !edit.before.text.contains(plugin)
            && is_loaded
    })
}

/// Whether a new value is looser than the `old` values of the same setting, or than the default.
fn is_looser(new: &ToolSetting, old: &[&ToolSetting]) -> bool {
    let key = new.key();
    if let Some(level) = new.level() {
        return level < old.iter().filter_map(|it| it.level()).max().unwrap_or(1);
    }
    if new.is_command() {
        return is_laxer_command(new, old);
    }
    if new.exempts() {
        let is_output = pattern!(r"^[*./]*(node_modules|dist|build|coverage|target|venv)[*/]*$");
        return !is_output.is_match(&new.value) && !new.value.starts_with('!');
    }
    if let Some(is_on) = new.flag() {
        return is_on == is_lax_flag(&key);
    }
    if let Ok(number) = new.value.parse::<f64>() {
        let was = old.iter().find_map(|it| it.value.parse::<f64>().ok());
        let is_floor = key == "failunder"
            || new.plain_keys().any(|key| in_list("coveragethreshold thresholds", &key));
        let is_ceiling = pattern!("^max|threshold$|linelength|complexity$").is_match(&key)
            && !key.contains("workers");
        return match was {
            Some(was) if is_floor => number < was,
            Some(was) => is_ceiling && number > was,
            None => is_ceiling && new.keys[0] == "clippy",
        };
    }
    let narrows = in_list("testpaths testmatch", &key)
        && pattern!(r"^[^*]*\.(py|[jt]sx?)$").is_match(&new.value)
        && old.iter().all(|it| it.value.contains('*') || !it.value.contains('.'));
    narrows || key == "filterwarnings" && new.is("ignore")
}

fn is_laxer_command(new: &ToolSetting, old: &[&ToolSetting]) -> bool {
    let escapes = pattern!(concat!(
        r"\|\|\s*(true|:|exit 0|echo)|;\s*(true|exit 0)|^(true|:|exit 0|echo[^&|;]*)$",
        r"|--(passWithNoTests|ignore|deselect|testPathIgnorePatterns|testNamePattern|grep|exclude",
        r"|cap-lints|exit-zero|collect-only|co(\s|$)|no-cov(\s|$)|allow)|(^|\s)(-k|-m .?not|-A)",
    ));
    let demands = pattern!(r"--max-warnings[ =]0|--strict|-W ?error|-D ?warnings|--cov-fail-under");
    let count = |pattern: &regex::Regex, it: &ToolSetting| pattern.find_iter(&it.value).count();
    let was = old.iter().map(|it| count(escapes, it)).max();
    let is_new_script = old.is_empty() && new.keys[0] == "scripts";
    !is_new_script && count(escapes, new) > was.unwrap_or_default()
        || matches!(old, [old] if count(demands, new) < count(demands, old))
}

/// `E` selects `E501`, but not `EM`, which is another linter. Ruff's `PL` spans several.
fn selects(selector: &ToolSetting, rule: &str) -> bool {
    let is_within = |rest: &str| selector.is("pl") || rest.chars().all(|c| c.is_ascii_digit());
    selector.is("all") || rule.strip_prefix(&selector.value).is_some_and(is_within)
}

/// Whether a removed value required something that no new value requires.
fn is_missed(old: &ToolSetting, successors: &[&ToolSetting], added: &[&ToolSetting]) -> bool {
    let key = old.key();
    if old.exempts() || old.keys[0] == "golangci" && in_list(RETIRED, &old.value) {
        return false;
    }
    if in_list(SELECTING, &key) {
        return !successors.iter().any(|new| selects(new, &old.value));
    }
    let is_renamed =
        || added.iter().any(|new| new.keys[0] == old.keys[0] && new.value == old.value);
    let is_inherited = || {
        added
            .iter()
            .any(|new| new.keys == ["lints"] || new.key() == "strict" && new.flag() == Some(true))
    };
    successors.is_empty()
        && (old.level().is_some_and(|level| level > 0) && !is_inherited()
            || old.keys == ["lints"]
            || old.flag() == Some(true) && is_strict_flag(&key) && !is_inherited()
            || old.is_command() && old.keys[0] == "scripts" && !is_renamed()
            || in_list(COVERING, &key) && added.iter().all(|new| new.keys[0] != old.keys[0])
            || key == "failunder"
            || key == "filterwarnings" && old.is("error"))
}

/// Settings carry no position, so this searches the text for the value at or after the key.
fn line_of(file: &FileVersion<'_>, setting: &ToolSetting) -> usize {
    let key = setting.keys.iter().rfind(|key| *key != "level").map_or("", String::as_str);
    let start = file.text.find(key).unwrap_or_default();
    let line_start = file.text[..start].rfind('\n').map_or(0, |at| at + 1);
    let at = file.text[line_start..].find(&setting.value).map_or(start, |at| line_start + at);
    file.text[..at].matches('\n').count() + 1
}
