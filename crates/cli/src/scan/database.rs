//! opencode's database, read as the exports that opencode would make of it.

use std::path::Path;

use rusqlite::{Connection, OpenFlags};

/// One row for each session. Its other tables hold credentials, and are never read.
const EXPORTS: &str = "
    SELECT json_object(
        'info', json_object(
            'id', id, 'directory', directory, 'parentID', parent_id,
            'time', json_object('created', time_created)),
        'messages', json((
            SELECT json_group_array(json_object(
                'info', json_set(message.data, '$.id', message.id),
                'parts', json((
                    SELECT json_group_array(json(part.data) ORDER BY part.id)
                    FROM part WHERE part.message_id = message.id))
            ) ORDER BY message.time_created, message.id)
            FROM message WHERE message.session_id = session.id)))
    FROM session ORDER BY time_created";

pub fn is_one(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.starts_with("opencode") && name.ends_with(".db")
}

/// Gives `take` each session in turn, until that returns false.
pub fn read(path: &Path, mut take: impl FnMut(String) -> bool) -> rusqlite::Result<()> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let mut statement = connection.prepare(EXPORTS)?;
    for export in statement.query_map([], |row| row.get(0))? {
        if !take(export?) {
            break;
        }
    }
    Ok(())
}
