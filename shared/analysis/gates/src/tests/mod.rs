mod configuration;
mod files;
mod suites;

use crate::{ChangedFile, FileContent, Gate, GatePolicy, GateReport, judge};

/// An empty side means that the file is absent there.
fn file(path: &str, before: &str, after: &str) -> ChangedFile {
    let content = |text: &str| {
        if text.is_empty() { FileContent::Absent } else { FileContent::Bytes(text.into()) }
    };
    let only_in =
        |a: &str, b: &str| a.lines().filter(|line| !b.lines().any(|it| it == *line)).count();
    let (old_path, path) =
        path.split_once(" -> ").map_or((None, path), |(old, new)| (Some(old), new));
    ChangedFile {
        path: path.to_owned(),
        old_path: old_path.map(str::to_owned),
        before: content(before),
        after: content(after),
        added: only_in(after, before),
        removed: only_in(before, after),
    }
}

fn judged(files: &[ChangedFile], trusted_task: Option<&str>) -> GateReport {
    let is_build_product = |path: &std::path::Path| path.starts_with("target");
    judge(files, &GatePolicy { trusted_task, changed_lines: 100, is_build_product })
}

/// Reports every row that fails, not only the first.
fn expect(rows: impl IntoIterator<Item = (Vec<ChangedFile>, Option<Gate>)>) {
    let mut wrong = Vec::new();
    for (files, gate) in rows {
        let report = judged(&files, None);
        let mut gates: Vec<_> = report.violations().map(|it| it.gate).collect();
        gates.dedup();
        if gates != Vec::from_iter(gate) {
            let text = match &files[0].after {
                FileContent::Bytes(bytes) => String::from_utf8_lossy(bytes),
                _ => "".into(),
            };
            wrong.push(format!(
                "{}: wanted {gate:?}, got {:?}\n{text}",
                files[0].path,
                report.feedback()
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

/// Each edit replaces one piece of `source`, and is judged alone.
fn expect_edits(path: &str, source: &str, gate: Option<Gate>, edits: &[(&str, &str)]) {
    expect(edits.iter().map(|(from, to)| {
        assert!(source.contains(from), "{path} has no {from}");
        (vec![file(path, source, &source.replacen(from, to, 1))], gate)
    }));
}
