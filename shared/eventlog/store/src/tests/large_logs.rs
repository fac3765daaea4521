//! What a long queue and a long history cost, counted in events and in the rows that are read.

use serde_json::Value;

use super::*;
use crate::database::SqlStatement;

on_both!(one_release_writes_a_few_events_however_many_tasks_wait_for_its_file);

async fn one_release_writes_a_few_events_however_many_tasks_wait_for_its_file(
    location: StoreLocation,
) {
    let store = open(&location).await;
    let file = |number| {
        let ParsedTask::Valid(spec) = spec("t", 0) else { unreachable!() };
        let spec = TaskSpec { files: vec!["x".into()], ..spec };
        file_as(&repo(), &format!("t{number}"), ParsedTask::Valid(spec))
    };
    store.execute(&AppendRequest::new("test", (0..300).map(file))).await.unwrap();
    let cancel = Command::task(&id("t0"), TaskCommand::Cancel { by: "ann".into() });
    assert_eq!(send(&store, cancel).await.messages.len(), 6);
    for (lookup, count) in [(TaskLookup::UnfinishedButNotQueued, 1), (TaskLookup::Unfinished, 299)]
    {
        assert_eq!(store.find_tasks(&repo(), lookup).await.unwrap().len(), count);
    }
}

/// 4,000 tasks in one repository, a third each done, closed and cancelled, and 4,000 waiting jobs.
const HISTORY: &str = r#"
    WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 4000)
    INSERT INTO events SELECT 'task:' || n, 1, 'filed', 1, n, '', NULL, NULL,
        '{"identity":{"repo":"r","path":"' || n || '.md","origin":{"kind":"backlog"}}}', '', ''
    FROM numbers;
    INSERT INTO streams SELECT stream, 'task', 'r', 't' || at_ms, '',
        CASE at_ms % 3 WHEN 0 THEN 'done' WHEN 1 THEN 'closed' ELSE 'cancelled' END,
        at_ms, 0, 0, 1, 1, '', at_ms, at_ms, '{}'
    FROM events;
    INSERT INTO jobs (stream, repo, role, opened_by, opened_ms, due_ms, announce_ms)
    SELECT 'task:waiting' || at_ms, 'other' || at_ms / 2, 'gardener', 1, 0, 0, 0 FROM events"#;

/// The statements whose cost must not follow that history, as they are sent.
fn statements(store: &Store) -> Vec<SqlStatement> {
    let (repo, texts) = (RepoId::new("r"), ["t7".to_owned(), "7.md".to_owned()]);
    let lookups = [
        TaskLookup::Unfinished,
        TaskLookup::UnfinishedButNotQueued,
        TaskLookup::Named(&texts),
        TaskLookup::NamedLike(&texts),
        TaskLookup::LatestOfFiles(&texts),
        TaskLookup::LatestRunOf("7.md"),
        TaskLookup::RepairsOfBranchesLike(&texts),
        TaskLookup::FromAudits(jiff::Timestamp::UNIX_EPOCH),
        TaskLookup::LatestClosed(10),
        TaskLookup::Closed(&[1, 2, 3]),
    ];
    let claim = store.database.pick(crate::claim::POSTGRES, crate::claim::SQLITE);
    let claim = JobScope::Everything.bind(sql(claim)).text(Role::Gardener).integer(1);
    let others = [
        claim.text("other5").integer(1).text("worker").millis(LONG).integer(1000).text(""),
        sql(crate::scan::ACTIVE).integer(3990).integer(i64::MAX),
        sql(crate::task_lookups::REJECTED_FROM_AUDITS),
        sql(queries::TaskRowFilter::default().count_sql()),
    ];
    lookups
        .iter()
        .filter_map(|lookup| lookup.statement(&store.database, &repo))
        .chain(others)
        .collect()
}

/// The most rows that any step of a plan went through.
fn most_rows(plan: &Value) -> f64 {
    let number = |key: &str| plan[key].as_f64().unwrap_or_default();
    let own = (number("Actual Rows") + number("Rows Removed by Filter")) * number("Actual Loops");
    plan["Plans"].as_array().into_iter().flatten().map(most_rows).fold(own, f64::max)
}

#[tokio::test]
async fn postgres_reads_few_rows_of_a_long_history() {
    let url = hedgerow_testkit::servers::postgres_url().await;
    let store = open(&StoreLocation::Postgres(url.clone().into())).await;
    let (_, mut connection) = crate::open::connect(&url).await.unwrap();
    sqlx::raw_sql(HISTORY).execute(&mut connection).await.unwrap();
    sqlx::raw_sql("ANALYZE").execute(&mut connection).await.unwrap();
    let mut wasteful = Vec::new();
    for SqlStatement { sql, values } in statements(&store) {
        let explain = format!("EXPLAIN (ANALYZE, FORMAT JSON) {sql}").leak();
        let arguments = crate::database::arguments::<sqlx::Postgres>(values).unwrap();
        let row = sqlx::query_with(&*explain, arguments).fetch_one(&mut connection).await.unwrap();
        let plan: Value = sqlx::Row::get_unchecked::<String, _>(&row, 0).parse().unwrap();
        let rows = most_rows(&plan[0]["Plan"]);
        wasteful.extend((rows > 100.0).then(|| format!("{rows} rows: {sql}")));
    }
    assert!(wasteful.is_empty(), "{}", wasteful.join("\n"));
    store.close().await;
}

/// SQLite counts no rows, but without statistics its plans do not depend on the data.
#[tokio::test]
async fn sqlite_searches_an_index_by_more_than_the_repository() {
    let folder = tempfile::TempDir::new().unwrap();
    let store = open(&StoreLocation::Sqlite(folder.path().join("log.db"))).await;
    let is_wasteful = |step: &str, sql: &str| {
        ["SCAN events", "SCAN streams", "SCAN jobs"].iter().any(|it| step.starts_with(it))
            || step.ends_with("filings_by_origin (<expr>=? AND <expr>=?)") && sql.contains("detail")
            || ["(kind=?)", "(kind=? AND repo=?)", "(<expr>=?)"].iter().any(|it| step.ends_with(it))
    };
    let mut wasteful = Vec::new();
    for SqlStatement { sql, .. } in statements(&store) {
        let explain = crate::database::sql(format!("EXPLAIN QUERY PLAN {sql}").leak());
        let plan: Vec<(i64, i64, i64, String)> = store.database.rows(explain).await.unwrap();
        let steps =
            plan.into_iter().map(|step| step.3).filter(|it| !it.contains("streams_halting"));
        wasteful.extend(
            steps.filter(|step| is_wasteful(step, sql)).map(|step| format!("{step}: {sql}")),
        );
    }
    assert!(wasteful.is_empty(), "{}", wasteful.join("\n"));
}
