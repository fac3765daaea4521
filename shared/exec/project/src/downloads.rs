//! Runs setup commands, which can reach the network only through the proxy.

use std::time::SystemTime;

use hedgerow_plan::{BuildUnit, Installer, SetupStep, ShellStep, ToolSpec};
use hedgerow_proxy::{CodeTrust, Egress, EgressProxy};

use crate::project::step_shell;
use crate::{Project, ProjectError};

/// Some versions of npm print this and exit with 0 when the registry does not answer.
const NPM_GAVE_UP: &str = "Exit handler never called";
/// Inside `ProjectFolders::programs`, which commands can read but not write.
const SETTINGS_FOLDER: &str = ".settings";

#[derive(Clone, Copy, PartialEq, Eq)]
enum SetupNetwork {
    Proxy,
    None,
}

impl Project {
    /// On a change, packages are fetched first where possible, so install scripts run offline.
    pub(crate) async fn install_step(
        &self,
        unit: &BuildUnit,
        setup: &SetupStep,
    ) -> Result<(), ProjectError> {
        let step = &setup.step;
        let Some(fetch) = setup.fetch.as_ref().filter(|_| self.trust == CodeTrust::Change) else {
            return self.download(unit, step).await;
        };
        self.run_setup_line(unit, step, fetch, SetupNetwork::Proxy).await?;
        self.run_setup_line(unit, step, &step.command, SetupNetwork::None).await
    }

    /// Runs a step that has to succeed, with the proxy.
    pub(crate) async fn download(
        &self,
        unit: &BuildUnit,
        step: &ShellStep,
    ) -> Result<(), ProjectError> {
        self.run_setup_line(unit, step, &step.command, SetupNetwork::Proxy).await
    }

    /// Asks a Yarn that setup installed for its registry, before a change can alter it. The
    /// machine's own package managers are asked on demand.
    pub(crate) async fn ask_for_registry(
        &self,
        unit: &BuildUnit,
        tool: &ToolSpec,
    ) -> Result<(), ProjectError> {
        let is_yarn = tool.installer == Installer::Npm
            && tool.packages.iter().any(|it| it.trim_start_matches('@').starts_with("yarn"));
        if is_yarn && self.trust == CodeTrust::DefaultBranch {
            let line = format!("export HOME=$(mktemp -d) && cd && {{ {}; }}", Egress::ASK_YARN);
            let step = ShellStep::default();
            let answer = self.run_step(&step, &line, self.step_variables(unit, &step)).await?;
            self.egress.add_registries(&answer.output);
        }
        Ok(())
    }

    /// Runs `work`, then masks the setup secrets in every file that it wrote, even if it failed.
    pub(crate) async fn masking_secrets<T>(
        &self,
        work: impl Future<Output = Result<T, ProjectError>>,
    ) -> Result<T, ProjectError> {
        let (since, outcome) = (SystemTime::now(), work.await);
        if self.trust == CodeTrust::DefaultBranch {
            let (egress, folders) = (self.egress.clone(), self.folders.writable());
            let masked = tokio::task::spawn_blocking(move || egress.mask_secrets(&folders, since));
            let masked = masked.await.unwrap_or_else(|error| Err(error.into()));
            masked.map_err(|cause| self.cache_error(cause))?;
        }
        outcome
    }

    async fn run_setup_line(
        &self,
        unit: &BuildUnit,
        step: &ShellStep,
        line: &str,
        network: SetupNetwork,
    ) -> Result<(), ProjectError> {
        let (trust, folder) = (self.trust, self.folders.programs.join(SETTINGS_FOLDER));
        let (env, failed) = (self.step_variables(unit, step), |cause| self.cache_error(cause));
        let proxy = match network {
            SetupNetwork::Proxy => Some(self.egress.for_setup(self.runner(), trust, &folder).await),
            SetupNetwork::None => None,
        };
        let proxy = proxy.transpose().map_err(failed)?;
        let shell =
            self.egress.configure(step_shell(step, line), trust, &folder).map_err(failed)?;
        let java_options = env.get("JAVA_TOOL_OPTIONS").cloned();
        let mut command = self.with_environment(shell.may_read(&folder), env);
        if let Some(proxy) = &proxy {
            command = proxy.apply(command, java_options.as_deref());
        }
        let mut result = self.run_in_step_dir(step, command).await?;
        if result.passed && result.output.contains(NPM_GAVE_UP) {
            (result.passed, result.exit) = (false, "npm gave up".to_owned());
        }
        if result.passed {
            return Ok(());
        }
        if let Some(host) =
            proxy.as_ref().and_then(EgressProxy::outage).filter(|_| trust == CodeTrust::Change)
        {
            return Err(ProjectError::Outage { host: host.to_owned(), command: result.name() });
        }
        match proxy {
            Some(proxy) => {
                result.output = proxy.normalize_output(&result.output);
                result.remarks = proxy.problems();
            }
            None => result.remarks.push("a change's install scripts have no network".to_owned()),
        }
        Err(ProjectError::Command(result.into()))
    }
}
