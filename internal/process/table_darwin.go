package process

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const zombie = 5 // SZOMB

// processTable lists the live processes.
func processTable() (entries []tableEntry) {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range all {
		pid := int(all[i].Proc.P_pid)
		if pid == 0 || all[i].Proc.P_stat == zombie {
			continue
		}
		if session, err := unix.Getsid(pid); err == nil {
			entries = append(entries, tableEntry{pid: pid, parent: int(all[i].Eproc.Ppid), session: session})
		}
	}
	return entries
}

// usageOf asks ps, since the system call for it needs cgo.
func usageOf(pids []int) (usage Usage) {
	if len(pids) == 0 {
		return usage
	}
	arguments := []string{"-o", "rss=,time="}
	for _, pid := range pids {
		arguments = append(arguments, "-p", strconv.Itoa(pid))
	}
	ps := exec.Command("/bin/ps", arguments...)
	ps.Env = []string{"LC_ALL=C"}
	listed, _ := ps.Output()
	for line := range strings.Lines(string(listed)) {
		var kilobytes int64
		var minutes, seconds float64
		if _, err := fmt.Sscanf(line, "%d %f:%f", &kilobytes, &minutes, &seconds); err == nil {
			usage.Memory += kilobytes << 10
			usage.CPU += time.Duration((60*minutes + seconds) * float64(time.Second))
		}
	}
	return usage
}
