//! libpq's password file, whose lines are `host:port:database:user:password`.

use std::path::Path;

use crate::settings;

/// The password of the first line that matches the `login`'s four fields.
pub(crate) fn password(file: &Path, login: [&str; 4]) -> Result<Option<String>, String> {
    if is_open_to_others(file) {
        return Ok(None);
    }
    let text = settings::text(file)?;
    Ok(text.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let mut fields = fields(line).into_iter();
        let fits =
            |wanted: &&str| fields.next().is_some_and(|(it, is_any)| is_any || it == *wanted);
        login.iter().all(fits).then(|| fields.next())?.map(|(password, _)| password)
    }))
}

/// Why a file that is there is passed over, if it is.
pub(super) fn complaint(file: &Path) -> Option<String> {
    let file_name = file.display();
    is_open_to_others(file).then(|| {
        format!("{file_name} is not read, since others may read it too: run `chmod 600` on it")
    })
}

/// Each field, and whether it is the `*` that matches anything. A backslash escapes what follows it.
fn fields(line: &str) -> Vec<(String, bool)> {
    let mut fields = Vec::new();
    let (mut field, mut has_an_escape) = (String::new(), false);
    let mut characters = line.chars();
    loop {
        match characters.next() {
            Some('\\') => {
                has_an_escape = true;
                field.push(characters.next().unwrap_or('\\'));
            }
            end @ (Some(':') | None) => {
                let is_any = !std::mem::take(&mut has_an_escape) && field == "*";
                fields.push((std::mem::take(&mut field), is_any));
                if end.is_none() {
                    return fields;
                }
            }
            Some(other) => field.push(other),
        }
    }
}

#[cfg(unix)]
fn is_open_to_others(file: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o077 != 0)
}

#[cfg(not(unix))]
fn is_open_to_others(_: &Path) -> bool {
    false
}
