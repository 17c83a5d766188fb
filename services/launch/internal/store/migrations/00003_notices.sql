-- +goose Up
ALTER TABLE tasks ADD COLUMN has_notices BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX tasks_by_notices ON tasks (has_notices, created_at, id);
