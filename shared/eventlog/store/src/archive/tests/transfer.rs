//! Exporting and importing.

use super::*;
use crate::archive::format::{EventLine, ExportLine, ExportReader, ExportWriter};
use crate::history::EventRow;

on_both!(
    a_history_survives_a_round_trip_unchanged,
    a_longer_export_extends_and_a_diverging_one_is_refused,
    an_import_starts_no_work_until_it_is_released,
    a_single_imported_task_is_paused_alone_and_takes_its_slot_on_release,
    a_live_log_keeps_its_own_pause_and_spending,
    a_damaged_export_is_refused_whole_at_its_line,
);

fn lines(export: &[u8]) -> Vec<&[u8]> {
    export.split_inclusive(|byte| *byte == b'\n').collect()
}

async fn a_history_survives_a_round_trip_unchanged(location: StoreLocation) {
    let log = TestLog::at(location).await;
    let home = TestLog::with_tasks().await;
    home.spend(7).await;
    home.put_blob("").await.unwrap();
    let export = home.exported(None).await;
    let imported = log.take(&export).await;
    assert_eq!((imported.events, imported.blobs), (13, 4));
    assert_eq!(log.derived().await, home.derived().await);

    let as_saved =
        format!("\u{feff}{}\r\n", String::from_utf8(export).unwrap().replace('\n', "\r\n"));
    assert_eq!(
        log.take(as_saved.as_bytes()).await,
        ImportReport { known_events: 13, ..ImportReport::default() }
    );
    let back = TestLog::sqlite().await;
    back.take(&log.exported(None).await).await;
    assert_eq!(back.exported(None).await, home.exported(None).await);
    assert_eq!(log.verify().await.unwrap().faults, []);
}

async fn a_longer_export_extends_and_a_diverging_one_is_refused(location: StoreLocation) {
    let log = TestLog::at(location).await;
    let home = TestLog::with_tasks().await;
    let short = home.exported(Some("a")).await;
    log.take(&short).await;
    home.fail_checks("a", b"more").await;
    let imported = log.take(&home.exported(None).await).await;
    assert_eq!((imported.known_events, imported.events), (3, 10));
    assert_eq!(log.take(&short).await.events, 0);
    assert_eq!(log.derived().await, home.derived().await);

    log.cancel("a").await;
    home.fail_checks("a", b"and more").await;
    let before = log.exported(None).await;
    let (line, cause) = log.refusal(&home.exported(Some("a")).await).await;
    assert_eq!(line, 6);
    assert!(
        cause.starts_with("the task a has another history here: its event 5 is `ended`"),
        "{cause}"
    );
    assert_eq!(log.exported(None).await, before);
}

async fn an_import_starts_no_work_until_it_is_released(location: StoreLocation) {
    let log = TestLog::at(location).await;
    let held = Stream::Repo(repo());
    assert_eq!(
        log.take(&TestLog::with_tasks().await.exported(None).await).await.held,
        std::slice::from_ref(&held)
    );
    log.tamper("DELETE FROM streams; DELETE FROM jobs").await;
    log.rebuild().await.unwrap();
    assert!(log.held_imports().await.unwrap().contains(&held));
    for role in Role::ALL {
        assert!(log.claim_all(role).await.is_empty());
    }
    log.send(Command::ReleaseImport(held)).await;
    for role in [Role::Auditor, Role::Gardener] {
        assert_eq!(log.claim_all(role).await.len(), 1);
    }
}

async fn a_single_imported_task_is_paused_alone_and_takes_its_slot_on_release(
    location: StoreLocation,
) {
    let log = TestLog::at(location).await;
    let limits = Limits { open_prs: 2, ..Limits::default() };
    log.send(Command::Repo(repo(), RepoCommand::Add)).await;
    log.send(Command::Repo(repo(), RepoCommand::Read { default_branch: "main".into(), limits }))
        .await;
    log.file("own").await;
    let home = TestLog::with_tasks().await;
    assert_eq!(log.take(&home.exported(Some("a")).await).await.held, [stream("a")]);
    assert_eq!(log.take(&home.exported(Some("b")).await).await.held, []);
    let claimed = async || -> Vec<_> {
        log.claim_all(Role::Gardener).await.into_iter().map(|job| job.lease.stream).collect()
    };
    assert_eq!(claimed().await, [stream("own")]);

    let restore = log.repo(&repo()).await.unwrap().restore_slot(&log.task(&id("a")).await.unwrap());
    log.send(Command::Repo(repo(), restore.unwrap())).await;
    log.send(Command::ReleaseImport(stream("a"))).await;
    log.file("third").await;
    assert_eq!(claimed().await, [stream("a")]);
}

async fn a_live_log_keeps_its_own_pause_and_spending(location: StoreLocation) {
    let log = TestLog::at(location).await;
    log.send(Command::Repo(RepoId::new("/srv/other"), RepoCommand::Add)).await;
    log.spend(1).await;
    let home = TestLog::with_tasks().await;
    home.spend(2).await;
    home.send(Command::Fleet(FleetCommand::Pause)).await;
    let left_out = log.take(&home.exported(None).await).await.left_out;
    assert_eq!(left_out.iter().map(Stream::kind).collect::<Vec<_>>(), ["day", "fleet"]);
    let claimed = log.claim_all(Role::Auditor).await;
    assert_eq!(claimed.len(), 1);
    assert_eq!(claimed[0].lease.stream.to_string(), "repo:/srv/other");
}

async fn a_damaged_export_is_refused_whole_at_its_line(location: StoreLocation) {
    let log = TestLog::at(location).await;
    let export = TestLog::with_tasks().await.exported(Some("a")).await;
    let (text, all) = (String::from_utf8(export.clone()).unwrap(), lines(&export));
    let utf16 = [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes);
    let cases: [(Vec<u8>, u64, &str); 9] = [
        (Vec::new(), 1, "empty"),
        (b"# A task\n".to_vec(), 1, "not a file that"),
        (utf16.collect(), 1, "UTF-16"),
        (all[..6].concat(), 7, "cut off"),
        (export[..export.len() - 9].to_vec(), 7, "cut off"),
        (text.replace("They fail", "They pass").into(), 4, "altered"),
        ([&all[..4], &all[5..]].concat().concat(), 5, "missing"),
        (export.repeat(2), 8, "after the end"),
        (forged(&export, |row| row.version *= 2), 2, "event 1 of"),
    ];
    for (file, line, words) in cases {
        let refusal = log.refusal(&file).await;
        assert!(refusal.0 == line && refusal.1.contains(words), "{refusal:?}, not {words}");
    }
    type Forgery = fn(&mut EventRow);
    let forgeries: [(Forgery, &str); 7] = [
        (|row| row.format = 99, "newer hedgerow"),
        (|row| row.data = row.data.replace("They", "\\u001b[2J"), "control characters"),
        (|row| row.actor = "\u{9b}2J".into(), "control characters"),
        (|row| row.at_ms = i64::MAX, "impossible time"),
        (|row| row.command_key = Some("same".into()), "repeats"),
        (|row| row.stream = "task:another".into(), "does not create"),
        (|row| row.stream = format!("import:{}", row.stream), "not a stream"),
    ];
    for (edit, words) in forgeries {
        let (_, cause) = log.refusal(&forged(&export, edit)).await;
        assert!(cause.contains(words), "{cause}, not {words}");
    }
    assert_eq!(lines(&log.exported(None).await).len(), 2);
    assert_eq!(log.derived().await, [""; 0]);
}

/// One task's export with each event edited, and every hash and sum made right again.
pub(super) fn forged(export: &[u8], mut edit: impl FnMut(&mut EventRow)) -> Vec<u8> {
    let (mut reader, mut forged) = (ExportReader::begin(export).unwrap(), Vec::new());
    let (mut writer, mut hash) = (ExportWriter::begin(&mut forged).unwrap(), String::new());
    loop {
        let line = match reader.next().unwrap() {
            ExportLine::Event(event) => {
                let mut row = event.into_row();
                edit(&mut row);
                row.previous_hash = hash;
                (row.hash, hash) = (row.digest(), row.digest());
                ExportLine::Event(EventLine::of(row).unwrap())
            }
            other => other,
        };
        writer.write(&line).unwrap();
        if matches!(line, ExportLine::End { .. }) {
            return forged;
        }
    }
}
