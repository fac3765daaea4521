//! The sandbox on Linux.
//!
//! A [`JobSandbox`] holds what a job's commands share. For each command it prepares a [`SandboxEntry`]: mounts,
//! Landlock rules and a seccomp filter, which the forked child then only has to apply.

mod attributes;
mod filter;
mod launch;
mod limits;
mod logins;
mod mounts;
mod namespaces;
mod owners_files;
mod probe;
mod requests;
mod rules;
mod secrets;
mod stand_ins;
mod supervisor;
mod temporary;
#[cfg(test)]
mod tests;
mod toolchains;
mod view;

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::net::TcpSocket;

use self::launch::SandboxEntry;
use self::limits::{JobLimits, LimitWatch};
use self::mounts::Mounts;
use self::namespaces::Namespaces;
pub(crate) use self::probe::probe;
use self::requests::SyscallBroker;
pub(crate) use self::supervisor::KillHandle;
use self::temporary::JobTempDir;
use self::view::{FsAccess, FsPolicy};
use crate::environment::OsEnv;
use crate::{CommandSpec, ConfineError, Confinement, Sandbox, SandboxLevel, SandboxNetwork, sys};

/// Makes package managers use what setup fetched, or fail at once.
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

#[derive(Debug)]
pub(crate) struct JobSandbox {
    sandbox: Sandbox,
    network: SandboxNetwork,
    view: FsPolicy,
    /// Where a command starts unless it says.
    default_dir: PathBuf,
    namespaces: Option<Arc<Namespaces>>,
    limits: Arc<JobLimits>,
    temporary: JobTempDir,
}

impl JobSandbox {
    /// `own` is hedgerow's environment, which says where the toolchains and the user's home are.
    pub(crate) fn new(
        sandbox: &Sandbox,
        confinement: &Confinement,
        own: &OsEnv,
    ) -> Result<Self, ConfineError> {
        let failed = |step| move |cause| ConfineError::Io { step, cause };
        let temporary = JobTempDir::new().map_err(failed("make a temporary folder"))?;
        let view = FsPolicy::new(sandbox, confinement, own, &temporary.settings())?;
        let limits = JobLimits::new(sandbox, confinement, writable(&view, &temporary));
        // One process may have all that the operator has given the job.
        let memory_bytes = sandbox.memory_bytes.max(confinement.memory_bytes.unwrap_or(0));
        let namespaces =
            (sandbox.level >= SandboxLevel::Namespaces).then(Namespaces::new).transpose();
        Ok(Self {
            sandbox: Sandbox { memory_bytes, ..sandbox.clone() },
            network: confinement.network,
            view,
            default_dir: confinement.write.first().cloned().unwrap_or_else(|| "/".into()),
            namespaces: namespaces.map_err(failed("make namespaces"))?.map(Arc::new),
            limits: Arc::new(limits),
            temporary,
        })
    }

    pub(crate) fn has_own_loopback(&self) -> bool {
        self.namespaces.is_some() && self.network == SandboxNetwork::Private
    }

    pub(crate) fn listen(&self) -> io::Result<TcpListener> {
        match (&self.namespaces, self.network) {
            (Some(namespaces), SandboxNetwork::Private) => namespaces.listen(),
            (None, SandboxNetwork::Private) => {
                // A command can reach this port on any address of the loopback device. So this
                // listener takes them all, and no other program can have the port on one of them.
                let socket = TcpSocket::new_v4()?;
                socket.bind_device(Some(b"lo"))?;
                socket.bind((Ipv4Addr::UNSPECIFIED, 0).into())?;
                socket.listen(1024)?.into_std()
            }
            (_, SandboxNetwork::Shared) => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)),
        }
    }

    /// To be called before the command starts.
    pub(crate) fn watch(&self) -> LimitWatch {
        self.limits.watch()
    }

    /// What a confined command gets over the runner's usual variables.
    pub(crate) fn variables(&self, command: &CommandSpec) -> OsEnv {
        let has_mounts = self.sandbox.level == SandboxLevel::Full;
        let temporary = if has_mounts { Path::new(mounts::TMP) } else { &self.temporary.tmp };
        let is_online = command.online || self.net(command) == NetAccess::Machine;
        let offline = if is_online { &[] } else { OFFLINE };
        // rustup's folder cannot be written, so it had better say which toolchain is missing.
        let fixed = offline.iter().chain(&[("RUSTUP_AUTO_INSTALL", "0")]);
        let fixed = fixed.map(|(name, value)| (name.into(), value.into()));
        let stand_ins = self.view.stand_ins.variables.clone().into_iter().filter(|_| !has_mounts);
        fixed.chain(stand_ins).chain([("TMPDIR".into(), temporary.into())]).collect()
    }

    /// Makes `process` start a supervisor, which runs the command in the sandbox.
    pub(crate) fn confine(
        &self,
        command: &CommandSpec,
        process: &mut std::process::Command,
    ) -> io::Result<KillHandle> {
        let (sandbox, net, temporary) = (&self.sandbox, self.net(command), &self.temporary.tmp);
        let view = self.view.with_reads(command.may_read.iter());
        let dir = command.dir.as_ref().unwrap_or(&self.default_dir).canonicalize()?;
        let has_mounts = sandbox.level == SandboxLevel::Full;
        let guarded = sandbox.guards_attributes().then(|| {
            let shm = sandbox.shares_shm().then(|| "/dev/shm".into());
            writable(&view, &self.temporary).into_iter().chain(shm).collect()
        });
        let (lifeline, far_end) = KillHandle::new()?;
        let mut launch = SandboxEntry {
            namespaces: self.namespaces.clone(),
            private_network: net == NetAccess::Loopback,
            mounts: has_mounts.then(|| Mounts::plan(sandbox, &view, temporary)).transpose()?,
            rules: Some(rules::build(sandbox, &view, temporary, net)?),
            filter: filter::build(sandbox, net).map_err(io::Error::other)?,
            requests: SyscallBroker::new(matches!(net, NetAccess::Ports(_)), guarded),
            cgroup: self.limits.cgroup_entry()?,
            limits: launch::limits(sandbox),
            dir: mounts::c_path(&dir)?,
            lifeline: far_end,
        };
        sys::before_exec(process, move || launch.enter());
        Ok(lifeline)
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

fn writable(view: &FsPolicy, temporary: &JobTempDir) -> Vec<PathBuf> {
    let layers = view.layers.iter().filter(|(_, access)| **access == FsAccess::Write);
    layers.map(|(path, _)| path).chain([&temporary.tmp]).cloned().collect()
}
