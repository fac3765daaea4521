//! Connects to the log, and brings its schema up to date.

use std::error::Error;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hedgerow_formats::Redactor;
use secrecy::{ExposeSecret, SecretString};
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::postgres::{PgConnectOptions, PgConnection, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions};
use sqlx::{ConnectOptions, Connection, SqlSafeStr};

use crate::commit::Committer;
use crate::database::{DEADLINE, Database, PooledConnection, with_timeout};
use crate::error::with_advice;
use crate::postgres_url::{self, PostgresTarget};
use crate::{Result, Store, StoreError, postgres_grants, postgres_tls};

macro_rules! migration {
    ($name:literal, $file:literal) => {
        (
            $name,
            include_str!(concat!("../../../../migrations/postgres/", $file)),
            include_str!(concat!("../../../../migrations/sqlite/", $file)),
        )
    };
}

/// Each migration's name, and its text for PostgreSQL and for SQLite. Never edit a released one.
const MIGRATIONS: [(&str, &str, &str); 5] = [
    migration!("log", "0001_log.sql"),
    migration!("worker trouble", "0002_worker_trouble.sql"),
    migration!("experiments", "0003_experiments.sql"),
    migration!("polls", "0004_polls.sql"),
    migration!("lookups", "0005_lookups.sql"),
];

const POSTGRES_PLACE: &str = "the database that HEDGEROW_DATABASE_URL names";
const BEGIN_MIGRATION: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s';
    SELECT pg_advisory_xact_lock(hashtext('hedgerow migrations'))";
const POSTGRES_CONNECTIONS: u32 = 8;
/// After a switchover, an old connection may still lead to a server that is now read-only.
const CONNECTION_LIFE: Duration = Duration::from_secs(60);

type OpenResult = std::result::Result<Database, Box<dyn Error + Send + Sync>>;

/// Where the log is: a SQLite file or a PostgreSQL URL.
#[derive(Clone, Debug)]
pub enum StoreLocation {
    Sqlite(PathBuf),
    Postgres(SecretString),
}

impl Store {
    pub async fn open(location: &StoreLocation, redactor: Redactor) -> Result<Self> {
        let (place, opened) = match location {
            StoreLocation::Sqlite(path) => (path.display().to_string(), open_sqlite(path).await),
            StoreLocation::Postgres(url) => {
                (POSTGRES_PLACE.to_owned(), open_postgres(url.expose_secret()).await)
            }
        };
        match opened {
            Ok(database) => Ok(Self { committer: Committer::new(&database), database, redactor }),
            Err(error) => {
                let cause = match (error.downcast_ref(), error.downcast_ref()) {
                    (Some(MigrateError::VersionMissing(_)), _) => {
                        "a newer hedgerow has upgraded it; upgrade this one too".to_owned()
                    }
                    (_, Some(StoreError::Open { cause, .. } | StoreError::Failed(cause))) => {
                        cause.clone()
                    }
                    _ => with_advice(error.to_string()),
                };
                Err(StoreError::Open { place, cause: redactor.redact(&cause).into_owned() })
            }
        }
    }

    /// Closes the connections cleanly, so that SQLite merges its WAL file and PostgreSQL logs no
    /// errors.
    pub async fn close(&self) {
        self.database.close().await;
    }
}

pub(crate) fn migrator(text: impl Fn(&'static str, &'static str) -> &'static str) -> Migrator {
    let each = (1..).zip(MIGRATIONS).map(|(version, (name, postgres, sqlite))| {
        let sql = text(postgres, sqlite).into_sql_str();
        Migration::new(version, name.into(), MigrationType::Simple, sql, false)
    });
    Migrator::with_migrations(each.collect())
}

pub(crate) async fn connect(url: &str) -> Result<(PgConnectOptions, PgConnection)> {
    let refuse = |cause: String| StoreError::Open { place: POSTGRES_PLACE.to_owned(), cause };
    let options = match postgres_url::parse(url).map_err(refuse)? {
        PostgresTarget { options, own_ca: Some(ca) } => {
            postgres_tls::tunnel(options, &ca).map_err(refuse)?
        }
        PostgresTarget { options, own_ca: None } => options,
    };
    match tokio::time::timeout(DEADLINE, options.connect()).await {
        Ok(Ok(connection)) => Ok((options, connection)),
        Ok(Err(error)) if postgres_grants::is_denial(&error) => {
            let role = options.get_username();
            let database = options.get_database().unwrap_or(role);
            Err(refuse(postgres_grants::connect_advice(&error, database, role)))
        }
        Ok(Err(sqlx::Error::Database(error))) => {
            Err(refuse(with_advice(error.message().to_owned())))
        }
        Ok(Err(error)) => Err(refuse(with_advice(error.to_string()))),
        Err(_) => Err(refuse("the server does not answer".to_owned())),
    }
}

async fn open_postgres(url: &str) -> OpenResult {
    let (options, mut connection) = connect(url).await?;
    // The migrator's own lock belongs to a session, which a pooler would hand to someone else.
    let mut transaction = connection.begin_with(BEGIN_MIGRATION).await?;
    let migrated = migrator(|postgres, _| postgres).set_locking(false).run(&mut *transaction).await;
    if let Err(MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _)) = &migrated
        && postgres_grants::is_denial(error)
    {
        transaction.rollback().await?;
        let advice = postgres_grants::advice(error, &mut connection).await;
        return Err(StoreError::Failed(advice).into());
    }
    migrated?;
    transaction.commit().await?;
    connection.close().await?;
    let pool = PgPoolOptions::new()
        .max_connections(POSTGRES_CONNECTIONS)
        .acquire_timeout(DEADLINE)
        .max_lifetime(CONNECTION_LIFE)
        // No ping is needed: a call on a broken connection is retried.
        .test_before_acquire(false)
        .connect_lazy_with(options);
    // Detect a pooler that mixes up prepared statements: it fails on a second client's first
    // statement.
    with_timeout(async {
        Ok(sqlx::query("SELECT 1").execute(&mut *PooledConnection::from(&pool).await?.0).await?)
    })
    .await?;
    Ok(Database::Postgres(pool))
}

async fn open_sqlite(path: &Path) -> OpenResult {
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
