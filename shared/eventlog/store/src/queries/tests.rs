//! The queries for display, on both databases.

use std::time::Duration;

use hedgerow_domain::*;

use super::*;
use crate::tests::{change, file_as, observe, on_both, open, report, reviewed, send, spec};
use crate::{StoreLocation, TaskFilter};

on_both!(the_queries_show_what_happened);

#[tokio::test]
async fn pages_and_lookups_search_an_index() {
    let folder = tempfile::TempDir::new().unwrap();
    let store = open(&StoreLocation::Sqlite(folder.path().join("log.db"))).await;
    let repo = RepoId::new("/a");
    let (all, one) =
        (TaskFilter::default(), TaskRowFilter { repo: Some(&repo), ..Default::default() });
    for (query, search) in [
        (TaskRowFilter::default().page_sql(), "streams_by_status (status=?)"),
        (one.page_sql(), "streams_by_repo (kind=? AND repo=? AND status=?)"),
        (TaskFilter { name: Some("a"), ..all }.sql(), "streams_by_name (name=?)"),
        (TaskFilter { pull_number: Some(1), ..all }.sql(), "streams_by_pull (pull_number=?)"),
        (TaskFilter { id_prefix: Some("a"), ..all }.sql(), "(stream>? AND stream<?)"),
    ] {
        let explain = sql(format!("EXPLAIN QUERY PLAN {query}").leak());
        let plan: Vec<(i64, i64, i64, String)> = store.database.rows(explain).await.unwrap();
        assert!(plan[0].3.ends_with(search), "{plan:?}");
        assert!(!query.contains("LIMIT") || plan.len() == 1, "a page is sorted: {plan:?}");
    }
}

async fn file(store: &Store, repo: &RepoId, name: &str, title: &str) -> TaskId {
    let parsed =
        if title.is_empty() { ParsedTask::Invalid("Empty.".into()) } else { spec(title, 0) };
    send(store, file_as(repo, name, parsed)).await;
    TaskId::of(repo, name)
}

/// Through one blocked action and one failed review.
async fn merge(store: &Store, id: &TaskId) {
    let (labels, body, comments) = (vec![], BlobId::of(b""), vec![]);
    let pull = PullRequest { number: 7, url: None, draft: false, labels, body, comments };
    let published = || JobReport::Published(Some(pull.clone()));
    for passed in [false, true] {
        let action = ActionReviewRecord {
            action: r#""approved":false"#.into(),
            is_read: false,
            approved: passed,
            by_model: false,
            concerns: vec![],
            feedback: None,
        };
        let change = change(&passed.to_string());
        let reviewed = reviewed(change.head.commit.clone(), passed);
        for each in [
            JobReport::TurnStarted { estimate: Spend { tokens: 50, micro_usd: 0 }, is_turn: true },
            JobReport::ActionReviewed(action),
            JobReport::Committed(change),
            JobReport::Pushed,
            published(),
            reviewed,
            published(),
        ] {
            report(store, id, each).await;
        }
    }
    send(store, observe(&store.task(id).await.unwrap(), ForgeObservation::Merged)).await;
}

async fn the_queries_show_what_happened(location: StoreLocation) {
    let store = open(&location).await;
    let (here, there) = (RepoId::new("/here"), RepoId::new("/there"));
    let merged = file(&store, &here, "merged", "Cut 100% of it").await;
    let cancelled = file(&store, &here, "cancelled", "Cut 100 lines").await;
    file(&store, &there, "working", "O'Brien_1").await;
    file(&store, &there, "invalid", "").await;
    let before = store.change_token().await.unwrap();
    assert_eq!(store.change_token().await.unwrap(), before);
    send(&store, Command::task(&cancelled, TaskCommand::Cancel { by: "test".into() })).await;
    assert_ne!(store.change_token().await.unwrap(), before);
    merge(&store, &merged).await;

    let names = async |filter: TaskRowFilter<'_>, skip, limit| {
        let TaskRows { rows, has_more } = store.task_rows(filter, skip, limit).await.unwrap();
        let names = rows.into_iter().map(|row| row.task.unwrap().identity.name);
        names.chain(has_more.then(|| "…".to_owned())).collect::<Vec<_>>().join(" ")
    };
    let all = TaskRowFilter::default();
    assert_eq!(names(all, 0, u64::MAX).await, "invalid working merged cancelled");
    assert_eq!(names(all, 1, 2).await, "working merged …");
    assert_eq!(names(all, 2, 2).await, "merged cancelled");
    assert_eq!(names(all, u64::MAX, 2).await, "");
    assert_eq!(names(TaskRowFilter { repo: Some(&here), ..all }, 1, 9).await, "cancelled");
    assert_eq!(names(TaskRowFilter { states: &[Status::Working], ..all }, 0, 9).await, "working");
    for (text, found) in [("100%", "merged"), ("o'b", "working"), ("#7", "merged"), ("t_1", "")] {
        assert_eq!(names(TaskRowFilter { text: Some(text), ..all }, 0, 9).await, found, "{text}");
    }
    let counts = store.count_by_state(TaskRowFilter { repo: Some(&there), ..all }).await.unwrap();
    let counts: Vec<_> = counts.into_iter().filter(|(_, count)| *count > 0).collect();
    assert_eq!(counts, [(Status::Invalid, 1), (Status::Working, 1)]);

    let id = merged.as_str();
    for (prefix, found) in [(&id[..8], 1), (&id[..9], 1), (id, 1), ("%", 0), ("é", 0)] {
        let filter = TaskFilter { id_prefix: Some(prefix), ..TaskFilter::default() };
        assert_eq!(store.tasks(filter).await.unwrap().len(), found, "{prefix}");
    }

    for (content, start) in [("abcdef", "abcd"), ("", "")] {
        let found = store.blob_start(&store.put_blob(content).await.unwrap(), 4).await.unwrap();
        assert_eq!(found, Some((start.into(), content.len() as u64)));
    }
    assert_eq!(store.retries().await.unwrap()[..2], [("sent_back", 1), ("crashed", 0)]);
    let century = Duration::from_secs(100 * 365 * 86_400);
    let expected = TrendPeriod {
        merged: 1,
        merged_tokens: 100,
        turned_down: 1,
        passed: 1,
        rounds: 2,
        actions: 2,
        blocked: 1,
        ..TrendPeriod::default()
    };
    assert_eq!(store.trends(None, century, 1).await.unwrap(), [expected]);
    assert_eq!(store.trends(Some(&there), century, 1).await.unwrap(), [TrendPeriod::default()]);
}
