# The bathhouse's bills. Prices are in coins.

# subtotal PRICE GUESTS
subtotal() {
  echo $(($1 + $2))
}

# A bill of 100 coins or more gets a tenth off.
discounted() {
  if [ "$1" -gt 100 ]; then
    echo $(($1 - $1 / 10))
  else
    echo "$1"
  fi
}

# receipt PRICE GUESTS
receipt() {
  echo "$2 guests: $(subtotal "$1" "$2") coins"
}
