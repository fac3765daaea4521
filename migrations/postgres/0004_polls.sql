-- What makes polling cheap. All of it is a cache, and no part of the log.

-- A row for each repository or organisation that is polled.
CREATE TABLE polls (
    repo        TEXT COLLATE "C" PRIMARY KEY,
    -- Repositories under one quota have their fingerprints read together.
    quota       TEXT,
    slug        TEXT,
    -- How many times a person or a webhook asked for a poll.
    wakes       BIGINT NOT NULL DEFAULT 0,
    fingerprint TEXT,
    -- When the fingerprint was last read, and when it last changed.
    read_ms     BIGINT NOT NULL DEFAULT 0,
    changed_ms  BIGINT NOT NULL DEFAULT 0,
    -- When a worker began to read the batch that starts with this repository.
    claimed_ms  BIGINT NOT NULL DEFAULT 0,
    -- The default branch's head, when the tasks that wait for it to move were last woken.
    tip         TEXT,
    -- The auditor's record of the last poll that ran to its end.
    last_poll   TEXT
);

-- The replies that polls read, for conditional requests.
CREATE TABLE forge_replies (
    repo TEXT COLLATE "C" NOT NULL,
    path TEXT COLLATE "C" NOT NULL,
    etag TEXT NOT NULL,
    link TEXT,
    body TEXT NOT NULL,
    PRIMARY KEY (repo, path)
);

CREATE TABLE forge_quotas (
    quota     TEXT   NOT NULL,
    resource  TEXT   NOT NULL,
    allowed   BIGINT NOT NULL,
    remaining BIGINT NOT NULL,
    -- The time of the reset on the forge's clock, and on the database's.
    period    BIGINT NOT NULL,
    reset_ms  BIGINT NOT NULL,
    -- When the requests that polls have made would have ended, at the pace that they must keep.
    paced_ms  BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (quota, resource)
);
