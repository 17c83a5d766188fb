-- +goose Up
-- Replicas of version 1 must stop at once, since their workflows are about to be moved into
-- the records. Without its row a replica is fenced off, and without its column it cannot
-- join again, and so reports that it is not ready.
DELETE FROM replicas;
ALTER TABLE replicas RENAME COLUMN seen_at TO heartbeat_at;
