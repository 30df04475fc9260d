-- Every call to a model: its reply, its error, or why it was not sent.
CREATE TABLE calls (
    id INTEGER PRIMARY KEY,
    date TEXT NOT NULL,
    at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
    purpose TEXT NOT NULL,
    judge TEXT NOT NULL,
    mode TEXT NOT NULL CHECK (mode IN ('llm', 'simulated')),
    -- Set only on a usable reply that a later run may reuse.
    reuse_key TEXT,
    attempts INTEGER NOT NULL,  -- 0: not sent
    status INTEGER,
    u_reason TEXT,
    error TEXT,
    served_model TEXT,
    fingerprint TEXT,
    tokens_in INTEGER,
    tokens_out INTEGER,
    cost REAL,
    latency REAL,
    request TEXT NOT NULL,
    reply TEXT,
    UNIQUE (id, mode),
    CONSTRAINT a_call_has_a_reply_or_an_error CHECK (reply IS NOT NULL OR error IS NOT NULL),
    CONSTRAINT a_failed_call_has_its_reason CHECK ((u_reason IS NULL) = (error IS NULL)),
    CONSTRAINT u_is_never_reused CHECK (reuse_key IS NULL OR u_reason IS NULL)
) STRICT;

CREATE INDEX calls_by_reuse_key ON calls (reuse_key) WHERE reuse_key IS NOT NULL;

-- What each provider said it served, once a night, so that the watch need not read the calls.
CREATE TABLE served (
    judge TEXT NOT NULL,
    date TEXT NOT NULL,
    served_model TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    UNIQUE (judge, date, served_model, fingerprint)
) STRICT;

CREATE TRIGGER calls_note_what_was_served AFTER INSERT ON calls WHEN new.served_model IS NOT NULL
BEGIN
    INSERT OR IGNORE INTO served
    VALUES (new.judge, new.date, new.served_model, coalesce(new.fingerprint, ''));
END;

-- Request parameters that a provider rejected by name, and that are not sent to it again.
CREATE TABLE dropped_parameters (
    endpoint TEXT NOT NULL,  -- a hash of the model's entry and address
    judge TEXT NOT NULL,
    parameter TEXT NOT NULL,
    date TEXT NOT NULL,
    error TEXT NOT NULL
) STRICT;
