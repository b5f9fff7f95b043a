-- Applies one migration, unless the database has it. The change and its record commit together or not at all.
\getenv version VERSION
\getenv checksum CHECKSUM
\getenv sql SQL

BEGIN ISOLATION LEVEL READ COMMITTED;
-- Kubernetes may run two Pods of one Job at once.
SELECT FROM pg_advisory_xact_lock(hashtext('pintle.migrations')) \gset
SET LOCAL client_min_messages = warning;
CREATE SCHEMA IF NOT EXISTS pintle;
CREATE TABLE IF NOT EXISTS pintle.migrations (
    version bigint PRIMARY KEY,
    checksum text NOT NULL,
    applied_at timestamptz NOT NULL DEFAULT now()
);
RESET client_min_messages;

SELECT coalesce(bool_or(version = :'version' AND checksum = :'checksum'), false) AS is_applied,
    coalesce(bool_or(version >= :'version'), false) AS is_taken
FROM pintle.migrations \gset

\if :is_applied
    \echo version :version is applied already
\elif :is_taken
    DO $$ BEGIN RAISE 'the database has this version with other SQL, or a later one: see pintle.migrations'; END $$;
\else
    INSERT INTO pintle.migrations (version, checksum) VALUES (:'version', :'checksum');
    -- EXECUTE refuses COMMIT, so the migration cannot end the transaction halfway.
    SELECT format('DO %L', format('BEGIN EXECUTE %L; END', :'sql')) \gexec
\endif
COMMIT;
