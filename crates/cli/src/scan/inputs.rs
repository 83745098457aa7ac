//! Finds the files to scan, and opens them as UTF-8.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use indicatif::ProgressBar;
use walkdir::{DirEntry, WalkDir};

use super::database;

const GZIP_MAGIC: [u8; 2] = [0x1F, 0x8B];
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];
const BUFFER_BYTES: usize = 256 << 10;
const EXTENSIONS: [&str; 4] = [".json", ".jsonl", ".ndjson", ".traj"];

/// A stream of records.
pub struct ScanInput {
    pub path: PathBuf,
    pub origin: InputOrigin,
}

pub enum InputOrigin {
    Stdin,
    Named,
    /// A file in a folder, which may well be about something else.
    Found,
    /// The files of a folder in which OpenHands keeps one event in each, in order.
    Events(Vec<PathBuf>),
}

/// Each input in order, or what is wrong with a path.
pub type Inputs = Vec<Result<ScanInput, String>>;

pub fn find(paths: &[PathBuf]) -> anyhow::Result<Inputs> {
    let stdin = || vec![Ok(ScanInput { path: "stdin".into(), origin: InputOrigin::Stdin })];
    if paths.is_empty() {
        anyhow::ensure!(
            !io::stdin().is_terminal(),
            "name a file or a folder to scan, such as ~/.claude/projects, or pipe one in"
        );
        return Ok(stdin());
    }
    let expand = |path: &PathBuf| match path.to_str() {
        Some("-") => stdin(),
        _ if path.is_dir() => in_folder(path),
        _ => vec![Ok(ScanInput { path: path.clone(), origin: InputOrigin::Named })],
    };
    Ok(paths.iter().flat_map(expand).collect())
}

fn in_folder(folder: &Path) -> Inputs {
    let event_order = |entry: &DirEntry| (event_number(entry.path()), entry.file_name().to_owned());
    let entries = WalkDir::new(folder).sort_by_key(event_order).into_iter();
    let mut found = Inputs::new();
    for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_copy(entry)) {
        match entry.map(DirEntry::into_path) {
            Err(error) => found.push(Err(error.to_string())),
            Ok(path) if !is_json(&path) && !database::is_one(&path) => {}
            Ok(path) if event_number(&path).is_none() => {
                found.push(Ok(ScanInput { path, origin: InputOrigin::Found }));
            }
            Ok(event) => match (found.last_mut(), event.parent().unwrap_or(folder)) {
                (Some(Ok(ScanInput { path, origin: InputOrigin::Events(events) })), parent)
                    if path == parent =>
                {
                    events.push(event);
                }
                (_, parent) => {
                    let path = parent.to_owned();
                    found.push(Ok(ScanInput { path, origin: InputOrigin::Events(vec![event]) }));
                }
            },
        }
    }
    if found.is_empty() {
        let endings = EXTENSIONS.join(", ");
        found.push(Err(format!("{}: no file in it ends in {endings}", folder.display())));
    }
    found
}

/// OpenHands keeps its events again in pages, and macOS a `._` file beside each that it copies.
fn is_copy(entry: &DirEntry) -> bool {
    entry.file_name() == "event_cache" || entry.file_name().as_encoded_bytes().starts_with(b"._")
}

fn is_json(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    let name = name.trim_end_matches(".gz").trim_end_matches(".zst");
    EXTENSIONS.iter().any(|ending| name.ends_with(ending)) && path.is_file()
}

/// The number in `events/12.json` or `events/event-00012-<id>.json`.
fn event_number(path: &Path) -> Option<u64> {
    path.parent().filter(|folder| folder.ends_with("events"))?;
    let name = path.file_stem()?.to_str()?;
    name.strip_prefix("event-").map_or(Some(name), |rest| rest.split('-').next())?.parse().ok()
}

impl ScanInput {
    pub fn files(&self) -> &[PathBuf] {
        match &self.origin {
            InputOrigin::Events(files) => files,
            InputOrigin::Stdin | InputOrigin::Named | InputOrigin::Found => {
                std::slice::from_ref(&self.path)
            }
        }
    }

    pub fn bytes(&self) -> u64 {
        let files = self.files().iter().filter(|_| !matches!(self.origin, InputOrigin::Stdin));
        files.flat_map(|file| file.metadata()).map(|metadata| metadata.len()).sum()
    }

    /// Opens one of its [`files`](Self::files).
    pub fn open(&self, file: &Path, progress: &ProgressBar) -> io::Result<impl BufRead + use<>> {
        let mut source: Box<dyn Read> = match self.origin {
            InputOrigin::Stdin => Box::new(io::stdin()),
            _ => Box::new(progress.wrap_read(File::open(file)?)),
        };
        let mut magic = Vec::new();
        source.by_ref().take(ZSTD_MAGIC.len() as u64).read_to_end(&mut magic)?;
        let source = BufReader::new(io::Cursor::new(magic.clone()).chain(source));
        let bytes: Box<dyn Read> = match magic {
            _ if magic.starts_with(&GZIP_MAGIC) => Box::new(MultiGzDecoder::new(source)),
            _ if magic == ZSTD_MAGIC => Box::new(zstd::Decoder::with_buffer(source)?),
            _ => Box::new(source),
        };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Ok(BufReader::with_capacity(BUFFER_BYTES, text))
    }
}
