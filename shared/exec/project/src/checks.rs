//! Runs a project's checks and formatters, and lets an agent run them too.

use std::io;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use hedgerow_plan::{BuildUnit, Check, ROOT, ShellStep};
use hedgerow_test_reports::ReportCollector;

use crate::project::{quote, step_shell};
use crate::{CheckResult, Project, ProjectError, TestRequest, files};

/// The command that checks one file's syntax, by file extension.
const SYNTAX_CHECKS: &[(&str, &str)] = &[
    (
        "py",
        "python3 -c 'import ast, sys; ast.parse(open(sys.argv[1], \"rb\").read(), sys.argv[1])'",
    ),
    ("sh", "bash -n"),
    ("js", "node --check"),
    ("cjs", "node --check"),
    ("mjs", "node --check"),
    ("rb", "ruby -c"),
    ("go", "gofmt -e -l"),
    ("php", "php -l"),
];

impl Project {
    /// The name of the script that lets an agent run the checks, each in its own environment.
    pub const RUN_CHECKS: &str = "run-checks";

    /// A failing check is a result, not an error.
    pub async fn check(
        &self,
        unit: &BuildUnit,
        check: &Check,
    ) -> Result<CheckResult, ProjectError> {
        self.run_check(unit, check, None).await
    }

    pub(crate) async fn run_check(
        &self,
        unit: &BuildUnit,
        check: &Check,
        request: Option<&TestRequest<'_>>,
    ) -> Result<CheckResult, ProjectError> {
        let (step, mut env) = (&check.step, self.step_variables(unit, &check.step));
        let failed = |cause| self.cache_error(cause);
        let scratch = tempfile::tempdir_in(&self.folders.reports).map_err(failed)?;
        let mut collector = self.collector(check, scratch.path()).map_err(failed)?;
        if let Some(request) = request {
            let narrowed = collector.map(|it| it.tests_only(request.only));
            collector = narrowed.transpose().map_err(failed)?;
            if let Some((collector, seed)) = collector.as_ref().zip(request.order) {
                collector.shuffle(seed).map_err(failed)?;
            }
        }
        let line = collector.as_ref().map(|it| it.instrument(&step.command, &mut env));
        let line = line.unwrap_or_else(|| step.command.clone());
        let mut command = self.with_environment(step_shell(step, &line), env);
        if let Some(request) = request {
            command = command.timeout(request.timeout);
        }
        let result = self.run_in_step_dir(step, command).await?;
        let read = tokio::task::spawn_blocking(|| collector.and_then(ReportCollector::read)).await;
        let tests = read.map_err(|error| failed(error.into()))?;
        Ok(CheckResult {
            command: check.name().to_owned(),
            kinds: check.kinds().collect(),
            tests,
            ..result
        })
    }

    fn collector(&self, check: &Check, scratch: &Path) -> io::Result<Option<ReportCollector>> {
        let may_test = check.hand_written || check.may_test();
        let dir = self.dir().join(&check.step.dir);
        may_test.then(|| ReportCollector::new(scratch, self.dir(), &dir)).transpose()
    }

    /// Runs the settings' own `format` commands.
    pub async fn format(&self) -> Result<(), ProjectError> {
        for line in &self.plan.format {
            let output = self.runner().run(self.command(line)).await?;
            if !output.success() {
                return Err(ProjectError::Command(CheckResult::new(line, &output).into()));
            }
        }
        Ok(())
    }

    /// Runs a check's formatter. A failure is ignored, because the check itself will report it.
    pub async fn fix(&self, unit: &BuildUnit, check: &Check) -> Result<(), ProjectError> {
        if let Some(line) = &check.fix {
            let env = self.step_variables(unit, &check.step);
            self.run_step(&check.step, line, env).await?;
        }
        Ok(())
    }

    /// `None` if the file is not the project's own code, or this machine cannot parse it.
    pub async fn check_syntax(&self, path: &Path) -> Result<Option<CheckResult>, ProjectError> {
        let extension = path.extension().unwrap_or_default();
        let parser = SYNTAX_CHECKS.iter().find(|(known, _)| extension == *known);
        let is_own_file = !files::is_foreign(path) && self.dir().join(path).is_file();
        let Some((_, parser)) = parser.filter(|_| is_own_file) else { return Ok(None) };
        if parser.split(' ').next().is_none_or(|program| which::which(program).is_err()) {
            return Ok(None);
        }
        let command = format!("the syntax check of {}", path.display());
        let step = ShellStep { command, dir: ROOT.to_owned(), ..ShellStep::default() };
        let line = format!("{parser} {}", quote(Path::new(".").join(path)));
        let env = self.env().into_iter().collect();
        let result = self.run_step(&step, &line, env).await?;
        // Node cannot parse JSX, so that error says nothing about the file.
        Ok(Some(result).filter(|result| !result.output.contains("Unexpected token '<'")))
    }

    /// Links each of the machine's Pythons by its version, where tox, nox and uv look for them.
    pub fn link_interpreters(&self) -> io::Result<()> {
        for (version, program) in self.host.pythons() {
            let real: PathBuf = program.canonicalize()?;
            symlink(real, self.folders.programs.join(format!("python{version}")))?;
        }
        Ok(())
    }

    /// Writes [`Self::RUN_CHECKS`], which takes the checks' numbers, from 1, or runs them all.
    pub fn write_run_checks(&self, checks: &[(&BuildUnit, &Check)]) -> io::Result<()> {
        let mut cases = String::new();
        for (number, (unit, check)) in (1..).zip(checks) {
            let (step, mut env) = (&check.step, self.step_variables(unit, &check.step));
            // These reports are not read, but with them the test runners continue past a failure,
            // as they do in the real checks.
            let scratch = self.folders.reports.join(format!("agent-{number}"));
            std::fs::create_dir(&scratch)?;
            let collector = self.collector(check, &scratch)?;
            let line = collector.map(|it| it.instrument(&step.command, &mut env));
            let env = env.into_iter().map(|(name, value)| quote(format!("{name}={value}")) + " ");
            let shell = if step.bash { "bash -e -o pipefail" } else { "sh" };
            cases += &format!(
                "{number}) check {} {} env {}{shell} -c {} ;;\n",
                quote(check.name()),
                quote(self.dir().join(&step.dir)),
                String::from_iter(env),
                quote(line.as_ref().unwrap_or(&step.command)),
            );
        }
        let all = Vec::from_iter((1..=checks.len()).map(|number| number.to_string())).join(" ");
        let script = format!(
            "{}all='{all}'\n[ $# -gt 0 ] || set -- $all\nfor number; do\ncase $number in\n\
             {cases}*) unknown ;;\nesac\ndone\nfinish\n",
            include_str!("run_checks.sh")
        );
        let mut options = std::fs::File::options();
        options.write(true).create(true).truncate(true).mode(0o755);
        let mut file = options.open(self.folders.programs.join(Self::RUN_CHECKS))?;
        io::Write::write_all(&mut file, script.as_bytes())
    }
}
