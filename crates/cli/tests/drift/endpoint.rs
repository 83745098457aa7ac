//! A scripted embeddings provider on loopback. It knows two topics.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub struct Endpoint {
    pub url: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Endpoint {
    /// After `answers` requests it refuses, quoting the request as providers quote a bad key.
    pub fn start(answers: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
        let url = format!("http://{}", listener.local_addr().expect("an address"));
        let heads = Arc::new(Mutex::new(Vec::new()));
        let seen = Arc::clone(&heads);
        std::thread::spawn(move || {
            for (number, stream) in listener.incoming().flatten().enumerate() {
                serve(&stream, number < answers, &seen).expect("a request");
            }
        });
        Self { url, heads }
    }

    /// The request line and headers of each request so far, in lower case.
    pub fn heads(&self) -> Vec<String> {
        self.heads.lock().expect("no panic").clone()
    }
}

fn serve(mut stream: &TcpStream, answers: bool, seen: &Mutex<Vec<String>>) -> anyhow::Result<()> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    let question: Value = serde_json::from_reader(reader.take(length.unwrap_or("0").parse()?))?;
    let texts: Vec<String> = serde_json::from_value(question["input"].clone())?;
    let vectors = texts.iter().map(|text| vector(text));
    let (status, body) = if !answers {
        (401, json!({"error": head}))
    } else if head.starts_with("post /api/embed ") {
        (200, json!({"embeddings": vectors.collect::<Vec<_>>()}))
    } else {
        let items = vectors.enumerate().map(|(index, it)| json!({"index": index, "embedding": it}));
        (200, json!({"data": items.rev().collect::<Vec<_>>()}))
    };
    seen.lock().expect("no panic").push(head);
    Ok(write!(stream, "HTTP/1.1 {status} \r\nconnection: close\r\n\r\n{body}")?)
}

fn vector(text: &str) -> [f32; 3] {
    let has = |words: &[&str]| f32::from(words.iter().any(|word| text.contains(word)));
    [has(&["parser", "decoder"]), has(&["holiday", "vacation"]), 0.1]
}
