-- +goose Up
ALTER TABLE tasks ADD COLUMN has_jobs BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX tasks_by_jobs ON tasks (has_jobs, created_at, id);

-- A tombstone: the task has been removed, and is no longer listed or found.
ALTER TABLE tasks ADD COLUMN is_removed BOOLEAN NOT NULL DEFAULT FALSE;

-- A replica of version 1 would drop the task's jobs from each record that it wrote.
-- Under a new name for this column, it can write none.
ALTER TABLE tasks RENAME COLUMN last_sequence TO event_count;
