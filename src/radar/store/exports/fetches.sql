SELECT date, source, fetch_status, error_code, entries, detail
FROM fetches
ORDER BY id
