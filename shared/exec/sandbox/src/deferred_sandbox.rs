//! A runner's sandbox, which is made only when a command first needs it.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use crate::platform::{JobSandbox, MachineFiles, check_confinement};
use crate::{ConfineError, Confinement, Sandbox, SandboxLevel, SandboxNetwork};

/// Looking for toolchains and secrets takes thousands of system calls, so a job's sandboxes share
/// one search while it is this recent.
const MAX_SEARCH_AGE: Duration = Duration::from_secs(10);

type LastSearch = Arc<Mutex<Option<(Instant, Arc<MachineFiles>)>>>;

#[derive(Debug)]
pub(crate) struct DeferredSandbox {
    sandbox: Sandbox,
    confinement: Confinement,
    last_search: LastSearch,
    made: OnceLock<JobSandbox>,
}

impl DeferredSandbox {
    /// `earlier` is another sandbox of the same job.
    pub(crate) fn new(
        sandbox: &Sandbox,
        confinement: Confinement,
        earlier: Option<&Self>,
    ) -> Result<Self, ConfineError> {
        check_confinement(&confinement)?;
        let last_search = earlier.map(|it| it.last_search.clone()).unwrap_or_default();
        Ok(Self { sandbox: sandbox.clone(), confinement, last_search, made: OnceLock::new() })
    }

    /// A sandbox for a machine with other variables than this process has.
    #[cfg(test)]
    #[cfg(target_os = "linux")]
    pub(crate) fn with_variables(
        sandbox: &Sandbox,
        confinement: Confinement,
        host_env: &crate::environment::OsEnv,
    ) -> Self {
        let made = JobSandbox::new(sandbox, &confinement, &MachineFiles::find(host_env)).unwrap();
        Self { made: made.into(), ..Self::new(sandbox, confinement, None).unwrap() }
    }

    pub(crate) fn has_own_loopback(&self) -> bool {
        self.sandbox.level >= SandboxLevel::Namespaces
            && self.confinement.network == SandboxNetwork::Private
    }

    pub(crate) fn get(&self) -> Result<&JobSandbox, ConfineError> {
        if let Some(made) = self.made.get() {
            return Ok(made);
        }
        let mut last = self.last_search.lock().unwrap_or_else(PoisonError::into_inner);
        last.take_if(|(began, _)| began.elapsed() > MAX_SEARCH_AGE);
        let search = || (Instant::now(), MachineFiles::find(&std::env::vars_os().collect()).into());
        let machine = &last.get_or_insert_with(search).1;
        // If two commands start together, both use the one that is stored first.
        let made = JobSandbox::new(&self.sandbox, &self.confinement, machine)?;
        Ok(self.made.get_or_init(|| made))
    }
}
