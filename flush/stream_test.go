//go:build linux

package flush_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/contrail/contrail/flush"
	"github.com/contrail/contrail/internal/folder"
	"github.com/contrail/contrail/internal/history"
	"github.com/contrail/contrail/internal/verify"
	"github.com/contrail/contrail/trace"
)

// A stream saves the parts of a script into a folder.
type stream struct {
	*script
	flusher *flush.Flusher
	dir     string
	seq     uint64
	refusal error // what opening the folder fails with
}

func newStream(t *testing.T, buffers int) *stream {
	s := &stream{script: newScript(t, buffers), dir: t.TempDir()}
	s.flusher = flush.Stream(s.ring)
	t.Cleanup(s.flusher.Close)
	return s
}

// save writes f's next part and returns its path.
func (s *stream) save(f *flush.Flusher) string {
	s.Helper()
	log, err := f.Capture(flush.Request{Request: history.Request{Ended: true}})
	if err != nil {
		s.Fatal(err)
	}
	path, err := flush.Saver{Open: func() (*folder.Folder, error) {
		if s.refusal != nil {
			return nil, s.refusal
		}
		return folder.Open(s.dir, "script")
	}}.Save(log, &s.seq)
	if !errors.Is(err, s.refusal) {
		s.Fatal(err)
	}
	return path
}

// crash writes the last part from the ring alone, and opens all the parts.
func (s *stream) crash() *trace.Trace {
	s.Helper()
	f := flush.Resume(s.ring, func(uint64) bool { return true })
	defer f.Close()
	data, err := os.ReadFile(s.save(f))
	if err == nil {
		_, err = verify.Log(data)
	}
	if err != nil {
		s.Fatal(err)
	}
	paths, _ := filepath.Glob(filepath.Join(s.dir, "*.xray")) // the pattern is well formed
	tr, err := trace.OpenParts(paths...)
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { tr.Close() })
	return tr
}

// later is past any heartbeat of a script's ring, before which no part ends.
const later = 3600e9

// Each goroutine is two calls deep in one function when the part ends, so an exit
// that met the wrong entry would go unnoticed but for its length.
func TestCrashWithMoreOpenCallsThanFit(t *testing.T) {
	const goroutines = 15_000
	s := newStream(t, 6000)
	for g := range uint64(goroutines) {
		s.play(0, g+1, fmt.Sprintf("+a@%d +a@%d", later+10*g, later+10*g+1))
	}
	s.save(s.flusher)
	for g := range uint64(goroutines) {
		at := 2*later + 10*g
		s.play(0, g+1, fmt.Sprintf("-a@%d +a@%d -a@%d -a@%d", at, at+1, at+2, at+3))
	}
	tr, joined := s.crash(), 0
	for i := range tr.Goroutines {
		g := &tr.Goroutines[i]
		in, out := later+10*(g.ID-1), 2*later+10*(g.ID-1)
		switch got := describeCalls(g); got {
		case fmt.Sprintf("a%d-%d a%d-%d a%d-%d", in+1, out, out+1, out+2, in, out+3):
			joined++
		case fmt.Sprintf("a%d-? a%d-? a?-%d a%d-%d a?-%d", in+1, in, out, out+1, out+2, out+3):
		default:
			t.Fatalf("goroutine %d: %s", g.ID, got)
		}
	}
	if len(tr.Goroutines) != goroutines || joined < 11_000 || joined == goroutines {
		t.Errorf("%d of %d goroutines are joined", joined, len(tr.Goroutines))
	}
}

// A runaway recursion is a likely cause of the crash.
func TestCrashWithOneStackThatDoesNotFit(t *testing.T) {
	const shallow, deep = 200, 10
	s := newStream(t, 16_000)
	for g := range uint64(shallow) {
		s.play(0, g+1, fmt.Sprintf("+a@%d", uint64(later)))
	}
	for g := range uint64(deep) {
		s.play(0, shallow+g+1, strings.Repeat(fmt.Sprintf("+b@%d ", uint64(later)), 36_000))
	}
	s.save(s.flusher)
	for g := range uint64(shallow) {
		s.play(0, g+1, fmt.Sprintf("-a@%d", uint64(2*later)))
	}
	tr := s.crash()
	for g := range uint64(shallow) {
		if got, want := describeCalls(tr.Goroutine(g+1)), fmt.Sprintf("a%d-%d", uint64(later), uint64(2*later)); got != want {
			t.Fatalf("goroutine %d: got %s, want %s", g+1, got, want)
		}
	}
}

// A process may die while it saves part 4. Were part 1 all that it had to fall
// back on, the last part would be a second part 2.
func TestCheckpointOfTheLastSavedPartIsKept(t *testing.T) {
	s := newStream(t, 8)
	for _, s.refusal = range []error{nil, nil, errors.New("no folder"), nil} {
		s.save(s.flusher)
	}
	if areas := s.ring.Checkpoints(); min(areas[0][0], areas[1][0]) != 2 || max(areas[0][0], areas[1][0]) != 4 {
		t.Errorf("the checkpoints are of parts %d and %d", areas[0][0], areas[1][0])
	}
}
