# shellcheck shell=bash
# Waits for the server, then runs the command in the arguments. The environment says how to connect.
set -euo pipefail

until pg_isready --quiet; do
    if [ "$SECONDS" -ge 120 ]; then
        echo "the server at $PGHOST does not answer" >&2
        # As psql does for a lost connection, after which a Job tries again.
        exit 2
    fi
    sleep 2
done

exec "$@"
