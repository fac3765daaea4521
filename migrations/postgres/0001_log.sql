-- The truth. Times are milliseconds since 1970, on the database's clock.
-- Keys compare byte by byte, which is fastest and is how SQLite sorts them.
-- `data` is text, not jsonb, because the hash covers its exact bytes.
CREATE TABLE events (
    stream        TEXT COLLATE "C" NOT NULL,
    version       BIGINT NOT NULL,
    type          TEXT   NOT NULL,
    format        BIGINT NOT NULL,
    at_ms         BIGINT NOT NULL,
    actor         TEXT   NOT NULL,
    cause         TEXT,
    command_key   TEXT,
    data          TEXT   NOT NULL,
    previous_hash TEXT   NOT NULL,
    hash          TEXT   NOT NULL,
    PRIMARY KEY (stream, version)
);
CREATE UNIQUE INDEX events_by_command ON events (stream, command_key) WHERE command_key IS NOT NULL;
CREATE INDEX events_retrying ON events (type) WHERE type IN ('sent_back', 'crashed', 'timed_out', 'retried');

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'events are append-only';
END
$$;
CREATE TRIGGER events_are_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON events
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

CREATE TABLE blobs (
    hash    TEXT COLLATE "C" PRIMARY KEY,
    at_ms   BIGINT NOT NULL,
    content BYTEA  NOT NULL
);

-- Everything below follows from the events.
CREATE TABLE streams (
    stream      TEXT COLLATE "C" PRIMARY KEY,
    kind        TEXT COLLATE "C" NOT NULL,
    repo        TEXT COLLATE "C",
    name        TEXT COLLATE "C",
    title       TEXT,
    status      TEXT COLLATE "C",
    pull_number BIGINT,
    tokens      BIGINT NOT NULL,
    halts_work  BIGINT NOT NULL,
    version     BIGINT NOT NULL,
    format      BIGINT NOT NULL,
    hash        TEXT   NOT NULL,
    created_ms  BIGINT NOT NULL,
    changed_ms  BIGINT NOT NULL,
    state       TEXT   NOT NULL
    -- A row is rewritten by every append, so it is left room and is not compressed.
) WITH (fillfactor = 70, toast_tuple_target = 8160);
CREATE INDEX streams_by_repo ON streams (kind, repo, status, created_ms DESC, name);
CREATE INDEX streams_by_status ON streams (status, created_ms DESC, name, repo) WHERE status IS NOT NULL;
CREATE INDEX streams_by_pull ON streams (pull_number) WHERE pull_number IS NOT NULL;
CREATE INDEX streams_by_name ON streams (name) WHERE name IS NOT NULL;
CREATE INDEX streams_halting ON streams (kind, repo) WHERE halts_work = 1;

-- `due_ms` is when the job may be claimed: a timer if nobody holds it, else the lease's end.
CREATE TABLE jobs (
    stream      TEXT COLLATE "C" PRIMARY KEY,
    repo        TEXT COLLATE "C" NOT NULL,
    role        TEXT   NOT NULL,
    opened_by   BIGINT NOT NULL,
    opened_ms   BIGINT NOT NULL,
    epoch       BIGINT NOT NULL DEFAULT 0,
    holder      TEXT,
    taken_from  TEXT,
    activity    TEXT,
    rest        TEXT,
    nudged      BIGINT NOT NULL DEFAULT 0,
    due_ms      BIGINT NOT NULL,
    announce_ms BIGINT NOT NULL,
    backoff_ms  BIGINT NOT NULL DEFAULT 1000
);

CREATE TABLE outbox (
    stream  TEXT COLLATE "C" NOT NULL,
    version BIGINT NOT NULL,
    role    TEXT,
    due_ms  BIGINT NOT NULL,
    PRIMARY KEY (stream, version)
);

-- Rate limits that an outside service has imposed on the whole fleet.
CREATE TABLE holds (
    service  TEXT   PRIMARY KEY,
    until_ms BIGINT NOT NULL
);

-- For people and their metrics. Nothing is decided by these two.
CREATE TABLE workers (
    name        TEXT COLLATE "C" PRIMARY KEY,
    role        TEXT   NOT NULL,
    host        TEXT   NOT NULL,
    concurrency BIGINT NOT NULL,
    started_ms  BIGINT NOT NULL,
    seen_ms     BIGINT NOT NULL
);
CREATE TABLE takeovers (
    role  TEXT   PRIMARY KEY,
    count BIGINT NOT NULL
);

CREATE VIEW clock AS SELECT (extract(epoch FROM statement_timestamp()) * 1000)::BIGINT AS now_ms;
