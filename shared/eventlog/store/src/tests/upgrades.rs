//! Opening a database that release 0.1 made, which has only the first migration.

use sqlx::migrate::Migrator;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Executor};

use super::*;
use crate::queries::TaskRowFilter;

on_both!(a_database_of_the_first_release_migrates_whole);

const TABLES: [(&str, &str); 3] = [
    (
        "events",
        "stream, version, type, format, at_ms, actor, cause, command_key, data, previous_hash, hash",
    ),
    (
        "streams",
        "stream, kind, repo, name, title, status, pull_number, tokens, halts_work, version, format, hash, created_ms, changed_ms, state",
    ),
    (
        "jobs",
        "stream, repo, role, opened_by, opened_ms, epoch, holder, taken_from, activity, rest, nudged, due_ms, announce_ms, backoff_ms",
    ),
];

/// Statements that write the rows of `store`, which is on SQLite, in SQL that both databases take.
async fn dump(store: &Store) -> String {
    let mut script = String::new();
    for (table, columns) in TABLES {
        let values = Vec::from_iter(columns.split(", ").map(|column| format!("quote({column})")));
        let query = format!("SELECT {} FROM {table}", values.join(" || ', ' || "));
        for (row,) in store.database.rows::<(String,)>(sql(query.leak())).await.unwrap() {
            script += &format!("INSERT INTO {table} ({columns}) VALUES ({row});\n");
        }
    }
    script
}

async fn a_database_of_the_first_release_migrates_whole(location: StoreLocation) {
    let folder = tempfile::TempDir::new().unwrap();
    let source = working(&StoreLocation::Sqlite(folder.path().join("source.db"))).await;
    for name in ["cancelled", "damaged"] {
        send(&source, file(name)).await;
        lookups::cancel(&source, name).await;
    }
    let damage = "UPDATE streams SET state = '{' WHERE name = 'damaged';
        INSERT INTO events VALUES ('task:junk', 1, 'filed', 1, 0, '', NULL, NULL, '{', '', '')";
    let script = sqlx::raw_sql(&*(dump(&source).await + damage).leak());
    let first = |all: Migrator| Migrator::with_migrations(all.iter().take(1).cloned().collect());
    match &location {
        StoreLocation::Postgres(url) => {
            let url = secrecy::ExposeSecret::expose_secret(url);
            let (_, mut connection) = crate::open::connect(url).await.unwrap();
            first(crate::open::migrator(|postgres, _| postgres))
                .run(&mut connection)
                .await
                .unwrap();
            connection.execute(script).await.unwrap();
        }
        StoreLocation::Sqlite(path) => {
            let options = SqliteConnectOptions::new().filename(path).create_if_missing(true);
            let mut connection = options.connect().await.unwrap();
            first(crate::open::migrator(|_, sqlite| sqlite)).run(&mut connection).await.unwrap();
            connection.execute(script).await.unwrap();
            sqlx::Connection::close(connection).await.unwrap();
        }
    }

    let store = open(&location).await;
    for name in ["a", "cancelled", "damaged"] {
        assert_eq!(
            store.history(&stream(name)).await.unwrap(),
            source.history(&stream(name)).await.unwrap()
        );
        let path = [format!("{name}.md")];
        let found = store.find_tasks(&repo(), TaskLookup::LatestOfFiles(&path)).await.unwrap();
        assert_eq!(found[0].as_ref().unwrap(), &source.task(&id(name)).await.unwrap());
    }
    let all = TaskRowFilter::default();
    assert_eq!(store.count_by_state(all).await.unwrap(), source.count_by_state(all).await.unwrap());
    assert_eq!(store.finished_totals(&repo()).await.unwrap().tasks, 2);
    assert!(claim(&store, "worker", LONG).await.is_some());
}
