// Package collector exports the recorder's metrics through a Prometheus registry:
//
//	prometheus.MustRegister(collector.New(collector.Options{Histograms: []string{"main.handle*"}}))
//
// It is apart from package web, which serves the same metrics itself, because
// importing the Prometheus client puts expvar's /debug/vars on the default mux.
// This package registers nothing of its own. docs/web.md lists the metrics.
package collector

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/contrail/contrail/agent"
	"github.com/contrail/contrail/agent/web/internal/metrics"
)

// Options configures a collector. The zero value exports no histogram.
type Options struct {
	// Histograms holds patterns, in which * matches any text, of the functions and
	// regions that get a latency histogram. The first 64 that match get one, and the
	// budget never mutes them, so leave out functions that are called very often.
	Histograms []string
	// Buckets holds the histograms' upper bounds. By default there are 20, from 1 µs to 10 s.
	Buckets []time.Duration
}

type collector struct {
	status            []*prometheus.Desc // of metrics.All
	duration, omitted *prometheus.Desc
	histograms        *metrics.Histograms
}

// New returns a collector. Its histograms count from now to the end of the
// process, whenever the agent records, so make one and keep it.
func New(o Options) prometheus.Collector {
	c := &collector{
		duration:   prometheus.NewDesc(metrics.DurationName, metrics.DurationHelp, []string{metrics.DurationLabel}, nil),
		omitted:    prometheus.NewDesc(metrics.OmittedName, metrics.OmittedHelp, nil, nil),
		histograms: metrics.NewHistograms(o.Histograms, o.Buckets),
	}
	for _, m := range metrics.All {
		c.status = append(c.status, prometheus.NewDesc(m.Name, m.Help, nil, nil))
	}
	return c
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range c.status {
		out <- d
	}
	out <- c.duration
	out <- c.omitted
}

// Collect's Must functions cannot panic: the labels are fixed, and names are valid UTF-8.
func (c *collector) Collect(out chan<- prometheus.Metric) {
	status := agent.ReadStatus()
	for i, m := range metrics.All {
		kind := prometheus.GaugeValue
		if m.IsCounter() {
			kind = prometheus.CounterValue
		}
		out <- prometheus.MustNewConstMetric(c.status[i], kind, m.Value(&status))
	}
	list, omitted := c.histograms.Read()
	out <- prometheus.MustNewConstMetric(c.omitted, prometheus.GaugeValue, float64(omitted))
	for _, one := range list {
		buckets := make(map[float64]uint64)
		for i, bound := range c.histograms.Bounds {
			buckets[bound.Seconds()] = one.Counts[i]
		}
		out <- prometheus.MustNewConstHistogram(c.duration, one.Calls(), one.Seconds, buckets, one.Function)
	}
}
