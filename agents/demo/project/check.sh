. ./bill.sh

status=0
expect() {
  if [ "$2" = "$3" ]; then
    echo "ok    $1"
  else
    echo "FAIL  $1: got '$2', want '$3'"
    status=1
  fi
}

expect subtotal "$(subtotal 25 4)" 100
expect discount "$(discounted 100)" 90
expect receipt "$(receipt 25 4)" "4 guests: 90 coins"
exit $status
