//! Reading the files in which a server's own tools keep their settings.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use ini::{Ini, ParseOption};

/// A file's text, however it was saved. One that is not there has none.
pub(crate) fn text(path: &Path) -> Result<String, String> {
    let decode = |file| DecodeReaderBytesBuilder::new().strip_bom(true).build(file);
    match File::open(path).and_then(|file| io::read_to_string(decode(file))) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        text => text.map_err(|cause| format!("cannot read {}: {cause}", path.display())),
    }
}

/// A file of sections. No error quotes it, since it may hold a password.
pub(crate) fn ini(path: &Path) -> Result<Ini, String> {
    let plain = ParseOption { enabled_quote: false, enabled_escape: false, ..Default::default() };
    Ini::load_from_str_opt(&text(path)?, plain)
        .map_err(|error| format!("line {} of {} cannot be understood", error.line, path.display()))
}
