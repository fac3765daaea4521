//! Where there is no sandbox. No [`Sandbox`] can be had, so no cell is ever made.

use std::io;
use std::net::TcpListener;

use crate::environment::Variables;
use crate::{Command, ConfineError, Confinement, Exit, Limit, Sandbox, Unavailable};

pub(crate) fn probe() -> Result<Sandbox, Unavailable> {
    Err(Unavailable { reason: format!("it needs Linux, and this is {}", std::env::consts::OS) })
}

#[derive(Debug)]
pub(crate) enum Cell {}

impl Cell {
    pub(crate) fn new(_: &Sandbox, _: &Confinement, _: &Variables) -> Result<Self, ConfineError> {
        Err(ConfineError::Io { step: "use Landlock", cause: io::ErrorKind::Unsupported.into() })
    }

    pub(crate) fn has_own_loopback(&self) -> bool {
        match *self {}
    }

    pub(crate) fn listen(&self) -> io::Result<TcpListener> {
        match *self {}
    }

    pub(crate) fn watch(&self) -> Watch {
        match *self {}
    }

    pub(crate) fn variables(&self, _: &Command) -> Variables {
        match *self {}
    }

    pub(crate) fn confine(
        &self,
        _: &Command,
        _: &mut std::process::Command,
    ) -> io::Result<Lifeline> {
        match *self {}
    }
}

pub(crate) enum Watch {}

impl Watch {
    pub(crate) async fn until_exceeded(&mut self, _: Option<u32>) {
        match *self {}
    }

    pub(crate) async fn exceeded(self) -> Option<Limit> {
        match self {}
    }
}

pub(crate) enum Lifeline {}

impl Lifeline {
    pub(crate) fn cut(&self) {
        match *self {}
    }

    pub(crate) async fn ended(&self) -> io::Result<Exit> {
        match *self {}
    }

    pub(crate) fn explain(&self, _: io::Error) -> io::Error {
        match *self {}
    }
}
