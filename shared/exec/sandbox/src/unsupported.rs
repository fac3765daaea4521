//! Platforms without a sandbox. `probe` always fails, so the other types are never constructed.

use std::io;
use std::net::TcpListener;

use crate::environment::OsEnv;
use crate::{
    CommandExit, CommandSpec, ConfineError, Confinement, ResourceLimit, Sandbox, SandboxUnavailable,
};

pub(crate) fn probe() -> Result<Sandbox, SandboxUnavailable> {
    Err(SandboxUnavailable {
        reason: format!("it needs Linux, and this is {}", std::env::consts::OS),
    })
}

pub(crate) fn check_confinement(_: &Confinement) -> Result<(), ConfineError> {
    Ok(())
}

#[derive(Debug)]
pub(crate) struct MachineFiles;

impl MachineFiles {
    pub(crate) fn find(_: &OsEnv) -> Self {
        Self
    }
}

#[derive(Debug)]
pub(crate) enum JobSandbox {}

impl JobSandbox {
    pub(crate) fn new(
        _: &Sandbox,
        _: &Confinement,
        _: &MachineFiles,
    ) -> Result<Self, ConfineError> {
        Err(ConfineError::Io { step: "use Landlock", cause: io::ErrorKind::Unsupported.into() })
    }

    pub(crate) fn listen(&self) -> io::Result<TcpListener> {
        match *self {}
    }

    pub(crate) fn watch(&self) -> LimitWatch {
        match *self {}
    }

    pub(crate) fn variables(&self, _: &CommandSpec) -> OsEnv {
        match *self {}
    }

    pub(crate) fn confine(
        &self,
        _: &CommandSpec,
        _: &mut std::process::Command,
    ) -> io::Result<KillHandle> {
        match *self {}
    }
}

pub(crate) enum LimitWatch {}

impl LimitWatch {
    pub(crate) async fn until_exceeded(&mut self, _: Option<u32>) {
        match *self {}
    }

    pub(crate) async fn exceeded(self) -> Option<ResourceLimit> {
        match self {}
    }
}

pub(crate) enum KillHandle {}

impl KillHandle {
    pub(crate) fn kill(&self) {
        match *self {}
    }

    pub(crate) async fn ended(&self) -> io::Result<CommandExit> {
        match *self {}
    }

    pub(crate) fn explain(&self, _: io::Error) -> io::Error {
        match *self {}
    }
}
