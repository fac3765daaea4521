//! hedgerow's processes.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::Value;

/// The exit code and output of a finished command.
pub struct CliOutput {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl CliOutput {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("not JSON:\n{}\n{}", self.stdout, self.stderr))
    }
}

/// A running process, which is killed when dropped.
pub struct Process {
    child: Child,
    output: PathBuf,
}

impl Process {
    /// Its input and output are kept in files named after `output`: `.in`, `.out` and `.err`.
    pub fn start(mut command: Command, output: PathBuf, input: &[u8]) -> Self {
        std::fs::write(output.with_extension("in"), input).unwrap();
        let file = |extension| output.with_extension(extension);
        command.stdin(Stdio::from(File::open(file("in")).unwrap()));
        command
            .stdout(File::create(file("out")).unwrap())
            .stderr(File::create(file("err")).unwrap());
        Self { child: command.spawn().unwrap(), output }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn stderr(&self) -> String {
        std::fs::read_to_string(self.output.with_extension("err")).unwrap()
    }

    /// Waits for a line with `text` on standard error, and returns the rest of that line.
    #[track_caller]
    pub fn wait_for_line(&self, text: &str) -> String {
        super::eventually(|| {
            let stderr = self.stderr();
            let line = stderr.split_once(text).and_then(|(_, rest)| rest.split_once('\n'));
            line.map(|(rest, _)| rest.to_owned()).ok_or(stderr.clone())
        })
    }

    #[track_caller]
    pub fn finish(mut self) -> CliOutput {
        // Most commands take milliseconds, so poll quickly at first.
        let quick = (0..100).find_map(|_| {
            std::thread::sleep(std::time::Duration::from_millis(5));
            self.child.try_wait().unwrap()
        });
        let status = match quick {
            Some(status) => status,
            None => {
                super::eventually(|| self.child.try_wait().unwrap().ok_or_else(|| self.stderr()))
            }
        };
        let stdout = std::fs::read_to_string(self.output.with_extension("out")).unwrap();
        CliOutput { code: status.code().unwrap_or(-1), stdout, stderr: self.stderr() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- {}\n{}", self.output.display(), self.stderr());
        }
    }
}
