-- +goose Up
CREATE TABLE runs (
    id            TEXT PRIMARY KEY,
    request_id    TEXT UNIQUE,
    task_id       TEXT NOT NULL,
    state         TEXT NOT NULL,
    is_open       BOOLEAN NOT NULL,
    -- The task and fingerprint while the run is open, so that there is one such run.
    open_key      TEXT UNIQUE,
    -- Microseconds since 1970.
    created_at    BIGINT NOT NULL,
    last_sequence BIGINT NOT NULL,
    -- recoup.recovery.v1.Run as JSON.
    record        TEXT NOT NULL
);
CREATE INDEX runs_by_openness ON runs (is_open, created_at, id);
CREATE INDEX runs_by_task ON runs (task_id, is_open, created_at, id);

CREATE TABLE run_events (
    run_id   TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    sequence BIGINT NOT NULL,
    -- recoup.recovery.v1.RunEvent as JSON.
    event    TEXT NOT NULL,
    PRIMARY KEY (run_id, sequence)
);

-- The changes that have been made, so that a repeated step or request makes none twice.
CREATE TABLE run_marks (
    run_id  TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    name    TEXT NOT NULL,
    reached BIGINT NOT NULL,
    PRIMARY KEY (run_id, name)
);
