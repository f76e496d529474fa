package process

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"github.com/kamaji/kamaji/workspace/sandbox"
)

// watchdogScript keeps a set of sessions, and kills them when its input ends,
// which happens however Kamaji ends. It is a shell, not a second copy of Kamaji,
// to cost a millisecond and a megabyte.
//
// It freezes the processes before it kills any, so that none forks unseen or is
// orphaned before it is found. Without a /proc of its own it reaches the sessions' first
// process groups only.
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

// register runs in a command's own shell before anything else. The shell holds
// the watchdog's pipe open until it has written, so the watchdog cannot miss a
// command that starts just as Kamaji is killed.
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
		w.tell("+", session)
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

func (w *watchdog) tell(change string, session int) {
	if w.input != nil {
		_, _ = fmt.Fprintln(w.input, change, session)
	}
}

// release forgets a session that has ended, whose number may be used again.
func (w *watchdog) release(session int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.known[session] {
		delete(w.known, session)
		w.tell("-", session)
	}
}

// close dismisses the watchdog, whose work has been done for it.
func (w *watchdog) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.input != nil {
		w.tell(".", 0)
		_ = w.input.Close()
		w.input = nil
	}
}
