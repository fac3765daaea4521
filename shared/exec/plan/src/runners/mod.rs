//! Programs that run commands kept in a file of the repository. The file is read to learn what a
//! call does; the real program is what runs.

mod hooks;
pub(crate) mod just;
pub(crate) mod make;
pub(crate) mod nox;
pub(crate) mod pre_commit;
pub(crate) mod script;
pub(crate) mod tox;
pub(crate) mod tox_config;
