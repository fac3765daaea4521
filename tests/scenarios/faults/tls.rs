//! Certificate verification for PostgreSQL and RabbitMQ.

use hedgerow_testkit::servers::{OwnServer, Tls};

use super::*;

const DATABASE: &str = "HEDGEROW_DATABASE_URL";
const BROKER: &str = "HEDGEROW_AMQP_URL";
const NEON: &str = "sslmode=require&channel_binding=require";

/// The server's TLS address, under this host name.
fn secure(server: &OwnServer, tls: &Tls, host: &str, query: &str) -> String {
    let mut url = url::Url::parse(&server.url.replace("amqp:", "amqps:")).unwrap();
    url.set_host(Some(host)).unwrap();
    url.set_port(Some(tls.port)).unwrap();
    format!("{url}?{query}")
}

#[test]
fn both_servers_are_verified_against_a_private_ca() {
    let (mut postgres, mut rabbitmq) = (OwnServer::postgres(), OwnServer::rabbitmq());
    let (postgres_tls, rabbitmq_tls) = (postgres.serve_tls(), rabbitmq.serve_tls());
    postgres.start();
    rabbitmq.start();
    let database = |host, query: &str| secure(&postgres, &postgres_tls, host, query);
    let broker = |host, query: &str| secure(&rabbitmq, &rabbitmq_tls, host, query);
    // Each has a CA of its own, which is the wrong one for the other.
    let [postgres_ca, rabbitmq_ca] =
        [&postgres_tls, &rabbitmq_tls].map(|tls| tls.authority.display());
    let root = |file: &dyn std::fmt::Display| format!("sslrootcert={file}");
    let cacert = |file: &dyn std::fmt::Display| format!("cacertfile={file}");

    let mut env = TestEnv::succeeding();
    let verified = format!("sslmode=verify-full&{}", root(&postgres_ca));
    env = env.with_var(DATABASE, &database("localhost", &verified));
    env = env.with_var(BROKER, &broker("localhost", &cacert(&rabbitmq_ca)));
    env.run().exits(0);
    assert_ready_as_if_undisturbed(&env);

    let (unknown, misnamed) = ("not signed by a CA", "not valid for name");
    let (missing, not_pem) = (env.path("missing.pem"), env.path("config.toml"));
    let required = format!("sslmode=require&{}", root(&rabbitmq_ca));
    let refusals = [
        (DATABASE, database("localhost", "sslmode=verify-full"), unknown),
        (DATABASE, database("localhost", &root(&rabbitmq_ca)), unknown),
        (DATABASE, database("localhost", &required), unknown),
        (DATABASE, database("localhost", NEON), unknown),
        (DATABASE, database("127.0.0.1", &verified), misnamed),
        (DATABASE, database("127.0.0.1", &root(&postgres_ca)), misnamed),
        (DATABASE, database("localhost", &root(&missing.display())), "sslrootcert"),
        (BROKER, broker("localhost", ""), unknown),
        (BROKER, broker("localhost", &cacert(&postgres_ca)), unknown),
        (BROKER, broker("127.0.0.1", &cacert(&rabbitmq_ca)), misnamed),
        (BROKER, broker("localhost", &cacert(&missing.display())), "No such file"),
        (BROKER, broker("localhost", &cacert(&not_pem.display())), "no certificate"),
        (BROKER, format!("{}?{}", rabbitmq.url, cacert(&rabbitmq_ca)), "amqps://"),
    ];
    for (variable, url, cause) in refusals {
        let right = env.vars.insert(variable.to_owned(), url.clone()).unwrap();
        let doctor = env.cli(&["doctor"]);
        let printed = format!("{url}\n{}{}", doctor.stdout, doctor.stderr);
        assert_ne!(doctor.code, 0, "{printed}");
        assert_mentions(&printed, cause);
        assert_mentions(&printed, variable);
        env.vars.insert(variable.to_owned(), right);
    }

    // Add both CAs to the system's store, like public CAs. The URLs that pass are the controls.
    let public = [&postgres_tls, &rabbitmq_tls].map(|it| std::fs::read(&it.authority).unwrap());
    std::fs::write(env.path("public.pem"), public.concat()).unwrap();
    env.vars.insert("SSL_CERT_FILE".into(), env.path("public.pem").display().to_string());
    let in_mode = |mode, ca| format!("sslmode={mode}&{}", root(ca));
    for (variable, url, refusal) in [
        (DATABASE, database("localhost", "sslmode=verify-full"), None),
        (DATABASE, database("localhost", "sslrootcert=system"), None),
        (DATABASE, database("localhost", NEON), None),
        (DATABASE, database("127.0.0.1", NEON), Some(misnamed)),
        (DATABASE, database("127.0.0.1", &in_mode("verify-ca", &postgres_ca)), None),
        (DATABASE, database("localhost", &in_mode("verify-ca", &rabbitmq_ca)), Some(unknown)),
        (DATABASE, database("localhost", &in_mode("verify-full", &rabbitmq_ca)), Some(unknown)),
        (DATABASE, database("localhost", &required), Some(unknown)),
        (DATABASE, database("127.0.0.1", "sslmode=verify-ca"), Some(misnamed)),
        (BROKER, broker("localhost", ""), None),
        (BROKER, broker("localhost", &cacert(&postgres_ca)), Some(unknown)),
    ] {
        let right = env.vars.insert(variable.to_owned(), url.clone()).unwrap();
        let listed = env.cli(&["dead-letters", "list"]);
        assert_eq!(listed.code == 0, refusal.is_none(), "{url}\n{}", listed.stderr);
        assert_mentions(&listed.stderr, refusal.unwrap_or_default());
        env.vars.insert(variable.to_owned(), right);
    }
}
