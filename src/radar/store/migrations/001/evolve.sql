-- A round is written step by step, so that a killed one can go on: its start, its proposal, its
-- held-out look, its result.
CREATE TABLE rounds (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    number INTEGER NOT NULL,
    date TEXT NOT NULL,
    basis TEXT NOT NULL,  -- a hash of the incumbent, scenarios, target, tasks, panel and gate
    incumbent TEXT NOT NULL,
    simulated INTEGER NOT NULL,
    UNIQUE (name, number)
) STRICT;

CREATE TABLE proposals (
    round_id INTEGER PRIMARY KEY REFERENCES rounds,
    candidate TEXT NOT NULL CHECK (candidate != ''),
    source TEXT NOT NULL CHECK (source IN ('generator', 'prompt_file', 'retry')),
    rationale TEXT,
    call_id INTEGER REFERENCES calls,
    CONSTRAINT a_generator_has_its_call CHECK ((source = 'generator') = (call_id IS NOT NULL))
) STRICT;

-- Written before any held-out scenario is run. `scenarios` is a JSON list of their inputs' hashes.
CREATE TABLE looks (
    round_id INTEGER PRIMARY KEY REFERENCES proposals,
    look INTEGER NOT NULL CHECK (look > 0),
    scenarios TEXT NOT NULL
) STRICT;

CREATE TABLE round_results (
    round_id INTEGER PRIMARY KEY REFERENCES rounds,
    decision TEXT NOT NULL CHECK (
        decision IN ('deploy', 'no_significant_difference', 'too_small', 'worse', 'undetermined')
    ),
    reason TEXT NOT NULL CHECK (reason != ''),
    evidence TEXT NOT NULL CHECK (json_valid(evidence))
) STRICT;

-- The round that paid for each call.
CREATE TABLE round_calls (
    call_id INTEGER PRIMARY KEY REFERENCES calls,
    round_id INTEGER NOT NULL REFERENCES rounds
) STRICT;

CREATE INDEX round_calls_by_round ON round_calls (round_id);

-- Hashes of the inputs that a prompt was tuned on. They can never be held out again.
CREATE TABLE worked_scenarios (
    name TEXT NOT NULL,
    hash TEXT NOT NULL,
    PRIMARY KEY (name, hash)
) STRICT;

-- A name's last row is its live prompt. `start` is the user's own, from the prompt file.
-- A rollback's round is the one that it undoes.
CREATE TABLE deployments (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    date TEXT NOT NULL,
    action TEXT NOT NULL CHECK (action IN ('start', 'deploy', 'rollback')),
    prompt TEXT NOT NULL,
    round_id INTEGER REFERENCES round_results,
    UNIQUE (round_id, action),
    CONSTRAINT only_the_start_has_no_round CHECK ((action = 'start') = (round_id IS NULL))
) STRICT;

CREATE TRIGGER only_a_confirmed_win_deploys BEFORE INSERT ON deployments WHEN new.action = 'deploy'
BEGIN
    SELECT RAISE(ABORT, 'only a confirmed win deploys') WHERE NOT EXISTS (
        SELECT 1 FROM round_results JOIN looks USING (round_id) JOIN proposals USING (round_id)
        WHERE round_id = new.round_id AND decision = 'deploy' AND candidate = new.prompt
    );
END;
