//! A line to a server on loopback, which counts requests and can lose replies.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;

const LOOPBACK: &str = "127.0.0.1:";

/// It lasts as long as the process.
pub struct Line {
    /// The store's URL by way of this line.
    pub url: String,
    counts: Arc<Counts>,
}

#[derive(Default)]
struct Counts {
    requests: AtomicU64,
    lost: AtomicU64,
    /// One reply in this many is lost, or with 0, none.
    loses_one_in: AtomicU64,
}

impl Line {
    /// To the server that a store's `url` names.
    pub fn to(url: &str) -> Self {
        let (_, rest) = url.split_once(LOOPBACK).expect("the server is on loopback");
        let server = format!(
            "{LOOPBACK}{}",
            String::from_iter(rest.chars().take_while(char::is_ascii_digit))
        );
        let listener = TcpListener::bind("127.0.0.1:0").expect("a port is free");
        let own = listener.local_addr().expect("it is bound").to_string();
        let line = Self { url: url.replace(&server, &own), counts: Arc::default() };
        let counts = Arc::clone(&line.counts);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, counts) = (TcpStream::connect(&server), Arc::clone(&counts));
                thread::spawn(move || relay(&client, &server?, &counts));
            }
        });
        line
    }

    /// From now on it hangs up, at random, in place of passing on one reply in `count`. The server has
    /// done its work by then. With 0 it loses none.
    pub fn lose_one_reply_in(&self, count: u64) {
        self.counts.loses_one_in.store(count, SeqCst);
    }

    /// How many requests have been answered.
    pub fn requests(&self) -> u64 {
        self.counts.requests.load(SeqCst)
    }

    /// How many replies have been lost.
    pub fn lost(&self) -> u64 {
        self.counts.lost.load(SeqCst)
    }
}

fn relay(client: &TcpStream, server: &TcpStream, counts: &Counts) -> io::Result<()> {
    let has_asked = AtomicBool::new(false);
    let asks = || {
        has_asked.store(true, SeqCst);
        true
    };
    let answers = || {
        if !has_asked.swap(false, SeqCst) {
            return true;
        }
        counts.requests.fetch_add(1, SeqCst);
        let one_in = counts.loses_one_in.load(SeqCst);
        let is_lost = one_in > 0 && fastrand::u64(..one_in) == 0;
        counts.lost.fetch_add(is_lost.into(), SeqCst);
        !is_lost
    };
    thread::scope(|scope| {
        scope.spawn(|| pass_on(client, server, asks));
        pass_on(server, client, answers)
    })
}

/// Copies bytes for as long as `goes_on` says, and then hangs up on both.
fn pass_on(mut from: &TcpStream, mut to: &TcpStream, goes_on: impl Fn() -> bool) -> io::Result<()> {
    to.set_nodelay(true)?;
    let mut buffer = [0; 1 << 16];
    while let Ok(length @ 1..) = from.read(&mut buffer)
        && goes_on()
        && to.write_all(&buffer[..length]).is_ok()
    {}
    to.shutdown(Shutdown::Both).and(from.shutdown(Shutdown::Both))
}
