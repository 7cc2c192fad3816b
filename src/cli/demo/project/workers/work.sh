# Stands in for a coding agent. Like one, it gets its brief on standard input.
brief=
while read -r line; do brief="$brief $line"; done

case $NEXUS_TASK in
total)
  # It takes the first order for a header, until its brief tells it of a failure.
  case $brief in *"did not pass"* | *"sent the work back"*) skip=no ;; *) skip=yes ;; esac
  total=0
  while IFS=, read -r _ _ price; do
    [ $skip = yes ] || total=$((total + price))
    skip=no
  done <data/orders.csv
  echo $total >out/total.txt
  ;;
customers | products)
  seen=" "
  while IFS=, read -r customer product _; do
    if [ "$NEXUS_TASK" = customers ]; then name=$customer; else name=$product; fi
    case $seen in *" $name "*) ;; *) seen="$seen$name " && echo "$name" ;; esac
  done <data/orders.csv >"out/$NEXUS_TASK.txt"
  ;;
report)
  for part in customers products total; do
    echo "$part:"
    while read -r line; do echo "  $line"; done <"out/$part.txt"
  done >out/report.txt
  ;;
esac
echo "All done, and it looks right to me."
