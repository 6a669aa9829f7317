-- Times are milliseconds since the epoch. Money is picodollars, and NULL when unpriced.
-- A person is a role of the database.

CREATE TABLE members (
    person text COLLATE "C" PRIMARY KEY,
    "group" text COLLATE "C" NOT NULL DEFAULT '',
    viewer boolean NOT NULL
);

-- One machine's account of a conversation. Its id is a hash of both.
CREATE TABLE conversations (
    person text COLLATE "C" NOT NULL DEFAULT current_user,
    id bigint NOT NULL,
    stamp bigint NOT NULL,
    agent text COLLATE "C" NOT NULL,
    project text COLLATE "C" NOT NULL,
    cost bigint NOT NULL,
    tokens bigint NOT NULL,
    PRIMARY KEY (id, person)
);

-- Of a person's turns with one key, one counts. See pushing.py.
CREATE TABLE turns (
    conversation bigint NOT NULL,
    key bigint NOT NULL,
    at bigint NOT NULL,
    input bigint NOT NULL,
    cache_write bigint NOT NULL,
    cache_read bigint NOT NULL,
    output bigint NOT NULL,
    cost bigint,
    requests bigint NOT NULL,
    doubt integer NOT NULL,
    pushed double precision NOT NULL DEFAULT date_part('epoch', statement_timestamp()),
    day integer GENERATED ALWAYS AS (at / 86400000) STORED,
    person text COLLATE "C" NOT NULL DEFAULT current_user,
    model text COLLATE "C" NOT NULL,
    billing text COLLATE "C" NOT NULL,
    evidence text COLLATE "C" NOT NULL
);
-- None starts with the person, so that a planner without statistics cannot take the wrong one.
CREATE INDEX ON turns (key, person);
CREATE INDEX ON turns (conversation, person);
CREATE INDEX ON turns (day, person);

CREATE TABLE layers (
    person text COLLATE "C" NOT NULL DEFAULT current_user,
    conversation bigint NOT NULL,
    layer text COLLATE "C" NOT NULL,
    calls bigint NOT NULL,
    added double precision NOT NULL,
    carried double precision NOT NULL,
    cost double precision NOT NULL
);
CREATE INDEX ON layers (conversation, person);

-- The turns that count, summed at three sizes. See tiers.py. Only tier 0 has conversations.
CREATE TABLE rollup (
    tier integer NOT NULL,
    quarter integer NOT NULL,
    conversation bigint NOT NULL,
    turns bigint NOT NULL,
    requests bigint NOT NULL,
    input bigint NOT NULL,
    cache_write bigint NOT NULL,
    cache_read bigint NOT NULL,
    output bigint NOT NULL,
    cost bigint NOT NULL,
    unpriced bigint NOT NULL,
    first_at bigint NOT NULL,
    last_at bigint NOT NULL,
    person text COLLATE "C" NOT NULL,
    agent text COLLATE "C" NOT NULL,
    project text COLLATE "C" NOT NULL,
    model text COLLATE "C" NOT NULL,
    billing text COLLATE "C" NOT NULL,
    evidence text COLLATE "C" NOT NULL
);
CREATE INDEX ON rollup (tier, quarter, person);

CREATE FUNCTION is_viewer(who text) RETURNS boolean
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS 'SELECT EXISTS (SELECT FROM scrimp.members WHERE person = who AND viewer)';

DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['members', 'conversations', 'turns', 'layers', 'rollup'] LOOP
        EXECUTE format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY', name);
        EXECUTE format('CREATE POLICY own ON %I USING (person = current_user::text)', name);
        EXECUTE format(
            'CREATE POLICY viewers ON %I FOR SELECT USING ((SELECT is_viewer(current_user::text)))',
            name);
    END LOOP;
END $$;
