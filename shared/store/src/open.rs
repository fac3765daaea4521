//! Connects to the log, and brings its schema up to date.

use std::error::Error;
use std::fs::File;
use std::path::{Path, PathBuf};

use hedgerow_formats::Redactor;
use secrecy::{ExposeSecret, SecretString};
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions};
use sqlx::{ConnectOptions, Connection, SqlSafeStr};

use crate::database::{DEADLINE, Database};
use crate::{Result, Store, StoreError};

/// Each migration's name, and its text for PostgreSQL and for SQLite. Never edit a released one.
const MIGRATIONS: [(&str, &str, &str); 1] = [(
    "log",
    include_str!("../../../migrations/postgres/0001_log.sql"),
    include_str!("../../../migrations/sqlite/0001_log.sql"),
)];

const POSTGRES_CONNECTIONS: u32 = 8;

type Opening = std::result::Result<Database, Box<dyn Error + Send + Sync>>;

#[derive(Clone, Debug)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(SecretString),
}

impl Store {
    pub async fn open(location: &Location, redactor: Redactor) -> Result<Self> {
        let (place, opened) = match location {
            Location::Sqlite(path) => (path.display().to_string(), open_sqlite(path).await),
            Location::Postgres(url) => {
                let place = "the database that HEDGEROW_DATABASE_URL names".to_owned();
                (place, open_postgres(url.expose_secret()).await)
            }
        };
        match opened {
            Ok(database) => Ok(Self { database, redactor }),
            Err(error) => {
                let cause = match error.downcast_ref() {
                    Some(MigrateError::VersionMissing(_)) => {
                        "a newer hedgerow has upgraded it; upgrade this one too".to_owned()
                    }
                    _ => redactor.redact(&error.to_string()).into_owned(),
                };
                Err(StoreError::Open { place, cause })
            }
        }
    }

    /// Leaves SQLite as one whole file, and PostgreSQL with no broken connections to log.
    pub async fn close(&self) {
        self.database.close().await;
    }
}

fn migrator(text: impl Fn(&'static str, &'static str) -> &'static str) -> Migrator {
    let each = (1..).zip(MIGRATIONS).map(|(version, (name, postgres, sqlite))| {
        let sql = text(postgres, sqlite).into_sql_str();
        Migration::new(version, name.into(), MigrationType::Simple, sql, false)
    });
    Migrator::with_migrations(each.collect())
}

async fn open_postgres(url: &str) -> Opening {
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err("it must begin with postgres://".into());
    }
    let options = url.parse::<PgConnectOptions>()?.disable_statement_logging();
    // Not from the pool: a failed migration keeps its advisory lock until the connection closes.
    let mut connection = tokio::time::timeout(DEADLINE, options.connect())
        .await
        .map_err(|_| "the server does not answer")??;
    let migrated = migrator(|postgres, _| postgres).run(&mut connection).await;
    connection.close().await?;
    migrated?;
    let pool = PgPoolOptions::new()
        .max_connections(POSTGRES_CONNECTIONS)
        .acquire_timeout(DEADLINE)
        .connect_lazy_with(options);
    Ok(Database::Postgres(pool))
}

async fn open_sqlite(path: &Path) -> Opening {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)?;
    }
    // SQLite has no lock of its own for processes that migrate at once.
    let lock = File::create(path.with_extension("lock"))?;
    let _lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
    let options = SqliteConnectOptions::new()
        .filename(path)
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .busy_timeout(DEADLINE)
        .disable_statement_logging();
    // One connection: writers then queue in order, where SQLite would have them sleep and poll.
    let pool = SqlitePoolOptions::new().max_connections(1).connect_with(options).await?;
    migrator(|_, sqlite| sqlite).run(&pool).await?;
    Ok(Database::Sqlite(pool))
}
