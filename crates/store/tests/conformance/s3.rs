//! The bucket.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;

use leeway_harness::{Kind, Site};
use leeway_store::{Fault, Location};

use crate::{batch, id, open, take};

/// The URL of a server that stores nothing, and keeps only the conditions in `honoured`.
fn careless_server(honoured: &'static [&str]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("s3://key:secret@bucket?endpoint=http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let mut request = BufReader::new(&client);
            let lines =
                request.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty());
            let lines = Vec::from_iter(lines);
            let is_a_write = lines[0].starts_with("PUT");
            request.read_exact(&mut [0][..is_a_write.into()]).unwrap();
            let fails = lines.iter().any(|line| honoured.iter().any(|it| line.starts_with(it)));
            let (status, body) = match is_a_write {
                true if fails => ("412 Precondition Failed", ""),
                true => ("200 OK", ""),
                false if lines[0].contains("list-type") => ("200 OK", "<ListBucketResult/>"),
                false => ("404 Not Found", ""),
            };
            let headers = "date: Tue, 29 Dec 2026 10:00:00 GMT\r\netag: \"a\"\r\nconnection: close";
            write!(&client, "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").unwrap();
        }
    });
    url
}

#[test]
fn a_server_that_ignores_either_condition_is_refused() {
    open(&careless_server(&["if-match", "if-none-match"])).unwrap();
    for honoured in [&[][..], &["if-match"], &["if-none-match"]] {
        let error = open(&careless_server(honoured)).err().unwrap().to_string();
        assert!(error.contains("ignores the conditions of a write"), "{error}");
    }
}

#[test]
fn a_fault_is_named_and_no_message_shows_the_secret() {
    let url = Site::shared(Kind::S3).new_store();
    let wrong = url.replace("secret-of-a-test", "hunter2/+");
    assert!(!format!("{:?}", wrong.parse::<Location>().unwrap()).contains("hunter2"));
    let faulty = [
        (wrong.clone(), "SignatureDoesNotMatch"),
        (url.replace("@bucket", "@missing"), "NoSuchBucket"),
        (wrong.replace('@', "/"), "a bucket's name has only"),
        (wrong.replace("@bucket", "@a--use1-az4--x-s3"), "a directory bucket"),
        (wrong.replace("http://", ""), "begins with http://"),
        (wrong.replace("endpoint", "hunter2"), "takes only `endpoint=`"),
        (wrong.replace("bucket/", "bucket/../"), "no folder named"),
    ];
    for (url, cause) in faulty {
        let error = open(&url).err().unwrap();
        let said = format!("{error} {error:?}");
        assert!(said.contains(cause) && !said.contains("hunter2"), "{said}");
    }
}

#[test]
fn prefixes_keep_stores_apart_however_they_are_typed() {
    let url = Site::shared(Kind::S3).new_store();
    take(&*open(&url.replace('?', "/día 1?")).unwrap(), "r");
    let has_the_run =
        |rest: &str| open(&url.replace('?', rest)).unwrap().run(&id("r")).unwrap().is_some();
    assert_eq!(["//día 1/?", "/día 1?", "/día?", "?"].map(has_the_run), [true, true, false, false]);
}

/// Sends one request for an object of the store at `url`, with another client than Leeway's.
fn send(url: &str, object: &str, arguments: &[&str]) {
    let (key, rest) = url.trim_start_matches("s3://").split_once('@').unwrap();
    let (prefix, server) = rest.split_once("?endpoint=").unwrap();
    let mut curl = Command::new("curl");
    curl.args([
        "--silent",
        "--fail",
        "--noproxy",
        "*",
        "--aws-sigv4",
        "aws:amz:us-east-1:s3",
        "--user",
        key,
    ]);
    curl.args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
    assert!(
        curl.args(arguments).arg(format!("{server}/{prefix}/{object}")).status().unwrap().success()
    );
}

#[test]
fn a_store_of_a_newer_version_is_refused() {
    let url = Site::shared(Kind::S3).new_store();
    open(&url).unwrap();
    send(&url, "format/2", &["--request", "PUT", "--data", "-"]);
    assert_eq!(open(&url).err().unwrap().fault, Fault::NewerVersion);
}

#[test]
fn a_ledger_that_has_lost_a_segment_is_damaged_and_never_short() {
    let site = Site::shared(Kind::S3);
    let url = site.new_store();
    let store = open(&url).unwrap();
    let (epoch, large) = (Some(take(&*store, "r")), "x".repeat(40_000));
    for position in 0..4 {
        store.append(batch("r", position, epoch, &[&large])).unwrap();
    }

    let names = |folder: &str| {
        let prefix = url.split(['/', '?']).nth(3).unwrap();
        let folder =
            format!("{}/bucket/{prefix}/{folder}", site.server().unwrap().execute("folder"));
        let entries = std::fs::read_dir(folder).unwrap();
        let mut names =
            Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
        names.sort();
        names
    };
    let parts = format!("parts/{}", names("parts")[0]);
    for (position, segment) in names(&parts).iter().enumerate().rev() {
        store.read(&id("r"), position as u64, 1).unwrap();
        send(&url, &format!("{parts}/{segment}"), &["--request", "DELETE"]);
        for from in [0, position as u64] {
            assert_eq!(store.read(&id("r"), from, 9).unwrap_err().fault, Fault::Corrupt);
        }
    }
    assert_eq!(store.read(&id("r"), 3, 9).unwrap().len(), 1);
}
