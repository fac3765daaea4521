-- Indexes and totals with which a read costs the same however much work has finished or waits.

CREATE INDEX events_by_time ON events (at_ms);

DROP INDEX streams_by_name, streams_by_pull;
CREATE INDEX streams_by_name ON streams (name, repo) WHERE name IS NOT NULL;
CREATE INDEX streams_by_pull ON streams (pull_number, repo) WHERE pull_number IS NOT NULL;

-- Neither has `due_ms`, so that a heartbeat changes no index.
CREATE INDEX jobs_waiting ON jobs (role, repo) WHERE holder IS NULL;
CREATE INDEX jobs_held ON jobs (role) WHERE holder IS NOT NULL;

-- The items of a JSON array, under SQLite's name, so that one statement serves both databases. The
-- low estimate makes the planner look each item up in an index.
CREATE FUNCTION json_each(items TEXT) RETURNS TABLE (value TEXT) LANGUAGE plpgsql IMMUTABLE ROWS 1 AS $$
BEGIN
    RETURN QUERY SELECT json_array_elements_text(items::JSON);
END
$$;

-- A damaged row must fail neither this migration nor its own repair.
CREATE FUNCTION json_or_null(content TEXT) RETURNS JSONB LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN content::JSONB;
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
END
$$;

-- Where each task came from. `detail` is a repair's branch, or a recurring task's file. An index
-- entry has a size limit, so only their starts are indexed.
CREATE VIEW filings AS
SELECT stream, at_ms, repo, origin, path, detail,
    left(path, 200) AS path_start, left(detail, 200) AS detail_start
FROM (
    SELECT stream, at_ms,
        (json_or_null(data) #>> '{identity,repo}') COLLATE "C" AS repo,
        (json_or_null(data) #>> '{identity,origin,kind}') COLLATE "C" AS origin,
        (json_or_null(data) #>> '{identity,path}') COLLATE "C" AS path,
        coalesce(json_or_null(data) #>> '{identity,origin,branch}',
            json_or_null(data) #>> '{identity,origin,file}', '') COLLATE "C" AS detail
    FROM events WHERE type = 'filed'
) AS filed;
CREATE INDEX filings_by_path ON events (
    (json_or_null(data) #>> '{identity,repo}') COLLATE "C",
    left((json_or_null(data) #>> '{identity,path}') COLLATE "C", 200),
    at_ms
) WHERE type = 'filed';
CREATE INDEX filings_by_origin ON events (
    (json_or_null(data) #>> '{identity,repo}') COLLATE "C",
    (json_or_null(data) #>> '{identity,origin,kind}') COLLATE "C",
    left(coalesce(json_or_null(data) #>> '{identity,origin,branch}',
        json_or_null(data) #>> '{identity,origin,file}', '') COLLATE "C", 200),
    at_ms
) WHERE type = 'filed';

-- The sums of `finished_shares`, which the triggers below keep current.
CREATE TABLE finished_totals (
    repo      TEXT COLLATE "C" NOT NULL,
    status    TEXT COLLATE "C" NOT NULL,
    tasks     BIGINT NOT NULL,
    merged    BIGINT NOT NULL,
    tokens    BIGINT NOT NULL,
    micro_usd BIGINT NOT NULL,
    versions  BIGINT NOT NULL,
    PRIMARY KEY (repo, status)
);

CREATE FUNCTION finished_share(sign INT, repo TEXT, status TEXT, tokens BIGINT, version BIGINT, state TEXT)
RETURNS finished_totals LANGUAGE plpgsql IMMUTABLE SET search_path FROM CURRENT AS $$
DECLARE
    task JSONB := json_or_null(state) -> 'task';
    cost TEXT := task #>> '{spent,micro_usd}';
BEGIN
    RETURN (coalesce(repo, ''), status, sign,
        sign * (task #>> '{phase,kind}' IS NOT DISTINCT FROM 'done')::INT, sign * tokens,
        sign * CASE WHEN cost ~ '^\d{1,15}$' THEN cost::BIGINT ELSE 0 END, sign * version
    )::finished_totals;
END
$$;

CREATE VIEW finished_shares AS
SELECT stream, share.*
FROM streams, finished_share(1, streams.repo, streams.status, streams.tokens, version, state) AS share
WHERE streams.status IN ('done', 'closed', 'cancelled', 'stale');

INSERT INTO finished_totals
SELECT repo, status, sum(tasks), sum(merged), sum(tokens), sum(micro_usd), sum(versions)
FROM finished_shares GROUP BY repo, status;

-- It runs once for a statement and writes in order, so an import stays fast and writers do not
-- deadlock.
CREATE FUNCTION count_finished() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    shares finished_totals[];
BEGIN
    IF TG_OP <> 'DELETE' THEN
        shares := ARRAY(SELECT finished_share(1, repo, status, tokens, version, state)
            FROM new_rows WHERE status IN ('done', 'closed', 'cancelled', 'stale'));
    END IF;
    IF TG_OP <> 'INSERT' THEN
        shares := shares || ARRAY(SELECT finished_share(-1, repo, status, tokens, version, state)
            FROM old_rows WHERE status IN ('done', 'closed', 'cancelled', 'stale'));
    END IF;
    IF cardinality(shares) > 0 THEN
        INSERT INTO finished_totals AS stood
        SELECT repo, status, sum(tasks), sum(merged), sum(tokens), sum(micro_usd), sum(versions)
        FROM unnest(shares) GROUP BY repo, status ORDER BY repo, status
        ON CONFLICT (repo, status) DO UPDATE SET tasks = stood.tasks + excluded.tasks,
            merged = stood.merged + excluded.merged, tokens = stood.tokens + excluded.tokens,
            micro_usd = stood.micro_usd + excluded.micro_usd,
            versions = stood.versions + excluded.versions;
    END IF;
    RETURN NULL;
END
$$;
CREATE TRIGGER streams_count_inserted AFTER INSERT ON streams
    REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION count_finished();
CREATE TRIGGER streams_count_updated AFTER UPDATE ON streams
    REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
    FOR EACH STATEMENT EXECUTE FUNCTION count_finished();
CREATE TRIGGER streams_count_deleted AFTER DELETE ON streams
    REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION count_finished();
