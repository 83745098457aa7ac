//! The server.

use leeway_harness::Postgres;
use leeway_store::{Appended, Fault, Location};

use crate::{batch, bodies, open, take};

#[test]
fn tls_is_verified_as_far_as_the_url_asks() {
    let server = Postgres::shared();
    let url = server.new_schema().0;
    let root = &server.root_certificate;
    let verified = format!("{url}&sslmode=verify-full&sslrootcert={root}");
    for url in [&format!("{url}&sslmode=disable"), &format!("{url}&sslmode=require"), &verified] {
        open(url).unwrap();
    }
    for url in [format!("{url}&sslmode=verify-full"), verified.replace("127.0.0.1", "localhost")] {
        let error = open(&url).err().unwrap().to_string();
        assert!(error.contains("certificate"), "{error}");
    }
}

#[test]
fn no_message_shows_the_password() {
    let url = Postgres::shared().new_schema().0.replace("password-of-a-test", "hunter2");
    assert!(!format!("{:?}", url.parse::<Location>().unwrap()).contains("hunter2"));
    let faulty = [
        (url.clone(), "password authentication failed"),
        (url.replace("postgres://", "mysql://"), "write memory:"),
        (url.replace("hunter2", "hunter2@"), "%40"),
        (format!("{url}&sslmode=hunter2"), "`sslmode` is"),
    ];
    for (url, cause) in faulty {
        let error = open(&url).err().unwrap();
        let said = format!("{error} {error:?}");
        assert!(said.contains(cause) && !said.contains("hunter2"), "{said}");
    }
}

#[test]
fn tables_of_a_newer_version_are_refused() {
    let (url, schema) = Postgres::shared().new_schema();
    open(&url).unwrap();
    Postgres::shared().execute(&format!("UPDATE {schema}.leeway_schema SET version = 2"));
    assert_eq!(open(&url).err().unwrap().fault, Fault::NewerVersion);
}

#[test]
fn an_append_outlasts_a_crash_even_where_commits_are_set_not_to_wait() {
    let server = Postgres::start();
    server.execute("ALTER SYSTEM SET wal_writer_delay = '10s'");
    server.execute("SELECT pg_reload_conf()");
    let store = open(&format!("{}%20-csynchronous_commit%3Doff", server.new_schema().0)).unwrap();
    let epoch = Some(take(&*store, "r"));
    store.append(batch("r", 0, epoch, &["a"])).unwrap();

    server.crash();
    assert_eq!(store.append(batch("r", 1, epoch, &["b"])).unwrap_err().fault, Fault::Unavailable);
    server.recover();
    assert_eq!(store.append(batch("r", 1, epoch, &["b"])).unwrap(), Appended::Stored);
    assert_eq!(bodies(&*store, "r"), ["a", "b"]);
}

#[test]
fn an_append_ahead_outlasts_a_crash_since_its_caller_does() {
    let server = Postgres::start();
    server.execute("ALTER SYSTEM SET wal_writer_delay = '10s'");
    server.execute("SELECT pg_reload_conf()");
    let url = format!("{}%20-csynchronous_commit%3Doff", server.new_schema().0);
    open(&url).unwrap().append_ahead(batch("leeway://key/a", 0, None, &["claimed"])).unwrap();
    server.crash();
    server.recover();
    assert_eq!(bodies(&*open(&url).unwrap(), "leeway://key/a"), ["claimed"]);
}
