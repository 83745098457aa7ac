BEGIN ISOLATION LEVEL READ COMMITTED;

-- `IF NOT EXISTS` alone fails when two workers race. The number spells "LEEWAY".
SELECT pg_advisory_xact_lock(83860399800665);

CREATE TABLE IF NOT EXISTS leeway_runs (
    number     bigint      GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id         text        NOT NULL UNIQUE,
    length     bigint      NOT NULL DEFAULT 0,
    summary    text        NOT NULL DEFAULT '{}',
    unsettled  boolean     NOT NULL DEFAULT false,
    alarmed    boolean     NOT NULL DEFAULT false,
    updated_at bigint      NOT NULL DEFAULT 0,
    words      text        NOT NULL DEFAULT '',
    epoch      bigint      NOT NULL DEFAULT 1,
    holder     text,
    held_until timestamptz NOT NULL
);

CREATE INDEX IF NOT EXISTS leeway_unsettled_runs ON leeway_runs (number) WHERE unsettled;
CREATE INDEX IF NOT EXISTS leeway_alarmed_runs ON leeway_runs (number) WHERE alarmed;

-- The body is the text that was hashed, which jsonb would not keep.
CREATE TABLE IF NOT EXISTS leeway_events (
    run  bigint NOT NULL,
    seq  bigint NOT NULL,
    hash bytea  NOT NULL,
    body text   NOT NULL,
    PRIMARY KEY (run, seq)
);

CREATE TABLE IF NOT EXISTS leeway_notices (
    run      bigint  NOT NULL,
    seq      bigint  NOT NULL,
    at       bigint  NOT NULL,
    is_alarm boolean NOT NULL,
    PRIMARY KEY (run, seq)
);

CREATE INDEX IF NOT EXISTS leeway_notices_by_time ON leeway_notices (at);

-- A delivery that is over has no `due`.
CREATE TABLE IF NOT EXISTS leeway_deliveries (
    run       bigint NOT NULL,
    seq       bigint NOT NULL,
    recipient text   NOT NULL,
    tries     bigint NOT NULL,
    due       timestamptz,
    PRIMARY KEY (run, seq, recipient)
);

CREATE TABLE IF NOT EXISTS leeway_snapshots (
    run  bigint PRIMARY KEY,
    body text   NOT NULL
);

CREATE TABLE IF NOT EXISTS leeway_schema AS SELECT 1 AS version;

COMMIT;
