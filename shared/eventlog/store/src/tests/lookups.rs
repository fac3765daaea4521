//! Finding finished tasks by where they came from, and their totals.

use jiff::Timestamp;

use super::*;
use crate::queries::{FinishedTotals, TaskRowFilter};

on_both!(
    each_lookup_finds_its_tasks_and_no_others,
    the_totals_and_the_token_follow_a_task_that_is_closed_and_then_merged,
    a_scan_visits_a_period_in_order_however_long_a_stream_is,
);

/// Each gets a later time than the one before.
async fn file_from(store: &Store, name: &str, path: &str, origin: TaskOrigin) {
    let before = store.now().await.unwrap();
    while store.now().await.unwrap() == before {}
    let identity = TaskKey { repo: repo(), name: name.into(), path: path.into(), origin };
    let file = TaskCommand::File { identity, reading: spec(name, 0) };
    send(store, Command::task(&id(name), file)).await;
}

pub(super) async fn cancel(store: &Store, name: &str) {
    send(store, Command::task(&id(name), TaskCommand::Cancel { by: "ann".into() })).await;
}

async fn observed(store: &Store, name: &str, observation: ForgeObservation) {
    send(store, observe(&store.task(&id(name)).await.unwrap(), observation)).await;
}

async fn close(store: &Store, name: &str, number: u64) {
    let (labels, body, comments) = (vec![], BlobId::of(b""), vec![]);
    let pull = PullRequest { number, url: None, draft: false, labels, body, comments };
    for each in [
        JobReport::TurnStarted { estimate: Spend { tokens: 50, micro_usd: 7 }, is_turn: true },
        JobReport::Committed(change(name)),
        JobReport::Pushed,
        JobReport::Published(Some(pull)),
    ] {
        report(store, &id(name), each).await;
    }
    observed(store, name, ForgeObservation::Closed { reason: "No.".into() }).await;
}

fn names(tasks: Vec<ListedTask>) -> String {
    Vec::from_iter(tasks.into_iter().map(|task| task.unwrap().identity.name)).join(" ")
}

async fn each_lookup_finds_its_tasks_and_no_others(location: StoreLocation) {
    let store = open(&location).await;
    let run = |file: &str| TaskOrigin::Scheduled { file: file.into(), at: Timestamp::UNIX_EPOCH };
    let repair = |branch: &str| {
        let origin = serde_json::json!({
            "kind": "repair", "number": 7, "url": "", "author": "bot", "branch": branch,
            "commit": CommitId::synthetic("c"), "is_fork": false, "is_upgrade": true,
            "started_at": Timestamp::UNIX_EPOCH, "heard": [], "failed_jobs": [], "passes_on_base": true,
        });
        serde_json::from_value::<TaskOrigin>(origin).unwrap()
    };
    let audit = TaskOrigin::Audit(AuditFindings {
        detector: "ruff".into(),
        fingerprints: vec![],
        details: BlobId::of(b""),
        fixable: false,
        needs_approval: false,
        work: WorkKind::Chore,
    });
    // Longer than an index entry may be, and alike for as much as is indexed.
    let long = String::from_iter((0..100).map(|it: u8| BlobId::of(&[it]).to_string()));
    let (long_a, long_b) = (format!("{long}a"), format!("{long}b"));
    for (name, path, origin) in [
        ("long-a", long_a.as_str(), TaskOrigin::Backlog),
        ("long-b", &long_b, TaskOrigin::Backlog),
        ("daily-1", "", run("daily.md")),
        ("daily-2", "", run("daily.md")),
        ("weekly-1", "", run("weekly.md")),
        ("repair-7", "", repair("renovate/rand-0.x")),
        ("repair-7-2", "", repair("renovate/rand")),
        ("repair-70", "", repair("renovate/random-1.x")),
        ("lint", "", audit),
    ] {
        file_from(&store, name, path, origin).await;
        cancel(&store, name).await;
    }
    for (number, name, path) in
        [(1, "a", "a.md"), (2, "b", "b.md"), (3, "c", "c.md"), (4, "c-2", "c.md")]
    {
        file_from(&store, name, path, TaskOrigin::Backlog).await;
        close(&store, name, number).await;
    }
    // It is over, but still has to say so on its pull request.
    file_from(&store, "asked", "asked.md", TaskOrigin::Backlog).await;
    report(&store, &id("asked"), JobReport::Committed(change("asked"))).await;
    report(&store, &id("asked"), JobReport::Pushed).await;
    cancel(&store, "asked").await;
    file_from(&store, "working", "working.md", TaskOrigin::Backlog).await;
    send(&store, file_in(&RepoId::new("/elsewhere"), "a")).await;

    let texts = |texts: &[&str]| Vec::from_iter(texts.iter().map(ToString::to_string));
    for (lookup, found) in [
        (TaskLookup::Unfinished, "asked working"),
        (TaskLookup::Named(&texts(&["c", "a", "nobody"])), "a c"),
        (TaskLookup::NamedLike(&texts(&["repair-7", "repair-7"])), "repair-7 repair-7-2"),
        (TaskLookup::LatestOfFiles(&texts(&["c.md", &long_a, "none.md"])), "long-a c-2"),
        (TaskLookup::LatestRunOf("daily.md"), "daily-2"),
        (TaskLookup::RepairsOfBranchesLike(&texts(&["renovate/rand"])), "repair-7 repair-7-2"),
        (TaskLookup::FromAudits(Timestamp::UNIX_EPOCH), "lint"),
        (TaskLookup::FromAudits(store.now().await.unwrap()), ""),
        (TaskLookup::LatestClosed(2), "b c-2"),
        (TaskLookup::Closed(&[1, 3, 9]), "a"),
    ] {
        assert_eq!(names(store.find_tasks(&repo(), lookup).await.unwrap()), found, "{lookup:?}");
    }
    assert_eq!(names(store.rejected_audit_tasks().await.unwrap()), "lint");
}

async fn the_totals_and_the_token_follow_a_task_that_is_closed_and_then_merged(
    location: StoreLocation,
) {
    let store = working(&location).await;
    let mut tokens = vec![store.repo_change_token(&repo()).await.unwrap()];
    let mut expect = async |tasks, merged, status| {
        let spent = Spend { tokens: 50 * tasks, micro_usd: 7 * tasks };
        let totals = store.finished_totals(&repo()).await.unwrap();
        assert_eq!(totals, FinishedTotals { tasks, merged, spent });
        let mut counts = store.count_by_state(TaskRowFilter::default()).await.unwrap();
        counts.retain(|(_, count)| *count > 0);
        assert_eq!(counts, [(status, 1)]);
        assert_eq!(store.task_counts().await.unwrap()[&repo()], counts);
        tokens.push(store.repo_change_token(&repo()).await.unwrap());
    };
    close(&store, "a", 1).await;
    expect(1, 0, Status::Closed).await;
    observed(&store, "a", ForgeObservation::Merged).await;
    expect(0, 0, Status::Merged).await;
    report(&store, &id("a"), JobReport::Archived { commit: None }).await;
    expect(1, 1, Status::Done).await;
    for damage in [
        "UPDATE finished_totals SET tasks = 9",
        "DELETE FROM finished_totals",
        "DELETE FROM streams",
    ] {
        store.database.change(sql(damage)).await.unwrap();
        store.rebuild().await.unwrap();
        expect(1, 1, Status::Done).await;
    }
    assert!(tokens[..4].windows(2).all(|pair| pair[0] != pair[1]), "{tokens:?}");
}

async fn a_scan_visits_a_period_in_order_however_long_a_stream_is(location: StoreLocation) {
    let store = open(&location).await;
    let day = jiff::civil::date(2030, 1, 1);
    let by =
        Spender { stream: stream("a"), role: Role::Gardener, repo: None, is_bug_search: false };
    let spend = async |tokens: std::ops::Range<u64>| {
        let settle = |tokens| {
            let (estimate, spent) = (Spend::default(), Spend { tokens, micro_usd: 0 });
            Command::Day(day, DayCommand::Settle { by: by.clone(), estimate, spent })
        };
        store.execute(&AppendRequest::new("test", tokens.map(settle))).await.unwrap();
    };
    store.set_scratch_clock_back(2).await.unwrap();
    send(&store, file("old")).await;
    spend(0..10).await;
    store.set_scratch_clock_back(0).await.unwrap();
    let since = store.now().await.unwrap();
    send(&store, file("new")).await;
    spend(10..5100).await;

    let mut seen = Vec::new();
    let visit = |_: &Stream, event| match event {
        Event::Day(DayEvent::Settled { spent, .. }) => seen.push(spent.tokens),
        other => panic!("{other:?}"),
    };
    let active = store.scan(since, &["settled"], visit).await.unwrap();
    assert_eq!(active, [Stream::Day(day), stream("new")]);
    assert_eq!(seen, Vec::from_iter(10..5100));
}
