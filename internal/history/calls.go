package history

import (
	"slices"

	"github.com/contrail/contrail/internal/pairing"
	"github.com/contrail/contrail/records"
)

// Settle finishes what s.Pop began for an exit of id: popped is its result. It
// returns the call that the exit ends, or nil if that is unknown, and passes to
// lost each open call whose exit it now knows to be missing. Callers skip it when
// Pop found a call and the window was calm from its start.
func Settle[T any](w *Window, s *pairing.Stack[T], popped *pairing.Frame[T], id uint32, at uint64, lost func(pairing.Frame[T])) *pairing.Frame[T] {
	if popped != nil {
		if !w.Broken(id, popped.Start, at) {
			return popped
		}
		lost(*popped)
		return nil
	}
	i := -1 // id 0 says that the stack was unwound to an unknown depth
	if id != 0 {
		if i = s.Find(id); i < 0 {
			return nil
		}
		// A region that ends inside a call that began in it cannot nest; the call can.
		if f := s.Frames[i]; w.Broken(id, f.Start, at) || id >= w.firstRegion && i < len(s.Frames)-1 {
			s.Remove(i)
			lost(f)
			return nil
		}
	}
	frames := s.Frames
	for _, f := range frames[i+1:] {
		lost(f)
	}
	if s.Truncate(max(i, 0)); i < 0 {
		return nil
	}
	return &frames[i]
}

// Sift takes out of frames those calls that may have ended unseen before the
// window's end, and passes them to lost.
func Sift[T any](w *Window, frames []pairing.Frame[T], lost func(pairing.Frame[T])) []pairing.Frame[T] {
	return slices.DeleteFunc(frames, func(f pairing.Frame[T]) bool {
		broken := w.Broken(f.ID, f.Start, w.End)
		if broken {
			lost(f)
		}
		return broken
	})
}

// Open holds each goroutine's open calls from one window to the next.
type Open[T any] map[uint64][]pairing.Frame[T]

// Sift applies the function Sift to every goroutine.
func (o Open[T]) Sift(w *Window) {
	if len(w.Changes) == 0 {
		return
	}
	for goroutine, frames := range o {
		o.Keep(goroutine, Sift(w, frames, func(pairing.Frame[T]) {}))
	}
}

// Keep stores a copy of a goroutine's open calls.
func (o Open[T]) Keep(goroutine uint64, frames []pairing.Frame[T]) {
	if len(frames) == 0 {
		delete(o, goroutine)
	} else {
		o[goroutine] = append(o[goroutine][:0], frames...)
	}
}

// Calls passes to ended each complete call in w of a function that want accepts, with
// the nearest such call around it, if there is one. Open has those that were open
// before w, and is left with those open after it.
func Calls[T any](w *Window, open Open[T], want []bool, ended func(goroutine uint64, f, caller *pairing.Frame[T], end uint64)) {
	open.Sift(w)
	var stack pairing.Stack[T]
	var zero T
	ignore := func(pairing.Frame[T]) {}
	for i := range w.Goroutines {
		g := &w.Goroutines[i]
		stack.Frames = append(stack.Frames, open[g.ID]...)
		for run, words := range w.Runs(g) {
			for now := run.Base; len(words) > 0; {
				word := words[0]
				if word.IsMetadata() {
					p, size := Metadata(words)
					if words = words[size:]; word.MetadataKind() == records.KindTSCWrap {
						now = p.Uint64(1)
					}
					continue
				}
				words, now = words[1:], now+uint64(word.Delta())
				switch id, kind := word.FuncID(), word.Kind(); {
				case !want[id] && id != 0:
				case kind == records.Entry || kind == records.EntryArg:
					stack.Enter(id, now, zero)
				default:
					f := stack.Pop(id)
					if f == nil || !w.Calm(f.Start, now) {
						f = Settle(w, &stack, f, id, now, ignore)
					}
					if f == nil {
						continue
					}
					var caller *pairing.Frame[T]
					if n := len(stack.Frames); n > 0 {
						caller = &stack.Frames[n-1]
					}
					ended(g.ID, f, caller, max(now, f.Start))
				}
			}
		}
		open.Keep(g.ID, Sift(w, stack.Take(), ignore))
	}
}
