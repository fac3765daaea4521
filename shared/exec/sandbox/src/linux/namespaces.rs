//! The user and network namespaces that a job's commands share. Only descriptors keep them alive.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::OwnedFd;

use rustix::fs::{Mode, OFlags, open};
use rustix::io::{DupFlags, dup3};
use rustix::process::{getegid, geteuid};

use crate::sys;

/// The id that root is mapped to. As root, PostgreSQL refuses to start and tar tries to `chown`.
const NOBODY: u32 = 65534;

#[derive(Debug)]
pub(super) struct Namespaces {
    user: OwnedFd,
    network: OwnedFd,
}

impl Namespaces {
    pub(super) fn new() -> io::Result<Self> {
        let map = |id| format!("{} {id} 1", if id == 0 { NOBODY } else { id });
        let (users, groups) = (map(geteuid().as_raw()), map(getegid().as_raw()));
        let (mut user, mut network) = (placeholder()?, placeholder()?);
        sys::in_helper(|| {
            sys::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNET)?;
            set(c"/proc/self/setgroups", "deny")?;
            set(c"/proc/self/uid_map", &users)?;
            set(c"/proc/self/gid_map", &groups)?;
            sys::raise_loopback()?;
            for (name, kept) in
                [(c"/proc/self/ns/user", &mut user), (c"/proc/self/ns/net", &mut network)]
            {
                dup3(open(name, OFlags::CLOEXEC, Mode::empty())?, kept, DupFlags::CLOEXEC)?;
            }
            Ok(())
        })?;
        Ok(Self { user, network })
    }

    /// Call this in a forked child.
    pub(super) fn join(&self, network: bool) -> io::Result<()> {
        sys::setns(&self.user)?;
        if network { sys::setns(&self.network) } else { Ok(()) }
    }

    /// Listens inside the namespace. A socket stays in the network namespace where it was created.
    pub(super) fn listen(&self) -> io::Result<TcpListener> {
        let mut kept = placeholder()?;
        sys::in_helper(|| {
            self.join(true)?;
            Ok(dup3(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, &mut kept, DupFlags::CLOEXEC)?)
        })?;
        Ok(kept.into())
    }
}

fn placeholder() -> io::Result<OwnedFd> {
    File::open("/dev/null").map(OwnedFd::from)
}

/// Writes one of the kernel's settings, without allocating.
pub(super) fn set(file: &CStr, value: &str) -> io::Result<()> {
    let file = open(file, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
    rustix::io::write(file, value.as_bytes())?;
    Ok(())
}
