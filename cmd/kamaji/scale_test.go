package main

import (
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kamaji/kamaji/bus/natstest"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models/scripted"
)

// BenchmarkThousandSessions holds 1,000 turns open on one serve process. When all have
// reached the model, each reads a file 20 times, as fast as it can.
func BenchmarkThousandSessions(b *testing.B) {
	b.Run("nodes=1", func(b *testing.B) { holdSessions(b, natstest.Server(b, natstest.JetStream), nil) })
	b.Run("nodes=3", func(b *testing.B) {
		nodes, urls := natstest.Cluster(b)
		holdSessions(b, urls, nodes)
	})
}

func holdSessions(b *testing.B, urls string, nodes []*natstest.Node) {
	const sessions, steps = 1000, 20
	u := newUser(b)
	u.Env["KAMAJI_NATS_URL"] = urls
	u.Put("file", strings.Repeat("a line of forty characters, or near it.\n", 50))
	var opened, answered sync.WaitGroup
	opened.Add(sessions)
	answered.Add(sessions)
	u.answer(func(_ string, done int) events.ModelReplied {
		switch done {
		case 0:
			opened.Done()
			opened.Wait()
		case steps:
			answered.Done()
			return scripted.Say("done")
		}
		return scripted.Use("view", fmt.Sprintf(`{"file_path":"file","limit":%d}`, 100+done))
	})
	serve, worker, front := u.launch("serve"), u.launch("worker"), u.frontEnd()
	var submitting sync.WaitGroup
	const submitters = 20
	for range submitters {
		submitting.Go(func() {
			for range sessions / submitters {
				request := front.Turn(front.NewSession(), events.GoalAnswer)
				request.Message.Text, request.Detach = "read it", true
				if _, err := protocol.RunTurn.Call(b.Context(), front.Bus, request); err != nil {
					b.Error(err)
					opened.Done()
				}
			}
		})
	}
	submitting.Wait()
	opened.Wait()
	if b.Failed() {
		return
	}
	began := time.Now()
	answered.Wait()
	b.ReportMetric(sessions*steps/time.Since(began).Seconds(), "steps/s")
	for strings.Count(serve.logged(), `"reason":"done"`) < sessions {
		time.Sleep(100 * time.Millisecond)
	}
	b.ReportMetric(0, "ns/op")
	for _, s := range []*service{worker, serve} {
		s.End(syscall.SIGTERM)
		used := s.running.ProcessState
		b.ReportMetric(kamajitest.PeakMB(used.SysUsage().(*syscall.Rusage)), s.args[0]+"-MB")
		b.ReportMetric((used.UserTime()+used.SystemTime()).Seconds()*1000/(sessions*steps), s.args[0]+"-cpu-ms/step")
	}
	var cpu time.Duration
	for _, node := range nodes {
		node.End(syscall.SIGKILL)
		cpu += node.CPU()
	}
	if cpu > 0 {
		b.ReportMetric(cpu.Seconds()*1000/(sessions*steps), "nodes-cpu-ms/step")
	}
}
