-- Makes the database, the role that owns it, and the login of one password revision. It can run any number of times.
\getenv database DATABASE
\getenv revision REVISION
\getenv password LOGIN_PASSWORD
\set owner :database _owner
\set login :database _ :revision

-- Whatever the server is set to record, it must not record the password.
\set VERBOSITY terse
SET log_statement = none;
SET log_min_error_statement = panic;
SET log_min_duration_statement = -1;
SET log_min_duration_sample = -1;
SET log_transaction_sample_rate = 0;
SET pg_stat_statements.track_utility = off;

SELECT format('CREATE ROLE %I', :'owner') WHERE to_regrole(:'owner') IS NULL \gexec
SELECT format('CREATE DATABASE %I OWNER %I', :'database', :'owner')
WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = :'database') \gexec

BEGIN;
SELECT format('CREATE ROLE %I IN ROLE %I', :'login', :'owner') WHERE to_regrole(:'login') IS NULL \gexec
-- Its sessions act as the owner, so that what they create is the next login's too.
ALTER ROLE :"login" SET role = :'owner';
ALTER ROLE :"login" LOGIN PASSWORD :'password';
COMMIT;
