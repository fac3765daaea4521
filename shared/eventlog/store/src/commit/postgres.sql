-- Writes every change whose guards pass, and returns the others. Keep `sqlite.rs` equivalent.
-- Each array is inside a `SELECT`, or the planner would see its size and plan every call anew.
WITH refused AS MATERIALIZED (
    SELECT change, bool_or(moved) AS moved
    FROM (
        SELECT change,
            coalesce(coalesce(stood.version, 0) <> expected, false) AS moved,
            guard.epoch IS NOT NULL AND (held.opened_by, held.epoch, held.holder IS NOT NULL)
                IS DISTINCT FROM (guard.opened_by, guard.epoch, true) AS lost
        FROM unnest((SELECT $3), (SELECT $4), (SELECT $5), (SELECT $6), (SELECT $7))
            AS guard (change, stream, expected, opened_by, epoch)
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
    SELECT * FROM unnest(
        (SELECT $8), (SELECT $9), (SELECT $10), (SELECT $11), (SELECT $12), (SELECT $13),
        (SELECT $14), (SELECT $15), (SELECT $16), (SELECT $17), (SELECT $18), (SELECT $19),
        (SELECT $20), (SELECT $21), (SELECT $22), (SELECT $23), (SELECT $24), (SELECT $25),
        (SELECT $26)
    ) AS changed (change, stream, kind, repo, name, title, status, pull_number, tokens, halts_work,
        version, format, hash, created_ms, changed_ms, state, drops_job, role, by_holder)
    WHERE change NOT IN (SELECT change FROM refused)
), happened AS MATERIALIZED (
    SELECT * FROM unnest(
        (SELECT $27), (SELECT $28), (SELECT $29), (SELECT $30), (SELECT $31), (SELECT $32),
        (SELECT $33), (SELECT $34), (SELECT $35), (SELECT $36), (SELECT $37), (SELECT $38),
        (SELECT $39)
    ) AS happened (change, stream, version, type, format, at_ms, actor, cause, command_key, data,
        previous_hash, hash, role)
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
    SELECT stream, repo, role, version, by_holder::INT, changed_ms, now_ms, now_ms + $1, $1
    FROM changed, clock WHERE role IS NOT NULL
    ON CONFLICT (stream) DO UPDATE SET role = excluded.role, opened_by = excluded.opened_by,
        opened_ms = excluded.opened_ms, holder = NULL, activity = NULL, rest = NULL, nudged = 0,
        backoff_ms = excluded.backoff_ms, announce_ms = excluded.announce_ms,
        due_ms = CASE WHEN excluded.nudged = 0 AND jobs.holder IS NOT NULL
            THEN jobs.due_ms ELSE excluded.due_ms END
), dropped AS (
    DELETE FROM jobs WHERE stream = ANY (ARRAY(SELECT stream FROM changed WHERE drops_job))
        AND EXISTS (SELECT FROM changed WHERE drops_job)
), posted AS (
    INSERT INTO outbox (stream, version, role, due_ms)
    SELECT stream, version, role, now_ms + $2 FROM happened, clock
)
SELECT change, moved FROM refused
