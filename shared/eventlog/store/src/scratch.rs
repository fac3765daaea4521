//! A temporary PostgreSQL schema, for a benchmark's log.

use secrecy::{ExposeSecret, SecretString};
use sqlx::{AssertSqlSafe, Connection};
use uuid::Uuid;

use crate::Result;
use crate::open::connect;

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

    pub async fn remove(self) -> Result<()> {
        self.run(format!("DROP SCHEMA {} CASCADE", self.name)).await
    }

    async fn run(&self, statement: String) -> Result<()> {
        let (_, mut connection) = connect(self.database_url.expose_secret()).await?;
        sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut connection).await?;
        Ok(connection.close().await?)
    }
}
