//! Says which GRANT a role lacks.

use sqlx::postgres::PgConnection;

/// SQLSTATE `insufficient_privilege`, and `invalid_schema_name`, which a role gets if it may use no
/// schema on its search path.
const PRIVILEGE_CODES: [&str; 2] = ["42501", "3F000"];

/// The statements that would give this role all that hedgerow needs. The server is asked, because
/// its messages name one object at a time and may be translated.
const MISSING_GRANTS: &str = r#"
    WITH place AS (
        SELECT oid, nspname FROM pg_namespace WHERE nspname = coalesce(current_schema(), (
            SELECT nspname FROM pg_namespace,
                unnest(string_to_array(current_setting('search_path'), ',')) WITH ORDINALITY AS path (name, rank)
            WHERE nspname = btrim(name, ' "') ORDER BY rank LIMIT 1))
    )
    SELECT format('GRANT USAGE, CREATE ON SCHEMA %I TO %I;', nspname, current_user) FROM place
    WHERE NOT (has_schema_privilege(oid, 'USAGE') AND has_schema_privilege(oid, 'CREATE'))
    UNION ALL
    SELECT format('GRANT TEMPORARY ON DATABASE %I TO %I;', current_database(), current_user)
    WHERE NOT has_database_privilege(current_database(), 'TEMPORARY')
    UNION ALL
    SELECT CASE WHEN rolsuper
        THEN format('GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA %I TO %I;', nspname, current_user)
        ELSE format('GRANT %I TO %I;', rolname, current_user) END
    FROM place JOIN pg_class ON relnamespace = place.oid JOIN pg_roles ON pg_roles.oid = relowner
    WHERE relname = '_sqlx_migrations' AND NOT pg_has_role(relowner, 'USAGE')
        AND NOT (rolsuper AND has_table_privilege(pg_class.oid, 'SELECT'))"#;

const RUN: &str = "As the database's owner or a superuser, run:";
const OWNER_ADVICE: &str = "An upgrade changes hedgerow's tables, which only their owner may do: \
    run it once as that role, or GRANT that role to this one";

/// Advice for a call that is refused after the log was opened.
pub(crate) const TABLE_ADVICE: &str = "hedgerow's role needs GRANT SELECT, INSERT, UPDATE, DELETE ON \
    ALL TABLES IN SCHEMA, and for `import` and `rebuild`, GRANT TEMPORARY ON DATABASE";

pub(crate) fn is_denial(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|error| error.code());
    code.is_some_and(|code| PRIVILEGE_CODES.contains(&&*code))
}

/// Why the server refused a migration on this connection, and what to do.
pub(crate) async fn advice(error: &sqlx::Error, connection: &mut PgConnection) -> String {
    let missing = sqlx::query_scalar::<_, String>(MISSING_GRANTS).fetch_all(&mut *connection).await;
    let schema = sqlx::query_scalar::<_, Option<String>>("SELECT current_schema()::TEXT");
    let advice = match (missing, schema.fetch_one(connection).await) {
        (Ok(grants), _) if !grants.is_empty() => format!("{RUN} {}", grants.join(" ")),
        (Ok(_), Ok(None)) => "No schema on the role's search_path exists: create one".to_owned(),
        (Ok(_), _) => OWNER_ADVICE.to_owned(),
        (Err(_), _) => "The role needs GRANT USAGE, CREATE ON SCHEMA".to_owned(),
    };
    format!("{}. {advice}", message(error))
}

/// Why a role may not connect, and what to do.
pub(crate) fn connect_advice(error: &sqlx::Error, database: &str, role: &str) -> String {
    let [database, role] = [database, role].map(|name| name.replace('"', "\"\""));
    format!("{}. {RUN} GRANT CONNECT ON DATABASE \"{database}\" TO \"{role}\";", message(error))
}

/// Without the line of PostgreSQL's source code that sqlx adds.
fn message(error: &sqlx::Error) -> &str {
    error.as_database_error().map_or("permission denied", |error| error.message())
}
