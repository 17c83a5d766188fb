-- +goose Up
CREATE TABLE tasks (
    id            TEXT PRIMARY KEY,
    request_id    TEXT UNIQUE,
    state         TEXT NOT NULL,
    -- A turn is under way.
    is_active     BOOLEAN NOT NULL,
    host          TEXT NOT NULL,
    -- Times are microseconds since 1970. A deadline is here until it has acted.
    created_at    BIGINT NOT NULL,
    deadline      BIGINT,
    remove_at     BIGINT,
    last_sequence BIGINT NOT NULL,
    -- recoup.launch.v1.Task as JSON.
    record        TEXT NOT NULL
);
CREATE INDEX tasks_by_age ON tasks (created_at, id);
CREATE INDEX tasks_by_activity ON tasks (is_active, created_at, id);
CREATE INDEX tasks_by_state ON tasks (state, created_at, id);
CREATE INDEX tasks_by_deadline ON tasks (deadline) WHERE deadline IS NOT NULL;
CREATE INDEX tasks_by_removal ON tasks (remove_at) WHERE remove_at IS NOT NULL;

-- Labels, as KEY=VALUE.
CREATE TABLE task_tags (
    task_id TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    tag     TEXT NOT NULL,
    PRIMARY KEY (task_id, tag)
);
CREATE INDEX task_tags_by_tag ON task_tags (tag, task_id);

CREATE TABLE task_events (
    task_id  TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    sequence BIGINT NOT NULL,
    -- Its place among the events of all tasks.
    position BIGINT NOT NULL UNIQUE,
    -- recoup.launch.v1.TaskEvent as JSON.
    event    TEXT NOT NULL,
    PRIMARY KEY (task_id, sequence)
);

-- One row: the latest position.
CREATE TABLE task_feed (position BIGINT NOT NULL);
INSERT INTO task_feed VALUES (0);

-- The changes that have been made, so that a repeated step or request makes none twice.
CREATE TABLE task_marks (
    task_id TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    name    TEXT NOT NULL,
    reached BIGINT NOT NULL,
    PRIMARY KEY (task_id, name)
);
