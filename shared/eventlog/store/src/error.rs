//! The store's errors, and which of them are transient.

use hedgerow_domain::{BlobId, Refusal, Stream};

use crate::postgres_grants::TABLE_ADVICE;

/// Why an operation on the log failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("another worker has taken over this job")]
    LeaseLost,
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    #[error("the database failed: {0}")]
    Failed(String),
    #[error("cannot open {place}: {cause}")]
    Open { place: String, cause: String },
    #[error(
        "Its history was written by a newer hedgerow (format {format}). Upgrade hedgerow to continue."
    )]
    NewerFormat { format: i64 },
    #[error("Event {version} of {stream} cannot be read: {cause}.")]
    Unreadable { stream: Stream, version: i64, cause: String },
    #[error("blob {0} is not in the log")]
    NoSuchBlob(BlobId),
    #[error("blob {0} was pruned from the log")]
    PrunedBlob(BlobId),
    #[error("a blob of {0} bytes exceeds the limit of {limit} bytes", limit = crate::MAX_BLOB_BYTES)]
    BlobTooLarge(usize),
}

impl StoreError {
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unavailable(_))
    }

    /// Whether the error means only that this version cannot read one stream.
    pub(crate) fn is_unreadable_stream(&self) -> bool {
        matches!(self, Self::NewerFormat { .. } | Self::Unreadable { .. })
    }
}

/// SQLSTATE prefixes for lost connections, shutdowns, deadlocks, exhausted resources, an idle
/// transaction that was ended, and a read-only server after a failover.
const TRANSIENT_POSTGRES_CODES: [&str; 6] = ["08", "57P", "40", "53", "25P03", "25006"];
/// SQLITE_BUSY with its extended forms, and SQLITE_FULL.
const TRANSIENT_SQLITE_CODES: [&str; 5] = ["5", "261", "517", "773", "13"];

const POOLER_ADVICE: &str = "A transaction-mode pooler in front of PostgreSQL is losing prepared \
    statements. Use PgBouncer 1.21 or later with max_prepared_statements = 200, or session mode";

const CA_ADVICE: &str = "its certificate is not signed by a CA that is trusted here. Name yours \
    with ?sslrootcert=FILE in that URL";

/// Adds advice to errors that the migrator and the TLS library report only as text.
pub(crate) fn with_advice(cause: String) -> String {
    match cause {
        _ if cause.contains("UnknownIssuer") => CA_ADVICE.to_owned(),
        _ if cause.contains("sqlx_s_") => format!("{cause}. {POOLER_ADVICE}"),
        _ => cause,
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        match &error {
            sqlx::Error::Database(cause) => {
                let code = cause.code().unwrap_or_default();
                let is_transient = TRANSIENT_SQLITE_CODES.contains(&&*code)
                    || (code.len() == 5
                        && TRANSIENT_POSTGRES_CODES.iter().any(|class| code.starts_with(class)));
                let message = match &*code {
                    "26000" | "42P05" => format!("{}. {POOLER_ADVICE}", cause.message()),
                    "42501" => format!("{}. {TABLE_ADVICE}", cause.message()),
                    _ => cause.message().to_owned(),
                };
                if is_transient { Self::Unavailable(message) } else { Self::Failed(message) }
            }
            sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut | sqlx::Error::Protocol(_) => {
                Self::Unavailable(error.to_string())
            }
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Failed(format!("a stored value is not the JSON that was expected: {error}"))
    }
}
