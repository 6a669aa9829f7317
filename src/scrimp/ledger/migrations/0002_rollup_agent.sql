-- Blocks follow one agent at a time, and looking up each row's session took as long as summing it.
ALTER TABLE rollup ADD COLUMN agent TEXT NOT NULL DEFAULT '';
UPDATE rollup SET agent = (SELECT agent FROM sessions WHERE id = session);
CREATE INDEX rollup_by_agent ON rollup (agent, quarter, turns, requests,
    input, cache_write, cache_read, output, cost, unpriced, first_at, last_at);
