//! `completions`: a shell's completion script.

use std::io::Write;
use std::process::ExitCode;

use clap_complete::Shell;

use crate::error::Result;
use crate::help;

pub fn print(shell: Shell) -> Result<ExitCode> {
    // The generator panics if it cannot write, as on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut help::command(), "hedgerow", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
