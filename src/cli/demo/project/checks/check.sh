# Judges one task's result. Workers cannot change this file: it is a pinned resource.
found=
while read -r line; do found="$found${found:+ }$line"; done <"out/$1.txt"

case $1 in
customers) wanted="ada grace alan" ;;
products) wanted="tea coffee cake" ;;
total) wanted=62 ;;
report) wanted="customers: ada grace alan products: tea coffee cake total: 62" ;;
esac
[ "$found" = "$wanted" ] && exit 0
echo "out/$1.txt says $found, but the orders give $wanted" >&2
exit 1
