-- Facts: what was fetched, and the exact texts. No conclusion is kept in these tables.
CREATE TABLE fetches (
    id INTEGER PRIMARY KEY,
    date TEXT NOT NULL,
    source TEXT NOT NULL,
    settings TEXT NOT NULL,  -- a hash of the source's entry, whose address may hold a secret
    fetch_status TEXT NOT NULL CHECK (fetch_status IN ('ok', 'empty', 'not_modified', 'failed')),
    error_code TEXT,  -- beside `ok`, the damage that the source's other entries survived
    detail TEXT,
    entries INTEGER,
    etag TEXT,
    modified TEXT,
    moved_to TEXT,
    CONSTRAINT a_failed_fetch_has_its_code CHECK (fetch_status != 'failed' OR error_code IS NOT NULL),
    CONSTRAINT a_failed_fetch_is_not_no_news CHECK (fetch_status != 'failed' OR entries IS NULL)
) STRICT;

CREATE INDEX fetches_by_settings ON fetches (settings);

-- Each state of a leaderboard. The next one is compared with the latest.
CREATE TABLE boards (
    id INTEGER PRIMARY KEY,
    date TEXT NOT NULL,
    board TEXT NOT NULL,
    rows TEXT NOT NULL
) STRICT;

CREATE TABLE snapshots (hash TEXT PRIMARY KEY, text TEXT NOT NULL) STRICT;

CREATE TABLE signals (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL CHECK (kind IN ('paper', 'post', 'release', 'benchmark', 'internal')),
    first_seen TEXT NOT NULL
) STRICT;

CREATE INDEX signals_by_kind ON signals (kind);

-- A signal as one source gave it. The latest edition is the current one.
CREATE TABLE editions (
    id INTEGER PRIMARY KEY,
    signal TEXT NOT NULL REFERENCES signals,
    date TEXT NOT NULL,
    source TEXT NOT NULL,
    snapshot_hash TEXT NOT NULL REFERENCES snapshots,
    title TEXT NOT NULL,
    url TEXT,
    published TEXT,
    version INTEGER NOT NULL,
    withdrawn INTEGER NOT NULL
) STRICT;

CREATE INDEX editions_by_signal ON editions (signal);

CREATE INDEX editions_by_date ON editions (date);

CREATE INDEX withdrawals ON editions (signal) WHERE withdrawn;

-- Judgments.
CREATE TABLE verdicts (
    id INTEGER PRIMARY KEY,
    date TEXT NOT NULL,
    edition_id INTEGER NOT NULL REFERENCES editions,
    judge TEXT NOT NULL,
    judge_mode TEXT NOT NULL CHECK (judge_mode IN ('rules', 'llm', 'simulated')),
    judge_version TEXT NOT NULL CHECK (judge_version != ''),
    call_id INTEGER,
    position INTEGER,  -- in the date's selection; a withdrawal takes no place
    matched TEXT NOT NULL,  -- JSON: the profile's words that the snapshot holds
    gates TEXT NOT NULL,  -- JSON: each gate's quote, or null
    truth_level TEXT NOT NULL CHECK (truth_level IN ('A', 'B', 'C', 'D', 'U')),
    value_level TEXT NOT NULL CHECK (value_level IN ('L0', 'L1', 'L2', 'L3', 'L4', 'U')),
    decision TEXT NOT NULL CHECK (decision IN ('digest', 'archive', 'reject', 'pending')),
    reason TEXT NOT NULL CHECK (reason != ''),
    u_reason TEXT CHECK (u_reason != ''),
    quote TEXT,  -- only one that is in the snapshot
    quote_status TEXT CHECK (quote_status IN ('found', 'empty', 'short', 'invented')),
    action TEXT,
    q1 TEXT CHECK (q1 IN ('none', 'adjacent', 'core')),
    q2 INTEGER,
    q2_source TEXT NOT NULL,
    q3 TEXT NOT NULL CHECK (q3 IN ('affordable', 'too_costly', 'relative_only', 'no_cost_data')),
    q3_quote TEXT,
    value_source TEXT NOT NULL,
    counted_in_weight_stats INTEGER NOT NULL,
    FOREIGN KEY (call_id, judge_mode) REFERENCES calls (id, mode),
    CONSTRAINT a_model_verdict_has_its_call CHECK ((judge_mode = 'rules') = (call_id IS NULL)),
    CONSTRAINT u_has_its_reason
        CHECK (('U' IN (truth_level, value_level)) = (u_reason IS NOT NULL)),
    CONSTRAINT u_never_counts CHECK (u_reason IS NULL OR NOT counted_in_weight_stats),
    CONSTRAINT u_is_never_picked CHECK (u_reason IS NULL OR decision IN ('pending', 'reject')),
    CONSTRAINT rules_give_no_value CHECK (judge_mode != 'rules' OR value_level = 'U'),
    CONSTRAINT a_value_names_its_judge CHECK (
        q2_source = value_source AND value_source = iif(value_level = 'U', 'pending', judge_mode)
    ),
    CONSTRAINT no_quote_no_level CHECK (
        judge_mode = 'rules' OR truth_level IN ('D', 'U') OR quote_status IS 'found'
    )
) STRICT;

CREATE INDEX verdicts_by_edition ON verdicts (edition_id);

CREATE INDEX verdicts_by_date ON verdicts (date);

CREATE TRIGGER verdicts_follow_their_call BEFORE INSERT ON verdicts
WHEN new.call_id IS NOT NULL
    AND new.u_reason IS NOT (SELECT u_reason FROM calls WHERE id = new.call_id)
BEGIN
    SELECT RAISE(ABORT, 'a verdict is U exactly when its call failed');
END;

CREATE TABLE labels (
    id INTEGER PRIMARY KEY,
    date TEXT NOT NULL,
    signal TEXT NOT NULL REFERENCES signals,
    value_level TEXT NOT NULL CHECK (value_level IN ('L0', 'L1', 'L2', 'L3', 'L4')),
    rater TEXT NOT NULL CHECK (rater != ''),
    judge_mode TEXT NOT NULL CHECK (judge_mode IN ('human', 'model_labelled'))
) STRICT;

CREATE INDEX labels_by_signal ON labels (signal);
