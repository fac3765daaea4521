//! The private PostgreSQL, RabbitMQ and Gitea that `tests/run` starts, and servers that a test
//! starts for itself in order to crash or reconfigure them.

mod network;
mod own;
mod tap;

use reqwest::Url;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use uuid::Uuid;

pub use self::network::Network;
pub use self::own::{OwnServer, Tls};
pub use self::tap::{tap_events, tapped_events};

/// The URL of a new, empty database.
pub async fn postgres_url() -> String {
    let mut url = url_in("HEDGEROW_TEST_POSTGRES_URL");
    let database = unique_name();
    let mut connection =
        PgConnection::connect(url.as_str()).await.expect("the test PostgreSQL accepts connections");
    sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {database}")))
        .execute(&mut connection)
        .await
        .expect("the test PostgreSQL creates a database");
    connection.close().await.expect("the connection closes");
    url.set_path(&database);
    url.into()
}

/// The URL of a new, empty virtual host.
pub async fn amqp_url() -> String {
    let mut url = url_in("HEDGEROW_TEST_AMQP_URL");
    let mut management = url_in("HEDGEROW_TEST_AMQP_MANAGEMENT_URL");
    let host = unique_name();
    // RabbitMQ gives whoever creates a virtual host every permission on it.
    management.set_path(&format!("api/vhosts/{host}"));
    let client = crate::http_client().build().expect("an HTTP client");
    client
        .put(management)
        .json(&serde_json::json!({}))
        .send()
        .await
        .and_then(reqwest::Response::error_for_status)
        .expect("the test RabbitMQ creates a virtual host");
    url.set_path(&host);
    url.into()
}

/// Gitea's URL, with no slash at its end, and the token of its administrator, `site-admin`.
pub fn gitea() -> (String, String) {
    (variable("HEDGEROW_TEST_GITEA_URL"), variable("HEDGEROW_TEST_GITEA_TOKEN"))
}

fn unique_name() -> String {
    format!("test_{}", Uuid::new_v4().simple())
}

fn url_in(name: &str) -> Url {
    variable(name).parse().unwrap_or_else(|error| panic!("{name} is not a URL: {error}"))
}

fn variable(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set: run the tests with tests/run"))
}
