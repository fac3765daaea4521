//! A connection of its own, for work that is too long for the pool and its deadline. Dropping it
//! undoes whatever it has not committed.

use sqlx::{Connection, Executor, PgConnection, SqliteConnection};

use crate::Result;
use crate::database::{Database, SqlRow, SqlStatement, arguments, in_time, on_either};

pub(super) enum DedicatedConnection {
    Postgres(PgConnection),
    Sqlite(SqliteConnection),
}

impl DedicatedConnection {
    pub(super) async fn open(database: &Database) -> Result<Self> {
        in_time(async {
            Ok(match database {
                Database::Postgres(pool) => Self::Postgres(pool.acquire().await?.detach()),
                Database::Sqlite(pool) => Self::Sqlite(pool.acquire().await?.detach()),
            })
        })
        .await
    }

    /// Sees the log as it stands at the first read, whatever is written meanwhile.
    pub(super) async fn snapshot(database: &Database) -> Result<Self> {
        let mut session = Self::open(database).await?;
        session.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "BEGIN").await?;
        Ok(session)
    }

    pub(super) fn pick(&self, postgres: &'static str, sqlite: &'static str) -> &'static str {
        if matches!(self, Self::Postgres(_)) { postgres } else { sqlite }
    }

    /// Any number of statements that take no values.
    pub(super) async fn run(&mut self, postgres: &'static str, sqlite: &'static str) -> Result<()> {
        let script = self.pick(postgres, sqlite);
        match self {
            Self::Postgres(connection) => {
                connection.execute(sqlx::raw_sql(script)).await.map(drop)?
            }
            Self::Sqlite(connection) => {
                connection.execute(sqlx::raw_sql(script)).await.map(drop)?
            }
        }
        Ok(())
    }

    pub(super) async fn rows<T: SqlRow>(&mut self, statement: SqlStatement) -> Result<Vec<T>> {
        let SqlStatement { sql, values } = statement;
        on_either!(Self, self, |connection, Driver| {
            let query = sqlx::query_as_with::<Driver, _, _>(sql, arguments::<Driver>(values)?);
            Ok(query.fetch_all(connection).await?)
        })
    }

    /// How many rows the statement changed.
    pub(super) async fn change(&mut self, statement: SqlStatement) -> Result<u64> {
        let SqlStatement { sql, values } = statement;
        on_either!(Self, self, |connection, Driver| {
            let query = sqlx::query_with::<Driver, _>(sql, arguments::<Driver>(values)?);
            Ok(query.execute(connection).await?.rows_affected())
        })
    }

    pub(super) async fn commit(&mut self) -> Result<()> {
        self.run("COMMIT", "COMMIT").await
    }

    /// Undoes what is not committed, and returns only once its locks are free.
    pub(super) async fn close<T>(self, outcome: T) -> T {
        let _ = match self {
            Self::Postgres(connection) => connection.close().await,
            Self::Sqlite(connection) => connection.close().await,
        };
        outcome
    }
}
