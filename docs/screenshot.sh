#!/bin/sh
# Makes docs/dashboard.svg: runs `kamaji demo` in tmux, and draws the board once its tasks
# are in different states. Run it from the project's root.
set -eu
scratch=$(mktemp -d)
terminal() { tmux -u -S "$scratch/tmux" -f /dev/null "$@"; }
shows() { terminal capture-pane -p | grep -qF "$1"; }
trap 'terminal kill-server; rm -rf "$scratch"' EXIT

go build -o "$scratch/" ./cmd/kamaji ./dashboard/internal/screenshot
terminal new-session -d -x 116 -y 28 \
	env -u NO_COLOR LANG=C.UTF-8 TERM=xterm-256color HOME="$scratch" TMPDIR="$scratch" KAMAJI_HOME="$scratch/state" "$scratch/kamaji" demo
for _ in $(seq 300); do
	sleep 0.1
	if shows "2 need you · 1 ready for review · 1 working"; then
		terminal send-keys Home Down # to the team, which is the second that waits
		sleep 0.5
		terminal capture-pane -e -N -p | "$scratch/screenshot" >docs/dashboard.svg
		exit
	fi
done
echo "the demo's board never showed those states" >&2
exit 1
