package web

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/contrail/contrail/agent"
	"github.com/contrail/contrail/internal/metrics"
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

type filtersJSON struct {
	Include   []string `json:"include"`
	Exclude   []string `json:"exclude"`
	Functions int      `json:"functions"`
	Patched   int      `json:"patched"`
	Muted     int      `json:"muted"`
}

func filtersOf(s *agent.Status) filtersJSON {
	return filtersJSON{
		Include: append([]string{}, s.Include...), Exclude: append([]string{}, s.Exclude...), // [], not null
		Functions: s.Functions, Patched: s.Patched, Muted: s.Muted,
	}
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

// maxPatterns bounds the time for which matching holds up the governor and triggers.
const maxPatterns = 100

// filtering keeps a change of one list from undoing another request's change of the other.
var filtering sync.Mutex

func (*handler) filters(w http.ResponseWriter, r *http.Request) error {
	switch changes := len(r.Form) > 0; {
	case changes && r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		return refuse(http.StatusMethodNotAllowed, "changing filters takes POST")
	case !changes && r.Method == http.MethodPost:
		return refuse(http.StatusBadRequest, "give include=PATTERN or exclude=PATTERN; an empty value clears the list")
	case changes:
		if err := setFilters(r.Form); err != nil {
			return err
		}
	}
	s := agent.ReadStatus()
	if !s.Recording {
		return errNotRecording
	}
	return writeJSON(w, filtersOf(&s))
}

// setFilters replaces the lists that the form names.
func setFilters(form map[string][]string) error {
	filtering.Lock()
	defer filtering.Unlock()
	s := agent.ReadStatus()
	lists := map[string][]string{"include": s.Include, "exclude": s.Exclude}
	for key, values := range form {
		// As in CONTRAIL, commas and spaces separate.
		if lists[key] = strings.Fields(strings.ReplaceAll(strings.Join(values, " "), ",", " ")); len(lists[key]) > maxPatterns {
			return refuse(http.StatusBadRequest, "%s has %d patterns, and the limit is %d", key, len(lists[key]), maxPatterns)
		}
	}
	switch err := agent.SetFilters(lists["include"], lists["exclude"]); {
	case errors.Is(err, agent.ErrNotRecording):
		return errNotRecording
	case err != nil:
		return refusal{http.StatusBadRequest, err}
	}
	return nil
}
