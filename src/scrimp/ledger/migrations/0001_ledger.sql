-- Times are milliseconds since the epoch. Money is picodollars, and NULL when unpriced.

CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO meta VALUES ('machine', lower(hex(randomblob(8))));

CREATE TABLE sessions (
    id INTEGER PRIMARY KEY,
    agent TEXT NOT NULL,
    name TEXT NOT NULL,
    project TEXT NOT NULL,
    label TEXT NOT NULL DEFAULT '',
    UNIQUE (name, agent)
);

CREATE TABLE threads (
    id INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions,
    subagent TEXT NOT NULL,
    role TEXT NOT NULL,
    UNIQUE (session, subagent)
);

CREATE TABLE payers (
    id INTEGER PRIMARY KEY,
    machine TEXT NOT NULL,
    billing TEXT NOT NULL,
    account TEXT NOT NULL,
    UNIQUE (machine, billing, account)
);

CREATE TABLE models (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    tier TEXT NOT NULL,
    UNIQUE (name, tier)
);

-- One lookup in the price catalogue. `edition` is empty until it has been made.
CREATE TABLE cards (
    model INTEGER NOT NULL REFERENCES models,
    day INTEGER NOT NULL,
    edition TEXT NOT NULL,
    card BLOB NOT NULL,
    PRIMARY KEY (model, day)
) WITHOUT ROWID;

CREATE TABLE observations (
    id INTEGER PRIMARY KEY,
    key INTEGER NOT NULL,
    source TEXT NOT NULL,
    thread INTEGER NOT NULL REFERENCES threads,
    session INTEGER NOT NULL REFERENCES sessions,
    payer INTEGER NOT NULL REFERENCES payers,
    model INTEGER NOT NULL REFERENCES models,
    at INTEGER NOT NULL,
    requests INTEGER NOT NULL,
    input INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cache_write_long INTEGER NOT NULL,
    reasoning INTEGER NOT NULL,
    web_searches INTEGER NOT NULL,
    cost INTEGER,
    evidence TEXT NOT NULL,
    purpose TEXT NOT NULL,
    anonymous INTEGER NOT NULL,
    copied INTEGER NOT NULL,
    entries BLOB NOT NULL,
    exchange BLOB,
    counted INTEGER NOT NULL,
    UNIQUE (key, source, thread)
);
CREATE INDEX observations_by_session ON observations (session, at);
CREATE INDEX observations_by_time ON observations (at);
CREATE INDEX observations_live ON observations (at) WHERE source = 'proxy';

CREATE VIEW turns AS SELECT * FROM observations WHERE counted;

-- An agent's running totals. What no observation explains becomes a 'remainder' observation.
CREATE TABLE totals (
    thread INTEGER NOT NULL REFERENCES threads,
    started INTEGER NOT NULL,
    at INTEGER NOT NULL,
    until INTEGER,
    forked INTEGER NOT NULL,
    usage BLOB NOT NULL,
    PRIMARY KEY (thread, started, at)
) WITHOUT ROWID;
CREATE INDEX totals_by_start ON totals (started);

-- The latest reading of each window of a subscription.
CREATE TABLE quotas (
    agent TEXT NOT NULL,
    payer INTEGER NOT NULL REFERENCES payers,
    window_minutes INTEGER NOT NULL,
    at INTEGER NOT NULL,
    used_percent REAL NOT NULL,
    resets_at INTEGER,
    PRIMARY KEY (agent, payer, window_minutes)
) WITHOUT ROWID;

-- How far each log has been read. It moves in the transaction that stores what was read.
CREATE TABLE files (
    path BLOB PRIMARY KEY,
    size INTEGER NOT NULL,
    modified INTEGER NOT NULL,
    bad_lines INTEGER NOT NULL,
    first_problem TEXT NOT NULL,
    cursor BLOB NOT NULL
);
CREATE INDEX files_seen ON files (path, size, modified, bad_lines);

-- Turns summed by quarter of an hour, which every time zone's midnight falls on.
CREATE TABLE rollup (
    quarter INTEGER NOT NULL,
    session INTEGER NOT NULL,
    model INTEGER NOT NULL,
    payer INTEGER NOT NULL,
    evidence TEXT NOT NULL,
    turns INTEGER NOT NULL,
    requests INTEGER NOT NULL,
    input INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cost INTEGER NOT NULL,
    unpriced INTEGER NOT NULL,
    first_at INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    PRIMARY KEY (quarter, session, model, payer, evidence)
) WITHOUT ROWID;

-- Inserting here adds a turn to the rollup, or with a sign of -1 takes it away.
CREATE VIEW rollup_changes AS
SELECT 0 AS sign, at, session, model, payer, evidence, requests,
    input, cache_write, cache_read, output, cost
FROM observations WHERE 0;

CREATE TRIGGER rollup_apply INSTEAD OF INSERT ON rollup_changes WHEN new.sign BEGIN
    INSERT INTO rollup VALUES (
        new.at / 900000, new.session, new.model, new.payer, new.evidence,
        new.sign, new.sign * new.requests, new.sign * new.input, new.sign * new.cache_write,
        new.sign * new.cache_read, new.sign * new.output, new.sign * coalesce(new.cost, 0),
        new.sign * (new.cost IS NULL), new.at, new.at
    ) ON CONFLICT DO UPDATE SET
        turns = turns + excluded.turns,
        requests = requests + excluded.requests,
        input = input + excluded.input,
        cache_write = cache_write + excluded.cache_write,
        cache_read = cache_read + excluded.cache_read,
        output = output + excluded.output,
        cost = cost + excluded.cost,
        unpriced = unpriced + excluded.unpriced,
        first_at = min(first_at, excluded.first_at),
        last_at = max(last_at, excluded.last_at);
END;

CREATE TRIGGER rollup_prune AFTER UPDATE ON rollup WHEN new.turns = 0 BEGIN
    DELETE FROM rollup WHERE (quarter, session, model, payer, evidence)
        = (new.quarter, new.session, new.model, new.payer, new.evidence);
END;

CREATE TRIGGER observation_added AFTER INSERT ON observations BEGIN
    INSERT INTO rollup_changes VALUES (
        new.counted, new.at, new.session, new.model, new.payer, new.evidence, new.requests,
        new.input, new.cache_write, new.cache_read, new.output, new.cost
    );
END;

CREATE TRIGGER observation_changed AFTER UPDATE ON observations BEGIN
    INSERT INTO rollup_changes VALUES (
        -old.counted, old.at, old.session, old.model, old.payer, old.evidence, old.requests,
        old.input, old.cache_write, old.cache_read, old.output, old.cost
    );
    INSERT INTO rollup_changes VALUES (
        new.counted, new.at, new.session, new.model, new.payer, new.evidence, new.requests,
        new.input, new.cache_write, new.cache_read, new.output, new.cost
    );
END;

CREATE TRIGGER observation_removed AFTER DELETE ON observations BEGIN
    INSERT INTO rollup_changes VALUES (
        -old.counted, old.at, old.session, old.model, old.payer, old.evidence, old.requests,
        old.input, old.cache_write, old.cache_read, old.output, old.cost
    );
END;
