-- Some requests have no key that the proxy and a log share. See `_PAIRED` in pushing.py.
ALTER TABLE conversations ADD COLUMN machine bigint NOT NULL DEFAULT 0;
ALTER TABLE turns ADD COLUMN only_in text COLLATE "C" NOT NULL DEFAULT '';
CREATE INDEX ON turns (input, at) WHERE only_in != '';
