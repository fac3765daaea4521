//! Rebuilding, verifying and pruning.

use super::*;
use crate::Heartbeat;
use crate::archive::rebuild::{fold_all, replace};

on_both!(
    lost_or_damaged_rows_come_back_identical,
    workers_go_on_during_a_rebuild_and_keep_their_leases,
    a_rebuild_leaves_an_unreadable_stream_unreadable,
    the_first_fault_of_each_stream_is_named,
    a_lost_or_rewritten_tail_is_named,
    pruning_keeps_what_jobs_and_the_auditor_need,
);

async fn lost_or_damaged_rows_come_back_identical(location: StoreLocation) {
    let log = TestLog::at(location).await;
    log.add_tasks().await;
    // More than a page of events.
    let pauses = (0..2100).map(|turn| [FleetCommand::Pause, FleetCommand::Resume][turn % 2]);
    log.execute(&AppendRequest::new("test", pauses.map(Command::Fleet))).await.unwrap();
    log.file("c").await;
    let (before, lease) =
        (log.derived().await, log.claim_all(Role::Gardener).await.remove(0).lease);
    let rebuilt = log.rebuild().await.unwrap();
    assert_eq!((rebuilt.streams, rebuilt.mended_streams, rebuilt.mended_jobs), (5, 0, 0));

    for damage in [
        "DELETE FROM streams; DELETE FROM jobs",
        "UPDATE streams SET state = '{', created_ms = 1, halts_work = 1; UPDATE jobs SET role = 'x'",
        "UPDATE streams SET version = 1, hash = ''; UPDATE jobs SET due_ms = due_ms * 2",
        "UPDATE streams SET stream = stream || 'x'; UPDATE jobs SET stream = stream || 'x'",
    ] {
        log.tamper(damage).await;
        assert!(log.rebuild().await.unwrap().mended_streams >= 5);
        assert_eq!(log.derived().await, before, "after {damage}");
        assert_eq!(log.claim_all(Role::Gardener).await.len(), 2, "after {damage}");
        assert_eq!(log.heartbeat(&lease, LONG, "").await.unwrap(), Heartbeat::Lost);
    }
}

async fn workers_go_on_during_a_rebuild_and_keep_their_leases(location: StoreLocation) {
    let log = TestLog::at(location).await;
    log.add_tasks().await;
    let lease = log.claim_all(Role::Gardener).await.remove(0).lease;
    log.tamper("UPDATE streams SET title = 'damaged'").await;
    let mut connection = DedicatedConnection::open(&log.database).await.unwrap();
    let (stage, mut rebuilt) = fold_all(&mut connection).await.unwrap();

    let damaged = sql("SELECT count(*) FROM streams WHERE title = 'damaged'");
    assert_eq!(log.database.row(damaged).await.unwrap(), Some((3_i64,)));
    log.fail_checks("a", b"again").await;
    log.file("c").await;
    let meanwhile = async {
        for name in ["d", "e", "f", "g", "h", "i"] {
            log.file(name).await;
        }
    };
    tokio::join!(replace(&mut connection, stage, &mut rebuilt), meanwhile).0.unwrap();

    assert_eq!(log.heartbeat(&lease, LONG, "").await.unwrap(), Heartbeat::Held);
    let again = log.rebuild().await.unwrap();
    assert_eq!((again.streams, again.mended_streams, again.mended_jobs), (10, 0, 0));
}

async fn a_rebuild_leaves_an_unreadable_stream_unreadable(location: StoreLocation) {
    let log = TestLog::at(location).await;
    log.add_tasks().await;
    log.tamper(
        "UPDATE events SET format = 99 WHERE type = 'checks_failed'; DELETE FROM streams;
         UPDATE events SET data = '' WHERE type = 'ended'",
    )
    .await;
    assert_eq!(log.rebuild().await.unwrap().unreadable.len(), 2);
    let tasks = log.tasks(Default::default()).await.unwrap();
    let reasons: Vec<_> = tasks.into_iter().map(|task| task.unwrap_err().reason).collect();
    assert!(reasons[0].contains("format 99") && reasons[1].contains("cannot be read"));
    assert!(log.prune(Duration::ZERO, false).await.is_err());
}

async fn the_first_fault_of_each_stream_is_named(location: StoreLocation) {
    let log = TestLog::at(location).await;
    log.add_tasks().await;
    let sound = log.verify().await.unwrap();
    assert_eq!((sound.events, sound.streams, sound.blobs, sound.faults), (12, 3, 3, vec![]));

    log.tamper(
        "UPDATE events SET actor = 'another' WHERE stream LIKE 'repo:%' AND version >= 3;
         DELETE FROM events WHERE type = 'admitted' AND stream IN
             (SELECT stream FROM streams WHERE name = 'b');
         DELETE FROM blobs WHERE length(content) = 14;
         UPDATE blobs SET content = (SELECT content FROM blobs ORDER BY hash LIMIT 1)",
    )
    .await;
    let [a, b] = ["a", "b"].map(|name| BlobId::of(format!("# {name} 🌱").as_bytes()));
    let lost = BlobId::of(b"\xff\x00 is not text");
    let expected = [
        IntegrityFault::Altered { stream: Stream::Repo(repo()).to_string(), version: 3 },
        IntegrityFault::Missing { stream: stream("b").to_string(), version: 2 },
        IntegrityFault::BlobMissing { hash: lost, stream: stream("a").to_string(), version: 3 },
        IntegrityFault::BlobAltered { hash: a.max(b) },
    ];
    assert_eq!(log.verify().await.unwrap().faults, expected);
    assert!(log.export(None, Vec::new()).await.unwrap_err().to_string().contains("was altered"));
}

async fn a_lost_or_rewritten_tail_is_named(location: StoreLocation) {
    let log = TestLog::at(location).await;
    log.add_tasks().await;
    log.tamper("DELETE FROM events WHERE type = 'ended'").await;
    log.tamper("UPDATE streams SET hash = 'as it was' WHERE name = 'a'").await;
    let faults = log.verify().await.unwrap().faults;
    assert_eq!(faults.len(), 2);
    assert!(
        faults.contains(&IntegrityFault::Missing { stream: stream("b").to_string(), version: 3 })
    );
    assert!(
        faults.contains(&IntegrityFault::Altered { stream: stream("a").to_string(), version: 3 })
    );
    assert_eq!(log.rebuild().await.unwrap().ahead, [stream("b").to_string()]);
}

async fn pruning_keeps_what_jobs_and_the_auditor_need(location: StoreLocation) {
    let log = TestLog::at(location).await;
    log.add_tasks().await;
    let details = log.put_blob("the findings").await.unwrap();
    let (detector, fingerprints) = ("ruff".to_owned(), vec![]);
    let found = AuditFindings {
        detector,
        fingerprints,
        details,
        fixable: false,
        needs_approval: false,
        work: hedgerow_domain::WorkKind::Chore,
    };
    log.file_from(TaskOrigin::Audit(found.clone()), "over").await;
    let old = log.fail_checks("over", b"old output").await;
    let shared = log.fail_checks("over", b"shared output").await;
    log.cancel("over").await;
    log.fail_checks("a", b"shared output").await;
    let patch = log.put_blob("work so far").await.unwrap();
    let checkpoint = Some(log.put_json(&serde_json::json!({ "patch": patch })).await.unwrap());
    let wait =
        AttemptFailure::Waiting { cause: WaitCause::Outage, reason: "Down.".into(), checkpoint };
    log.report("a", JobReport::AttemptFailed(wait)).await;
    log.tamper("UPDATE blobs SET at_ms = at_ms - 9000000; UPDATE streams SET state = ''").await;
    let whole = log.exported(None).await;

    assert_eq!(log.prune(LONG, false).await.unwrap(), PruneReport::default(), "it ended just now");
    let ended = log.history(&stream("over")).await.unwrap().pop().unwrap().at;
    while log.now().await.unwrap() <= ended {}
    for is_dry_run in [true, false] {
        let pruned = log.prune(Duration::ZERO, is_dry_run).await.unwrap();
        assert_eq!(pruned, PruneReport { blobs: 1, bytes: 10 });
    }
    for kept in [&found.details, &shared, &patch] {
        log.blob(kept).await.unwrap();
    }
    let refusal = log.blob(&old).await.unwrap_err().to_string();
    assert_eq!(refusal, format!("blob {old} was pruned from the log"));
    assert!(log.text(&old).await.unwrap().contains("pruned"));
    let verified = log.verify().await.unwrap();
    assert_eq!((verified.pruned_blobs, verified.faults), (1, vec![]));

    let other = TestLog::sqlite().await;
    other.take(&log.exported(None).await).await;
    assert_eq!(other.verify().await.unwrap().pruned_blobs, 1);
    assert_eq!(other.take(&whole).await.blobs, 1);
    log.put_blob("old output").await.unwrap();
    for log in [log, other] {
        assert_eq!(log.text(&old).await.unwrap(), "old output");
    }
}
