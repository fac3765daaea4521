//! A temporary PostgreSQL schema and a movable clock, for a benchmark's log.

use secrecy::{ExposeSecret, SecretString};
use sqlx::{AssertSqlSafe, Connection};
use uuid::Uuid;

use crate::database::Database;
use crate::open::connect;
use crate::{Result, Store};

/// A uniquely named schema in the operator's database, which keeps a benchmark apart from the real
/// log.
pub struct ScratchSchema {
    database_url: SecretString,
    name: String,
}

impl ScratchSchema {
    pub async fn create(database_url: &SecretString) -> Result<Self> {
        let name = format!("hedgerow_bench_{}", Uuid::new_v4().simple());
        let schema = Self { database_url: database_url.clone(), name };
        schema.run(format!("CREATE SCHEMA {}", schema.name)).await?;
        Ok(schema)
    }

    /// A database URL whose connections see only this schema.
    pub fn url(&self) -> SecretString {
        let url = self.database_url.expose_secret();
        let joint = if url.contains('?') { '&' } else { '?' };
        format!("{url}{joint}options=-c%20search_path%3D{}", self.name).into()
    }

    /// Vacuums and analyses the tables now, as autovacuum would soon after a large load.
    pub async fn vacuum(&self) -> Result<()> {
        let tables = ["events", "streams", "jobs", "outbox"].map(|t| format!("{}.{t}", self.name));
        self.run(format!("VACUUM ANALYZE {}", tables.join(", "))).await
    }

    /// Whether a commit waits until it is on disk.
    pub async fn is_durable(&self) -> Result<bool> {
        let (_, mut connection) = connect(self.database_url.expose_secret()).await?;
        let query = "SELECT current_setting('fsync') = 'on'
                         AND current_setting('synchronous_commit') <> 'off'";
        let is_durable = sqlx::query_scalar(query).fetch_one(&mut connection).await?;
        connection.close().await?;
        Ok(is_durable)
    }

    pub async fn remove(self) -> Result<()> {
        self.run(format!("DROP SCHEMA {} CASCADE", self.name)).await
    }

    async fn run(&self, statement: String) -> Result<()> {
        let (_, mut connection) = connect(self.database_url.expose_secret()).await?;
        sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut connection).await?;
        Ok(connection.close().await?)
    }
}

impl Store {
    /// Sets the log's clock this many days behind the real one, so that a benchmark can write a
    /// history. Use it only on a log that is thrown away afterwards.
    pub async fn set_scratch_clock_back(&self, days: u16) -> Result<()> {
        let millis = self.database.pick(
            "(extract(epoch FROM statement_timestamp()) * 1000)::BIGINT",
            "CAST(round(unixepoch('subsec') * 1000) AS INTEGER)",
        );
        let create = self.database.pick("CREATE OR REPLACE", "DROP VIEW clock; CREATE");
        let back = i64::from(days) * 86_400_000;
        let view =
            AssertSqlSafe(format!("{create} VIEW clock AS SELECT {millis} - {back} AS now_ms"));
        match &self.database {
            Database::Postgres(pool) => sqlx::raw_sql(view).execute(pool).await.map(drop)?,
            Database::Sqlite(pool) => sqlx::raw_sql(view).execute(pool).await.map(drop)?,
        }
        Ok(())
    }
}
