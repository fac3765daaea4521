-- What audits' experiments showed. It is a cache, and no part of the log.
CREATE TABLE experiments (
    repo    TEXT   NOT NULL,
    hash    TEXT   NOT NULL,
    at_ms   BIGINT NOT NULL,
    used_ms BIGINT NOT NULL,
    content BLOB   NOT NULL,
    PRIMARY KEY (repo, hash)
);
CREATE INDEX experiments_by_use ON experiments (used_ms);
