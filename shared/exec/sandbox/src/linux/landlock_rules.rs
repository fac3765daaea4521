//! Landlock: the files, ports, signals and sockets that a command may use.

use std::io;
use std::path::Path;

use landlock::{ABI, Access as _, AccessFs, AccessNet, BitFlags, NetPort, PathBeneath, Ruleset};
use landlock::{
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
};
use rustix::fs::{FileType, Mode, OFlags, fstat, open};

use super::NetAccess;
use super::fs_policy::{FsAccess, FsPolicy};
use crate::{Sandbox, SandboxLevel};

pub(super) const DEVICES: &[&str] =
    &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
/// The first ABI that controls Unix sockets by path. Rights of newer ABIs are not used.
pub(super) const SOCKET_PATHS_ABI: i32 = 9;

pub(super) struct LandlockRules {
    ruleset: RulesetCreated,
    abi: ABI,
}

pub(super) fn build(
    sandbox: &Sandbox,
    policy: &FsPolicy,
    temporary: &Path,
    net: NetAccess,
) -> io::Result<LandlockRules> {
    if matches!(net, NetAccess::Ports(_)) && !sandbox.filters_ports() {
        return Err(io::Error::new(
            io::ErrorKind::Unsupported,
            "without namespaces, keeping a command to hedgerow's proxy needs Linux 6.7: allow \
             user namespaces, as the seccomp profile for Compose does",
        ));
    }
    let abi = ABI::from(sandbox.abi.min(SOCKET_PATHS_ABI));
    let ruleset = create(sandbox, abi, net).map_err(io::Error::other)?;
    let mut rules = LandlockRules { ruleset, abi };
    let (read, write) = (AccessFs::from_read(abi), AccessFs::from_all(abi));

    for (path, access) in &policy.layers {
        match access {
            FsAccess::Write => rules.allow(path, write)?,
            FsAccess::Read => policy.pieces(path, &mut |piece, whole| {
                // A path that cannot be opened, or was just deleted, stays inaccessible.
                let _ = rules.allow(piece, if whole { read } else { AccessFs::ReadDir.into() });
            }),
            FsAccess::Hidden => {}
        }
    }
    if let Some(folder) = &policy.substitutes.folder {
        // A rule on the folder does not apply to a file that is bind-mounted elsewhere.
        rules.allow(folder, read)?;
        policy.substitutes.files.values().try_for_each(|file| rules.allow(file, read))?;
    }
    rules.allow(temporary, write)?;
    for device in DEVICES.iter().filter(|device| Path::new(device).exists()) {
        rules.allow(*device, write)?;
    }
    if sandbox.level < SandboxLevel::Full {
        // Landlock denies access to other processes' environment, memory and files.
        rules.allow("/proc", read)?;
    }
    if sandbox.shares_shm() && Path::new("/dev/shm").exists() {
        rules.allow("/dev/shm", write)?;
    }
    Ok(rules)
}

fn create(sandbox: &Sandbox, abi: ABI, net: NetAccess) -> Result<RulesetCreated, RulesetError> {
    let mut ruleset = Ruleset::default().handle_access(AccessFs::from_all(abi))?;
    if sandbox.scopes() {
        ruleset = ruleset.scope(Scope::Signal)?;
        // In a private network, every abstract socket belongs to the job.
        if net != NetAccess::Loopback {
            ruleset = ruleset.scope(Scope::AbstractUnixSocket)?;
        }
    }
    let NetAccess::Ports(ports) = net else { return ruleset.create() };
    let ruleset = ruleset.handle_access(AccessNet::BindTcp | AccessNet::ConnectTcp)?.create()?;
    ruleset.add_rules(ports.iter().map(|port| Ok(NetPort::new(*port, AccessNet::ConnectTcp))))
}

/// These also run in the forked child, which cannot allocate, so errors carry only an errno.
impl LandlockRules {
    /// Allows the file systems that were mounted for this command alone.
    pub(super) fn allow_own_mounts(&mut self) -> io::Result<()> {
        self.allow(c"/", AccessFs::ReadDir.into())?;
        self.allow(c"/proc", AccessFs::from_read(self.abi))?;
        self.allow(c"/dev/shm", AccessFs::from_all(self.abi))?;
        self.allow(c"/dev/pts", AccessFs::from_all(self.abi))
    }

    pub(super) fn enforce(self) -> io::Result<()> {
        let status = self.ruleset.restrict_self().map_err(|_| io::Error::last_os_error())?;
        match status.ruleset {
            RulesetStatus::FullyEnforced if status.no_new_privs => Ok(()),
            _ => Err(io::Error::from_raw_os_error(libc::EOPNOTSUPP)),
        }
    }

    fn allow(
        &mut self,
        path: impl rustix::path::Arg,
        rights: BitFlags<AccessFs>,
    ) -> io::Result<()> {
        let file = open(path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?;
        let is_folder = FileType::from_raw_mode(fstat(&file)?.st_mode).is_dir();
        let rights = if is_folder { rights } else { rights & AccessFs::from_file(self.abi) };
        let added = (&mut self.ruleset).add_rule(PathBeneath::new(&file, rights));
        added.map(drop).map_err(|_| io::Error::last_os_error())
    }
}
