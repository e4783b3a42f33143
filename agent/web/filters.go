package web

import (
	"errors"
	"net/http"
	"strings"
	"sync"

	"github.com/contrail/contrail/agent"
)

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
		// Commas and spaces separate patterns, as repeating the key does.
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
