//! The way into the sandbox. [`SandboxEntry::enter`] runs in a forked child: see `sys` for what it may do.

use std::ffi::CString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use rustix::process::{Resource, Rlimit, chdir, getpid, getrlimit, set_child_subreaper};
use rustix::process::{setrlimit, setsid};
use seccompiler::BpfProgram;

use super::mounts::Mounts;
use super::namespaces::{Namespaces, set};
use super::requests::SyscallBroker;
use super::rules::LandlockRules;
use super::{probe, supervisor};
use crate::{Sandbox, SandboxLevel, sys};

pub(super) struct SandboxEntry {
    pub namespaces: Option<Arc<Namespaces>>,
    pub private_network: bool,
    pub mounts: Option<Mounts>,
    /// Taken when applied.
    pub rules: Option<LandlockRules>,
    pub filter: BpfProgram,
    pub requests: Option<SyscallBroker>,
    pub cgroup: Option<OwnedFd>,
    pub limits: [(Resource, u64); 3],
    pub dir: CString,
    pub lifeline: UnixStream,
}

pub(super) fn limits(sandbox: &Sandbox) -> [(Resource, u64); 3] {
    // Without a user namespace, all that the user already runs is counted too.
    let others = if sandbox.level == SandboxLevel::Landlock { probe::machine_tasks() } else { 0 };
    [
        // Not the address space: the JVM, Go and V8 reserve far more of that than they use.
        (Resource::Data, sandbox.memory_bytes),
        (Resource::Nproc, sandbox.processes + others),
        (Resource::Core, 0),
    ]
}

impl SandboxEntry {
    /// Returns in a descendant, confined and ready to become the command. The processes between
    /// stay outside Landlock, which is what keeps their copy of hedgerow's memory out of its reach.
    pub(super) fn enter(&mut self) -> io::Result<()> {
        let mut step = "";
        self.take_steps(&mut step).inspect_err(|_| supervisor::report_failure(&self.lifeline, step))
    }

    fn take_steps(&mut self, step: &mut &'static str) -> io::Result<()> {
        *step = "start a supervisor";
        setsid()?;
        sys::block_signals(true)?;
        *step = "have the kernel pass it a command's system calls, as it must without user \
            namespaces (allow those, as the seccomp profile for Compose does)";
        let mut calls = self.requests.as_ref().map(SyscallBroker::listen).transpose()?;
        if let Some(namespaces) = &self.namespaces {
            *step = "enter its namespaces";
            namespaces.join(self.private_network)?;
            sys::unshare(libc::CLONE_NEWPID | libc::CLONE_NEWIPC)?;
            // Only a child is in the new PID namespace. It is the first there, and supervises.
            if let Some(first) = sys::fork()? {
                supervisor::reap_supervisor(first, &self.lifeline, calls.as_ref());
            }
            // The process outside answers: it knows a caller by the id that `/proc` has for it.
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
            supervisor::supervise(command, &self.lifeline, calls.as_ref());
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
        // When memory runs out, the kernel should kill this before hedgerow. It is only a wish.
        let _ = set(c"/proc/self/oom_score_adj", "1000");
        *step = "apply Landlock";
        sys::close_others_on_exec();
        rules.enforce()?;
        *step = "give up its privileges";
        sys::drop_capabilities()?;
        seccompiler::apply_filter(&self.filter).map_err(|_| io::Error::last_os_error())?;
        sys::block_signals(false)
    }
}
