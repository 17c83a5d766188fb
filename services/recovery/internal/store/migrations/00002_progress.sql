-- +goose Up
-- The run is open, or has ended and still owes its host a rollback or a thaw.
ALTER TABLE runs ADD COLUMN has_work BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE runs SET has_work = TRUE WHERE is_open;
CREATE INDEX runs_by_work ON runs (has_work, created_at, id);

-- A replica of version 1 would drop the run's progress from each record that it wrote.
-- Under a new name for this column, it can write none.
ALTER TABLE runs RENAME COLUMN last_sequence TO event_count;
