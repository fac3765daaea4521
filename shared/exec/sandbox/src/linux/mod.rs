//! The sandbox on Linux.
//!
//! A [`JobSandbox`] contains what a job's commands share. For each command it prepares a
//! [`SandboxEntry`]: the mounts, Landlock rules and seccomp filter that the forked child applies.

mod attributes;
mod credentials;
mod entry;
mod fs_policy;
mod landlock_rules;
mod limits;
mod machine_files;
mod mounts;
mod namespaces;
mod private_files;
mod probe;
mod seccomp;
mod secret_paths;
mod substitutes;
mod supervisor;
mod syscall_broker;
mod temp_dir;
#[cfg(test)]
mod tests;
mod toolchains;

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::net::TcpSocket;

use self::entry::SandboxEntry;
pub(crate) use self::fs_policy::check_confinement;
use self::fs_policy::{FsAccess, FsPolicy};
use self::limits::{JobLimits, LimitWatch};
pub(crate) use self::machine_files::MachineFiles;
use self::mounts::Mounts;
use self::namespaces::Namespaces;
pub(crate) use self::probe::probe;
pub(crate) use self::supervisor::KillHandle;
use self::syscall_broker::SyscallBroker;
use self::temp_dir::JobTempDir;
use crate::environment::OsEnv;
use crate::{CommandSpec, ConfineError, Confinement, Sandbox, SandboxLevel, SandboxNetwork, sys};

/// Makes package managers use what setup downloaded, or fail immediately.
const OFFLINE: &[(&str, &str)] = &[
    ("CARGO_NET_OFFLINE", "true"),
    ("GOPROXY", "off"),
    ("NPM_CONFIG_OFFLINE", "true"),
    ("PIP_RETRIES", "0"),
    ("UV_OFFLINE", "1"),
];

/// The network that one command gets.
#[derive(Clone, Copy, PartialEq, Eq)]
enum NetAccess<'a> {
    Machine,
    Loopback,
    /// TCP to these ports, on the machine's loopback.
    Ports(&'a [u16]),
    None,
}

/// The namespaces, file policy, limits and temporary folder that one job's commands share.
#[derive(Debug)]
pub(crate) struct JobSandbox {
    sandbox: Sandbox,
    network: SandboxNetwork,
    policy: FsPolicy,
    /// The working directory of a command that sets none.
    default_dir: PathBuf,
    namespaces: Option<Arc<Namespaces>>,
    limits: Arc<JobLimits>,
    temporary: JobTempDir,
}

impl JobSandbox {
    pub(crate) fn new(
        sandbox: &Sandbox,
        confinement: &Confinement,
        machine: &MachineFiles,
    ) -> Result<Self, ConfineError> {
        let failed = |step| move |cause| ConfineError::Io { step, cause };
        let temporary = JobTempDir::new().map_err(failed("make a temporary folder"))?;
        let policy = FsPolicy::new(sandbox, confinement, machine, &temporary.settings())?;
        let limits = JobLimits::new(sandbox, confinement, writable(&policy, &temporary));
        // A single process may use all the memory that the operator allows the job.
        let memory_bytes = sandbox.memory_bytes.max(confinement.memory_bytes.unwrap_or(0));
        let namespaces =
            (sandbox.level >= SandboxLevel::Namespaces).then(Namespaces::new).transpose();
        Ok(Self {
            sandbox: Sandbox { memory_bytes, ..sandbox.clone() },
            network: confinement.network,
            policy,
            default_dir: confinement.write.first().cloned().unwrap_or_else(|| "/".into()),
            namespaces: namespaces.map_err(failed("make namespaces"))?.map(Arc::new),
            limits: Arc::new(limits),
            temporary,
        })
    }

    pub(crate) fn listen(&self) -> io::Result<TcpListener> {
        match (&self.namespaces, self.network) {
            (Some(namespaces), SandboxNetwork::Private) => namespaces.listen(),
            (None, SandboxNetwork::Private) => {
                // Landlock allows the port on every loopback address. Bind them all, so that no
                // other program can listen on this port at one of them.
                let socket = TcpSocket::new_v4()?;
                socket.bind_device(Some(b"lo"))?;
                socket.bind((Ipv4Addr::UNSPECIFIED, 0).into())?;
                socket.listen(1024)?.into_std()
            }
            (_, SandboxNetwork::Shared) => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)),
        }
    }

    /// Call this before the command starts.
    pub(crate) fn watch(&self) -> LimitWatch {
        self.limits.watch()
    }

    /// The variables that a confined command gets in addition to the runner's.
    pub(crate) fn variables(&self, command: &CommandSpec) -> OsEnv {
        let has_mounts = self.sandbox.level == SandboxLevel::Full;
        let temporary = if has_mounts { Path::new(mounts::TMP) } else { &self.temporary.tmp };
        let is_online = command.online || self.net(command) == NetAccess::Machine;
        let offline = if is_online { &[] } else { OFFLINE };
        // rustup's folder is read-only, so make it report a missing toolchain, not install one.
        let fixed = offline.iter().chain(&[("RUSTUP_AUTO_INSTALL", "0")]);
        let fixed = fixed.map(|(name, value)| (name.into(), value.into()));
        let substitutes =
            self.policy.substitutes.variables.clone().into_iter().filter(|_| !has_mounts);
        fixed.chain(substitutes).chain([("TMPDIR".into(), temporary.into())]).collect()
    }

    /// Makes `process` start a supervisor, which runs the command in the sandbox.
    pub(crate) fn confine(
        &self,
        command: &CommandSpec,
        process: &mut std::process::Command,
    ) -> io::Result<KillHandle> {
        let (sandbox, net, temporary) = (&self.sandbox, self.net(command), &self.temporary.tmp);
        let policy = self.policy.with_reads(command.may_read.iter());
        let dir = command.dir.as_ref().unwrap_or(&self.default_dir).canonicalize()?;
        let has_mounts = sandbox.level == SandboxLevel::Full;
        let guarded = sandbox.guards_attributes().then(|| {
            let shm = sandbox.shares_shm().then(|| "/dev/shm".into());
            writable(&policy, &self.temporary).into_iter().chain(shm).collect()
        });
        let (kill_handle, far_end) = KillHandle::new()?;
        let mut entry = SandboxEntry {
            namespaces: self.namespaces.clone(),
            private_network: net == NetAccess::Loopback,
            mounts: has_mounts.then(|| Mounts::plan(sandbox, &policy, temporary)).transpose()?,
            rules: Some(landlock_rules::build(sandbox, &policy, temporary, net)?),
            filter: seccomp::build(sandbox, net).map_err(io::Error::other)?,
            broker: SyscallBroker::new(matches!(net, NetAccess::Ports(_)), guarded),
            cgroup: self.limits.cgroup_entry()?,
            limits: entry::limits(sandbox),
            dir: mounts::c_path(&dir)?,
            socket: far_end,
        };
        sys::before_exec(process, move || entry.enter());
        Ok(kill_handle)
    }

    fn net<'a>(&self, command: &'a CommandSpec) -> NetAccess<'a> {
        if self.network == SandboxNetwork::Shared {
            NetAccess::Machine
        } else if self.namespaces.is_some() {
            NetAccess::Loopback
        } else if command.may_connect.is_empty() {
            NetAccess::None
        } else {
            NetAccess::Ports(&command.may_connect)
        }
    }
}

fn writable(policy: &FsPolicy, temporary: &JobTempDir) -> Vec<PathBuf> {
    let layers = policy.layers.iter().filter(|(_, access)| **access == FsAccess::Write);
    layers.map(|(path, _)| path).chain([&temporary.tmp]).cloned().collect()
}
