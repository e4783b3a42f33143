package pairing

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// The stack must act as a plain slice with a plain search does, also when it is
// deep enough to keep counts.
func TestAgainstAPlainSlice(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var s Stack[int]
	var want []Frame[int]
	counted := false
	for step := range 100_000 {
		id := uint32(rng.IntN(300))
		switch dice := rng.IntN(100); {
		case dice < 55:
			s.Enter(id, uint64(step), -step)
			want = append(want, Frame[int]{id, -step, uint64(step)})
		case dice < 57 && len(want) > 0:
			i := rng.IntN(len(want))
			s.Remove(i)
			want = slices.Delete(want, i, i+1)
		default:
			if dice < 96 && len(want) > 0 {
				id = want[len(want)-1].ID
			}
			at := len(want) - 1
			for at >= 0 && want[at].ID != id {
				at--
			}
			if f := s.Pop(id); f != nil {
				if at != len(want)-1 || *f != want[at] {
					t.Fatalf("step %d: Pop(%d) = %+v", step, id, *f)
				}
			} else if got := s.Find(id); got != at {
				t.Fatalf("step %d: Find(%d) = %d, want %d", step, id, got, at)
			} else if at >= 0 {
				s.Truncate(at)
			}
			if at >= 0 {
				want = want[:at]
			}
		}
		if counted = counted || s.counted > 0; !slices.Equal(s.Frames, want) {
			t.Fatalf("step %d: frames are %v, want %v", step, s.Frames, want)
		}
	}
	if !counted {
		t.Error("the stack never kept counts")
	}
}
