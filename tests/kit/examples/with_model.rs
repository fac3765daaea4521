//! Runs a command against the stand-in model, which does the benchmarks' tasks and passes them:
//!
//!     cargo run -p hedgerow-testkit --example with_model -- \
//!         hedgerow bench memory --model anthropic/stand-in

use std::error::Error;
use std::process::{Command, ExitCode};
use std::time::Duration;

use hedgerow_testkit::model::{Answer, ModelRequest, ModelServer};
use serde_json::json;

/// Long enough for all the tasks to be in flight together.
const CALL_DURATION: Duration = Duration::from_secs(2);
const FILES_READ: usize = 8;

fn answer(request: &ModelRequest) -> Answer {
    if request.turn < FILES_READ {
        return Answer::call("read_file", json!({ "path": format!("src/0/{}.txt", request.turn) }));
    }
    let text = request.text();
    match text.lines().find_map(|line| line.strip_prefix("# Add ")) {
        Some(name) if request.has_tool("write_file") => {
            let note = json!({ "path": format!("notes/{name}.txt"), "content": name });
            Answer::call("write_file", note).and_call("finish", json!({ "summary": "Added it." }))
        }
        _ => Answer::text("It is as the task asks.\n\n[REVIEW_PASSED]"),
    }
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut arguments = std::env::args_os().skip(1);
    let program = arguments.next().ok_or("name a command to run")?;
    let model = ModelServer::start(|request| answer(request).delay(CALL_DURATION));
    let status = Command::new(program).args(arguments).envs(model.env()).status()?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
