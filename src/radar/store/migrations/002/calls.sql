-- Dollars counted against a cap: the cost, or an estimate where the provider gave no token counts.
ALTER TABLE calls ADD COLUMN billable REAL;

-- To see whether a judge went on answering after a call had failed.
CREATE INDEX calls_answered ON calls (judge, date) WHERE u_reason IS NULL;

-- What is sent in place of a refused parameter. With none, the parameter is left out.
ALTER TABLE dropped_parameters ADD COLUMN replacement TEXT;

-- A team's own judge prompt, which is part of the task's version.
ALTER TABLE tasks ADD COLUMN prompt TEXT NOT NULL DEFAULT '';
