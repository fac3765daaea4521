//! `task check`: how hedgerow parses a task file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Context;
use console::style;
use hedgerow_domain::Priority;
use hedgerow_formats::{MAX_TASK_FILE_BYTES, Schedule, TaskFile, TaskFileError};
use serde_json::json;

use crate::error::Result;
use crate::output::{print, print_json};

pub fn check(path: &Path, json: bool) -> Result<()> {
    let TaskFile { title, criteria, steps, files, priority, schedule, .. } =
        read(path).with_context(|| path.display().to_string())?;
    if json {
        return print_json(&json!({
            "title": title,
            "priority": priority,
            "schedule": schedule.as_ref().map(Schedule::as_str),
            "criteria": criteria,
            "steps": steps,
            "files": files,
        }));
    }
    print(style(title).bold())?;
    if priority != Priority::Normal {
        print(format!("\nPriority: {priority}"))?;
    }
    if let Some(schedule) = schedule {
        print(format!("\nSchedule: {} (UTC)", schedule.as_str()))?;
    }
    for (heading, items) in [("Criteria", criteria), ("Steps", steps), ("Files", files)] {
        let none = if items.is_empty() { " none" } else { "" };
        print(format!("\n{heading}:{none}"))?;
        for (number, item) in (1..).zip(items) {
            print(format!("  {number}. {item}"))?;
        }
    }
    Ok(())
}

fn read(path: &Path) -> anyhow::Result<TaskFile> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    if size > MAX_TASK_FILE_BYTES as u64 {
        return Err(TaskFileError::TooLarge(size).into());
    }
    // A pipe reports a size of zero, so limit the read too.
    let mut bytes = Vec::new();
    file.take(MAX_TASK_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(TaskFile::parse(&path.to_string_lossy(), &bytes)?)
}
