// Package pairing matches function exits with their entries. The flusher, the
// governor, triggers and every report pair calls with it.
package pairing

// A Frame is a call that has been entered and has not ended. Data is the user's.
type Frame[T any] struct {
	ID    uint32
	Data  T
	Start uint64
}

// A Stack holds one thread's open calls, outermost first. The zero value is empty.
type Stack[T any] struct {
	// Frames may be appended to. Only the methods may take frames out or move them.
	Frames []Frame[T]

	// below counts the frames of each function in Frames[:counted]. It is built
	// only when an exit misses the top of a deep stack, and keeps a flood of
	// exits without entries from costing a search each.
	below   map[uint32]int
	counted int
}

// searchLimit is the depth up to which a plain search beats keeping counts.
const searchLimit = 32

// Enter opens a call.
func (s *Stack[T]) Enter(id uint32, start uint64, data T) {
	s.Frames = append(s.Frames, Frame[T]{ID: id, Data: data, Start: start})
}

// Pop closes and returns the innermost call if it is a call of id. This is the
// common case, and it inlines; on nil, use Find and Truncate. The frame is
// valid until the next Enter.
func (s *Stack[T]) Pop(id uint32) *Frame[T] {
	top := len(s.Frames) - 1
	if top < s.counted || s.Frames[top].ID != id {
		return nil
	}
	f := &s.Frames[top]
	s.Frames = s.Frames[:top]
	return f
}

// Find returns the index of the call that an exit of id ends, which is the
// innermost open call of id, or -1 if there is none. The calls above that index
// have lost their exits.
func (s *Stack[T]) Find(id uint32) int {
	for i := len(s.Frames) - 1; i >= 0; i-- {
		if s.Frames[i].ID == id {
			return i
		}
		if i == len(s.Frames)-searchLimit && !s.holds(id) {
			break
		}
	}
	return -1
}

func (s *Stack[T]) holds(id uint32) bool {
	if s.below == nil {
		s.below = make(map[uint32]int)
	}
	for ; s.counted < len(s.Frames); s.counted++ {
		s.below[s.Frames[s.counted].ID]++
	}
	return s.below[id] > 0
}

// Truncate closes the calls from index depth up.
func (s *Stack[T]) Truncate(depth int) {
	for ; s.counted > depth; s.counted-- {
		s.below[s.Frames[s.counted-1].ID]--
	}
	s.Frames = s.Frames[:depth]
}

// Take empties the stack and returns its frames, which the caller may change.
// They are valid until the next Enter.
func (s *Stack[T]) Take() []Frame[T] {
	frames := s.Frames
	s.Truncate(0)
	return frames
}

// Remove takes out the call at index i and leaves those above it open.
func (s *Stack[T]) Remove(i int) {
	if i < s.counted {
		s.below[s.Frames[i].ID]--
		s.counted--
	}
	s.Frames = append(s.Frames[:i], s.Frames[i+1:]...)
}
