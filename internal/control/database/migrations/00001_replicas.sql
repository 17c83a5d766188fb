-- +goose Up
-- The replicas that are alive. An id that has been removed never comes back.
CREATE TABLE replicas (
    id      TEXT PRIMARY KEY,
    seen_at TIMESTAMPTZ NOT NULL
);

-- Each execution of a workflow draws one.
CREATE SEQUENCE epochs;
