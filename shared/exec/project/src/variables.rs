//! The environment variables of a project's commands. They imitate a CI job, and keep every folder
//! inside the job's own.

use std::path::{Path, PathBuf};

use hedgerow_plan::{BuildUnit, ShellStep, StepEnv, TOOLS_VARIABLE, ToolSpec, UNIT_DIR_VARIABLE};
use sha2::{Digest, Sha256};

use crate::Project;

const FIXED: &[(&str, &str)] = &[
    ("CI", "true"),
    // CI steps append to these files, and would fail if the variables were unset.
    ("GITHUB_ENV", "/dev/null"),
    ("GITHUB_OUTPUT", "/dev/null"),
    ("GITHUB_PATH", "/dev/null"),
    ("GITHUB_STEP_SUMMARY", "/dev/null"),
    ("RUNNER_OS", "Linux"),
    // Incremental state would double what is saved and restored.
    ("CARGO_INCREMENTAL", "0"),
    // Go's module cache is read-only otherwise, and could not be deleted.
    ("GOFLAGS", "-modcacherw"),
    ("NPM_CONFIG_AUDIT", "false"),
    ("NPM_CONFIG_FUND", "false"),
    ("NPM_CONFIG_UPDATE_NOTIFIER", "false"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    // Python would reuse stale bytecode after an edit of the same size in the same second.
    ("PYTHONDONTWRITEBYTECODE", "1"),
];

impl Project {
    /// The main unit's variables, with every unit's programs on `PATH`.
    pub fn env(&self) -> Vec<(String, String)> {
        let none = BuildUnit::default();
        let mut variables = self.variables(self.plan.units.get(self.main_unit).unwrap_or(&none));
        let others = self.plan.units.iter().flat_map(|unit| self.program_folders(unit));
        let path = variables.entry("PATH".to_owned()).or_default();
        for folder in others.map(|folder| text(&folder)) {
            if !path.split(':').any(|known| known == folder) {
                *path = format!("{path}:{folder}");
            }
        }
        variables.into_iter().collect()
    }

    pub(crate) fn step_variables(&self, unit: &BuildUnit, step: &ShellStep) -> StepEnv {
        with_overrides(self.variables(unit), &step.env)
    }

    pub(crate) fn unit_dir(&self, unit: &BuildUnit) -> PathBuf {
        self.folders.environments().join(short_hash(&unit.name))
    }

    /// A tool from pip belongs to one interpreter.
    pub(crate) fn tool_dir(&self, unit: &BuildUnit, tool: &ToolSpec) -> PathBuf {
        let identity = format!("{:?} {:?} {:?}", tool.installer, tool.packages, self.python(unit));
        self.folders.cache.join("tools").join(short_hash(&identity))
    }

    pub(crate) fn python(&self, unit: &BuildUnit) -> Option<&(String, PathBuf)> {
        self.host.python(unit.python.as_ref().and_then(|python| python.version.as_deref()))
    }

    fn variables(&self, unit: &BuildUnit) -> StepEnv {
        let (folders, own) = (&self.folders, text(&self.unit_dir(unit)));
        let home = text(&folders.cache.join("home"));
        let inherited = std::env::var("PATH").unwrap_or_else(|_| "/usr/bin:/bin".to_owned());
        let path = self.program_folders(unit).chain([folders.programs.clone()]);
        let path: Vec<_> = path.map(|folder| text(&folder)).chain([inherited]).collect();
        let tools = Vec::from_iter(self.program_folders(unit).skip(1).map(|it| text(&it)));
        let mut variables = vec![
            ("PATH", path.join(":")),
            (UNIT_DIR_VARIABLE, own.clone()),
            (TOOLS_VARIABLE, tools.join(":")),
            ("GITHUB_WORKSPACE", text(&folders.checkout)),
            ("TMPDIR", text(&folders.tmp)),
            ("RUNNER_TEMP", text(&folders.tmp)),
            // Java reads neither `HOME` nor `TMPDIR`.
            (
                "JAVA_TOOL_OPTIONS",
                format!("\"-Duser.home={home}\" \"-Djava.io.tmpdir={}\"", text(&folders.tmp)),
            ),
            // hatch keeps environments there, which have to go when the manifests change.
            ("HATCH_DATA_DIR", text(&folders.environments().join("hatch"))),
            // pip, uv, Go, npm and Maven keep their downloads there.
            ("HOME", home),
        ];
        variables.extend(self.cargo_home().map(|home| ("CARGO_HOME", text(&home))));
        if ["LANG", "LC_ALL"].iter().all(|name| std::env::var_os(name).is_none()) {
            variables.push(("LANG", "C.UTF-8".to_owned()));
        }
        if unit.python.is_some() {
            variables.extend([("VIRTUAL_ENV", own.clone()), ("UV_PROJECT_ENVIRONMENT", own)]);
            variables.extend(self.python(unit).map(|(version, _)| ("UV_PYTHON", version.clone())));
        }
        let fixed = FIXED.iter().map(|(name, value)| (*name, (*value).to_owned()));
        let variables = fixed.chain(variables).map(|(name, value)| (name.to_owned(), value));
        with_overrides(variables.collect(), &unit.env)
    }

    /// The unit's own folder is first.
    fn program_folders(&self, unit: &BuildUnit) -> impl Iterator<Item = PathBuf> {
        let tools = unit.tools.iter().map(|tool| self.tool_dir(unit, tool));
        [self.unit_dir(unit)].into_iter().chain(tools).map(|folder| folder.join("bin"))
    }
}

fn with_overrides(mut variables: StepEnv, over: &StepEnv) -> StepEnv {
    let expand = |value: &String| {
        let names =
            [UNIT_DIR_VARIABLE, TOOLS_VARIABLE, "GITHUB_WORKSPACE", "RUNNER_TEMP", "HOME", "PATH"];
        let known = names.into_iter().filter_map(|name| Some((name, variables.get(name)?)));
        known.fold(value.clone(), |value, (name, known)| {
            value.replace(&format!("${{{name}}}"), known).replace(&format!("${name}"), known)
        })
    };
    let expanded = Vec::from_iter(over.iter().map(|(name, value)| (name.clone(), expand(value))));
    variables.extend(expanded);
    variables
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

fn short_hash(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..5])
}
