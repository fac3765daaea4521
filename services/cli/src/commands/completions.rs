//! `completions`: a shell's completion script.

use std::io::Write;

use clap_complete::Shell;

use crate::error::Result;
use crate::help;

pub fn print(shell: Shell) -> Result<()> {
    // The generator panics if it cannot write, as on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut help::command(), "hedgerow", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
