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
    entries TEXT NOT NULL,
    exchange TEXT NOT NULL,
    counted INTEGER NOT NULL,
    UNIQUE (key, source, thread)
);
CREATE INDEX observations_by_session ON observations (session, at);
CREATE INDEX observations_by_time ON observations (at, source);
CREATE INDEX observations_live ON observations (at) WHERE source = 'proxy';
CREATE INDEX observations_rough ON observations (session)
    WHERE source = 'import' AND evidence = 'estimated' AND counted;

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

-- Where each session's money went, kept while `stamp` still describes its observations.
CREATE TABLE analyses (session INTEGER PRIMARY KEY, stamp TEXT NOT NULL, analysis BLOB NOT NULL);

-- What the proxy added to a request, and an upstream would not take.
CREATE TABLE refusals (
    upstream TEXT NOT NULL,
    feature TEXT NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (upstream, feature)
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
-- The same rows in other orders, because sorting them costs twice as much as summing them.
CREATE INDEX rollup_by_session ON rollup (session, quarter, turns, requests,
    input, cache_write, cache_read, output, cost, unpriced, first_at, last_at);
CREATE INDEX rollup_by_model ON rollup (model, quarter, turns, requests,
    input, cache_write, cache_read, output, cost, unpriced, first_at, last_at);
CREATE INDEX sessions_by_project ON sessions (project);

-- Each session's rollup summed whole. `summary` is what queries.py would compute for it.
CREATE TABLE session_rollup (
    session INTEGER PRIMARY KEY,
    first_quarter INTEGER NOT NULL,
    last_quarter INTEGER NOT NULL,
    summary TEXT NOT NULL
);

-- The proxy's requests and what it saved on them, summed like the rollup. See savings.py.
CREATE TABLE savings (
    quarter INTEGER NOT NULL,
    session INTEGER NOT NULL,
    model INTEGER NOT NULL,
    payer INTEGER NOT NULL,
    profile TEXT NOT NULL,
    requests INTEGER NOT NULL,
    changed INTEGER NOT NULL,
    unpriced INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    refreshes INTEGER NOT NULL,
    refresh_cost INTEGER NOT NULL,
    cost INTEGER NOT NULL,
    lifetime INTEGER NOT NULL,
    markers INTEGER NOT NULL,
    cuts INTEGER NOT NULL,
    clearing INTEGER NOT NULL,
    keep_warm INTEGER NOT NULL,
    PRIMARY KEY (quarter, session, model, payer, profile)
) WITHOUT ROWID;

-- Bytes of tool results before and after they were cut, by file or command.
CREATE TABLE cut_sizes (
    quarter INTEGER NOT NULL,
    session INTEGER NOT NULL,
    model INTEGER NOT NULL,
    payer INTEGER NOT NULL,
    subject TEXT NOT NULL,
    cuts INTEGER NOT NULL,
    before INTEGER NOT NULL,
    after INTEGER NOT NULL,
    PRIMARY KEY (quarter, session, model, payer, subject)
) WITHOUT ROWID;

-- What `scrimp replay` last found for each session, and when the session began.
CREATE TABLE replays (session INTEGER PRIMARY KEY, at INTEGER NOT NULL, outcome BLOB NOT NULL);

-- What this user's scrimp wrote into `.scrimp/` folders. Nothing else there is trusted.
CREATE TABLE artifacts (
    id INTEGER PRIMARY KEY,
    hash TEXT NOT NULL,
    path BLOB NOT NULL,
    offered INTEGER NOT NULL DEFAULT 0,
    UNIQUE (hash, path)
);

-- See journal.py. `event` is the name that an entry had in the inbox.
CREATE TABLE journal (
    number INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    entry TEXT NOT NULL,
    hash TEXT NOT NULL,
    event TEXT
);
CREATE INDEX journal_by_kind ON journal (kind);
CREATE UNIQUE INDEX journal_by_event ON journal (event) WHERE event IS NOT NULL;
CREATE TABLE journal_head (id INTEGER PRIMARY KEY, number INTEGER NOT NULL, hash TEXT NOT NULL);

CREATE TRIGGER journal_unchanged BEFORE UPDATE ON journal BEGIN
    SELECT raise(ABORT, 'the journal is append-only');
END;

CREATE TRIGGER journal_kept BEFORE DELETE ON journal BEGIN
    SELECT raise(ABORT, 'the journal is append-only');
END;

-- Quarters of a session whose rollup must be summed again. Empty outside a transaction.
CREATE TABLE stale (quarter INTEGER, session INTEGER, PRIMARY KEY (session, quarter)) WITHOUT ROWID;

CREATE TRIGGER session_refreshed AFTER DELETE ON stale
WHEN NOT EXISTS (SELECT 1 FROM stale WHERE session = old.session) BEGIN
    DELETE FROM session_rollup WHERE session = old.session;
    INSERT INTO session_rollup
    SELECT session, min(quarter), max(quarter), json_array(
        json_array(sum(turns), sum(requests), sum(input), sum(cache_write), sum(cache_read),
            sum(output), sum(cost), sum(unpriced), min(first_at), max(last_at)),
        json_array(group_concat(DISTINCT model), group_concat(DISTINCT model) FILTER (WHERE unpriced),
            group_concat(DISTINCT payer), group_concat(DISTINCT evidence))
    ) FROM rollup WHERE session = old.session GROUP BY session;
END;

CREATE TRIGGER observation_changed AFTER UPDATE ON observations BEGIN
    INSERT INTO stale VALUES (old.at / 900000, old.session), (new.at / 900000, new.session)
    ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER observation_removed AFTER DELETE ON observations BEGIN
    INSERT INTO stale VALUES (old.at / 900000, old.session) ON CONFLICT DO NOTHING;
END;
