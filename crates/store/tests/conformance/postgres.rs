//! The server.

use leeway_harness::{Line, Postgres};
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
        (format!("{url}&sslmode=hunter2"), "`sslmode` is one of"),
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

#[test]
fn workers_share_a_pooler_that_gives_each_transaction_any_connection() {
    let server = Postgres::start();
    let pooled =
        format!("{}?sslmode=disable", at_port(server.url(), &server.execute("start pooler")));
    std::thread::scope(|scope| {
        for run in ["a", "b", "c", "d"] {
            let pooled = &pooled;
            scope.spawn(move || {
                let store = open(pooled).unwrap();
                let epoch = Some(take(&*store, run));
                for position in 0..30 {
                    assert_eq!(
                        store.append(batch(run, position, epoch, &[run])).unwrap(),
                        Appended::Stored
                    );
                    store.changes(None).unwrap();
                }
                assert_eq!(bodies(&*store, run), [run; 30]);
            });
        }
    });
    open(&pooled).unwrap().purge().unwrap();
}

fn at_port(url: &str, port: &str) -> String {
    format!("{}:{port}/postgres", url.rsplit_once(':').unwrap().0)
}

#[test]
fn a_failover_to_a_synchronous_standby_loses_nothing() {
    let server = Postgres::start();
    let standby = server.execute("start standby");
    // The standby comes first, and is passed over while it is one. Commits are set not to wait for it.
    let url = server.url().replace('@', &format!("@127.0.0.1:{standby},"));
    let options =
        "target_session_attrs=primary&sslmode=disable&options=-csynchronous_commit%3Dlocal";
    let store = open(&format!("{url}?{options}")).unwrap();
    let epoch = Some(take(&*store, "r"));
    let append =
        |position: u64| store.append(batch("r", position, epoch, &[&position.to_string()]));
    (0..20).for_each(|position| assert_eq!(append(position).unwrap(), Appended::Stored));

    // What the standby does not have is never reported as stored.
    server.execute("sh pg_ctl stop --wait --pgdata standby --mode immediate");
    std::thread::scope(|scope| {
        let cut_off = scope.spawn(|| append(20));
        let is_waiting = "SELECT 1 / count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
        server.execute(&format!("await {is_waiting}"));
        server.crash();
        assert_eq!(cut_off.join().unwrap().unwrap_err().fault, Fault::Unavailable);
    });
    server.execute(&format!("sh pg_ctl start --wait --pgdata standby --options '-p {standby}'"));
    server.execute("sh pg_ctl promote --wait --pgdata standby");

    assert_eq!(append(20).unwrap(), Appended::Stored);
    assert_eq!(bodies(&*store, "r"), Vec::from_iter((0..=20).map(|it| it.to_string())));
}

#[test]
fn the_batches_of_many_runs_share_a_commit() {
    let line = Line::to(&format!("{}&sslmode=disable", Postgres::shared().new_schema().0));
    let store = open(&line.url).unwrap();
    let round = |runs: std::ops::Range<u32>, position| {
        Vec::from_iter(runs.map(|run| batch(&run.to_string(), position, None, &["a", "b"])))
    };
    store.append_many(round(0..100, 0)).unwrap();
    let before = line.requests();
    let answers =
        store.append_many([round(0..90, 2), round(90..100, 1), round(100..200, 0)].concat());
    assert_eq!(line.requests() - before, 2);
    let refused =
        answers.unwrap().into_iter().enumerate().filter(|(_, it)| *it != Appended::Stored);
    assert!(refused.map(|(place, _)| place).eq(90..100));
    assert_eq!(["0", "95", "199"].map(|run| bodies(&*store, run).concat()), ["abab", "ab", "ab"]);
}

#[test]
fn gateways_that_add_to_the_same_runs_in_opposite_orders_both_get_through() {
    let url = format!("{}&sslmode=disable", Postgres::shared().new_schema().0);
    let runs = Vec::from_iter((0..50).map(|run| run.to_string()));
    open(&url)
        .unwrap()
        .append_many(runs.iter().map(|it| batch(it, 0, None, &["a"])).collect())
        .unwrap();
    let work = |runs: Vec<&String>| {
        let store = open(&url).unwrap();
        let round = |position| runs.iter().map(|it| batch(it, position, None, &["a"])).collect();
        let answers = (1..=20).flat_map(|position| store.append_many(round(position)).unwrap());
        answers.filter(|it| *it == Appended::Stored).count()
    };
    let stored = std::thread::scope(|scope| {
        let other = scope.spawn(|| work(runs.iter().rev().collect()));
        work(runs.iter().collect()) + other.join().unwrap()
    });
    assert_eq!(stored, 50 * 20);
}
