SELECT signals.id, kind, title, url, first_seen, snapshot_hash, withdrawn AS "withdrawn:bool",
    source, published, text AS snapshot
FROM signals
JOIN editions ON editions.id = (SELECT max(id) FROM editions WHERE signal = signals.id)
JOIN snapshots ON hash = snapshot_hash
ORDER BY signals.rowid
