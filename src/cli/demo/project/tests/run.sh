# Runs every test, and fails if any does.
. ./shop.sh
status=0

expect() {
  found=$($1)
  [ "$found" = "$2" ] || { echo "$1 gives $found, not $2"; status=1; }
}

for file in tests/test_*.sh; do . "./$file"; done
exit $status
