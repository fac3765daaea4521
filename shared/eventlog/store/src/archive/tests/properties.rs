//! Any damage to an export is refused, and any history survives an export and an import.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::transfer::forged;
use super::*;
use crate::archive::format::{ExportLine, ExportReader};

fn runner(cases: u32) -> TestRunner {
    let rng_seed = RngSeed::Fixed(1);
    TestRunner::new(Config { cases, rng_seed, failure_persistence: None, ..Config::default() })
}

fn wait<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

fn sample() -> Vec<u8> {
    wait(async { TestLog::with_tasks().await.exported(Some("a")).await })
}

fn read_through(export: &[u8]) -> Result<(), ArchiveError> {
    let mut reader = ExportReader::begin(export)?;
    while !matches!(reader.next()?, ExportLine::End { .. }) {}
    Ok(())
}

#[test]
fn any_changed_lost_or_added_byte_is_refused_at_its_line() {
    let export = sample();
    let damage = (any::<Index>(), any::<u8>(), 0..4);
    let outcome = runner(2000).run(&damage, |(place, byte, kind)| {
        let (at, mut damaged) = (place.index(export.len() - 1), export.clone());
        match kind {
            0 => damaged[at] = byte,
            1 => drop(damaged.remove(at)),
            2 => damaged.insert(at, byte),
            _ => damaged.truncate(at),
        }
        let expected = 1 + export[..at].iter().filter(|byte| **byte == b'\n').count() as u64;
        match read_through(&damaged) {
            // Only white space at a line's ends means nothing.
            Ok(()) => prop_assert!(damaged == export || (kind == 2 && byte.is_ascii_whitespace())),
            // Damage to a line's newline may be detected only at the next line.
            Err(ArchiveError::Refused { line, .. }) => {
                prop_assert!(
                    line == expected
                        || (line == expected + 1 && (export[at] == b'\n' || byte == b'\n'))
                );
            }
            Err(other) => prop_assert!(false, "{other}"),
        }
        Ok(())
    });
    outcome.unwrap();
}

/// Events that no decision would have made, in a file whose hashes are all right.
#[test]
fn forged_events_with_valid_hashes_are_refused_whole_or_replay_as_imported() {
    let export = sample();
    let types = ["filed", "pushed", "sent_back", "readied", "merged", "queued", "crashed", "x"];
    let data = ["{}", r#"{"reason":"r"}"#, r#"{"commit":"é"}"#, "[]", "7"];
    let event = prop::option::of((
        prop::sample::select(types.to_vec()),
        prop::sample::select(data.to_vec()),
    ));
    let outcome = runner(24).run(&prop::array::uniform2(event), |events| {
        let file = forged(&export, |row| {
            if let Some(Some((name, data))) = events.get((row.version as usize).wrapping_sub(2)) {
                (row.event_type, row.data) = ((*name).into(), (*data).into());
            }
        });
        wait(async {
            let log = TestLog::sqlite().await;
            match log.import(&file[..], "test").await {
                Ok(_) => assert_eq!(log.rebuild().await.unwrap().mended_streams, 0),
                Err(ArchiveError::Refused { .. }) => assert!(log.derived().await.is_empty()),
                Err(other) => panic!("{other}"),
            }
        });
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn any_history_is_rebuilt_and_imported_to_the_rows_that_appending_wrote() {
    let steps = prop::collection::vec(prop::collection::vec((0..2_usize, 0..9_u8), 1..3), 1..25);
    let outcome = runner(12).run(&steps, |steps| {
        wait(async {
            let log = TestLog::with_tasks().await;
            log.file("c").await;
            for request in steps {
                let mut commands = Vec::new();
                for (task, kind) in request {
                    commands.push(command(&log.task(&id(["a", "c"][task])).await.unwrap(), kind));
                }
                // Many make no sense where the task stands, and are refused.
                let _ = log.execute(&AppendRequest::new("test", commands)).await;
            }
            let (rebuilt, other) = (log.rebuild().await.unwrap(), TestLog::sqlite().await);
            assert_eq!((rebuilt.mended_streams, rebuilt.mended_jobs), (0, 0));
            other.take(&log.exported(None).await).await;
            assert_eq!(other.derived().await, log.derived().await);
        });
        Ok(())
    });
    outcome.unwrap();
}

fn command(task: &Task, kind: u8) -> Command {
    let (blob, reason) = (BlobId::of(b""), "Because.".to_owned());
    let commit = CommitId::synthetic(task.job_number.to_string());
    let head = BranchHead { commit, base: CommitId::synthetic("0"), patch: blob.clone() };
    let report = |report| TaskCommand::Report { job: task.job_number, report };
    let saw = |observation| TaskCommand::Observe { head: task.commit().cloned(), observation };
    let command = match kind {
        0 => saw(ForgeObservation::HeadMoved(head)),
        1 | 2 => report(JobReport::Published(None)),
        3 => {
            let commit = task.commit().cloned().unwrap_or(head.commit);
            report(JobReport::Reviewed(Review {
                evidence: None,
                commit,
                passed: false,
                summary: reason,
                text: blob,
                model: None,
            }))
        }
        4 => report(JobReport::AttemptFailed(AttemptFailure::Crashed { reason })),
        5 => report(JobReport::AttemptFailed(AttemptFailure::NeedsPerson { reason })),
        6 => TaskCommand::Retry { limits: task.limits, add_tokens: 0, note: None },
        7 => saw(ForgeObservation::Merged),
        _ => {
            return Command::Repo(
                repo(),
                [RepoCommand::Remove, RepoCommand::Add][task.job_number as usize % 2].clone(),
            );
        }
    };
    Command::task(&task.id, command)
}
