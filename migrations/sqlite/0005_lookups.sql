-- Indexes and totals with which a read costs the same however much work has finished or waits.

CREATE INDEX events_by_time ON events (at_ms);

DROP INDEX streams_by_name;
DROP INDEX streams_by_pull;
CREATE INDEX streams_by_name ON streams (name, repo) WHERE name IS NOT NULL;
CREATE INDEX streams_by_pull ON streams (pull_number, repo) WHERE pull_number IS NOT NULL;

CREATE INDEX jobs_waiting ON jobs (role, repo) WHERE holder IS NULL;
CREATE INDEX jobs_held ON jobs (role) WHERE holder IS NOT NULL;

-- Where each task came from. `detail` is a repair's branch, or a recurring task's file. Only their
-- starts are indexed, as on PostgreSQL. A damaged row must fail neither this migration nor its own
-- repair.
CREATE VIEW filings AS
SELECT stream, at_ms,
    CASE WHEN json_valid(data) THEN json_extract(data, '$.identity.repo') END AS repo,
    CASE WHEN json_valid(data) THEN json_extract(data, '$.identity.origin.kind') END AS origin,
    CASE WHEN json_valid(data) THEN json_extract(data, '$.identity.path') END AS path,
    substr(CASE WHEN json_valid(data) THEN json_extract(data, '$.identity.path') END, 1, 200) AS path_start,
    CASE WHEN json_valid(data) THEN coalesce(json_extract(data, '$.identity.origin.branch'),
        json_extract(data, '$.identity.origin.file'), '') END AS detail,
    substr(CASE WHEN json_valid(data) THEN coalesce(json_extract(data, '$.identity.origin.branch'),
        json_extract(data, '$.identity.origin.file'), '') END, 1, 200) AS detail_start
FROM events WHERE type = 'filed';
CREATE INDEX filings_by_path ON events (
    CASE WHEN json_valid(data) THEN json_extract(data, '$.identity.repo') END,
    substr(CASE WHEN json_valid(data) THEN json_extract(data, '$.identity.path') END, 1, 200),
    at_ms
) WHERE type = 'filed';
CREATE INDEX filings_by_origin ON events (
    CASE WHEN json_valid(data) THEN json_extract(data, '$.identity.repo') END,
    CASE WHEN json_valid(data) THEN json_extract(data, '$.identity.origin.kind') END,
    substr(CASE WHEN json_valid(data) THEN coalesce(json_extract(data, '$.identity.origin.branch'),
        json_extract(data, '$.identity.origin.file'), '') END, 1, 200),
    at_ms
) WHERE type = 'filed';

-- The sums of `finished_shares`, which the triggers below keep current.
CREATE TABLE finished_totals (
    repo      TEXT   NOT NULL,
    status    TEXT   NOT NULL,
    tasks     BIGINT NOT NULL,
    merged    BIGINT NOT NULL,
    tokens    BIGINT NOT NULL,
    micro_usd BIGINT NOT NULL,
    versions  BIGINT NOT NULL,
    PRIMARY KEY (repo, status)
);

CREATE VIEW finished_shares AS
SELECT stream, coalesce(repo, '') AS repo, status, 1 AS tasks,
    CASE WHEN json_valid(state) THEN json_extract(state, '$.task.phase.kind') END IS 'done' AS merged,
    tokens,
    CAST(coalesce(CASE WHEN json_valid(state) THEN json_extract(state, '$.task.spent.micro_usd') END, 0)
        AS INTEGER) AS micro_usd,
    version AS versions
FROM streams WHERE status IN ('done', 'closed', 'cancelled', 'stale');

INSERT INTO finished_totals
SELECT repo, status, sum(tasks), sum(merged), sum(tokens), sum(micro_usd), sum(versions)
FROM finished_shares GROUP BY repo, status;

-- SQLite has no functions, so an insert into this view adds a share, or takes it away.
CREATE VIEW finished_changes AS SELECT 0 AS sign, * FROM finished_shares WHERE false;
CREATE TRIGGER count_finished INSTEAD OF INSERT ON finished_changes
BEGIN
    INSERT INTO finished_totals VALUES (NEW.repo, NEW.status, NEW.sign, NEW.sign * NEW.merged,
        NEW.sign * NEW.tokens, NEW.sign * NEW.micro_usd, NEW.sign * NEW.versions)
    ON CONFLICT (repo, status) DO UPDATE SET tasks = tasks + excluded.tasks,
        merged = merged + excluded.merged, tokens = tokens + excluded.tokens,
        micro_usd = micro_usd + excluded.micro_usd, versions = versions + excluded.versions;
END;
CREATE TRIGGER streams_count_inserted AFTER INSERT ON streams
WHEN NEW.status IN ('done', 'closed', 'cancelled', 'stale')
BEGIN INSERT INTO finished_changes SELECT 1, * FROM finished_shares WHERE stream = NEW.stream; END;
CREATE TRIGGER streams_count_updating BEFORE UPDATE ON streams
WHEN OLD.status IN ('done', 'closed', 'cancelled', 'stale')
BEGIN INSERT INTO finished_changes SELECT -1, * FROM finished_shares WHERE stream = OLD.stream; END;
CREATE TRIGGER streams_count_updated AFTER UPDATE ON streams
WHEN NEW.status IN ('done', 'closed', 'cancelled', 'stale')
BEGIN INSERT INTO finished_changes SELECT 1, * FROM finished_shares WHERE stream = NEW.stream; END;
CREATE TRIGGER streams_count_deleting BEFORE DELETE ON streams
WHEN OLD.status IN ('done', 'closed', 'cancelled', 'stale')
BEGIN INSERT INTO finished_changes SELECT -1, * FROM finished_shares WHERE stream = OLD.stream; END;
