//! A connection outside the pool, for work that takes longer than the pool's timeout. Dropping it
//! rolls back anything uncommitted.

use sqlx::{Connection, Executor, PgConnection, SqliteConnection};

use crate::Result;
use crate::database::{Database, SqlRow, SqlStatement, arguments, on_either, with_timeout};

pub(super) enum DedicatedConnection {
    Postgres(PgConnection),
    Sqlite(SqliteConnection),
}

impl DedicatedConnection {
    pub(super) async fn open(database: &Database) -> Result<Self> {
        with_timeout(async {
            Ok(match database {
                Database::Postgres(pool) => Self::Postgres(pool.acquire().await?.detach()),
                Database::Sqlite(pool) => Self::Sqlite(pool.acquire().await?.detach()),
            })
        })
        .await
    }

    /// Opens a transaction that sees the log as of its first read.
    pub(super) async fn snapshot(database: &Database) -> Result<Self> {
        let mut connection = Self::open(database).await?;
        connection.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "BEGIN").await?;
        Ok(connection)
    }

    pub(super) fn pick(&self, postgres: &'static str, sqlite: &'static str) -> &'static str {
        if matches!(self, Self::Postgres(_)) { postgres } else { sqlite }
    }

    /// Runs a script of statements without parameters.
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

    /// Rolls back anything uncommitted, and returns once its locks are released.
    pub(super) async fn close<T>(self, outcome: T) -> T {
        let _ = match self {
            Self::Postgres(connection) => connection.close().await,
            Self::Sqlite(connection) => connection.close().await,
        };
        outcome
    }
}
