// Package metrics counts what a long-running process does, for Prometheus.
//
// Every method may be called from any goroutine, and on a nil [*Metrics], where
// it does nothing.
package metrics

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Metrics holds the metrics of one process.
type Metrics struct {
	registry *prometheus.Registry
	commits  *commits
	tools    *tools
}

// New returns metrics that have counted nothing yet.
func New() *Metrics { return newAt(time.Now) }

func newAt(now func() time.Time) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	define := definer{promauto.With(registry)}
	return &Metrics{registry: registry, commits: newCommits(define, now), tools: newTools(define)}
}

// definer makes and registers metrics.
type definer struct{ factory promauto.Factory }

func (d definer) counter(name, help string, labels ...string) *prometheus.CounterVec {
	return d.factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

func (d definer) histogram(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	return d.factory.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
}

func (d definer) gauge(name, help string, read func() float64) {
	d.factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
}

// Listen serves /healthz, /readyz and /metrics until ctx ends, and returns the
// address that it took. The process is ready while ready returns nil. It may be
// called once.
func (m *Metrics) Listen(ctx context.Context, addr string, ready func() error) (net.Addr, error) {
	if m == nil {
		return nil, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("cannot serve metrics on %q: %w; give a free HOST:PORT, such as 127.0.0.1:9464", addr, err)
	}
	m.registry.MustRegister(prometheus.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "kamaji_ready", Help: "1 while /readyz succeeds, and 0 while it fails."},
		func() float64 {
			if ready() != nil {
				return 0
			}
			return 1
		}))

	routes := http.NewServeMux()
	routes.Handle("GET /healthz", probe(func() error { return nil }))
	routes.Handle("GET /readyz", probe(ready))
	routes.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute}
	go func() { _ = server.Serve(listener) }() // a failure shows as a failed scrape
	context.AfterFunc(ctx, func() { _ = server.Close() })
	return listener.Addr(), nil
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
