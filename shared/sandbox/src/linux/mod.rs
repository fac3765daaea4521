//! The sandbox on Linux.
//!
//! A [`Cell`] holds what a job's commands share. For each command it prepares a [`Launch`]: mounts,
//! Landlock rules and a seccomp filter, which the forked child then only has to apply.

mod filter;
mod launch;
mod mounts;
mod namespaces;
mod probe;
mod rules;
mod secrets;
mod supervisor;
#[cfg(test)]
mod tests;
mod toolchains;
mod view;

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use self::launch::Launch;
use self::mounts::Mounts;
use self::namespaces::Namespaces;
pub(crate) use self::probe::probe;
pub(crate) use self::supervisor::Lifeline;
use self::view::View;
use crate::environment::{Variables, network_variables, setup_variables};
use crate::{Command, ConfineError, Confinement, Level, Network, Reach, Sandbox, sys};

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
enum Net<'a> {
    Machine,
    Loopback,
    /// TCP to these ports, on the machine's network.
    Ports(&'a [u16]),
    None,
}

#[derive(Debug)]
pub(crate) struct Cell {
    sandbox: Sandbox,
    network: Network,
    view: View,
    /// Where a command starts unless it says.
    default_dir: PathBuf,
    certificates: Vec<PathBuf>,
    setup_files: Vec<PathBuf>,
    namespaces: Option<Arc<Namespaces>>,
    temporary: TempDir,
}

impl Cell {
    /// `own` is hedgerow's environment, which says where the toolchains and the user's home are.
    pub(crate) fn new(
        sandbox: &Sandbox,
        confinement: &Confinement,
        own: &Variables,
    ) -> Result<Self, ConfineError> {
        let failed = |step| move |cause| ConfineError::Io { step, cause };
        let view = View::new(sandbox, confinement, own)?;
        let temporary = tempfile::Builder::new()
            .prefix("hedgerow-")
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir()
            .map_err(failed("make a temporary folder"))?;
        let namespaces = (sandbox.level >= Level::Namespaces).then(Namespaces::new).transpose();
        Ok(Self {
            sandbox: sandbox.clone(),
            network: confinement.network,
            view,
            default_dir: confinement.write.first().cloned().unwrap_or_else(|| "/".into()),
            certificates: paths_in(&network_variables(own)),
            setup_files: paths_in(&setup_variables(own)),
            namespaces: namespaces.map_err(failed("make namespaces"))?.map(Arc::new),
            temporary,
        })
    }

    pub(crate) fn has_own_loopback(&self) -> bool {
        self.namespaces.is_some() && self.network == Network::Private
    }

    pub(crate) fn listen(&self) -> io::Result<TcpListener> {
        match (&self.namespaces, self.network) {
            (Some(namespaces), Network::Private) => namespaces.listen(),
            _ => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)),
        }
    }

    /// What a confined command gets over the runner's usual variables.
    pub(crate) fn variables(&self, command: &Command) -> Variables {
        let has_mounts = self.sandbox.level == Level::Full;
        let temporary = if has_mounts { Path::new(mounts::TMP) } else { self.temporary.path() };
        let is_online = command.online || self.net(command) == Net::Machine;
        let offline = if is_online { &[] } else { OFFLINE };
        // rustup's folder cannot be written, so it had better say which toolchain is missing.
        let fixed = offline.iter().chain(&[("RUSTUP_AUTO_INSTALL", "0")]);
        let fixed = fixed.map(|(name, value)| (name.into(), value.into()));
        fixed.chain([("TMPDIR".into(), temporary.into())]).collect()
    }

    /// Makes `process` start a supervisor, which runs the command in the sandbox.
    pub(crate) fn confine(
        &self,
        command: &Command,
        process: &mut std::process::Command,
    ) -> io::Result<Lifeline> {
        let (sandbox, net, temporary) = (&self.sandbox, self.net(command), self.temporary.path());
        let settings: &[_] = match command.reach {
            Reach::Setup => &self.setup_files,
            _ if command.with_network => &self.certificates,
            _ => &[],
        };
        let view = self.view.with_reads(settings.iter().chain(&command.may_read));
        let dir = command.dir.as_ref().unwrap_or(&self.default_dir).canonicalize()?;
        let has_mounts = sandbox.level == Level::Full;
        let (lifeline, far_end) = Lifeline::new()?;
        let mut launch = Launch {
            namespaces: self.namespaces.clone(),
            private_network: net == Net::Loopback,
            mounts: has_mounts.then(|| Mounts::plan(sandbox, &view, temporary)).transpose()?,
            rules: Some(rules::build(sandbox, &view, temporary, net)?),
            filter: filter::build(sandbox, net).map_err(io::Error::other)?,
            limits: launch::limits(sandbox),
            dir: mounts::c_path(&dir)?,
            lifeline: far_end,
        };
        sys::before_exec(process, move || launch.enter());
        Ok(lifeline)
    }

    fn net<'a>(&self, command: &'a Command) -> Net<'a> {
        if self.network == Network::Shared || command.reach == Reach::Setup || command.with_network
        {
            Net::Machine
        } else if self.namespaces.is_some() {
            Net::Loopback
        } else if command.may_connect.is_empty() {
            Net::None
        } else {
            Net::Ports(&command.may_connect)
        }
    }
}

/// The files and folders that settings name: certificates, a `pip.conf`, a folder of wheels.
fn paths_in(variables: &Variables) -> Vec<PathBuf> {
    let values = variables.values().filter_map(|value| value.to_str());
    values
        .flat_map(|value| value.split([' ', ',']).chain([value]))
        .map(|word| PathBuf::from(word.strip_prefix("file://").unwrap_or(word)))
        .filter(|path| path.is_absolute() && path.exists())
        .collect()
}
