-- A task is a name, a rubric and a scale. One that only has comparisons may lack the scale.
CREATE TABLE tasks (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    hash TEXT NOT NULL UNIQUE,
    rubric TEXT NOT NULL,
    low REAL,
    high REAL,
    binary INTEGER NOT NULL
) STRICT;

CREATE TABLE judges (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL CHECK (name != ''),
    version TEXT NOT NULL,
    mode TEXT NOT NULL
        CHECK (mode IN ('llm', 'human', 'model_labelled', 'imported', 'simulated')),
    model TEXT,
    lab TEXT,
    UNIQUE (name, version),
    UNIQUE (id, mode)
) STRICT;

-- `key` is set only on an output that came without its text, and tells it from others with the
-- same ids: its date, or the hash of a text that another store holds.
CREATE TABLE outputs (
    id INTEGER PRIMARY KEY,
    task TEXT NOT NULL,
    item TEXT NOT NULL,
    model TEXT NOT NULL,
    key TEXT,
    cluster TEXT,
    model_lab TEXT
) STRICT;

CREATE INDEX outputs_by_ids ON outputs (item, model, task);

CREATE TABLE texts (
    hash TEXT PRIMARY KEY,
    input TEXT,
    output TEXT NOT NULL,
    context TEXT,
    reference TEXT
) STRICT;

CREATE TABLE output_texts (
    output_id INTEGER PRIMARY KEY REFERENCES outputs,
    hash TEXT NOT NULL REFERENCES texts
) STRICT;

CREATE TABLE imports (
    id INTEGER PRIMARY KEY,
    at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
    batch INTEGER NOT NULL DEFAULT 0,  -- shared by the files of one command
    file TEXT NOT NULL,
    hash TEXT NOT NULL
) STRICT;

CREATE TABLE gradings (
    id INTEGER PRIMARY KEY,
    task_id INTEGER NOT NULL REFERENCES tasks,
    output_id INTEGER NOT NULL REFERENCES outputs,
    judge_id INTEGER NOT NULL,
    judge_mode TEXT NOT NULL,
    date TEXT,
    route TEXT NOT NULL CHECK (route IN ('panel', 'drawn', 'imported', 'picked')),
    purpose TEXT NOT NULL CHECK (purpose IN ('live', 'shadow', 'anchor', 'evolution')),
    score REAL,
    u_reason TEXT CHECK (u_reason != ''),
    call_id INTEGER,
    import_id INTEGER REFERENCES imports,
    FOREIGN KEY (judge_id, judge_mode) REFERENCES judges (id, mode),
    FOREIGN KEY (call_id, judge_mode) REFERENCES calls (id, mode),
    CONSTRAINT a_score_or_a_reason_for_u CHECK ((score IS NULL) = (u_reason IS NOT NULL)),
    CONSTRAINT llm_has_its_call CHECK (judge_mode != 'llm' OR call_id IS NOT NULL),
    CONSTRAINT imported_has_its_file CHECK (judge_mode != 'imported' OR import_id IS NOT NULL)
) STRICT;

CREATE INDEX gradings_by_output ON gradings (output_id, judge_id);

CREATE INDEX gradings_left_u ON gradings (judge_id, output_id) WHERE u_reason IS NOT NULL;

CREATE TRIGGER a_failed_call_gives_no_score BEFORE INSERT ON gradings
WHEN new.call_id IS NOT NULL AND new.score IS NOT NULL
BEGIN
    SELECT RAISE(ABORT, 'a failed call gives no score')
    FROM calls WHERE id = new.call_id AND u_reason IS NOT NULL;
END;

-- Apart from the gradings, so that statistics read no texts.
CREATE TABLE reasons (
    grading_id INTEGER PRIMARY KEY REFERENCES gradings,
    reason TEXT NOT NULL
) STRICT;

-- output_a was shown first.
CREATE TABLE comparisons (
    id INTEGER PRIMARY KEY,
    task_id INTEGER NOT NULL REFERENCES tasks,
    output_a INTEGER NOT NULL REFERENCES outputs,
    output_b INTEGER NOT NULL REFERENCES outputs,
    judge_id INTEGER NOT NULL,
    judge_mode TEXT NOT NULL,
    date TEXT,
    purpose TEXT NOT NULL CHECK (purpose IN ('live', 'shadow', 'anchor', 'evolution')),
    winner TEXT CHECK (winner IN ('a', 'b', 'tie')),
    u_reason TEXT CHECK (u_reason != ''),
    call_id INTEGER,
    import_id INTEGER REFERENCES imports,
    reason TEXT,
    FOREIGN KEY (judge_id, judge_mode) REFERENCES judges (id, mode),
    FOREIGN KEY (call_id, judge_mode) REFERENCES calls (id, mode),
    CONSTRAINT a_winner_or_a_reason_for_u CHECK ((winner IS NULL) = (u_reason IS NOT NULL)),
    CONSTRAINT llm_has_its_call CHECK (judge_mode != 'llm' OR call_id IS NOT NULL),
    CONSTRAINT imported_has_its_file CHECK (judge_mode != 'imported' OR import_id IS NOT NULL)
) STRICT;

CREATE INDEX comparisons_by_output ON comparisons (output_a, output_b, judge_id);

-- Imported verdicts that a later import corrected. They stay, and count for nothing.
CREATE TABLE replaced (
    kind TEXT NOT NULL CHECK (kind IN ('gradings', 'comparisons')),
    verdict_id INTEGER NOT NULL,
    import_id INTEGER NOT NULL REFERENCES imports,
    PRIMARY KEY (kind, verdict_id)
) STRICT;

-- Every change of the panel appends a snapshot; the last is in force.
CREATE TABLE panels (
    id INTEGER PRIMARY KEY,
    effective TEXT NOT NULL,
    reason TEXT NOT NULL CHECK (reason != ''),
    provisional INTEGER NOT NULL
) STRICT;

CREATE TABLE seats (
    panel_id INTEGER NOT NULL REFERENCES panels,
    judge_id INTEGER NOT NULL REFERENCES judges,
    PRIMARY KEY (panel_id, judge_id)
) STRICT;
