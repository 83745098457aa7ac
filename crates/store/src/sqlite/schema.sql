CREATE TABLE runs (
    number     INTEGER PRIMARY KEY,
    id         TEXT    NOT NULL UNIQUE,
    length     INTEGER NOT NULL DEFAULT 0,
    summary    TEXT    NOT NULL DEFAULT '{}',
    unsettled  INTEGER NOT NULL DEFAULT 0,
    alarmed    INTEGER NOT NULL DEFAULT 0,
    updated_at INTEGER NOT NULL DEFAULT 0,
    words      TEXT    NOT NULL DEFAULT '',
    epoch      INTEGER NOT NULL DEFAULT 1,
    holder     TEXT,
    held_until INTEGER NOT NULL
) STRICT;

CREATE INDEX unsettled_runs ON runs (number) WHERE unsettled;
CREATE INDEX alarmed_runs ON runs (number) WHERE alarmed;

CREATE TABLE events (
    run  INTEGER NOT NULL,
    seq  INTEGER NOT NULL,
    hash BLOB    NOT NULL,
    body TEXT    NOT NULL,
    PRIMARY KEY (run, seq)
) STRICT;

CREATE TABLE notices (
    run      INTEGER NOT NULL,
    seq      INTEGER NOT NULL,
    at       INTEGER NOT NULL,
    is_alarm INTEGER NOT NULL,
    PRIMARY KEY (run, seq)
) STRICT, WITHOUT ROWID;

CREATE INDEX notices_by_time ON notices (at);

-- A delivery that is over has no `due`.
CREATE TABLE deliveries (
    run       INTEGER NOT NULL,
    seq       INTEGER NOT NULL,
    recipient TEXT    NOT NULL,
    tries     INTEGER NOT NULL,
    due       INTEGER,
    PRIMARY KEY (run, seq, recipient)
) STRICT, WITHOUT ROWID;

CREATE TABLE snapshots (
    run  INTEGER PRIMARY KEY,
    body TEXT    NOT NULL
) STRICT;
