# How .ci/run does its steps: side by side, with each one's output in one piece.

# With job control, a step in the background has its own process group, and does not ignore SIGINT.
set -m
outcome=failed
logs=$(mktemp -d)
touch "$logs/times" "$logs/failed"

finish() {
  for job in $(jobs -p); do kill -- "-$job" 2>/dev/null || true; done
  echo "== Seconds on the clock, in user code and in the kernel"
  sort -rn "$logs/times"
  for log in "$logs"/running.*; do
    if [ -e "$log" ]; then sed '1s/^/== UNFINISHED: /' "$log"; fi
  done
  sed 's/^/== FAILED: /' "$logs/failed"
  rm -rf "$logs"
  echo "== $outcome in ${SECONDS}s"
}
trap finish EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

record() {
  local log timing status=0 began=$SECONDS TIMEFORMAT="%0R %0U %0S"
  log=$(mktemp "$logs/running.XXXXXX")
  timing=$(mktemp "$logs/timing.XXXXXX")
  echo "$*" >"$log"
  { time "$@" </dev/null >>"$log" 2>&1; } 2>"$timing" || status=$?
  printf '%5s %5s %5s  %s\n' $(tail -n 1 "$timing") "$*" >>"$logs/times"
  if [ $status != 0 ]; then echo "$*" >>"$logs/failed"; fi
  flock "$logs/times" sed "1s/.*/== & (exit $status, from ${began}s to ${SECONDS}s)/" "$log"
  rm "$log"
}

# start COMMAND...: runs it in the background, and then prints how long it took and what it said.
start() { record "$@" & }

# await [PID]: waits for that step, or for all. It fails if any step has failed so far.
# The answer of `wait` is not used, because bash forgets how a process ended once its id has been used again.
await() {
  wait "$@" 2>/dev/null || true
  [ ! -s "$logs/failed" ]
}

step() {
  start "$@"
  await $!
}

# side_by_side WIDTH LINE...: runs the lines in order, at most WIDTH at once. All run, even if one fails.
side_by_side() {
  local width=$1 line
  shift
  for line; do
    while [ "$(jobs -pr | wc -l)" -ge "$width" ]; do sleep 0.2; done
    eval "start $line"
  done
  await
  # A step that was killed has reported nothing.
  [ -z "$(find "$logs" -name 'running.*')" ]
}
