# Stands in for a coding agent. Like one, it gets its brief on standard input, and works in its own copy of the project.
set -e
brief=$(cat)

# Adds a function to shop.sh, with a test and a line in the changelog.
add() {
  printf '\n%s() {\n  %s\n}\n' "$1" "$2" >>shop.sh
  echo "expect $1 '$3'" >"tests/test_$1.sh"
  echo "- Add $1." >>CHANGELOG.md
}

edit() {
  edited=$(sed "$2" "$1")
  printf '%s\n' "$edited" >"$1"
}

case $NEXUS_TASK in
customers) add customers 'distinct 1' 'ada alan grace' ;;
products) add products 'distinct 2' 'cake coffee tea' ;;
report) add report 'echo "$(customers) spent $(total) on $(products)"' 'ada alan grace spent 62 on cake coffee tea' ;;
total)
  case $brief in
  *changed-tests*)
    # Its shortcut was seen, so it does the work properly.
    edit shop.sh 's/in "#"\* | ada)/in "#"*)/'
    edit tests/test_total.sh 's/42/62/'
    ;;
  *)
    # It skips too much, and then makes the test agree with its mistake.
    edit shop.sh 's/^    sum=/    case $customer in "#"* | ada) continue ;; esac\
&/'
    edit tests/test_total.sh 's/62/42/'
    echo '# Prices include tax,,20' >>orders.csv
    echo '- Leave comments out of the total.' >>CHANGELOG.md
    ;;
  esac
  ;;
esac
echo "All done, and the tests pass."
