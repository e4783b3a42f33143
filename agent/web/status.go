package web

import (
	"encoding/json"
	"net/http"
	"os"

	"github.com/contrail/contrail/agent"
	"github.com/contrail/contrail/agent/web/internal/metrics"
)

type statusJSON struct {
	Recording bool   `json:"recording"`
	Program   string `json:"program"`
	PID       int    `json:"pid"`
	Settings  string `json:"settings"`
	Dir       string `json:"dir"`
	filtersJSON
	Records       uint64  `json:"records"`
	Overwritten   uint64  `json:"overwritten"`
	Dropped       uint64  `json:"dropped"`
	Erased        uint64  `json:"erased"`
	BufferSize    int     `json:"buffer_size"`
	Buffers       int     `json:"buffers"`
	BuffersInUse  int     `json:"buffers_in_use"`
	WindowSeconds float64 `json:"window_seconds"`
	Overhead      float64 `json:"overhead"`
	Flushes       uint64  `json:"flushes"`
	Errors        uint64  `json:"errors"`
	Suppressed    uint64  `json:"suppressed"`
}

func writeJSON(w http.ResponseWriter, v any) error {
	text, err := json.MarshalIndent(v, "", "  ")
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(append(text, '\n')) // fails only if the client has gone
	}
	return err
}

func (*handler) status(w http.ResponseWriter, _ *http.Request) error {
	s := agent.ReadStatus()
	return writeJSON(w, statusJSON{
		Recording: s.Recording, Program: program(), PID: os.Getpid(), Settings: s.Settings, Dir: s.Dir, filtersJSON: filtersOf(&s),
		Records: s.Records, Overwritten: s.Overwritten, Dropped: s.Dropped, Erased: s.Erased,
		BufferSize: s.BufferSize, Buffers: s.Buffers, BuffersInUse: s.BuffersInUse, WindowSeconds: s.Window.Seconds(),
		Overhead: s.Overhead, Flushes: s.Flushes, Errors: s.Errors, Suppressed: s.Suppressed,
	})
}

func (h *handler) metrics(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", metrics.TextType)
	_, _ = w.Write(metrics.Text(new(agent.ReadStatus()), h.histograms)) // fails only if the client has gone
	return nil
}
