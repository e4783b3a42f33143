package inject

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"go/version"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A Build is a go command that is ready to link the agent.
type Build struct {
	*Command
	// Programs has the file name of each test binary that will have an agent.
	Programs []string
	// Notes says what the user may expect and will not get.
	Notes []string

	stderr  io.Writer
	temp    string   // removed by Close
	dir     string   // where the go command runs
	tool    string   // the go command
	extra   []string // environment variables for it
	env     goEnv
	overlay *overlay
	usesNet bool // one of the programs imports package net itself
}

// goEnv holds the answer of go env.
type goEnv struct {
	GOOS, GOARCH, GOVERSION, GOROOT, GOMODCACHE, GOMOD, GOWORK, GOFLAGS, GOHOSTOS, GOHOSTARCH string
}

// Prepare works out how to link the agent into what c builds, and with go build
// agent/web too. Messages of the go command go to stderr. The caller closes the result.
func Prepare(c *Command, stderr io.Writer) (_ *Build, err error) {
	b := &Build{Command: c, stderr: stderr}
	if b.tool, err = exec.LookPath("go"); err != nil {
		return nil, fmt.Errorf("contrail %s needs the go command: %w", c.Verb, err)
	}
	if b.dir, err = filepath.Abs(c.Dir); err != nil {
		return nil, err
	}
	if _, err := os.Stat(b.dir); err != nil {
		return nil, fmt.Errorf("-C: %w", err)
	}
	if b.temp, err = os.MkdirTemp("", "contrail-build-"); err != nil {
		return nil, err
	}
	if err = b.prepare(); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Build) prepare() (err error) {
	if b.Verb == "run" && len(b.Packages) == 0 {
		return errors.New("no package or files to run; try 'contrail run .'")
	}
	if err := b.leaveModule(); err != nil {
		return err
	}
	if err := b.readEnv(); err != nil {
		return err
	}
	if b.env.GOOS != "linux" || !slices.Contains(architectures, b.env.GOARCH) {
		b.note("patching needs Linux on amd64 or arm64, so this %s/%s build has no agent", b.env.GOOS, b.env.GOARCH)
		return nil
	}
	if err := b.check(); err != nil {
		return err
	}
	if b.overlay, err = newOverlay(b.dir, b.Value("overlay"), b.temp); err != nil {
		return err
	}
	targets, err := b.findTargets()
	if err != nil {
		return err
	}
	if b.Verb == "test" && b.Value("count") == "" {
		b.set("count", "1") // a cached result would leave no trace
	}
	if targets = slices.DeleteFunc(targets, func(t target) bool { return t.imports == "" }); len(targets) == 0 {
		return nil
	}
	return b.link(targets)
}

func (b *Build) readEnv() error {
	out, err := b.output("env", "-json", "GOOS", "GOARCH", "GOVERSION", "GOROOT", "GOMODCACHE", "GOMOD", "GOWORK", "GOFLAGS", "GOHOSTOS", "GOHOSTARCH")
	if err != nil {
		return err
	}
	if err := json.Unmarshal(out, &b.env); err != nil {
		return fmt.Errorf("read the output of go env: %w", err)
	}
	for _, arg := range splitQuoted(b.env.GOFLAGS) {
		b.defaults = append(b.defaults, newFlag(arg))
	}
	return nil
}

// check refuses builds that the agent cannot be part of.
func (b *Build) check() error {
	release, _, _ := strings.Cut(b.env.GOVERSION, " ")
	switch mode := b.Value("buildmode"); {
	case version.IsValid(release) && version.Compare(version.Lang(release), language) < 0:
		return fmt.Errorf("the agent needs %s or later, and the go command here is %s; set GOTOOLCHAIN=%s.0 or install a newer Go", language, release, language)
	case b.env.GOMOD == "":
		return errors.New("the agent can be linked only in module mode; unset GO111MODULE")
	case !slices.Contains([]string{"", "default", "exe", "pie"}, mode):
		return fmt.Errorf("-buildmode=%s: the agent can be linked only into a program; want exe or pie", mode)
	}
	return nil
}

// link lays the overlay, and changes the command line to use it.
func (b *Build) link(targets []target) error {
	agent, err := b.privateCopy()
	if err != nil {
		return err
	}
	mods, err := b.openModules()
	if err != nil {
		return err
	}
	for _, t := range targets {
		dir, err := b.overlayable(t.pkg, mods)
		if err != nil {
			return err
		}
		name, text := t.file(b.Verb)
		if err := b.overlay.add(filepath.Join(dir, name), text); err != nil {
			return err
		}
		if t.ImportPath == listedFiles { // the go command wants them all spelt with the same folder
			first, _ := filepath.Split(b.Packages[0])
			b.Packages = append(b.Packages, first+name)
		}
	}
	if err := mods.add(privateModule, "v0.0.0", agent); err != nil {
		return err
	}
	if err := mods.save(); err != nil {
		return err
	}
	path, err := b.overlay.save()
	if err != nil {
		return err
	}
	b.set("overlay", path)
	if b.Verb == "build" && !b.usesNet {
		// Otherwise agent/web's import of net would make a static program need the C library.
		b.set("tags", strings.Join(append(splitQuoted(strings.ReplaceAll(b.Value("tags"), ",", " ")), "netgo"), ","))
	}
	if b.Verb != "test" && (b.Is("cover") || b.Value("covermode")+b.Value("coverpkg") != "") {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		b.set("toolexec", strings.Join([]string{quoteField(self), ToolexecCommand, quoteField(path), b.Value("toolexec")}, " "))
	}
	return nil
}

func (b *Build) note(format string, args ...any) {
	b.Notes = append(b.Notes, fmt.Sprintf(format, args...))
}

// Native reports whether this machine can run what is built.
func (b *Build) Native() bool {
	return b.env.GOOS == b.env.GOHOSTOS && b.env.GOARCH == b.env.GOHOSTARCH
}

// Traceable reports whether the programs will have an agent.
func (b *Build) Traceable() bool { return b.overlay != nil }

// Go returns the go command to run. For go run it only builds, and Program does the rest.
func (b *Build) Go() *exec.Cmd {
	args := []string{b.Verb}
	if b.Verb == "run" { // go run would hide the exit status, and keep signals to itself
		args = []string{"build", "-o=" + b.programDir() + string(filepath.Separator)}
		if b.Value("buildvcs") == "" {
			args = append(args, "-buildvcs=false")
		}
		if b.Value("ldflags") == "" {
			args = append(args, "-ldflags=-s -w") // as go run links: it is quicker
		}
	}
	for _, f := range b.Flags {
		if b.Verb != "run" || f.Name != "exec" {
			args = append(args, f.String())
		}
	}
	if args = append(args, b.Packages...); b.Verb == "test" {
		args = append(args, b.Rest...)
	}
	return b.command(args...)
}

func (b *Build) programDir() string { return filepath.Join(b.temp, "exe") }

// Program returns what go run would run, once Go has built it, and its file name.
func (b *Build) Program() (*exec.Cmd, string, error) {
	built, _ := os.ReadDir(b.programDir())
	if len(built) != 1 {
		return nil, "", fmt.Errorf("%s matches %d main packages; name one", b.Packages[0], len(built))
	}
	args := splitQuoted(b.Value("exec"))
	if runner, err := exec.LookPath("go_" + b.env.GOOS + "_" + b.env.GOARCH + "_exec"); err == nil && len(args) == 0 && !b.Native() {
		args = []string{runner}
	}
	args = slices.Concat(args, []string{filepath.Join(b.programDir(), built[0].Name())}, b.Rest)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = b.Dir
	return cmd, built[0].Name(), nil
}

// Close removes the build's temporary files.
func (b *Build) Close() error {
	if b.Is("work") {
		return nil
	}
	return os.RemoveAll(b.temp)
}

func (b *Build) command(args ...string) *exec.Cmd {
	cmd := exec.Command(b.tool, args...)
	cmd.Dir, cmd.Stderr = b.dir, b.stderr
	cmd.Env = append(cmd.Environ(), b.extra...)
	return cmd
}

// ErrReported stands for a failure of the go command, which has said why.
var ErrReported = errors.New("the go command failed")

func (b *Build) output(args ...string) ([]byte, error) { return output(b.command(args...)) }

func output(cmd *exec.Cmd) ([]byte, error) {
	out, err := cmd.Output()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		err = ErrReported
	}
	return out, err
}

// decodeAll reads the objects that the go command prints one after another.
func decodeAll[T any](out []byte) (list []*T, err error) {
	for dec := json.NewDecoder(bytes.NewReader(out)); dec.More(); {
		v := new(T)
		if err := dec.Decode(v); err != nil {
			return nil, fmt.Errorf("read the output of the go command: %w", err)
		}
		list = append(list, v)
	}
	return list, nil
}

// within reports whether path is dir or lies beneath it.
func within(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}
