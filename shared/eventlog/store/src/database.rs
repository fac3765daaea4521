//! Runs a SQL statement on either database, with a timeout and retries.

use std::time::{Duration, Instant};

use sqlx::pool::PoolConnection;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{Arguments, FromRow, PgPool, Pool, SqlitePool};

use crate::{Result, StoreError};

/// A broken network never answers, so every call has this timeout.
pub(crate) const DEADLINE: Duration = Duration::from_secs(15);
const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// How long a connection that returns to the pool has to answer its ping before it is closed.
const ABANDON_AFTER: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) enum Database {
    Postgres(PgPool),
    Sqlite(SqlitePool),
}

/// A pooled connection that returns to the pool with a timeout. sqlx pings each returned connection
/// with no timeout, so after a failover the pool would fill with connections that wait forever.
pub(crate) struct PooledConnection<D: sqlx::Database>(pub PoolConnection<D>);

impl<D: sqlx::Database> PooledConnection<D> {
    pub(crate) async fn from(pool: &Pool<D>) -> Result<Self> {
        Ok(Self(pool.acquire().await?))
    }
}

impl<D: sqlx::Database> Drop for PooledConnection<D> {
    fn drop(&mut self) {
        let returned = self.0.return_to_pool();
        // A timeout closes the connection, which frees its place in the pool.
        tokio::spawn(async { tokio::time::timeout(ABANDON_AFTER, returned).await });
    }
}

#[derive(Clone)]
pub(crate) enum Value {
    Integer(Option<i64>),
    Text(Option<String>),
    Bytes(Vec<u8>),
}

#[derive(Clone)]
pub(crate) struct SqlStatement {
    pub sql: &'static str,
    pub values: Vec<Value>,
}

pub(crate) fn sql(sql: &'static str) -> SqlStatement {
    SqlStatement { sql, values: Vec::new() }
}

impl SqlStatement {
    pub(crate) fn integer(self, value: impl Into<Option<i64>>) -> Self {
        self.with(Value::Integer(value.into()))
    }

    pub(crate) fn millis(self, value: Duration) -> Self {
        self.integer(i64::try_from(value.as_millis()).unwrap_or(i64::MAX / 2))
    }

    pub(crate) fn text(self, value: impl ToString) -> Self {
        self.optional_text(Some(value))
    }

    pub(crate) fn optional_text(self, value: Option<impl ToString>) -> Self {
        self.with(Value::Text(value.map(|text| text.to_string())))
    }

    pub(crate) fn bytes(self, value: Vec<u8>) -> Self {
        self.with(Value::Bytes(value))
    }

    fn with(mut self, value: Value) -> Self {
        self.values.push(value);
        self
    }
}

/// Expands once for each driver, whose types have no useful trait in common.
macro_rules! on_either {
    ($kind:ident, $value:expr, |$inner:ident, $driver:ident| $body:expr) => {
        match $value {
            $kind::Postgres($inner) => {
                type $driver = sqlx::Postgres;
                $body
            }
            $kind::Sqlite($inner) => {
                type $driver = sqlx::Sqlite;
                $body
            }
        }
    };
}
pub(crate) use on_either;

pub(crate) fn arguments<D>(values: Vec<Value>) -> sqlx::Result<D::Arguments>
where
    D: sqlx::Database,
    Option<i64>: for<'q> sqlx::Encode<'q, D> + sqlx::Type<D>,
    Option<String>: for<'q> sqlx::Encode<'q, D> + sqlx::Type<D>,
    Vec<u8>: for<'q> sqlx::Encode<'q, D> + sqlx::Type<D>,
{
    let mut arguments = D::Arguments::default();
    for value in values {
        match value {
            Value::Integer(value) => arguments.add(value),
            Value::Text(value) => arguments.add(value),
            Value::Bytes(value) => arguments.add(value),
        }
        .map_err(sqlx::Error::Encode)?;
    }
    Ok(arguments)
}

pub(crate) trait SqlRow:
    for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow> + Send + Unpin
{
}

impl<T> SqlRow for T where
    T: for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow> + Send + Unpin
{
}

impl Database {
    /// For the few statements that the two dialects spell differently.
    pub(crate) fn pick(&self, postgres: &'static str, sqlite: &'static str) -> &'static str {
        if matches!(self, Self::Postgres(_)) { postgres } else { sqlite }
    }

    pub(crate) async fn rows<T: SqlRow>(&self, statement: SqlStatement) -> Result<Vec<T>> {
        with_retries(|| async {
            let SqlStatement { sql, values } = statement.clone();
            on_either!(Self, self, |pool, Driver| {
                let query = sqlx::query_as_with(sql, arguments::<Driver>(values)?);
                Ok(query.fetch_all(&mut *PooledConnection::from(pool).await?.0).await?)
            })
        })
        .await
    }

    pub(crate) async fn row<T: SqlRow>(&self, statement: SqlStatement) -> Result<Option<T>> {
        Ok(self.rows(statement).await?.pop())
    }

    /// Whether the statement changed a row.
    pub(crate) async fn change(&self, statement: SqlStatement) -> Result<bool> {
        with_retries(|| async {
            let SqlStatement { sql, values } = statement.clone();
            on_either!(Self, self, |pool, Driver| {
                let query = sqlx::query_with(sql, arguments::<Driver>(values)?);
                let done = query.execute(&mut *PooledConnection::from(pool).await?.0).await?;
                Ok(done.rows_affected() > 0)
            })
        })
        .await
    }

    pub(crate) async fn close(&self) {
        let closing =
            async { on_either!(Self, self, |pool, Driver| Pool::<Driver>::close(pool).await) };
        let _ = tokio::time::timeout(Duration::from_secs(2), closing).await;
    }
}

pub(crate) async fn with_timeout<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| StoreError::Unavailable(format!("no answer in {} s", DEADLINE.as_secs()));
    tokio::time::timeout(DEADLINE, call).await.map_err(late)?
}

/// Retries transient failures, such as a server restart. Use it only for calls that are safe to
/// repeat.
pub(crate) async fn with_retries<T, F: Future<Output = Result<T>>>(
    call: impl Fn() -> F,
) -> Result<T> {
    let start = Instant::now();
    loop {
        // Boxed, or the driver's deeply nested futures would be part of every caller's.
        match with_timeout(Box::pin(call())).await {
            Err(error) if error.is_transient() && start.elapsed() < DEADLINE => {
                tokio::time::sleep(RETRY_PAUSE).await;
            }
            result => return result,
        }
    }
}
