package agent

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/contrail/contrail/internal/history"
	"github.com/contrail/contrail/internal/pattern"
	"github.com/contrail/contrail/internal/ring"
	"github.com/contrail/contrail/logwriter"
)

// Patch traces the functions that match one of the patterns, or all that can be
// traced if none is given, whatever include and exclude say. In a pattern, *
// matches any text. It returns how many match. The budget may mute them again.
func Patch(patterns ...string) (int, error) { return patchMatching(patterns, ring.Patched) }

// Unpatch stops tracing the functions that match one of the patterns, or all if
// none is given. They then cost nothing. It returns how many match. Their calls
// that are under way show as incomplete.
func Unpatch(patterns ...string) (int, error) { return patchMatching(patterns, ring.Unpatched) }

func patchMatching(patterns []string, state ring.State) (count int, err error) {
	err = withSession(func(s *session) error {
		ids := matching(patterns)
		if len(patterns) > 0 && len(ids) == 0 {
			return errors.New(noMatch(strings.Join(patterns, ", ")))
		}
		count, err = s.request(ids, state)
		return err
	})
	return count, err
}

// SetFilters replaces the include and exclude settings, and patches and unpatches
// functions to fit. An include pattern that matches nothing is an error, and
// then nothing changes.
func SetFilters(include, exclude []string) error {
	return withSession(func(s *session) error {
		for _, p := range include {
			if len(matching([]string{p})) == 0 {
				return errors.New(noMatch("include=" + p))
			}
		}
		s.include, s.exclude = slices.Clone(include), slices.Clone(exclude)
		wanted, _ := s.selectFunctions()
		rest := slices.DeleteFunc(matching(nil), func(id uint32) bool { return contains(wanted, id) })
		if _, err := s.request(rest, ring.Unpatched); err != nil {
			return err
		}
		// What the governor has muted stays muted until it finds room.
		_, err := s.request(slices.DeleteFunc(wanted, func(id uint32) bool { return s.ring.States()[id] == ring.Muted }), ring.Patched)
		return err
	})
}

// withSession runs work, untraced, with the active session locked.
func withSession(work func(*session) error) (err error) {
	s := active.Load()
	if s == nil {
		return ErrNotRecording
	}
	defer logwriter.Hide()()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return ErrNotRecording
	}
	defer guard(&err)
	return work(s)
}

func contains(sorted []uint32, id uint32) bool {
	_, found := slices.BinarySearch(sorted, id)
	return found
}

// matching returns the ids that match one of the patterns, or all if there is none.
func matching(patterns []string) (ids []uint32) {
	for id := uint32(1); int(id) < patcher.Len(); id++ {
		if len(patterns) == 0 || pattern.MatchFunction(patterns, patcher.Func(id).Name()) {
			ids = append(ids, id)
		}
	}
	return ids
}

func noMatch(what string) string {
	return what + " matches no function that can be traced: it may be misspelt, inlined or part of the runtime (see contrail list)"
}

// A selection is what one pattern in the settings matches.
type selection struct {
	key, pattern string
	ids          []uint32
}

// selectFunctions returns the functions that the settings ask for, and what each
// pattern matches. A trigger, histogram or args pattern that include leaves out
// altogether brings its functions in.
func (s *session) selectFunctions() (wanted []uint32, selections []selection) {
	in := make([]bool, patcher.Len())
	for id := range in {
		in[id] = len(s.include) == 0 && id != 0
	}
	var triggers []string
	for _, t := range s.config.Triggers {
		triggers = append(triggers, t.Pattern)
	}
	for _, list := range []struct {
		key      string
		patterns []string
	}{{"include", s.include}, {"trigger", triggers}, {"histogram", s.config.Histograms}, {"args", s.config.Args}, {"exclude", s.exclude}} {
		for _, p := range list.patterns {
			ids := matching([]string{p})
			selections = append(selections, selection{list.key, p, ids})
			decides := list.key == "include" || list.key == "exclude" || !slices.ContainsFunc(ids, func(id uint32) bool { return in[id] })
			for _, id := range ids {
				if decides {
					in[id] = list.key != "exclude"
				}
				if list.key == "args" {
					s.arguments[id] = true
				}
			}
		}
	}
	for id, on := range in {
		if on {
			wanted = append(wanted, uint32(id))
		}
	}
	return wanted, selections
}

// unmatched returns a line for each pattern that has had no effect.
func unmatched(selections []selection) (lines []string) {
	for _, sel := range selections {
		what := sel.key + "=" + sel.pattern
		switch {
		case len(sel.ids) == 0 && (sel.key == "trigger" || sel.key == "histogram"):
			lines = append(lines, noMatch(what)+"; it still applies to regions of that name")
		case len(sel.ids) == 0:
			lines = append(lines, noMatch(what))
		case sel.key != "exclude" && !slices.ContainsFunc(sel.ids, patcher.Patched):
			lines = append(lines, what+" matches only functions that are excluded or cannot be patched (see contrail list)")
		}
	}
	return lines
}

func (s *session) wantsArgument(id uint32) bool { return len(s.arguments) > 0 && s.arguments[id] }

// request is change on the word of the program or an operator, which overrides
// the governor's. It returns how many of the functions can be patched.
func (s *session) request(ids []uint32, state ring.State) (count int, err error) {
	pause := unmetered.courtesy(patchTurn)
	if state == ring.Patched {
		if ids, err = patcher.Prepare(ids, s.wantsArgument, pause); err != nil {
			return 0, err
		}
	}
	if s.governor != nil {
		s.governor.Forget(ids)
	}
	return len(ids), s.change(ids, state, pause)
}

// change brings prepared functions, whose ids are in rising order, to a state, and
// tells readers of the ring when it did.
func (s *session) change(ids []uint32, state ring.State, pause func()) error {
	for _, was := range []ring.State{ring.Unpatched, ring.Patched, ring.Muted} {
		var group []uint32
		for _, id := range ids {
			// The brake mutes a function without unpatching it.
			if s.ring.States()[id] == was && (was != state || patcher.Patched(id) != (state == ring.Patched)) {
				group = append(group, id)
			}
		}
		done := history.Announce(group, was, state)
		err := patcher.Set(group, state == ring.Patched, pause)
		s.noteStates(group, state)
		if done(); err != nil {
			return fmt.Errorf("cannot change patches: %w", err)
		}
	}
	return nil
}

// noteStates writes state into the ring for those functions that have reached it.
func (s *session) noteStates(ids []uint32, state ring.State) {
	states := s.ring.States()
	for _, id := range ids {
		if patcher.Patched(id) == (state == ring.Patched) {
			states[id] = state
		}
	}
}

// unpatch puts all of the program's code back.
func (s *session) unpatch() error {
	return errors.Join(patcher.Set(matching(nil), false, unmetered.courtesy(patchTurn)), patcher.Unhook())
}
