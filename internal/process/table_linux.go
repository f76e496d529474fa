package process

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"time"
)

// processTable lists the live processes.
func processTable() (entries []tableEntry) {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return nil // /proc belongs to another pid namespace
	}
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(-1)
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		fields := statFields(pid)
		const threads = 17 // a process whose first thread has ended looks like a zombie
		if len(fields) <= threads || fields[0] == "Z" && fields[threads] == "1" {
			continue
		}
		parent, _ := strconv.Atoi(fields[1])
		session, _ := strconv.Atoi(fields[3])
		entries = append(entries, tableEntry{pid: pid, parent: parent, session: session})
	}
	return entries
}

// statFields returns what follows the name in "pid (name) state parent group session ...". The name can be any text.
func statFields(pid int) []string {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
}

// tick is the unit of processor time in /proc, on every architecture that Go has.
const tick = 10 * time.Millisecond

func usageOf(pids []int) (usage Usage) {
	for _, pid := range pids {
		fields := statFields(pid)
		const times, pages = 11, 21 // four times: its own and its ended children's
		if len(fields) <= pages {
			continue
		}
		for _, field := range fields[times : times+4] {
			ticks, _ := strconv.Atoi(field)
			usage.CPU += time.Duration(ticks) * tick
		}
		resident, _ := strconv.ParseInt(fields[pages], 10, 64)
		usage.Memory += resident * int64(os.Getpagesize())
	}
	return usage
}
