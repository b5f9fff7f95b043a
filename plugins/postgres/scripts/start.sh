# shellcheck shell=bash
# Starts the server, on a new data folder if there is none. The arguments are the server's.
set -euo pipefail

# A first start that is cut short must not leave half a data folder behind.
if [ ! -e "$PGDATA" ]; then
    rm -rf "$PGDATA.new"
    initdb --pgdata="$PGDATA.new" --username=postgres --encoding=UTF8 --auth=reject --data-checksums --no-instructions
    mv "$PGDATA.new" "$PGDATA"
fi

# The kubelet opens volumes to the Pod's group, which the server accepts for neither its data nor its key.
chmod 700 "$PGDATA"
install -m 600 "$TLS_DIR/tls.key" "$RUN_DIR/tls.key"

# At every start, so that losing the Secret locks nobody out. The settings keep the statement out of the log.
quote="'"
printf "ALTER ROLE postgres PASSWORD '%s'\n" "${ADMIN_PASSWORD//$quote/$quote$quote}" |
    postgres --single -c exit_on_error=on -c log_min_error_statement=panic -c log_statement=none \
        -c log_min_duration_statement=-1 -c shared_preload_libraries= template1 >/dev/null
unset ADMIN_PASSWORD

exec postgres -c hba_file="$(dirname "$0")/pg_hba.conf" -c unix_socket_directories="$RUN_DIR" \
    -c ssl=on -c ssl_cert_file="$TLS_DIR/tls.crt" -c ssl_key_file="$RUN_DIR/tls.key" "$@"
