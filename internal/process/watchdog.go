package process

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"github.com/kamaji/kamaji/workspace/sandbox"
)

// watchdogScript tracks a set of sessions and kills them when its input closes, which happens however Kamaji ends. It
// is a shell script because that costs only a millisecond and a megabyte.
//
// It stops all processes before killing any, so that none can fork or be orphaned during the search. Without a /proc of
// its own it reaches only each session's first process group.
const watchdogScript = `trap '' HUP INT TERM
while read -r change id; do
	case $change in
	+) eval "session_$id=1" ;;
	-) unset "session_$id" ;;
	.) exit ;;
	esac
done
sessions=' '
for word in $(set); do
	case $word in session_*=*) word=${word%=*}; sessions="$sessions${word#*_} " ;; esac
done
[ "$sessions" = ' ' ] && exit
for id in $sessions; do kill -s STOP -- "-$id"; done
found=' ' grew=
read -r id line </proc/self/stat && [ "$id" = $$ ] && grew=yes
while [ "$grew" ]; do
	grew=
	for stat in /proc/[0-9]*/stat; do
		read -r line <"$stat" || continue
		id=${line%% *}
		set -f; set -- ${line##*) }; set +f
		case $found in *" $id "*) continue ;; *" $2 "*) [ "$4" = "$id" ] && sessions="$sessions$id " ;; esac
		case $sessions in *" $4 "*) kill -s STOP "$id"; found="$found$id " grew=yes ;; esac
	done
done
for id in $sessions; do kill -s KILL -- "-$id"; done
for id in $found; do kill -s KILL "$id"; done`

// register runs first in a command's shell. The shell holds the watchdog's pipe open until it has written, so the
// watchdog cannot miss a command that starts just as Kamaji is killed.
const register = `echo + $$ >&4 || exit 125; exec 4>&-; `

type watchdog struct {
	mu    sync.Mutex
	pid   int
	input *os.File
	known map[int]bool
}

// start starts a shell whose script begins with register.
func (w *watchdog) start(program sandbox.Program) (sandbox.Child, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.ensure(); err != nil {
		return sandbox.Child{}, fmt.Errorf("start the watchdog: %w", err)
	}
	command := &exec.Cmd{
		Path: program.Argv[0], Args: program.Argv, Dir: program.Dir, Env: program.Env,
		Stdout: program.Files[1], Stderr: program.Files[2], ExtraFiles: []*os.File{program.Extra, w.input},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if program.Files[0] != nil {
		command.Stdin = program.Files[0]
	}
	if err := command.Start(); err != nil {
		return sandbox.Child{}, fmt.Errorf("start the command: %w", err)
	}
	w.known[command.Process.Pid] = true
	return sandbox.Child{PID: command.Process.Pid, Wait: func() syscall.WaitStatus {
		_ = command.Wait()
		if command.ProcessState == nil {
			return sandbox.Killed
		}
		status, _ := command.ProcessState.Sys().(syscall.WaitStatus)
		return status
	}}, nil
}

// ensure starts the watchdog on first use, and again if it has been killed.
func (w *watchdog) ensure() error {
	if w.input != nil {
		return nil
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	command := exec.Command(posixShell, "-c", watchdogScript, "kamaji-watchdog")
	command.Stdin, command.Dir, command.Env = reader, "/", []string{}
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := command.Start(); err != nil {
		_ = writer.Close()
		return err
	}
	w.pid, w.input = command.Process.Pid, writer
	if w.known == nil {
		w.known = map[int]bool{}
	}
	for session := range w.known {
		w.send("+", session)
	}
	go func() {
		_ = command.Wait()
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.input == writer {
			_ = writer.Close()
			w.input = nil
			if len(w.known) > 0 {
				_ = w.ensure() // the next command tries again, and reports a failure
			}
		}
	}()
	return nil
}

func (w *watchdog) send(change string, session int) {
	if w.input != nil {
		_, _ = fmt.Fprintln(w.input, change, session)
	}
}

// release forgets a session that has ended, since its id may be reused.
func (w *watchdog) release(session int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.known[session] {
		delete(w.known, session)
		w.send("-", session)
	}
}

// close ends the watchdog without having it kill anything.
func (w *watchdog) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.input != nil {
		w.send(".", 0)
		_ = w.input.Close()
		w.input = nil
	}
}
