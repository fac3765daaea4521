-- Writes every change whose guards pass, and returns the others. Keep `sqlite.rs` equivalent.
WITH refused AS MATERIALIZED (
    SELECT change, bool_or(moved) AS moved
    FROM (
        SELECT change,
            coalesce(coalesce(stood.version, 0) <> expected, false) AS moved,
            guard.epoch IS NOT NULL AND (held.opened_by, held.epoch, held.holder IS NOT NULL)
                IS DISTINCT FROM (guard.opened_by, guard.epoch, true) AS lost
        FROM json_to_recordset($1::JSON)
            AS guard (change INT, stream TEXT, expected BIGINT, opened_by BIGINT, epoch BIGINT)
        LEFT JOIN LATERAL (
            SELECT version FROM streams WHERE stream = guard.stream AND expected IS NOT NULL FOR UPDATE
        ) AS stood ON true
        LEFT JOIN LATERAL (
            SELECT opened_by, epoch, holder FROM jobs WHERE stream = guard.stream FOR UPDATE
        ) AS held ON true
    ) AS checked
    WHERE moved OR lost
    GROUP BY change
), changed AS MATERIALIZED (
    SELECT * FROM json_to_recordset($2::JSON) AS changed (
        change INT, stream TEXT, kind TEXT, repo TEXT, name TEXT, title TEXT, status TEXT,
        pull_number BIGINT, tokens BIGINT, halts_work BIGINT, version BIGINT, format BIGINT,
        hash TEXT, created_ms BIGINT, changed_ms BIGINT, state TEXT,
        job TEXT, role TEXT, by_holder BOOLEAN)
    WHERE change NOT IN (SELECT change FROM refused)
), happened AS MATERIALIZED (
    SELECT * FROM json_to_recordset($3::JSON) AS happened (
        change INT, stream TEXT, version BIGINT, type TEXT, format BIGINT, at_ms BIGINT, actor TEXT,
        cause TEXT, command_key TEXT, data TEXT, previous_hash TEXT, hash TEXT, role TEXT)
    WHERE change NOT IN (SELECT change FROM refused)
), appended AS (
    INSERT INTO events (stream, version, type, format, at_ms, actor, cause, command_key, data,
        previous_hash, hash)
    SELECT stream, version, type, format, at_ms, actor, cause, command_key, data, previous_hash, hash
    FROM happened
), projected AS (
    INSERT INTO streams (stream, kind, repo, name, title, status, pull_number, tokens, halts_work,
        version, format, hash, created_ms, changed_ms, state)
    SELECT stream, kind, repo, name, title, status, pull_number, tokens, halts_work,
        version, format, hash, created_ms, changed_ms, state
    FROM changed
    ON CONFLICT (stream) DO UPDATE SET title = excluded.title, status = excluded.status,
        pull_number = excluded.pull_number, tokens = excluded.tokens,
        halts_work = excluded.halts_work, version = excluded.version, format = excluded.format,
        hash = excluded.hash, changed_ms = excluded.changed_ms, state = excluded.state
), opened AS (
    -- `nudged` only carries `by_holder` to the update, where a row must exist for it to be true.
    INSERT INTO jobs (stream, repo, role, opened_by, nudged, opened_ms, due_ms, announce_ms, backoff_ms)
    SELECT stream, repo, role, version, by_holder::INT, changed_ms, now_ms, now_ms + $4, $4
    FROM changed, clock WHERE job = 'open'
    ON CONFLICT (stream) DO UPDATE SET role = excluded.role, opened_by = excluded.opened_by,
        opened_ms = excluded.opened_ms, holder = NULL, activity = NULL, rest = NULL, nudged = 0,
        backoff_ms = excluded.backoff_ms, announce_ms = excluded.announce_ms,
        due_ms = CASE WHEN excluded.nudged = 0 AND jobs.holder IS NOT NULL
            THEN jobs.due_ms ELSE excluded.due_ms END
), dropped AS (
    DELETE FROM jobs WHERE stream = ANY (ARRAY(SELECT stream FROM changed WHERE job = 'drop'))
        AND EXISTS (SELECT FROM changed WHERE job = 'drop')
), posted AS (
    INSERT INTO outbox (stream, version, role, due_ms)
    SELECT stream, version, role, now_ms + $5 FROM happened, clock
)
SELECT change, moved FROM refused
