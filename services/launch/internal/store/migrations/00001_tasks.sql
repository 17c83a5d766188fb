-- +goose Up
CREATE TABLE tasks (
    id            TEXT PRIMARY KEY,
    request_id    TEXT UNIQUE,
    state         TEXT NOT NULL,
    -- A turn is under way.
    is_active     BOOLEAN NOT NULL,
    -- Microseconds since 1970.
    created_at    BIGINT NOT NULL,
    last_sequence BIGINT NOT NULL,
    -- recoup.launch.v1.Task as JSON.
    record        TEXT NOT NULL
);
CREATE INDEX tasks_by_age ON tasks (created_at, id);
CREATE INDEX tasks_by_activity ON tasks (is_active, created_at, id);

CREATE TABLE task_events (
    task_id  TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    sequence BIGINT NOT NULL,
    -- recoup.launch.v1.TaskEvent as JSON.
    event    TEXT NOT NULL,
    PRIMARY KEY (task_id, sequence)
);

-- The changes that have been made, so that a repeated step or request makes none twice.
CREATE TABLE task_marks (
    task_id TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    name    TEXT NOT NULL,
    reached BIGINT NOT NULL,
    PRIMARY KEY (task_id, name)
);
