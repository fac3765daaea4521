//! A PostgreSQL role that does not own its database.

use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::*;

#[test]
fn each_missing_privilege_names_a_grant_that_cures_it() {
    let runtime = runtime();
    let owner = runtime.block_on(hedgerow_testkit::servers::postgres_url());
    let administer = |statement: String| {
        runtime.block_on(async {
            let mut connection = PgConnection::connect(&owner).await.unwrap();
            sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut connection).await.unwrap();
        });
    };
    let mut url = url::Url::parse(&owner).unwrap();
    let database = url.path()[1..].to_owned();
    administer(format!(
        "REVOKE ALL ON DATABASE {database} FROM PUBLIC; REVOKE ALL ON SCHEMA public FROM PUBLIC"
    ));
    // The second role meets the tables that the first has made.
    for (role, on_tables) in [("first", "ON SCHEMA public"), ("second", "_first TO")] {
        let role = format!("{database}_{role}");
        administer(format!("CREATE ROLE {role} LOGIN"));
        url.set_username(&role).unwrap();
        let env = TestEnv::embedded().with_var("HEDGEROW_DATABASE_URL", url.as_str());
        for expected in ["GRANT CONNECT", on_tables] {
            let refusal = env.cli(&["status"]).exits(1).stderr;
            assert_mentions(&refusal, expected);
            assert!(!refusal.contains("at line"), "{refusal}");
            administer(refusal.split_once("run: ").unwrap().1.to_owned());
        }
        env.cli(&["repo", "add", &env.address]).exits(0);
        env.cli(&["rebuild"]).exits(0);
    }
}
