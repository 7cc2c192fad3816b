# Questions about orders.csv, whose columns are customer, product and price.

total() {
  sum=0
  while IFS=, read -r customer product price; do
    sum=$((sum + price))
  done <orders.csv
  echo $sum
}

# Prints each value of one column once, on one line.
distinct() {
  echo $(cut -d, -f"$1" orders.csv | sed '/^#/d' | sort -u)
}
