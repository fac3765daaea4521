//! Enters the sandbox between `fork` and `exec`. See `sys` for the rules in a forked child.

use std::ffi::CString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use rustix::process::{Resource, Rlimit, chdir, getpid, getrlimit, set_child_subreaper};
use rustix::process::{setrlimit, setsid};
use seccompiler::BpfProgram;

use super::landlock_rules::LandlockRules;
use super::mounts::Mounts;
use super::namespaces::{Namespaces, set};
use super::syscall_broker::SyscallBroker;
use super::{probe, supervisor};
use crate::{Sandbox, SandboxLevel, sys};

/// Everything that the forked child needs, prepared beforehand because the child cannot allocate.
pub(super) struct SandboxEntry {
    pub namespaces: Option<Arc<Namespaces>>,
    pub private_network: bool,
    pub mounts: Option<Mounts>,
    /// Taken when applied.
    pub rules: Option<LandlockRules>,
    pub filter: BpfProgram,
    pub broker: Option<SyscallBroker>,
    pub cgroup: Option<OwnedFd>,
    pub limits: [(Resource, u64); 3],
    pub dir: CString,
    pub socket: UnixStream,
}

pub(super) fn limits(sandbox: &Sandbox) -> [(Resource, u64); 3] {
    // Without a user namespace, the user's existing processes count towards the limit.
    let others = if sandbox.level == SandboxLevel::Landlock { probe::machine_tasks() } else { 0 };
    [
        // `RLIMIT_AS` would break the JVM, Go and V8, which reserve far more than they use.
        (Resource::Data, sandbox.memory_bytes),
        (Resource::Nproc, sandbox.processes + others),
        (Resource::Core, 0),
    ]
}

impl SandboxEntry {
    /// Returns in a descendant process that is confined and ready to `exec`. The intermediate
    /// processes stay outside Landlock, so the command cannot read their copy of hedgerow's memory.
    pub(super) fn enter(&mut self) -> io::Result<()> {
        let mut step = "";
        self.take_steps(&mut step).inspect_err(|_| supervisor::report_failure(&self.socket, step))
    }

    fn take_steps(&mut self, step: &mut &'static str) -> io::Result<()> {
        *step = "start a supervisor";
        setsid()?;
        sys::block_signals(true)?;
        *step = "intercept the command's system calls, which it must do without user namespaces \
            (allow user namespaces, as the seccomp profile for Compose does)";
        let mut calls = self.broker.as_ref().map(SyscallBroker::listen).transpose()?;
        if let Some(namespaces) = &self.namespaces {
            *step = "enter its namespaces";
            namespaces.join(self.private_network)?;
            sys::unshare(libc::CLONE_NEWPID | libc::CLONE_NEWIPC)?;
            // Only a child enters the new PID namespace. It becomes PID 1 there, and supervises.
            if let Some(first) = sys::fork()? {
                supervisor::reap_supervisor(first, &self.socket, calls.as_ref());
            }
            // The outer process serves the system calls, as its `/proc` matches the callers' ids.
            calls = None;
        } else {
            set_child_subreaper(Some(getpid()))?;
        }
        let mut rules = self.rules.take().ok_or(io::ErrorKind::InvalidInput)?;
        if let Some(mounts) = &mut self.mounts {
            *step = "mount its folders";
            mounts.enter_empty_root()?;
            rules.allow_own_mounts()?;
            mounts.fill_root()?;
        }
        *step = "enter the command's folder";
        chdir(&self.dir)?;
        *step = "start the command";
        if let Some(command) = sys::fork()? {
            supervisor::supervise(command, &self.socket, calls.as_ref());
        }

        *step = "set its limits";
        setsid()?;
        if let Some(cgroup) = &self.cgroup {
            rustix::io::write(cgroup, b"0")?;
        }
        for (resource, limit) in self.limits {
            let limit = Some(limit.min(getrlimit(resource).current.unwrap_or(u64::MAX)));
            setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
        }
        // Best effort: ask the OOM killer to pick the command before hedgerow.
        let _ = set(c"/proc/self/oom_score_adj", "1000");
        *step = "apply Landlock";
        sys::close_others_on_exec();
        rules.enforce()?;
        *step = "drop its privileges";
        sys::drop_capabilities()?;
        seccompiler::apply_filter(&self.filter).map_err(|_| io::Error::last_os_error())?;
        sys::block_signals(false)
    }
}
