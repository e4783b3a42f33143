//go:build linux && (amd64 || arm64)

// These tests use contrail run, build and test as a user would. The command is built
// as for a release, and then has no network and an empty module cache.
package wrap_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/mod/module"

	"github.com/contrail/contrail/internal/inject"
	"github.com/contrail/contrail/internal/report"
	"github.com/contrail/contrail/trace"
)

var (
	top      string // holds all that the tests share
	checkout string
	binary   string
	baseEnv  []string
)

func TestMain(m *testing.M) {
	var err error
	if top, err = os.MkdirTemp("", "wrap-"); err == nil {
		defer os.RemoveAll(top)
		err = setUp()
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

func goEnv(name string) string {
	out, _ := exec.Command("go", "env", name).Output()
	return strings.TrimSpace(string(out))
}

func setUp() error {
	checkout, binary = filepath.Dir(goEnv("GOMOD")), filepath.Join(top, "contrail")
	var archive bytes.Buffer
	if err := inject.WriteArchive(&archive, "go", os.Stderr); err != nil {
		return err
	}
	err := files{
		"agent.zip":    archive.String(),
		"overlay.json": fmt.Sprintf(`{"Replace": {"internal/inject/release/agent.zip": %q}}`, filepath.Join(top, "agent.zip")),
	}.write(top)
	if err != nil {
		return err
	}
	build := exec.Command("go", "build", "-overlay", filepath.Join(top, "overlay.json"), "-o", binary, "./cmd/contrail")
	build.Dir, build.Stderr = checkout, os.Stderr
	if err := build.Run(); err != nil {
		return err
	}
	baseEnv = append(os.Environ(), "CONTRAIL=", "GOCACHE="+goEnv("GOCACHE"), "XDG_CACHE_HOME="+filepath.Join(top, "cache"),
		"GOMODCACHE="+filepath.Join(top, "mod"), "GOPROXY=file://"+filepath.Join(top, "proxy"), "GOSUMDB=off", "GOPRIVATE=", "GONOPROXY=",
		"GOFLAGS=-modcacherw", "GOTOOLCHAIN=local", "GOWORK=", "PATH="+filepath.Join(goEnv("GOROOT"), "bin")+":"+os.Getenv("PATH"))
	for name, tree := range published {
		if err := publish(name, tree); err != nil {
			return err
		}
	}
	return nil
}

// files holds the text of files by their paths.
type files map[string]string

func (f files) write(dir string) error {
	for name, text := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
			return err
		}
	}
	return nil
}

// publish puts MODULE@VERSION into the tests' module proxy, which is a folder.
func publish(name string, tree files) error {
	path, version, _ := strings.Cut(name, "@")
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for file, text := range tree {
		w, err := archive.Create(name + "/" + file)
		if err != nil {
			return err
		}
		fmt.Fprint(w, text)
	}
	if err := archive.Close(); err != nil {
		return err
	}
	escaped, err := module.EscapePath(path)
	if err != nil {
		return err
	}
	return files{
		"list": version + "\n", version + ".info": fmt.Sprintf(`{"Version": %q}`, version),
		version + ".mod": tree["go.mod"], version + ".zip": packed.String(),
	}.write(filepath.Join(top, "proxy", escaped, "@v"))
}

// A project is a user's folder.
type project struct {
	*testing.T
	dir, temp string
	env       []string
}

func newProject(t *testing.T, tree files) *project {
	p := &project{T: t, dir: filepath.Join(t.TempDir(), "my project"), temp: t.TempDir()}
	p.env = append(baseEnv[:len(baseEnv):len(baseEnv)], "TMPDIR="+p.temp)
	if err := os.Mkdir(p.dir, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := tree.write(p.dir); err != nil {
		t.Fatal(err)
	}
	return p
}

// with returns the project with more environment variables.
func (p *project) with(env ...string) *project {
	q := *p
	q.env = append(p.env[:len(p.env):len(p.env)], env...)
	return &q
}

func (p *project) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = p.dir, p.env
	return cmd
}

type outcome struct {
	*testing.T
	stdout, stderr string
	status         int
}

func (p *project) finish(cmd *exec.Cmd) outcome {
	p.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		p.Fatal(err)
	}
	return outcome{p.T, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// must runs a program that has to succeed, and returns its output.
func (p *project) must(name string, args ...string) string {
	p.Helper()
	return p.finish(p.command(name, args...)).exits(0).stdout
}

// contrail runs the command, and checks that it leaves the project and the temporary folder as they were.
func (p *project) contrail(args ...string) outcome {
	p.Helper()
	before := p.contents()
	o := p.finish(p.command(binary, args...))
	if after := p.contents(); !maps.Equal(before, after) {
		p.Errorf("contrail %q changed the project from\n%q\nto\n%q", args, before, after)
	}
	if left, _ := filepath.Glob(filepath.Join(p.temp, "contrail-[bd]*")); len(left) > 0 {
		p.Errorf("contrail %q left %q", args, left)
	}
	return o
}

// contents leaves out the folders in which the tests ask for files.
func (p *project) contents() files {
	tree := files{}
	err := filepath.WalkDir(p.dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && (d.Name() == "out" || d.Name() == "traces") {
			return fs.SkipDir
		}
		text, _ := os.ReadFile(path)
		tree[path] = string(text)
		return err
	})
	if err != nil {
		p.Fatal(err)
	}
	return tree
}

func (o outcome) exits(status int) outcome {
	if o.Helper(); o.status != status {
		o.Fatalf("status %d, want %d\n%s%s", o.status, status, o.stdout, o.stderr)
	}
	return o
}

func (o outcome) prints(want string) outcome {
	if o.Helper(); o.stdout != want {
		o.Errorf("output is %q, want %q\n%s", o.stdout, want, o.stderr)
	}
	return o
}

func (o outcome) says(words ...string) outcome {
	for _, want := range words {
		if o.Helper(); !strings.Contains(o.stderr, want) {
			o.Errorf("standard error lacks %q:\n%s", want, o.stderr)
		}
	}
	return o
}

// traces returns the paths that the summary gives.
func (o outcome) traces() (paths []string) {
	for _, match := range regexp.MustCompile(`(?m)^contrail: trace in (.+?)( \(.*\))?$`).FindAllStringSubmatch(o.stderr, -1) {
		paths = append(paths, match[1])
	}
	return paths
}

// recorded checks the complete calls of a function in the summary's traces.
func (o outcome) recorded(function string, want uint64) outcome {
	o.Helper()
	if got := countCalls(o.T, function, o.traces()...); got != want {
		o.Errorf("%d calls of %s, want %d\n%s", got, function, want, o.stderr)
	}
	return o
}

func countCalls(t *testing.T, function string, paths ...string) (count uint64) {
	t.Helper()
	for _, path := range paths {
		tr, err := trace.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, row := range report.NewAccount(tr, trace.Filter{}, false).Rows {
			if row.Name == function {
				count += row.Count
			}
			if strings.HasPrefix(row.Name, "github.com/contrail/contrail") {
				t.Errorf("%s traces the agent's %s", path, row.Name)
			}
		}
		tr.Close()
	}
	return count
}
