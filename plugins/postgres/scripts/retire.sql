-- Closes the logins of earlier revisions. Their open sessions go on. A run that comes late spares any newer login.
\getenv database DATABASE
\getenv revision REVISION

SELECT format('ALTER ROLE %I NOLOGIN PASSWORD NULL', rolname)
FROM pg_roles
WHERE substring(rolname FROM '^' || :'database' || '_([0-9]+)$')::numeric < :'revision'
    AND pg_has_role(oid, :'database' || '_owner', 'MEMBER') \gexec
