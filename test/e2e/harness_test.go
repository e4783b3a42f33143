//go:build linux

// Package e2e_test builds real programs with the agent, runs them, and holds
// their traces against what they did and against llvm-xray.
package e2e_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/contrail/contrail/agent"
	"github.com/contrail/contrail/internal/testenv"
)

var binaries string // the folder that builds go to

func TestMain(m *testing.M) {
	var err error
	if binaries, err = os.MkdirTemp("", "contrail-e2e"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binaries)
	if err := os.Chmod(binaries, 0o755); err != nil { // some tests run as another user
		panic(err)
	}
	m.Run()
}

// A mode is a way to build and run a program.
type mode struct {
	name     string
	flags    []string
	env      []string
	emulator string
	needs    string // a tool
}

var plain = mode{name: "plain"}

var builds sync.Map // of func() (string, error), by package and mode

func (m mode) build(t *testing.T, pkg string) string {
	t.Helper()
	if m.needs != "" {
		testenv.Tool(t, m.needs)
	}
	once, _ := builds.LoadOrStore(pkg+m.name, sync.OnceValues(func() (string, error) {
		path := filepath.Join(binaries, m.name, filepath.Base(pkg))
		cmd := exec.Command("go", slices.Concat([]string{"build", "-o", path}, m.flags, []string{pkg})...)
		cmd.Env = append(os.Environ(), m.env...)
		if out, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%v: %w\n%s", cmd.Args, err, out)
		}
		return path, nil
	}))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// A subject is testdata/subject with folders of its own.
type subject struct {
	*testing.T
	mode
	binary, dir, ringDir string
}

func newSubject(t *testing.T, m mode) *subject {
	t.Helper()
	ringDir, err := os.MkdirTemp("/dev/shm", "contrail-e2e")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(ringDir) })
	return &subject{t, m, m.build(t, "./testdata/subject"), filepath.Join(t.TempDir(), "traces"), ringDir}
}

// on returns a value of CONTRAIL that traces everything into the subject's folders.
func (s *subject) on(more ...string) string {
	return strings.Join(append([]string{"dir=" + s.dir, "ring_dir=" + s.ringDir, "budget=off"}, more...), ",")
}

func (s *subject) command(settings string, args ...any) *exec.Cmd {
	words := []string{s.binary}
	if s.emulator != "" {
		words = []string{testenv.Tool(s, s.emulator), s.binary}
	}
	for _, arg := range args {
		words = append(words, fmt.Sprint(arg))
	}
	ctx, cancel := context.WithTimeout(s.Context(), 3*time.Minute)
	s.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Env = append(os.Environ(), "CONTRAIL="+settings, "GOCOVERDIR="+s.TempDir())
	return cmd
}

type outcome struct{ stdout, stderr, status string }

func finish(t *testing.T, cmd *exec.Cmd) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.String()}
}

func (s *subject) run(settings string, args ...any) outcome {
	s.Helper()
	return finish(s.T, s.command(settings, args...))
}

// ok runs the subject, which must succeed in silence, and returns its output.
func (s *subject) ok(settings string, args ...any) string {
	s.Helper()
	o := s.run(settings, args...)
	if o.status != "exit status 0" || o.stderr != "" {
		s.Fatalf("CONTRAIL=%s %v: %s\n%s%s", settings, args, o.status, o.stdout, o.stderr)
	}
	return strings.TrimSpace(o.stdout)
}

// contrail runs the command, which must succeed, and returns its output.
func (s *subject) contrail(args ...string) string {
	s.Helper()
	o := finish(s.T, exec.Command(plain.build(s.T, "../../cmd/contrail"), args...))
	if o.status != "exit status 0" {
		s.Fatalf("contrail %v: %s\n%s", args, o.status, o.stderr)
	}
	return o.stdout
}

func glob(dir, pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(dir, pattern)) // the patterns are well formed
	return paths
}

func (s *subject) logs() []string { return glob(s.dir, "*.xray") }

// log returns the one log in the subject's folder.
func (s *subject) log() string {
	s.Helper()
	logs := s.logs()
	if len(logs) != 1 {
		s.Fatalf("want one trace, found %q", logs)
	}
	return logs[0]
}

// A service is a running subject that takes commands.
type service struct {
	*subject
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	stderr bytes.Buffer // read it after quit
}

func (s *subject) start(cmd *exec.Cmd) *service {
	s.Helper()
	v := &service{subject: s, cmd: cmd}
	v.in, _ = cmd.StdinPipe() // they fail only on a command that has started
	out, _ := cmd.StdoutPipe()
	v.out, cmd.Stderr = bufio.NewReader(out), &v.stderr
	if err := cmd.Start(); err != nil {
		s.Fatal(err)
	}
	return v
}

func (s *subject) serve(settings string) *service {
	s.Helper()
	v := s.start(s.command(settings, "service"))
	s.Cleanup(v.kill)
	v.do("nothing")
	return v
}

func (v *service) line() string {
	v.Helper()
	line, err := v.out.ReadString('\n')
	if err != nil {
		v.kill()
		v.Fatalf("the service ended: %v\n%s", v.cmd.ProcessState, &v.stderr)
	}
	return strings.TrimSpace(line)
}

func (v *service) ask(command string) string {
	v.Helper()
	fmt.Fprintln(v.in, command)
	return v.line()
}

func (v *service) do(commands ...string) (last string) {
	v.Helper()
	for _, command := range commands {
		if last = v.ask(command); strings.HasPrefix(last, "error") {
			v.Fatalf("%s: %s", command, last)
		}
	}
	return last
}

func (v *service) status() (st agent.Status) {
	v.Helper()
	if err := json.Unmarshal([]byte(v.do("status")), &st); err != nil {
		v.Fatal(err)
	}
	return st
}

// quit lets main return, and returns what was printed on standard error.
func (v *service) quit() string {
	v.Helper()
	v.in.Close()
	if err := v.cmd.Wait(); err != nil {
		v.Fatalf("%v\n%s", err, &v.stderr)
	}
	return v.stderr.String()
}

func (v *service) kill() {
	_ = v.cmd.Process.Kill() // it may have ended
	_ = v.cmd.Wait()
}

// eventually waits for a condition, far longer than it should take.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// wantLine checks that stderr is one line of the agent's that has all the words.
func wantLine(t *testing.T, stderr string, words ...string) {
	t.Helper()
	good := strings.HasPrefix(stderr, "contrail: ") && strings.Count(stderr, "\n") == 1
	for _, word := range words {
		good = good && strings.Contains(stderr, word)
	}
	if !good {
		t.Errorf("want one line with %q, got %q", words, stderr)
	}
}
