# shellcheck shell=bash
# Dumps the database to $BACKUP_DIR/$KIND-<time>.dump. If $KEEP is set, only that many dumps of the kind stay.
set -euo pipefail
cd "$BACKUP_DIR"

# What killed runs have left. A run that is under way keeps touching its file.
find . -maxdepth 1 -name '.partial-*' -mmin +720 -delete

# A dump gets its name only once it is whole: pg_dump syncs the file before it ends.
partial=$(mktemp .partial-XXXXXXXX)
trap 'rm -f "$partial"' EXIT
pg_dump --format=custom --file="$partial"
dump=$KIND-$(date -u +%Y%m%dT%H%M%SZ).dump
mv "$partial" "$dump"
sync "$dump" .
echo "wrote $dump"

if [ -n "${KEEP:-}" ]; then
    dumps=("$KIND"-*.dump)
    for ((oldest = 0; oldest < ${#dumps[@]} - KEEP; oldest++)); do
        rm -v "${dumps[oldest]}"
    done
fi
